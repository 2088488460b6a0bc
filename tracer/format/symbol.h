/* A kernel's identity across runs and ranks. */
#pragma once

#include <stdint.h>

/* The hash whose leading digits, of 16 in hexadecimal, are the kernel's @id. OpenMP's file numbers change
 * with each build, and are left out. */
uint64_t trace_symbol_id(const char *symbol);
