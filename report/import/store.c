#include "report/import/store.h"

#include "report/import/xves.h"

#include <math.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#define TEXT_MAX_BYTES 200
/* The tiles of one launch start this close together, if they do not overlap. */
#define TILE_SKEW_NS 10000

/* The spool has a row's members up to its values, and then those. */
#define ROW_HEAD_BYTES offsetof(struct row_of_table, values)

/* The latest launch of a track, which further tiles may join. */
struct tile_parts {
    struct timed_event whole;
    uint64_t launch;
    unsigned count;
    struct {
        int64_t time_ns;
        uint64_t duration_ns;
        uint8_t tile;
    } at[IMPORT_MAX_TILES];
};

static void free_track(void *track) {
    g_free(((struct import_track *)track)->held);
    g_free(track);
}

static void free_source(void *data) {
    struct import_source *source = data;
    for (enum table_kind kind = 0; kind < TABLE_KIND_COUNT; kind++) {
        if (source->parts[kind] && source->parts[kind]->tracks)
            g_hash_table_unref(source->parts[kind]->tracks);
        g_free(source->parts[kind]);
    }
    if (source->notes)
        g_ptr_array_unref(source->notes);
    g_free(source);
}

struct import_store *store_new(const char *folder) {
    struct import_store *store = g_new0(struct import_store, 1);
    store->spool = spool_new(folder);
    store->sources = g_ptr_array_new_with_free_func(free_source);
    store->labels = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    store->layouts = g_hash_table_new_full(layout_hash, layout_equal, (GDestroyNotify)layout_free, NULL);
    store->texts = g_string_chunk_new(4096);
    return store;
}

void store_free(struct import_store *store) {
    spool_free(store->spool);
    g_ptr_array_unref(store->sources);
    g_hash_table_unref(store->labels);
    g_hash_table_unref(store->layouts);
    g_string_chunk_free(store->texts);
    g_free(store);
}

static void *refuse(GError **error, int limit, const char *what) {
    g_set_error(error, IMPORT_ERROR, IMPORT_FAILED, "the files are past the limit of %d %s", limit, what);
    return NULL;
}

struct import_source *store_add_source(struct import_store *store, const char *path,
                                       struct process_identity identity, GError **error) {
    if (store->sources->len >= IMPORT_MAX_SOURCES)
        return refuse(error, IMPORT_MAX_SOURCES, "processes");
    struct import_source *source = g_new(struct import_source, 1);
    *source = (struct import_source){.path = path, .identity = identity, .world_size = TRACE_UNKNOWN};
    g_ptr_array_add(store->sources, source);
    return source;
}

static struct import_label *add_label(struct import_store *store, const char *text) {
    size_t size_bytes = strlen(text) + 1;
    struct import_label *label = g_malloc0(sizeof *label + size_bytes);
    memcpy(label->text, text, size_bytes);
    g_hash_table_insert(store->labels, label->text, label);
    return label;
}

struct import_label *store_label(struct import_store *store, const char *text, GError **error) {
    struct import_label *label = g_hash_table_lookup(store->labels, text);
    if (label)
        return label;
    if (strlen(text) > TRACE_TEXT_MAX_BYTES)
        return refuse(error, TRACE_TEXT_MAX_BYTES >> 10, "KiB for one name");
    if (g_hash_table_size(store->labels) - store->range_count >= IMPORT_MAX_SHAPES)
        return refuse(error, IMPORT_MAX_SHAPES, "distinct kernels and shapes");
    if (store->name_bytes > IMPORT_NAMES_MAX_BYTES)
        return refuse(error, IMPORT_NAMES_MAX_BYTES >> 20, "MiB for the names of kernels");
    store->name_bytes += strlen(text) + 1;
    return add_label(store, text);
}

