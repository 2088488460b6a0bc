#include "report/reduce/counters.h"
#include "report/reduce/layout.h"
#include "report/reduce/summary.h"
#include "tracer/format/builder.h"

#include <errno.h>
#include <string.h>

#define ROW_MAX_SUMS 2048

struct saver {
    GByteArray *pack;
    GHashTable *text_ids;
    GByteArray *row;
};

static void append_number(GByteArray *bytes, uint64_t value) {
    uint8_t varint[TRACE_VARINT_MAX_BYTES];
    g_byte_array_append(bytes, varint, (unsigned)(trace_put_varint(varint, value) - varint));
}

static void add_record(struct saver *saver, uint64_t kind, const GByteArray *record) {
    append_number(saver->pack, kind);
    append_number(saver->pack, record->len);
    g_byte_array_append(saver->pack, record->data, record->len);
}

static void put_words(struct saver *saver, const void *words, size_t size_bytes) {
    for (size_t at = 0; at < size_bytes; at += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, (const char *)words + at, sizeof word);
        append_number(saver->row, word);
    }
}

/* A part follows its size, so that a reader can tell where it ends, whichever version wrote it. */
static void end_part(struct saver *saver, unsigned start) {
    uint8_t varint[TRACE_VARINT_MAX_BYTES];
    unsigned part_bytes = saver->row->len - start;
    unsigned varint_bytes = (unsigned)(trace_put_varint(varint, part_bytes) - varint);
    g_byte_array_set_size(saver->row, saver->row->len + varint_bytes);
    memmove(saver->row->data + start + varint_bytes, saver->row->data + start, part_bytes);
    memcpy(saver->row->data + start, varint, varint_bytes);
}

static void put_list(struct saver *saver, const void *words, size_t size_bytes) {
    unsigned start = saver->row->len;
    put_words(saver, words, size_bytes);
    end_part(saver, start);
}

static void put_text(struct saver *saver, const char *text) {
    unsigned id = GPOINTER_TO_UINT(g_hash_table_lookup(saver->text_ids, text));
    if (text && !id) {
        id = g_hash_table_size(saver->text_ids) + 1;
        g_hash_table_insert(saver->text_ids, (char *)text, GUINT_TO_POINTER(id));
        g_autoptr(GByteArray) record = g_byte_array_new();
        append_number(record, id);
        g_byte_array_append(record, (const uint8_t *)text, (unsigned)strlen(text));
        add_record(saver, SUMMARY_KIND_TEXT, record);
    }
    append_number(saver->row, id);
}

static void put_range(struct saver *saver, const struct range_path *range) {
    append_number(saver->row, range ? range->depth + 1 : 0);
    for (unsigned depth = 0; range && depth <= range->depth; depth++) {
        const struct range_path *part = range;
        while (part->depth > depth)
            part = part->parent;
        put_text(saver, part->name);
    }
}

/* After the moments, each bucket in use: its distance from the one before, and its count. */
static void put_histogram(struct saver *saver, const struct histogram *histogram) {
    append_number(saver->row, histogram->count);
    if (!histogram->count)
        return;
    put_words(saver, (uint64_t[]){histogram->total_ns, histogram->min_ns, histogram->max_ns},
              3 * sizeof(uint64_t));
    put_words(saver, &histogram->squares, sizeof histogram->squares);
    uint32_t previous = histogram_bucket(histogram->min_ns);
    for (uint32_t i = 0; i < histogram->length; i++) {
        if (histogram->buckets[i]) {
            append_number(saver->row, histogram->first + i - previous);
            append_number(saver->row, histogram->buckets[i]);
            previous = histogram->first + i;
        }
    }
}

static void put_plain_member(struct saver *saver, const struct member *member, const void *value) {
    const void *pointer = member->kind <= MEMBER_RANGE ? *(void *const *)value : NULL;
    if (member->kind == MEMBER_TEXT)
        put_text(saver, pointer);
    else if (member->kind == MEMBER_SYMBOL)
        put_text(saver, pointer ? ((const struct symbol *)pointer)->mangled : NULL);
    else if (member->kind == MEMBER_RANGE)
        put_range(saver, pointer);
    else if (member->kind == MEMBER_FLAG)
        append_number(saver->row, *(const bool *)value);
    else if (member->kind == MEMBER_HISTOGRAM)
        put_histogram(saver, value);
    else if (member->is_list)
        put_list(saver, value, member->size_bytes);
    else
        put_words(saver, value, member->size_bytes);
}

static void put_plain(struct saver *saver, const struct layout *layout, const void *row) {
    unsigned start = saver->row->len;
    for (const struct member *member = layout->members; member->kind; member++)
        put_plain_member(saver, member, (const char *)row + member->offset);
    end_part(saver, start);
}

/* The count that follows the statistics is that of the metric sums which the first release kept outside
 * strata. */
static void put_stats(struct saver *saver, const struct launch_stats *stats) {
    put_plain(saver, &launch_stats_layout, stats);
    append_number(saver->row, 0);
}

