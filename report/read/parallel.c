#include "report/read/parallel.h"

#include <glib.h>
#include <stdatomic.h>

struct parallel_jobs {
    void (*job)(void *context, unsigned index);
    void *context;
    unsigned count;
    atomic_uint next;
};

static void *work(void *data) {
    struct parallel_jobs *jobs = data;
    for (unsigned index; (index = jobs->next++) < jobs->count;)
        jobs->job(jobs->context, index);
    return NULL;
}

/* The caller works too, so the jobs get done where a limit on processes allows no further thread, as on a
 * crowded login node. A GThreadPool would wait for ever there. */
void run_in_parallel(unsigned count, void (*job)(void *context, unsigned index), void *context) {
    struct parallel_jobs jobs = {job, context, count};
    GPtrArray *threads = g_ptr_array_new();
    for (unsigned i = 1; i < count && i < g_get_num_processors(); i++) {
        GThread *thread = g_thread_try_new("zeprof", work, &jobs, NULL);
        if (thread)
            g_ptr_array_add(threads, thread);
    }
    work(&jobs);
    for (unsigned i = 0; i < threads->len; i++)
        g_thread_join(threads->pdata[i]);
    g_ptr_array_unref(threads);
}
