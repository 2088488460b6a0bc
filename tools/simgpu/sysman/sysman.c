/* Starting sysman, and what it says about a card as a whole. */
#include "tools/simgpu/sysman/sysman.h"

#include "tools/simgpu/base/machine.h"
#include "tools/simgpu/driver.h"

#include <signal.h>

struct managed_card {
    struct object object;
    struct card *card;
};

static const struct object_type manager_type = {"sysman driver", sizeof(struct object)};
static const struct object_type managed_card_type = {"sysman device", sizeof(struct managed_card)};

static struct object *manager;
static GPtrArray *managed_cards;
static bool is_legacy;

static bool is_under_wsl(void) {
    return sim.scenario->cards[0].kernel_driver == KERNEL_DRIVER_WSL;
}

static void crash(const char *why) {
    complain("%s", why);
    raise(SIGSEGV);
}

void sysman_start_legacy(void) {
    is_legacy = !manager && !is_under_wsl();
}

bool sysman_is_legacy(void) {
    return is_legacy;
}

ze_result_t sysman_access(const struct card *card, enum sysman_source source) {
    if (card->settings->sysman.denied & 1U << source)
        return ZE_RESULT_ERROR_INSUFFICIENT_PERMISSIONS;
    return card->settings->sysman.missing & 1U << source ? ZE_RESULT_ERROR_NOT_AVAILABLE : ZE_RESULT_SUCCESS;
}

ze_result_t sysman_card(zes_device_handle_t handle, struct card **card) {
    if (handle && ((struct object *)handle)->type == &device_type) {
        *card = ((struct device *)handle)->card;
        if (manager && driver_release()->trusts_sysman_handles)
            crash("after zesInit, this driver takes a core handle for one of sysman's own");
        return is_legacy || manager ? ZE_RESULT_SUCCESS : ZE_RESULT_ERROR_UNINITIALIZED;
    }
    FIND(managed_card, handle);
    *card = managed_card->card;
    return ZE_RESULT_SUCCESS;
}

/* Before Xe2 the two ways to start exclude each other. From Xe2 on this one takes over, unless the driver is
 * old. */
ze_result_t zesInit(zes_init_flags_t flags) {
    LOCK();
    TRY(driver_start());
    ENTER();
    const struct card *first = all_cards->pdata[0];
    if (is_under_wsl() && driver_release()->crashes_under_wsl)
        crash("under WSL2, this driver's zesInit takes the device for one of Linux's own");
    if (sysman_access(first, SOURCE_INIT) || is_under_wsl() ||
        (is_legacy && (!first->product->xe2 || driver_release()->keeps_legacy_sysman)))
        return ZE_RESULT_ERROR_UNINITIALIZED;
    if (manager)
        return ZE_RESULT_SUCCESS;
    is_legacy = false;
    manager = object_create(&manager_type);
    managed_cards = g_ptr_array_new();
    for (size_t i = 0; i < all_cards->len; i++) {
        struct managed_card *managed = object_create(&managed_card_type);
        managed->card = all_cards->pdata[i];
        g_ptr_array_add(managed_cards, managed);
    }
    return ZE_RESULT_SUCCESS;
}