struct import_label *store_range_label(struct import_store *store, const char *text) {
    char cut[TEXT_MAX_BYTES + 1];
    g_strlcpy(cut, text, sizeof cut);
    struct import_label *label = g_hash_table_lookup(store->labels, cut);
    if (label || store->range_count >= IMPORT_MAX_RANGES)
        return label;
    store->range_count++;
    return add_label(store, cut);
}

const struct import_layout *store_layout(struct import_store *store, struct import_layout *layout,
                                         GError **error) {
    const struct import_layout *known = g_hash_table_lookup(store->layouts, layout);
    if (!known && g_hash_table_size(store->layouts) < IMPORT_MAX_HEADERS) {
        g_hash_table_add(store->layouts, layout);
        return layout;
    }
    layout_free(layout);
    return known ? known : refuse(error, IMPORT_MAX_HEADERS, "distinct headers");
}

const char *store_text(struct import_store *store, const char *text) {
    char cut[TEXT_MAX_BYTES + 1];
    g_strlcpy(cut, text, sizeof cut);
    return g_string_chunk_insert_const(store->texts, cut);
}

int timed_event_compare(const void *left, const void *right) {
    const struct timed_event *a = left, *b = right;
    if (a->time_ns != b->time_ns)
        return a->time_ns < b->time_ns ? -1 : 1;
    if (a->kind != b->kind)
        return a->kind - b->kind;
    if (a->kind == TIMED_RANGE && a->duration_ns != b->duration_ns)
        return a->duration_ns > b->duration_ns ? -1 : 1;
    return (a->serial > b->serial) - (a->serial < b->serial);
}

static struct import_part *open_part(struct import_store *store, struct import_source *source,
                                     enum table_kind kind) {
    if (source->parts[kind])
        return source->parts[kind];
    struct import_part *part = source->parts[kind] = g_new(struct import_part, 1);
    *part = (struct import_part){.lane = spool_add_lane(store->spool,
                                                        table_has_events(kind) ? timed_event_compare : NULL,
                                                        sizeof(struct timed_event)),
                                 .first_ns = INT64_MAX,
                                 .last_ns = INT64_MIN,
                                 .device_origin_ns = NAN};
    return part;
}

struct import_part *source_part(const struct import_source *source, enum table_kind kind) {
    return source->parts[kind] && source->parts[kind]->rows ? source->parts[kind] : NULL;
}

struct import_part *source_used_part(const struct import_source *source, enum table_kind kind) {
    struct import_part *part = source_part(source, kind);
    return part && !part->copy && !part->better ? part : NULL;
}

bool source_has_rows(const struct import_source *source) {
    for (enum table_kind kind = 0; kind < TABLE_KIND_COUNT; kind++)
        if (source_part(source, kind))
            return true;
    return false;
}

struct import_source *store_first_with_rows(const struct import_store *store, unsigned first) {
    for (unsigned i = first; i < store->sources->len; i++)
        if (source_has_rows(store->sources->pdata[i]))
            return store->sources->pdata[i];
    return NULL;
}

void source_add_note(struct import_source *source, const char *text) {
    if (!source->notes)
        source->notes = g_ptr_array_new();
    if (!g_ptr_array_find(source->notes, text, NULL))
        g_ptr_array_add(source->notes, (void *)text);
}

static unsigned track_hash(const void *key) {
    const struct import_track *track = key;
    return (unsigned)XXH3_64bits_withSeed(&track->device_handle, sizeof(uint64_t), track->queue_handle);
}

static gboolean track_equal(const void *left, const void *right) {
    const struct import_track *a = left, *b = right;
    return a->device_handle == b->device_handle && a->queue_handle == b->queue_handle;
}

struct import_track *store_track(struct import_store *store, struct import_source *source,
                                 enum table_kind kind, uint64_t device_handle, uint64_t queue_handle,
                                 GError **error) {
    struct import_part *part = open_part(store, source, kind);
    if (!part->tracks)
        part->tracks = g_hash_table_new_full(track_hash, track_equal, free_track, NULL);
    struct import_track wanted = {.device_handle = device_handle, .queue_handle = queue_handle};
    struct import_track *track = g_hash_table_lookup(part->tracks, &wanted);
    if (track)
        return track;
    if (store->track_count++ >= IMPORT_MAX_TRACKS)
        return refuse(error, IMPORT_MAX_TRACKS, "queues");
    track = g_memdup2(&wanted, sizeof wanted);
    g_hash_table_add(part->tracks, track);
    return track;
}

