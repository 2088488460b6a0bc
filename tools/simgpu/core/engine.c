#include "tools/simgpu/core/engine.h"

#include <semaphore.h>
#include <signal.h>

enum {
    /* The device's thread wakes no more often than this. Waits look this often for changes that nothing
     * announces: another process's signal, a streamer's notification, a lost device. */
    TICK_NS = 1000000,
    IDLE_TICK_NS = 10 * TICK_NS,
    BROKEN_STAMP_NS = 50000000,
};

static struct {
    GPtrArray *queues; /* the active ones, each with a reference */
    atomic_uint active_count;
    pthread_cond_t progress, alarm;
    int64_t alarm_ns; /* the real time at which the device's thread wakes by itself */
    bool has_thread, is_running_job, stopped;
} engine;

void engine_reset(void) {
    for (size_t i = 0; engine.queues && i < engine.queues->len; i++) {
        struct queue *queue = engine.queues->pdata[i];
        queue->head = queue->lingering = queue->running[0] = queue->running[1] = NULL;
        queue->finished = queue->flushed = queue->submitted;
        queue->active = false;
    }
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&engine.progress, &attributes);
    pthread_cond_init(&engine.alarm, &attributes);
    engine.queues = engine.queues ?: g_ptr_array_new();
    g_ptr_array_set_size(engine.queues, 0);
    engine.active_count = 0;
    engine.has_thread = engine.is_running_job = false;
}

static void stamp(const struct job *job, struct signal *signal) {
    const struct queue *queue = job->queue;
    const struct card *card = queue->device->card;
    struct job span = {.start_ns = job->command->closes_span ? queue->span_start_ns : job->start_ns,
                       .end_ns = job->end_ns};
    int64_t error_ns = card->settings->broken.timestamps ? BROKEN_STAMP_NS : 0;
    signal->start_ns = span.start_ns;
    signal->packet_count = queue->desc.ordinal || job->command->is_offloaded ? 1 : queue->device->tile_count;
    for (uint32_t tile = 0; tile < signal->packet_count; tile++) {
        int64_t start_ns, end_ns;
        job_tile_times(&span, tile, signal->packet_count, &start_ns, &end_ns);
        signal->packets[tile] = (ze_kernel_timestamp_data_t){
            clock_wrap(clock_ticks(&card->clock, start_ns + error_ns), card->settings->clock_bits),
            clock_wrap(clock_ticks(&card->clock, end_ns + error_ns), card->settings->clock_bits)};
    }
}

static void raise_signal(const struct job *job) {
    const struct event *event = job->command->signal;
    struct signal *signal = job->signal;
    if (event->slot && event->pool->object.destroyed)
        complain("the device signals an event whose pool was destroyed");
    signal->packet_count = 0;
    if (event->timestamps && !job->command->type->unstamped)
        stamp(job, signal);
    signal->end_ns = job->end_ns;
    /* The copy engine writes only the first of a pool event's two packets, so that stays unsignalled. */
    if (job->command->is_offloaded && signal == event->slot && event->timestamps)
        return;
    atomic_store_explicit(&signal->done, true, memory_order_release);
}

/* An event that was reset while its ticket was pending reads as signalled once the command ends. */
static void raise_abandoned_slot(const struct job *job) {
    const struct event *event = job->command->signal;
    if (event->slot && job->signal != event->slot && !event_is_counter_based(event)) {
        event->slot->end_ns = job->end_ns;
        event->slot->done = true;
    }
}

static void finish_job(struct queue *queue, size_t place) {
    struct job *job = g_steal_pointer(&queue->running[place]);
    struct command *command = job->command;
    if (command->type->apply)
        command->type->apply(job);
    if (command->type->finish && !sim.instant)
        command->type->finish(job);
    if (job->signal && job->generation == job->signal->generation) {
        raise_signal(job);
        raise_abandoned_slot(job);
    }
    queue->free_ns = MAX(queue->free_ns, job->end_ns);
    queue->finished++;
    signal_unref(job->signal);
    for (uint32_t i = 0; i < job->input_count; i++)
        signal_unref(job->inputs[i]);
    g_free(job->inputs);
    g_free(job);
    command->jobs--;
    command_release(command);
    if (queue->finished == queue->submitted) {
        g_ptr_array_remove(engine.queues, queue);
        engine.active_count--;
        queue->active = false;
        object_unref(queue);
    }
}

