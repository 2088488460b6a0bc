/* Perfetto's protobuf trace. Each process is one packet sequence, with texts interned once.
 *
 * Descriptors go through pb_encode(). Events use nanopb's field functions: pb_encode() walks every field of a
 * message, twice more for each level of nesting, which would cost several times the rest of the export. */
#include "report/views/export/export.h"
#include "report/views/export/perfetto/timeline.pb.h"
#include "report/views/export/tracks.h"

#include <pb_encode.h>

#define SEQUENCE_STATE_CLEARED 1
/* More than the longest event that is put together below. */
#define MESSAGE_MAX_BYTES 160

enum argument {
    ARGUMENT_KERNEL = 1,
    ARGUMENT_SHAPE,
    ARGUMENT_BYTES,
    ARGUMENT_RESULT,
    ARGUMENT_QUERIED,
    ARGUMENT_STEP,
    ARGUMENT_PLACE,
};

static perfetto_InternedText argument_names[] = {
    {true, ARGUMENT_KERNEL, "kernel"}, {true, ARGUMENT_SHAPE, "shape"},     {true, ARGUMENT_BYTES, "bytes"},
    {true, ARGUMENT_RESULT, "result"}, {true, ARGUMENT_QUERIED, "queried"}, {true, ARGUMENT_STEP, "step"},
    {true, ARGUMENT_PLACE, "place"},
};

/* A short message in the making. */
struct message {
    pb_ostream_t stream;
    pb_byte_t bytes[MESSAGE_MAX_BYTES];
};

struct perfetto {
    pb_ostream_t file;
    uint32_t sequence;
    GPtrArray *captions; /* GBytes of the arguments that a caption's slices share, by id less one */
};

static bool write_bytes(pb_ostream_t *stream, const pb_byte_t *bytes, size_t count) {
    return fwrite_unlocked(bytes, 1, count, stream->state) == count;
}

static pb_ostream_t *message_start(struct message *message) {
    message->stream = pb_ostream_from_buffer(message->bytes, sizeof message->bytes);
    return &message->stream;
}

static void put_number(pb_ostream_t *stream, uint32_t field, uint64_t value) {
    pb_encode_tag(stream, PB_WT_VARINT, field);
    pb_encode_varint(stream, value);
}

static void put_fixed64(pb_ostream_t *stream, uint32_t field, const void *value) {
    pb_encode_tag(stream, PB_WT_64BIT, field);
    pb_encode_fixed64(stream, value);
}

static void put_message(pb_ostream_t *stream, uint32_t field, const struct message *message) {
    pb_encode_tag(stream, PB_WT_STRING, field);
    pb_encode_string(stream, message->bytes, message->stream.bytes_written);
}

static void put_argument(pb_ostream_t *event, enum argument name, uint32_t value_field, uint64_t value) {
    struct message annotation;
    put_number(message_start(&annotation), perfetto_DebugAnnotation_name_iid_tag, name);
    put_number(&annotation.stream, value_field, value);
    put_message(event, perfetto_TrackEvent_debug_annotations_tag, &annotation);
}

static void write_packet(struct perfetto *perfetto, perfetto_TracePacket *packet) {
    packet->has_trusted_packet_sequence_id = true;
    packet->trusted_packet_sequence_id = perfetto->sequence;
    pb_encode_tag(&perfetto->file, PB_WT_STRING, perfetto_Trace_packet_tag);
    pb_encode_submessage(&perfetto->file, perfetto_TracePacket_fields, packet);
}

static void start_sequence(struct perfetto *perfetto) {
    perfetto->sequence++;
    g_ptr_array_set_size(perfetto->captions, 0);
    write_packet(perfetto, &(perfetto_TracePacket){
                               .has_sequence_flags = true,
                               .sequence_flags = SEQUENCE_STATE_CLEARED,
                               .has_interned_data = true,
                               .interned_data.debug_annotation_names = argument_names,
                               .interned_data.debug_annotation_names_count = G_N_ELEMENTS(argument_names),
                           });
}

static void write_track(void *context, const struct track *track) {
    bool is_process = track->kind == TRACK_PROCESS, is_thread = track->kind == TRACK_THREAD;
    if (is_process)
        start_sequence(context);
    perfetto_TrackDescriptor descriptor = {
        .has_uuid = true,
        .uuid = track->id,
        .name = is_process || is_thread ? NULL : track->name,
        .has_parent_uuid = !is_process && !is_thread,
        .parent_uuid = track->parent ? track->parent->id : 0,
        .has_process = is_process,
        .process = {.has_pid = true, .pid = track->pid, .process_name = track->name},
        .has_thread = is_thread,
        .thread = {.has_pid = true, .pid = track->pid, .has_tid = true, .tid = track->thread},
        .has_counter = track->kind == TRACK_COUNTER,
        .counter = {.unit_name = track->unit},
    };
    write_packet(context,
                 &(perfetto_TracePacket){.has_track_descriptor = true, .track_descriptor = descriptor});
}

