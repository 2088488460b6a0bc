/* Chooses how a command is timed, so that timing stops no overlap where Level Zero offers a way, and never
 * comes between a kernel and another that it waits for. For the appending thread. */
#pragma once

#include "tracer/launches/events.h"
#include "tracer/launches/recorded_list.h"

enum method {
    METHOD_NONE,
    METHOD_TIMER,          /* if the command has an event, that is swapped for the timer */
    METHOD_COUNTING_TIMER, /* for a kernel without an event */
    METHOD_BORROW,
    METHOD_BRACKET, /* barriers before and after it have the timers */
};

struct method_question {
    struct list *list;
    struct recorded_list *recorded_list; /* that the command is expected to go to, or NULL */
    const struct variant *variant;       /* NULL for a transfer */
    ze_event_handle_t signal;
    struct event *event; /* this and `state` are what event_prepare_signal() says of `signal` */
    enum event_state state;
    uint32_t wait_count;
    bool is_queried;
};

/* Fills in `borrowing` for METHOD_BORROW, and `why_untimed` if the command may end without times. */
enum method method_choose(const struct method_question *question, struct borrowing *borrowing,
                          const char **why_untimed);

/* A kernel that may wait for another is being appended. */
void method_note_poller(struct list *list, struct variant *variant);

/* Whether another list of an immediate list's engine may be running a kernel that polls. */
bool list_is_beside_poller(const struct list *list);

/* Whether the program may exchange the signal event of the list's next command. That would replace a timer,
 * and leave the old event signalled by our barrier. */
bool list_signal_is_mutable(const struct list *list);

/* Before the list gives out an id with these flags. */
void method_open_bracket(struct list *list, ze_mutable_command_exp_flags_t flags);

/* After the command has been appended. Gives it its timers. */
void method_close_bracket(struct list *list, struct command *command);