static void start_job(struct queue *queue, size_t place) {
    struct job *job = queue->running[place] = queue->head;
    const struct command_type *type = job->command->type;
    queue->head = job->next;
    job->end_ns = job->start_ns;
    if (job->command->wait_count && queue->open_queries && type->is_work)
        queue->waited_in_query = true;
    if (type->start && !sim.instant)
        type->start(job);
    if (job->command->opens_span)
        queue->span_start_ns = job->start_ns;
    queue->free_ns = MAX(queue->free_ns, job->start_ns);
    job->run_state = type->run ? RUN_WANTED : RUN_DONE;
    if (type->run)
        pthread_cond_signal(&engine.alarm);
}

/* NULL once all are passed. Of the events that a command only reads, it waits for the counter-based ones. */
static const struct signal *next_wait(struct job *job) {
    for (; job->inputs_passed < job->input_count; job->inputs_passed++) {
        const struct signal *signal = job->inputs[job->inputs_passed];
        if (job->inputs_passed < job->command->wait_count || signal->references)
            return signal;
    }
    return NULL;
}

/* A wait that is passed stays so if its event is then reset. */
static void pass_wait(struct queue *queue, size_t place) {
    struct job *job = queue->head;
    const struct signal *signal = job->inputs[job->inputs_passed++];
    job->start_ns = MAX(job->start_ns, signal->end_ns);
}

struct step {
    int64_t time_ns;
    void (*take)(struct queue *queue, size_t place);
    struct queue *queue;
    size_t place;
};

/* An in-order list goes on as soon as the event of its last command is signalled, by whomever. */
static bool seems_ended(const struct job *job) {
    return job->command->is_chained && job->signal->done && job->signal->end_ns > job->start_ns;
}

/* The immediate lists of one engine share its command streamer, which passes nothing that was submitted later
 * while it waits for a running command. Returns that command. */
static const struct job *find_holder(const struct job *job) {
    const struct queue *own = job->queue;
    for (size_t i = 0; own->immediate && own->device->card->settings->overlap && i < engine.queues->len;
         i++) {
        const struct queue *queue = engine.queues->pdata[i];
        if (queue == own || !queue->immediate || queue->device != own->device ||
            queue->desc.ordinal != own->desc.ordinal || queue->desc.index != own->desc.index)
            continue;
        const struct job *next = queue->head;
        bool is_awaited =
            next && next->command->ordered && !next->command->is_skipped && next->submit_ns < job->submit_ns;
        for (size_t place = 0; place < MAX_RUNNING; place++) {
            const struct job *running = queue->running[place];
            if (running && running->command->type->is_work && running->submit_ns < job->submit_ns &&
                (is_awaited || running->command->is_chained || job->drains))
                return running;
        }
    }
    return NULL;
}

static void consider_start(struct queue *queue, struct step *next) {
    struct job *job = queue->head;
    size_t place = queue->running[0] ? 1 : 0;
    const struct job *other = queue->running[1 - place];
    if (!job || job->number > queue->flushed || queue->running[place])
        return;
    if (other && job->command->type->is_work && seems_ended(other))
        job->start_ns = MAX(job->start_ns, other->signal->end_ns);
    else if (other && (job->command->ordered || other->command->ordered))
        return;
    const struct job *holder = find_holder(job);
    if (holder) {
        job->start_ns = MAX(job->start_ns, holder->end_ns);
        return;
    }
    job->start_ns = MAX(job->start_ns, queue->free_ns);
    /* Passing a wait is a step of its own, so that it sees every reset that comes before it. It goes first
     * among the steps of one instant. */
    const struct signal *wait = next_wait(job);
    if (wait && wait->done && MAX(job->start_ns, wait->end_ns) <= next->time_ns)
        *next = (struct step){MAX(job->start_ns, wait->end_ns), pass_wait, queue, place};
    else if (!wait && job->start_ns < next->time_ns)
        *next = (struct step){job->start_ns, start_job, queue, place};
}

