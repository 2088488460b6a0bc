#include "report/import/writing.h"

#include <errno.h>

static uint64_t features_of(const struct import_process *process) {
    static const uint64_t features[TABLE_KIND_COUNT] = {
        [TABLE_QUERY] = TRACE_FEATURE_QUERY,   [TABLE_AGGREGATED] = TRACE_FEATURE_QUERY,
        [TABLE_STREAM] = TRACE_FEATURE_STREAM, [TABLE_RAW_STREAM] = TRACE_FEATURE_STREAM,
        [TABLE_STALLS] = TRACE_FEATURE_STALLS, [TABLE_STALL_SHARES] = TRACE_FEATURE_STALLS,
        [TABLE_API] = TRACE_FEATURE_API,       [TABLE_JSON_CALLS] = TRACE_FEATURE_API,
        [TABLE_CALL_LOG] = TRACE_FEATURE_API,
    };
    uint64_t all = TRACE_FEATURE_TIMING;
    for (enum table_kind kind = 0; kind < TABLE_KIND_COUNT; kind++)
        all |= process_has(process, kind) ? features[kind] : 0;
    return all;
}

static void write_life(const struct import_process *process, const struct process_file *file,
                       struct trace_stream *definitions) {
    const struct process_identity *identity = &process->identity;
    g_autofree char *own_rank = g_strdup_printf("%" G_GUINT64_FORMAT, identity->rank);
    trace_write_process(
        definitions,
        &(struct trace_process){
            .pid = identity->pid == TRACE_UNKNOWN ? 0 : identity->pid,
            .host = identity->host,
            .command = file->command,
            .rank = identity->rank,
            .local_rank = TRACE_UNKNOWN,
            .world_size = process->world_size,
            .start_ns = (uint64_t)process->start_ns,
            .realtime_ns = (uint64_t)process->epoch_ns,
            .raw_ns = process->epoch_ns ? 1 : 0,
            .tool_version = ZEPROF_VERSION,
            .origin = TRACE_ORIGIN_IMPORTED,
            .recorded_ranks = file->is_alone && identity->rank != TRACE_UNKNOWN ? own_rank : NULL,
        });
    trace_write_collecting(definitions,
                           &(struct trace_collecting){.features = features_of(process), .time_one_in = 1});
    if (process->wall_ns)
        trace_write_exit(definitions, &(struct trace_exit){.time_ns = (uint64_t)process->end_ns});
}

static void write_remarks(const struct import_source *source, struct trace_stream *definitions) {
    const struct import_part *timing = source_used_part(source, TABLE_TIMING);
    const struct import_part *totals = timing ? timing : source_used_part(source, TABLE_SUBMISSION);
    if (totals && totals->tile_counts[0] > 1)
        trace_write_warning(
            definitions,
            &(struct trace_warning){
                "The imported totals are by tile. A kernel has those of its slowest tile.", true});
    for (unsigned i = 0; source->notes && i < source->notes->len; i++)
        trace_write_warning(definitions, &(struct trace_warning){source->notes->pdata[i]});
    if (source->lost_rows)
        trace_write_loss(definitions,
                         &(struct trace_loss){"imported rows", source->loss_reason, source->lost_rows});
    if (source->lost_ranges)
        trace_write_loss(definitions,
                         &(struct trace_loss){"imported rows", LOST_RANGES, source->lost_ranges});
}

static bool fail_to_write(const char *path, GError **error) {
    g_set_error(error, IMPORT_ERROR, IMPORT_FAILED, "cannot write %s: %s", path, g_strerror(errno));
    return false;
}

bool process_write(const struct import_process *process, struct spool *spool, const struct process_file *file,
                   GError **error) {
    struct trace_builder *builder = trace_builder_create(file->path);
    if (!builder)
        return fail_to_write(file->path, error);
    struct trace_stream *definitions = trace_builder_stream(builder, TRACE_CHUNK_DEFINITIONS);
    write_life(process, file, definitions);
    g_autofree struct import_devices *devices =
        import_devices_write(process, file->device_name, definitions, error);
    if (devices) {
        struct process_writing writing = {process, spool, builder, devices, command_table_new()};
        timeline_write(&writing);
        records_write(&writing);
        command_table_write(writing.commands, definitions);
        command_table_free(writing.commands);
        PROCESS_EACH_SOURCE(process, source)
        write_remarks(source, definitions);
    }
    if (!trace_builder_finish(builder) && devices)
        return fail_to_write(file->path, error);
    return devices && spool_is_sound(spool, error);
}
