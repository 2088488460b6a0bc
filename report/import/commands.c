#include "report/import/commands.h"

#include <fnmatch.h>
#include <string.h>

/* A name at one SIMD width: the only difference between binaries that the files show. */
struct imported_variant {
    struct trace_kernel record;    /* first, so that an entry's kernel leads back here */
    struct imported_variant *next; /* of the same name */
    uint32_t sized_count, sized_shape;
};

/* How the first three sizes in a label are to be read. */
enum size_meaning {
    SIZES_COUNT_GROUPS,
    SIZES_COUNT_ITEMS,
    SIZES_UNCLEAR,
    SIZE_MEANING_COUNT,
};

struct tile_totals {
    struct trace_totals record;
    uint32_t tile_part;
};

struct command_table {
    GStringChunk *names;
    GHashTable *by_label[SIZE_MEANING_COUNT], *variants_by_name, *functions_by_label;
    GPtrArray *entries, *variants, *functions;
};

static void free_entry(void *data) {
    struct imported_command *entry = data;
    if (entry->totals)
        g_array_unref(entry->totals);
    g_free(entry);
}

struct command_table *command_table_new(void) {
    struct command_table *commands = g_new0(struct command_table, 1);
    commands->names = g_string_chunk_new(4096);
    for (int meaning = 0; meaning < SIZE_MEANING_COUNT; meaning++)
        commands->by_label[meaning] = g_hash_table_new(NULL, NULL);
    commands->variants_by_name = g_hash_table_new(g_str_hash, g_str_equal);
    commands->functions_by_label = g_hash_table_new(NULL, NULL);
    commands->entries = g_ptr_array_new_with_free_func(free_entry);
    commands->variants = g_ptr_array_new_with_free_func(g_free);
    commands->functions = g_ptr_array_new_with_free_func(g_free);
    return commands;
}

