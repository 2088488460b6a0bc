#include "report/read/catalog.h"

#include "report/common/progress.h"
#include "report/read/chunks.h"
#include "report/read/parallel.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

static int compare_names(const void *left, const void *right) {
    return strverscmp(*(const char *const *)left, *(const char *const *)right);
}

/* The names of a folder's trace files, in order. */
static GPtrArray *list_folder(const char *folder, GError **error) {
    DIR *directory = opendir(folder); /* g_dir_open() may change errno after it has failed. */
    if (!directory) {
        g_set_error(error, TRACES_ERROR, 0, "%s cannot be opened: %s", folder, g_strerror(errno));
        return NULL;
    }
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    for (const struct dirent *entry; (entry = readdir(directory));)
        if (g_str_has_suffix(entry->d_name, TRACE_FILE_SUFFIX) && entry->d_name[0] != '.')
            g_ptr_array_add(names, g_strdup(entry->d_name));
    closedir(directory);
    g_ptr_array_sort(names, compare_names);
    return names;
}

static bool is_trace_folder(const char *path) {
    g_autoptr(GPtrArray) names = list_folder(path, NULL);
    return names && (names->len || g_str_has_suffix(path, ".zeprof"));
}

char *catalog_find_newest(GError **error) {
    g_autoptr(GDir) directory = g_dir_open(".", 0, NULL);
    char *newest = NULL;
    int64_t newest_ns = INT64_MIN;
    for (const char *name; directory && (name = g_dir_read_name(directory));) {
        struct stat status;
        if (name[0] == '.' || stat(name, &status) || !S_ISDIR(status.st_mode))
            continue;
        int64_t changed_ns = status.st_mtim.tv_sec * INT64_C(1000000000) + status.st_mtim.tv_nsec;
        bool newer =
            !newest || changed_ns > newest_ns || (changed_ns == newest_ns && strverscmp(name, newest) > 0);
        if (newer && is_trace_folder(name)) {
            g_free(newest);
            newest = g_strdup(name);
            newest_ns = changed_ns;
        }
    }
    if (!newest && is_trace_folder("."))
        newest = g_strdup(".");
    if (!newest)
        g_set_error(error, TRACES_ERROR, 0,
                    "there is no trace in this directory: name one, or record one with `zeprof -- PROGRAM`");
    return newest;
}

/* Takes `path`, and keeps it unless the same file is listed already. */
static void add_file(GPtrArray *files, GHashTable *seen, char *path) {
    char *real = realpath(path, NULL);
    if (g_hash_table_add(seen, real ? real : g_strdup(path)))
        g_ptr_array_add(files, path);
    else
        g_free(path);
}

GPtrArray *catalog_list_files(const char *const *paths, GError **error) {
    g_autoptr(GPtrArray) files = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (; *paths; paths++) {
        struct stat status;
        if (stat(*paths, &status)) {
            g_set_error(error, TRACES_ERROR, 0, "%s cannot be opened: %s", *paths, g_strerror(errno));
            return NULL;
        }
        if (!S_ISDIR(status.st_mode)) {
            add_file(files, seen, g_strdup(*paths));
            continue;
        }
        g_autoptr(GPtrArray) names = list_folder(*paths, error);
        if (names && !names->len)
            g_set_error(error, TRACES_ERROR, 0,
                        "%s holds no trace files (*" TRACE_FILE_SUFFIX
                        "): it is not a trace, or nothing used "
                        "Level Zero",
                        *paths);
        if (!names || !names->len)
            return NULL;
        for (unsigned i = 0; i < names->len; i++)
            add_file(files, seen, g_build_filename(*paths, names->pdata[i], NULL));
    }
    return g_steal_pointer(&files);
}

static void entry_free(void *data) {
    struct trace_entry *entry = data;
    g_ptr_array_unref(entry->cards);
    g_free(entry);
}

static void add_entry(struct file_catalog *catalog, struct traces *traces, const char *path, bool wanted) {
    g_autofree char *folder = g_path_get_dirname(path);
    g_autofree char *real_folder = realpath(folder, NULL);
    struct trace_entry *entry = g_new(struct trace_entry, 1);
    *entry = (struct trace_entry){.path = traces_intern(traces, path),
                                  .folder = traces_intern(traces, real_folder ? real_folder : folder),
                                  .wanted = wanted,
                                  .host = traces_intern(traces, ""),
                                  .end_ns = UINT64_MAX,
                                  .cards = g_ptr_array_new()};
    g_ptr_array_add(catalog->entries, entry);
}

/* Tiles of one card share a PCI address, whatever the hierarchy and the affinity mask show of them. */
static void note_card(struct traces *traces, struct trace_entry *entry, const struct trace_device *device) {
    g_autofree char *uuid = g_base64_encode(device->uuid.data, device->uuid.size);
    const char *card = traces_intern(traces, *device->pci_address ? device->pci_address : uuid);
    if (*card && entry->cards->len < CARD_GROUP_MAX_FILES && !g_ptr_array_find(entry->cards, card, NULL))
        g_ptr_array_add(entry->cards, (void *)card);
}

