#include "report/common/models.h"

#include <glib.h>
#include <string.h>

/* A triad reaches 1,000 GB/s on a tile of the Max 1550, 61% of its data sheet. The Max 1100 has the same kind
 * of memory and is given the same share; the others are given 85%. */
const struct gpu_model gpu_models[] = {
    {"Max 1550", {0x0bd4, 0x0bd5, 0x0bd6}, 64, 8, 8, 16, 128, 1600, 1000, 1000},
    {"Max 1100", {0x0bd9, 0x0bda, 0x0bdb}, 56, 8, 8, 16, 128, 1550, 1229, 750},
    {"Arc A770", {0x56a0}, 32, 16, 8, 8, 64, 2400, 560, 476},
    {"Arc B580", {0xe209, 0xe20b}, 20, 8, 8, 16, 128, 2850, 456, 388},
    {"Arc Pro B60", {0xe211}, 20, 8, 8, 16, 128, 2400, 456, 388},
    {"Arc 140V", {0x64a0}, 8, 8, 8, 16, 128, 0, 137, 116},
    {0},
};

static bool has_number(const char *name, const struct gpu_model *model) {
    const char *number = strrchr(model->name, ' ') + 1, *found = name ? strcasestr(name, number) : NULL;
    return found && !g_ascii_isalnum(found[strlen(number)]);
}

const struct gpu_model *gpu_model_find(uint64_t pci_id, const char *name) {
    for (const struct gpu_model *model = gpu_models; model->name; model++) {
        for (size_t i = 0; pci_id && i < G_N_ELEMENTS(model->pci_ids); i++)
            if (model->pci_ids[i] == pci_id)
                return model;
        if (!pci_id && has_number(name, model))
            return model;
    }
    return NULL;
}
