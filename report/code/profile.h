/* What `zeprof code` says about one kernel, from its binary alone. All counts are of instructions in the
 * code, and not of their executions. One thread. */
#pragma once

#include "report/code/kinds.h"

/* clang-format off */
#define MIX_CLASSES(X) \
    X(FLOAT, "float") X(FP64, "fp64") X(INTEGER, "integer") X(MOVE, "move") X(MATH, "math") X(XMX, "xmx") \
    X(LOAD, "load") X(STORE, "store") X(ATOMIC, "atomic") X(SPILL, "spill") X(BARRIER, "barrier") \
    X(BRANCH, "branch") X(OTHER, "other")
/* clang-format on */

#define MIX_CONSTANT(constant, name) MIX_##constant,
enum mix_class {
    MIX_CLASSES(MIX_CONSTANT) MIX_COUNT
};
extern const char *const mix_class_names[MIX_COUNT];

/* It sums up a kernel, a function, or a loop with those inside it. */
struct code_totals {
    uint32_t instructions;
    uint32_t mix[MIX_COUNT]; /* They add up to `instructions`. */
    uint32_t emulated;       /* So many of them stand in for a division or an FP64 operation. */
    uint32_t peak_live_registers;
    uint32_t peak; /* It is the first instruction that has so many. */
};

struct profiled_loop {
    const struct flow_loop *loop;
    unsigned depth; /* It is 0 for an outermost loop, and counts those around the calls of its function. */
    struct place place; /* It has the first line of the loop's source. */
    unsigned last_line;
    struct code_totals totals;
};

struct spill_site {
    uint32_t instruction; /* It is the first of them. */
    struct place place;
    uint32_t stores, loads;
    unsigned loop_depth; /* It is 0 outside all loops. */
};

struct code_profile {
    char *id;                 /* It is that of the variant, without the @. */
    char *name, *symbol;      /* Like the label, they are users' text, and not yet safe to print. */
    char *label;              /* It is NULL for a kernel that belongs to no trace. */
    struct code_model *model; /* It is never NULL. With a `failure`, the rest is empty. */
    struct place place;
    struct code_totals totals;     /* It includes the functions that the kernel calls. */
    struct profiled_loop *loops;   /* It has one for each loop of the model's flow. */
    struct code_totals *functions; /* It has one for each function of the model's flow. */
    GArray *messages;              /* It has each instruction that goes to memory, as uint32_t. */
    GArray *spills;                /* It has `struct spill_site`s, deepest first, and then largest. */
    GPtrArray *findings;           /* It has `struct finding`s, which have no gain. */
};

/* Neither returns NULL. The result does not refer to its arguments. */
struct code_profile *code_profile_of_variant(struct modules *modules, const struct analysed_variant *variant);
struct code_profile *code_profile_of_kernel(struct zebin *zebin, const char *symbol);
/* Returns where a kernel's body is written, or an unknown place. */
struct place code_body_place(struct zebin *zebin, const char *symbol);

void code_profile_free(struct code_profile *profile);

/* Returns "app.cpp:84-97", or the loop's offsets where it has no lines. Free it with g_free(). */
char *profiled_loop_text(const struct code_profile *profile, const struct profiled_loop *loop);
