/* The trace's encoding, and the ring under threads, kills and limits. Each test writes what it can count. */
#include "tracer/format/builder.h"
#include "tracer/format/decode.h"
#include "tracer/format/file.h"
#include "tracer/format/symbol.h"
#include "tracer/writer/recover.h"
#include "tracer/writer/trace.h"

#include <glib.h>
#include <glib/gstdio.h>
#include <math.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <cmocka.h>

#define THREADS 3

static char *folder, *rings;
/* Shared with the recording child: what each of its threads saw accepted, and dropped. */
static struct { _Atomic uint64_t accepted[THREADS + 1], dropped; } * counts;

static unsigned remove_files(const char *path) {
    unsigned removed = 0;
    g_autoptr(GDir) entries = g_dir_open(path, 0, NULL);
    for (const char *name; (name = g_dir_read_name(entries)); removed++) {
        g_autofree char *file = g_build_filename(path, name, NULL);
        g_remove(file);
    }
    return removed;
}

static int set_up(void **state) {
    folder = g_dir_make_tmp(NULL, NULL);
    rings = g_dir_make_tmp(NULL, NULL);
    counts = mmap(NULL, sizeof *counts, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    return setenv("ZEPROF_RING_DIR", rings, true);
}

static int tear_down(void **state) {
    remove_files(folder);
    int failed = g_rmdir(folder) || g_rmdir(rings); /* no ring may be left behind */
    g_free(folder);
    g_free(rings);
    return failed;
}

/* Calls `visit` for each record of the folder's one file, all of which must be whole. Returns its size. */
static size_t read_trace(void (*visit)(const struct trace_record *, void *), void *context) {
    g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);
    g_autofree char *path = g_build_filename(folder, g_dir_read_name(entries), NULL), *data = NULL;
    size_t size_bytes;
    assert_true(g_file_get_contents(path, &data, &size_bytes, NULL));
    assert_memory_equal(data, "ZEPROF\r\n\1\0\0\0\xfe\xff\xff\xff", 16);
    struct trace_chunk_header header;
    for (size_t at = 16; at < size_bytes; at += sizeof header + header.size_bytes) {
        assert_true(at + sizeof header <= size_bytes);
        memcpy(&header, data + at, sizeof header);
        const uint8_t *payload = (uint8_t *)data + at + sizeof header;
        assert_true(at + sizeof header + header.size_bytes <= size_bytes);
        assert_int_equal(header.checksum, trace_chunk_checksum(&header, payload));
        struct trace_decoder decoder = {.cursor = {payload, payload + header.size_bytes}};
        for (struct trace_record record; trace_decode(&decoder, &record);)
            visit(&record, context);
        assert_false(decoder.cursor.broken);
    }
    return size_bytes;
}

static struct trace_submit nth_submit(uint32_t queue, uint64_t n) {
    return (struct trace_submit){.queue = queue,
                                 .sequence = n,
                                 .shape = (uint32_t)(n / 3 % 200),
                                 .time_ns = 5000000000 + n * 777 - n % 2 * 2000,
                                 .bytes = n / 50,
                                 .range = (uint32_t)(n / 70),
                                 .stack = (uint32_t)(n / 90),
                                 .queried = n % 5 == 0};
}

struct found {
    uint64_t submits[THREADS + 1], lost, signal, longest_symbol, kernels;
    char why[256];
};

static void check_record(const struct trace_record *record, void *context) {
    struct found *found = context;
    if (record->tag == TRACE_TAG_SUBMIT) {
        const struct trace_submit *got = record->submit;
        assert_in_range(got->queue, 1, THREADS);
        struct trace_submit want = nth_submit(got->queue, found->submits[got->queue]++);
        assert_memory_equal(got, &want, offsetof(struct trace_submit, queried) + 1);
    } else if (record->tag == TRACE_TAG_loss) {
        found->lost += record->loss.count;
        g_strlcpy(found->why, record->loss.why, sizeof found->why);
    } else if (record->tag == TRACE_TAG_death) {
        found->signal = record->death.signal;
    } else if (record->tag == TRACE_TAG_kernel) {
        assert_int_equal(record->kernel.id, ++found->kernels);
        found->longest_symbol = MAX(found->longest_symbol, strlen(record->kernel.symbol));
    }
}

static uint64_t attempts_per_thread;

