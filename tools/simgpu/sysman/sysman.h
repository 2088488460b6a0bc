/* The sysman half of the driver. It sees whole cards, whatever the affinity mask. Call under the driver's
 * lock. */
#pragma once

#include "tools/simgpu/core/device.h"

#include <level_zero/zes_api.h>

/* For ZES_ENABLE_SYSMAN=1: core handles serve as sysman's, unless zesInit came first. */
void sysman_start_legacy(void);

bool sysman_is_legacy(void);

/* The card behind a sysman device handle, or the result with which to refuse the call. */
ze_result_t sysman_card(zes_device_handle_t handle, struct card **card);

/* How a call that reads this source fails under the scenario, if it does. */
ze_result_t sysman_access(const struct card *card, enum sysman_source source);

#define FIND_CARD(handle) \
    struct card *card;    \
    TRY(sysman_card(handle, &card))
