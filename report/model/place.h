/* A place in the program's source, and the one rule that tells the user's code from that of the runtimes and
 * frameworks around it. Any thread may call these functions. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* A place is also one frame of a host call stack, native or Python, or one level of a chain of inlined calls
 * in a kernel. It does not own its texts, which are users' text and not yet safe to print. All zero is an
 * unknown place. */
struct place {
    const char *file;     /* the whole path, or NULL */
    unsigned line;        /* 0 if it is not known */
    const char *function; /* demangled, or "library.so+0x1234", or NULL */
    const char *object;   /* the path of the program or library of a native host frame, or else NULL */
};

static inline bool place_is_known(const struct place *place) {
    return place && (place->file || place->function);
}

/* Returns whether a frame lies outside the GPU runtimes, the system's headers and libraries, Python's
 * installed packages, and frameworks such as Kokkos, oneDPL and PyTorch. */
bool place_is_users(const struct place *frame);

/* Returns the innermost frame that is the user's, among frames that are ordered from the outermost. A frame
 * with a source line is preferred to one without. Returns NULL if no frame is the user's. */
const struct place *place_pick(const struct place *frames, size_t count);

/* Returns "model.cpp:19", or the function's short name if the place has no file, or NULL if it is NULL or
 * unknown. Free the result with g_free(). */
char *place_text(const struct place *place);

/* Returns the function without its return type, parameters and template arguments, such as "Model::step", or
 * NULL if it is not known. Free the result with g_free(). */
char *place_function(const struct place *place);
