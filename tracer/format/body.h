/* Which of the functions in a kernel's debug information is its body. The recorder asks this of SPIR-V, and
 * the reader of DWARF. One thread uses a search at a time. */
#pragma once

#include <stdbool.h>

/* The texts are the caller's, and never NULL. */
struct body_function {
    const char *file;
    unsigned line;
    const char *name, *linkage_name;
};

/* All zero starts a search. */
struct body_search {
    struct body_function body; /* Its file is NULL until one is found. */
    bool has_begun, is_final, is_call_operator;
};

/* Takes the kernel's own function first, and then those that it calls, each after its callers. The body is
 * the kernel's own function if the user wrote it. For SYCL, which generates that function, it is the first
 * lambda or functor of the user's. */
void body_search_add(struct body_search *search, const struct body_function *function);