static struct step next_step(void) {
    struct step next = {NEVER};
    for (size_t i = 0; i < engine.queues->len && !sim.device_lost; i++) {
        struct queue *queue = engine.queues->pdata[i];
        for (size_t place = 0; place < MAX_RUNNING; place++) {
            const struct job *job = queue->running[place];
            if (job && job->run_state == RUN_DONE && job->end_ns < next.time_ns)
                next = (struct step){job->end_ns, finish_job, queue, place};
        }
        consider_start(queue, &next);
    }
    return next;
}

/* Returns when the next step is due. */
static int64_t advance(void) {
    if (!engine.active_count)
        return NEVER;
    int64_t now_ns = clock_now_ns();
    struct step step = next_step();
    if (step.time_ns <= now_ns)
        pthread_cond_broadcast(&engine.progress);
    for (; step.time_ns <= now_ns; step = next_step())
        step.take(step.queue, step.place);
    return step.time_ns;
}

static struct job *job_to_run(void) {
    for (size_t i = 0; i < engine.queues->len; i++) {
        struct queue *queue = engine.queues->pdata[i];
        for (size_t place = 0; place < MAX_RUNNING; place++)
            if (queue->running[place] && queue->running[place]->run_state == RUN_WANTED)
                return queue->running[place];
    }
    return NULL;
}

static void run_job(struct job *job) {
    if (!engine.stopped) {
        job->run_state = RUN_BUSY;
        engine.is_running_job = true;
        call_unlock();
        job->command->type->run(job);
        call_lock();
        engine.is_running_job = false;
    }
    job->run_state = RUN_DONE;
    pthread_cond_broadcast(&engine.progress);
}

static void *device_thread(void *started) {
    sem_post(started);
    call_lock();
    for (;;) {
        int64_t due_ns = clock_real_deadline_ns(advance());
        struct job *job = job_to_run();
        if (job) {
            run_job(job);
            continue;
        }
        int64_t now_ns = clock_real_ns();
        engine.alarm_ns =
            engine.active_count ? CLAMP(due_ns, now_ns + TICK_NS, now_ns + IDLE_TICK_NS) : NEVER;
        call_wait(&engine.alarm, engine.alarm_ns);
    }
    return NULL;
}

/* A thread allocates while it starts, outside the lock that a fork takes. AddressSanitizer's allocator would
 * stay locked in a child that is forked then, so this waits for the start. */
static void start_thread(void) {
    static sem_t started;
    sem_init(&started, 0, 0);
    sigset_t all, before;
    pthread_t thread;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    engine.has_thread = pthread_create(&thread, NULL, device_thread, &started) == 0;
    while (engine.has_thread && sem_wait(&started) != 0)
        continue;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (engine.has_thread) {
        pthread_setname_np(thread, "simgpu");
        pthread_detach(thread);
    }
}

void engine_catch_up(void) {
    if (!sim.instant)
        advance();
}

void engine_notify(void) {
    if (sim.instant && !engine.active_count)
        return;
    LOCK();
    int64_t due_ns = advance();
    pthread_cond_broadcast(&engine.progress);
    if (!engine.has_thread && (sim.instant ? job_to_run() != NULL : engine.active_count > 0))
        start_thread();
    else if (engine.active_count &&
             MAX(clock_real_ns() + TICK_NS, clock_real_deadline_ns(due_ns)) <= engine.alarm_ns)
        pthread_cond_signal(&engine.alarm);
}

static bool complete_at_once(struct queue *queue, struct command *command) {
    if (queue->active || command->type->run)
        return false;
    for (uint32_t i = 0; i < command->wait_count; i++)
        if (!event_signal(command->waits[i])->done)
            return false;
    struct job job = {.command = command, .queue = queue};
    if (command->opens_span || (command->signal && command->signal->timestamps)) {
        job.start_ns = clock_now_ns() + 100;
        job.end_ns = job.start_ns + 100;
    }
    if (command->opens_span)
        queue->span_start_ns = job.start_ns;
    if (command->type->apply)
        command->type->apply(&job);
    if (command->signal) {
        job.signal = event_submit(command->signal);
        raise_signal(&job);
    }
    return true;
}

