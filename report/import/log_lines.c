#include "report/import/log_lines.h"

#include <string.h>

#define DIGITS "0123456789"
#define WORD_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_" DIGITS
#define RANK_LIMIT 10000000

/* Each take function moves `*at` past what it takes, and leaves it alone otherwise. */

static bool take(const char **at, const char *text) {
    size_t length = strlen(text);
    if (strncmp(*at, text, length) != 0)
        return false;
    *at += length;
    return true;
}

static bool take_number(const char **at, uint64_t *number) {
    if (!g_ascii_isdigit(**at))
        return false;
    *number = g_ascii_strtoull(*at, (char **)at, g_str_has_prefix(*at, "0x") ? 16 : 10);
    return true;
}

static bool take_time(const char **at, uint64_t *time_ns) {
    return take_number(at, time_ns) && *time_ns <= (uint64_t)IMPORT_TIME_MAX_NS;
}

/* These are "[3] " of MPICH and Intel MPI, "[1,3]<stderr>:" of Open MPI, and "[default3]:" of torchrun. */
static bool take_bracketed_rank(const char **at, uint64_t *rank) {
    const char *end = strchr(*at, ']'), *digits = end;
    while (end && g_ascii_isdigit(digits[-1]))
        digits--;
    if (digits == end)
        return false;
    const char *start = *at + 1;
    *rank = g_ascii_strtoull(digits, NULL, 10);
    *at = end + 1;
    if (digits == start)
        return take(at, " ") || !**at;
    if (digits[-1] == ',')
        return take(at, "<stdout>:") || take(at, "<stderr>:");
    return (take(&start, "default") || take(&start, "rank")) && start == digits && take(at, ":");
}

size_t rank_label_read(const char *line, uint64_t *rank, size_t *host_length) {
    const char *at = line;
    *host_length = 0;
    if (*line == '[')
        return take_bracketed_rank(&at, rank) && *rank < RANK_LIMIT ? (size_t)(at - line) : 0;
    /* These are "node01 3: " of PALS, and " 3: " of srun. */
    if (g_ascii_isalpha(*line)) {
        *host_length = strspn(line, WORD_CHARACTERS ".-");
        at += *host_length;
    }
    at += strspn(at, " ");
    bool is_label = take_number(&at, rank) && take(&at, ":") && (take(&at, " ") || !*at);
    return is_label && *rank < RANK_LIMIT ? (size_t)(at - line) : 0;
}

void rank_label_drop_repeats(char *line, size_t label_length) {
    if (line[0] != '[' || line[label_length - 1] != ' ')
        return;
    char *out = line + label_length;
    for (const char *in = out; *in;)
        if (*in == '[' && !strncmp(in, line, label_length))
            in += label_length;
        else
            *out++ = *in++;
    *out = '\0';
}

uint64_t name_take_bytes(GString *name) {
    const char *size = strchr(name->str, '[');
    if (!size ||
        (!g_str_has_prefix(name->str, "zeCommandListAppend") && !g_str_has_prefix(name->str, "clEnqueue")))
        return 0;
    uint64_t bytes = g_ascii_strtoull(size + 1, NULL, 10);
    g_string_truncate(name, (size_t)(size - name->str));
    return bytes;
}

/* unitrace has quoted the names of Level Zero since March 2024, and never those of OpenCL. It printed the
 * device of Level Zero in hexadecimal until shortly before that, and that of OpenCL until May 2026. */
static const char *take_unitrace_head(const char *line, struct logged_command *command) {
    const char *at = strstr(line, "Thread ");
    if (!at || !take(&at, "Thread ") || !take_number(&at, &command->queue_handle) || !take(&at, " Device "))
        return NULL;
    /* On Windows a pointer has 16 hexadecimal digits, and no 0x. */
    bool is_hexadecimal = g_str_has_prefix(at, "0x") || strspn(at, DIGITS "ABCDEF") == 16;
    command->device_handle = g_ascii_strtoull(at, (char **)&at, is_hexadecimal ? 16 : 10);
    if (!take(&at, " : "))
        return NULL;
    command->event.thread = (uint32_t)command->queue_handle;
    command->backend = *at == '"'       ? BACKEND_LEVEL_ZERO
                       : is_hexadecimal ? BACKEND_EITHER
                                        : BACKEND_LIKELY_OPENCL;
    return at;
}

