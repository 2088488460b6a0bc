/* How each kind of sysman's components is found and read: for sensors.c. */
#pragma once

#include "tracer/telemetry/sensors.h"

struct source {
    const char *what; /* "no ... on this device" */
    bool slow;
    bool for_tiles;  /* on a card without tiles it would repeat another */
    bool of_card;    /* it reads the whole card, whichever tile asks */
    bool needs_mark; /* a component that is not marked as a tile's reads the whole card */
    /* For counters that wrap sooner than they may be read: takes note of them, and gives no value. */
    void (*follow)(struct component *component, uint64_t now_ns);
    /* Adds the components of the place to the sensors. */
    ze_result_t (*discover)(struct sensors *sensors);
    /* Sets its sensors' values, which are NaN before, unless another component has a share in them. */
    ze_result_t (*read)(struct component *component, uint64_t now_ns, double *values);
};

/* Ends with a row whose `what` is NULL. */
extern const struct source sources[];

/* The microjoules between two readings of an energy counter. False if it was reset between them. */
bool sources_energy_between(uint64_t earlier_uj, uint64_t later_uj, uint64_t passed_ns, uint64_t *used_uj);