static struct job *create_job(struct queue *queue, struct command *command) {
    struct job *job = g_new0(struct job, 1);
    job->command = command;
    job->queue = queue;
    job->thread = call_thread_id();
    job->submit_ns = queue->batch_ns ?: clock_now_ns();
    job->start_ns = job->submit_ns + (sim.instant ? 0 : queue->device->card->settings->submit_latency_ns);
    job->input_count = command->wait_count + (command->type->reads_events ? command->object_count : 0);
    job->inputs = g_new(struct signal *, job->input_count);
    for (uint32_t i = 0; i < job->input_count; i++)
        job->inputs[i] = signal_ref(event_signal(
            i < command->wait_count ? command->waits[i] : command->objects[i - command->wait_count]));
    if (command->signal) {
        job->signal = signal_ref(event_submit(command->signal));
        job->generation = job->signal->generation;
    }
    command->jobs++;
    return job;
}

/* Commands that lingered reach the device together with this job. */
static void flush(struct queue *queue, const struct job *last) {
    if (queue->lingering)
        queue->lingering->start_ns = last->start_ns;
    queue->lingering = NULL;
    queue->flushed = last->number;
}

void engine_submit(struct queue *queue, struct command *command, bool counted) {
    if (sim.instant && complete_at_once(queue, command))
        return;
    LOCK();
    struct job *job = create_job(queue, counted ? command_acquire(command) : command_copy(command));
    /* Intel's driver follows a counter-based event that has timestamps with a barrier, not a semaphore. */
    job->drains = queue->last_job_counts_times && queue->finished < queue->submitted;
    queue->last_job_counts_times =
        command->signal && command->signal->timestamps && event_is_counter_based(command->signal);
    job->number = ++queue->submitted;
    *(queue->head ? &queue->tail->next : &queue->head) = job;
    queue->tail = job;
    if (!command->type->lingers || !queue->immediate || command->signal || counted)
        flush(queue, job);
    else if (!queue->lingering)
        queue->lingering = job;
    if (!queue->active) {
        queue->active = true;
        g_ptr_array_add(engine.queues, object_ref(queue));
        engine.active_count++;
    }
}

ze_result_t engine_wait(bool (*is_over)(void *data), void *data, uint64_t timeout_ns) {
    int64_t deadline_ns = timeout_ns == 0 ? 0 : clock_real_ns() + (int64_t)MIN(timeout_ns, NEVER / 2);
    for (;;) {
        int64_t due_ns = advance();
        if (is_over(data))
            return ZE_RESULT_SUCCESS;
        if (sim.device_lost)
            return ZE_RESULT_ERROR_DEVICE_LOST;
        if (timeout_ns == 0 || clock_real_ns() >= deadline_ns)
            return ZE_RESULT_NOT_READY;
        int64_t tick_ns = clock_real_ns() + (due_ns == NEVER ? TICK_NS : IDLE_TICK_NS);
        int64_t step_ns = clock_real_deadline_ns(due_ns);
        call_wait(&engine.progress, MIN(MIN(deadline_ns, tick_ns), step_ns));
    }
}

static bool covers(const struct device *device, const struct device *part) {
    return !device || device == part || device == part->card->whole;
}

ze_result_t engine_drain(const struct device *device) {
    g_autoptr(GPtrArray) queues = g_ptr_array_new_with_free_func(object_unref);
    for (size_t i = 0; i < engine.queues->len; i++)
        if (covers(device, ((struct queue *)engine.queues->pdata[i])->device))
            g_ptr_array_add(queues, object_ref(engine.queues->pdata[i]));
    for (size_t i = 0; i < queues->len; i++) {
        struct queue *queue = queues->pdata[i];
        TRY(queue_wait(queue, queue->flushed, UINT64_MAX));
    }
    return ZE_RESULT_SUCCESS;
}

void engine_stop_running(void) {
    engine.stopped = true;
    while (engine.is_running_job)
        call_wait(&engine.progress, NEVER);
}

uint64_t engine_unfinished_kernels(void) {
    uint64_t count = 0;
    for (size_t i = 0; i < engine.queues->len; i++) {
        const struct queue *queue = engine.queues->pdata[i];
        for (const struct job *job = queue->head; job; job = job->next)
            count += job->command->type->is_kernel;
        for (size_t place = 0; place < MAX_RUNNING; place++)
            count += queue->running[place] && queue->running[place]->command->type->is_kernel;
    }
    return count;
}
