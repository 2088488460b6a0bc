#include "tools/zeprof/gpu/guardian.h"

#include "tracer/telemetry/sysman.h"
#include "tracer/ze/remedy.h"
#include "tracer/ze/tile_lock.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define CLOCKS_MAX 256
#define NAP_US 20000
#define KEEPER_NAPS 250
/* The hardware rounds a frequency to its steps of 50/3 MHz, or of 50. */
#define STEP_MHZ 50

enum lock_byte {
    KEEPER_BYTE,
    USERS_BYTE,
    SET_BYTE, /* held by the keeper once it has set the clock */
};

struct clock {
    const char *name;
    zes_freq_handle_t handle;
    zes_freq_range_t original;
    int file;  /* -1 where there is no lock file, and every guardian is a keeper */
    bool kept; /* ours to restore */
};

struct guardian {
    double mhz;
    struct clock clocks[CLOCKS_MAX];
    unsigned count;
    char error[512];
};

__attribute__((format(printf, 2, 3))) static bool fail(struct guardian *guardian, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    if (!guardian->error[0])
        vsnprintf(guardian->error, sizeof guardian->error, format, arguments);
    va_end(arguments);
    return false;
}

static bool refuse(struct guardian *guardian, const char *name, ze_result_t result) {
    return fail(guardian, "cannot lock the clock of %s: %s.\n  to lock it: %s", name, sysman_reason(result),
                remedy_may_become_root()
                    ? "run zeprof with sudo -E"
                    : "ask an administrator to fix the GPU's clock, and leave out --lock-clock");
}

