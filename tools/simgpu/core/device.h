/* This driver's cards, and the device handles by which a program sees a card or one of its tiles. They are
 * made at start-up and last for ever. */
#pragma once

#include "tools/simgpu/base/clock.h"
#include "tools/simgpu/base/object.h"

struct device {
    struct object object;
    struct card *card;
    uint32_t first_tile, tile_count;
    bool is_subdevice;
    atomic_int submitters; /* see SUBMITTING */
};

struct card {
    uint32_t number; /* across drivers */
    const struct card_settings *settings;
    const struct product *product;
    struct device_clock clock;
    _Atomic unsigned clock_readings; /* that have ended */
    ze_pci_address_ext_t pci;
    uint32_t compute_engines; /* of each tile */
    uint32_t visible_tiles;   /* a bit for each that the affinity mask leaves */
    bool is_flat;
    struct device *whole;
    struct device *tiles[MAX_TILES]; /* with one tile, tiles[0] is `whole` */
};

extern const struct object_type device_type;
extern GPtrArray *all_cards;       /* struct card */
extern GPtrArray *visible_devices; /* what zeDeviceGet gives */

void devices_create(void);

/* The machine's number for the device's `index`th tile. */
static inline uint32_t device_tile(const struct device *device, uint32_t index) {
    return device->card->number * MAX_TILES + device->first_tile + index;
}

/* The tile as the ledger names it. */
static inline int device_ledger_tile(const struct device *device) {
    return device->tile_count > 1 ? -1 : (int)device->first_tile;
}

/* Fills all but stype and pNext. */
void device_describe(const struct device *device, ze_device_properties_t *properties);
ze_pci_speed_ext_t device_link(const struct device *device);

uint32_t device_engine_groups(const struct device *device);
uint32_t device_engines(const struct device *device, uint32_t ordinal);
