/* Traces stall samples from the instructions that wait back to what they wait for. One thread. */
#pragma once

#include "report/code/kinds.h"

#define CAUSE_LINKS_MAX 4

enum link_relation {
    LINK_ADDRESS, /* The address of the one before comes from this load. */
    LINK_OPERAND, /* An operand of the one before comes from this arithmetic. */
    LINK_CALLER,  /* This calls the function that holds the cause. */
};

struct cause_link {
    uint32_t instruction;
    enum link_relation relation;
};

/* A cause is all instructions of one kind on one line of the user's. Without lines, it is one message, or all
 * other instructions of a kind in one loop. */
struct stall_cause {
    uint32_t instruction; /* It has the most samples of them, or is FLOW_NONE for samples outside the code. */
    enum code_kind kind;
    char *description;               /* "load, gathered, 4 B a lane" */
    struct place place;              /* It is a library's line only if the compiler recorded no caller. */
    const struct source_line *line;  /* It is the same line, or NULL. */
    const struct source_line *after; /* For a library's line, it is code_user_line_before(). */
    struct stall_counts stalls;
    uint64_t samples;
    bool is_carried; /* It depends on its own result of the previous iteration. */
    unsigned link_count;
    struct cause_link chain[CAUSE_LINKS_MAX];
};

/* Returns `struct stall_cause`s, most samples first, which add up to all the samples that are not Active. The
 * model must have been analysed, and must outlive them. If `awaited` is not NULL, it gets the likeliest
 * producer of each instruction that has SbidStall samples, and FLOW_NONE for the others. */
GArray *causes_find(const struct code_model *model, const struct stall_site *sites, size_t site_count,
                    uint32_t *awaited);

/* Returns such words as "pointer chase: address from the load at", which the link's place follows. Free them
 * with g_free(). */
char *cause_link_words(const struct code_model *model, const struct stall_cause *cause, unsigned link);

/* Returns "app.cpp:87", or the offset and any function where there is no line. Free it with g_free(). */
char *code_where(const struct code_model *model, uint32_t instruction);