static void *write_submits(void *argument) {
    uint32_t queue = (uint32_t)(uintptr_t)argument;
    for (uint64_t attempt = 0; attempt < attempts_per_thread; attempt++) {
        struct trace_submit submit = nth_submit(queue, counts->accepted[queue]);
        if (trace_write_submit(trace_events(), &submit)) {
            counts->accepted[queue]++;
        } else {
            trace_count_loss("launches", trace_drop_reason(), 1);
            counts->dropped++;
        }
    }
    return NULL;
}

static void write_from_threads(void) {
    pthread_t threads[THREADS];
    for (uintptr_t i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, write_submits, (void *)(i + 1));
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

static pid_t start_recording(uint64_t max_bytes, rlim_t file_limit_bytes, void (*work)(void)) {
    pid_t child = fork();
    if (child)
        return child;
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){file_limit_bytes, file_limit_bytes});
    if (!freopen("/dev/null", "w", stderr) ||
        !trace_open(folder, max_bytes, &(struct trace_process){.pid = 1, .rank = TRACE_UNKNOWN}))
        _exit(1);
    work();
    trace_close();
    _exit(0);
}

/* Records to the end, and checks that all that was accepted is there, and all the rest is counted. */
static size_t record_and_check(uint64_t max_bytes, rlim_t file_limit_bytes, void (*work)(void),
                               struct found *found) {
    int status;
    waitpid(start_recording(max_bytes, file_limit_bytes, work), &status, 0);
    assert_int_equal(status, 0);
    size_t size_bytes = read_trace(check_record, found);
    for (int queue = 1; queue <= THREADS; queue++)
        assert_int_equal(found->submits[queue], counts->accepted[queue]);
    assert_int_equal(found->lost, counts->dropped);
    return size_bytes;
}

static void threads_records_arrive_whole_and_in_order(void **state) {
    struct found found = {0};
    attempts_per_thread = 1000000; /* twice round the ring */
    record_and_check(UINT64_MAX, RLIM_INFINITY, write_from_threads, &found);
    assert_true(found.submits[1] + found.submits[2] + found.submits[3] > attempts_per_thread);
}

static void max_size_ends_the_detail_and_counts_the_rest(void **state) {
    struct found found = {0};
    attempts_per_thread = 100000;
    assert_in_range(record_and_check(200000, RLIM_INFINITY, write_from_threads, &found), 100000, 202000);
    assert_string_equal(found.why, "the trace reached --max-size");
}

static void file_size_limit_raises_no_signal_and_loses_nothing_accepted(void **state) {
    struct found found = {0};
    attempts_per_thread = 100000;
    assert_in_range(record_and_check(UINT64_MAX, 500000, write_from_threads, &found), 200000, 500000);
    assert_true(found.lost > 0);
}

static void write_with_flushes(void) {
    for (attempts_per_thread = 1; attempts_per_thread < 200; attempts_per_thread++) {
        write_submits((void *)1);
        trace_flush();
    }
}

static void chunks_cut_in_mid_block_decode_alone(void **state) {
    struct found found = {0};
    record_and_check(UINT64_MAX, RLIM_INFINITY, write_with_flushes, &found);
    assert_int_equal(found.submits[1], 199 * 200 / 2);
}

static void define_long_names(void) {
    for (uint64_t id = 1; id <= 300; id++) {
        g_autofree char *symbol = g_strnfill(id % 3 ? 50 : id * 1000, 'k');
        trace_define_kernel(&(struct trace_kernel){.id = id, .symbol = symbol});
    }
}

static void definitions_larger_than_a_block_keep_their_order(void **state) {
    struct found found = {0};
    record_and_check(UINT64_MAX, RLIM_INFINITY, define_long_names, &found);
    assert_int_equal(found.kernels, 300);
    assert_int_equal(found.longest_symbol, TRACE_TEXT_MAX_BYTES);
}

static void killed_process_keeps_each_accepted_record_once(void **state) {
    attempts_per_thread = UINT64_MAX;
    for (uint64_t round = 1; round <= 20; round++) {
        memset(counts, 0, sizeof *counts);
        pid_t child = start_recording(UINT64_MAX, RLIM_INFINITY, write_from_threads);
        while (counts->accepted[1] + counts->accepted[2] + counts->accepted[3] < round * 30000)
            g_usleep(50);
        trace_recover_rings(0, 0); /* must leave a living ring alone */
        int status;
        kill(child, SIGKILL);
        waitpid(child, &status, 0);
        trace_recover_rings(child, status);

        struct found found = {0};
        read_trace(check_record, &found);
        for (int queue = 1; queue <= THREADS; queue++) /* the kill may fall between a write and its count */
            assert_in_range(found.submits[queue], counts->accepted[queue], counts->accepted[queue] + 1);
        assert_int_equal(found.signal, SIGKILL);
        assert_int_equal(remove_files(folder), 1);
    }
}

