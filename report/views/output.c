#include "report/views/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool fail(struct output *output, GError **error) {
    int cause = errno ? errno : EIO;
    g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(cause), "cannot write %s: %s",
                output->path ? output->path : "the output", g_strerror(cause));
    output_abandon(output);
    return false;
}

/* Replacing a file keeps its permissions, and a link to it stays a link. */
static FILE *open_temporary(struct output *output, const struct stat *existing) {
    char *target = existing ? realpath(output->path, NULL) : NULL;
    if (target) {
        g_free(output->path);
        output->path = target;
    }
    if (existing && access(output->path, W_OK))
        return NULL;
    g_autofree char *folder = g_path_get_dirname(output->path);
    g_autofree char *path = g_build_filename(folder, ".zeprof-XXXXXX", NULL);
    int fd = g_mkstemp_full(path, O_RDWR | O_CLOEXEC, existing ? (int)(existing->st_mode & 0777) : 0666);
    if (fd < 0)
        return NULL;
    output->temporary_path = g_steal_pointer(&path);
    return fdopen(fd, "w");
}

bool output_open(struct output *output, const char *path, GError **error) {
    *output = (struct output){.file = stdout};
    if (!path || strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0)
        return true;
    output->path = g_strdup(path);
    struct stat status;
    bool exists = stat(path, &status) == 0;
    output->file = exists && !S_ISREG(status.st_mode) ? fopen(path, "we")
                                                      : open_temporary(output, exists ? &status : NULL);
    return output->file || fail(output, error);
}

bool output_commit(struct output *output, GError **error) {
    if (fflush(output->file) || ferror(output->file))
        return fail(output, error);
    if (output->file != stdout && fclose(g_steal_pointer(&output->file)))
        return fail(output, error);
    if (output->temporary_path && rename(output->temporary_path, output->path))
        return fail(output, error);
    g_clear_pointer(&output->temporary_path, g_free);
    output_abandon(output);
    return true;
}

void output_abandon(struct output *output) {
    if (output->file && output->file != stdout)
        fclose(output->file);
    if (output->temporary_path)
        unlink(output->temporary_path);
    g_free(output->temporary_path);
    g_free(output->path);
    *output = (struct output){0};
}
