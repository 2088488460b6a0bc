/* Finds the kernels that may wait for another kernel, by reading memory in a loop until that one writes it.
 * Nothing may be placed between the two that waits for the first. Any thread may call this function. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Calls `found` with the name of each such kernel. It reads the SPIR-V that Intel's compiler keeps in a
 * binary, and finds nothing in a binary without it. */
void polling_find_kernels(const uint8_t *binary, size_t size_bytes,
                          void (*found)(void *argument, const char *name, size_t length), void *argument);
