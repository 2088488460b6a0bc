/* A sysman component: a frequency or power domain, a sensor, an engine group and so on. Made on first
 * enumeration, and never freed. Call under the driver's lock. */
#pragma once

#include "tools/simgpu/base/machine.h"
#include "tools/simgpu/sysman/sysman.h"

struct component {
    struct object object;
    struct device *device; /* a tile, or the whole card */
    uint32_t kind;         /* the source's own enumeration: which sensor, which engines... */
    bool is_marked;        /* as a tile's */
};

extern const struct object_type component_type;

/* Declares `component`, and returns from the entry point if the scenario makes `source` fail. */
#define FIND_COMPONENT(handle, source) \
    FIND(component, handle);           \
    TRY(sysman_access(component->device->card, source))

/* Sets onSubdevice and subdeviceId. */
#define PLACE(properties, component)                     \
    ((properties)->onSubdevice = (component)->is_marked, \
     (properties)->subdeviceId = (component)->device->first_tile)

struct reading {
    int64_t time_ns;
    uint64_t timestamp_us;     /* sysman's own clock */
    struct tile_totals totals; /* of its tile; of a card only the energy counts */
};

struct reading component_read(const struct component *component);
