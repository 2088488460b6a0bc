/* unitrace gives each device a pid of its own, and names the pids and threads in events that older versions
 * write last. So each pid becomes a source, and its name is applied at the end. */
#include "report/import/chrome_unitrace.h"

#include "report/import/log_lines.h"
#include "report/import/tables.h"

#include <string.h>

/* A device's pid counts down from 2^32 - 1, less this much for each rank or, without MPI, for each pid. */
#define PIDS_PER_PROCESS 32

struct chrome_pid {
    uint64_t number;
    struct import_source *source;
    bool is_device;
    struct import_track device; /* It has what the pid's name says, for all of its tracks. */
};

struct unitrace_events {
    struct file_reading *reading;
    GPtrArray *pids;
    GHashTable *pids_by_number;
    GString *name;
    struct import_track *latest_track;
    uint64_t latest_launch, latest_pid;
};

struct unitrace_events *unitrace_events_new(struct file_reading *reading) {
    struct unitrace_events *events = g_new(struct unitrace_events, 1);
    *events = (struct unitrace_events){reading, g_ptr_array_new_with_free_func(g_free),
                                       g_hash_table_new(g_int64_hash, g_int64_equal), g_string_new(NULL)};
    return events;
}

static struct chrome_pid *find_pid(struct unitrace_events *events, uint64_t number, GError **error) {
    struct chrome_pid *pid = g_hash_table_lookup(events->pids_by_number, &number);
    if (pid)
        return pid;
    struct process_identity identity = {events->reading->identity.rank, number};
    struct import_source *source =
        store_add_source(events->reading->store, events->reading->path, identity, error);
    if (!source)
        return NULL;
    pid = g_new(struct chrome_pid, 1);
    *pid = (struct chrome_pid){number, source};
    g_ptr_array_add(events->pids, pid);
    g_hash_table_insert(events->pids_by_number, &pid->number, pid);
    return pid;
}

static const char *matched_text(struct import_store *store, const GMatchInfo *match, const char *group) {
    g_autofree char *text = g_match_info_fetch_named(match, group);
    return text && *text ? store_text(store, text) : NULL;
}

/* Returns 1 + the number, or 0 if the group did not match. */
static unsigned matched_number(const GMatchInfo *match, const char *group, unsigned base) {
    g_autofree char *text = g_match_info_fetch_named(match, group);
    return text && *text ? 1 + (unsigned)g_ascii_strtoull(text, NULL, base) : 0;
}

/* Reads "RANK 3 HOST<node01>" or "RANK 3 DEVICE<node01>[Intel(R) Data Center GPU Max 1550] 0:3a:0:0 #0.1". */
static bool name_pid(struct unitrace_events *events, const struct chrome_event *event, GError **error) {
    struct import_store *store = events->reading->store;
    g_autoptr(GRegex) form = g_regex_new(
        "^(?:RANK (?<rank>\\d{1,7}) )?(?:HOST|(?<device>DEVICE))<(?<host>[^>]*)>(?:\\[(?<name>.*)\\] )?"
        "(?:(?<domain>\\w{1,8}):(?<bus>\\w{1,2}):(?<slot>\\w{1,2}):(?<function>\\w))?"
        "(?: #(?<number>\\d{1,2})(?:\\.(?<tile>[0-7]))?$)?",
        G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match(form, event->given_name, 0, &match))
        return true;
    struct chrome_pid *pid = find_pid(events, event->pid, error);
    if (!pid)
        return false;
    struct import_source *source = pid->source;
    unsigned rank = matched_number(match, "rank", 10), number = matched_number(match, "number", 10);
    source->identity.rank = rank ? rank - 1 : TRACE_UNKNOWN;
    source->identity.host = matched_text(store, match, "host");
    pid->is_device |= matched_number(match, "device", 10) != 0;
    if (!pid->is_device && event->traits & TRAIT_TIME)
        source->start_ns = event->time_ns;
    pid->device.device_name = matched_text(store, match, "name");
    pid->device.device_number = number <= IMPORT_MAX_DEVICES ? number : 0;
    pid->device.tile = matched_number(match, "tile", 10);
    if (matched_number(match, "function", 16)) {
        g_autofree char *address =
            g_strdup_printf("%04x:%02x:%02x.%x", matched_number(match, "domain", 16) - 1,
                            matched_number(match, "bus", 16) - 1, matched_number(match, "slot", 16) - 1,
                            matched_number(match, "function", 16) - 1);
        pid->device.pci_address = store_text(store, address);
    }
    return true;
}

static struct import_track *find_track(struct unitrace_events *events, const struct chrome_event *event,
                                       struct chrome_pid *pid, GError **error) {
    pid->is_device = true;
    return store_track(events->reading->store, pid->source, TABLE_JSON_TIMELINE, event->pid, event->tid,
                       error);
}

/* Reads "Thread 501 L0 Compute Engine<0,0>" or "CL Queue<0x55d0>". Commands that overlap get further tids of
 * the same name. */
static bool name_track(struct unitrace_events *events, const struct chrome_event *event, GError **error) {
    const char *name = event->given_name;
    char *engine = (char *)name;
    unsigned thread =
        g_str_has_prefix(name, "Thread ") ? (unsigned)g_ascii_strtoull(name + 7, &engine, 10) : 0;
    engine += *engine == ' ';
    bool is_opencl = g_str_has_prefix(engine, "CL");
    if (!is_opencl && !g_str_has_prefix(engine, "L0"))
        return true;
    struct chrome_pid *pid = find_pid(events, event->pid, error);
    struct import_track *track = pid ? find_track(events, event, pid, error) : NULL;
    if (track) {
        track->thread = thread;
        track->backends |= is_opencl ? BACKEND_OPENCL : BACKEND_LEVEL_ZERO;
        track->queue_name = store_text(events->reading->store, name);
    }
    return track;
}