static void write_caption(void *context, const struct caption *caption) {
    struct perfetto *perfetto = context;
    perfetto_InternedText name = {true, caption->id, (char *)caption->name};
    perfetto_InternedText values[] = {{true, 3 * (uint64_t)caption->id, (char *)caption->kernel},
                                      {true, 3 * (uint64_t)caption->id + 1, (char *)caption->shape},
                                      {true, 3 * (uint64_t)caption->id + 2, (char *)caption->place}};
    write_packet(perfetto, &(perfetto_TracePacket){
                               .has_interned_data = true,
                               .interned_data.event_names = &name,
                               .interned_data.event_names_count = 1,
                               .interned_data.debug_annotation_string_values = values,
                               .interned_data.debug_annotation_string_values_count = caption->place    ? 3
                                                                                     : caption->kernel ? 2
                                                                                                       : 0,
                           });

    struct message shared;
    put_number(message_start(&shared), perfetto_TrackEvent_name_iid_tag, caption->id);
    if (caption->kernel) {
        put_argument(&shared.stream, ARGUMENT_KERNEL, perfetto_DebugAnnotation_string_value_iid_tag,
                     values[0].iid);
        put_argument(&shared.stream, ARGUMENT_SHAPE, perfetto_DebugAnnotation_string_value_iid_tag,
                     values[1].iid);
    }
    if (caption->place)
        put_argument(&shared.stream, ARGUMENT_PLACE, perfetto_DebugAnnotation_string_value_iid_tag,
                     values[2].iid);
    g_ptr_array_add(perfetto->captions, g_bytes_new(shared.bytes, shared.stream.bytes_written));
}

static pb_ostream_t *event_start(struct message *event, perfetto_TrackEvent_Type type,
                                 const struct track *track) {
    put_number(message_start(event), perfetto_TrackEvent_type_tag, type);
    put_number(&event->stream, perfetto_TrackEvent_track_uuid_tag, track->id);
    return &event->stream;
}

static void write_event(struct perfetto *perfetto, uint64_t time_ns, const struct message *event) {
    struct message packet;
    put_number(message_start(&packet), perfetto_TracePacket_timestamp_tag, time_ns);
    put_number(&packet.stream, perfetto_TracePacket_trusted_packet_sequence_id_tag, perfetto->sequence);
    put_message(&packet.stream, perfetto_TracePacket_track_event_tag, event);
    put_message(&perfetto->file, perfetto_Trace_packet_tag, &packet);
}

static void write_slice(void *context, const struct slice *slice) {
    struct perfetto *perfetto = context;
    struct message event;
    pb_ostream_t *stream = event_start(&event,
                                       slice->mark ? perfetto_TrackEvent_Type_TYPE_INSTANT
                                                   : perfetto_TrackEvent_Type_TYPE_SLICE_BEGIN,
                                       slice->track);
    size_t size_bytes;
    const void *shared = g_bytes_get_data(perfetto->captions->pdata[slice->caption - 1], &size_bytes);
    pb_write(stream, shared, size_bytes);
    if (slice->flow)
        put_fixed64(stream,
                    slice->mark ? perfetto_TrackEvent_flow_ids_tag
                                : perfetto_TrackEvent_terminating_flow_ids_tag,
                    &slice->flow);
    if (slice->bytes)
        put_argument(stream, ARGUMENT_BYTES, perfetto_DebugAnnotation_uint_value_tag, slice->bytes);
    /* Perfetto shows a pointer in hexadecimal, which is how Level Zero lists its results. */
    if (slice->error)
        put_argument(stream, ARGUMENT_RESULT, perfetto_DebugAnnotation_pointer_value_tag, slice->error);
    if (slice->step)
        put_argument(stream, ARGUMENT_STEP, perfetto_DebugAnnotation_uint_value_tag, slice->step);
    if (slice->queried)
        put_argument(stream, ARGUMENT_QUERIED, perfetto_DebugAnnotation_bool_value_tag, true);
    write_event(perfetto, slice->start_ns, &event);

    if (!slice->mark) {
        event_start(&event, perfetto_TrackEvent_Type_TYPE_SLICE_END, slice->track);
        write_event(perfetto, slice->start_ns + slice->duration_ns, &event);
    }
}

static void write_value(void *context, const struct track *track, uint64_t time_ns, double value) {
    struct message event;
    put_fixed64(event_start(&event, perfetto_TrackEvent_Type_TYPE_COUNTER, track),
                perfetto_TrackEvent_double_counter_value_tag, &value);
    write_event(context, time_ns, &event);
}

bool export_perfetto(struct output *output, const struct analysis *analysis, GError **error) {
    static const struct track_writer writer = {write_track, write_caption, write_slice, write_value};
    g_autoptr(GPtrArray) captions = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    struct perfetto perfetto = {
        .file = {.callback = write_bytes, .state = output->file, .max_size = SIZE_MAX},
        .captions = captions,
    };
    return tracks_write(analysis, &writer, &perfetto, error);
}
