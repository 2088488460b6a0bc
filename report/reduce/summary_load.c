#include "report/read/chunks.h"
#include "report/reduce/counters.h"
#include "report/reduce/layout.h"
#include "report/reduce/summary.h"

#define STRATUM_MAX_SUMS 16384

struct loader {
    struct traces *traces;
    GHashTable *texts; /* by id */
    struct trace_cursor cursor;
};

static uint64_t get_number(struct loader *loader) {
    return trace_get_varint(&loader->cursor);
}

static bool has_more(const struct loader *loader) {
    return loader->cursor.at < loader->cursor.end;
}

/* An older version's row or part ends early; the numbers that it lacks become `missing`. */
static void get_words(struct loader *loader, void *words, size_t size_bytes, uint64_t missing) {
    for (size_t at = 0; at < size_bytes; at += sizeof(uint64_t)) {
        uint64_t word = has_more(loader) ? get_number(loader) : missing;
        memcpy((char *)words + at, &word, sizeof word);
    }
}

static bool require(struct loader *loader, bool condition) {
    loader->cursor.broken |= !condition;
    return !loader->cursor.broken;
}

/* Narrows the cursor to the next part. Returns the end to give to leave_part(). */
static const uint8_t *enter_part(struct loader *loader) {
    const uint8_t *outer_end = loader->cursor.end;
    uint64_t size_bytes = get_number(loader);
    if (require(loader, size_bytes <= (size_t)(outer_end - loader->cursor.at)))
        loader->cursor.end = loader->cursor.at + size_bytes;
    return outer_end;
}

/* Skips whatever a newer version added to the part. */
static void leave_part(struct loader *loader, const uint8_t *outer_end) {
    loader->cursor.at = loader->cursor.end;
    loader->cursor.end = outer_end;
}

static void get_list(struct loader *loader, void *words, size_t size_bytes, uint64_t missing) {
    const uint8_t *outer_end = enter_part(loader);
    get_words(loader, words, size_bytes, missing);
    leave_part(loader, outer_end);
}

static const char *get_text(struct loader *loader, bool optional) {
    uint64_t id = get_number(loader);
    const char *text = g_hash_table_lookup(loader->texts, GSIZE_TO_POINTER(id));
    require(loader, text || (optional && !id));
    return text;
}

static const struct range_path *get_range(struct loader *loader, bool optional) {
    const struct range_path *range = NULL;
    for (uint64_t depth = get_number(loader); depth > 0; depth--) {
        const char *name = get_text(loader, false);
        if (!name)
            break;
        range = traces_range(loader->traces, range, name);
    }
    require(loader, range || optional);
    return range;
}

static void get_histogram(struct loader *loader, struct histogram *histogram) {
    uint64_t count = get_number(loader);
    if (!count)
        return;
    histogram->total_ns = get_number(loader);
    histogram->min_ns = get_number(loader);
    histogram->max_ns = get_number(loader);
    get_words(loader, &histogram->squares, sizeof histogram->squares, 0);
    if (!require(loader, histogram->min_ns <= histogram->max_ns && count < UINT64_C(1) << 56))
        return;
    uint32_t bucket = histogram_bucket(histogram->min_ns), last = histogram_bucket(histogram->max_ns);
    histogram_cover(histogram, bucket, last);
    while (histogram->count < count) {
        uint64_t step = get_number(loader), more = get_number(loader);
        if (!require(loader, step <= last - bucket && more > 0 && more <= count - histogram->count))
            return;
        bucket += (uint32_t)step;
        histogram->buckets[bucket - histogram->first] += more;
        histogram->count += more;
    }
}

/* For a member that lies past the end of its row, and so is still zero. */
static void fill_missing(struct loader *loader, const struct member *member, void *value) {
    if (member->kind == MEMBER_TEXT && !member->optional)
        *(const char **)value = traces_intern(loader->traces, "");
    else if (member->kind <= MEMBER_RANGE)
        require(loader, member->optional);
    else if (member->kind == MEMBER_LOWEST || member->kind == MEMBER_HIGHEST)
        *(double *)value = NAN;
    else if (member->optional)
        get_words(loader, value, member->size_bytes, TRACE_UNKNOWN);
}

