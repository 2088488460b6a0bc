/* What `zeprof code` says about a kernel, with its long lists cut short. */
#include "report/views/code.h"
#include "report/views/page/parts.h"

#include <stdlib.h>

#define CODE_ROWS_MAX 60 /* in each list */

static bool is_shown(const json_t *message) {
    const char *space = json_string_value(json_object_get(message, "space"));
    return space && !g_str_equal(space, "arguments") && !g_str_equal(space, "spill");
}

static int deepest_first(const void *left, const void *right) {
    json_int_t first = json_integer_value(json_object_get(*(json_t *const *)left, "loop_depth")),
               second = json_integer_value(json_object_get(*(json_t *const *)right, "loop_depth"));
    return (first < second) - (first > second);
}

/* Messages that would make equal rows become one, with a count and the first one's offset. */
static json_t *message_groups(const json_t *messages) {
    g_autoptr(GHashTable) by_row = g_hash_table_new_full(g_str_hash, g_str_equal, free, NULL);
    g_autoptr(GPtrArray) groups = g_ptr_array_new();
    size_t index;
    json_t *message;
    json_array_foreach (messages, index, message) {
        if (!is_shown(message))
            continue;
        json_t *row = json_pack("{sO sO sO}", "description", json_object_get(message, "description"), "place",
                                json_object_get(message, "place"), "loop_depth",
                                json_object_get(message, "loop_depth"));
        char *key = json_dumps(row, JSON_COMPACT);
        json_t *group = g_hash_table_lookup(by_row, key);
        if (!group) {
            group = json_incref(row);
            json_object_set(group, "offset", json_object_get(message, "offset"));
            g_ptr_array_add(groups, group);
        }
        g_hash_table_insert(by_row, key, group);
        json_object_set_new(group, "count",
                            json_integer(json_integer_value(json_object_get(group, "count")) + 1));
        json_decref(row);
    }
    g_ptr_array_sort(groups, deepest_first);
    json_t *array = json_array();
    EACH (json_t, group, groups)
        json_array_append_new(array, group);
    return array;
}

json_t *page_code(struct modules *modules, const struct analysed_variant *variant) {
    static const char *const lists[] = {"loops", "functions", "messages", "spills"};
    struct code_profile *profile = code_profile_of_variant(modules, variant);
    json_t *code = profile->model->failure ? NULL : json_of_code(profile);
    code_profile_free(profile);
    if (!code)
        return json_null();
    json_object_del(code, "name");
    json_object_del(code, "symbol");
    json_object_set_new(code, "messages", message_groups(json_object_get(code, "messages")));
    size_t omitted = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        omitted += page_cut_list(json_object_get(code, lists[i]), CODE_ROWS_MAX);
    json_object_set_new(code, "omitted", json_of_count(omitted));
    return code;
}
