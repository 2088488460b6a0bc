#include "tools/simgpu/core/device.h"

#include "tools/simgpu/base/ledger.h"
#include "tools/simgpu/base/machine.h"

const struct object_type device_type = {"device", sizeof(struct device)};

GPtrArray *all_cards, *visible_devices;

static struct device *create_device(struct card *card, uint32_t first_tile, uint32_t tile_count) {
    struct device *device = object_create(&device_type);
    device->card = card;
    device->first_tile = first_tile;
    device->tile_count = tile_count;
    return device;
}

/* ZEX_NUMBER_OF_CCS is a number, or on PVC a list of CARD:NUMBER. */
static uint32_t count_compute_engines(const struct card *card) {
    g_auto(GStrv) items = g_strsplit(g_getenv("ZEX_NUMBER_OF_CCS") ?: "", ",", -1);
    g_autofree char *prefix = card->product->xe2 ? g_strdup("") : g_strdup_printf("%u:", card->number);
    for (char **item = items; *item; item++)
        if (g_str_has_prefix(*item, prefix))
            return CLAMP(strtoul(*item + strlen(prefix), NULL, 10), 1, 4);
    return 1;
}

static struct card *create_card(uint32_t number) {
    struct card *card = g_new0(struct card, 1);
    card->number = number;
    card->settings = &sim.scenario->cards[number];
    card->product = &products[card->settings->product];
    card->clock = clock_create(card->settings, machine_epoch_ns());
    card->pci.domain =
        card->settings->pci_domain == UINT32_MAX ? machine_pci_domain() : card->settings->pci_domain;
    card->pci.bus = 0x18 + 0x10 * number;
    card->compute_engines = count_compute_engines(card);
    uint32_t tile_count = card->settings->tiles;
    card->whole = create_device(card, 0, tile_count);
    for (uint32_t tile = 0; tile < tile_count; tile++)
        card->tiles[tile] = tile_count == 1 ? card->whole : create_device(card, tile, 1);
    return card;
}

static void write_to_ledger(const struct device *device) {
    ze_device_properties_t properties = {0};
    device_describe(device, &properties);
    g_autoptr(GString) uuid = g_string_new(NULL);
    for (size_t i = 0; i < sizeof properties.uuid.id; i++)
        g_string_append_printf(uuid, "%02x", properties.uuid.id[i]);
    const struct card *card = device->card;
    ledger_write("device", json_pack("{si si ss ss so si}", "device", card->number, "tile",
                                     device->first_tile, "name", properties.name, "uuid", uuid->str, "pci",
                                     json_sprintf("%04x:%02x:00.0", card->pci.domain, card->pci.bus),
                                     "clock_hz", card->settings->clock_hz));
}

/* Whether ZE_AFFINITY_MASK has the item `index` or, with a tile of 0 or more, `index.tile`. */
static bool mask_has(uint32_t index, int tile) {
    const char *mask = g_getenv("ZE_AFFINITY_MASK");
    if (!mask || !*mask || g_str_equal(mask, "default"))
        return true;
    g_auto(GStrv) items = g_strsplit(mask, ",", -1);
    g_autofree char *item = tile < 0 ? g_strdup_printf("%u", index) : g_strdup_printf("%u.%d", index, tile);
    return g_strv_contains((const char *const *)items, item);
}

static void expose_composite(struct card *card, uint32_t index) {
    uint32_t chosen = 0, last = 0, tile_count = card->settings->tiles;
    for (uint32_t tile = 0; tile < tile_count; tile++) {
        if (mask_has(index, -1) || mask_has(index, (int)tile)) {
            chosen++;
            last = tile;
            card->visible_tiles |= 1U << tile;
        }
    }
    if (chosen)
        g_ptr_array_add(visible_devices, chosen == tile_count ? card->whole : card->tiles[last]);
    for (uint32_t tile = 0; chosen > 1 && tile < tile_count; tile++)
        card->tiles[tile]->is_subdevice = true;
}

