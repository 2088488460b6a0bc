#include "tracer/base/state.h"

#include "tracer/base/pause.h"

#include <string.h>
#include <sys/param.h>

#define STEP_BYTES 256

struct base_inherited base_inherited;

void state_clear(void *state, size_t size_bytes) {
    static const char zeros[STEP_BYTES];
    for (size_t offset = 0; offset < size_bytes; offset += STEP_BYTES) {
        char *part = (char *)state + offset;
        const size_t part_bytes = MIN(STEP_BYTES, size_bytes - offset);
        if (memcmp(part, zeros, part_bytes) != 0)
            memset(part, 0, part_bytes);
    }
}
