// Why the GPU was idle: the causes' words and colours.

/** By the key in the report's idle_ns. @type {Record<string, [words: string, colour: string]>} */
export const IDLE_CAUSES = {
  compiling: ["compiling", "var(--series-3)"],
  allocating: ["allocating", "var(--series-6)"],
  launching: ["launching", "var(--series-4)"],
  waiting: ["in a wait", "var(--other)"],
  mpi: ["in MPI", "var(--series-2)"],
  outside: ["host code", "var(--idle)"],
  profiler: ["waiting for zeprof", "var(--series-5)"],
  between_processes: ["between processes", "var(--slate)"],
};

/** @param {Gap} gap */
export function idleCauseText({ cause }) {
  return IDLE_CAUSES[cause]?.[0] ?? cause;
}
