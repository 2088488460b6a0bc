/* Warnings and losses: how a recording says what it could not do. */
#include "tracer/format/file.h"
#include "tracer/writer/log.h"
#include "tracer/writer/state.h"
#include "tracer/writer/trace.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static struct ring_loss *find_loss(struct ring *ring, const char *what, const char *why) {
    for (struct ring_loss *loss = ring->losses, *end = loss + ring->loss_count; loss < end; loss++)
        if (!strncmp(loss->what, what, sizeof loss->what - 1) &&
            !strncmp(loss->why, why, sizeof loss->why - 1))
            return loss;
    return NULL;
}

static struct ring_loss *add_loss(struct ring *ring, const char *what, const char *why) {
    if (ring->loss_count >= RING_LOSSES - 1) {
        what = "records";
        why = "various other causes";
    }
    struct ring_loss *loss = find_loss(ring, what, why);
    if (!loss) {
        loss = &ring->losses[ring->loss_count];
        snprintf(loss->what, sizeof loss->what, "%s", what);
        snprintf(loss->why, sizeof loss->why, "%s", why);
        ring->loss_count++;
    }
    return loss;
}

void trace_count_loss(const char *what, const char *why, uint64_t count) {
    struct ring *ring = writer_state.ring;
    if (!ring || !count)
        return;
    struct ring_loss *loss = find_loss(ring, what, why);
    if (!loss) {
        pthread_mutex_lock(&writer_state.messages.lock);
        loss = add_loss(ring, what, why);
        pthread_mutex_unlock(&writer_state.messages.lock);
    }
    loss->count += count;
}

void messages_define_losses(struct ring *ring) {
    for (struct ring_loss *loss = ring->losses, *end = loss + ring->loss_count; loss < end; loss++) {
        uint64_t count = atomic_exchange(&loss->count, 0);
        if (count)
            trace_define_loss(&(struct trace_loss){loss->what, loss->why, count});
    }
}

void messages_write(int fd, const char *text, size_t size_bytes) {
    sigset_t raised, before, pending;
    sigemptyset(&raised);
    sigaddset(&raised, SIGPIPE);
    sigaddset(&raised, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &raised, &before);
    sigpending(&pending);
    if (write(fd, text, size_bytes) < 0 && (errno == EPIPE || errno == EFBIG) &&
        !sigismember(&pending, errno == EPIPE ? SIGPIPE : SIGXFSZ))
        sigtimedwait(&raised, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

/* One write, so that the lines of several ranks do not mix. Control characters in a name stay text. */
static void print(const char *text) {
    static const char prefix[] = "zeprof: ";
    char lines[2 * MESSAGE_MAX_BYTES];
    char *at = stpcpy(lines, prefix);
    for (; *text && at < lines + sizeof lines - 2 * sizeof prefix; text++) {
        *at++ = *text == '\n' || ((unsigned char)*text >= ' ' && *text != 0x7f) ? *text : '?';
        if (*text == '\n' && text[1])
            at = stpcpy(at, prefix);
    }
    if (at[-1] != '\n')
        *at++ = '\n';
    messages_write(STDERR_FILENO, lines, (size_t)(at - lines));
}

/* False if it was said before. A message given before the trace is open waits for it. */
static bool remember(const char *text, bool quiet) {
    uint64_t hash = trace_hash(text, strlen(text));
    unsigned index = 0;
    pthread_mutex_lock(&writer_state.messages.lock);
    while (index < writer_state.messages.said_count && writer_state.messages.said_hashes[index] != hash)
        index++;
    bool is_new = index == writer_state.messages.said_count && index < MESSAGES_MAX;
    if (is_new)
        writer_state.messages.said_hashes[writer_state.messages.said_count++] = hash;
    if (is_new && !writer_state.ring && writer_state.messages.early_count < EARLY_MESSAGES_MAX) {
        snprintf(writer_state.messages.early[writer_state.messages.early_count].text,
                 sizeof writer_state.messages.early->text, "%s", text);
        writer_state.messages.early[writer_state.messages.early_count++].quiet = quiet;
    }
    pthread_mutex_unlock(&writer_state.messages.lock);
    if (index == MESSAGES_MAX)
        trace_count_loss("warnings", "there were too many different ones", 1);
    return is_new;
}

__attribute__((format(printf, 2, 0))) static void say(bool quiet, const char *format, va_list arguments) {
    int saved_errno = errno;
    char text[MESSAGE_MAX_BYTES];
    vsnprintf(text, sizeof text, format, arguments);
    if (remember(text, quiet)) {
        trace_log_line(NULL, "%s: %s", quiet ? "note" : "warning", text);
        trace_define_warning(&(struct trace_warning){text, quiet});
        if (!quiet)
            print(text);
    }
    errno = saved_errno;
}

void trace_warn(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    say(false, format, arguments);
    va_end(arguments);
}

void trace_note(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    say(true, format, arguments);
    va_end(arguments);
}

void messages_define_early_warnings(void) {
    pthread_mutex_lock(&writer_state.messages.lock);
    unsigned count = writer_state.messages.early_count;
    writer_state.messages.early_count = 0;
    pthread_mutex_unlock(&writer_state.messages.lock);
    for (unsigned i = 0; i < count; i++)
        trace_define_warning(&(struct trace_warning){writer_state.messages.early[i].text,
                                                     writer_state.messages.early[i].quiet});
}
