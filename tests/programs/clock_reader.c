/* Reads the device's clock again and again from its one thread, between launches of alpha, and fails if that
 * clock ever goes back.
 *
 *     clock-reader MILLISECONDS */
#include "tests/programs/program.h"

int main(int argc, char **argv) {
    struct gpu gpu = gpu_open();
    ze_command_list_handle_t list = gpu_immediate(&gpu, LIST_IN_ORDER);
    uint64_t host_ns, ticks;
    ZE(zeDeviceGetGlobalTimestamps(gpu.device, &host_ns, &ticks));
    const uint64_t end_ns = host_ns + program_number(argc, argv, 1, 1000) * UINT64_C(1000000);
    for (unsigned readings = 0; host_ns < end_ns; readings++) {
        const uint64_t previous_ticks = ticks;
        ZE(zeDeviceGetGlobalTimestamps(gpu.device, &host_ns, &ticks));
        REQUIRE(ticks >= previous_ticks);
        if (readings % 100 == 0) {
            launch(list, gpu.alpha, NULL);
            wait_list(&gpu, list);
        }
    }
    return 0;
}