static void check_built_record(const struct trace_record *record, void *context) {
    ++*(int *)context;
    if (record->tag == TRACE_TAG_kernel) {
        assert_string_equal(record->kernel.symbol, "a\xff\"b");
        assert_int_equal(record->kernel.code_hash, UINT64_MAX);
        assert_int_equal(record->kernel.simd, TRACE_UNKNOWN);
        assert_int_equal(record->kernel.spill_bytes, 0);
    } else if (record->tag == TRACE_TAG_END) {
        assert_int_equal(record->end->start_ticks, 0xfffffff0);
        assert_int_equal(record->end->end_ticks, 0x10);
        assert_int_equal(record->end->seen_ns, 99);
        assert_int_equal(record->end->tile, 2);
    } else {
        assert_int_equal(record->reading.time_ns, 1234);
        assert_true(record->reading.value == 0.1);
    }
}

static void built_records_read_back_as_written(void **state) {
    g_autofree char *path = g_build_filename(folder, "built.zpt", NULL);
    struct trace_builder *builder = trace_builder_create(path);
    trace_write_kernel(
        trace_builder_stream(builder, TRACE_CHUNK_DEFINITIONS),
        &(struct trace_kernel){.symbol = "a\xff\"b", .code_hash = UINT64_MAX, .simd = TRACE_UNKNOWN});
    trace_write_end(trace_builder_stream(builder, TRACE_CHUNK_EVENTS),
                    &(struct trace_end){
                        .queue = 7, .start_ticks = 0xfffffff0, .end_ticks = 0x10, .seen_ns = 99, .tile = 2});
    trace_write_reading(trace_builder_stream(builder, TRACE_CHUNK_SAMPLES),
                        &(struct trace_reading){1234, 1, 0.1});
    assert_true(trace_builder_finish(builder));
    int records = 0;
    read_trace(check_built_record, &records);
    assert_int_equal(records, 3);
}

static void unknown_records_and_fields_are_skipped_and_missing_ones_are_unknown(void **state) {
    static const uint8_t payload[] = {63, 2, 9, 9, TRACE_TAG_exit, 3, 5, 1, 77, TRACE_TAG_death, 1, 8};
    struct trace_decoder decoder = {.cursor = {payload, payload + sizeof payload}};
    struct trace_record record;
    assert_true(trace_decode(&decoder, &record) && record.tag == 63);
    assert_true(trace_decode(&decoder, &record) && record.exit.time_ns == 5 && record.exit.by_exec);
    assert_true(trace_decode(&decoder, &record) && record.death.last_seen_ns == 8);
    assert_int_equal(record.death.signal, TRACE_UNKNOWN);
    assert_false(trace_decode(&decoder, &record) || decoder.cursor.broken);
}

static void text_without_its_terminator_breaks_the_record(void **state) {
    static const uint8_t payload[] = {TRACE_TAG_warning, 3, 2, 'h', 'i', 0};
    struct trace_decoder decoder = {.cursor = {payload, payload + sizeof payload}};
    assert_false(trace_decode(&decoder, &(struct trace_record){0}));
    assert_true(decoder.cursor.broken);
}

static void openmp_kernel_keeps_its_id_across_builds(void **state) {
    uint64_t id = trace_symbol_id("__omp_offloading_12_3456ab__Z5solve_l99");
    assert_int_equal(id, trace_symbol_id("__omp_offloading_802_fe__Z5solve_l99"));
    assert_int_not_equal(id, trace_symbol_id("__omp_offloading_12_3456ab__Z5solve_l98"));
}

#define IN_FOLDER(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_FOLDER(threads_records_arrive_whole_and_in_order),
        IN_FOLDER(chunks_cut_in_mid_block_decode_alone),
        IN_FOLDER(max_size_ends_the_detail_and_counts_the_rest),
        IN_FOLDER(file_size_limit_raises_no_signal_and_loses_nothing_accepted),
        IN_FOLDER(definitions_larger_than_a_block_keep_their_order),
        IN_FOLDER(killed_process_keeps_each_accepted_record_once),
        IN_FOLDER(built_records_read_back_as_written),
        cmocka_unit_test(unknown_records_and_fields_are_skipped_and_missing_ones_are_unknown),
        cmocka_unit_test(text_without_its_terminator_breaks_the_record),
        cmocka_unit_test(openmp_kernel_keeps_its_id_across_builds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