static void note_record(struct traces *traces, struct trace_entry *entry, const struct trace_record *record) {
    if (record->tag == TRACE_TAG_process) {
        const struct trace_process *process = &record->process;
        entry->host = traces_intern(traces, process->host);
        entry->pass = process->pass;
        entry->is_summary = process->origin == TRACE_ORIGIN_MERGED;
        entry->start_ns = process->start_ns;
        entry->epoch_offset_ns = process->realtime_ns - process->raw_ns;
    } else if (record->tag == TRACE_TAG_exit) {
        entry->end_ns = record->exit.time_ns;
    } else if (record->tag == TRACE_TAG_device) {
        note_card(traces, entry, &record->device);
    }
}

struct probing {
    struct traces *traces;
    const GPtrArray *entries;
    unsigned first;
};

static void probe(void *context, unsigned index) {
    struct probing *probing = context;
    struct trace_entry *entry = probing->entries->pdata[probing->first + index];
    g_autoptr(GError) error = NULL;
    struct chunks *chunks = chunks_open(entry->path, 0, &error);
    for (unsigned i = 0; chunks && i < chunks->index->len; i++) {
        const struct chunk *chunk = &g_array_index(chunks->index, struct chunk, i);
        struct trace_decoder decoder = chunks_read(chunks, chunk);
        for (struct trace_record record; trace_decode(&decoder, &record);)
            note_record(probing->traces, entry, &record);
    }
    if (chunks && chunks->index->len == 0)
        g_set_error(&error, TRACES_ERROR, 0, "%s is %s before its first record", entry->path,
                    chunks->damaged ? "damaged" : "cut off");
    if (error)
        entry->problem = traces_intern(probing->traces, error->message);
    g_clear_pointer(&chunks, chunks_close);
    progress_advance(1);
}

static void probe_from(struct file_catalog *catalog, struct traces *traces, unsigned first) {
    struct probing probing = {traces, catalog->entries, first};
    run_in_parallel(catalog->entries->len - first, probe, &probing);
}

/* Files are named [rankN-]HOST-PID, which saves opening those of thousands of other hosts. */
static bool is_from_hosts(const char *folder, const char *name, GHashTable *hosts) {
    size_t rank_bytes = g_str_has_prefix(name, "rank") ? 4 + strspn(name + 4, "0123456789") : 0;
    if (rank_bytes > 4 && name[rank_bytes] == '-')
        name += rank_bytes + 1;
    for (const char *dash = name; (dash = strchr(dash, '-')); dash++) {
        g_autofree char *key = g_strdup_printf("%s/%.*s", folder, (int)(dash - name), name);
        if (g_hash_table_contains(hosts, key))
            return true;
    }
    return false;
}

/* One process samples a device for all that share it, so a file's results depend on its neighbours. */
static void add_neighbours(struct file_catalog *catalog, struct traces *traces) {
    g_autoptr(GHashTable) hosts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (unsigned i = 0; i < catalog->entries->len; i++) {
        const struct trace_entry *entry = catalog->entries->pdata[i];
        g_autofree char *name = g_path_get_basename(entry->path);
        g_hash_table_add(known, g_build_filename(entry->folder, name, NULL));
        if (entry->cards->len)
            g_hash_table_add(hosts, g_strdup_printf("%s/%.*s", entry->folder, (int)strcspn(entry->host, "./"),
                                                    entry->host));
        if (g_hash_table_add(known, g_strdup(entry->folder)))
            g_ptr_array_add(catalog->folders, (void *)entry->folder);
    }
    for (unsigned i = 0; g_hash_table_size(hosts) && i < catalog->folders->len; i++) {
        const char *folder = catalog->folders->pdata[i];
        g_autoptr(GPtrArray) names = list_folder(folder, NULL);
        for (unsigned j = 0; names && j < names->len; j++) {
            g_autofree char *path = g_build_filename(folder, names->pdata[j], NULL);
            if (!g_hash_table_contains(known, path) && is_from_hosts(folder, names->pdata[j], hosts))
                add_entry(catalog, traces, path, false);
        }
    }
}

void catalog_fill(struct file_catalog *catalog, struct traces *traces, const GPtrArray *files) {
    catalog->entries = g_ptr_array_new_with_free_func(entry_free);
    catalog->folders = g_ptr_array_new();
    catalog->card_groups = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    for (unsigned i = 0; i < files->len; i++)
        add_entry(catalog, traces, files->pdata[i], true);
    progress_begin("opening the files", files->len);
    probe_from(catalog, traces, 0);
    add_neighbours(catalog, traces);
    probe_from(catalog, traces, files->len);
    for (unsigned i = 0; i < files->len; i++) {
        struct trace_entry *entry = catalog->entries->pdata[i];
        entry->index = entry->problem ? 0 : catalog->readable++;
    }
    catalog_form_card_groups(catalog);
}

void catalog_begin_progress(const struct file_catalog *catalog, const char *what) {
    if (!progress_is_started())
        return;
    uint64_t total_bytes = 0;
    for (unsigned i = 0; i < catalog->entries->len; i++) {
        const struct trace_entry *entry = catalog->entries->pdata[i];
        struct stat status;
        total_bytes += entry->wanted && stat(entry->path, &status) == 0 ? (uint64_t)status.st_size : 0;
    }
    progress_begin(what, total_bytes);
}

void catalog_clear(struct file_catalog *catalog) {
    g_clear_pointer(&catalog->card_groups, g_ptr_array_unref);
    g_clear_pointer(&catalog->folders, g_ptr_array_unref);
    g_clear_pointer(&catalog->entries, g_ptr_array_unref);
}
