/* The tracer finds what it reads from a query under the names of every generation. */
#include "tracer/metrics/query_results.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

static void the_sampler_gets_activity_and_traffic_in_every_generation(void **state) {
    enum {
        WIDTH = 5
    };
    static const char *const basic_groups[][WIDTH] = {
        {"GpuTime", "XVE_STALL", "XVE_ACTIVE", "GPU_MEMORY_BYTE_READ",
         "GPU_MEMORY_BYTE_WRITE"},                                                       /* Max, Xe2 */
        {"GpuTime", "XveStall", "XveActive", "GtiReadThroughput", "GtiWriteThroughput"}, /* Meteor Lake */
        {"GpuTime", "EuStall", "EuActive", "GtiReadThroughput", "GtiWriteThroughput"},   /* Tiger Lake */
    };
    for (size_t generation = 0; generation < sizeof basic_groups / sizeof *basic_groups; generation++) {
        struct group *group = calloc(1, sizeof *group + WIDTH * sizeof *group->metrics);
        assert_non_null(group);
        group->metric_count = WIDTH;
        for (int i = 0; i < WIDTH; i++)
            memcpy(group->metrics[i].name, basic_groups[generation][i],
                   strlen(basic_groups[generation][i]) + 1);
        struct result_layout layout = {.group = group};
        result_layout_find_metrics(&layout);
        assert_int_equal(layout.active_metric, 2);
        assert_int_equal(layout.read_metric, 3);
        assert_int_equal(layout.write_metric, 4);
        assert_int_equal(group_find_known(group, KNOWN_STALL), 1);
        assert_int_equal(group_find_known(group, KNOWN_OCCUPANCY), -1);
        free(group);
    }
}

static void every_known_metric_has_names_of_its_own(void **state) {
    for (enum known_metric metric = KNOWN_NONE + 1; metric < KNOWN_METRIC_COUNT; metric++) {
        assert_non_null(known_metric_names(metric)[0]);
        for (const char *const *name = known_metric_names(metric); *name; name++)
            for (enum known_metric other = KNOWN_NONE; other < KNOWN_METRIC_COUNT; other++)
                assert_int_equal(known_metric_has_name(other, *name), other == metric);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_sampler_gets_activity_and_traffic_in_every_generation),
        cmocka_unit_test(every_known_metric_has_names_of_its_own),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
