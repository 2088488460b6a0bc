#include "tools/simgpu/base/machine.h"

#include "tools/simgpu/base/call.h"
#include "tools/simgpu/base/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <pthread.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define STREAM_PREFIX "/tmp/simgpu-"
#define FIRST_PCI_DOMAIN 0x100u
#define PCI_DOMAINS 0xe000u

enum {
    OLD_STREAM_S = 600,
    HISTORY_LENGTH = 1 << 16,
    MAX_BEHAVIOURS = 1 << 14,
    MAX_CLIENTS = 512,
    MAGIC = 0x756d6973,
};

/* Overlapping intervals counted once. */
struct busy_time {
    int64_t total_ns, until_ns;
};

/* The totals include the part of running work that is still to come. */
struct shared_tile {
    int64_t seen_until_ns;
    struct busy_time compute, copy, any;
    double extra_energy_j, read_bytes, write_bytes;
    struct frequency_range range;
    uint64_t recorded;
    struct activity history[HISTORY_LENGTH];
};

/* Large, but only the pages in use take memory. */
struct shared {
    uint32_t magic, pci_domain;
    int64_t epoch_ns;
    pthread_mutex_t mutex;
    struct machine_client clients[MAX_CLIENTS];
    uint32_t behaviour_count;
    uint64_t behaviour_hashes[MAX_BEHAVIOURS];
    struct behaviour behaviours[MAX_BEHAVIOURS];
    struct shared_tile tiles[MAX_CARDS * MAX_TILES];
};

static struct shared *shared;

static struct shared *lock_shared(void) {
    if (pthread_mutex_lock(&shared->mutex) == EOWNERDEAD)
        pthread_mutex_consistent(&shared->mutex);
    return shared;
}

static void unlock_shared(struct shared **locked) {
    pthread_mutex_unlock(&(*locked)->mutex);
}

#define LOCK_SHARED() __attribute__((cleanup(unlock_shared), unused)) struct shared *locked = lock_shared()

static bool is_machine_memory(const char *path) {
    g_autofree char *target = g_file_read_link(path, NULL);
    return target && g_str_has_prefix(target, "/memfd:simgpu");
}

/* `zeprof sim` names a descriptor of the first process, which may have ended or closed it by now. */
static int open_file(const char *path) {
    if (path && !g_str_has_prefix(path, "/proc/"))
        return open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    g_autofree char *inherited = path ? g_strconcat("/proc/self/fd", strrchr(path, '/'), NULL) : NULL;
    const char *found = !path                          ? NULL
                        : is_machine_memory(path)      ? path
                        : is_machine_memory(inherited) ? inherited
                                                       : NULL;
    int fd = found ? open(found, O_RDWR | O_CLOEXEC) : -1;
    return fd >= 0 ? fd : memfd_create("simgpu", MFD_CLOEXEC);
}

/* Under a small file-size limit the file cannot grow, and only forked children share the machine. */
static struct shared *map_file(int fd, off_t size_bytes) {
    struct rlimit limit;
    int flags = MAP_SHARED | MAP_NORESERVE;
    if (size_bytes == 0 && getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < sizeof *shared)
        flags |= MAP_ANONYMOUS;
    else if (size_bytes == 0 && ftruncate(fd, sizeof *shared) != 0)
        return MAP_FAILED;
    return mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, flags, fd, 0);
}

static void start_machine(void) {
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&shared->mutex, &attributes);
    shared->epoch_ns = clock_now_ns();
    /* Machines that run at the same time were started by processes whose ids are close. */
    shared->pci_domain = FIRST_PCI_DOMAIN + (uint32_t)getpid() % PCI_DOMAINS;
    shared->behaviour_count = 1;
    shared->magic = MAGIC;
}

bool machine_open(const char *path, GError **error) {
    struct stat status;
    const char *problem = NULL;
    int fd = open_file(path);
    if (fd < 0 || flock(fd, LOCK_EX) != 0 || fstat(fd, &status) != 0)
        problem = g_strerror(errno);
    else if (status.st_size != 0 && status.st_size != sizeof *shared)
        problem = "it is some other file";
    else if ((shared = map_file(fd, status.st_size)) == MAP_FAILED)
        problem = g_strerror(errno);
    else if (shared->magic != MAGIC)
        start_machine();
    flock(fd, LOCK_UN);
    close(fd);
    if (problem)
        g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_FAILED, "cannot use %s as the machine: %s",
                    path ?: "memory", problem);
    return !problem;
}

int64_t machine_epoch_ns(void) {
    return shared->epoch_ns;
}