void command_table_free(struct command_table *commands) {
    for (int meaning = 0; meaning < SIZE_MEANING_COUNT; meaning++)
        g_hash_table_unref(commands->by_label[meaning]);
    g_hash_table_unref(commands->variants_by_name);
    g_hash_table_unref(commands->functions_by_label);
    g_ptr_array_unref(commands->entries);
    g_ptr_array_unref(commands->variants);
    g_ptr_array_unref(commands->functions);
    g_string_chunk_free(commands->names);
    g_free(commands);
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
        .symbol = last ? last->record.symbol : g_string_chunk_insert(commands->names, name),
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

/* OpenCL gives the global size, and a local size of 0 where the program left it to the driver. Sizes that do
 * not divide can only be Level Zero's, unless the file surely says otherwise. */
static void count_groups(struct trace_shape *shape, enum size_meaning meaning, bool is_sure) {
    uint64_t *groups[] = {&shape->groups_x, &shape->groups_y, &shape->groups_z};
    uint64_t locals[] = {shape->local_x, shape->local_y, shape->local_z};
    for (size_t i = 0; i < G_N_ELEMENTS(groups); i++)
        if (!is_sure && locals[i] && *groups[i] % locals[i])
            meaning = SIZES_COUNT_GROUPS;
    for (size_t i = 0; i < G_N_ELEMENTS(groups) && meaning != SIZES_COUNT_GROUPS; i++)
        *groups[i] = meaning == SIZES_COUNT_ITEMS && locals[i]
                         ? *groups[i] / locals[i] + (*groups[i] % locals[i] > 0)
                         : 0;
}

/* unitrace leaves "[SIMD" out where the driver gives no width, but still closes the bracket. */
static const char *find_sizes(const char *label) {
    const char *suffix = g_strrstr(label, "[SIMD"), *local = g_strrstr(label, "} {");
    return suffix || !local || !g_str_has_suffix(label, "}]") ? suffix
                                                              : g_strrstr_len(label, local - label, " {");
}

static void describe_kernel(struct command_table *commands, const char *label, enum size_meaning meaning,
                            bool is_sure, struct imported_command *entry) {
    const char *suffix = find_sizes(label), *at = suffix;
    struct trace_shape sized = entry->shape;
    bool is_sized = suffix && read_triple(&at, &sized.groups_x, &sized.groups_y, &sized.groups_z) &&
                    read_triple(&at, &sized.local_x, &sized.local_y, &sized.local_z);
    uint64_t simd = TRACE_UNKNOWN;
    if (is_sized) {
        count_groups(&sized, meaning, is_sure);
        entry->shape = sized;
    }
    if (is_sized && *suffix == '[') {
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
        if (commands[i].command == TRACE_COMMAND_FILL && own && own[1] && own[2] == ')')
            entry->shape.target_memory = memory_of(own[1]);
        entry->bytes = size ? g_ascii_strtoull(size + 1, NULL, 10) : 0;
        return;
    }
    entry->shape.id = 0;
}

/* What the command's own track says counts first, then what other places say of its label, and last a guess.
 */
static enum size_meaning meaning_of(unsigned own, unsigned elsewhere, bool *is_sure) {
    const unsigned sure = BACKEND_LEVEL_ZERO | BACKEND_OPENCL;
    unsigned backends = own & sure ? own & sure : elsewhere & sure ? elsewhere & sure : own;
    *is_sure = backends == BACKEND_OPENCL;
    return backends == BACKEND_OPENCL || backends == BACKEND_LIKELY_OPENCL ? SIZES_COUNT_ITEMS
           : backends == BACKEND_LEVEL_ZERO || !backends                   ? SIZES_COUNT_GROUPS
                                                                           : SIZES_UNCLEAR;
}

struct imported_command *command_table_find(struct command_table *commands, const struct import_label *label,
                                            unsigned backends) {
    bool is_sure;
    enum size_meaning meaning = meaning_of(backends, label->backends, &is_sure);
    struct imported_command *entry = g_hash_table_lookup(commands->by_label[meaning], label);
    if (entry)
        return entry;
    entry = g_new0(struct imported_command, 1);
    g_ptr_array_add(commands->entries, entry);
    g_hash_table_insert(commands->by_label[meaning], (void *)label, entry);
    entry->shape = (struct trace_shape){.id = commands->entries->len, .slm_bytes = TRACE_UNKNOWN};
    if (g_str_has_prefix(label->text, "zeCommandListAppend") || g_str_has_prefix(label->text, "clEnqueue"))
        describe_transfer(label->text, entry);
    else
        describe_kernel(commands, label->text, meaning, is_sure, entry);
    return entry;
}

struct imported_function *command_table_function(struct command_table *commands,
                                                 const struct import_label *label) {
    static const struct {
        const char *pattern;
        enum trace_activity activity;
    } activities[] = {
        {"zeModuleCreate", TRACE_ACTIVITY_COMPILING},
        {"clBuildProgram", TRACE_ACTIVITY_COMPILING},
        {"clCompileProgram", TRACE_ACTIVITY_COMPILING},
        {"clLinkProgram", TRACE_ACTIVITY_COMPILING},
        {"ze*Synchronize", TRACE_ACTIVITY_WAITING},
        {"clFinish", TRACE_ACTIVITY_WAITING},
        {"clWaitForEvents", TRACE_ACTIVITY_WAITING},
        {"zeMemAlloc*", TRACE_ACTIVITY_ALLOCATING},
        {"zeCommandListAppend*", TRACE_ACTIVITY_LAUNCHING},
        {"zeCommandListImmediateAppend*", TRACE_ACTIVITY_LAUNCHING},
        {"zeCommandQueueExecuteCommandLists", TRACE_ACTIVITY_LAUNCHING},
        {"clEnqueueNDRangeKernel", TRACE_ACTIVITY_LAUNCHING},
    };
    struct imported_function *function = g_hash_table_lookup(commands->functions_by_label, label);
    if (function)
        return function;
    function = g_new(struct imported_function, 1);
    g_ptr_array_add(commands->functions, function);
    g_hash_table_insert(commands->functions_by_label, (void *)label, function);
    *function = (struct imported_function){commands->functions->len, label->text};
    for (size_t i = 0; i < G_N_ELEMENTS(activities) && !function->has_activity; i++) {
        function->has_activity = !fnmatch(activities[i].pattern, label->text, 0);
        function->activity = activities[i].activity;
    }
    return function;
}

static struct trace_totals *totals_for(struct imported_command *entry, uint64_t queue, uint32_t tile_part) {
    if (!entry->totals)
        entry->totals = g_array_new(false, false, sizeof(struct tile_totals));
    for (unsigned i = 0; i < entry->totals->len; i++) {
        struct tile_totals *totals = &g_array_index(entry->totals, struct tile_totals, i);
        if (totals->record.queue == queue && totals->tile_part == tile_part)
            return &totals->record;
    }
    g_array_append_vals(entry->totals, &(struct tile_totals){{.queue = queue}, tile_part}, 1);
    return &g_array_index(entry->totals, struct tile_totals, entry->totals->len - 1).record;
}

void command_table_add_totals(struct imported_command *entry, struct trace_totals more, uint32_t tile_part) {
    struct trace_totals *totals = totals_for(entry, more.queue, tile_part);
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

/* The tiles of a launch run side by side, so the launch counts once, with the times of the slowest tile. */
static void write_totals(const struct imported_command *entry, struct trace_stream *definitions) {
    const struct imported_variant *variant = (const struct imported_variant *)entry->kernel;
    struct tile_totals *all = (struct tile_totals *)entry->totals->data, *end = all + entry->totals->len;
    struct trace_totals *slowest = NULL;
    uint64_t ended = 0;
    for (struct tile_totals *it = all; it < end; it++) {
        /* A timing table may give no sizes; if the other tables know only one, those are its launches. */
        it->record.shape = variant && variant->sized_count == 1 ? variant->sized_shape : entry->shape.id;
        ended += it->record.ended;
        if (it->tile_part &&
            (!slowest || it->record.ended > slowest->ended ||
             (it->record.ended == slowest->ended && it->record.total_ticks > slowest->total_ticks)))
            slowest = &it->record;
    }
    /* A table of traffic does not say which device moved the bytes. */
    if (!variant && !entry->bytes && entry->moves == ended)
        all->record.bytes = entry->moved_bytes;
    for (struct tile_totals *it = all; it < end; it++)
        if (!it->tile_part || &it->record == slowest)
            trace_write_totals(definitions, &it->record);
}

void command_table_write(struct command_table *commands, struct trace_stream *definitions) {
    for (unsigned i = 0; i < commands->variants->len; i++)
        trace_write_kernel(definitions, commands->variants->pdata[i]);
    for (unsigned i = 0; i < commands->functions->len; i++) {
        const struct imported_function *function = commands->functions->pdata[i];
        trace_write_function(definitions, &(struct trace_function){function->id, function->name});
    }
    for (unsigned i = 0; i < commands->entries->len; i++) {
        const struct imported_command *entry = commands->entries->pdata[i];
        if (entry->shape.id)
            trace_write_shape(definitions, &entry->shape);
        if (entry->totals)
            write_totals(entry, definitions);
    }
}
