#include "tracer/base/handles.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define ENTRIES 5000

static struct handle_map map;
static struct handle_entry entries[ENTRIES];

/* Drivers hand out aligned addresses, whose low bits say nothing. */
static const void *handle_of(size_t index) {
    return (const void *)(0x7f0000000000u + index * 4096);
}

static int fill(void **state) {
    for (size_t i = 0; i < ENTRIES; i++)
        assert_true(handle_map_add(&map, handle_of(i), &entries[i]));
    return 0;
}

static int empty(void **state) {
    for (size_t i = 0; i < ENTRIES; i++)
        handle_map_remove(&map, handle_of(i));
    return 0;
}

static void each_handle_finds_its_own_entry(void **state) {
    for (size_t i = 0; i < ENTRIES; i++)
        assert_ptr_equal(handle_map_find(&map, handle_of(i)), &entries[i]);
    assert_null(handle_map_find(&map, handle_of(ENTRIES)));
    assert_null(handle_map_find(&map, NULL));
}

static void aligned_handles_spread_over_all_shards(void **state) {
    for (size_t i = 0; i < 1 << HANDLE_MAP_SHARD_BITS; i++)
        assert_in_range(HASH_COUNT(map.shards[i].entries), 1, 2 * ENTRIES >> HANDLE_MAP_SHARD_BITS);
}

static void a_reused_handle_is_not_served_from_the_cache(void **state) {
    static struct handle_entry successor;
    struct handle_cache cache = {0};
    assert_ptr_equal(handle_map_find_cached(&map, &cache, handle_of(7)), &entries[7]);
    assert_ptr_equal(handle_map_remove(&map, handle_of(7)), &entries[7]);
    assert_null(handle_map_find_cached(&map, &cache, handle_of(7)));
    assert_true(handle_map_add(&map, handle_of(7), &successor));
    assert_ptr_equal(handle_map_find_cached(&map, &cache, handle_of(7)), &successor);
}

static bool count_visit(void *entry, void *count) {
    ++*(size_t *)count;
    return false;
}

static bool is_wanted(void *entry, void *wanted) {
    return entry == wanted;
}

static void a_search_visits_every_entry_until_one_matches(void **state) {
    size_t count = 0;
    assert_null(handle_map_search(&map, count_visit, &count));
    assert_int_equal(count, ENTRIES);
    assert_ptr_equal(handle_map_search(&map, is_wanted, &entries[123]), &entries[123]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(each_handle_finds_its_own_entry, fill, empty),
        cmocka_unit_test_setup_teardown(aligned_handles_spread_over_all_shards, fill, empty),
        cmocka_unit_test_setup_teardown(a_reused_handle_is_not_served_from_the_cache, fill, empty),
        cmocka_unit_test_setup_teardown(a_search_visits_every_entry_until_one_matches, fill, empty),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
