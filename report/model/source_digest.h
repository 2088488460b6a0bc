/* What a source file held when a kernel was built from it. */
#pragma once

#include <stdint.h>

struct source_digest {
    const char *path;
    const char *md5; /* It is the compiler's, in hexadecimal, or else empty. */
    uint64_t hash;   /* Without an MD5, it is the trace_hash() of the file when the program ran. */
    uint64_t is_newer_than_program; /* The file had been changed between the build and the run. */
};
