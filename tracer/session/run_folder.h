/* The files through which the processes of a run agree, in OUTPUT_DIR_RUN_FOLDER of its trace directory.
 * `folder` is a descriptor of that folder. Only exclusive creation and rename() are needed, which every
 * shared file system has; locks, where there are any, tell which ranks are alive. Any thread. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The run that has the directory. A new one is written as the claim file, which is thus also the lock. */
#define RUN_FOLDER_ID_FILE "id"
#define RUN_FOLDER_CLAIM_FILE "claim"

struct run_id {
    uint64_t launch;
    unsigned generation; /* 0: no run has been here */
    unsigned pass;
    uint64_t replaced_launch; /* of the run that --force removed, or 0 */
    uint64_t batch_job;
};

struct run_id run_folder_read_id(int folder);

/* Whether it has files that zeprof did not write, under names that zeprof would overwrite or remove. */
bool run_folder_is_users(int folder);

/* Takes the lock for a change of run. Returns the claim file, or -1 with errno: EEXIST if it is taken. */
int run_folder_lock(int folder);
bool run_folder_lock_is_abandoned(int folder);
void run_folder_unlock(int folder);

/* Makes `id` the run, which closes `claim_fd` and releases the lock. What the earlier run left is removed. */
bool run_folder_commit(int folder, int claim_fd, const struct run_id *id, bool has_slots);

void run_folder_remove_control_files(int folder);

/* A slot is a file of one run that holds the number of whoever took it first. There is one for each rank, and
 * one for each torchrun agent. */
enum slot_kind {
    SLOT_OF_RANK,
    SLOT_OF_AGENT,
};

enum slot_state {
    SLOT_MINE,
    SLOT_OTHERS,
    SLOT_FREE,      /* or it cannot be made */
    SLOT_IN_CHANGE, /* look again */
};

enum slot_state run_folder_look_at_slot(int folder, unsigned generation, enum slot_kind kind, uint64_t slot,
                                        uint64_t occupant);
enum slot_state run_folder_take_slot(int folder, unsigned generation, enum slot_kind kind, uint64_t slot,
                                     uint64_t occupant);
size_t run_folder_count_ranks(int folder, unsigned generation, size_t enough);
void run_folder_remove_slots(int folder, unsigned generation);

/* Shows that `rank` is alive, until this process ends or execs. */
void run_folder_show_life(int folder, unsigned generation, uint64_t rank);

/* Whether no process of `rank` is alive, while another rank is. Not after run_folder_show_life(). */
bool run_folder_only_others_live(int folder, unsigned generation, uint64_t rank);
