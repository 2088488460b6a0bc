/* Says what limits a run and each of its kernels. */
#pragma once

#include "report/model/analysis.h"

/* Fills the findings of the run and of its kernels. Everything else in the analysis must be complete. */
void analysis_diagnose(struct analysis *analysis);
