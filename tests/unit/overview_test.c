/* The page's timeline, reduced from a trace that is written here with known spikes and gaps. */
#include "report/assemble/analyse.h"
#include "report/assemble/overview.h"
#include "tracer/format/builder.h"

#include <glib/gstdio.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define START_NS UINT64_C(1000000000)
#define PERIOD_NS 1000
#define USUAL_NS 400
#define SPIKE_NS 900
#define USUAL_PERCENT 50
#define DIP_PERCENT 3
#define SPIKE_PERCENT 99

struct fixture {
    char *folder, *path;
    struct traces *traces;
    struct analysis *analysis;
    struct overview *overview;
};

static void define(struct trace_stream *out) {
    trace_write_process(out, &(struct trace_process){.pid = 1,
                                                     .rank = TRACE_UNKNOWN,
                                                     .start_ns = START_NS,
                                                     .realtime_ns = START_NS,
                                                     .monotonic_ns = START_NS,
                                                     .raw_ns = START_NS});
    trace_write_device(out, &(struct trace_device){.id = 1,
                                                   .name = "GPU",
                                                   .timer_hz = 1000000000,
                                                   .kernel_timestamp_bits = 64,
                                                   .timestamp_bits = 64});
    trace_write_clock(out, &(struct trace_clock){.device = 1, .host_ns = START_NS, .device_ticks = START_NS});
    trace_write_queue(out, &(struct trace_queue){.id = 1, .device = 1});
    for (uint64_t id = 1; id <= 2; id++) {
        trace_write_kernel(out, &(struct trace_kernel){.id = id, .symbol = id == 1 ? "usual" : "spike"});
        trace_write_shape(out, &(struct trace_shape){.id = id, .kernel = id});
    }
    trace_write_group(
        out,
        &(struct trace_group){
            .id = 1, .device = 1, .name = "Basic", .sampling = TRACE_SAMPLING_STREAM, .metric_count = 1});
    trace_write_metric(out, &(struct trace_metric){.group = 1, .name = "XVE_ACTIVE", .unit = "percent"});
}

/* A launch and a row in each period. The spikes are a quarter in, the dip follows, and the third quarter has
 * no rows. */
static void write_period(struct trace_builder *builder, uint64_t period, uint64_t count) {
    bool spike = period == count / 4;
    uint64_t time_ns = START_NS + period * PERIOD_NS;
    struct trace_stream *events = trace_builder_stream(builder, TRACE_CHUNK_EVENTS);
    trace_write_submit(events, &(struct trace_submit){
                                   .queue = 1, .shape = 1 + spike, .sequence = period, .time_ns = time_ns});
    trace_write_end(events, &(struct trace_end){.queue = 1,
                                                .sequence = period,
                                                .start_ticks = time_ns,
                                                .end_ticks = time_ns + (spike ? SPIKE_NS : USUAL_NS)});
    uint8_t percent = spike ? SPIKE_PERCENT : period == count / 4 + 1 ? DIP_PERCENT : USUAL_PERCENT;
    if (period * 4 / count != 2)
        trace_write_row(
            trace_builder_stream(builder, TRACE_CHUNK_SAMPLES),
            &(struct trace_row){time_ns, PERIOD_NS, .group = 1, .device = 1, .values = {&percent, 1}});
}

static struct fixture reduce(uint64_t count) {
    struct fixture fixture = {.folder = g_dir_make_tmp("overview-XXXXXX", NULL)};
    fixture.path = g_build_filename(fixture.folder, "run" TRACE_FILE_SUFFIX, NULL);
    struct trace_builder *builder = trace_builder_create(fixture.path);
    define(trace_builder_stream(builder, TRACE_CHUNK_DEFINITIONS));
    for (uint64_t period = 0; period < count; period++)
        write_period(builder, period, count);
    assert_true(trace_builder_finish(builder));
    fixture.traces = traces_open((const char *const[]){fixture.path, NULL}, NULL, NULL);
    fixture.analysis = analysis_run(fixture.traces, BY_KERNEL, NULL);
    fixture.overview = overview_new(fixture.analysis, NULL);
    for (unsigned lane = 0; lane < fixture.overview->lanes->len; lane++)
        if (((const struct lane *)fixture.overview->lanes->pdata[lane])->kind == LANE_STEPS)
            g_ptr_array_remove_index(fixture.overview->lanes, lane);
    assert_int_equal(fixture.overview->lanes->len, 2);
    return fixture;
}

static void release(struct fixture *fixture) {
    overview_free(fixture->overview);
    analysis_free(fixture->analysis);
    traces_close(fixture->traces);
    g_unlink(fixture->path);
    g_rmdir(fixture->folder);
    g_free(fixture->path);
    g_free(fixture->folder);
}

static const GArray *bins_of(const struct fixture *fixture, unsigned lane) {
    return ((const struct lane *)fixture->overview->lanes->pdata[lane])->bins;
}

static void a_short_run_keeps_every_launch(void **state) {
    struct fixture fixture = reduce(1000);
    const GArray *bins = bins_of(&fixture, 0);
    assert_int_equal(fixture.overview->step_ns, 0);
    assert_int_equal(bins->len, 1000);
    assert_int_equal(g_array_index(bins, struct bin, 999).end_ns, 999 * PERIOD_NS + USUAL_NS);
    release(&fixture);
}

static void a_long_run_keeps_its_totals_and_its_one_slow_launch(void **state) {
    struct fixture fixture = reduce(400000);
    const GArray *bins = bins_of(&fixture, 0);
    uint64_t count = 0, covered_ns = 0, spikes = 0;
    for (const struct bin *bin = (void *)bins->data; bin < (struct bin *)bins->data + bins->len; bin++) {
        count += bin->count;
        covered_ns += (uint64_t)bin->covered_ns;
        if (bin->high == USUAL_NS)
            continue;
        spikes++;
        assert_int_equal(bin->high, SPIKE_NS);
        assert_int_equal(bin->high_start_ns, 100000 * PERIOD_NS);
        assert_string_equal(g_array_index(fixture.overview->names, struct event_name, bin->high_name).text,
                            "spike");
    }
    assert_in_range(bins->len, 10000, 60000);
    assert_int_equal(count, 400000);
    assert_int_equal(covered_ns, 399999 * USUAL_NS + SPIKE_NS);
    assert_int_equal(spikes, 1);
    release(&fixture);
}

static void a_long_signal_keeps_its_extremes_and_its_gap(void **state) {
    struct fixture fixture = reduce(400000);
    const GArray *bins = bins_of(&fixture, 1);
    double low = 100, high = 0;
    for (const struct bin *bin = (void *)bins->data; bin < (struct bin *)bins->data + bins->len; bin++) {
        low = MIN(low, bin->low);
        high = MAX(high, bin->high);
        assert_true(bin->end_ns <= 200000 * PERIOD_NS || bin->start_ns >= 300000 * PERIOD_NS);
    }
    assert_in_range(bins->len, 10000, 40000);
    assert_int_equal(low, DIP_PERCENT);
    assert_int_equal(high, SPIKE_PERCENT);
    release(&fixture);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_short_run_keeps_every_launch),
        cmocka_unit_test(a_long_run_keeps_its_totals_and_its_one_slow_launch),
        cmocka_unit_test(a_long_signal_keeps_its_extremes_and_its_gap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
