#include "tools/simgpu/core/command.h"

const struct command_type barrier_command = {0};
const struct command_type marker_command = {.unstamped = true};

static void *hold_all(void *objects, uint32_t count) {
    void **held = g_memdup2(objects, count * sizeof *held);
    for (uint32_t i = 0; i < count; i++)
        object_ref(held[i]);
    return held;
}

static void release_all(void *objects, uint32_t count) {
    for (uint32_t i = 0; i < count; i++)
        object_unref(((void **)objects)[i]);
    g_free(objects);
}

struct command *command_copy(const struct command *command) {
    struct command *copy = g_memdup2(command, sizeof *command);
    copy->references = 1;
    object_ref(copy->signal);
    object_ref(copy->target_allocation);
    copy->waits = hold_all(command->waits, command->wait_count);
    copy->objects = hold_all(command->objects, command->object_count);
    copy->data = g_memdup2(command->data, command->data_bytes);
    copy->jobs = 0;
    return copy;
}

struct command *command_acquire(struct command *command) {
    command->references++;
    return command;
}

void command_release(void *data) {
    struct command *command = data;
    if (--command->references)
        return;
    object_unref(command->signal);
    object_unref(command->target_allocation);
    release_all(command->waits, command->wait_count);
    release_all(command->objects, command->object_count);
    g_free((void *)command->data);
    g_free(command);
}

void job_tile_times(const struct job *job, uint32_t tile, uint32_t tile_count, int64_t *start_ns,
                    int64_t *end_ns) {
    int64_t duration_ns = job->end_ns - job->start_ns;
    *start_ns = job->start_ns + (tile > 0 ? duration_ns / 50 : 0);
    *end_ns = job->end_ns - (tile + 1 < tile_count ? duration_ns / 25 : 0);
}
