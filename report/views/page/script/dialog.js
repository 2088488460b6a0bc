// The dialog of one kernel. It is open exactly while the address is #@ID, so that links, Back and Forward work.
import { findKernel, kernels, report, selectionText } from "./data.js";
import { button, hideTooltip, make } from "./dom.js";
import { formatCount, visible } from "./format.js";
import { kernelContent } from "./kernel.js";

/** Takes a variant's id too, and an id with more or fewer digits than this page gives it. @param {string} text */
function kernelOfAddress(text) {
  const id = text.toLowerCase().split(".")[0];
  const alike = kernels.filter((kernel) => id.length >= 4 && (kernel.id.startsWith(id) || id.startsWith(kernel.id)));
  return findKernel(id) ?? (alike.length === 1 ? alike[0] : undefined);
}

/** @param {string} id @returns {ReturnType<typeof kernelContent>} */
function absentContent(id) {
  const reasons = [
    selectionText(),
    report.omitted.kernels && `The ${formatCount(report.omitted.kernels)} kernels with the least time are left out.`,
  ].filter(Boolean);
  return {
    heading: [make("h2", { id: "dialog-title", class: "clip" }, `This page has no kernel @${visible(id)}`)],
    body: make("p", "", reasons.length ? `${reasons.join(" ")} A page made with --kernel and this id has it, if it ran.`
      : "No kernel with this id ran. The link may be for another run, or the kernel may have been renamed."),
    destroy: undefined,
  };
}

/** A drag that only ends on the backdrop selects text, and the second click of a double one is a slip.
 * @param {HTMLDialogElement} dialog */
function closeOnBackdropClick(dialog) {
  /** @param {MouseEvent} event */
  const isOutside = ({ clientX: x, clientY: y }) => {
    const { left, right, top, bottom } = dialog.getBoundingClientRect();
    return x < left || x > right || y < top || y > bottom;
  };
  let pressedOutside = false;
  dialog.addEventListener("mousedown", (event) => (pressedOutside = isOutside(event)));
  dialog.addEventListener("click", (event) => {
    if (event.detail === 1 && pressedOutside && isOutside(event)) dialog.close();
  });
}

/** @param {HTMLElement} parent */
export function kernelDialog(parent) {
  const dialog = make("dialog", { "aria-labelledby": "dialog-title" });
  /** @type {ReturnType<typeof kernelContent> | undefined} */
  let content;

  const followAddress = () => {
    hideTooltip();
    if (!location.hash.startsWith("#@")) return dialog.close();
    const id = location.hash.slice(2), kernel = kernelOfAddress(id);
    content?.destroy?.();
    content = kernel ? kernelContent(kernel) : absentContent(id);
    dialog.classList.toggle("brief", !kernel);
    dialog.replaceChildren(
      make("header", "row", content.heading, make("span", "push"), button("Close", () => dialog.close())),
      content.body);
    dialog.showModal();
    dialog.scrollTop = 0;
  };

  addEventListener("openkernel", (event) => {
    const address = `#@${/** @type {CustomEvent<string>} */ (event).detail}`;
    if (location.hash === address && dialog.open) return;
    history.pushState({ overReport: true }, "", address);
    followAddress();
  });
  // Closing takes back the step that opening added to the history. A link from elsewhere added none.
  dialog.addEventListener("close", () => {
    hideTooltip();
    if (dialog.open || !location.hash.startsWith("#@")) return;
    if (history.state?.overReport) history.back();
    else history.replaceState(null, "", "#");
  });
  closeOnBackdropClick(dialog);
  parent.append(dialog);
  addEventListener("hashchange", followAddress);
  followAddress();
}
