/* Any thread may call this. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Returns a hash of a kernel's instructions that stays when other kernels of its module change. It overwrites
 * the bytes that it leaves out. */
uint64_t code_hash_take(uint8_t *code, size_t size_bytes);