uint32_t machine_pci_domain(void) {
    return shared->pci_domain;
}

/* When the table is full, the last behaviour stands in for all further ones. */
uint32_t machine_intern(const struct behaviour *behaviour) {
    g_autoptr(GBytes) bytes = g_bytes_new_static(behaviour, sizeof *behaviour);
    uint64_t hash = g_bytes_hash(bytes);
    LOCK_SHARED();
    for (uint32_t i = 1; i < shared->behaviour_count; i++)
        if (shared->behaviour_hashes[i] == hash &&
            memcmp((const char *)&shared->behaviours[i], (const char *)behaviour, sizeof *behaviour) == 0)
            return i;
    if (shared->behaviour_count == MAX_BEHAVIOURS)
        return MAX_BEHAVIOURS - 1;
    shared->behaviour_hashes[shared->behaviour_count] = hash;
    memcpy(&shared->behaviours[shared->behaviour_count], behaviour, sizeof *behaviour);
    return shared->behaviour_count++;
}

const struct behaviour *machine_behaviour(uint32_t number) {
    return &shared->behaviours[number];
}

static void add_busy(struct busy_time *busy, const struct activity *work) {
    busy->total_ns += MAX(0, work->end_ns - MAX(work->start_ns, busy->until_ns));
    busy->until_ns = MAX(busy->until_ns, work->end_ns);
}

static int64_t busy_so_far_ns(const struct busy_time *busy, int64_t now_ns) {
    return busy->total_ns - MAX(0, busy->until_ns - now_ns);
}

static double extra_power_w(const struct activity *work, double idle_power_w) {
    return work->behaviour ? shared->behaviours[work->behaviour].power_w - idle_power_w : 0;
}

static void record(struct shared_tile *tile, struct activity *work, double idle_power_w) {
    add_busy(work->copy_engine ? &tile->copy : &tile->compute, work);
    add_busy(&tile->any, work);
    tile->extra_energy_j += extra_power_w(work, idle_power_w) * (double)(work->end_ns - work->start_ns) / 1e9;
    tile->read_bytes += work->read_bytes;
    tile->write_bytes += work->write_bytes;
    work->latest_end_ns = tile->any.until_ns;
    tile->history[tile->recorded++ % HISTORY_LENGTH] = *work;
}

int64_t machine_run(uint32_t first_tile, struct activity *work, uint32_t count, double idle_power_w) {
    LOCK_SHARED();
    int64_t delay_ns = 0;
    for (uint32_t i = 0; i < count; i++)
        delay_ns = MAX(delay_ns, shared->tiles[first_tile + i].seen_until_ns - work[i].start_ns);
    for (uint32_t i = 0; i < count; i++) {
        work[i].start_ns += delay_ns;
        work[i].end_ns += delay_ns;
        record(&shared->tiles[first_tile + i], &work[i], idle_power_w);
    }
    return delay_ns;
}

static bool search(struct shared_tile *tile, int64_t from_ns, int64_t to_ns, GArray *found) {
    tile->seen_until_ns = MAX(tile->seen_until_ns, to_ns);
    for (uint64_t age = 1; age <= tile->recorded; age++) {
        if (age > HISTORY_LENGTH)
            return false;
        const struct activity *work = &tile->history[(tile->recorded - age) % HISTORY_LENGTH];
        if (work->latest_end_ns <= from_ns)
            break;
        if (work->end_ns > from_ns && work->start_ns < to_ns && work->end_ns > work->start_ns)
            g_array_append_vals(found, work, 1);
    }
    return true;
}

bool machine_history(uint32_t tile, int64_t from_ns, int64_t to_ns, GArray *found) {
    LOCK_SHARED();
    return search(&shared->tiles[tile], from_ns, to_ns, found);
}

static void take_back_future(struct tile_totals *totals, const struct activity *work, int64_t now_ns,
                             double idle_power_w) {
    double future_ns = (double)(work->end_ns - MAX(now_ns, work->start_ns));
    double share = future_ns / (double)(work->end_ns - work->start_ns);
    totals->extra_energy_j -= extra_power_w(work, idle_power_w) * future_ns / 1e9;
    totals->read_bytes -= work->read_bytes * share;
    totals->write_bytes -= work->write_bytes * share;
    totals->extra_power_w += extra_power_w(work, idle_power_w);
    totals->throttle |= shared->behaviours[work->behaviour].throttle;
    if (work->behaviour)
        totals->mhz = work->mhz;
}

