#include "tracer/telemetry/sources.h"

#include <math.h>

/* BMG's counter has 18 bits of joules and 14 of fractions (getPowerEnergyCounter). */
#define ENERGY_WRAP_UJ (UINT64_C(262144) * 1000000)
#define POWER_MAX_W 5000
/* Counters are updated about once a millisecond, so a rate over less than this is noise. */
#define RATE_MIN_NS 5000000u

#define MOST SYSMAN_COMPONENTS_MAX

static void add(struct sensors *sensors, void *handle, enum sensor sensor) {
    if (sensors->component_count < SENSORS_COMPONENTS_MAX)
        sensors->components[sensors->component_count++] =
            (struct component){.handle = handle, .sensor = sensor};
}

static void add_share(double *value, double share) {
    *value = isnan(*value) ? share : *value + share;
}

/* Stores two counters, and gives what they were. Returns the time between, or 0 if there is no earlier. */
static uint64_t advance(struct component *component, uint64_t now_ns, uint64_t first, uint64_t second,
                        uint64_t earlier[2]) {
    const uint64_t passed_ns = component->read_ns ? now_ns - component->read_ns : 0;
    earlier[0] = component->counters[0];
    earlier[1] = component->counters[1];
    component->counters[0] = first;
    component->counters[1] = second;
    component->read_ns = now_ns;
    return passed_ns;
}

static ze_result_t discover_frequency(struct sensors *sensors) {
    zes_freq_handle_t clock;
    zes_freq_properties_t properties;
    const ze_result_t result = sysman_find_clock(&sensors->place, &clock, &properties);
    if (result == ZE_RESULT_SUCCESS)
        add(sensors, clock, SENSOR_FREQUENCY);
    return result;
}

static ze_result_t read_frequency(struct component *component, uint64_t now_ns, double *values) {
    zes_freq_state_t state = {.stype = ZES_STRUCTURE_TYPE_FREQ_STATE};
    const ze_result_t result = ze.zesFrequencyGetState(component->handle, &state);
    if (result != ZE_RESULT_SUCCESS)
        return result;
    /* What the driver cannot read is -1, with success. If it once could, it may again. */
    if (state.actual < 0 && state.request < 0)
        return component->read_ns ? ZE_RESULT_ERROR_UNKNOWN : ZE_RESULT_ERROR_NOT_AVAILABLE;
    component->read_ns = now_ns;
    values[SENSOR_FREQUENCY] = state.actual >= 0 ? state.actual : NAN;
    values[SENSOR_REQUESTED_FREQUENCY] = state.request >= 0 ? state.request : NAN;
    values[SENSOR_THROTTLE] = state.throttleReasons;
    return result;
}

/* A card has domains within domains; the widest one that `works` stands for the place. */
static ze_result_t find_power_domain(const struct sysman_place *place, ze_result_t (*works)(zes_pwr_handle_t),
                                     zes_pwr_handle_t *found) {
    zes_pwr_handle_t domains[MOST];
    uint32_t count = MOST;
    ze_result_t result = ze.zesDeviceEnumPowerDomains(place->card, &count, domains);
    ze_result_t failure = ZE_RESULT_ERROR_NOT_AVAILABLE;
    int widest = 0;
    for (uint32_t i = 0; i < count && result == ZE_RESULT_SUCCESS; i++) {
        zes_power_ext_properties_t more = {.stype = ZES_STRUCTURE_TYPE_POWER_EXT_PROPERTIES};
        zes_power_properties_t properties = {.stype = ZES_STRUCTURE_TYPE_POWER_PROPERTIES, .pNext = &more};
        ze_result_t usable = ze.zesPowerGetProperties(domains[i], &properties);
        const int width = more.domain == ZES_POWER_DOMAIN_CARD     ? 3
                          : more.domain == ZES_POWER_DOMAIN_MEMORY ? 0
                          : more.domain == ZES_POWER_DOMAIN_GPU    ? 1
                                                                   : 2;
        if (usable == ZE_RESULT_SUCCESS) {
            if (width <= widest || !sysman_is_at(place, properties.onSubdevice, properties.subdeviceId))
                continue;
            usable = works(domains[i]);
        }
        if (usable == ZE_RESULT_SUCCESS) {
            widest = width;
            *found = domains[i];
        } else {
            failure = usable;
        }
    }
    return result != ZE_RESULT_SUCCESS || widest ? result : failure;
}