void row_find_roles(struct row_of_table *row) {
    for (size_t role = 0; role < ROLE_COUNT; role++)
        row->of[role] = NAN;
    for (size_t i = 0; i < row->layout->column_count; i++)
        row->of[row->layout->columns[i].role] = row->values[i];
    row->of[ROLE_OTHER] = NAN;
}

double row_start_ns(const struct row_of_table *row) {
    double start_ns = isnan(row->of[ROLE_START]) ? row->of[ROLE_BEGIN_TIME] : row->of[ROLE_START];
    return start_ns > 0 ? start_ns : NAN;
}

static bool observe_device(struct import_part *part, const struct row_of_table *row, GError **error) {
    if (row->of[ROLE_TILE] >= IMPORT_MAX_TILES || row->tile_part > IMPORT_MAX_TILES)
        return refuse(error, IMPORT_MAX_TILES, "tiles");
    unsigned tiles = MAX(row->tile_part, row->of[ROLE_TILE] > 0 ? (unsigned)row->of[ROLE_TILE] + 1 : 1);
    part->tile_counts[row->device] = (uint8_t)MAX(part->tile_counts[row->device], tiles);
    if (!part->xves && row->of[ROLE_CLOCKS] > 0)
        part->xves = xves_of_row(row);
    /* The origin is the first time of a device, not its least: that may follow a wrap. */
    double start_ns = fmin(row_start_ns(row), row->of[ROLE_SUBMIT]), origin_ns = part->device_origin_ns;
    if (isnan(origin_ns) || (start_ns < origin_ns && origin_ns - start_ns < IMPORT_WRAP_NS))
        part->device_origin_ns = start_ns;
    return true;
}

bool store_add_row(struct import_store *store, struct import_source *source, const struct row_of_table *row,
                   GError **error) {
    struct import_part *part = open_part(store, source, row->layout->kind);
    if (!observe_device(part, row, error))
        return false;
    part->rows++;
    part->calls += isnan(row->of[ROLE_CALLS]) ? 0 : row->of[ROLE_CALLS];
    part->fingerprint = XXH3_64bits_withSeed(
        row->of, sizeof row->of, part->fingerprint + (uintptr_t)row->label + row->device + row->address);
    size_t value_bytes = row->layout->column_count * sizeof(double);
    uint8_t *item = spool_append(store->spool, part->lane, ROW_HEAD_BYTES + value_bytes);
    memcpy(item, row, ROW_HEAD_BYTES);
    memcpy(item + ROW_HEAD_BYTES, row->values, value_bytes);
    return spool_is_sound(store->spool, error);
}

bool row_take(struct spool_cursor *cursor, struct row_of_table *row) {
    const void *head = spool_take(cursor, ROW_HEAD_BYTES);
    if (!head)
        return false;
    memcpy(row, head, ROW_HEAD_BYTES);
    row->values = spool_take(cursor, row->layout->column_count * sizeof(double));
    if (row->values)
        row_find_roles(row);
    return row->values;
}

static void spool_event(struct import_store *store, struct import_part *part, struct timed_event event) {
    event.serial = store->serial++;
    *(struct timed_event *)spool_append(store->spool, part->lane, sizeof event) = event;
}

static void count_event(struct import_part *part, const struct timed_event *event) {
    uint64_t words[] = {(uint64_t)event->time_ns, event->duration_ns, (uintptr_t)event->label};
    part->rows++;
    part->fingerprint = XXH3_64bits_withSeed(words, sizeof words, part->fingerprint);
    part->first_ns = MIN(part->first_ns, event->time_ns - (int64_t)event->delay_ns);
    part->last_ns = MAX(part->last_ns, event->time_ns + (int64_t)event->duration_ns);
}

