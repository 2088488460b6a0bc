/* Tells which profiler wrote a JSON file, and hands its events to the reader of that profiler. */
#include "report/common/units.h"
#include "report/import/chrome_pytorch.h"
#include "report/import/chrome_unitrace.h"
#include "report/import/tally.h"

#include <string.h>

struct json_reader {
    struct file_reading *reading;
    struct json_stream stream;
    struct unitrace_events *unitrace;
    struct pytorch_events pytorch;
    uint64_t timeless_events;
};

static bool refuse_writer(const char *text, GError **error) {
    g_set_error_literal(error, IMPORT_ERROR, IMPORT_NOTHING, text);
    return false;
}

static bool take_event(const struct chrome_event *event, void *data, GError **error) {
    struct json_reader *reader = data;
    if (event->phase == 'M') {
        if (g_str_equal(event->name, "start_time"))
            return refuse_writer(
                "this is the Chrome JSON of onetrace, ze_tracer or cl_tracer, whose times are cut "
                "to microseconds. Import what their option -t prints",
                error);
        return unitrace_events_take(reader->unitrace, event, error);
    }
    if (event->phase == 's')
        return !(event->traits & TRAIT_TIME) || unitrace_events_take(reader->unitrace, event, error);
    if (event->phase != 'X')
        return true;
    /* Both profilers have the category cpu_op. PyTorch's operators are not imported. */
    bool is_unitrace = g_str_equal(event->category, "gpu_op") ||
                       (g_str_equal(event->category, "cpu_op") && !(event->traits & TRAIT_PYTORCH_ID) &&
                        !json_object_get(reader->stream.root, "schemaVersion"));
    if (!is_unitrace && (event->traits & TRAIT_ZEPROF || g_str_equal(event->category, "transfer")))
        return refuse_writer("this is zeprof's own export. Use the trace that it came from", error);
    if (!is_unitrace && !pytorch_has_category(event->category))
        return true;
    if (~event->traits & (TRAIT_TIME | TRAIT_DURATION) || !*event->name) {
        reader->timeless_events++;
        return true;
    }
    return is_unitrace ? unitrace_events_take(reader->unitrace, event, error)
                       : pytorch_events_take(reader->reading, &reader->pytorch, event, error);
}

static void count_losses(const struct json_reader *reader, struct import_source *source) {
    const struct json_stream *stream = &reader->stream;
    const struct file_reading *reading = reader->reading;
    g_autofree char *name = g_path_get_basename(reading->path);
    if (stream->is_cut_off) {
        g_autofree char *note = g_strdup_printf("%s is cut off, so the end of the run is missing.", name);
        source_add_note(source, store_text(reading->store, note));
        g_ptr_array_add(reading->messages, g_strdup_printf("%s: the file is cut off", reading->path));
    }
    source->lost_rows = stream->lost_events + reader->timeless_events;
    if (!source->lost_rows)
        return;
    g_autofree char *why =
        stream->lost_events
            ? g_strdup_printf("JSON that is not valid; first at line %" G_GUINT64_FORMAT " of %s",
                              stream->first_lost_line, name)
            : g_strdup_printf("no name, time or duration in %s", name);
    source->loss_reason = store_text(reading->store, why);
    g_ptr_array_add(reading->messages,
                    g_strdup_printf("%s %s left out for having %s", format_count(source->lost_rows).text,
                                    source->lost_rows == 1 ? "event is" : "events are", why));
}

bool json_file_read(struct file_reading *reading, GInputStream *text, GError **error) {
    static const char *const members[] = {"schemaVersion",
                                          "deviceProperties",
                                          "distributedInfo",
                                          "baseTimeNanoseconds",
                                          "host_name",
                                          "units",
                                          "host",
                                          "device",
                                          "traffic",
                                          NULL};
    struct json_reader reader = {reading, {take_event, &reader, members}, unitrace_events_new(reading)};
    g_autoptr(GError) failure = NULL;
    json_stream_read(&reader.stream, text, &failure);
    json_t *root = reader.stream.root;
    unitrace_events_finish(reader.unitrace);
    pytorch_events_finish(reading, &reader.pytorch, root);
    bool is_tally = json_object_get(json_object_get(root, "units"), "time") ||
                    json_object_get(json_object_get(root, "device"), "data");
    bool is_profile = is_tally || reader.stream.has_events || json_object_get(root, "schemaVersion");
    if (is_tally && !failure)
        tally_read_json(reading, root, &failure);
    json_decref(root);
    if (!is_profile)
        return true;
    struct import_source *source = store_first_with_rows(reading->store, reading->first_source);
    if (failure)
        g_set_error(error, IMPORT_ERROR, failure->domain == IMPORT_ERROR ? failure->code : IMPORT_FAILED,
                    "%s, line %" G_GUINT64_FORMAT ": %s", reading->path, reader.stream.line,
                    failure->message);
    else if (!source)
        g_set_error(error, IMPORT_ERROR, IMPORT_NOTHING, "%s is %s", reading->path,
                    is_tally ? "an empty tally"
                             : "a Chrome trace with no events of unitrace or of PyTorch's XPU profiler");
    else
        count_losses(&reader, source);
    return !failure && source;
}
