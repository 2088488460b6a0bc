/* Finds a device in sysman, in whichever of its two modes the process is or can be, and never changes the
 * mode of a program that uses sysman itself. One thread at a time. Nothing here writes to the trace. */
#pragma once

#include "tracer/ze/device.h"

/* More components of one kind than a card has. */
#define SYSMAN_COMPONENTS_MAX 64

/* Sysman knows whole cards, whose components may belong to one tile. */
struct sysman_place {
    zes_device_handle_t card;
    bool on_tile;
    uint32_t tile;
    bool legacy; /* the process runs sysman in the mode of ZES_ENABLE_SYSMAN */
    /* Under the flat hierarchy, that mode lists the first tile's components as if they were the card's, and
     * none of the second tile's (SysmanDeviceImp::updateSubDeviceHandlesLocally). */
    bool unmarked;
};

/* After ze_api_load() and before the driver starts: a loader without zesInit needs ZES_ENABLE_SYSMAN then. */
void sysman_before_driver(void);
/* Once the driver has started: takes the variable away again, so that child processes are not affected. */
void sysman_after_driver(void);

/* The same for a command that runs no program, and so can always do without the legacy mode's limits. */
void sysman_before_own_driver(void);

/* Any thread calls this when a zesInit of the program's has succeeded. The legacy mode is then over, and
 * driver 24.39 crashes if it is given a core handle. */
void sysman_note_program_init(void);

/* The first zesInit rewrites the loader's tables under the feet of other threads, so call this early. */
void sysman_start(void);

ze_result_t sysman_find(const struct ze_device *device, struct sysman_place *place);

/* Whether a component belongs to this very tile, or to this card if the place is a whole card. */
static inline bool sysman_is_at(const struct sysman_place *place, bool on_subdevice, uint32_t subdevice) {
    return place->on_tile ? on_subdevice && subdevice == place->tile : !on_subdevice;
}

/* The same for the kinds of component that read one tile even if they are `unmarked`: all but power domains
 * and error counters. */
static inline bool sysman_reads(const struct sysman_place *place, bool on_subdevice, uint32_t subdevice) {
    return sysman_is_at(place, on_subdevice || place->unmarked, subdevice);
}

/* The GPU's frequency domain. */
ze_result_t sysman_find_clock(const struct sysman_place *place, zes_freq_handle_t *clock,
                              zes_freq_properties_t *properties);

/* Why sysman_find() gave this result. Valid until the thread's next call. */
const char *sysman_absence(const struct ze_device *device, ze_result_t result);

/* Why a source gave this result: "it needs root". Valid until the thread's next call. */
const char *sysman_reason(ze_result_t result);
