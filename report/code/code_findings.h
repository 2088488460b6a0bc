/* The findings that a kernel's code gives with no samples. One thread. */
#pragma once

#include "report/code/profile.h"

/* Adds them to the profile, whose other members must be complete. */
void code_findings_add(struct code_profile *profile);
