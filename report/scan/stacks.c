#include "report/scan/stacks.h"

#include "report/read/demangle.h"
#include "tracer/format/decode.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>

#define STACK_MAX_FRAMES 256
#define FRAME_TEXT_MAX_BYTES 2000

/* An object is a program or a library. */
struct object {
    Dwfl *session;
    Dwfl_Module *module; /* It is NULL if the file is gone, or is not the one that ran. */
    GHashTable *frames;  /* It maps an address to its lines of a description, innermost first. */
};

struct symboliser {
    GMutex lock;
    GHashTable *objects; /* The key is the build id and the path. */
};

static void object_free(void *data) {
    struct object *object = data;
    dwfl_end(object->session);
    g_hash_table_unref(object->frames);
    g_free(object);
}

struct symboliser *symboliser_new(void) {
    struct symboliser *symboliser = g_new0(struct symboliser, 1);
    symboliser->objects = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, object_free);
    return symboliser;
}

void symboliser_free(struct symboliser *symboliser) {
    g_hash_table_unref(symboliser->objects);
    g_free(symboliser);
}

static Dwfl_Module *open_module(Dwfl *session, const struct trace_mapping *mapping) {
    struct stat status;
    if (!session || stat(mapping->path, &status) || !S_ISREG(status.st_mode))
        return NULL;
    Dwfl_Module *module = dwfl_report_elf(session, mapping->path, mapping->path, -1, 0, true);
    dwfl_report_end(session, NULL, NULL);
    const unsigned char *build_id = NULL;
    GElf_Addr address;
    int size_bytes = module ? dwfl_module_build_id(module, &build_id, &address) : 0;
    bool rebuilt =
        mapping->build_id.size && ((size_t)size_bytes != mapping->build_id.size ||
                                   memcmp(build_id, mapping->build_id.data, mapping->build_id.size) != 0);
    return rebuilt ? NULL : module;
}

static struct object *object_of(struct symboliser *symboliser, const struct trace_mapping *mapping) {
    static const Dwfl_Callbacks callbacks = {.find_debuginfo = dwfl_standard_find_debuginfo,
                                             .section_address = dwfl_offline_section_address};
    g_autofree char *build_id = g_base64_encode(mapping->build_id.data, mapping->build_id.size);
    g_autofree char *key = g_strconcat(build_id, " ", mapping->path, NULL);
    struct object *object = g_hash_table_lookup(symboliser->objects, key);
    if (!object) {
        object = g_new(struct object, 1);
        object->session = dwfl_begin(&callbacks);
        object->module = open_module(object->session, mapping);
        object->frames = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
        g_hash_table_insert(symboliser->objects, g_steal_pointer(&key), object);
    }
    return object;
}

static void add_frame(GPtrArray *frames, const char *symbol, const char *file, uint64_t line) {
    g_autofree char *function = demangle(symbol), *path = g_strdup(file ? file : "");
    g_ptr_array_add(frames, g_strdup_printf("%.*s\t%.*s\t%" PRIu64, FRAME_TEXT_MAX_BYTES,
                                            g_strdelimit(function, "\t\n", ' '), FRAME_TEXT_MAX_BYTES,
                                            g_strdelimit(path, "\t\n", ' '), line));
}