static ze_result_t counts_energy(zes_pwr_handle_t domain) {
    zes_power_energy_counter_t counter;
    return ze.zesPowerGetEnergyCounter(domain, &counter);
}

static ze_result_t discover_energy(struct sensors *sensors) {
    zes_pwr_handle_t domain;
    const ze_result_t result = find_power_domain(&sensors->place, counts_energy, &domain);
    if (result == ZE_RESULT_SUCCESS)
        add(sensors, domain, SENSOR_ENERGY);
    return result;
}

/* It goes by another name than a tile's own, so that nobody adds it up over the tiles. */
static ze_result_t discover_card_power(struct sensors *sensors) {
    zes_pwr_handle_t domain;
    const ze_result_t result =
        find_power_domain(&(struct sysman_place){.card = sensors->place.card}, counts_energy, &domain);
    if (result == ZE_RESULT_SUCCESS)
        add(sensors, domain, SENSOR_CARD_POWER);
    return result;
}

bool sources_energy_between(uint64_t earlier_uj, uint64_t later_uj, uint64_t passed_ns, uint64_t *used_uj) {
    *used_uj = later_uj - earlier_uj;
    if (later_uj >= earlier_uj)
        return true;
    *used_uj += ENERGY_WRAP_UJ;
    return earlier_uj <= ENERGY_WRAP_UJ && *used_uj <= (passed_ns + RATE_MIN_NS) / 1000 * POWER_MAX_W;
}

static ze_result_t read_energy(struct component *component, uint64_t now_ns, double *values) {
    zes_power_energy_counter_t counter;
    const ze_result_t result = ze.zesPowerGetEnergyCounter(component->handle, &counter);
    if (result != ZE_RESULT_SUCCESS)
        return result;
    /* The counter's own timestamp is on a different clock from one product to the next. */
    uint64_t earlier[2], used_uj = 0;
    const uint64_t passed_ns = advance(component, now_ns, counter.energy, 0, earlier);
    if (passed_ns && !sources_energy_between(earlier[0], counter.energy, passed_ns, &used_uj))
        return ZE_RESULT_WARNING_DROPPED_DATA;
    const double power_w = passed_ns >= RATE_MIN_NS ? (double)used_uj * 1e3 / (double)passed_ns : NAN;
    component->total += (double)used_uj / 1e6;
    if (component->sensor == SENSOR_ENERGY)
        values[SENSOR_ENERGY] = component->total;
    values[component->sensor == SENSOR_ENERGY ? SENSOR_POWER : SENSOR_CARD_POWER] = power_w;
    return result;
}

static ze_result_t read_limits(struct component *component, uint64_t now_ns, double *values) {
    zes_power_limit_ext_desc_t limits[8];
    uint32_t count = sizeof limits / sizeof *limits;
    for (uint32_t i = 0; i < count; i++)
        limits[i] = (zes_power_limit_ext_desc_t){.stype = ZES_STRUCTURE_TYPE_POWER_LIMIT_EXT_DESC};
    const ze_result_t result = ze.zesPowerGetLimitsExt(component->handle, &count, limits);
    for (uint32_t i = 0; i < count && result == ZE_RESULT_SUCCESS; i++) {
        if (limits[i].limitUnit != ZES_LIMIT_UNIT_POWER || limits[i].limit <= 0)
            continue;
        if (limits[i].level == ZES_POWER_LEVEL_SUSTAINED)
            values[SENSOR_POWER_LIMIT] = limits[i].limit / 1e3;
        else if (limits[i].level == ZES_POWER_LEVEL_BURST)
            values[SENSOR_BURST_POWER_LIMIT] = limits[i].limit / 1e3;
    }
    return result;
}

