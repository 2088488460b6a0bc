/* What a kernel's disassembly says about its loops and its scoreboard waits. One thread. */
#pragma once

#include "report/code/iga.h"

#define FLOW_NONE UINT32_MAX
/* Further loops of a kernel are taken for straight code. */
#define FLOW_MAX_LOOPS 4096

/* Instructions are named by their index in the disassembly. */
struct flow_loop {
    uint32_t first, last;
    uint32_t parent; /* the loop around it, or FLOW_NONE */
    unsigned depth;  /* 0 for an outermost loop */
};

struct flow;

/* `instructions` are `struct iga_instruction`s, and must outlive the flow. */
struct flow *flow_analyse(const GArray *instructions);
void flow_free(struct flow *flow);

/* The `struct flow_loop`s in the order of the code, each before those inside it. */
const GArray *flow_loops(const struct flow *flow);

/* The instruction whose completion this one waits for, or FLOW_NONE. */
uint32_t flow_awaited(const struct flow *flow, uint32_t instruction);

/* What an awaited instruction does: "load", "SLM store", "spill reload", "XMX" and so on. */
const char *flow_kind(const char *text);
