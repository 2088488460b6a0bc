/* The object files of the process, which give meaning to the addresses of call stacks. Any thread. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct dl_phdr_info;

/* A path by which the file of a loaded object can be opened. */
const char *mappings_path_of(const struct dl_phdr_info *object);

/* Writes the definitions of those that are new. Returns how many the process has unloaded so far. */
uint64_t mappings_update(void);

/* Whether code at this address is zeprof's, the loader's or a layer's. After mappings_update(). */
bool mappings_is_tracing_code(uintptr_t address);
