/* Holds the project to GLib 2.56, which is the version of Rocky Linux 8. Meson includes this header ahead of
 * every file that uses GLib, so the compiler warns of any newer function, whichever GLib is installed. The
 * three newer names that the project does use are defined here, for every version alike. */
#pragma once

#define GLIB_VERSION_MIN_REQUIRED GLIB_VERSION_2_56
#define GLIB_VERSION_MAX_ALLOWED GLIB_VERSION_2_56

#include <glib.h>
#include <string.h>

#undef G_OPTION_ENTRY_NULL
#define G_OPTION_ENTRY_NULL \
    { NULL }

#define g_memdup2 oldest_glib_memdup
#define g_canonicalize_filename oldest_glib_canonical_path

/* A copy of the bytes, or NULL if there are none. The size of g_memdup() has only 32 bits. */
static inline void *oldest_glib_memdup(const void *data, size_t size_bytes) {
    return data && size_bytes ? memcpy(g_malloc(size_bytes), data, size_bytes) : NULL;
}

/* `path` as an absolute path with no "." or ".." in it. A relative one starts at `folder`, or at the current
 * folder if that is NULL. The file need not exist, and links are not followed. */
static inline char *oldest_glib_canonical_path(const char *path, const char *folder) {
    g_autofree char *current = folder ? NULL : g_get_current_dir();
    g_autofree char *whole = g_strconcat(*path == '/' ? "" : folder ? folder : current, "/", path, NULL);
    g_auto(GStrv) names = g_strsplit(whole, "/", -1);
    GString *result = g_string_new(NULL);
    for (char **name = names; *name; name++) {
        if (strcmp(*name, "..") == 0 && result->len)
            g_string_truncate(result, (gsize)(strrchr(result->str, '/') - result->str));
        else if (**name && strcmp(*name, ".") != 0 && strcmp(*name, "..") != 0)
            g_string_append_printf(result, "/%s", *name);
    }
    if (!result->len)
        g_string_append_c(result, '/');
    return g_string_free(result, FALSE);
}
