#include "report/diagnosis/advice.h"

#include "report/model/figures.h"

#include <math.h>
#include <string.h>

#define USUAL_REGISTERS 128
#define LARGE_REGISTERS 256
#define WIDEST_SIMD 32
#define GROUP_ITEMS_MAX 1024
#define GROUP_THREADS_MAX 64
/* A launch with this many times the threads that the GPU holds has enough groups. */
#define ENOUGH_WAVES 4
/* GPUs before Xe-HPG have seven threads on an XVE, and only one size of register file. */
#define OLD_THREADS_PER_XVE 7

/* The binary that has most of the kernel's time. A finding of spills may be about another. */
static const struct trace_kernel *binary_of(const struct facts *facts) {
    return &((const struct analysed_variant *)facts->kernel->variants->pdata[0])->properties;
}

static bool is_set(uint64_t property) {
    return property && property != TRACE_UNKNOWN;
}

static const struct trace_kernel *spilling_binary(const struct facts *facts) {
    EACH (const struct analysed_variant, variant, facts->kernel->variants)
        if (is_set(variant->properties.spill_bytes))
            return &variant->properties;
    return binary_of(facts);
}

static bool spills(const struct facts *facts) {
    return is_set(binary_of(facts)->spill_bytes);
}

static bool can_narrow(const struct facts *facts) {
    uint64_t simd = spilling_binary(facts)->simd;
    return is_set(simd) && (simd == WIDEST_SIMD || (double)simd > facts->limits.peaks.lanes);
}

static bool can_add_registers(const struct facts *facts) {
    uint64_t registers = spilling_binary(facts)->registers;
    return is_set(registers) && registers < LARGE_REGISTERS &&
           facts->limits.peaks.threads_per_xve != OLD_THREADS_PER_XVE;
}

static bool has_many_registers(const struct facts *facts) {
    return is_set(binary_of(facts)->registers) && binary_of(facts)->registers > USUAL_REGISTERS;
}

static bool can_shed_registers(const struct facts *facts) {
    return has_many_registers(facts) && !spills(facts);
}

static bool needs_its_registers(const struct facts *facts) {
    return has_many_registers(facts) && spills(facts);
}

static bool may_have_many_registers(const struct facts *facts) {
    return !is_set(binary_of(facts)->registers) || has_many_registers(facts);
}

static uint64_t slm_bytes(const struct facts *facts) {
    const struct analysed_shape *shape = facts->limits.shape;
    return shape && shape->slm_bytes != TRACE_UNKNOWN ? shape->slm_bytes : binary_of(facts)->slm_bytes;
}

static bool uses_slm(const struct facts *facts) {
    return is_set(slm_bytes(facts)) || rate_of(facts->stats, KNOWN_SLM_READ_BYTES) > 0;
}

static bool may_use_slm(const struct facts *facts) {
    return slm_bytes(facts) != 0;
}

static bool uses_xmx(const struct facts *facts) {
    return figure_of(facts->stats, FIGURE_XMX).value >= 1;
}

/* The integrated GPUs with narrow XVEs, such as Meteor Lake's, have no XMX. */
static bool can_add_xmx(const struct facts *facts) {
    const struct trace_device *device =
        &((const struct analysed_variant *)facts->kernel->variants->pdata[0])->device->properties;
    return !uses_xmx(facts) && !(device->integrated && device->simd_width == 8);
}

static bool is_tiled(const struct facts *facts) {
    return uses_slm(facts) || uses_xmx(facts);
}

static bool uses_halves(const struct facts *facts) {
    return rate_of(facts->stats, KNOWN_FP16_SLOTS) >
           rate_of(facts->stats, KNOWN_FP32_SLOTS) + fmax(rate_of(facts->stats, KNOWN_FP64_SLOTS), 0);
}

static uint64_t group_items(const struct facts *facts) {
    const struct analysed_shape *shape = facts->limits.shape;
    return shape ? shape->local[0] * shape->local[1] * shape->local[2] : 0;
}

static bool has_tiny_groups(const struct facts *facts) {
    return facts->limits.occupancy.threads_per_group <= 2;
}

static bool has_largest_groups(const struct facts *facts) {
    return 2 * group_items(facts) > GROUP_ITEMS_MAX ||
           2 * facts->limits.occupancy.threads_per_group > GROUP_THREADS_MAX;
}

static bool has_round_groups(const struct facts *facts) {
    return __builtin_popcountll(group_items(facts)) == 1;
}

static bool has_enough_groups(const struct facts *facts) {
    const struct limits *limits = &facts->limits;
    return limits->occupancy.groups * limits->occupancy.threads_per_group >=
           ENOUGH_WAVES * limits->peaks.xves * limits->peaks.threads_per_xve;
}

static bool has_stall_samples(const struct facts *facts) {
    return facts->analysis->features & TRACE_FEATURE_STALLS;
}

static bool copies_pageable(const struct facts *facts) {
    EACH (const struct transfer, transfer, facts->analysis->transfers)
        if (transfer->pageable)
            return true;
    return false;
}

/* Only the last is for the run. */
static const struct {
    const char *name;
    bool (*holds)(const struct facts *facts);
} conditions[] = {
    {"spills", spills},
    {"can-narrow", can_narrow},
    {"can-add-registers", can_add_registers},
    {"many-registers", has_many_registers},
    {"can-shed-registers", can_shed_registers},
    {"needs-its-registers", needs_its_registers},
    {"maybe-many-registers", may_have_many_registers},
    {"uses-slm", uses_slm},
    {"maybe-slm", may_use_slm},
    {"can-add-xmx", can_add_xmx},
    {"tiled", is_tiled},
    {"uses-halves", uses_halves},
    {"tiny-groups", has_tiny_groups},
    {"largest-groups", has_largest_groups},
    {"round-groups", has_round_groups},
    {"enough-groups", has_enough_groups},
    {"stall-samples", has_stall_samples},
    {"copies-pageable", copies_pageable},
};

static bool holds(const struct facts *facts, const char *name) {
    for (size_t i = 0; i < G_N_ELEMENTS(conditions); i++)
        if (g_str_equal(conditions[i].name, name))
            return conditions[i].holds(facts);
    g_error("advice has the unknown condition '%s'", name);
}

char *advice_fit(const struct facts *facts, const char *advice) {
    GString *text = g_string_new(NULL);
    for (const char *open; (open = strchr(advice, '{')); advice = strchr(open, '}') + 1) {
        const char *name = open + 1 + (open[1] == '!'), *part = strchr(name, ':') + 1;
        g_autofree char *condition = g_strndup(name, (size_t)(part - 1 - name));
        g_string_append_len(text, advice, open - advice);
        if (holds(facts, condition) != (open[1] == '!'))
            g_string_append_len(text, part, (gssize)strcspn(part, "}"));
    }
    return g_string_free(g_string_append(text, advice), false);
}
