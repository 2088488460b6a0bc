/* What the debug information in a module's SPIR-V says of its source: where each kernel's body is written,
 * and which files the code comes from. Any thread may call these functions, one at a time for a module. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define MD5_DIGITS 32

struct kernel_body {
    uint64_t symbol_hash;
    char *file, *function; /* The function is mangled, where the compiler says so. */
    unsigned line;
};

struct compiled_source {
    char *path;
    char md5[MD5_DIGITS + 1]; /* It is empty unless the compiler recorded one. */
};

/* All zero is a module without debug information. */
struct debug_info {
    struct kernel_body *bodies;
    size_t body_count;
    struct compiled_source *sources; /* These are the user's files, without those of libraries. */
    size_t source_count;
};

/* Whatever there is no memory for is left out. */
void debug_info_read(struct debug_info *info, const uint8_t *binary, size_t size_bytes);
void debug_info_free(struct debug_info *info);

/* Returns NULL if the kernel has no debug information, or none of the user's code is its body. */
const struct kernel_body *debug_info_body(const struct debug_info *info, const char *symbol);
