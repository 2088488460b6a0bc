/* Kernel launches. A command's object is its kernel, and its data the arguments as they were at the append.
 */
#include "tools/simgpu/base/ledger.h"
#include "tools/simgpu/code/kernel.h"
#include "tools/simgpu/code/opencl.h"
#include "tools/simgpu/core/extensions.h"
#include "tools/simgpu/core/list.h"
#include "tools/simgpu/metrics/counters.h"

#include <math.h>

static double volume(const uint32_t sizes[3]) {
    return (double)sizes[0] * sizes[1] * sizes[2];
}

static double standard_normal(void) {
    double radius = sqrt(-2 * log(1 - g_rand_double(sim.random)));
    return radius * cos(2 * G_PI * g_rand_double(sim.random));
}

static int64_t duration_ns(const struct job *job) {
    const struct kernel_settings *settings = job->variant->settings;
    double nominal_ns =
        (double)settings->duration_ns + (double)settings->duration_per_group_ns * volume(job->groups);
    double factor = settings->noise_percent ? 1 + settings->noise_percent / 100 * standard_normal() : 1;
    return (int64_t)CLAMP(nominal_ns * factor, 0, 1e17);
}

/* The launch as one of `tile_count` tiles sees it. */
static struct activity activity_on(const struct job *job, uint32_t tile, uint32_t tile_count) {
    const struct function *function = ((struct kernel *)job->command->objects[0])->function;
    const struct behaviour *behaviour = machine_behaviour(job->variant->behaviour);
    double share = 1.0 / tile_count, groups = volume(job->groups) * share;
    struct activity work = {
        .address = function->address,
        .launches = (float)share,
        .groups = (float)groups,
        .threads = (float)(groups * ceil(volume(job->command->launch.group_size) / function->simd)),
        .behaviour = job->variant->behaviour,
        .mhz = job->mhz,
    };
    job_tile_times(job, tile, tile_count, &work.start_ns, &work.end_ns);
    struct usage usage = usage_of(&work, work.start_ns, work.end_ns);
    work.read_bytes = (float)counters_read_bytes(behaviour, &usage);
    work.write_bytes = (float)counters_write_bytes(behaviour, &usage);
    return work;
}

static void start_launch(struct job *job) {
    const struct launch *launch = &job->command->launch;
    const struct kernel *kernel = job->command->objects[0];
    const struct device *device = job->queue->device;
    if (launch->indirect_count && *launch->indirect_count <= launch->indirect_index)
        return;
    if (kernel->module->object.destroyed)
        complain("a kernel starts after its module was destroyed");
    memcpy(job->groups, launch->indirect_groups ?: (const void *)launch->groups, sizeof job->groups);
    job->variant = function_next_variant(kernel->function);
    job->mhz = machine_clamp_mhz(device_tile(device, 0),
                                 job->variant->settings->frequency_mhz ?: device->card->product->max_mhz);
    job->end_ns = job->variant->settings->hang ? NEVER : job->start_ns + duration_ns(job);
    if (job->end_ns == NEVER)
        return;
    struct activity work[MAX_TILES];
    for (uint32_t tile = 0; tile < device->tile_count; tile++)
        work[tile] = activity_on(job, tile, device->tile_count);
    int64_t delay_ns = machine_run(device_tile(device, 0), work, device->tile_count,
                                   device->card->settings->sysman.idle_power_w);
    job->start_ns += delay_ns;
    job->end_ns += delay_ns;
}

static json_t *describe_triple(const uint32_t values[3]) {
    return json_pack("[III]", (json_int_t)values[0], (json_int_t)values[1], (json_int_t)values[2]);
}

static json_t *describe_tiles(const struct job *job) {
    const struct device *device = job->queue->device;
    json_t *tiles = json_array();
    for (uint32_t tile = 0; tile < device->tile_count; tile++) {
        struct activity work = activity_on(job, tile, device->tile_count);
        json_array_append_new(tiles, json_pack("[II]", clock_ticks(&device->card->clock, work.start_ns),
                                               clock_ticks(&device->card->clock, work.end_ns)));
    }
    return tiles;
}

