/* Works out the size of a GPU from the ratios between its counters. Any thread. */
#pragma once

#include "report/import/store.h"

/* PVC and all GPUs from Xe2 on have this many XVEs in an Xe-core. */
#define WIDE_XVES_PER_CORE 8

/* Returns the number of XVEs in the row's tile, or 0 if the row does not tell. */
unsigned xves_of_row(const struct row_of_table *row);