static const char *text_attribute(Dwarf_Die *die, unsigned name) {
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static uint64_t number_attribute(Dwarf_Die *die, unsigned name) {
    Dwarf_Attribute attribute;
    Dwarf_Word value = 0;
    return dwarf_formudata(dwarf_attr(die, name, &attribute), &value) ? 0 : value;
}

/* Clang leaves out the table of address ranges that libdw looks units up in. */
static Dwarf_Die *unit_at(Dwfl_Module *module, uint64_t address, Dwarf_Addr *bias) {
    Dwarf_Die *unit = dwfl_module_addrdie(module, address, bias);
    if (unit && dwarf_haspc(unit, address - *bias) > 0)
        return unit;
    for (unit = NULL; (unit = dwfl_module_nextcu(module, unit, bias));)
        if (dwarf_haspc(unit, address - *bias) > 0)
            break;
    return unit;
}

/* Adds the functions inlined at `address`, and leaves where the outermost of them was called. */
static void add_inlined(GPtrArray *frames, Dwarf_Die *unit, uint64_t address, const char **file, int *line) {
    Dwarf_Line *row = dwarf_getsrc_die(unit, address);
    if (row && dwarf_lineno(row, line) == 0)
        *file = dwarf_linesrc(row, NULL, NULL);
    g_autofree Dwarf_Die *innermost = NULL, *scopes = NULL;
    Dwarf_Files *files;
    if (dwarf_getscopes(unit, address, &innermost) <= 0 || dwarf_getsrcfiles(unit, &files, NULL))
        return;
    for (int i = 0, count = dwarf_getscopes_die(innermost, &scopes); i < count; i++) {
        const char *name = text_attribute(&scopes[i], DW_AT_linkage_name);
        name = name ? name : text_attribute(&scopes[i], DW_AT_name);
        if (dwarf_tag(&scopes[i]) == DW_TAG_inlined_subroutine && name) {
            add_frame(frames, name, *file, (uint64_t)*line);
            *file = dwarf_filesrc(files, number_attribute(&scopes[i], DW_AT_call_file), NULL, NULL);
            *line = (int)number_attribute(&scopes[i], DW_AT_call_line);
        }
    }
}

static const GPtrArray *frames_at(struct object *object, const char *path, uint64_t address) {
    GPtrArray *frames = g_hash_table_lookup(object->frames, GSIZE_TO_POINTER(address));
    if (frames)
        return frames;
    frames = g_ptr_array_new_with_free_func(g_free);
    g_hash_table_insert(object->frames, GSIZE_TO_POINTER(address), frames);
    const char *file = NULL, *symbol = object->module ? dwfl_module_addrname(object->module, address) : NULL;
    int line = 0;
    Dwarf_Addr bias = 0;
    Dwarf_Die *unit = object->module ? unit_at(object->module, address, &bias) : NULL;
    if (unit)
        add_inlined(frames, unit, address - bias, &file, &line);
    /* The compiler names its copies of a function like "step.isra.0". */
    g_autofree char *function = symbol ? g_strndup(symbol, strcspn(symbol, ".")) : NULL;
    g_autofree char *place = g_strdup_printf("%s+0x%" PRIx64, basename(path), address);
    add_frame(frames, function ? function : place, file, (uint64_t)line);
    g_autofree char *object_path = g_strdelimit(g_strndup(path, FRAME_TEXT_MAX_BYTES), "\t\n", ' ');
    for (unsigned i = 0; i < frames->len; i++) {
        g_autofree char *frame = frames->pdata[i];
        frames->pdata[i] = g_strconcat(frame, "\t", object_path, NULL);
    }
    return frames;
}

/* Returns the latest object at this address when the stack was taken, or else the first one after. */
static const struct trace_mapping *mapping_at(const struct recorded_file *file, uint64_t address,
                                              uint64_t time_ns) {
    const struct trace_mapping *found = NULL;
    RECORDED_EACH (file, mapping, it)
        if (it->start <= address && address < it->end && (!found || it->time_ns <= time_ns))
            found = it;
    return found;
}

static bool matches_any(const char *text, const char *const *globs) {
    while (*globs && fnmatch(*globs, text, 0) != 0)
        globs++;
    return *globs;
}

static bool is_runtime_object(const char *path) {
    return matches_any(basename(path), (const char *const[]){"libzeprof.so*", "libze_*", "libsycl.so*",
                                                             "libur_*", "libpi_*", "libomptarget*", NULL});
}

static bool is_runtime_frame(const char *frame) {
    return matches_any(frame, (const char *const[]){"*\t*/include/sycl/*\t*", "sycl::_V1::*", NULL});
}

/* Adds frames to the stack, innermost first. Returns true once it has reached main(). */
static bool collect(GPtrArray *stack, const GPtrArray *frames) {
    EACH (char, frame, frames) {
        if (stack->len || !is_runtime_frame(frame))
            g_ptr_array_add(stack, frame);
        if (g_str_has_prefix(frame, "main\t"))
            return true;
    }
    return false;
}

const char *symboliser_describe(struct symboliser *symboliser, const struct recorded_file *file,
                                uint32_t id) {
    const struct trace_stack *record = recorded_file_find(file->stacks, id);
    if (!record)
        return NULL;
    g_mutex_lock(&symboliser->lock);
    g_autoptr(GPtrArray) stack = g_ptr_array_new();
    struct trace_cursor cursor = {record->addresses.data, record->addresses.data + record->addresses.size};
    for (bool done = false; !done && cursor.at < cursor.end && stack->len < STACK_MAX_FRAMES;) {
        /* A return address follows its call, and may be on the next line. */
        uint64_t address = trace_get_varint(&cursor) - 1;
        const struct trace_mapping *mapping = mapping_at(file, address, record->time_ns);
        if (!mapping)
            g_ptr_array_add(stack, "(unknown)\t\t0");
        else if (stack->len || !is_runtime_object(mapping->path))
            done = collect(stack, frames_at(object_of(symboliser, mapping), mapping->path,
                                            address - mapping->load_bias));
    }
    g_mutex_unlock(&symboliser->lock);
    g_autoptr(GString) description = g_string_new(NULL);
    for (unsigned i = stack->len; i-- > 0;)
        g_string_append_printf(description, "%s%s", (char *)stack->pdata[i], i ? "\n" : "");
    return stack->len ? traces_intern(file->traces, description->str) : NULL;
}

struct call_stack *call_stack_parse(struct traces *traces, const char *description) {
    g_auto(GStrv) lines = g_strsplit(description, "\n", 2 * STACK_MAX_FRAMES);
    struct call_stack *stack = g_malloc0(sizeof *stack + g_strv_length(lines) * sizeof(struct place));
    g_autoptr(GString) key = g_string_new(NULL);
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) parts = g_strsplit(*line, "\t", 4);
        if (g_strv_length(parts) < 3)
            continue;
        struct place *frame = &stack->frames[stack->depth++];
        *frame = (struct place){.function = traces_intern(traces, parts[0]),
                                .file = *parts[1] ? traces_intern(traces, parts[1]) : NULL,
                                .line = (unsigned)strtoul(parts[2], NULL, 10),
                                .object = parts[3] ? traces_intern(traces, parts[3]) : NULL};
        g_string_append_printf(key, "%s%s", key->len ? " > " : "", frame->function);
        if (frame->file)
            g_string_append_printf(key, " (%s:%u)", basename(frame->file), frame->line);
    }
    stack->key = traces_intern(traces, key->str);
    return stack;
}
