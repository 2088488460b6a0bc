/* What is known of GPU models beyond what their driver tells. Constant data. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Figures are for one tile. Zero is unknown. */
struct gpu_model {
    const char *name;
    uint16_t pci_ids[3];
    unsigned xe_cores, xves_per_core, threads_per_xve, lanes, slm_kib, clock_mhz;
    double memory_gbps;     /* the data sheet's, or a measured figure where the two are far apart */
    double attainable_gbps; /* what a streaming kernel reaches */
};

/* Ends with a model that has no name. */
extern const struct gpu_model gpu_models[];

/* By PCI device id, else by a name that holds the model's number. NULL if there is none. */
const struct gpu_model *gpu_model_find(uint64_t pci_id, const char *name);
