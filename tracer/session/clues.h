/* Clues to why a run may end with nothing recorded. The program's processes send them to `zeprof record` on
 * the same host, which shows them only if there is no trace. A clue that nobody awaits is dropped at once.
 * Any thread may send one, and so may the child of vfork(). Sending keeps errno. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum clue_kind {
    CLUE_NO_PRELOAD, /* the program was started without libzeprof.so in LD_PRELOAD */
    CLUE_STATIC,
    CLUE_PRIVILEGED, /* set-user-ID and the like, for which the dynamic linker ignores LD_PRELOAD */
    CLUE_OPENCL,
    CLUE_KINDS,
};

struct clue {
    uint64_t origin; /* the run's, which other users do not know */
    char sender[16];
    char program[64]; /* the file that the sender started; empty for OpenCL */
};

/* Makes this process send its clues to the run with this origin. */
void clues_address_to(uint64_t origin);

/* This process is about to become the program in `path`. */
void clues_note_exec(const char *path, char *const environment[]);

/* The same, but for the file alone. */
void clues_note_program(const char *path);

/* This process has opened an OpenCL driver. */
void clues_note_opencl(void);

/* Each kind has a socket of its own, because a socket holds as few as ten messages. */
struct clue_box {
    uint64_t origin;
    int sockets[CLUE_KINDS];
};

struct clue_box clues_listen(uint64_t origin);

/* Takes the next clue of this kind, without waiting. */
bool clues_receive(const struct clue_box *box, enum clue_kind kind, struct clue *clue);