static void get_plain_member(struct loader *loader, const struct member *member, void *value) {
    if (!has_more(loader)) {
        fill_missing(loader, member, value);
    } else if (member->kind == MEMBER_TEXT) {
        *(const char **)value = get_text(loader, member->optional);
    } else if (member->kind == MEMBER_SYMBOL) {
        const char *mangled = get_text(loader, member->optional);
        *(const struct symbol **)value = mangled ? traces_symbol(loader->traces, mangled) : NULL;
    } else if (member->kind == MEMBER_RANGE) {
        *(const struct range_path **)value = get_range(loader, member->optional);
    } else if (member->kind == MEMBER_FLAG) {
        *(bool *)value = get_number(loader) != 0;
    } else if (member->kind == MEMBER_HISTOGRAM) {
        get_histogram(loader, value);
    } else {
        (member->is_list ? get_list : get_words)(loader, value, member->size_bytes,
                                                 member->optional ? TRACE_UNKNOWN : 0);
    }
}

static void get_plain(struct loader *loader, const struct layout *layout, void *row) {
    const uint8_t *outer_end = enter_part(loader);
    for (const struct member *member = layout->members; member->kind; member++)
        get_plain_member(loader, member, (char *)row + member->offset);
    leave_part(loader, outer_end);
}

static void get_sums(struct loader *loader, GArray **sums) {
    uint64_t count = get_number(loader);
    for (require(loader, count <= STRATUM_MAX_SUMS); count > 0 && !loader->cursor.broken; count--) {
        struct metric_sum sum = {0};
        get_plain(loader, &metric_sum_layout, &sum);
        if (!*sums)
            *sums = g_array_new(false, false, sizeof sum);
        g_array_append_val(*sums, sum);
    }
}

/* The first release kept one sum for each metric and source over all launches of a row. They become one
 * stratum.
 */
static void get_stats(struct loader *loader, const struct launch_row *launch_row,
                      struct launch_stats *stats) {
    get_plain(loader, &launch_stats_layout, stats);
    require(loader, stats->unfinished <= stats->launches);
    g_autoptr(GArray) sums = NULL;
    get_sums(loader, &sums);
    if (!sums || loader->cursor.broken || !launch_row || !launch_row->symbol)
        return;
    struct stratum whole = stratum_for(launch_row->symbol->hash, launch_row->code_hash, launch_row->groups,
                                       launch_row->local, launch_row->slm_bytes);
    whole.duration_class = STRATUM_ANY_DURATION;
    whole.time_ns = launch_stats_scaled_ns(stats);
    whole.launches = whole.time_ns ? stats->launches - stats->unfinished : 0;
    for (unsigned i = 0; !whole.launches && i < sums->len; i++)
        whole.time_ns =
            MAX(whole.time_ns, count_from(exact_value(g_array_index(sums, struct metric_sum, i).time_ns)));
    whole.sums = sums;
    strata_add(&stats->strata, &whole, false);
}

static void get_strata(struct loader *loader, struct strata *strata) {
    for (uint64_t count = get_number(loader); count > 0 && !loader->cursor.broken; count--) {
        struct stratum stratum = {0};
        get_plain(loader, &stratum_layout, &stratum);
        get_sums(loader, &stratum.sums);
        if (require(loader,
                    stratum.size_class < STRATUM_CLASSES && (stratum.duration_class < STRATUM_CLASSES ||
                                                             stratum.duration_class == STRATUM_ANY_DURATION)))
            strata_add(strata, &stratum, false);
        g_clear_pointer(&stratum.sums, g_array_unref);
    }
}

