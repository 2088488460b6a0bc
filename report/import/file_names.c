#include "report/import/file_names.h"

#include <stdlib.h>
#include <string.h>

/* A smaller number is more likely the user's own, as in run.2.txt or v1.2.0.txt. */
#define LONE_PID_MIN 100
#define RANKED_PID_MIN 10
#define PID_MAX (1u << 22)

/* Sets `numbers` to the two groups of the pattern, each TRACE_UNKNOWN if it did not match. */
static bool match_numbers(const char *pattern, const char *text, uint64_t numbers[2]) {
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    bool matches = g_regex_match(regex, text, 0, &match);
    for (int i = 0; i < 2; i++) {
        g_autofree char *digits = matches ? g_match_info_fetch(match, i + 1) : NULL;
        numbers[i] = digits && *digits ? g_ascii_strtoull(digits, NULL, 10) : TRACE_UNKNOWN;
    }
    return matches;
}

/* unitrace puts the pid and then the rank before the last extension of the name that -o gives. */
static void trailing_numbers(const char *path, uint64_t numbers[2]) {
    match_numbers("\\.([1-9]\\d{0,6})(?:\\.(0|[1-9]\\d{0,6}))?(?:\\.[A-Za-z]\\w*)?(?:\\.gz)?$", path,
                  numbers);
}

bool file_name_has_rank(const char *path) {
    uint64_t numbers[2];
    trailing_numbers(path, numbers);
    return numbers[0] >= RANKED_PID_MIN && numbers[1] < numbers[0];
}

/* These are the folders of unitrace's --result-dir and of Open MPI's --output-filename. */
static struct process_identity identity_of_folder(const char *path) {
    g_autofree char *folder = g_path_get_dirname(path), *real_folder = realpath(folder, NULL);
    g_autofree char *name = g_path_get_basename(path);
    g_autofree char *whole = g_build_filename(real_folder ? real_folder : folder, name, NULL);
    uint64_t numbers[2];
    if (!match_numbers(
            "/(?:rank_(\\d{1,7})\\.)?[^/]*\\.(\\d{1,7})/(?:metrics/metrics|(?:device|host|call|ccl)_)[^/]*$",
            whole, numbers))
        match_numbers("/rank\\.(\\d{1,7})/std(?:out|err)$", whole, numbers);
    return (struct process_identity){.rank = numbers[0], .pid = numbers[1]};
}

struct process_identity file_name_identity(const char *path, bool has_ranks) {
    uint64_t numbers[2];
    trailing_numbers(path, numbers);
    if (has_ranks && numbers[0] >= RANKED_PID_MIN && numbers[1] != TRACE_UNKNOWN)
        return (struct process_identity){.rank = numbers[1], .pid = numbers[0]};
    uint64_t pid = numbers[1] != TRACE_UNKNOWN ? numbers[1] : numbers[0];
    if (pid >= LONE_PID_MIN && pid <= PID_MAX)
        return (struct process_identity){.rank = TRACE_UNKNOWN, .pid = pid};
    return identity_of_folder(path);
}

unsigned file_name_device(const char *path) {
    uint64_t numbers[2];
    match_numbers("(?:^|/)metrics_(\\d{1,2})[^/\\d][^/]*$", path, numbers);
    return numbers[0] < IMPORT_MAX_DEVICES ? (unsigned)numbers[0] : 0;
}