struct tile_totals machine_totals(uint32_t tile, int64_t now_ns, double idle_power_w) {
    g_autoptr(GArray) running = g_array_new(false, false, sizeof(struct activity));
    LOCK_SHARED();
    struct shared_tile *state = &shared->tiles[tile];
    struct tile_totals totals = {
        .extra_energy_j = state->extra_energy_j,
        .read_bytes = state->read_bytes,
        .write_bytes = state->write_bytes,
        .compute_ns = busy_so_far_ns(&state->compute, now_ns),
        .copy_ns = busy_so_far_ns(&state->copy, now_ns),
        .busy_ns = busy_so_far_ns(&state->any, now_ns),
    };
    int64_t seen_until_ns = MAX(state->seen_until_ns, now_ns);
    search(state, now_ns, NEVER, running);
    state->seen_until_ns = seen_until_ns;
    for (size_t i = 0; i < running->len; i++)
        take_back_future(&totals, &g_array_index(running, struct activity, i), now_ns, idle_power_w);
    return totals;
}

struct frequency_range machine_range(uint32_t tile) {
    LOCK_SHARED();
    return shared->tiles[tile].range;
}

void machine_set_range(uint32_t tile, struct frequency_range range) {
    LOCK_SHARED();
    shared->tiles[tile].range = range;
}

uint32_t machine_clamp_mhz(uint32_t tile, uint32_t mhz) {
    struct frequency_range range = machine_range(tile);
    return range.max_mhz ? (uint32_t)CLAMP(mhz, range.min_mhz, range.max_mhz) : mhz;
}

static bool is_alive(const struct machine_client *client) {
    return client->pid && (kill(client->pid, 0) == 0 || errno == EPERM);
}

void machine_use(uint32_t tile, int64_t more_bytes) {
    pid_t pid = getpid();
    LOCK_SHARED();
    struct machine_client *client = shared->clients, *end = client + MAX_CLIENTS;
    while (client < end && (client->pid != pid || client->tile != tile))
        client++;
    if (client == end) {
        for (client = shared->clients; client < end && is_alive(client);)
            client++;
        if (client == end)
            return;
        *client = (struct machine_client){pid, tile};
    }
    client->memory_bytes = MAX(0, (int64_t)client->memory_bytes + more_bytes);
}

GArray *machine_clients(void) {
    GArray *clients = g_array_new(false, false, sizeof(struct machine_client));
    LOCK_SHARED();
    for (size_t i = 0; i < MAX_CLIENTS; i++)
        if (is_alive(&shared->clients[i]))
            g_array_append_val(clients, shared->clients[i]);
    return clients;
}

/* The name ends like that of xe's descriptors, by which a profiler knows them. */
static char *stream_path(uint32_t tile, enum stream_source source) {
    return g_strdup_printf(STREAM_PREFIX "%" PRIx64 "-%x-%u.%s", shared->epoch_ns, shared->pci_domain, tile,
                           source == STREAM_STALLS                     ? "xe_eu_stall"
                           : sim.scenario->cards[0].broken.descriptors ? "xe_renamed"
                                                                       : "xe_oa");
}

static int lock_stream(const char *path, int flags) {
    int fd = open(path, O_RDWR | O_NOFOLLOW | flags, 0600);
    if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) != 0) {
        close(fd);
        return -1;
    }
    return fd;
}

static void remove_if_unused(const char *path) {
    int fd = lock_stream(path, O_CLOEXEC);
    if (fd >= 0) {
        unlink(path);
        close(fd);
    }
}

/* Killed processes leave their files behind. Young ones are spared, since their owners may be about to lock
 * them. */
static void remove_old_streams(void) {
    glob_t found = {0};
    struct stat status;
    glob(STREAM_PREFIX "*.xe_*", GLOB_NOSORT, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        if (lstat(found.gl_pathv[i], &status) == 0 && S_ISREG(status.st_mode) && status.st_uid == getuid() &&
            time(NULL) - status.st_mtime > OLD_STREAM_S)
            remove_if_unused(found.gl_pathv[i]);
    globfree(&found);
}

int machine_take_stream(uint32_t tile, enum stream_source source) {
    static bool has_swept;
    if (!has_swept)
        remove_old_streams();
    has_swept = true;
    g_autofree char *path = stream_path(tile, source);
    LOCK_SHARED();
    return lock_stream(path, O_CREAT | O_TRUNC);
}

void machine_release_stream(uint32_t tile, enum stream_source source, int fd) {
    g_autofree char *path = stream_path(tile, source);
    LOCK_SHARED();
    close(fd);
    remove_if_unused(path);
}