bool store_add_event(struct import_store *store, struct import_source *source, enum table_kind kind,
                     struct timed_event event, GError **error) {
    struct import_part *part = open_part(store, source, kind);
    count_event(part, &event);
    spool_event(store, part, event);
    return spool_is_sound(store->spool, error);
}

/* A launch lasts from the first start of a tile to the last end. */
static void release_launch(struct import_store *store, struct import_part *part, struct import_track *track) {
    struct tile_parts *held = track->held;
    for (unsigned i = 0; i < held->count && (held->count > 1 || held->at[0].tile); i++) {
        struct timed_event piece = held->whole;
        piece.tile = held->at[i].tile ? held->at[i].tile : (uint8_t)(i + 1);
        piece.delay_ns = (uint64_t)(held->at[i].time_ns - piece.time_ns);
        piece.duration_ns = held->at[i].duration_ns;
        track->tile_count = MAX(track->tile_count, piece.tile);
        spool_event(store, part, piece);
    }
    if (held->count)
        spool_event(store, part, held->whole);
    held->count = 0;
}

static bool joins_launch(const struct tile_parts *held, const struct timed_event *event, uint64_t launch) {
    const struct timed_event *whole = &held->whole;
    if (!held->count || held->count == IMPORT_MAX_TILES || !launch || launch != held->launch ||
        event->label != whole->label)
        return false;
    if (event->tile)
        return event->tile > held->at[held->count - 1].tile;
    return event->time_ns < whole->time_ns + (int64_t)MAX(whole->duration_ns, TILE_SKEW_NS) &&
           whole->time_ns < event->time_ns + (int64_t)MAX(event->duration_ns, TILE_SKEW_NS);
}

bool store_add_command(struct import_store *store, struct import_source *source, enum table_kind kind,
                       struct timed_event event, uint64_t launch, GError **error) {
    struct import_part *part = open_part(store, source, kind);
    if (event.tile > IMPORT_MAX_TILES)
        return refuse(error, IMPORT_MAX_TILES, "tiles");
    count_event(part, &event);
    if (!event.track->held)
        event.track->held = g_new0(struct tile_parts, 1);
    struct tile_parts *held = event.track->held;
    struct timed_event *whole = &held->whole;
    if (joins_launch(held, &event, launch)) {
        int64_t end_ns =
            MAX(whole->time_ns + (int64_t)whole->duration_ns, event.time_ns + (int64_t)event.duration_ns);
        whole->delay_ns = MIN(whole->delay_ns, event.delay_ns);
        whole->time_ns = MIN(whole->time_ns, event.time_ns);
        whole->duration_ns = (uint64_t)MIN(end_ns - whole->time_ns, IMPORT_TIME_MAX_NS);
    } else {
        release_launch(store, part, event.track);
        *whole = event;
        whole->tile = 0;
        held->launch = launch;
    }
    held->at[held->count].time_ns = event.time_ns;
    held->at[held->count].duration_ns = event.duration_ns;
    held->at[held->count++].tile = event.tile;
    return spool_is_sound(store->spool, error);
}

bool store_finish(struct import_store *store, GError **error) {
    for (unsigned i = 0; i < store->sources->len; i++) {
        const struct import_source *source = store->sources->pdata[i];
        for (enum table_kind kind = 0; table_has_events(kind); kind++) {
            if (!source->parts[kind] || !source->parts[kind]->tracks)
                continue;
            GHashTableIter tracks;
            g_hash_table_iter_init(&tracks, source->parts[kind]->tracks);
            for (void *track; g_hash_table_iter_next(&tracks, &track, NULL);)
                if (((struct import_track *)track)->held)
                    release_launch(store, source->parts[kind], track);
        }
    }
    spool_flush(store->spool);
    return spool_is_sound(store->spool, error);
}
