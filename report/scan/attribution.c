/* A stall sample has an address, but no process and no time of its own, and each process puts its kernels at
 * the same addresses. So an address is attributed only if all launches of its interval that had code there
 * agree on binary and offset. They then share its samples by the time that each ran. Launches of one kernel
 * may stall differently, so a selection gets no samples that it would share with other launches. The
 * kernels of one module also agree on a function that they share. */
#include "report/scan/card_group.h"
#include "tracer/format/shared_code.h"

/* Where a driver gives no size, code is taken to reach to the next kernel, but no further than this. */
#define GUESSED_CODE_MAX_BYTES (1u << 20)
/* Launches outside the selection may have this share of the time in which an address ran. */
#define MAX_UNSELECTED_SHARE 0.05
/* This limit bounds the work for one address. If more buckets cover an address, they either agree or are
 * ambiguous already. */
#define COVERING_MAX 4096

struct code_range {
    const struct device_timeline *timeline;
    uint64_t address, size_bytes;
    int64_t from_ns, until_ns;
    uint64_t offset; /* It is that of `address` in the kernel, which is 0 except for shared functions. */
};

/* These are the addresses at which one process loaded one kernel, and the stall samples that fell there. */
struct kernel_addresses {
    GArray *ranges;    /* They are ordered by the time of loading. */
    unsigned first;    /* The ranges before this one have been matched with their unload. */
    unsigned searched; /* The latest shared functions came with this range. They follow all the others. */
    struct sites sites;
};

/* A candidate is a bucket that may have caused the samples between two addresses. */
struct stall_candidate {
    uint64_t start, end, offset;
    struct launch_bucket *bucket;
    uint64_t weight; /* It is the time that the bucket ran. With 0, it ran only before the interval, and is
                        the last resort. */
};

enum attribution {
    ATTRIBUTION_UNATTRIBUTED,
    ATTRIBUTION_AMBIGUOUS,
    ATTRIBUTION_AGREED,
    ATTRIBUTION_MIXED, /* The launches agree, but some are not selected. */
};

/* A matcher follows ascending addresses through candidates that are ordered by their start. */
struct matcher {
    const GArray *candidates;
    unsigned next;
    GPtrArray *covering;
    uint64_t valid_until; /* The set of covering candidates changes at this address. */
    enum attribution attribution;
    GPtrArray *sharing;
    uint64_t weight;
};

struct row_reader {
    struct trace_cursor cursor;
    uint64_t address;
    GByteArray *reasons; /* It holds the enum stall_reason of each metric. */
};

static void note_unload(struct process_scan *process, const struct trace_code_unload *unload) {
    const struct recorded_file *file = process->file;
    if (!recorded_file_find(file->kernels, unload->kernel) ||
        !recorded_file_find(file->devices, unload->device))
        return;
    struct kernel_addresses *code = &process->codes[unload->kernel];
    int64_t time_ns = recorded_file_time_ns(file, unload->time_ns);
    for (unsigned i = code->first; code->ranges && i < code->ranges->len; i++) {
        struct code_range *range = &g_array_index(code->ranges, struct code_range, i);
        if (range->from_ns > time_ns)
            break;
        if (range->until_ns != INT64_MAX) {
            code->first += i == code->first;
        } else if (range->address == unload->address &&
                   range->timeline == process->timelines[unload->device]) {
            range->until_ns = time_ns;
            break;
        }
    }
}