static ze_result_t has_limits(zes_pwr_handle_t domain) {
    uint32_t count = 0;
    const ze_result_t result = ze.zesPowerGetLimitsExt(domain, &count, NULL);
    return result == ZE_RESULT_SUCCESS && count == 0 ? ZE_RESULT_ERROR_NOT_AVAILABLE : result;
}

/* Only whole cards have limits. */
static ze_result_t discover_limits(struct sensors *sensors) {
    zes_pwr_handle_t domain;
    const ze_result_t result =
        find_power_domain(&(struct sysman_place){.card = sensors->place.card}, has_limits, &domain);
    if (result == ZE_RESULT_SUCCESS)
        add(sensors, domain, SENSOR_POWER_LIMIT);
    return result;
}

/* Defines a discovery that lists one kind of component, and adds those that `belong` to the place and for
 * which `sensor`, an expression in their `properties`, is not SENSOR_COUNT. */
#define DISCOVERY(name, kind, list, describe, structure_type, belong, sensor)            \
    static ze_result_t name(struct sensors *sensors) {                                   \
        zes_##kind##_handle_t handles[MOST];                                             \
        uint32_t count = MOST;                                                           \
        ze_result_t result = ze.list(sensors->place.card, &count, handles);              \
        for (uint32_t i = 0; i < count && result == ZE_RESULT_SUCCESS; i++) {            \
            zes_##kind##_properties_t properties = {.stype = (structure_type)};          \
            result = ze.describe(handles[i], &properties);                               \
            if (result == ZE_RESULT_SUCCESS && (sensor) != SENSOR_COUNT &&               \
                belong(&sensors->place, properties.onSubdevice, properties.subdeviceId)) \
                add(sensors, handles[i], (sensor));                                      \
        }                                                                                \
        return result;                                                                   \
    }

/* Each tile has its own performance factor, which the legacy mode does not mark under a mask of one tile. */
static bool is_factor_of(const struct sysman_place *place, bool on_subdevice, uint32_t subdevice) {
    return sysman_is_at(place, on_subdevice || (place->legacy && place->on_tile), subdevice);
}

static enum sensor temperature_sensor(zes_temp_sensors_t type) {
    return type == ZES_TEMP_SENSORS_GPU      ? SENSOR_TEMPERATURE
           : type == ZES_TEMP_SENSORS_MEMORY ? SENSOR_MEMORY_TEMPERATURE
                                             : SENSOR_COUNT;
}

static enum sensor engine_sensor(zes_engine_group_t type) {
    return type == ZES_ENGINE_GROUP_ALL           ? SENSOR_ENGINE_ACTIVITY
           : type == ZES_ENGINE_GROUP_COMPUTE_ALL ? SENSOR_COMPUTE_ACTIVITY
           : type == ZES_ENGINE_GROUP_COPY_ALL    ? SENSOR_COPY_ACTIVITY
                                                  : SENSOR_COUNT;
}

DISCOVERY(discover_performance, perf, zesDeviceEnumPerformanceFactorDomains,
          zesPerformanceFactorGetProperties, ZES_STRUCTURE_TYPE_PERF_PROPERTIES, is_factor_of,
          (properties.engines & ZES_ENGINE_TYPE_FLAG_COMPUTE) ? SENSOR_PERFORMANCE_FACTOR : SENSOR_COUNT)
DISCOVERY(discover_temperatures, temp, zesDeviceEnumTemperatureSensors, zesTemperatureGetProperties,
          ZES_STRUCTURE_TYPE_TEMP_PROPERTIES, sysman_reads, temperature_sensor(properties.type))
DISCOVERY(discover_engines, engine, zesDeviceEnumEngineGroups, zesEngineGetProperties,
          ZES_STRUCTURE_TYPE_ENGINE_PROPERTIES, sysman_reads, engine_sensor(properties.type))