static void get_sites(struct loader *loader, struct sites *sites) {
    for (uint64_t count = get_number(loader); count > 0 && !loader->cursor.broken; count--) {
        struct stall_site site;
        get_list(loader, &site, sizeof site, 0);
        sites_add(sites, site.offset, &site.counts);
    }
}

static void get_trend(struct loader *loader, struct trend *trend) {
    uint64_t first_ns = get_number(loader), end_ns = get_number(loader);
    if (first_ns < end_ns)
        trend_cover(trend, first_ns, end_ns);
    for (unsigned i = 0; i < trend_length(trend); i++) {
        get_list(loader, trend->bins[i].sums, sizeof trend->bins[i].sums, 0);
        get_list(loader, trend->bins[i].covered_ns, sizeof trend->bins[i].covered_ns, 0);
    }
}

static bool load_row(struct loader *loader, struct reduction *reduction, enum table_id table) {
    const struct layout *layout = &table_layouts[table];
    g_autofree char *row = g_malloc0(layout->size_bytes);
    for (const struct member *member = layout->members; member->kind; member++) {
        void *value = row + member->offset;
        if (!has_more(loader))
            fill_missing(loader, member, value);
        else if (member->kind == MEMBER_STATS)
            get_stats(loader, table == TABLE_LAUNCH_ROWS ? (struct launch_row *)row : NULL, value);
        else if (member->kind == MEMBER_STRATA)
            get_strata(loader, value);
        else if (member->kind == MEMBER_SITES)
            get_sites(loader, value);
        else if (member->kind == MEMBER_TREND)
            get_trend(loader, value);
        else
            get_plain_member(loader, member, value);
    }
    if (!loader->cursor.broken)
        reduction_add(reduction, table, row);
    layout_clear_row(layout, row);
    return !loader->cursor.broken;
}

static void load_text(struct loader *loader) {
    uint64_t id = get_number(loader);
    g_autofree char *text =
        g_strndup((const char *)loader->cursor.at, (size_t)(loader->cursor.end - loader->cursor.at));
    if (id)
        g_hash_table_insert(loader->texts, GSIZE_TO_POINTER(id), (char *)traces_intern(loader->traces, text));
}

static bool load_record(struct reduction *reduction, GHashTable *texts, const struct trace_summary *record) {
    struct loader loader = {
        reduction_traces(reduction), texts, {record->data.data, record->data.data + record->data.size}};
    if (record->kind != SUMMARY_KIND_TEXT)
        return record->kind < TABLE_END && load_row(&loader, reduction, (enum table_id)record->kind);
    load_text(&loader);
    return true;
}

bool summary_next(struct trace_cursor *pack, struct trace_summary *record) {
    if (pack->at == pack->end)
        return false;
    record->kind = trace_get_varint(pack);
    record->data.size = trace_get_varint(pack);
    record->data.data = pack->at;
    pack->broken |= record->data.size > (size_t)(pack->end - pack->at);
    pack->at += pack->broken ? 0 : record->data.size;
    return !pack->broken;
}

bool summary_unpack(struct reduction *reduction, const uint8_t *data, size_t size_bytes) {
    g_autoptr(GHashTable) texts = g_hash_table_new(NULL, NULL);
    struct trace_cursor pack = {data, data + size_bytes};
    for (struct trace_summary record; summary_next(&pack, &record);)
        if (!load_record(reduction, texts, &record))
            return false;
    return !pack.broken;
}

void summary_load(struct reduction *reduction, struct recorded_file *file) {
    g_autoptr(GHashTable) texts = g_hash_table_new(NULL, NULL);
    RECORDED_EACH (file, summary, it)
        if (!load_record(reduction, texts, it))
            ++*(it->kind < TABLE_END ? &file->bad_records : &file->chunks->unknown);
    if (!file->exited && !file->chunks->cut_bytes)
        reduction_warn(reduction, "%s is cut off. The report is partial.", basename(file->path));
    reduction_note_damage(reduction, file);
}
