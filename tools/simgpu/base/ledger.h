/* The record of what really happened, as JSON lines. Call under the driver's lock. */
#pragma once

#include "tools/simgpu/base/scenario.h"

#include <jansson.h>

/* With a NULL path there is no ledger, and the other functions do nothing. */
bool ledger_open(const char *path, enum ledger_detail detail, GError **error);

bool ledger_wants(enum ledger_detail detail);

/* Writes one line, and takes over `fields`. */
void ledger_write(const char *type, json_t *fields);

/* Adds to totals[section][key][field] and returns the sum; `section` and `key` may be NULL. */
int64_t ledger_add(const char *section, const char *key, const char *field, int64_t amount);

/* Raises such a total to `value` if it is lower. */
void ledger_raise(const char *section, const char *key, const char *field, int64_t value);

/* In a forked child: its totals start from nothing. */
void ledger_forget(void);

/* Writes the totals, as the last line. */
void ledger_close(void);
