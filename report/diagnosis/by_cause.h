/* Gives a kernel's findings their place, their gain and their advice from the causes of its stalls. One
 * thread. */
#pragma once

#include "report/diagnosis/checks.h"

/* It reads a kernel's code only when one of that kernel's findings asks for it. */
struct cause_reader;

struct cause_reader *cause_reader_new(const struct analysis *analysis);
void cause_reader_free(struct cause_reader *reader);

struct cause_verdict {
    double gain_share;  /* It is the share of the kernel's time, or NaN if the causes do not say. */
    const char *advice; /* It is NULL if the rule's own advice stands. */
};

/* It adds to a verdict about a kernel what that kernel's code says, if its binary can be disassembled. */
struct cause_verdict cause_reader_explain(struct cause_reader *reader, const struct facts *facts,
                                          const char *rule, struct check_result *verdict);
