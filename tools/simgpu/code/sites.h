/* Where in a kernel its stall samples land. Any thread. */
#pragma once

#include "tools/simgpu/base/scenario.h"

/* Gives each wanted site without an offset a few instructions that suit its reason, in the innermost loop
 * that has any, and makes the weights add up to 1. With NULL for `code`, instructions are 16 bytes and all
 * alike. */
struct stall_sites sites_place(const struct stall_sites *wanted, const uint8_t *code, uint32_t size_bytes);
