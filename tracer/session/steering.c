#include "tracer/session/steering.h"

#include "tracer/format/format.h"
#include "tracer/session/parse.h"

#include <string.h>

static void change(struct steering *steering, bool paused, uint64_t now_ns) {
    steering->paused = paused;
    steering->resume_at_ns = steering->capture_end_ns = STEERING_NEVER;
    if (!paused && steering->duration_ns) {
        steering->pause_at_ns = now_ns + steering->duration_ns;
        steering->duration_ns = 0;
    }
}

struct steering steering_start(const struct settings *settings, uint64_t run_start_ns) {
    struct steering steering = {
        .features = settings->collect, .pause_at_ns = STEERING_NEVER, .duration_ns = settings->duration_ns};
    change(&steering, settings->start_paused || settings->delay_ns, run_start_ns);
    if (settings->delay_ns)
        steering.resume_at_ns = run_start_ns + settings->delay_ns;
    return steering;
}

void steering_advance(struct steering *steering, uint64_t now_ns) {
    if (steering->resume_at_ns <= now_ns)
        change(steering, false, steering->resume_at_ns);
    if (steering->capture_end_ns <= now_ns)
        change(steering, true, steering->capture_end_ns);
    if (steering->pause_at_ns <= now_ns) {
        steering->paused = true;
        steering->pause_at_ns = STEERING_NEVER;
    }
}

uint64_t steering_next_change_ns(const struct steering *steering) {
    uint64_t pause_ns =
        steering->capture_end_ns < steering->pause_at_ns ? steering->capture_end_ns : steering->pause_at_ns;
    return steering->resume_at_ns < pause_ns ? steering->resume_at_ns : pause_ns;
}

void steering_set_paused(struct steering *steering, bool paused, uint64_t now_ns) {
    steering_advance(steering, now_ns);
    change(steering, paused, now_ns);
}

bool steering_obey(struct steering *steering, const char *command, uint64_t time_ns) {
    static const char collect[] = "collect ", capture[] = STEERING_CAPTURE " ";
    uint64_t limit_ns;
    if (strncmp(command, capture, strlen(capture)) == 0 &&
        parse_count(command + strlen(capture), &limit_ns)) {
        steering_set_paused(steering, false, time_ns);
        steering->capture_end_ns = limit_ns < STEERING_NEVER - time_ns ? time_ns + limit_ns : STEERING_NEVER;
        return true;
    }
    bool pause = strcmp(command, "pause") == 0 || strcmp(command, STEERING_CAPTURE_END) == 0;
    if (pause || strcmp(command, "resume") == 0) {
        steering_set_paused(steering, pause, time_ns);
        return true;
    }
    if (strncmp(command, collect, strlen(collect)) != 0 ||
        !parse_features(command + strlen(collect), &steering->features))
        return false;
    steering->features |= TRACE_FEATURE_TIMING;
    return true;
}
