/* Intel's disassembler, IGA, loaded at run time because most machines that read traces lack it. One thread.
 */
#pragma once

#include "tracer/format/format.h"

#include <glib.h>

/* Names the library, in place of the usual search. */
#define IGA_LIBRARY_VARIABLE "ZEPROF_IGA"

#define IGA_NO_TARGET UINT32_MAX

struct iga_instruction {
    uint32_t offset;
    uint32_t target; /* the offset that it may jump to, or IGA_NO_TARGET; a call is no jump */
    char *text;      /* in IGA's syntax, without its padding */
};

/* NULL if the library loads; else a sentence that names cause and remedy. */
const char *iga_failure(void);

/* The kernel's `struct iga_instruction`s in order. NULL if it cannot be decoded: `*why` is then a sentence
 * that names cause and remedy, for g_free(). */
GArray *iga_disassemble(struct trace_bytes code, uint32_t ip_version, char **why);

/* The instruction's operation in its text, past any predicate: "send.ugm (32|M0) r7 ...". */
const char *iga_operation(const char *text);
