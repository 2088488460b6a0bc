#include "tools/simgpu/sysman/sysman.h"
void sysman_start_legacy(void) {
}
