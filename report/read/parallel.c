#include "report/read/parallel.h"

#include <glib.h>
#include <stdatomic.h>

struct team {
    void (*job)(void *context, unsigned index);
    void *context;
    unsigned count;
    atomic_uint next;
};

static void *work(void *data) {
    struct team *team = data;
    for (unsigned index; (index = team->next++) < team->count;)
        team->job(team->context, index);
    return NULL;
}

void run_in_parallel(unsigned count, void (*job)(void *context, unsigned index), void *context) {
    struct team team = {job, context, count};
    GPtrArray *threads = g_ptr_array_new();
    for (unsigned i = 1; i < count && i < g_get_num_processors(); i++) {
        GThread *thread = g_thread_try_new("zeprof", work, &team, NULL);
        if (thread)
            g_ptr_array_add(threads, thread);
    }
    work(&team);
    for (unsigned i = 0; i < threads->len; i++)
        g_thread_join(threads->pdata[i]);
    g_ptr_array_unref(threads);
}
