/* Joins each query with its launch. The two are written by different threads, so either may come first. */
#include "report/scan/card_group.h"

/* Once this much is waiting, all of it is given up. Nothing else bounds the queries and launches whose
 * partner was lost. */
#define WAITING_MAX_BYTES (64u << 20)

/* A pair holds a queried launch and its queries, one for each tile, until all of them have been read. */
struct query_pair {
    uint64_t sequence, queue;
    struct sampled_launch launch; /* Its bucket is NULL until the launch comes. */
    bool is_selected;
    unsigned judged;
    GSList *queries;
};

static unsigned hash_pair(const void *data) {
    const struct query_pair *pair = data;
    return (unsigned)((pair->sequence + (pair->queue << 40)) * UINT64_C(0x9e3779b97f4a7c15) >> 32);
}

static gboolean equal_pairs(const void *left, const void *right) {
    const struct query_pair *a = left, *b = right;
    return a->sequence == b->sequence && a->queue == b->queue;
}

void queries_give_up(struct process_scan *process) {
    g_autoptr(GHashTable) pairs = g_steal_pointer(&process->query_pairs);
    process->query_bytes = 0;
    if (!pairs)
        return;
    GHashTableIter waiting;
    g_hash_table_iter_init(&waiting, pairs);
    for (struct query_pair *pair; g_hash_table_iter_next(&waiting, (void **)&pair, NULL);)
        for (; pair->queries; pair->queries = g_slist_delete_link(pair->queries, pair->queries)) {
            struct sample *query = pair->queries->data;
            if (selection_has_time(process->card_group->selection, query->start_ns))
                sample_settle(query, SAMPLE_UNCHECKED);
            else
                g_free(query);
        }
}

static struct query_pair *pair_for(struct process_scan *process, const struct recorded_queue *queue,
                                   uint64_t sequence) {
    if (process->query_bytes > WAITING_MAX_BYTES)
        queries_give_up(process);
    if (!process->query_pairs)
        process->query_pairs = g_hash_table_new_full(hash_pair, equal_pairs, g_free, NULL);
    struct query_pair key = {sequence, queue->record.id},
                      *pair = g_hash_table_lookup(process->query_pairs, &key);
    if (!pair) {
        g_hash_table_add(process->query_pairs, pair = g_memdup2(&key, sizeof key));
        process->query_bytes += sizeof key;
    }
    return pair;
}

/* The trace does not say how much of a query's idle time came before its launch, so all of it may lie on
 * either side. */
static void judge(struct sample *query, const struct sampled_launch *launch) {
    struct process_scan *process = query->process;
    const struct counter_plan *plan = process_plan(process, query->group);
    double *values = (double *)query->data;
    query->launch = *launch;
    enum sample_fault fault = validity_of_query(plan, values, launch->duration_ns, &query->device->record);
    if (fault == SAMPLE_VALID) {
        int64_t idle_ns =
            (int64_t)count_from(counters_describe(plan, values).time_ns - (double)launch->duration_ns);
        query->start_ns = launch->start_ns - idle_ns;
        query->end_ns = launch->start_ns + (int64_t)launch->duration_ns + idle_ns;
        counters_remove_idle(plan, values, launch->duration_ns);
        fault =
            order_has_passed(&process->card_group->order, query->start_ns) ? SAMPLE_UNCHECKED : SAMPLE_VALID;
    }
    if (fault != SAMPLE_VALID) {
        sample_settle(query, fault);
        return;
    }
    process->card_group->held_bytes += query->size_bytes;
    card_group_put(process, &process->uses[query->timeline->index].queries, INTERVAL_COUNTERS, query,
                   query->start_ns);
}

static void judge_if_joined(struct process_scan *process, struct query_pair *pair) {
    if (!pair->launch.bucket)
        return;
    for (; pair->queries; pair->queries = g_slist_delete_link(pair->queries, pair->queries), pair->judged++) {
        struct sample *query = pair->queries->data;
        process->query_bytes -= sizeof *query + query->size_bytes;
        if (pair->is_selected)
            judge(query, &pair->launch);
        else
            g_free(query);
    }
    if (pair->judged >= MAX(pair->launch.bucket->timeline->tiles->len, 1)) {
        g_hash_table_remove(process->query_pairs, pair);
        process->query_bytes -= sizeof *pair;
    }
}

void queries_note_launch(struct launch_bucket *bucket, const struct launch_event *event, bool is_selected) {
    struct query_pair *pair = pair_for(bucket->process, event->queue, event->sequence);
    pair->launch = (struct sampled_launch){bucket, event->start_ns, event->duration_ns,
                                           (uint32_t)event->queue->record.id, true};
    pair->is_selected = is_selected;
    judge_if_joined(bucket->process, pair);
}

void queries_note_query(struct sample *query, const struct counters_event *event) {
    struct process_scan *process = query->process;
    struct query_pair *pair = pair_for(process, event->queue, event->sequence);
    pair->queries = g_slist_prepend(pair->queries, query);
    process->query_bytes += sizeof *query + query->size_bytes;
    judge_if_joined(process, pair);
}
