/* The rules that name the line at which the host leaves the GPU idle. */
#pragma once

#include "report/model/analysis.h"

/* Adds their findings to those of the run, which must be complete. It takes their gains out of those of the
 * more general findings, so that no time counts twice. */
void site_rules_apply(struct analysis *analysis);
