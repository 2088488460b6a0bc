/* Queues of submitted batches. A batch runs inside the ioctl that submits it, as far as it can. Only if one
 * has to wait is a thread started, which looks again at short intervals: the host can satisfy a semaphore
 * with a plain store, of which nothing tells us. */
#include "tests/xe/xe.h"

#include <signal.h>
#include <stdlib.h>
#include <utlist.h>

#define NAP_NS 50000

struct batch {
    uint64_t address, fence_address, fence_value, submitted_ns;
    struct batch *prev, *next;
};

struct queue {
    struct streamer streamer;
    struct batch *batches;     /* the first is the one in the streamer */
    uint64_t submitted, ended; /* counts of batches */
    struct queue *next_busy;
};

static struct queue *queues[4096], *busy_queues;
static uint32_t queue_count;
static bool is_held;
static uint64_t released_ns; /* when the last hold ended */
static pthread_cond_t work_is_left = PTHREAD_COND_INITIALIZER;

static bool run_queue(struct queue *queue, uint64_t horizon_ns) {
    struct streamer *streamer = &queue->streamer;
    bool progressed = false;
    while (queue->batches) {
        struct batch *batch = queue->batches;
        if (!streamer->next) {
            streamer->next = batch->address;
            streamer->submitted_ns = LATER(batch->submitted_ns, released_ns);
            streamer->time_ns = LATER(streamer->time_ns, streamer->submitted_ns);
        }
        progressed |= streamer_run(streamer, horizon_ns);
        if (streamer->next)
            break;
        if (batch->fence_address)
            memory_write(streamer->space, batch->fence_address, batch->fence_value, 8);
        DL_DELETE(queue->batches, batch);
        free(batch);
        queue->ended++;
    }
    return progressed;
}

/* Kernels end in the order of their times, whichever queue they are on. */
static uint64_t next_horizon_ns(void) {
    uint64_t horizon_ns = clock_ns();
    for (const struct queue *queue = busy_queues; queue; queue = queue->next_busy)
        if (queue->streamer.in_kernel && queue->streamer.launch.end_ns < horizon_ns)
            horizon_ns = queue->streamer.launch.end_ns;
    return horizon_ns;
}

/* One queue's progress may release another, so this goes round until none moves. */
static void run_queues(void) {
    for (bool progressed = !is_held; progressed && busy_queues;) {
        const uint64_t horizon_ns = next_horizon_ns();
        progressed = false;
        for (struct queue **link = &busy_queues; *link;) {
            progressed |= run_queue(*link, horizon_ns);
            if ((*link)->batches)
                link = &(*link)->next_busy;
            else
                *link = (*link)->next_busy;
        }
    }
}

static void nap_then_run(void) {
    xe_sleep(NAP_NS);
    run_queues();
}

static void *run_in_background(void *unused) {
    pthread_mutex_lock(&xe_lock);
    for (;;)
        if (busy_queues && !is_held)
            nap_then_run();
        else
            pthread_cond_wait(&work_is_left, &xe_lock);
    return NULL;
}

static void start_background_thread(void) {
    pthread_t thread;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    if (pthread_create(&thread, NULL, run_in_background, NULL) != 0)
        xe_fail("cannot start a thread");
    pthread_detach(thread);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void queues_advance(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    run_queues();
    if (busy_queues) {
        pthread_once(&once, start_background_thread);
        pthread_cond_signal(&work_is_left);
    }
}

void xe_hold(bool held) {
    pthread_mutex_lock(&xe_lock);
    if (is_held && !held)
        released_ns = clock_ns();
    is_held = held;
    queues_advance();
    pthread_mutex_unlock(&xe_lock);
}

int queue_create(uint32_t space, uint32_t tile, uint32_t *id) {
    if (tile >= gpu_tiles())
        return -EINVAL;
    if (queue_count + 1 == COUNT(queues))
        return -ENOMEM;
    *id = ++queue_count;
    queues[*id] = xe_allocate(sizeof(struct queue));
    queues[*id]->streamer = (struct streamer){.queue = *id, .space = space, .tile = tile};
    return 0;
}

/* As if the thread lost its core just after every Nth submission. */
static void delay_submitter(void) {
    static uint64_t submissions, interval;
    if (submissions++ == 0)
        interval = xe_setting("XE_LATE_EVERY", 0);
    if (interval && submissions % interval == 0)
        xe_sleep(LATE_NS);
}

int queue_submit(uint32_t id, uint64_t address, uint64_t fence_address, uint64_t fence_value) {
    if (id == 0 || id > queue_count)
        return -ENOENT;
    struct batch *batch = xe_allocate(sizeof *batch);
    *batch = (struct batch){address, fence_address, fence_value, clock_ns()};
    struct queue *queue = queues[id];
    if (!queue->batches)
        LL_PREPEND2(busy_queues, queue, next_busy);
    DL_APPEND(queue->batches, batch);
    queue->submitted++;
    queues_advance();
    delay_submitter();
    return 0;
}

int queues_wait(bool (*condition)(const void *request), const void *request, int64_t timeout_ns) {
    uint64_t start_ns = clock_ns();
    while (!condition(request)) {
        if (timeout_ns >= 0 && clock_ns() - start_ns >= (uint64_t)timeout_ns)
            return -ETIME;
        nap_then_run();
    }
    return 0;
}

struct batch_number queue_next_batch(uint32_t id) {
    return (struct batch_number){id, queues[id]->submitted + 1};
}

static bool has_ended(const void *argument) {
    const struct batch_number *batch = argument;
    return !batch->queue || queues[batch->queue]->ended >= batch->number;
}

int queues_wait_for_batch(struct batch_number batch, int64_t timeout_ns) {
    return queues_wait(has_ended, &batch, timeout_ns);
}
