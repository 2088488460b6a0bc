/* `zeprof code` in each format, and what other views borrow from it. One thread. */
#pragma once

#include "report/code/causes.h"
#include "report/code/profile.h"
#include "report/code/sources.h"

#include <jansson.h>
#include <stdio.h>

struct code_options {
    bool with_instructions;
    bool without_sources;
    const char *source_directory; /* It may be NULL. */
    unsigned top;                 /* It limits the rows of each text table, and 0 is the default. */
    struct source_history source_history;
};

/* A writer takes one kernel at a time, so memory does not grow with their number. */
struct code_text;
struct code_text *code_text_new(FILE *out, const struct code_options *options);
void code_text_title(struct code_text *text, const char *input, uint32_t ip_version);
void code_text_kernel(struct code_text *text, const struct code_profile *profile);
/* It writes the notes, and frees the writer. `left_out` counts the kernels that --top hides. */
void code_text_finish(struct code_text *text, unsigned left_out);

/* It writes one element of "kernels", which docs/commands/code.md describes. `input` names its file. */
void code_json_kernel(FILE *out, const struct code_profile *profile, const char *input,
                      bool with_instructions);

/* Each returns a new reference. The first is such an element without its input and its instructions. The
 * second is a kernel's "causes" in `zeprof stalls`, or null if `causes` is NULL. */
json_t *json_of_code(const struct code_profile *profile);
json_t *json_of_causes(const struct analysis *analysis, const struct code_model *model, const GArray *causes);

/* Returns "Xe-HPC", "Xe2" and so on, or NULL. */
const char *code_architecture(uint32_t ip_version);