static void put_stratum(struct saver *saver, const struct stratum *stratum) {
    put_plain(saver, &stratum_layout, stratum);
    counters_sort(stratum->sums);
    append_number(saver->row, stratum->sums ? stratum->sums->len : 0);
    for (unsigned i = 0; stratum->sums && i < stratum->sums->len; i++)
        put_plain(saver, &metric_sum_layout, &g_array_index(stratum->sums, struct metric_sum, i));
}

static void put_sites(struct saver *saver, struct sites *sites) {
    sites_sort(sites);
    append_number(saver->row, sites->count);
    for (size_t i = 0; i < sites->count; i++)
        put_list(saver, &sites->at[i], sizeof *sites->at);
}

static void put_trend(struct saver *saver, const struct trend *trend) {
    put_words(saver, (uint64_t[]){trend->first_ns, trend->end_ns}, 2 * sizeof(uint64_t));
    for (unsigned i = 0; i < trend_length(trend); i++) {
        put_list(saver, trend->bins[i].sums, sizeof trend->bins[i].sums);
        put_list(saver, trend->bins[i].covered_ns, sizeof trend->bins[i].covered_ns);
    }
}

static void put_strata(struct saver *saver, const struct strata *strata, unsigned first, unsigned end) {
    append_number(saver->row, end - first);
    for (unsigned i = first; i < end; i++)
        put_stratum(saver, &g_array_index(strata->list, struct stratum, i));
}

/* Of a row's strata, it puts only those from `strata_from` up to `strata_end`. */
static void put_row(struct saver *saver, enum table_id table, char *row, unsigned strata_from,
                    unsigned strata_end) {
    g_byte_array_set_size(saver->row, 0);
    for (const struct member *member = table_layouts[table].members; member->kind; member++) {
        void *value = row + member->offset;
        if (member->kind == MEMBER_STATS)
            put_stats(saver, value);
        else if (member->kind == MEMBER_STRATA)
            put_strata(saver, value, strata_from, strata_end);
        else if (member->kind == MEMBER_SITES)
            put_sites(saver, value);
        else if (member->kind == MEMBER_TREND)
            put_trend(saver, value);
        else
            put_plain_member(saver, member, value);
    }
    add_record(saver, table, saver->row);
}

/* A record must fit a chunk. So further rows with the same key, and nothing else, take the strata that do
 * not. */
static void put_launch_row(struct saver *saver, struct launch_row *launch_row) {
    strata_sort(&launch_row->stats.strata);
    const struct strata *strata = &launch_row->stats.strata;
    struct launch_row rest = *launch_row;
    rest.stats = (struct launch_stats){.strata = *strata};
    unsigned first = 0;
    do {
        unsigned end = first;
        for (unsigned sums = 0; end < strata->sorted && sums < ROW_MAX_SUMS; end++) {
            const GArray *more = g_array_index(strata->list, struct stratum, end).sums;
            sums += more ? more->len : 1;
        }
        put_row(saver, TABLE_LAUNCH_ROWS, (char *)(first ? &rest : launch_row), first, end);
        first = end;
    } while (first < strata->sorted);
}

GByteArray *summary_pack(const struct reduction *reduction) {
    g_autoptr(GHashTable) text_ids = g_hash_table_new(NULL, NULL);
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    struct saver saver = {g_byte_array_new(), text_ids, bytes};
    for (enum table_id table = TABLE_RUN; table < TABLE_END; table++) {
        g_autoptr(GPtrArray) rows = reduction_rows(reduction, table);
        EACH (char, row, rows) {
            if (table == TABLE_LAUNCH_ROWS)
                put_launch_row(&saver, (struct launch_row *)row);
            else
                put_row(&saver, table, row, 0, 0);
        }
    }
    return saver.pack;
}

static void write_records(struct trace_stream *stream, const struct reduction *reduction) {
    g_autoptr(GByteArray) pack = summary_pack(reduction);
    trace_write_process(stream, &(struct trace_process){.rank = TRACE_UNKNOWN,
                                                        .local_rank = TRACE_UNKNOWN,
                                                        .world_size = TRACE_UNKNOWN,
                                                        .tool_version = ZEPROF_VERSION,
                                                        .origin = TRACE_ORIGIN_MERGED});
    struct trace_cursor cursor = {pack->data, pack->data + pack->len};
    for (struct trace_summary record; summary_next(&cursor, &record);)
        trace_write_summary(stream, &record);
    /* Tells a whole summary from one that was cut between two chunks. */
    trace_write_exit(stream, &(struct trace_exit){0});
}

bool summary_save(const struct reduction *reduction, const char *path, GError **error) {
    struct trace_builder *builder = trace_builder_create(path);
    if (builder)
        write_records(trace_builder_stream(builder, TRACE_CHUNK_DEFINITIONS), reduction);
    if (builder && trace_builder_finish(builder))
        return true;
    g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(errno), "cannot write %s: %s", path,
                g_strerror(errno));
    return false;
}
