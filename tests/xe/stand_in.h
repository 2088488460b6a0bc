/* A stand-in for Linux's xe or i915 driver, preloaded into a test process so that Intel's real Level Zero
 * driver runs without a GPU. It follows batch buffers far enough to honour semaphores and to write fences,
 * events and timestamps. No kernel executes. docs/stand-in.md lists its variables.
 *
 * This is what it offers to the process that it is in. Any thread may call these. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#pragma GCC visibility push(default)

/* While held, no batch makes progress, so whatever was submitted stays pending. */
void xe_hold(bool held);

/* Says whose code lies at a GPU address, for the ledger and for stall records. */
void xe_name_kernel(const char *name, uint64_t address, uint64_t size_bytes);

/* Says that the driver was asked to copy the timestamps of so many events to `address`. */
void xe_expect_timestamps(const void *address, uint32_t events);

/* Says that the driver was asked to copy one such result from `source` to `target`. */
void xe_expect_copy(const void *target, const void *source);

/* Appends {"type": TYPE, "pid": ..., FIELDS} to the ledger, if there is one. */
__attribute__((format(printf, 2, 3))) void xe_ledger(const char *type, const char *fields, ...);

#pragma GCC visibility pop
