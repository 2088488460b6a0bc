#include "report/views/output.h"

#include "report/views/terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* SQLite keeps its schema on any of the first pages. */
#define RECOGNISED_BYTES (1u << 20)

/* How each kind of output begins, in this release and in earlier ones. */
static const char own_output[] =
    "^(zeprof( [a-z]+)?: |#+ zeprof|Before  .*\nAfter  "     /* text and Markdown */
    "|\\{\\s*\"schema\": ?\\d+,\\s*\"[a-z_]+\":"             /* JSON */
    "|\\{\"displayTimeUnit\":\"ns\",\"traceEvents\":\\[\n"   /* Chrome */
    "|<!DOCTYPE html>\n(.*\n){1,20}<title>zeprof"            /* the page */
    "|(\"[a-z_]+\",)*\"launches\",\"timed\",\"unfinished\"," /* CSV */
    "|\"index\",\"pid\",\"rank\",\"range\","
    "|\"cause\",\"call\",\"count\",\"idle_ns\","
    "|id,kernel,offset,asm,|host,pid,rank,thread,device,"
    "|(.* \\d+\n){0,100}?.*;(Active|[A-Za-z]+Stall) \\d+\n" /* folded stacks with stall reasons */
    "|(?s:\n.{1,16}\\x12\\x06kernel.{1,8}\\x12\\x05shape)"  /* Perfetto */
    "|(?s:SQLite format 3.*?CREATE TABLE summary \\(name TEXT PRIMARY KEY, value\\)))";
/* Other folded stacks show no sign of zeprof, so a file of that shape is replaced only by folded stacks. */
static const char folded_stacks[] = "^(.*[^ \\d\n].* \\d+\n){1,100}+(\\z|.* \\d+\n)";

static bool matches(const char *pattern, const char *bytes, size_t size_bytes) {
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW | G_REGEX_NEWLINE_LF, 0, NULL);
    return g_regex_match_full(regex, bytes, (gssize)size_bytes, 0, 0, NULL, NULL);
}

/* An empty file, as from mktemp, holds nothing to lose. No input of any command passes for an output. */
static bool may_replace(const char *path, const struct stat *status, bool is_folded) {
    if (!S_ISREG(status->st_mode) || status->st_size == 0)
        return !S_ISBLK(status->st_mode);
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    g_autofree char *start = g_malloc0(RECOGNISED_BYTES + 1);
    size_t size_bytes = fread(start, 1, RECOGNISED_BYTES, file);
    fclose(file);
    return matches(own_output, start, size_bytes) || (is_folded && matches(folded_stacks, start, size_bytes));
}

static bool fail(struct output *output, GError **error) {
    int cause = errno ? errno : EIO;
    g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(cause), "cannot write %s: %s",
                output->path ? output->path : "the output", g_strerror(cause));
    output_abandon(output);
    return false;
}

/* Replacing a file keeps its permissions, and a link to it stays a link. g_file_replace() does not serve: it
 * hides the temporary name that SQLite needs, and writes a new file, or one with several links, in place. */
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

static bool open_as(struct output *output, const char *path, bool is_folded, GError **error) {
    *output = (struct output){.file = stdout};
    if (!path || strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0) {
        output->file = terminal_open_plain(stdout);
        return true;
    }
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (exists ? !may_replace(path, &status, is_folded) : lstat(path, &status) == 0) {
        g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_EXIST,
                    "cannot write %s: it exists, and is not a report or an export of zeprof's\n"
                    "  choose another name, or remove it first",
                    path);
        return false;
    }
    output->path = g_strdup(path);
    output->file = exists && !S_ISREG(status.st_mode) ? fopen(path, "we")
                                                      : open_temporary(output, exists ? &status : NULL);
    if (!output->file)
        return fail(output, error);
    output->file = terminal_open_plain(output->file);
    return true;
}

bool output_open(struct output *output, const char *path, GError **error) {
    return open_as(output, path, false, error);
}

bool output_open_folded(struct output *output, const char *path, GError **error) {
    return open_as(output, path, true, error);
}

FILE *output_for_text(struct output *output) {
    return output->file = terminal_open(output->file, output->file);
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
