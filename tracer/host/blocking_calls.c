#include "tracer/host/blocking_calls.h"

#include "tracer/host/sites.h"
#include "tracer/writer/trace.h"

#include <dlfcn.h>

void blocking_calls_collect(bool wanted) {
    if (wanted && !host_state.blocking_calls.are_wanted &&
        !dlsym(RTLD_DEFAULT, "zeprof_blocking_calls_are_wrapped")) {
        dlerror(); /* The program must not find the failure of our look-up. */
        trace_note(
            "time in MPI is not collected: the program was started without libzeprof-mpi.so\n"
            "  to collect it: start the program with zeprof record --collect +mpi, or add that library to "
            "LD_PRELOAD");
        wanted = false;
    }
    host_state.blocking_calls.are_wanted = wanted;
}

uint64_t blocking_calls_begin(void) {
    return atomic_load_explicit(&host_state.blocking_calls.are_wanted, memory_order_relaxed) ? trace_now_ns()
                                                                                             : 0;
}

void blocking_calls_end(unsigned number, const char *name, uint64_t start_ns) {
    const uint64_t end_ns = trace_now_ns(), id = FUNCTION_COUNT + 1 + number;
    if (number >= BLOCKING_FUNCTIONS_MAX || !host_state.blocking_calls.are_wanted)
        return;
    _Atomic bool *is_defined = &host_state.blocking_calls.is_defined[number];
    if (!atomic_load_explicit(is_defined, memory_order_relaxed) && !atomic_exchange(is_defined, true))
        trace_define_function(&(struct trace_function){.id = id, .name = name});
    sites_record(TRACE_ACTIVITY_MPI, id, start_ns, end_ns);
}
