#include "tracer/format/result.h"

#include <stddef.h>

#define NAME_RESULT(name, code) \
    case code:                  \
        return #name;

const char *trace_result_name(uint64_t result) {
    switch (result) {
        TRACE_RESULTS(NAME_RESULT)
    default:
        return NULL;
    }
}
