/* Runs the rules over a finished analysis. */
#pragma once

struct analysis;

/* Fills the findings of the run and of each kernel, weightiest first, and adds a warning for each kernel whose
 * queried launches are unlike the rest. Call it once. */
void diagnose(struct analysis *analysis);
