/* overlapping-pair PLACE EVENT RESET KERNEL ROUNDS
 * In each round it submits two kernels that are free to overlap: KERNEL, which signals an event, and `beta`.
 * Both wait behind a gate, so the host's speed does not matter.
 *
 * PLACE   immediate, regular or graph: one out-of-order list; two-lists: an in-order immediate list for each;
 *         behind: the same, but `beta` follows `gamma`, which has the event; late-list: the same, but the
 *         list of `beta` is created in each round, after the launch of KERNEL
 * EVENT   none, plain, timestamp, device-only, ipc, counter or counter-timestamp
 * RESET   host, never, same-list or other-list: how the event is reset between rounds */
#include "tests/programs/program.h"

#include <string.h>

extern const unsigned char polling_kernels_spirv[];
extern const size_t polling_kernels_spirv_bytes;

struct pair {
    struct gpu gpu;
    ze_kernel_handle_t first;
    ze_event_handle_t event;
    const char *reset;
};

static bool is(const char *word, const char *text) {
    return strcmp(word, text) == 0;
}

static ze_event_handle_t event_of_kind(const struct gpu *gpu, const char *kind) {
    unsigned flags = (strstr(kind, "timestamp") ? EVENT_TIMESTAMP : 0) |
                     (strstr(kind, "counter") ? EVENT_COUNTER : 0) |
                     (is(kind, "device-only") ? EVENT_DEVICE_ONLY : 0) | (is(kind, "ipc") ? EVENT_IPC : 0);
    return is(kind, "none") ? NULL : gpu_event(gpu, flags);
}

static ze_kernel_handle_t kernel_named(struct gpu gpu, const char *name) {
    if (is(name, "alpha"))
        return gpu.alpha;
    gpu.module = gpu_module(&gpu, polling_kernels_spirv, polling_kernels_spirv_bytes);
    ze_kernel_handle_t kernel = gpu_kernel(&gpu, name);
    void *memory = gpu_device_memory(&gpu, 4096);
    ZE(zeKernelSetArgumentValue(kernel, 0, sizeof memory, &memory));
    return kernel;
}

static void append_reset(ze_command_list_handle_t list, ze_event_handle_t event) {
    ZE(zeCommandListAppendBarrier(list, NULL, 0, NULL));
    ZE(zeCommandListAppendEventReset(list, event));
}

static void append_pair(const struct pair *pair, ze_command_list_handle_t one,
                        ze_command_list_handle_t other) {
    launch(one, pair->first, pair->event);
    launch(other, pair->gpu.beta, NULL);
    if (is(pair->reset, "same-list"))
        append_reset(one, pair->event);
}

static void submit_list(ze_command_list_handle_t immediate, ze_command_list_handle_t list) {
    ZE(NEWER(zeCommandListImmediateAppendCommandListsExp)(immediate, 1, &list, NULL, 0, NULL));
}

static ze_executable_graph_handle_t capture_pair(const struct pair *pair, ze_command_list_handle_t list) {
    ze_graph_handle_t graph;
    ze_executable_graph_handle_t executable;
    ZE(NEWER(zeCommandListBeginGraphCaptureExt)(list, NULL));
    append_pair(pair, list, list);
    ZE(NEWER(zeCommandListEndGraphCaptureExt)(list, NULL, &graph));
    ZE(NEWER(zeGraphInstantiateExt)(graph, NULL, &executable));
    return executable;
}

static void submit_behind(const struct pair *pair, ze_command_list_handle_t one,
                          ze_command_list_handle_t other) {
    launch(one, pair->first, NULL);
    launch(other, pair->gpu.gamma, pair->event);
    launch(other, pair->gpu.beta, NULL);
}

static void run_with_late_list(const struct pair *pair, ze_command_list_handle_t one) {
    ze_event_handle_t gate = gate_close(&pair->gpu, one);
    launch(one, pair->first, pair->event);
    ze_command_list_handle_t other = gpu_immediate(&pair->gpu, LIST_IN_ORDER);
    launch_after(other, pair->gpu.beta, NULL, gate);
    gate_open(gate);
    wait_list(&pair->gpu, one);
    wait_list(&pair->gpu, other);
    ZE(zeCommandListDestroy(other));
}

int main(int argc, char **argv) {
    REQUIRE(argc == 6);
    const char *place = argv[1];
    struct pair pair = {gpu_open(), .reset = argv[3]};
    const struct gpu *gpu = &pair.gpu;
    pair.event = event_of_kind(gpu, argv[2]);
    pair.first = kernel_named(*gpu, argv[4]);

    const bool has_two_lists = is(place, "two-lists") || is(place, "behind");
    ze_command_list_handle_t one =
        gpu_immediate(gpu, has_two_lists || is(place, "late-list") ? LIST_IN_ORDER : 0);
    ze_command_list_handle_t other = has_two_lists ? gpu_immediate(gpu, LIST_IN_ORDER) : one;
    ze_command_list_handle_t regular = gpu_list(gpu, 0), resetter = gpu_list(gpu, 0);
    ze_executable_graph_handle_t graph = is(place, "graph") ? capture_pair(&pair, one) : NULL;
    if (is(place, "regular"))
        append_pair(&pair, regular, regular);
    if (is(pair.reset, "other-list"))
        append_reset(resetter, pair.event);
    ZE(zeCommandListClose(regular));
    ZE(zeCommandListClose(resetter));

    for (long round = program_number(argc, argv, 5, 1); round > 0; round--) {
        if (is(place, "late-list")) {
            run_with_late_list(&pair, one);
            continue;
        }
        ze_event_handle_t gate = gate_close(gpu, one);
        if (other != one)
            ZE(zeCommandListAppendWaitOnEvents(other, 1, &gate));
        if (graph)
            ZE(NEWER(zeCommandListAppendGraphExt)(one, graph, NULL, NULL, 0, NULL));
        else if (is(place, "regular"))
            submit_list(one, regular);
        else if (is(place, "behind"))
            submit_behind(&pair, one, other);
        else
            append_pair(&pair, one, other);
        if (is(pair.reset, "other-list"))
            submit_list(one, resetter);
        gate_open(gate);
        wait_list(gpu, one);
        wait_list(gpu, other);
        if (is(pair.reset, "host") && pair.event)
            ZE(zeEventHostReset(pair.event));
    }
}
