/* Rules of Intel's driver that the simulated GPU does not enforce, with stubs in place of the driver. */
#include "tracer/metrics/tile.h"
#include "tracer/telemetry/sources.h"

#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

static const struct ze_device device = {.id = 1};
static const struct plan plan;

static _Atomic int listers, overlaps;

static ze_result_t list_slowly(zet_device_handle_t handle, uint32_t *count,
                               zet_metric_group_handle_t *groups) {
    overlaps += listers++;
    usleep(50000);
    listers--;
    *count = 0;
    return ZE_RESULT_SUCCESS;
}

static void *load_groups(void *groups) {
    loaded_groups_load(groups, &device, &plan);
    return NULL;
}

static void devices_list_their_groups_one_at_a_time(void **state) {
    struct loaded_groups first, second;
    pthread_t other;
    ze.zetMetricGroupGet = list_slowly;
    assert_int_equal(pthread_create(&other, NULL, load_groups, &first), 0);
    load_groups(&second);
    pthread_join(other, NULL);
    assert_int_equal(overlaps, 0);
}

static uint32_t activations, active_count;

static ze_result_t activate(zet_context_handle_t context, zet_device_handle_t handle, uint32_t count,
                            zet_metric_group_handle_t *groups) {
    activations++;
    active_count = count;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t refuse_pool(zet_context_handle_t context, zet_device_handle_t handle,
                               zet_metric_group_handle_t group, const zet_metric_query_pool_desc_t *request,
                               zet_metric_query_pool_handle_t *pool) {
    return ZE_RESULT_ERROR_INVALID_ARGUMENT;
}

static void a_group_whose_queries_are_refused_is_inactive_before_submissions_go_on(void **state) {
    static struct group group;
    struct tile tile;
    tile_init(&tile, &device, &plan);
    tile.election.won = tile.enabled = tile.loaded = tile.warned = true;
    tile.groups.queried[0] = &group;
    ze.zetContextActivateMetricGroups = activate;
    ze.zetMetricQueryPoolCreate = refuse_pool;
    tile_switch(&tile, &(struct tile_goal){.holder = TRACE_HOLDER_QUERY}, 1);
    assert_int_equal(activations, 2);
    assert_int_equal(active_count, 0);
}

static zes_mem_loc_t memory_location;

static ze_result_t list_memory(zes_device_handle_t card, uint32_t *count, zes_mem_handle_t *modules) {
    *count = 1;
    modules[0] = NULL;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t describe_memory(zes_mem_handle_t module, zes_mem_properties_t *properties) {
    properties->location = memory_location;
    return ZE_RESULT_SUCCESS;
}

static uint32_t modules_found(zes_mem_loc_t location) {
    struct sensors sensors = {.device = &device};
    const struct source *source = sources;
    while (strcmp(source->what, "memory use") != 0)
        source++;
    memory_location = location;
    assert_int_equal(source->discover(&sensors), ZE_RESULT_SUCCESS);
    return sensors.component_count;
}

static void an_integrated_gpu_has_no_memory_use(void **state) {
    ze.zesDeviceEnumMemoryModules = list_memory;
    ze.zesMemoryGetProperties = describe_memory;
    assert_int_equal(modules_found(ZES_MEM_LOC_DEVICE), 1);
    assert_int_equal(modules_found(ZES_MEM_LOC_SYSTEM), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(devices_list_their_groups_one_at_a_time),
        cmocka_unit_test(a_group_whose_queries_are_refused_is_inactive_before_submissions_go_on),
        cmocka_unit_test(an_integrated_gpu_has_no_memory_use),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
