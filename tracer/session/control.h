/* Carries the commands of `zeprof ctl` to the processes of a run, on any node that sees its directory.
 *
 * Commands are lines in an append-only file that only the owner may write; a process that starts later reads
 * them all. Each process holds a lock on one byte of an `ack` file, at the position up to which it has
 * obeyed. So a sender waits until no lock lies before the end of its command, and a process that dies owes
 * nothing. It also locks a byte of its own far beyond those, which shows that it is alive. One thread at a
 * time uses a listener. */
#pragma once

#include "tracer/format/format.h"
#include "tracer/session/rank.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define CONTROL_COMMAND_MAX_BYTES 200

struct control_listener {
    const char *directory;
    int ack_fd; /* or -1: commands are then obeyed, but nobody waits for that */
    ino_t ack_inode;
    uint64_t position;
};

/* `directory` must outlive the listener. The process's rank spreads a large job's locks over several files.
 */
void control_listen(struct control_listener *listener, const char *directory,
                    const struct trace_process *process);

/* The least time between two calls of control_receive(). Each is a request to a file server, so the ranks of
 * a large job look less often. */
uint64_t control_period_ns(const struct rank *rank);

/* Passes on each new command, in order. Returns whether there was any. */
bool control_receive(struct control_listener *listener,
                     void (*obey)(const char *command, uint64_t realtime_ns));

/* Tells senders that all that was received is in effect. */
void control_acknowledge(const struct control_listener *listener);

void control_close(struct control_listener *listener);

/* Appends a command, and gives the position of its end. False, with errno, on failure. */
bool control_send(const char *directory, const char *command, uint64_t *position);

enum control_progress {
    CONTROL_NONE_BEHIND,
    CONTROL_SOME_BEHIND,
    CONTROL_UNKNOWN, /* the file system has no locks */
};

/* Whether a live process has yet to obey up to `position`; with 0, whether any is live. `pid` is one of them,
 * if it is on this node. Never call it in a listening process, whose lock it would release. */
enum control_progress control_check(const char *directory, uint64_t position, int *pid);

enum control_presence {
    CONTROL_ABSENT,
    CONTROL_PRESENT,
    CONTROL_PRESENCE_UNKNOWN, /* the file system has no locks */
};

/* Whether this process is alive and listens. Like control_check(), it is not for a listening process. */
enum control_presence control_find(const char *directory, const struct trace_process *process);
