/* Every kernel that has been launched, one per symbol and binary. Any thread may call these functions. */
#pragma once

#include "tracer/format/debug_info.h"
#include "tracer/kernels/kernels.h"
#include "tracer/kernels/shapes.h"

#include <stdatomic.h>

struct variant {
    struct kernel kernel; /* all zeros for a kernel that is not measured */
    struct shape_table shapes;
    _Atomic bool timed_once;
    _Atomic bool was_appended, is_overtaken; /* its history, for launches/overlap.h */
    _Atomic uint32_t polling_launches;       /* it counts up to 2, for launches/method.h */
    bool prints;                             /* it may call printf */
    bool polls;                              /* it may wait for another kernel: see polling.h */
    bool has_binary;
    _Atomic bool has_place; /* The trace has its body, or the stack of its first launch. */
    UT_hash_handle hh;
    uint64_t code_hash; /* with `symbol`, the key */
    char symbol[];
};

/* Before the first launch. Warns about a pattern that is not one, and ignores it. */
void variants_set_filters(const char *kernel_pattern, const char *exclude_pattern);

/* Whether a kernel passes --kernel and --exclude. Its code hash is slow to get, and is looked at only if
 * variants_filters_need_code(). */
bool variants_measure(const char *symbol, uint64_t code_hash, const struct kernel_body *body);
bool variants_filters_need_code(void);

/* Finds or adds the variant, and defines it if it is new or has gained its binary. `facts` needs no id.
 * `traits` has bits of enum kernel_trait. `body` may be NULL. Returns NULL if there is no memory or no id
 * left. */
struct variant *variant_intern(const struct trace_kernel *facts, unsigned traits,
                               const struct kernel_body *body);

/* Call this inside a launch, with no lock held. If the trace has no place for the variant yet, it gets the
 * calling thread's stack. */
void variant_define_place(struct variant *variant);
