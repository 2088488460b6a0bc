#pragma once

#include <drm/xe_drm.h>

int xe_query(struct drm_xe_device_query *query);
