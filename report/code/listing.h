/* A kernel's stall samples laid over its code: by cause, instruction, source line and loop. One thread. */
#pragma once

#include "report/code/causes.h"

struct listing_options {
    bool disassemble_all;          /* and list every instruction; else only sampled ones, see below */
    bool without_sources;          /* read no source file */
    const char *source_directory;  /* or NULL */
    unsigned disassembled_kernels; /* at least so many, in place of the default below */
};

/* Disassembly takes longer than all the rest, so by default a lister does it for its first kernels only. */
#define LISTER_DISASSEMBLED_KERNELS 10

struct listed_instruction {
    uint64_t offset;
    const char *text;                         /* NULL without disassembly */
    const struct source_line *place;          /* the innermost line, or NULL */
    const struct listed_instruction *awaited; /* for a scoreboard stall, or NULL */
    const struct stall_counts *stalls;
    uint64_t samples;
    const char *kind;        /* what it does, as in code_kind_names; NULL without disassembly */
    unsigned live_registers; /* just after it; 0 without disassembly */
};

/* A line of the user's, with all that was inlined into it from library headers. */
struct listed_line {
    const struct source_line *place;
    char *text; /* without indentation; NULL if the file was not read */
    struct stall_counts stalls;
    uint64_t samples;
    /* The compiler records no caller for some inlined code, so a library's line may stay one. This is then
     * the user's line that comes last before it in the code, or NULL. */
    const struct source_line *after;
};

struct listed_loop {
    uint64_t first_offset, last_offset;
    unsigned depth;
    bool inferred; /* there is no disassembly: this is the range that executes far more than the rest */
    const struct source_line *place; /* the user's line of its backward jump, or NULL */
    struct stall_counts stalls;      /* with those of the loops inside it */
    uint64_t samples;
};

struct listing {
    const struct analysed_variant *variant;
    struct listed_instruction *instructions; /* by offset: the sampled ones, and all that were disassembled */
    size_t instruction_count;
    bool is_whole;           /* the user asked for those without samples too */
    GArray *causes;          /* struct stall_cause, most samples first; NULL without disassembly */
    GArray *lines;           /* struct listed_line, most samples first */
    GArray *loops;           /* struct listed_loop, by offset, each before those inside it */
    GPtrArray *source_files; /* char: the files whose text was read. Whoever shows that text names them. */
    GPtrArray *notes;        /* char: what is missing, and how to get it */

    struct code_model *model; /* never NULL; it owns what the instructions and causes point to */
};

/* Keeps the binaries and source files that kernels share. */
struct lister;

struct lister *lister_new(const struct analysis *analysis, const struct listing_options *options);
void lister_free(struct lister *lister);

/* The variants that have stall samples, most samples first, as `struct analysed_variant`s. `top` limits them
 * unless 0.
 */
GPtrArray *listing_variants(const struct analysis *analysis, unsigned top);

struct listing *listing_new(struct lister *lister, const struct analysed_variant *variant);
void listing_free(struct listing *listing);

/* The text of a line with its indentation, for g_free(), or NULL. Its file joins the listing's source_files.
 */
char *listing_source(struct lister *lister, struct listing *listing, const struct source_line *place);

/* The same without the indentation. */
char *listing_statement(struct lister *lister, struct listing *listing, const struct source_line *place);
