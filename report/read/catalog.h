/* The files behind `struct traces`, and what is known of each before it is read. Read-only once made. */
#pragma once

#include "report/read/traces.h"

/* More processes than this on one card are analysed in separate card groups. */
#define CARD_GROUP_MAX_FILES 128

struct trace_entry {
    const char *path, *folder;
    const char *problem; /* why it cannot be read, as a sentence; or NULL */
    /* Otherwise it is a neighbour of a file that was asked for, read only to tell whose samples are whose. */
    bool wanted;
    bool is_summary;
    bool is_crowded; /* it shared a card with processes of another card group */
    unsigned index;  /* among the wanted files that can be read */

    const char *host;
    uint64_t pass;
    uint64_t start_ns, end_ns; /* on the host's raw clock; the end is UINT64_MAX if it is not known */
    uint64_t epoch_offset_ns;  /* from that clock to 1970; one value for all files of a host */
    uint64_t run_ns;  /* the first start on its host, in its folder and pass: it tells one run from another */
    GPtrArray *cards; /* interned names of the cards that it knows */
};

struct file_catalog {
    GPtrArray *entries; /* struct trace_entry: the wanted ones first */
    GPtrArray *folders; /* of the wanted files */
    /* Each is a GPtrArray of the entries that were on one card at one time. One at least is wanted. */
    GPtrArray *card_groups;
    unsigned readable; /* of the wanted files */
    bool crowded;      /* a card group was split for its size */
    int64_t origin_ns;
};

const struct file_catalog *traces_catalog(const struct traces *traces);

/* Starts a part of the progress line that lasts until all files have been read once more. */
void catalog_begin_progress(const struct file_catalog *catalog, const char *what);

void catalog_fill(struct file_catalog *catalog, struct traces *traces, const GPtrArray *files);
void catalog_clear(struct file_catalog *catalog);

/* The trace files that `paths` stand for, each once, as a list of strings. */
GPtrArray *catalog_list_files(const char *const *paths, GError **error);

/* Like traces_open(), for a part of such a list: it may be empty, or have no file that can be read. */
struct traces *traces_open_files(const GPtrArray *files, const struct selection *selection);

/* Like traces_binary(), in one trace directory. */
GBytes *catalog_read_binary(const char *folder, uint64_t hash);

/* The newest trace in the current directory. Free it with g_free(). */
char *catalog_find_newest(GError **error);

/* Puts the readable entries on one clock per host, and into card groups. */
void catalog_form_card_groups(struct file_catalog *catalog);