static bool take_command(struct unitrace_events *events, const struct chrome_event *event,
                         struct chrome_pid *pid, struct timed_event timed, GError **error) {
    struct import_store *store = events->reading->store;
    g_string_assign(events->name, event->name);
    timed.kind = TIMED_COMMAND;
    timed.thread = 0;
    timed.id = event->launch_id;
    timed.tile = (uint8_t)name_take_tile(events->name);
    timed.value = name_take_bytes(events->name);
    bool is_further_tile = timed.tile > 1 && events->latest_track && timed.id == events->latest_launch &&
                           event->pid == events->latest_pid;
    timed.track = is_further_tile ? events->latest_track : find_track(events, event, pid, error);
    events->latest_track = timed.track;
    events->latest_launch = timed.id;
    events->latest_pid = event->pid;
    return timed.track && (timed.label = store_label(store, events->name->str, error)) &&
           store_add_command(store, pid->source, TABLE_JSON_TIMELINE, timed,
                             timed.tile ? timed.id | 1ull << 62 : 0, error);
}

/* Tells whether a name is like zeMemFree, for the prefix "ze". */
static bool is_call_of(const char *name, const char *prefix) {
    return g_str_has_prefix(name, prefix) && g_ascii_isupper(name[strlen(prefix)]);
}

/* What is no call of a known interface is a task of ITT, oneDNN, oneCCL or the SYCL runtime. */
static bool take_host_span(struct unitrace_events *events, const struct chrome_event *event,
                           struct import_source *source, struct timed_event timed, GError **error) {
    static const char *const interfaces[] = {"ze", "cl", "zet", "zes", "zex", "ur", "pi", "MPI_", "PMPI_"};
    struct import_store *store = events->reading->store;
    for (size_t i = 0; i < G_N_ELEMENTS(interfaces); i++) {
        if (!is_call_of(event->name, interfaces[i]))
            continue;
        timed.kind = TIMED_CALL;
        return (timed.label = store_label(store, event->name, error)) &&
               store_add_event(store, source, TABLE_JSON_CALLS, timed, error);
    }
    timed.kind = TIMED_RANGE;
    timed.label = store_range_label(store, event->name);
    source->lost_ranges += !timed.label;
    return !timed.label || store_add_event(store, source, TABLE_JSON_MARKS, timed, error);
}

bool unitrace_events_take(struct unitrace_events *events, const struct chrome_event *event, GError **error) {
    if (event->phase == 'M')
        return g_str_equal(event->name, "process_name")  ? name_pid(events, event, error)
               : g_str_equal(event->name, "thread_name") ? name_track(events, event, error)
                                                         : true;
    bool is_submission = event->phase == 's' && strstr(event->category, "Flow_H2D");
    if (!is_submission && event->phase != 'X')
        return true;
    struct chrome_pid *pid = find_pid(events, event->pid, error);
    if (!pid)
        return false;
    struct timed_event timed = {.time_ns = event->time_ns, .thread = (uint32_t)event->tid};
    if (is_submission) {
        timed.kind = TIMED_SUBMISSION;
        timed.id = event->id;
        return store_add_event(events->reading->store, pid->source, TABLE_JSON_MARKS, timed, error);
    }
    timed.duration_ns = (uint64_t)event->duration_ns;
    return g_str_equal(event->category, "gpu_op") ? take_command(events, event, pid, timed, error)
                                                  : take_host_span(events, event, pid->source, timed, error);
}

/* `hosts` has a process for each rank, and one for TRACE_UNKNOWN. */
static void finish_device(struct unitrace_events *events, struct chrome_pid *pid, GHashTable *hosts) {
    struct import_source *source = pid->source;
    uint64_t number = (UINT32_MAX - pid->number) / PIDS_PER_PROCESS;
    const struct chrome_pid *owner =
        source->identity.rank == TRACE_UNKNOWN ? g_hash_table_lookup(events->pids_by_number, &number) : NULL;
    if (!owner || owner->is_device)
        owner = g_hash_table_lookup(hosts, &source->identity.rank);
    if (!owner && g_hash_table_size(hosts) == 1 && !source->identity.host)
        owner =
            g_hash_table_lookup(hosts, &((struct chrome_pid *)events->pids->pdata[0])->source->identity.rank);
    if (owner)
        source->identity = owner->source->identity;
    else
        source->identity.pid = events->reading->identity.pid;

    struct import_part *part = source->parts[TABLE_JSON_TIMELINE];
    GHashTableIter tracks;
    if (part)
        g_hash_table_iter_init(&tracks, part->tracks);
    for (struct import_track *track; part && g_hash_table_iter_next(&tracks, (void **)&track, NULL);) {
        track->device_name = pid->device.device_name;
        track->device_number = pid->device.device_number;
        track->tile = pid->device.tile;
        track->pci_address = pid->device.pci_address;
    }
}

void unitrace_events_finish(struct unitrace_events *events) {
    g_autoptr(GHashTable) hosts = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (unsigned i = events->pids->len; i-- > 0;) {
        struct chrome_pid *pid = events->pids->pdata[i];
        if (!pid->is_device)
            g_hash_table_replace(hosts, &pid->source->identity.rank, pid);
    }
    for (unsigned i = 0; i < events->pids->len; i++)
        if (((struct chrome_pid *)events->pids->pdata[i])->is_device)
            finish_device(events, events->pids->pdata[i], hosts);
    g_hash_table_unref(events->pids_by_number);
    g_ptr_array_unref(events->pids);
    g_string_free(events->name, true);
    g_free(events);
}