/* onetrace names the queue, as in "0x55d0" or "0x55d0.1", but not the device. */
static const char *take_onetrace_head(const char *line, struct logged_command *command) {
    const char *at = strstr(line, "Device Timeline (queue: ");
    if (!at || !take(&at, "Device Timeline (queue: "))
        return NULL;
    take_number(&at, &command->queue_handle);
    at = strstr(at, "): ");
    command->backend = strstr(line, " (queued) ") ? BACKEND_OPENCL : BACKEND_LEVEL_ZERO;
    return at ? at + strlen("): ") : NULL;
}

enum logged_verdict logged_command_read(const char *line, GString *name, struct logged_command *command) {
    *command = (struct logged_command){.event.kind = TIMED_COMMAND};
    const char *start = take_unitrace_head(line, command);
    bool is_onetrace = !start;
    if (is_onetrace && !(start = take_onetrace_head(line, command)))
        return LOGGED_NOTHING;
    const char *end = strstr(start, " [ns] "), *at = end;
    uint64_t submit_ns, start_ns, end_ns;
    if (!end || end == start)
        return command->backend == BACKEND_LEVEL_ZERO ? LOGGED_CUT_OFF : LOGGED_NOTHING;
    if (!(take(&at, " [ns] = ") || take(&at, " [ns] ")) || !take_number(&at, &command->append_ns) ||
        !(take(&at, " (append) ") || take(&at, " (queued) ")) || !take_time(&at, &submit_ns) ||
        !take(&at, " (submit) ") || !take_time(&at, &start_ns) || !take(&at, " (start) ") ||
        !take_time(&at, &end_ns) || !take(&at, " (end)"))
        return LOGGED_CUT_OFF;
    g_string_append_len(g_string_truncate(name, 0), start, end - start);
    /* onetrace adds a number for the launch to each name, as "<12.1>" or "<12>". */
    const char *id = strrchr(name->str, '<');
    if (is_onetrace && id && g_str_equal(id + 1 + strspn(id + 1, DIGITS "."), ">"))
        g_string_truncate(name, (size_t)(id - name->str));
    if (name->len >= 2 && name->str[0] == '"' && name->str[name->len - 1] == '"')
        g_string_erase(g_string_truncate(name, name->len - 1), 0, 1);
    command->event.value = name_take_bytes(name);
    command->event.time_ns = (int64_t)start_ns;
    command->event.duration_ns = end_ns > start_ns ? end_ns - start_ns : 0;
    command->event.delay_ns = submit_ns && start_ns > submit_ns ? start_ns - submit_ns : 0;
    return LOGGED_WHOLE;
}

enum logged_verdict logged_call_read(const char *line, GString *name, struct timed_event *call) {
    const char *at = strstr(line, "<<<< [");
    uint64_t end_ns, duration_ns, pid, thread = 0, result = 0;
    if (!at || !take(&at, "<<<< [") || !take_time(&at, &end_ns) || !take(&at, "] "))
        return LOGGED_NOTHING;
    if (take(&at, "<PID:") && !(take_number(&at, &pid) && take(&at, "> ")))
        return LOGGED_CUT_OFF;
    if (take(&at, "<TID:") && !(take_number(&at, &thread) && take(&at, "> ")))
        return LOGGED_CUT_OFF;
    size_t length = strspn(at, WORD_CHARACTERS);
    g_string_append_len(g_string_truncate(name, 0), at, (gssize)length);
    at += length;
    if (!length || !take(&at, " [") || !take_time(&at, &duration_ns) || !take(&at, " ns]") ||
        duration_ns > end_ns)
        return LOGGED_CUT_OFF;
    const char *outcome = strstr(at, "-> ZE_RESULT_");
    if (outcome && (outcome = strchr(outcome, '(')) && take(&outcome, "("))
        take_number(&outcome, &result);
    *call = (struct timed_event){.kind = TIMED_CALL,
                                 .time_ns = (int64_t)(end_ns - duration_ns),
                                 .duration_ns = duration_ns,
                                 .value = (uint32_t)result,
                                 .thread = (uint32_t)thread};
    return LOGGED_WHOLE;
}
