/* step-program WAY WORD...
 *
 * A program of phases, each a loop of steps, for the simulated GPU. A number begins a phase of that many
 * steps. NAME:GROUPS adds a launch to the phase's step, and +NAME:GROUPS one on a second list, beside the
 * others. The program waits at the end of each step. WAY says how a step is submitted:
 *
 *   in-order   to an in-order immediate list
 *   chained    to an out-of-order one, each launch waiting for the one before it
 *   unordered  to an out-of-order one, with nothing to order the launches
 *   rebuilt    as a regular list that is reset and built again for each step
 *   replayed   as a regular list that is built once for each phase
 *   settling   rebuilt in the first phase, and the last of those lists replayed in the later ones */
#include "tests/programs/program.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define LAUNCHES_MAX 512

struct step_launch {
    ze_kernel_handle_t kernel;
    ze_group_count_t groups;
    bool is_beside;
};

static struct gpu gpu;
static const char *way;
static ze_module_handle_t module;
static ze_command_queue_handle_t queue;
static ze_command_list_handle_t list, second_list;
static ze_event_handle_t events[LAUNCHES_MAX];

static bool is_way(const char *name) {
    return strcmp(way, name) == 0;
}

static struct step_launch parse_launch(char *word) {
    struct step_launch parsed = {.is_beside = *word == '+'};
    word += parsed.is_beside;
    const ze_kernel_desc_t description = {ZE_STRUCTURE_TYPE_KERNEL_DESC, .pKernelName = strsep(&word, ":")};
    REQUIRE(word);
    parsed.groups = (ze_group_count_t){strtoul(word, NULL, 10), 1, 1};
    ZE(zeKernelCreate(module, &description, &parsed.kernel));
    ZE(zeKernelSetGroupSize(parsed.kernel, 256, 1, 1));
    if (parsed.is_beside && !second_list)
        second_list = gpu_immediate(&gpu, LIST_IN_ORDER);
    return parsed;
}

static void append_launches(const struct step_launch *launches, size_t count, bool beside) {
    ze_event_handle_t *last = NULL;
    for (size_t i = 0; i < count; i++) {
        if (launches[i].is_beside != beside)
            continue;
        const bool chains = is_way("chained") && !beside;
        if (chains && !events[i])
            events[i] = gpu_event(&gpu, 0);
        else if (chains)
            ZE(zeEventHostReset(events[i]));
        ZE(zeCommandListAppendLaunchKernel(beside ? second_list : list, launches[i].kernel,
                                           &launches[i].groups, chains ? events[i] : NULL, last != NULL,
                                           last));
        last = chains ? &events[i] : NULL;
    }
}

static void run_phase(const struct step_launch *launches, size_t count, long steps, bool is_first) {
    const bool rebuilds = is_way("rebuilt") || (is_way("settling") && is_first);
    for (long step = 0; step < steps; step++) {
        append_launches(launches, count, true);
        if (!queue) {
            append_launches(launches, count, false);
            wait_list(&gpu, list);
        } else {
            if (rebuilds || (step == 0 && is_way("replayed"))) {
                ZE(zeCommandListReset(list));
                append_launches(launches, count, false);
                ZE(zeCommandListClose(list));
            }
            execute(queue, list, NULL);
            wait_queue(queue);
        }
        if (second_list)
            wait_list(&gpu, second_list);
    }
}

int main(int argc, char **argv) {
    static const unsigned char every_name[] = "simgpu\n*\n";
    static struct step_launch launches[LAUNCHES_MAX];
    REQUIRE(argc > 2);
    way = argv[1];
    gpu = gpu_open();
    module = gpu_module(&gpu, every_name, sizeof every_name - 1);
    if (is_way("rebuilt") || is_way("replayed") || is_way("settling")) {
        queue = gpu_queue(&gpu, 0);
        list = gpu_list(&gpu, LIST_IN_ORDER);
    } else {
        list = gpu_immediate(&gpu, is_way("in-order") ? LIST_IN_ORDER : 0);
    }
    for (int word = 2; word < argc;) {
        const bool is_first = word == 2;
        const long steps = program_number(argc, argv, word++, 0);
        size_t count = 0;
        for (; word < argc && !isdigit((unsigned char)*argv[word]); word++) {
            REQUIRE(count < LAUNCHES_MAX);
            launches[count++] = parse_launch(argv[word]);
        }
        run_phase(launches, count, steps, is_first);
    }
    return 0;
}
