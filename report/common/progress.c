#include "report/common/progress.h"

#include <glib.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define DELAY_US (2 * G_USEC_PER_SEC)
#define REFRESH_US (G_USEC_PER_SEC / 4)

static struct {
    GMutex lock; /* over all but `done` */
    GCond stopped;
    GThread *thread;
    int64_t start_us;
    const char *what;
    uint64_t total;
    atomic_uint_fast64_t done;
    int shown_columns;
} progress;

/* Spaces erase the line on any terminal, even one that knows no escapes. */
static void show(const char *line) {
    int columns = (int)strlen(line);
    if (columns || progress.shown_columns)
        fprintf(stderr, "\r%-*s\r", MAX(columns, progress.shown_columns), line);
    progress.shown_columns = columns;
}

static void refresh(void) {
    pid_t foreground = tcgetpgrp(STDERR_FILENO);
    if (foreground > 0 && foreground != getpgrp())
        return;
    g_autoptr(GString) line = g_string_new("zeprof: ");
    uint64_t done = atomic_load_explicit(&progress.done, memory_order_relaxed);
    g_string_append(line, progress.what ? progress.what : "working");
    if (progress.total)
        g_string_append_printf(line, ", %d%%", (int)MIN(100.0 * (double)done / (double)progress.total, 99));
    g_string_append_printf(line, " (%d s)",
                           (int)((g_get_monotonic_time() - progress.start_us) / G_USEC_PER_SEC));
    struct winsize size;
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col)
        g_string_truncate(line, size.ws_col - 1u);
    show(line->str);
}

static void *keep_refreshing(void *unused) {
    g_mutex_lock(&progress.lock);
    for (int64_t next_us = progress.start_us + DELAY_US; progress.thread == g_thread_self();) {
        if (g_cond_wait_until(&progress.stopped, &progress.lock, next_us) ||
            progress.thread != g_thread_self())
            continue;
        refresh();
        next_us = g_get_monotonic_time() + REFRESH_US;
    }
    g_mutex_unlock(&progress.lock);
    return NULL;
}

void progress_start(void) {
    g_mutex_lock(&progress.lock);
    if (!progress.thread && isatty(STDERR_FILENO)) {
        progress.start_us = g_get_monotonic_time();
        progress.what = NULL;
        progress.total = 0;
        progress.thread = g_thread_try_new("zeprof-progress", keep_refreshing, NULL, NULL);
    }
    g_mutex_unlock(&progress.lock);
}

void progress_stop(void) {
    g_mutex_lock(&progress.lock);
    GThread *thread = g_steal_pointer(&progress.thread);
    show("");
    g_cond_signal(&progress.stopped);
    g_mutex_unlock(&progress.lock);
    if (thread)
        g_thread_join(thread);
}

bool progress_is_started(void) {
    g_mutex_lock(&progress.lock);
    bool is_started = progress.thread != NULL;
    g_mutex_unlock(&progress.lock);
    return is_started;
}

void progress_begin(const char *what, uint64_t total) {
    g_mutex_lock(&progress.lock);
    progress.what = what;
    progress.total = total;
    atomic_store_explicit(&progress.done, 0, memory_order_relaxed);
    g_mutex_unlock(&progress.lock);
}

void progress_advance(uint64_t amount) {
    atomic_fetch_add_explicit(&progress.done, amount, memory_order_relaxed);
}

void progress_print(const char *text) {
    g_mutex_lock(&progress.lock);
    show("");
    fputs(text, stderr);
    g_mutex_unlock(&progress.lock);
}
