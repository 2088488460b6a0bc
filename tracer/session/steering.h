/* Decides what is collected when, from the settings, the program's calls and the commands of `zeprof ctl`.
 * Plain data: its owner serialises access. Times are CLOCK_REALTIME, which all nodes of a job share. */
#pragma once

#include "tracer/session/settings.h"

#define STEERING_NEVER UINT64_MAX

/* "capture NS" resumes, and pauses again after NS nanoseconds unless something else has steered by then. */
#define STEERING_CAPTURE "capture"
#define STEERING_CAPTURE_END "capture-end"

struct steering {
    unsigned features; /* what is collected while not paused */
    bool paused;
    uint64_t resume_at_ns, pause_at_ns, capture_end_ns;
    uint64_t duration_ns; /* until collection first begins; 0 afterwards */
};

struct steering steering_start(const struct settings *settings, uint64_t run_start_ns);

/* Lets --delay, --duration and the limit of a capture act up to `now_ns`. */
void steering_advance(struct steering *steering, uint64_t now_ns);

/* When they next will, or STEERING_NEVER. */
uint64_t steering_next_change_ns(const struct steering *steering);

/* Either way, this cancels a pending --delay. */
void steering_set_paused(struct steering *steering, bool paused, uint64_t now_ns);

/* Obeys "pause", "resume", "collect LIST" or a command of a capture. False for anything else. */
bool steering_obey(struct steering *steering, const char *command, uint64_t time_ns);
