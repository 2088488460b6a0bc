#include "preload/blocking.h"

#include "preload/interpose.h"
#include "tracer/session/run.h"

EXPORTED uint64_t zeprof_blocking_call_begin(void) {
    return run_begin_blocking_call();
}

EXPORTED void zeprof_blocking_call_end(unsigned number, const char *name, uint64_t start_ns) {
    run_end_blocking_call(number, name, start_ns);
}