/* An integrated GPU's `size` and `free` are just the host's MemAvailable and MemFree. */
DISCOVERY(discover_memory, mem, zesDeviceEnumMemoryModules, zesMemoryGetProperties,
          ZES_STRUCTURE_TYPE_MEM_PROPERTIES, sysman_reads,
          properties.location == ZES_MEM_LOC_DEVICE ? SENSOR_MEMORY_USED : SENSOR_COUNT)
DISCOVERY(discover_traffic_counters, mem, zesDeviceEnumMemoryModules, zesMemoryGetProperties,
          ZES_STRUCTURE_TYPE_MEM_PROPERTIES, sysman_reads, SENSOR_MEMORY_READ_RATE)
DISCOVERY(discover_errors, ras, zesDeviceEnumRasErrorSets, zesRasGetProperties,
          ZES_STRUCTURE_TYPE_RAS_PROPERTIES, sysman_is_at,
          properties.type == ZES_RAS_ERROR_TYPE_CORRECTABLE ? SENSOR_CORRECTABLE_ERRORS
                                                            : SENSOR_UNCORRECTABLE_ERRORS)

static ze_result_t read_performance(struct component *component, uint64_t now_ns, double *values) {
    return ze.zesPerformanceFactorGetConfig(component->handle, &values[component->sensor]);
}

static ze_result_t read_temperature(struct component *component, uint64_t now_ns, double *values) {
    double celsius;
    const ze_result_t result = ze.zesTemperatureGetState(component->handle, &celsius);
    double *hottest = &values[component->sensor];
    if (result == ZE_RESULT_SUCCESS && (isnan(*hottest) || celsius > *hottest))
        *hottest = celsius;
    return result;
}

/* The unit of both counters depends on the kernel driver, so only their ratio means anything. */
static ze_result_t read_engine(struct component *component, uint64_t now_ns, double *values) {
    zes_engine_stats_t now;
    uint64_t earlier[2];
    const ze_result_t result = ze.zesEngineGetActivity(component->handle, &now);
    if (result == ZE_RESULT_SUCCESS &&
        advance(component, now_ns, now.activeTime, now.timestamp, earlier) >= RATE_MIN_NS &&
        now.activeTime >= earlier[0] && now.timestamp > earlier[1]) {
        const double share = (double)(now.activeTime - earlier[0]) / (double)(now.timestamp - earlier[1]);
        values[component->sensor] = share < 1 ? 100 * share : 100;
    }
    return result;
}

static ze_result_t read_memory(struct component *component, uint64_t now_ns, double *values) {
    zes_mem_state_t state = {.stype = ZES_STRUCTURE_TYPE_MEM_STATE};
    const ze_result_t result = ze.zesMemoryGetState(component->handle, &state);
    /* To a process without CAP_PERFMON, i915 says that all of it is free. */
    if (result == ZE_RESULT_SUCCESS && state.free < state.size)
        add_share(&values[SENSOR_MEMORY_USED], (double)(state.size - state.free));
    return result;
}

/* Some PVCs add up four 32-bit counts of 32-byte transactions, one for each HBM stack (getHBMBandwidth). A
 * sum that is too large for that shows a PVC with wide counters. */
#define HBM_WRAP_BYTES (UINT64_C(32) << 32)
#define HBM_STACKS 4
#define HBM_PEAK_BYTES_PER_S 1638.4e9

static ze_result_t discover_bandwidth(struct sensors *sensors) {
    const uint32_t before = sensors->component_count, architecture = sensors->device->ip_version >> 22,
                   release = sensors->device->ip_version >> 14 & 0xff;
    const ze_result_t result = discover_traffic_counters(sensors);
    for (uint32_t i = before; i < sensors->component_count; i++)
        sensors->components[i].wraps_soon = architecture == 12 && (release == 60 || release == 61);
    return result;
}

/* Wraps change the sum by a multiple of HBM_WRAP_BYTES. So its growth is known only if the memory could not
 * have moved that much more in the time. */
