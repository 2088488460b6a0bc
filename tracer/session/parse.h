/* The values that options and variables hold, read the same way in every locale. Any thread. Each function
 * returns false, and leaves its result alone, unless the whole text is valid. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* How a message ends: "'x' is not " ... */
#define PARSE_TIME_EXPECTED "a time such as 500us, 2ms or 1.5s (units: ns, us, ms, s, m, h)"
#define PARSE_SIZE_EXPECTED "a size such as 512M or 4G (units: K, M, G, T)"
#define PARSE_FEATURES_EXPECTED \
    "a list of timing, query, stream, stalls, telemetry, api, memory, stacks, sites, mpi or all"
#define PARSE_RANKS_EXPECTED "a list of ranks such as 0,4-7"

bool parse_count(const char *text, uint64_t *count);

/* A unit is required, except for 0. */
bool parse_time_ns(const char *text, uint64_t *time_ns);

/* Units are powers of 1024. */
bool parse_size_bytes(const char *text, uint64_t *size_bytes);

/* 1, true, yes or on; 0, false, no or off. */
bool parse_flag(const char *text, bool *flag);

/* "api,stalls" replaces the enum trace_feature bits in `*features`; "+api,-stalls" edits them. */
bool parse_features(const char *text, unsigned *features);

/* Whether a list such as "0,4-7" holds `rank`. */
bool parse_ranks(const char *text, uint64_t rank, bool *listed);

/* The name of one enum trace_feature bit; NULL past the last. */
const char *feature_name(unsigned feature);
