/* The steps of code_model_analyse(), in their order. */
#pragma once

#include "report/code/code_model.h"

/* What a binary says about the functions of one kernel. Offsets are those of the model. */
struct linked_code {
    GArray *instructions; /* struct iga_instruction */
    GArray *functions;    /* struct zebin_function */
    GArray *references;   /* struct zebin_reference */
};

/* Decodes the kernel and the shared functions that it needs. Without instructions, `*why` says why. */
struct linked_code calls_link(const struct variant_code *code, const struct stall_site *sites,
                              size_t site_count, char **why);

/* Fills the model's functions. */
void calls_find(struct code_model *model, const struct linked_code *linked);

/* Each fills its part of the model's facts. */
void emulation_find(struct code_model *model);
void addresses_find(struct code_model *model);
