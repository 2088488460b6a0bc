/* The Trace Event Format, which Chromium, Perfetto and many scripts read. jansson encodes each text
 * once; an event is those texts and a few numbers. */
#include "report/views/export/export.h"
#include "report/views/export/tracks.h"
#include "report/views/json/json.h"

#include <inttypes.h>

/* Above every thread id that Linux gives. */
#define FIRST_SPARE_TID (1 << 22)

/* The format counts microseconds. */
#define US_FORMAT "%" PRIu64 ".%03" PRIu64
#define US_PARTS(time_ns) (time_ns) / 1000, (time_ns) % 1000

struct chrome {
    FILE *out;
    GPtrArray *heads, *arguments; /* JSON members, by caption id less one */
    GHashTable *counters;         /* the name and the unit as JSON, by track */
};

/* The members of `object` without its braces. Takes the reference. */
static char *encode_members(json_t *object) {
    char *text = json_dumps(object, JSON_COMPACT | JSON_EMBED);
    json_decref(object);
    return text;
}

static uint64_t tid_of(const struct track *track) {
    return track->kind == TRACK_THREAD ? track->thread : FIRST_SPARE_TID + track->id;
}

/* The format has no folders, so a track's name carries its folder's. */
static char *flat_name(const struct track *track) {
    bool nested = track->parent && track->parent->kind == TRACK_FOLDER;
    GString *name = g_string_new(track->name);
    if (track->lane)
        g_string_append_printf(name, " (%u)", track->lane + 1);
    if (track->unit && *track->unit)
        g_string_append_printf(name, " [%s]", track->unit);
    if (nested)
        g_string_append_printf(name, ", %s", track->parent->name);
    return g_string_free(name, false);
}

static void write_track(void *context, const struct track *track) {
    struct chrome *chrome = context;
    if (track->kind == TRACK_FOLDER)
        return;
    if (track->kind == TRACK_PROCESS) {
        g_ptr_array_set_size(chrome->heads, 0);
        g_ptr_array_set_size(chrome->arguments, 0);
        g_hash_table_remove_all(chrome->counters);
    }
    g_autofree char *name = flat_name(track);
    g_autofree char *member = encode_members(json_pack("{s:s}", "name", name));
    if (track->kind == TRACK_COUNTER)
        g_hash_table_insert(chrome->counters, (void *)track, g_steal_pointer(&member));
    else if (track->kind == TRACK_PROCESS)
        fprintf(chrome->out, "%s\n{\"ph\":\"M\",\"name\":\"process_name\",\"pid\":%" PRId32 ",\"args\":{%s}}",
                track->id == 1 ? "" : ",", track->pid, member);
    else
        fprintf(chrome->out,
                ",\n{\"ph\":\"M\",\"name\":\"thread_name\",\"pid\":%" PRId32 ",\"tid\":%" PRIu64
                ",\"args\":{%s}}",
                track->pid, tid_of(track), member);
}

static void write_caption(void *context, const struct caption *caption) {
    struct chrome *chrome = context;
    g_ptr_array_add(chrome->heads,
                    encode_members(json_pack("{s:s,s:s}", "name", caption->name, "cat", caption->category)));
    g_ptr_array_add(chrome->arguments,
                    encode_members(json_pack("{s:s*,s:s*,s:s*}", "kernel", caption->kernel, "shape",
                                             caption->shape, "place", caption->place)));
}

static void write_arguments(FILE *out, const char *common, const struct slice *slice) {
    const char *comma = *common ? "," : "";
    fprintf(out, ",\"args\":{%s", common);
    if (slice->bytes)
        fprintf(out, "%s\"bytes\":%" PRIu64, comma, slice->bytes);
    else if (slice->step)
        fprintf(out, "%s\"step\":%" PRIu64, comma, slice->step);
    else if (slice->error)
        fprintf(out, "%s\"result\":\"0x%" PRIx32 "\"", comma, slice->error);
    else if (slice->queried)
        fprintf(out, "%s\"queried\":true", comma);
    putc('}', out);
}

/* A mark is a slice of no length, because an arrow cannot start at an instant event. */
static void write_slice(void *context, const struct slice *slice) {
    const struct chrome *chrome = context;
    FILE *out = chrome->out;
    const char *common = chrome->arguments->pdata[slice->caption - 1];
    fprintf(out,
            ",\n{\"ph\":\"X\",%s,\"pid\":%" PRId32 ",\"tid\":%" PRIu64 ",\"ts\":" US_FORMAT
            ",\"dur\":" US_FORMAT,
            (const char *)chrome->heads->pdata[slice->caption - 1], slice->track->pid, tid_of(slice->track),
            US_PARTS(slice->start_ns), US_PARTS(slice->duration_ns));
    if (slice->flow)
        fprintf(out, ",\"bind_id\":\"0x%" PRIx64 "\",\"flow_%s\":true", slice->flow,
                slice->mark ? "out" : "in");
    if (*common || slice->bytes || slice->step || slice->error)
        write_arguments(out, common, slice);
    putc('}', out);
}

static void write_value(void *context, const struct track *track, uint64_t time_ns, double value) {
    const struct chrome *chrome = context;
    char number[G_ASCII_DTOSTR_BUF_SIZE];
    fprintf(chrome->out,
            ",\n{\"ph\":\"C\",%s,\"pid\":%" PRId32 ",\"ts\":" US_FORMAT ",\"args\":{\"value\":%s}}",
            (const char *)g_hash_table_lookup(chrome->counters, track), track->pid, US_PARTS(time_ns),
            g_ascii_formatd(number, sizeof number, "%.9g", value));
}

bool export_chrome(struct output *output, const struct analysis *analysis, GError **error) {
    static const struct track_writer writer = {write_track, write_caption, write_slice, write_value};
    g_autoptr(GPtrArray) heads = g_ptr_array_new_with_free_func(free);
    g_autoptr(GPtrArray) arguments = g_ptr_array_new_with_free_func(free);
    g_autoptr(GHashTable) counters = g_hash_table_new_full(NULL, NULL, NULL, free);
    struct chrome chrome = {output->file, heads, arguments, counters};
    fputs("{\"displayTimeUnit\":\"ns\",\"traceEvents\":[", output->file);
    bool written = tracks_write(analysis, &writer, &chrome, error);
    fputs("\n]}\n", output->file);
    return written;
}