static bool narrow_growth(uint64_t earlier, uint64_t later, double most_bytes, uint64_t *growth) {
    *growth = (later - earlier) % HBM_WRAP_BYTES;
    return (double)(*growth + HBM_WRAP_BYTES) > most_bytes;
}

/* Adds the bytes that were read and written since the last call to the component's growth. */
static ze_result_t count_traffic(struct component *component, uint64_t now_ns) {
    zes_mem_bandwidth_t now;
    uint64_t earlier[2];
    const ze_result_t result = ze.zesMemoryGetBandwidth(component->handle, &now);
    if (result != ZE_RESULT_SUCCESS)
        return result;
    const uint64_t passed_ns = advance(component, now_ns, now.readCounter, now.writeCounter, earlier);
    if (now.readCounter >= HBM_STACKS * HBM_WRAP_BYTES || now.writeCounter >= HBM_STACKS * HBM_WRAP_BYTES)
        component->wraps_soon = false;
    component->growth_is_known &= passed_ns > 0;
    component->growth_ns += passed_ns;
    for (int i = 0; i < 2; i++) {
        const uint64_t later = component->counters[i];
        uint64_t growth = later - earlier[i];
        component->growth_is_known &=
            component->wraps_soon
                ? narrow_growth(earlier[i], later, HBM_PEAK_BYTES_PER_S * (double)passed_ns / 1e9, &growth)
                : later >= earlier[i];
        component->growth[i] += growth;
    }
    return result;
}

static void follow_bandwidth(struct component *component, uint64_t now_ns) {
    count_traffic(component, now_ns);
}

static ze_result_t read_bandwidth(struct component *component, uint64_t now_ns, double *values) {
    const ze_result_t result = count_traffic(component, now_ns);
    if (result != ZE_RESULT_SUCCESS)
        return result;
    if (component->growth_is_known && component->growth_ns >= RATE_MIN_NS) {
        add_share(&values[SENSOR_MEMORY_READ_RATE],
                  (double)component->growth[0] / (double)component->growth_ns);
        add_share(&values[SENSOR_MEMORY_WRITE_RATE],
                  (double)component->growth[1] / (double)component->growth_ns);
    }
    component->growth[0] = component->growth[1] = component->growth_ns = 0;
    component->growth_is_known = true;
    return result;
}

static ze_result_t read_errors(struct component *component, uint64_t now_ns, double *values) {
    zes_ras_state_t state = {.stype = ZES_STRUCTURE_TYPE_RAS_STATE};
    const ze_result_t result = ze.zesRasGetState(component->handle, false, &state);
    if (result != ZE_RESULT_SUCCESS)
        return result;
    uint64_t errors = 0, earlier[2];
    for (int category = 0; category < ZES_MAX_RAS_ERROR_CATEGORY_COUNT; category++)
        errors += state.category[category];
    /* They fall when an administrator clears them. */
    if (advance(component, now_ns, errors, 0, earlier) && errors > earlier[0])
        component->total += (double)(errors - earlier[0]);
    add_share(&values[component->sensor], component->total);
    return result;
}

const struct source sources[] = {
    {"frequency", .discover = discover_frequency, .read = read_frequency},
    {"energy", .needs_mark = true, .discover = discover_energy, .read = read_energy},
    {"power of the whole card", .for_tiles = true, .of_card = true, .discover = discover_card_power,
     .read = read_energy},
    {"engine activity", .discover = discover_engines, .read = read_engine},
    {"memory bandwidth", .discover = discover_bandwidth, .read = read_bandwidth, .follow = follow_bandwidth},
    /* On PVC each reading asks the firmware for the memory's health, or tries again to load its library. */
    {"memory use", .slow = true, .discover = discover_memory, .read = read_memory},
    {"power limits", .slow = true, .of_card = true, .discover = discover_limits, .read = read_limits},
    {"performance factor", .slow = true, .discover = discover_performance, .read = read_performance},
    {"temperature", .slow = true, .discover = discover_temperatures, .read = read_temperature},
    {"error counters", .slow = true, .needs_mark = true, .discover = discover_errors, .read = read_errors},
    {NULL},
};
