/* The keys that a scenario's groups may have, and how their values become settings. Any thread. */
#pragma once

#include <glib.h>
#include <stdbool.h>

enum key_kind {
    KEY_BOOL,   /* bool */
    KEY_COUNT,  /* uint32_t */
    KEY_NUMBER, /* double */
    KEY_TIME,   /* int64_t nanoseconds */
    KEY_CHOICE, /* uint32_t index of a word */
    KEY_FLAGS,  /* uint32_t with a bit for each word */
    KEY_TEXT,   /* const char * */
    KEY_RESULT, /* uint32_t ze_result_t */
    KEY_STALLS, /* struct stall_sites */
};

struct key {
    const char *name;
    enum key_kind kind;
    size_t offset;
    double min, max;
    const char *const *words;
};

extern const struct key device_keys[], metrics_keys[], sysman_keys[], break_keys[];
extern const struct key kernel_keys[], fault_keys[], ledger_keys[];

/* Stores one value in `settings`, the struct that `keys` describes. Texts are kept in `texts`. */
bool keys_store(const struct key *keys, const char *name, const char *value, void *settings,
                GStringChunk *texts, GError **error);

/* Sets `error` and returns false. */
bool keys_refuse(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