static bool lock_byte(const struct clock *clock, int command, short type, enum lock_byte byte) {
    struct flock lock = {.l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
    if (clock->file < 0)
        return true;
    return fcntl(clock->file, command, &lock) == 0 && (command != F_GETLK || lock.l_type == F_UNLCK);
}

static bool keep(struct guardian *guardian, struct clock *clock) {
    ze_result_t result = ze.zesFrequencyGetRange(clock->handle, &clock->original);
    /* A range that could not be read comes as -1, and could not be restored. */
    if (result == ZE_RESULT_SUCCESS && (clock->original.min < 0 || clock->original.max < 0))
        result = ZE_RESULT_ERROR_NOT_AVAILABLE;
    if (result != ZE_RESULT_SUCCESS)
        return refuse(guardian, clock->name, result);
    /* The two ends are written one after the other, so even a failure may leave something to restore. */
    clock->kept = true;
    result = ze.zesFrequencySetRange(clock->handle, &(zes_freq_range_t){guardian->mhz, guardian->mhz});
    lock_byte(clock, F_SETLK, F_WRLCK, SET_BYTE);
    return result == ZE_RESULT_SUCCESS || refuse(guardian, clock->name, result);
}

static bool is_at(const struct clock *clock, double mhz) {
    zes_freq_range_t range;
    return ze.zesFrequencyGetRange(clock->handle, &range) == ZE_RESULT_SUCCESS &&
           range.min > mhz - STEP_MHZ && range.max < mhz + STEP_MHZ;
}

static bool keep_or_share(struct guardian *guardian, struct clock *clock) {
    for (unsigned naps = 0; naps < KEEPER_NAPS; naps++, usleep(NAP_US)) {
        if (!lock_byte(clock, F_SETLK, F_RDLCK, USERS_BYTE))
            continue;
        if (lock_byte(clock, F_SETLK, F_WRLCK, KEEPER_BYTE))
            return keep(guardian, clock);
        if (lock_byte(clock, F_GETLK, F_WRLCK, SET_BYTE))
            continue;
        if (is_at(clock, guardian->mhz))
            return true;
        break;
    }
    return fail(guardian,
                "cannot lock the clock of %s: another run holds it at another frequency.\n"
                "  to lock it: wait for that run to end",
                clock->name);
}

static bool lock_tile(struct guardian *guardian, const struct ze_device *tile) {
    struct clock *clock = &guardian->clocks[guardian->count];
    *clock = (struct clock){.name = tile->properties.name};
    struct sysman_place place;
    zes_freq_properties_t properties;
    ze_result_t result = sysman_find(tile, &place);
    if (result == ZE_RESULT_SUCCESS)
        result = sysman_find_clock(&place, &clock->handle, &properties);
    if (result != ZE_RESULT_SUCCESS)
        return refuse(guardian, clock->name, result);
    if (properties.max > 0 && (guardian->mhz < properties.min || guardian->mhz > properties.max))
        return fail(guardian, "cannot lock the clock of %s at %.0f MHz: its range is %.0f to %.0f MHz.",
                    clock->name, guardian->mhz, properties.min, properties.max);
    clock->file = tile_lock_open(tile, "clock", TILE_LOCK_THIS_USER);
    guardian->count++;
    return keep_or_share(guardian, clock);
}

static bool lock_all(struct guardian *guardian) {
    if (ze_api_load()) {
        sysman_before_driver();
        ze_devices_discover();
    }
    if (ze_device_count() == 0)
        return fail(guardian,
                    "cannot lock the GPU's clock: Level Zero finds no GPU.\n  to see why: zeprof doctor");
    for (uint32_t id = 1; id <= ze_device_count() && guardian->count < CLOCKS_MAX; id++)
        if (ze_device_by_id(id)->tile_count == 0 && !lock_tile(guardian, ze_device_by_id(id)))
            return false;
    return true;
}

static void restore(struct guardian *guardian, struct clock *clock) {
    const ze_result_t result = ze.zesFrequencySetRange(clock->handle, &clock->original);
    if (result != ZE_RESULT_SUCCESS)
        fail(guardian, "cannot restore the clock of %s to %.0f-%.0f MHz: %s.", clock->name,
             clock->original.min, clock->original.max, sysman_reason(result));
    clock->kept = false;
}

/* Returns whether a clock is left that others still use. */
static bool restore_unused(struct guardian *guardian) {
    bool left = false;
    for (struct clock *clock = guardian->clocks; clock < guardian->clocks + guardian->count; clock++) {
        lock_byte(clock, F_SETLK, F_UNLCK, USERS_BYTE);
        if (clock->kept && lock_byte(clock, F_SETLK, F_WRLCK, USERS_BYTE))
            restore(guardian, clock);
        if (!clock->kept && clock->file >= 0) {
            close(clock->file);
            clock->file = -1;
        }
        left |= clock->kept;
    }
    return left;
}

/* closefrom() needs glibc 2.34. */
static void close_descriptors_above(int kept) {
    DIR *open_ones = opendir("/proc/self/fd");
    if (!open_ones)
        return;
    for (const struct dirent *entry; (entry = readdir(open_ones));) {
        const int descriptor = (int)strtol(entry->d_name, NULL, 10);
        if (descriptor > kept && descriptor != dirfd(open_ones))
            close(descriptor);
    }
    closedir(open_ones);
}

/* Out of reach of what ends the job, and holding none of its pipes open. */
static int withdraw(int caller) {
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    setsid();
    const int kept = STDERR_FILENO + 1;
    dup2(caller, kept);
    close_descriptors_above(kept);
    const int nowhere = open("/dev/null", O_RDWR);
    for (int standard = STDIN_FILENO; standard <= STDERR_FILENO; standard++)
        dup2(nowhere, standard);
    return kept;
}

void guardian_run(int caller, double mhz) {
    static struct guardian guardian;
    guardian.mhz = mhz;
    caller = withdraw(caller);
    if (lock_all(&guardian)) {
        char byte;
        send(caller, "", 1, MSG_NOSIGNAL);
        TEMP_FAILURE_RETRY(recv(caller, &byte, 1, 0));
    }
    bool left = restore_unused(&guardian);
    send(caller, guardian.error, strlen(guardian.error) + 1, MSG_NOSIGNAL);
    for (; left; left = restore_unused(&guardian))
        usleep(NAP_US);
    _exit(EXIT_SUCCESS);
}