static int compare_addresses(const void *left, const void *right) {
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static uint64_t code_bytes(const struct trace_code_load *load, const struct recorded_kernel *kernel,
                           const GArray *addresses) {
    uint64_t size_bytes = load->size_bytes ? load->size_bytes : kernel->record.code_bytes;
    if (size_bytes && size_bytes != TRACE_UNKNOWN)
        return MIN(size_bytes, TRACE_BINARY_MAX_BYTES);
    unsigned low = 0, high = addresses->len;
    while (low < high) {
        unsigned middle = low + (high - low) / 2;
        if (g_array_index(addresses, uint64_t, middle) <= load->address)
            low = middle + 1;
        else
            high = middle;
    }
    uint64_t room_bytes =
        low < addresses->len ? g_array_index(addresses, uint64_t, low) - load->address : UINT64_MAX;
    return MIN(room_bytes, GUESSED_CODE_MAX_BYTES);
}

static void add_shared_code(struct process_scan *process, const struct trace_shared_code *shared) {
    const struct recorded_file *file = process->file;
    if (!recorded_file_find(file->kernels, shared->kernel) ||
        !recorded_file_find(file->devices, shared->device) || shared->offset > TRACE_BINARY_MAX_BYTES)
        return;
    struct kernel_addresses *code = &process->codes[shared->kernel];
    struct code_range range = {
        process->timelines[shared->device], shared->address, MIN(shared->size_bytes, TRACE_BINARY_MAX_BYTES),
        recorded_file_time_ns(file, shared->time_ns), .offset = TRACE_SHARED_CODE_OFFSET + shared->offset};
    /* The records are in the order of the loads, so the search goes on from the previous one's. */
    for (unsigned left = code->ranges ? MIN(code->ranges->len, COVERING_MAX) : 0; left; left--) {
        const struct code_range *own = &g_array_index(code->ranges, struct code_range, code->searched);
        if (own->from_ns == range.from_ns && own->timeline == range.timeline) {
            range.until_ns = own->until_ns;
            g_array_append_val(code->ranges, range);
            return;
        }
        code->searched = (code->searched + 1) % code->ranges->len;
    }
}

void codes_init(struct process_scan *process) {
    const struct recorded_file *file = process->file;
    process->codes = g_new0(struct kernel_addresses, file->kernels->len);
    if (!process->card_group->has_samples)
        return;
    g_autoptr(GArray) addresses = g_array_new(false, false, sizeof(uint64_t));
    RECORDED_EACH (file, code_load, it)
        g_array_append_val(addresses, it->address);
    g_array_sort(addresses, compare_addresses);
    RECORDED_EACH (file, code_load, it) {
        if (!recorded_file_find(file->kernels, it->kernel) || !recorded_file_find(file->devices, it->device))
            continue;
        struct kernel_addresses *code = &process->codes[it->kernel];
        struct code_range range = {process->timelines[it->device], it->address,
                                   code_bytes(it, file->kernels->pdata[it->kernel], addresses),
                                   recorded_file_time_ns(file, it->time_ns), INT64_MAX};
        if (!code->ranges)
            code->ranges = g_array_new(false, false, sizeof range);
        g_array_append_val(code->ranges, range);
    }
    RECORDED_EACH (file, code_unload, it)
        note_unload(process, it);
    RECORDED_EACH (file, shared_code, it)
        add_shared_code(process, it);
}

static void fold_sites(struct reduction *reduction, const struct recorded_kernel *kernel,
                       struct sites *sites) {
    sites_sort(sites);
    for (size_t first = 0, end = 0; first < sites->count; first = end) {
        uint64_t page = sites->at[first].offset >> SITES_PAGE_BITS;
        while (end < sites->count && sites->at[end].offset >> SITES_PAGE_BITS == page)
            end++;
        reduction_add(reduction, TABLE_SITES,
                      &(struct sites_row){
                          kernel->symbol, kernel->record.code_hash, page, {sites->at + first, end - first}});
    }
}

void codes_fold(struct process_scan *process) {
    for (unsigned id = 0; id < process->file->kernels->len; id++) {
        struct kernel_addresses *code = &process->codes[id];
        fold_sites(process->card_group->reduction, process->file->kernels->pdata[id], &code->sites);
        sites_clear(&code->sites);
        g_clear_pointer(&code->ranges, g_array_unref);
    }
    g_clear_pointer(&process->codes, g_free);
}

static struct row_reader open_rows(struct process_scan *process, const struct recorded_group *group,
                                   struct trace_bytes rows) {
    struct row_reader reader = {{rows.data, rows.data + rows.size}, .reasons = g_byte_array_new()};
    struct run_row *run = reduction_run(process->card_group->reduction);
    for (uint64_t i = 0; i < group->record.metric_count; i++) {
        uint8_t reason = 0;
        while (reason < STALL_OTHER && strcmp(stall_reason_names[reason], group->metrics[i].name) != 0)
            reason++;
        g_byte_array_append(reader.reasons, &reason, 1);
        run->stall_reasons |= 1u << reason;
    }
    return reader;
}

static bool next_row(struct row_reader *reader, struct stall_counts *counts) {
    if (reader->cursor.at == reader->cursor.end)
        return false;
    *counts = (struct stall_counts){0};
    reader->address += trace_get_varint(&reader->cursor);
    for (unsigned i = 0; i < reader->reasons->len; i++)
        counts->of[reader->reasons->data[i]] += trace_get_varint(&reader->cursor);
    return !reader->cursor.broken;
}

static void close_rows(struct process_scan *process, struct row_reader *reader) {
    process->file->bad_records += reader->cursor.broken;
    g_byte_array_unref(reader->reasons);
}

static void credit(struct launch_bucket *bucket, uint64_t offset, bool has_offset,
                   const struct stall_counts *counts) {
    if (!bucket->process->wanted)
        return;
    stall_counts_add(&bucket->stats.stalls, counts);
    if (has_offset && bucket->selected && stall_counts_total(counts))
        sites_add(&bucket->process->codes[bucket->key.kernel->record.id].sites, offset, counts);
}

void attribute_imported_stalls(struct process_scan *process, const struct stalls_event *event) {
    struct launch_bucket *bucket = buckets_find(process, &(struct bucket_key){event->device, event->kernel});
    struct row_reader reader = open_rows(process, event->group, event->rows);
    for (struct stall_counts counts; next_row(&reader, &counts);)
        credit(bucket, reader.address, event->address_bits, &counts);
    close_rows(process, &reader);
}

static void add_candidates(const struct sample *stalls, struct launch_bucket *bucket, uint64_t weight,
                           int64_t since_ns) {
    uint64_t mask = stalls->address_bits < 64 ? (UINT64_C(1) << stalls->address_bits) - 1 : UINT64_MAX;
    const struct kernel_addresses *code =
        bucket->key.kernel && mask ? &bucket->process->codes[bucket->key.kernel->record.id] : NULL;
    for (unsigned i = 0; code && code->ranges && i < code->ranges->len; i++) {
        const struct code_range *range = &g_array_index(code->ranges, struct code_range, i);
        struct stall_candidate candidate = {range->address & mask,
                                            (range->address & mask) + range->size_bytes, range->offset,
                                            bucket, weight};
        if (range->from_ns <= stalls->end_ns && range->until_ns >= since_ns &&
            timelines_overlap(range->timeline, bucket->timeline))
            g_array_append_val(stalls->timeline->candidates, candidate);
    }
}

/* A bucket that ran only before the interval may still have left samples in the driver's buffer. */
static void add_candidates_of(const struct sample *stalls, const struct bucket_on_device *on_device) {
    bool is_within = on_device->end_ns >= stalls->start_ns;
    add_candidates(stalls, on_device->bucket,
                   is_within ? CLAMP(on_device->window_ns[WINDOW_STALLS], 1, UINT64_C(1) << 48) : 0,
                   MIN(stalls->start_ns, on_device->end_ns));
}

static int compare_candidates(const void *left, const void *right) {
    const struct stall_candidate *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

static void find_candidates(const struct sample *stalls) {
    struct device_timeline *timeline = stalls->timeline;
    timeline_advance(timeline, stalls->end_ns);
    g_clear_pointer(&timeline->candidates, g_array_unref);
    timeline->candidates = g_array_new(false, false, sizeof(struct stall_candidate));
    EACH (const struct bucket_on_device, on_device, timeline->windows[WINDOW_STALLS]) {
        add_candidates_of(stalls, on_device);
        if (on_device->end_ns >= stalls->start_ns)
            on_device->bucket->stalls_covered_ns +=
                MIN(on_device->window_ns[WINDOW_STALLS], (uint64_t)(stalls->end_ns - stalls->start_ns)) /
                on_device->tiles;
    }
    EACH (const struct bucket_on_device, on_device, timeline->earlier_buckets)
        if (!on_device->window_ns[WINDOW_STALLS])
            add_candidates_of(stalls, on_device);
    EACH (struct launch_bucket, bucket, stalls->process->card_group->unseen) {
        const struct recorded_file *file = bucket->process->file;
        if (timelines_overlap(bucket->timeline, timeline) &&
            (!file->exited || file->end_ns >= stalls->start_ns))
            add_candidates(stalls, bucket, 1, stalls->start_ns);
    }
    g_array_sort(timeline->candidates, compare_candidates);

    timeline->stalls_start_ns = stalls->start_ns;
    timeline->stalls_end_ns = stalls->end_ns;
    g_ptr_array_set_size(timeline->earlier_buckets, 0);
    for (unsigned i = 0; i < timeline->windows[WINDOW_STALLS]->len; i++)
        g_ptr_array_add(timeline->earlier_buckets, timeline->windows[WINDOW_STALLS]->pdata[i]);
    timeline_empty_window(timeline, WINDOW_STALLS);
}

static bool agree(const struct stall_candidate *a, const struct stall_candidate *b) {
    uint64_t binary_hash = a->bucket->key.kernel->record.binary_hash;
    if (a->offset && b->offset && binary_hash && binary_hash == b->bucket->key.kernel->record.binary_hash)
        return a->start - a->offset == b->start - b->offset;
    return a->start == b->start && a->offset == b->offset &&
           a->bucket->key.kernel->symbol == b->bucket->key.kernel->symbol &&
           a->bucket->key.kernel->record.code_hash == b->bucket->key.kernel->record.code_hash;
}

static void find_covering(struct matcher *matcher, uint64_t address) {
    matcher->valid_until = UINT64_MAX;
    for (; matcher->next < matcher->candidates->len; matcher->next++) {
        struct stall_candidate *candidate =
            &g_array_index(matcher->candidates, struct stall_candidate, matcher->next);
        if (candidate->start > address) {
            matcher->valid_until = candidate->start;
            break;
        }
        if (candidate->end > address && matcher->covering->len < COVERING_MAX)
            g_ptr_array_add(matcher->covering, candidate);
    }
    unsigned kept = 0;
    EACH (struct stall_candidate, candidate, matcher->covering)
        if (candidate->end > address) {
            matcher->valid_until = MIN(matcher->valid_until, candidate->end);
            matcher->covering->pdata[kept++] = candidate;
        }
    g_ptr_array_set_size(matcher->covering, (int)kept);
}

/* Of the kernels that share a function, one that is not selected at all takes its part and mixes nothing. */
static bool is_mixed(const struct matcher *matcher) {
    const struct stall_candidate *first = matcher->sharing->pdata[0];
    g_autoptr(GHashTable) selected = first->offset ? g_hash_table_new(NULL, NULL) : NULL;
    EACH (const struct stall_candidate, candidate, matcher->sharing)
        if (selected && candidate->bucket->selected)
            g_hash_table_add(selected, (void *)candidate->bucket->key.kernel->symbol);
    double weight = 0, unselected = 0;
    EACH (const struct stall_candidate, candidate, matcher->sharing) {
        if (selected && !g_hash_table_contains(selected, candidate->bucket->key.kernel->symbol))
            continue;
        weight += (double)MAX(candidate->weight, 1);
        if (!candidate->bucket->selected)
            unselected += candidate->bucket->runs_unseen ? INFINITY : (double)MAX(candidate->weight, 1);
    }
    return unselected > MAX_UNSELECTED_SHARE * weight;
}

static void judge(struct matcher *matcher) {
    bool any_recent = false;
    EACH (const struct stall_candidate, candidate, matcher->covering)
        any_recent |= candidate->weight > 0;
    g_ptr_array_set_size(matcher->sharing, 0);
    matcher->weight = 0;
    matcher->attribution = matcher->covering->len ? ATTRIBUTION_AGREED : ATTRIBUTION_UNATTRIBUTED;
    EACH (struct stall_candidate, candidate, matcher->covering) {
        if (any_recent && !candidate->weight)
            continue;
        g_ptr_array_add(matcher->sharing, candidate);
        matcher->weight += MAX(candidate->weight, 1);
        if (!agree(candidate, matcher->sharing->pdata[0]))
            matcher->attribution = ATTRIBUTION_AMBIGUOUS;
    }
    if (matcher->attribution == ATTRIBUTION_AGREED && is_mixed(matcher))
        matcher->attribution = ATTRIBUTION_MIXED;
}

/* Divides the samples among the sharing buckets, so that the parts add up exactly. Rounding is dithered, or
 * small counts would all go to one bucket. */
static void share_out(const struct matcher *matcher, uint64_t address, uint64_t seed,
                      const struct stall_counts *counts) {
    const struct stall_candidate *first = matcher->sharing->pdata[0];
    if (matcher->sharing->len == 1) {
        credit(first->bucket, address - first->start + first->offset, true, counts);
        return;
    }
    uint64_t fraction = (address + seed) * UINT64_C(0x9e3779b97f4a7c15), weight = 0;
    uint64_t dither = (uint64_t)((unsigned __int128)fraction * matcher->weight >> 64);
    struct stall_counts given = {0};
    EACH (const struct stall_candidate, candidate, matcher->sharing) {
        struct stall_counts part = {0};
        weight += MAX(candidate->weight, 1);
        for (int reason = 0; reason < STALL_REASON_COUNT; reason++)
            if (counts->of[reason])
                part.of[reason] =
                    (uint64_t)(((unsigned __int128)counts->of[reason] * weight + dither) / matcher->weight) -
                    given.of[reason];
        stall_counts_add(&given, &part);
        if (matcher->attribution == ATTRIBUTION_MIXED && candidate->bucket->selected)
            candidate->bucket->mixed_stalls += stall_counts_total(&part);
        else
            credit(candidate->bucket, address - first->start + first->offset, true, &part);
    }
}

static void attribute_record(const struct sample *stalls, const GArray *candidates) {
    struct process_scan *collector = stalls->process;
    struct run_row *run = reduction_run(collector->card_group->reduction);
    g_autoptr(GPtrArray) covering = g_ptr_array_new(), sharing = g_ptr_array_new();
    struct matcher matcher = {candidates, .covering = covering, .sharing = sharing};
    struct row_reader reader =
        open_rows(collector, stalls->group, (struct trace_bytes){stalls->data, stalls->size_bytes});
    bool is_selected = selection_has_time(collector->card_group->selection,
                                          stalls->start_ns + (stalls->end_ns - stalls->start_ns) / 2);
    uint64_t previous = 0;
    for (struct stall_counts counts; next_row(&reader, &counts) && reader.address >= previous;
         previous = reader.address) {
        if (reader.address >= matcher.valid_until) {
            find_covering(&matcher, reader.address);
            judge(&matcher);
            if (collector->card_group->is_crowded)
                matcher.attribution = ATTRIBUTION_AMBIGUOUS;
        }
        if (matcher.attribution >= ATTRIBUTION_AGREED)
            share_out(&matcher, reader.address, collector->card_group->origin_ns + (uint64_t)stalls->start_ns,
                      &counts);
        else if (collector->wanted && is_selected)
            stall_counts_add(
                matcher.attribution == ATTRIBUTION_AMBIGUOUS ? &run->ambiguous : &run->unattributed, &counts);
    }
    close_rows(collector, &reader);
}

void attribute_stalls(struct sample *stalls) {
    const struct device_timeline *timeline = stalls->timeline;
    if (!timeline->candidates || timeline->stalls_start_ns != stalls->start_ns ||
        timeline->stalls_end_ns != stalls->end_ns)
        find_candidates(stalls);
    attribute_record(stalls, timeline->candidates);
    g_free(stalls);
}
