/* The one kernel whose work is done: the driver's own, behind zeCommandListAppendQueryKernelTimestamps. Its
 * first argument is a table with a row for each event, and its second is where the results go. A
 * profiler's own copies of such results are made too. */
#include "tests/xe/xe.h"

#include <utlist.h>

struct destination {
    uint64_t address;
    uint32_t events;
    struct destination *next;
};

struct event_row {
    uint64_t address, packets, timestamp_words;
};

struct result_copy {
    uint64_t target, source;
    struct result_copy *next;
};

static struct destination *destinations;
static struct result_copy *copies;

static struct destination *find_destination(uint64_t address) {
    struct destination *destination;
    LL_SEARCH_SCALAR(destinations, destination, address, address & gpu_address_mask());
    return destination;
}

void xe_expect_timestamps(const void *address, uint32_t events) {
    pthread_mutex_lock(&xe_lock);
    struct destination *destination = find_destination((uintptr_t)address);
    if (!destination) {
        destination = xe_allocate(sizeof *destination);
        LL_PREPEND(destinations, destination);
    }
    destination->address = (uintptr_t)address & gpu_address_mask();
    destination->events = events;
    pthread_mutex_unlock(&xe_lock);
}

void xe_expect_copy(const void *target, const void *source) {
    struct result_copy *copy = xe_allocate(sizeof *copy);
    *copy =
        (struct result_copy){(uintptr_t)target & gpu_address_mask(), (uintptr_t)source & gpu_address_mask()};
    pthread_mutex_lock(&xe_lock);
    LL_PREPEND(copies, copy);
    pthread_mutex_unlock(&xe_lock);
}

/* The driver's kernel for a short copy takes the target and then the source. */
static bool run_copy(uint32_t space, const uint64_t *arguments, size_t count) {
    const uint64_t mask = gpu_address_mask();
    for (const struct result_copy *copy = copies; copy; copy = copy->next) {
        for (size_t i = 1; i < count; i++) {
            if ((arguments[i - 1] & mask) != copy->target || (arguments[i] & mask) != copy->source)
                continue;
            for (uint64_t offset = 0; offset < 32; offset += 8)
                memory_write(space, copy->target + offset, memory_read(space, copy->source + offset, 8), 8);
            return true;
        }
    }
    return false;
}

/* The earliest start and the latest end of an event's packets, as a ze_kernel_timestamp_result_t. */
static void copy_timestamps(uint32_t space, const struct event_row *event, uint64_t result) {
    static const unsigned place_in_packet[] = {1, 3, 0, 2};
    size_t size_bytes = event->timestamp_words * 4;
    for (uint64_t i = 0; i < COUNT(place_in_packet); i++) {
        uint64_t first = event->address + place_in_packet[i] * size_bytes,
                 best = memory_read(space, first, size_bytes);
        for (uint64_t packet = 1; packet < event->packets; packet++) {
            uint64_t ticks = memory_read(space, first + packet * 4 * size_bytes, size_bytes);
            if (i % 2 ? ticks > best : ticks < best)
                best = ticks;
        }
        memory_write(space, result + i * 8, best, 8);
    }
}

void timestamps_run_builtin(uint32_t space, const uint64_t *arguments, size_t count) {
    if (run_copy(space, arguments, count))
        return;
    for (size_t i = 1; i < count; i++) {
        const struct destination *destination = find_destination(arguments[i]);
        if (!destination || arguments[i - 1] >> 32 == 0)
            continue;
        /* A copy to the same place has the same arguments, but not such a table. */
        const struct event_row *events = memory_at(space, arguments[i - 1]);
        if (!events || (events->timestamp_words != 1 && events->timestamp_words != 2))
            continue;
        for (uint64_t event = 0; event < destination->events; event++)
            copy_timestamps(space, &events[event], destination->address + event * 32);
    }
}
