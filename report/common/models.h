/* What is known of GPU models beyond what their driver tells. Constant data. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Figures are for one tile. Zero is unknown. */
struct gpu_model {
    const char *name;
    uint16_t pci_ids[8];
    unsigned xe_cores, xves_per_core, threads_per_xve, lanes, slm_kib, clock_mhz;
    double memory_gbps;     /* the data sheet's, or a measured figure where the two are far apart */
    double attainable_gbps; /* what a streaming kernel reaches */
    /* Where the maker of the machine chooses the memory, `memory_gbps` is for the fastest kind,
     * `attainable_gbps` for a slow one, and this is what a streaming kernel reaches with the fastest.
     * Otherwise it is zero. */
    double attainable_at_best_gbps;
};

/* Ends with a model that has no name. */
extern const struct gpu_model gpu_models[];

/* By PCI device id, else by a name that holds the model's number, or all of its name if it has no number.
 * NULL if there is none. */
const struct gpu_model *gpu_model_find(uint64_t pci_id, const char *name);
