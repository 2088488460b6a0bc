#include "report/import/commands.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* A name at one SIMD width: the only difference between binaries that the files show. */
struct imported_variant {
    struct trace_kernel record;    /* first, so that an entry's kernel leads back here */
    struct imported_variant *next; /* of the same name */
    uint32_t sized_count, sized_shape;
};

struct command_table {
    GStringChunk *names;
    size_t name_bytes;
    GHashTable *by_label, *variants_by_name, *function_ids;
    GPtrArray *entries, *variants, *functions;
};

static void free_entry(void *entry) {
    g_free(((struct imported_command *)entry)->totals);
    g_free(entry);
}

struct command_table *command_table_new(void) {
    struct command_table *commands = g_new0(struct command_table, 1);
    commands->names = g_string_chunk_new(4096);
    commands->by_label = g_hash_table_new(g_str_hash, g_str_equal);
    commands->variants_by_name = g_hash_table_new(g_str_hash, g_str_equal);
    commands->function_ids = g_hash_table_new(g_str_hash, g_str_equal);
    commands->entries = g_ptr_array_new_with_free_func(free_entry);
    commands->variants = g_ptr_array_new_with_free_func(g_free);
    commands->functions = g_ptr_array_new();
    return commands;
}

void command_table_free(struct command_table *commands) {
    g_hash_table_unref(commands->by_label);
    g_hash_table_unref(commands->variants_by_name);
    g_hash_table_unref(commands->function_ids);
    g_ptr_array_unref(commands->entries);
    g_ptr_array_unref(commands->variants);
    g_ptr_array_unref(commands->functions);
    g_string_chunk_free(commands->names);
    g_free(commands);
}

static char *keep_name(struct command_table *commands, const char *name) {
    commands->name_bytes += strlen(name) + 1;
    return g_string_chunk_insert(commands->names, name);
}

static bool has_room(const struct command_table *commands, const char *name, GError **error) {
    if (strlen(name) > TRACE_TEXT_MAX_BYTES)
        g_set_error(error, IMPORT_ERROR, 0, "the name is longer than the limit of %u KiB",
                    TRACE_TEXT_MAX_BYTES >> 10);
    else if (commands->entries->len + commands->functions->len >= IMPORT_MAX_SHAPES ||
             commands->name_bytes > IMPORT_NAMES_MAX_BYTES)
        g_set_error(
            error, IMPORT_ERROR, 0,
            "the files are past the limit of %d distinct kernels and shapes, or of %u MiB for their names",
            IMPORT_MAX_SHAPES, IMPORT_NAMES_MAX_BYTES >> 20);
    else
        return true;
    return false;
}

/* A row that gives no width belongs to the name's first variant. */
static struct imported_variant *find_variant(struct command_table *commands, const char *name,
                                             uint64_t simd) {
    struct imported_variant *last = NULL;
    for (struct imported_variant *variant = g_hash_table_lookup(commands->variants_by_name, name); variant;
         variant = variant->next) {
        if (variant->record.simd == TRACE_UNKNOWN)
            variant->record.simd = simd;
        if (simd == TRACE_UNKNOWN || variant->record.simd == simd)
            return variant;
        last = variant;
    }
    struct imported_variant *variant = g_new0(struct imported_variant, 1);
    g_ptr_array_add(commands->variants, variant);
    variant->record = (struct trace_kernel){
        .id = commands->variants->len,
        .symbol = last ? last->record.symbol : keep_name(commands, name),
        .code_hash = last ? simd << 56 | simd : 0,
        .simd = simd,
        .registers = TRACE_UNKNOWN,
        .slm_bytes = TRACE_UNKNOWN,
        .spill_bytes = TRACE_UNKNOWN,
        .private_bytes = TRACE_UNKNOWN,
        .arguments = TRACE_UNKNOWN,
        .code_bytes = TRACE_UNKNOWN,
    };
    if (last)
        last->next = variant;
    else
        g_hash_table_insert(commands->variants_by_name, (char *)variant->record.symbol, variant);
    return variant;
}

/* Takes " {8; 1; 1}" off the front of `*text`. */
static bool read_triple(const char **text, uint64_t *x, uint64_t *y, uint64_t *z) {
    uint64_t *sizes[] = {x, y, z};
    char *at = strchr(*text, '{');
    for (size_t i = 0; at && i < G_N_ELEMENTS(sizes); i++) {
        *sizes[i] = g_ascii_strtoull(at + 1, &at, 10);
        at = *at && strchr(i < 2 ? ";," : "}", *at) ? at : NULL;
    }
    *text = at;
    return at;
}

