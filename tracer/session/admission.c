#include "tracer/session/admission.h"

#include "tracer/writer/trace.h"

#include <signal.h>
#include <string.h>

static bool claim_for(struct run_ticket *ticket, const struct output_dir_request *request) {
    static struct output_dir output_dir;
    if (!output_dir_claim(request, &output_dir)) {
        trace_warn("the program runs unprofiled: %s", output_dir.problem);
        return false;
    }
    if (*output_dir.problem)
        trace_warn("%s", output_dir.problem);
    memcpy(ticket->path, output_dir.path, sizeof ticket->path);
    ticket->pass = (int)output_dir.pass;
    ticket->launch = output_dir.launch;
    ticket->program_pid = 0;
    return true;
}

static bool claim_first(struct run_ticket *ticket, const struct settings *settings, const struct rank *rank) {
    struct rank left_out = {
        .world = ticket->slot, .local = TRACE_UNKNOWN, .world_size = TRACE_UNKNOWN, .job = ticket->launch};
    return claim_for(ticket,
                     &(struct output_dir_request){.settings = settings,
                                                  .base = ticket->path,
                                                  .origin = ticket->origin,
                                                  .rank = ticket->slot == TRACE_UNKNOWN ? rank : &left_out});
}

/* Another run may have taken the name meanwhile, and is left alone. */
static bool claim_again(struct run_ticket *ticket) {
    struct settings same_place = {.output = ticket->path};
    struct rank alone = rank_none();
    return claim_for(ticket, &(struct output_dir_request){.settings = &same_place,
                                                          .base = ticket->path,
                                                          .origin = ticket->launch,
                                                          .rank = &alone,
                                                          .is_under_way = true});
}

bool admission_is_late(const struct run_ticket *ticket) {
    return ticket->program_pid > 0 && kill(ticket->program_pid, 0) != 0;
}

bool admission_begin(struct run_ticket *ticket, const struct settings *settings, const struct rank *rank,
                     struct reservation *reservation) {
    *reservation = (struct reservation){0};
    if (ticket->pass == ENVIRONMENT_UNCLAIMED)
        return claim_first(ticket, settings, rank);
    /* While zeprof runs, only the user can have removed the directory. */
    if (!ticket->program_pid ||
        output_dir_reserve(ticket->path, ticket->launch, (unsigned)ticket->pass, reservation) ||
        !admission_is_late(ticket))
        return true;
    output_dir_end_reservation(ticket->path, reservation);
    *reservation = (struct reservation){0};
    return claim_again(ticket);
}
