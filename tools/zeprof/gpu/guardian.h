/* The process behind a clock lock. It sets the clocks, and puts them back when its caller lets go or dies.
 *
 * Ranks of one job each have a guardian. The first at a tile is its keeper: it alone saw the range as it was,
 * so it stays until the others have gone. Locks on bytes of a file tell who keeps the tile and who uses it.
 */
#pragma once

/* Sends a text on the socket when the clocks are set, and another after the caller has closed its end: empty,
 * or what went wrong. Call it in a fresh child of a process that has not started Level Zero. */
_Noreturn void guardian_run(int caller, double mhz);