static void describe_kernel(struct command_table *commands, const char *label,
                            struct imported_command *entry) {
    const char *suffix = g_strrstr(label, "[SIMD"), *at = suffix;
    struct trace_shape sized = entry->shape;
    bool is_sized = suffix && read_triple(&at, &sized.groups_x, &sized.groups_y, &sized.groups_z) &&
                    read_triple(&at, &sized.local_x, &sized.local_y, &sized.local_z);
    uint64_t simd = TRACE_UNKNOWN;
    if (is_sized) {
        entry->shape = sized;
        /* SIMD_ANY is how they print a width of 1. */
        uint64_t width = g_ascii_strtoull(suffix + strlen("[SIMD"), NULL, 10);
        simd = CLAMP(width, 1, 64);
    }
    g_autofree char *name = is_sized ? g_strndup(label, suffix - label) : g_strdup(label);
    struct imported_variant *variant = find_variant(commands, name, simd);
    entry->kernel = &variant->record;
    entry->shape.kernel = variant->record.id;
    if (is_sized) {
        variant->sized_count++;
        variant->sized_shape = entry->shape.id;
    }
}

static enum trace_memory memory_of(char letter) {
    return letter == 'M'   ? TRACE_MEMORY_PAGEABLE
           : letter == 'H' ? TRACE_MEMORY_HOST
           : letter == 'D' ? TRACE_MEMORY_DEVICE
           : letter == 'S' ? TRACE_MEMORY_SHARED
                           : TRACE_MEMORY_UNKNOWN;
}

static void describe_transfer(const char *label, struct imported_command *entry) {
    static const struct {
        const char *word;
        enum trace_command command;
        const char *direction; /* unless the name has its own */
    } commands[] = {
        {"Fill", TRACE_COMMAND_FILL, "??D"},           {"Prefetch", TRACE_COMMAND_PREFETCH, "???"},
        {"Copy", TRACE_COMMAND_COPY, "???"},           {"Memcpy", TRACE_COMMAND_COPY, "???"},
        {"clEnqueueWrite", TRACE_COMMAND_COPY, "H2D"}, {"clEnqueueRead", TRACE_COMMAND_COPY, "D2H"},
    };
    const char *own = strchr(label, '('), *size = strchr(label, '[');
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        if (!strstr(label, commands[i].word))
            continue;
        const char *direction = own && strlen(own) > 4 && own[2] == '2' ? own + 1 : commands[i].direction;
        entry->shape.command = commands[i].command;
        entry->shape.source_memory = memory_of(direction[0]);
        entry->shape.target_memory = memory_of(direction[2]);
        entry->bytes = size ? g_ascii_strtoull(size + 1, NULL, 10) : 0;
        return;
    }
    entry->shape.id = 0;
}

struct imported_command *command_table_find(struct command_table *commands, const char *label,
                                            GError **error) {
    struct imported_command *entry = g_hash_table_lookup(commands->by_label, label);
    if (entry || !has_room(commands, label, error))
        return entry;
    entry = g_new0(struct imported_command, 1);
    g_ptr_array_add(commands->entries, entry);
    g_hash_table_insert(commands->by_label, keep_name(commands, label), entry);
    entry->shape = (struct trace_shape){.id = commands->entries->len, .slm_bytes = TRACE_UNKNOWN};
    if (g_str_has_prefix(label, "zeCommandListAppend") || g_str_has_prefix(label, "clEnqueue"))
        describe_transfer(label, entry);
    else
        describe_kernel(commands, label, entry);
    return entry;
}

uint64_t command_table_function(struct command_table *commands, const char *name, GError **error) {
    uint64_t id = GPOINTER_TO_SIZE(g_hash_table_lookup(commands->function_ids, name));
    if (id || !has_room(commands, name, error))
        return id;
    char *kept = keep_name(commands, name);
    g_ptr_array_add(commands->functions, kept);
    g_hash_table_insert(commands->function_ids, kept, GSIZE_TO_POINTER(commands->functions->len));
    return commands->functions->len;
}

void command_table_add_totals(struct imported_command *entry, struct trace_totals more) {
    if (!entry->totals)
        entry->totals = g_memdup2(&(struct trace_totals){.queue = more.queue}, sizeof more);
    struct trace_totals *totals = entry->totals;
    if (more.timed) {
        totals->min_ticks = totals->timed ? MIN(totals->min_ticks, more.min_ticks) : more.min_ticks;
        totals->max_ticks = MAX(totals->max_ticks, more.max_ticks);
    }
    totals->submitted += more.ended;
    totals->ended += more.ended;
    totals->timed += more.timed;
    totals->total_ticks += more.total_ticks;
    totals->bytes += more.ended * entry->bytes;
}

void command_table_write(struct command_table *commands, struct trace_stream *definitions) {
    for (unsigned i = 0; i < commands->variants->len; i++)
        trace_write_kernel(definitions, commands->variants->pdata[i]);
    for (unsigned i = 0; i < commands->functions->len; i++)
        trace_write_function(definitions, &(struct trace_function){i + 1, commands->functions->pdata[i]});
    for (unsigned i = 0; i < commands->entries->len; i++) {
        const struct imported_command *entry = commands->entries->pdata[i];
        if (!entry->shape.id)
            continue;
        trace_write_shape(definitions, &entry->shape);
        if (!entry->totals)
            continue;
        /* A timing table may give no sizes; if the other tables know only one, those are its launches. */
        const struct imported_variant *variant = (const struct imported_variant *)entry->kernel;
        entry->totals->shape = variant && variant->sized_count == 1 ? variant->sized_shape : entry->shape.id;
        trace_write_totals(definitions, entry->totals);
    }
}
