// What the reader has chosen, kept for as long as the tab so that it survives a reload.

/** @param {string} name @returns {any} null if nothing was kept */
export function recall(name) {
  try {
    return JSON.parse(sessionStorage.getItem(`zeprof ${name}`) ?? "null");
  } catch {
    return null;
  }
}

/** @param {string} name @param {unknown} value */
export function keep(name, value) {
  try {
    sessionStorage.setItem(`zeprof ${name}`, JSON.stringify(value));
  } catch {
    // A sandboxed frame, as in a CI system's viewer, has no storage. The page works without it.
  }
}
