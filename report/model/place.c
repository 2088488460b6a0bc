#include "report/model/place.h"

#include "tracer/format/libraries.h"
#include "tracer/format/name_parts.h"

#include <glib.h>
#include <string.h>

/* These are matched against a function's short name, if its file is not known. */
static const char *const library_functions[] = {"sycl::*",   "cl::sycl::*", "std::*",        "__gnu_cxx::*",
                                                "oneapi::*", "dpct::*",     "syclcompat::*", "Kokkos*::*",
                                                "RAJA::*",   "at::*",       "c10::*",        "torch::*",
                                                "_start",    "__libc_*",    "(unknown)",     NULL};

char *place_function(const struct place *place) {
    return place && place->function ? name_of_function(place->function) : NULL;
}

bool place_is_users(const struct place *frame) {
    if (frame->object && library_has_object(frame->object))
        return false;
    /* A profiling tool's wrapper of an MPI function may have a source file, and may be part of the program.
     */
    if (frame->function &&
        (g_str_has_prefix(frame->function, "MPI_") || g_str_has_prefix(frame->function, "PMPI_")))
        return false;
    if (frame->file)
        return !library_has_source(frame->file);
    g_autofree char *function = place_function(frame);
    return function && !name_part_matches(name_part_of(function), library_functions);
}

const struct place *place_pick(const struct place *frames, size_t count) {
    const struct place *without_line = NULL;
    for (size_t i = count; i-- > 0;) {
        if (!place_is_users(&frames[i]))
            continue;
        if (frames[i].file && frames[i].line)
            return &frames[i];
        without_line = without_line ? without_line : &frames[i];
    }
    return without_line;
}

char *place_text(const struct place *place) {
    if (!place || !place->file)
        return place_function(place);
    const char *name = basename(place->file);
    return place->line ? g_strdup_printf("%s:%u", name, place->line) : g_strdup(name);
}