void devices_create(void) {
    uint32_t count = sim.scenario->cards[0].count, flat_index = 0;
    const char *hierarchy = g_getenv("ZE_FLAT_DEVICE_HIERARCHY");
    if (!hierarchy || !*hierarchy)
        hierarchy = sim.scenario->cards[0].product == PRODUCT_PVC ? "FLAT" : "COMPOSITE";
    all_cards = g_ptr_array_new();
    visible_devices = g_ptr_array_new();
    for (uint32_t i = 0; i < count; i++) {
        struct card *card = create_card(driver_number * count + i);
        card->is_flat = g_str_equal(hierarchy, "FLAT");
        g_ptr_array_add(all_cards, card);
        for (uint32_t tile = 0; tile < card->settings->tiles; tile++) {
            struct device *device = card->tiles[tile];
            device->is_subdevice = device != card->whole && g_str_equal(hierarchy, "COMBINED");
            if (!g_str_equal(hierarchy, "COMPOSITE") && mask_has(flat_index++, -1)) {
                g_ptr_array_add(visible_devices, device);
                card->visible_tiles |= 1U << tile;
            }
            write_to_ledger(device);
        }
        if (g_str_equal(hierarchy, "COMPOSITE"))
            expose_composite(card, i);
    }
}

void device_describe(const struct device *device, ze_device_properties_t *properties) {
    const struct card *card = device->card;
    const struct product *product = card->product;
    bool in_hertz = properties->stype == ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2;
    *properties = (ze_device_properties_t){
        .stype = properties->stype,
        .pNext = properties->pNext,
        .type = ZE_DEVICE_TYPE_GPU,
        .vendorId = 0x8086,
        .deviceId = product->pci_id,
        .flags = ZE_DEVICE_PROPERTY_FLAG_ONDEMANDPAGING |
                 (device->is_subdevice ? ZE_DEVICE_PROPERTY_FLAG_SUBDEVICE : 0),
        .subdeviceId = device->is_subdevice ? device->first_tile : 0,
        .coreClockRate = product->max_mhz,
        .maxMemAllocSize = product->memory_bytes / 20 * 19,
        .maxHardwareContexts = 65536,
        .numThreadsPerEU = THREADS_PER_XVE,
        .physicalEUSimdWidth = 16,
        .numEUsPerSubslice = XVES_PER_CORE,
        .numSubslicesPerSlice = product->cores_per_slice,
        .numSlices = product->slices * device->tile_count,
        .timerResolution = in_hertz ? card->settings->clock_hz : 1000000000 / card->settings->clock_hz,
        .timestampValidBits = card->settings->global_clock_bits,
        .kernelTimestampValidBits = card->settings->clock_bits,
        .uuid = {{0x86, 0x80, product->pci_id & 0xff, product->pci_id >> 8, [8] = card->pci.bus,
                  [15] = device == card->whole ? 0 : device->first_tile + 1}},
    };
    g_strlcpy(properties->name, product->name, sizeof properties->name);
}

ze_pci_speed_ext_t device_link(const struct device *device) {
    const struct product *product = device->card->product;
    int64_t lane_bytes_per_s = 984615384LL << (product->link_generation - 3);
    return (ze_pci_speed_ext_t){(int32_t)product->link_generation, (int32_t)product->link_lanes,
                                lane_bytes_per_s * product->link_lanes};
}

/* Compute, the main copy engine and, on PVC, the link copy engines. */
uint32_t device_engine_groups(const struct device *device) {
    return device->card->product->link_copy_engines ? 3 : 2;
}

uint32_t device_engines(const struct device *device, uint32_t ordinal) {
    if (ordinal == 0)
        return device->tile_count > 1 ? 1 : device->card->compute_engines;
    return ordinal >= device_engine_groups(device) ? 0
           : ordinal == 2                          ? device->card->product->link_copy_engines
                                                   : 1;
}
