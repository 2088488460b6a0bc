#include "report/scan/python_frames.h"

#include "tracer/format/decode.h"

#include <fnmatch.h>
#include <inttypes.h>

#define FRAMES_MAX 256
#define TEXT_MAX_BYTES 2000

/* Each call of this native function runs one or more frames of Python code. */
#define EVALUATOR "_PyEval_EvalFrameDefault\t"

#define INTERPRETERS "python|python[0-9]*|libpython*"

struct python_frame {
    const char *description;
    bool is_entry; /* Native code has called it. */
};

static const char *describe(const struct recorded_file *file, uint64_t id) {
    /* The recorder defines lines in the order of their ids. */
    const GArray *lines = file->lists[TRACE_TAG_python_line];
    const struct trace_python_line *line =
        lines && id - 1 < lines->len ? &g_array_index(lines, struct trace_python_line, id - 1) : NULL;
    if (!line || line->id != id)
        return "(unknown)\t\t0";
    g_autofree char *function = g_strndup(line->function, TEXT_MAX_BYTES);
    g_autofree char *path = g_strndup(line->file, TEXT_MAX_BYTES);
    g_autofree char *text = g_strdup_printf("%s\t%s\t%" PRIu64, g_strdelimit(function, "\t\n", ' '),
                                            g_strdelimit(path, "\t\n", ' '), line->line);
    return traces_intern(file->traces, text);
}

static bool is_in_object(const char *frame, const char *glob) {
    const char *name = strrchr(frame, '\t');
    return name && fnmatch(glob, basename(name + 1), FNM_EXTMATCH) == 0;
}

/* The interpreter is known by its file, or by its functions where a program has linked it statically. The
 * libraries through which ctypes and cffi call count as part of it. */
static bool is_interpreters(const char *frame) {
    return is_in_object(frame, "@(" INTERPRETERS "|libffi*|_ctypes.*|_cffi_backend.*)") ||
           fnmatch("?(_)Py?(Object|Eval|Run|Function|Vectorcall|Method|CFunction)_*", frame, FNM_EXTMATCH) ==
               0;
}

static bool is_systems(const char *frame) {
    return is_in_object(frame, "@(libc.so*|libc-2*|libpthread*)");
}

void python_frames_note_skipped(GPtrArray *stack, const char *object) {
    if (fnmatch("@(" INTERPRETERS ")", basename(object), FNM_EXTMATCH) == 0)
        g_ptr_array_add(stack, "\t\t0\tpython");
}

void python_frames_splice(GPtrArray *stack, const struct recorded_file *file,
                          const struct trace_stack *record) {
    struct python_frame frames[FRAMES_MAX];
    unsigned count = 0, entries = 0, evaluators = 0, next = 0;
    const struct trace_bytes *bytes = &record->python_frames;
    for (struct trace_cursor cursor = {bytes->data, bytes->data + bytes->size};
         cursor.at < cursor.end && count < FRAMES_MAX;) {
        uint64_t value = trace_get_varint(&cursor);
        frames[count++] = (struct python_frame){describe(file, value / 2), value % 2};
        entries += value % 2;
    }
    if (!count)
        return;
    /* The stack of a thread that is deeper than the limit lacks the end of its outermost run of frames. */
    entries += !frames[count - 1].is_entry;
    for (unsigned i = 0; i < stack->len; i++)
        evaluators += g_str_has_prefix(stack->pdata[i], EVALUATOR);
    /* A stripped interpreter has parts without a name. All Python frames then stand at its innermost frame.
     */
    bool can_interleave = evaluators == entries;

    g_autoptr(GPtrArray) spliced = g_ptr_array_new();
    for (unsigned i = 0; i < stack->len; i++) {
        const char *frame = stack->pdata[i];
        if (!is_interpreters(frame) && !(next == count && is_systems(frame)))
            g_ptr_array_add(spliced, (char *)frame);
        else if (!can_interleave || g_str_has_prefix(frame, EVALUATOR))
            for (bool is_done = false; !is_done && next < count; next++) {
                g_ptr_array_add(spliced, (char *)frames[next].description);
                is_done = can_interleave && frames[next].is_entry;
            }
    }
    for (; next < count; next++)
        g_ptr_array_add(spliced, (char *)frames[next].description);
    g_ptr_array_set_size(stack, 0);
    for (unsigned i = 0; i < spliced->len; i++)
        g_ptr_array_add(stack, spliced->pdata[i]);
}