static void write_launch(const struct job *job, const struct function *function) {
    const struct device *device = job->queue->device;
    const struct kernel_settings *settings = job->variant->settings;
    struct usage usage = {0};
    for (uint32_t tile = 0; tile < device->tile_count; tile++) {
        struct activity work = activity_on(job, tile, device->tile_count);
        usage_add(&usage, usage_of(&work, work.start_ns, work.end_ns));
    }
    const struct behaviour *behaviour = machine_behaviour(job->variant->behaviour);
    json_t *line = json_pack("{sO}", "name", function->ledger_name);
    json_object_update_new(line, job_describe(job));
    json_object_update_new(
        line, json_pack("{so so sb sI sf sI so so*}", "groups", describe_triple(job->groups), "group_size",
                        describe_triple(job->command->launch.group_size), "queried",
                        job->queue->open_queries > 0, "clocks", llround(usage.clocks), "energy_j",
                        behaviour->power_w * usage.busy_ns / 1e9, "address", function->address, "metrics",
                        counters_describe(device->card->product, settings, behaviour, &usage), "tiles",
                        device->tile_count > 1 ? describe_tiles(job) : NULL));
    ledger_write("kernel", line);
    if (settings->throttle)
        ledger_write("throttle", json_pack("{si si sI sI si}", "device", device->card->number, "tile",
                                           device_ledger_tile(device), "start_ns", job->start_ns, "end_ns",
                                           job->end_ns, "reasons", settings->throttle));
}

static void finish_launch(struct job *job) {
    struct kernel *kernel = job->command->objects[0];
    struct queue *queue = job->queue;
    if (!job->variant)
        return;
    json_t *name = kernel->function->ledger_name;
    ledger_add("kernels", json_string_value(name), "launches", 1);
    ledger_add("kernels", json_string_value(name), "total_ns", job->end_ns - job->start_ns);
    if (ledger_wants(DETAIL_COMMANDS))
        write_launch(job, kernel->function);
    if (job->variant->settings->printf_line)
        g_string_append_printf(kernel->unprinted, "%s\n", job->variant->settings->printf_line);
    if (!queue->open_queries)
        return;
    json_array_append(queue->measured_names, name);
    for (uint32_t tile = 0; tile < queue->device->tile_count; tile++) {
        struct activity work = activity_on(job, tile, queue->device->tile_count);
        g_array_append_val(queue->measured, work);
    }
}

static void run_launch(struct job *job) {
    const struct command *command = job->command;
    const struct kernel *kernel = command->objects[0];
    if (job->variant && job->end_ns != NEVER)
        opencl_run(kernel->function->executable, kernel->function->parameters, command->data,
                   command->data_bytes, job->groups, command->launch.group_size, command->launch.offset);
}

const struct command_type *launch_command(const struct kernel *kernel) {
    static const struct command_type timed = {
        start_launch, NULL, NULL, finish_launch, .is_work = true, .is_kernel = true, .needs_compute = true};
    static const struct command_type executed = {start_launch,         run_launch,      NULL,
                                                 finish_launch,        .is_work = true, .is_kernel = true,
                                                 .needs_compute = true};
    return kernel->function->executable ? &executed : &timed;
}

/* `slot` holds the kernel for as long as the command is on the caller's stack. */
static ze_result_t describe_launch(struct command *command, void **slot, const ze_group_count_t *groups) {
    FIND(kernel, *slot);
    if (kernel_slm_bytes(kernel) > MAX_SLM_BYTES)
        return ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;
    *command = (struct command){.type = launch_command(kernel), .objects = slot, .object_count = 1};
    memcpy(command->launch.group_size, kernel->group_size, sizeof kernel->group_size);
    memcpy(command->launch.offset, kernel->offset, sizeof kernel->offset);
    if (groups)
        memcpy(command->launch.groups, groups, sizeof *groups);
    if (kernel->function->executable)
        command->data = kernel_arguments(kernel, &command->data_bytes);
    return ZE_RESULT_SUCCESS;
}

static ze_result_t append_launch(ze_command_list_handle_t handle, void *kernel,
                                 const ze_group_count_t *groups, bool indirect, struct events events) {
    FIND(list, handle);
    struct command command;
    TRY(describe_launch(&command, &kernel, indirect ? NULL : groups));
    command.launch.indirect_groups = indirect ? groups : NULL;
    return list_append(list, &command, events);
}

