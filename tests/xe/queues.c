/* Queues of submitted batches. A batch runs inside the ioctl that submits it, as far as it can. Only if one
 * has to wait is a thread started, which looks again at short intervals: the host can satisfy a semaphore
 * with a plain store, of which nothing tells us. */
#include "tests/xe/xe.h"

#include <signal.h>
#include <stdlib.h>
#include <time.h>
#include <utlist.h>

#define POLL_NS 50000

struct batch {
    uint64_t address, fence_address, fence_value;
    struct batch *prev, *next;
};

struct queue {
    struct streamer streamer;
    struct batch *batches; /* the first is the one in the streamer */
    struct queue *next_busy;
};

static struct queue *queues[4096], *busy_queues;
static uint32_t queue_count;
static bool is_held;
static pthread_cond_t work_is_left = PTHREAD_COND_INITIALIZER;

static bool run_queue(struct queue *queue) {
    bool progressed = false;
    while (queue->batches) {
        struct batch *batch = queue->batches;
        if (!queue->streamer.next)
            queue->streamer.next = batch->address;
        progressed |= streamer_run(&queue->streamer);
        if (queue->streamer.next)
            break;
        if (batch->fence_address)
            memory_write(batch->fence_address, batch->fence_value, 8);
        DL_DELETE(queue->batches, batch);
        free(batch);
    }
    return progressed;
}

/* One queue's progress may release another, so this goes round until none moves. */
static void run_queues(void) {
    for (bool progressed = !is_held; progressed;) {
        progressed = false;
        for (struct queue **link = &busy_queues; *link;) {
            progressed |= run_queue(*link);
            if ((*link)->batches)
                link = &(*link)->next_busy;
            else
                *link = (*link)->next_busy;
        }
    }
}

static void nap_then_run(void) {
    pthread_mutex_unlock(&xe_lock);
    nanosleep(&(struct timespec){.tv_nsec = POLL_NS}, NULL);
    pthread_mutex_lock(&xe_lock);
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

static void advance(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    run_queues();
    if (busy_queues) {
        pthread_once(&once, start_background_thread);
        pthread_cond_signal(&work_is_left);
    }
}

void xe_hold(bool held) {
    pthread_mutex_lock(&xe_lock);
    is_held = held;
    advance();
    pthread_mutex_unlock(&xe_lock);
}

int queue_create(struct drm_xe_exec_queue_create *request) {
    if (queue_count + 1 == COUNT(queues))
        return -ENOMEM;
    request->exec_queue_id = ++queue_count;
    queues[queue_count] = xe_allocate(sizeof(struct queue));
    queues[queue_count]->streamer.queue = queue_count;
    return 0;
}

int queue_submit(struct drm_xe_exec *request) {
    if (request->exec_queue_id == 0 || request->exec_queue_id > queue_count)
        return -ENOENT;
    struct batch *batch = xe_allocate(sizeof *batch);
    batch->address = request->address;
    const struct drm_xe_sync *syncs = POINTER(request->syncs);
    for (uint32_t i = 0; i < request->num_syncs; i++)
        if (syncs[i].type == DRM_XE_SYNC_TYPE_USER_FENCE) {
            batch->fence_address = syncs[i].addr;
            batch->fence_value = syncs[i].timeline_value;
        }

    struct queue *queue = queues[request->exec_queue_id];
    if (!queue->batches)
        LL_PREPEND2(busy_queues, queue, next_busy);
    DL_APPEND(queue->batches, batch);
    advance();
    return 0;
}

static bool fence_is_reached(const struct drm_xe_wait_user_fence *request) {
    uint64_t found = __atomic_load_n((uint64_t *)POINTER(request->addr), __ATOMIC_ACQUIRE) & request->mask;
    uint64_t wanted = request->value & request->mask;
    const bool outcomes[] = {
        [DRM_XE_UFENCE_WAIT_OP_EQ] = found == wanted, [DRM_XE_UFENCE_WAIT_OP_NEQ] = found != wanted,
        [DRM_XE_UFENCE_WAIT_OP_GT] = found > wanted,  [DRM_XE_UFENCE_WAIT_OP_GTE] = found >= wanted,
        [DRM_XE_UFENCE_WAIT_OP_LT] = found < wanted,  [DRM_XE_UFENCE_WAIT_OP_LTE] = found <= wanted,
    };
    return outcomes[request->op % COUNT(outcomes)];
}

int queue_wait(struct drm_xe_wait_user_fence *request) {
    uint64_t start_ns = clock_ns();
    while (!fence_is_reached(request)) {
        if (request->timeout >= 0 && clock_ns() - start_ns >= (uint64_t)request->timeout)
            return -ETIME;
        nap_then_run();
    }
    return 0;
}
