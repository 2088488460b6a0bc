#include "report/code/regular_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static char *fail(GError **error, const char *path, const char *why) {
    g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_FAILED, "cannot read %s: %s", path, why);
    return NULL;
}

char *regular_file_read(const char *path, size_t limit_bytes, size_t *size_bytes, GError **error) {
    struct stat status;
    if (stat(path, &status))
        return fail(error, path, g_strerror(errno));
    if (!S_ISREG(status.st_mode))
        return fail(error, path, "it is not a regular file");
    if ((uint64_t)status.st_size > limit_bytes)
        return fail(error, path, "it is past the size limit");
    /* Without blocking, in case it has been replaced since. */
    int file = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (file < 0)
        return fail(error, path, g_strerror(errno));
    g_autofree char *bytes = g_malloc0(status.st_size + 1);
    ssize_t count = 0;
    for (*size_bytes = 0; (count = read(file, bytes + *size_bytes, status.st_size - *size_bytes)) > 0;)
        *size_bytes += count;
    const char *why = count < 0 ? g_strerror(errno) : NULL;
    close(file);
    return why ? fail(error, path, why) : g_steal_pointer(&bytes);
}