ze_result_t zeCommandListAppendLaunchKernel(ze_command_list_handle_t hCommandList, ze_kernel_handle_t hKernel,
                                            const ze_group_count_t *pLaunchFuncArgs, EVENT_PARAMETERS) {
    ENTER_HOT();
    call_spend_launch_time();
    return append_launch(hCommandList, hKernel, pLaunchFuncArgs, false, EVENTS);
}

ze_result_t zeCommandListAppendLaunchCooperativeKernel(ze_command_list_handle_t hCommandList,
                                                       ze_kernel_handle_t hKernel,
                                                       const ze_group_count_t *pLaunchFuncArgs,
                                                       EVENT_PARAMETERS) {
    ENTER_HOT();
    return append_launch(hCommandList, hKernel, pLaunchFuncArgs, false, EVENTS);
}

ze_result_t zeCommandListAppendLaunchKernelIndirect(ze_command_list_handle_t hCommandList,
                                                    ze_kernel_handle_t hKernel,
                                                    const ze_group_count_t *pLaunchArgumentsBuffer,
                                                    EVENT_PARAMETERS) {
    ENTER_HOT();
    return append_launch(hCommandList, hKernel, pLaunchArgumentsBuffer, true, EVENTS);
}

/* A variable lasts as long as the process. */
ze_result_t zexCommandListGetVariable(ze_command_list_handle_t handle, const void *description,
                                      void **variable) {
    ENTER();
    FIND(list, handle);
    if (!list->is_mutable)
        return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    *variable = g_new0(ze_group_count_t, 1);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zexVariableSetValue(void *variable, uint32_t flags, size_t size_bytes, const void *value) {
    ENTER();
    if (size_bytes != sizeof(ze_group_count_t))
        return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    memcpy(variable, value, size_bytes);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zexCommandListAppendVariableLaunchKernel(ze_command_list_handle_t list, ze_kernel_handle_t kernel,
                                                     void *variable, EVENT_PARAMETERS) {
    ENTER();
    return append_launch(list, kernel, variable, true, EVENTS);
}

ze_result_t zeCommandListAppendLaunchKernelWithParameters(ze_command_list_handle_t hCommandList,
                                                          ze_kernel_handle_t hKernel,
                                                          const ze_group_count_t *pGroupCounts,
                                                          const void *pNext, EVENT_PARAMETERS) {
    ENTER_HOT();
    return append_launch(hCommandList, hKernel, pGroupCounts, false, EVENTS);
}

ze_result_t zeCommandListAppendLaunchKernelWithArguments(ze_command_list_handle_t hCommandList,
                                                         ze_kernel_handle_t hKernel,
                                                         const ze_group_count_t groupCounts,
                                                         const ze_group_size_t groupSizes, void **pArguments,
                                                         const void *pNext, EVENT_PARAMETERS) {
    ENTER_HOT();
    FIND(kernel, hKernel);
    TRY(kernel_set_group_size(kernel, groupSizes.groupSizeX, groupSizes.groupSizeY, groupSizes.groupSizeZ));
    TRY(kernel_set_arguments(kernel, pArguments));
    return append_launch(hCommandList, hKernel, &groupCounts, false, EVENTS);
}

ze_result_t zeCommandListAppendLaunchMultipleKernelsIndirect(
    ze_command_list_handle_t hCommandList, uint32_t numKernels, ze_kernel_handle_t *phKernels,
    const uint32_t *pCountBuffer, const ze_group_count_t *pLaunchArgumentsBuffer, EVENT_PARAMETERS) {
    ENTER_HOT();
    FIND(list, hCommandList);
    TRY(list_open_span(list, EVENTS));
    for (uint32_t i = 0; i < numKernels; i++) {
        struct command command;
        TRY(describe_launch(&command, (void **)&phKernels[i], NULL));
        command.ordered = true;
        command.launch.indirect_groups = &pLaunchArgumentsBuffer[i];
        command.launch.indirect_count = pCountBuffer;
        command.launch.indirect_index = i;
        list_put(list, &command);
    }
    return list_close_span(list, EVENTS);
}
