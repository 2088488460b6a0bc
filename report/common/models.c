#include "report/common/models.h"

#include <glib.h>
#include <string.h>

/* A triad reaches 1,000 GB/s on a tile of the Max 1550, 61% of its data sheet. The Max 1100 has the same kind
 * of memory and is given the same share; the others are given 85%. docs/diagnosis.md has the source of each
 * peak. The rows for Panther Lake and Meteor Lake have the size of their largest GPU. */
const struct gpu_model gpu_models[] = {
    {"Max 1550", {0x0bd4, 0x0bd5, 0x0bd6}, 64, 8, 8, 16, 128, 1600, 1000, 1000},
    {"Max 1100", {0x0bd9, 0x0bda, 0x0bdb}, 56, 8, 8, 16, 128, 1550, 1229, 750},
    {"Arc A770", {0x56a0}, 32, 16, 8, 8, 64, 2400, 560, 476},
    {"Arc B580", {0xe209, 0xe20b}, 20, 8, 8, 16, 128, 2850, 456, 388},
    {"Arc B570", {0xe20c}, 18, 8, 8, 16, 128, 2750, 380, 323},
    {"Arc Pro B60", {0xe211}, 20, 8, 8, 16, 128, 2400, 456, 388},
    {"Arc 140V", {0x64a0}, 8, 8, 8, 16, 128, 0, 137, 116},
    {"Arc B390", {0xb080, 0xb082}, 12, 8, 10, 16, 128, 2500, 154, 102, 131},
    {"Arc B370", {0xb081, 0xb083}, 10, 8, 10, 16, 128, 0, 154, 102, 131},
    {"Panther Lake",
     {0xb084, 0xb085, 0xb086, 0xb087, 0xb08f, 0xb090, 0xb0a0, 0xb0b0},
     12,
     8,
     10,
     16,
     128,
     0,
     154,
     87,
     131},
    {"Meteor Lake", {0x7d40, 0x7d45, 0x7d55, 0x7dd5}, 8, 16, 8, 8, 64, 0, 120, 76, 102},
    {0},
};

static bool has_number(const char *name, const struct gpu_model *model) {
    const char *number = strpbrk(model->name, "0123456789") ? strrchr(model->name, ' ') + 1 : model->name;
    const char *found = name ? strcasestr(name, number) : NULL;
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
