#include "tools/simgpu/base/call.h"

const unsigned driver_number = DRIVER_NUMBER;
