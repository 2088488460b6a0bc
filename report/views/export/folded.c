/* Folded stacks, the input of flame graph tools: frames joined by semicolons, a space, then nanoseconds. */
#include "report/assemble/flame.h"
#include "report/views/export/export.h"
#include "report/views/format.h"

#include <inttypes.h>

/* The format has no quoting, so a semicolon in a name gives way to a comma. */
static void put_frame(FILE *out, const char *name, const char *after) {
    g_autofree char *safe = format_safe(name);
    fputs(g_strdelimit(safe, ";", ','), out);
    fputs(after, out);
}

bool export_folded(struct output *output, const struct analysis *analysis, GError **error) {
    g_autoptr(GArray) paths = flame_paths(analysis);
    for (unsigned i = 0; i < paths->len; i++) {
        const struct flame_path *path = &g_array_index(paths, struct flame_path, i);
        for (size_t depth = 0; path->stack && depth < path->stack->depth; depth++)
            put_frame(output->file, path->stack->frames[depth].function, ";");
        put_frame(output->file, path->kernel->label, path->reason ? ";" : "");
        fprintf(output->file, "%s %" PRIu64 "\n", path->reason ? path->reason : "", path->time_ns);
    }
    return true;
}
