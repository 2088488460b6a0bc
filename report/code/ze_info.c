#include "report/code/ze_info.h"

#include <yaml.h>

/* The parser slows down with the depth, and the compiler's text has a few levels. */
#define DEPTH_MAX 16

/* A kernel's settings are at kernels[N].execution_env.KEY. */
enum {
    DEPTH_TOP = 1,
    DEPTH_KERNEL = 3,
    DEPTH_SETTINGS = 4,
};

struct info_reader {
    GHashTable *kernels;
    struct kernel_settings *kernel;
    unsigned depth;
    char *keys[DEPTH_MAX + 1]; /* Each is the key that awaits its value at that depth, or NULL. */
    bool is_mapping[DEPTH_MAX + 1];
};

static void read_setting(struct kernel_settings *kernel, const char *key, const char *value) {
    const struct {
        const char *key;
        uint32_t *member;
    } members[] = {
        {"simd_size", &kernel->simd},
        {"grf_count", &kernel->registers},
        {"slm_size", &kernel->slm_bytes},
        {"spill_size", &kernel->spill_bytes},
        {"private_size", &kernel->private_bytes},
        {"offset_to_skip_per_thread_data_load", &kernel->local_ids_end},
        {"has_stack_calls", &kernel->has_call_stack},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(members); i++)
        if (g_str_equal(key, members[i].key))
            *members[i].member = g_str_equal(value, "true") ? 1 : (uint32_t)g_ascii_strtoull(value, NULL, 10);
}

static void read_scalar(struct info_reader *reader, const char *text) {
    char **key = &reader->keys[reader->depth];
    if (!reader->is_mapping[reader->depth])
        return;
    if (!*key) {
        *key = g_strdup(text);
        return;
    }
    bool is_kernel = g_strcmp0(reader->keys[DEPTH_TOP], "kernels") == 0;
    if (is_kernel && reader->depth == DEPTH_KERNEL && g_str_equal(*key, "name"))
        g_hash_table_insert(reader->kernels, g_strdup(text),
                            reader->kernel = g_new0(struct kernel_settings, 1));
    else if (is_kernel && reader->depth == DEPTH_SETTINGS && reader->kernel &&
             g_strcmp0(reader->keys[DEPTH_KERNEL], "execution_env") == 0)
        read_setting(reader->kernel, *key, text);
    g_clear_pointer(key, g_free);
}

/* Returns whether there is more to read. */
static bool read_event(struct info_reader *reader, const yaml_event_t *event) {
    if (event->type == YAML_SCALAR_EVENT) {
        read_scalar(reader, (const char *)event->data.scalar.value);
    } else if (event->type == YAML_MAPPING_START_EVENT || event->type == YAML_SEQUENCE_START_EVENT) {
        if (reader->depth == DEPTH_MAX)
            return false;
        reader->is_mapping[++reader->depth] = event->type == YAML_MAPPING_START_EVENT;
    } else if (event->type == YAML_MAPPING_END_EVENT || event->type == YAML_SEQUENCE_END_EVENT) {
        g_clear_pointer(&reader->keys[reader->depth], g_free);
        reader->depth--;
        g_clear_pointer(&reader->keys[reader->depth], g_free);
    }
    return event->type != YAML_DOCUMENT_END_EVENT && event->type != YAML_STREAM_END_EVENT;
}

GHashTable *ze_info_read(struct trace_bytes text) {
    struct info_reader reader = {g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
    yaml_parser_t parser;
    if (!text.size || !yaml_parser_initialize(&parser))
        return reader.kernels;
    yaml_parser_set_input_string(&parser, text.data, text.size);
    yaml_event_t event;
    for (bool goes_on = true; goes_on && yaml_parser_parse(&parser, &event); yaml_event_delete(&event))
        goes_on = read_event(&reader, &event);
    yaml_parser_delete(&parser);
    for (unsigned depth = 0; depth <= DEPTH_MAX; depth++)
        g_free(reader.keys[depth]);
    return reader.kernels;
}
