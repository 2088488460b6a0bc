#include "tracer/format/symbol.h"

#include "tracer/format/file.h"

#include <stdio.h>
#include <string.h>

uint64_t trace_symbol_id(const char *symbol) {
    int prefix_bytes = 0;
    (void)sscanf(symbol, "__omp_offloading_%*[0-9a-f]_%*[0-9a-f]_%n", &prefix_bytes);
    return trace_hash(symbol + prefix_bytes, strlen(symbol + prefix_bytes));
}