ze_result_t zesDriverGet(uint32_t *pCount, zes_driver_handle_t *phDrivers) {
    ENTER();
    if (!manager)
        return ZE_RESULT_ERROR_UNINITIALIZED;
    if (call_enumerate(pCount, phDrivers, 1))
        *phDrivers = (void *)manager;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zesDriverGetExtensionProperties(zes_driver_handle_t hDriver, uint32_t *pCount,
                                            zes_driver_extension_properties_t *pExtensionProperties) {
    ENTER();
    if (call_enumerate(pCount, pExtensionProperties, 1))
        *pExtensionProperties =
            (zes_driver_extension_properties_t){ZES_SYSMAN_DEVICE_MAPPING_EXP_NAME, ZE_MAKE_VERSION(1, 0)};
    return ZE_RESULT_SUCCESS;
}

ze_result_t zesDeviceGet(zes_driver_handle_t hDriver, uint32_t *pCount, zes_device_handle_t *phDevices) {
    ENTER();
    if (!manager)
        return ZE_RESULT_ERROR_UNINITIALIZED;
    for (uint32_t i = call_enumerate(pCount, phDevices, managed_cards->len); i-- > 0;)
        phDevices[i] = managed_cards->pdata[i];
    return ZE_RESULT_SUCCESS;
}

static zes_uuid_t uuid_of(const struct device *device) {
    ze_device_properties_t properties = {0};
    zes_uuid_t uuid;
    device_describe(device, &properties);
    memcpy(uuid.id, properties.uuid.id, sizeof uuid.id);
    return uuid;
}

ze_result_t zesDriverGetDeviceByUuidExp(zes_driver_handle_t hDriver, zes_uuid_t uuid,
                                        zes_device_handle_t *phDevice, ze_bool_t *onSubdevice,
                                        uint32_t *subdeviceId) {
    ENTER();
    if (driver_release()->lacks_sysman_uuids)
        return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
    for (size_t i = 0; manager && i < managed_cards->len; i++) {
        const struct card *card = ((struct managed_card *)managed_cards->pdata[i])->card;
        for (int tile = -1; tile < (int)card->settings->tiles; tile++) {
            zes_uuid_t known = uuid_of(tile < 0 ? card->whole : card->tiles[tile]);
            if (memcmp(known.id, uuid.id, sizeof uuid.id) != 0)
                continue;
            *phDevice = managed_cards->pdata[i];
            *onSubdevice = tile >= 0;
            *subdeviceId = MAX(tile, 0);
            return ZE_RESULT_SUCCESS;
        }
    }
    return ZE_RESULT_ERROR_INVALID_ARGUMENT;
}

static uint32_t subdevice_count(const struct card *card) {
    return card->settings->tiles > 1 ? card->settings->tiles : 0;
}

ze_result_t zesDeviceGetProperties(zes_device_handle_t hDevice, zes_device_properties_t *pProperties) {
    ENTER();
    FIND_CARD(hDevice);
    *pProperties = (zes_device_properties_t){
        pProperties->stype, pProperties->pNext,     {0}, subdevice_count(card),  "unknown",
        "unknown",          "Intel(R) Corporation", "",  "Intel(R) Corporation", "simulated"};
    device_describe(card->whole, &pProperties->core);
    g_strlcpy(pProperties->modelName, card->product->name, sizeof pProperties->modelName);
    zes_device_ext_properties_t *more =
        call_extension(pProperties->pNext, ZES_STRUCTURE_TYPE_DEVICE_EXT_PROPERTIES);
    if (more)
        *more = (zes_device_ext_properties_t){more->stype, more->pNext, uuid_of(card->whole),
                                              ZES_DEVICE_TYPE_GPU};
    return ZE_RESULT_SUCCESS;
}

ze_result_t zesDeviceGetSubDevicePropertiesExp(zes_device_handle_t hDevice, uint32_t *pCount,
                                               zes_subdevice_exp_properties_t *pSubdeviceProps) {
    ENTER();
    FIND_CARD(hDevice);
    for (uint32_t i = call_enumerate(pCount, pSubdeviceProps, subdevice_count(card)); i-- > 0;) {
        pSubdeviceProps[i].subdeviceId = i;
        pSubdeviceProps[i].uuid = uuid_of(card->tiles[i]);
    }
    return ZE_RESULT_SUCCESS;
}

ze_result_t zesDeviceGetState(zes_device_handle_t hDevice, zes_device_state_t *pState) {
    ENTER();
    FIND_CARD(hDevice);
    pState->reset = sim.device_lost ? ZES_RESET_REASON_FLAG_WEDGED : 0;
    pState->repaired = ZES_REPAIR_STATUS_UNSUPPORTED;
    return ZE_RESULT_SUCCESS;
}

static zes_pci_speed_t link_speed(const struct card *card) {
    ze_pci_speed_ext_t speed = device_link(card->whole);
    return (zes_pci_speed_t){speed.genVersion, speed.width, speed.maxBandwidth};
}

ze_result_t zesDevicePciGetProperties(zes_device_handle_t hDevice, zes_pci_properties_t *pProperties) {
    ENTER();
    FIND_CARD(hDevice);
    TRY(sysman_access(card, SOURCE_PCI));
    *pProperties = (zes_pci_properties_t){
        pProperties->stype, pProperties->pNext, {card->pci.domain, card->pci.bus}, link_speed(card)};
    return ZE_RESULT_SUCCESS;
}

ze_result_t zesDevicePciGetState(zes_device_handle_t hDevice, zes_pci_state_t *pState) {
    ENTER();
    FIND_CARD(hDevice);
    TRY(sysman_access(card, SOURCE_PCI));
    *pState =
        (zes_pci_state_t){pState->stype, pState->pNext, ZES_PCI_LINK_STATUS_GOOD, .speed = link_speed(card)};
    return ZE_RESULT_SUCCESS;
}

ze_result_t zesDeviceProcessesGetState(zes_device_handle_t hDevice, uint32_t *pCount,
                                       zes_process_state_t *pProcesses) {
    ENTER();
    FIND_CARD(hDevice);
    TRY(sysman_access(card, SOURCE_PROCESSES));
    g_autoptr(GArray) clients = machine_clients();
    g_autoptr(GArray) states = g_array_new(false, true, sizeof *pProcesses);
    for (size_t i = 0; i < clients->len; i++) {
        const struct machine_client *client = &g_array_index(clients, struct machine_client, i);
        size_t index = 0;
        while (index < states->len &&
               g_array_index(states, zes_process_state_t, index).processId != (uint32_t)client->pid)
            index++;
        if (client->tile / MAX_TILES != card->number)
            continue;
        g_array_set_size(states, MAX(states->len, index + 1));
        zes_process_state_t *state = &g_array_index(states, zes_process_state_t, index);
        state->processId = client->pid;
        state->memSize += client->memory_bytes;
        state->engines = ZES_ENGINE_TYPE_FLAG_COMPUTE;
    }
    bool too_small = *pCount && *pCount < states->len;
    for (uint32_t i = call_enumerate(pCount, pProcesses, states->len); i-- > 0;)
        pProcesses[i] = g_array_index(states, zes_process_state_t, i);
    return too_small ? ZE_RESULT_ERROR_INVALID_SIZE : ZE_RESULT_SUCCESS;
}
