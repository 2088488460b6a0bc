/* Tells a recorded list's timers from the program's events. recorded_list_private.h declares these functions.
 */
#include "tracer/launches/recorded_list_private.h"

static int compare_timers(const void *left, const void *right) {
    uintptr_t one = (uintptr_t)((const struct own_timer *)left)->event,
              other = (uintptr_t)((const struct own_timer *)right)->event;
    return (one > other) - (one < other);
}

static void add(struct own_timers *timers, struct timer *timer, struct own_timer entry) {
    if (!timer)
        return;
    entry.event = timer->event;
    entry.timer = timer;
    timers->entries[timers->count++] = entry;
}

bool own_timers_list(struct own_timers *timers, const struct recorded_list *recorded_list) {
    size_t capacity = recorded_list->timer_count + 1;
    for (const struct saved_times *save = recorded_list->saves; save; save = save->next)
        capacity++;
    *timers = (struct own_timers){calloc(capacity, sizeof *timers->entries)};
    if (!timers->entries)
        return false;
    for (uint32_t i = 0, kernel_count = 0; i < recorded_list->count; i++) {
        const struct command *command = &recorded_list->commands[i];
        add(timers, command->timer,
            (struct own_timer){.signal = command->signal, .kernels_before = kernel_count});
        kernel_count += command->is_kernel;
    }
    for (const struct saved_times *save = recorded_list->saves; save; save = save->next)
        add(timers, save->first_barrier, (struct own_timer){.opens_save = true});
    add(timers, recorded_list->tail, (struct own_timer){0});
    qsort(timers->entries, timers->count, sizeof *timers->entries, compare_timers);
    return true;
}

struct own_timer *own_timers_find(const struct own_timers *timers, ze_event_handle_t event) {
    return bsearch(&(struct own_timer){.event = event}, timers->entries, timers->count,
                   sizeof *timers->entries, compare_timers);
}
