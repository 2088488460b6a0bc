#include "report/scan/stacks.h"

#include "report/read/demangle.h"
#include "report/scan/python_frames.h"
#include "tracer/format/decode.h"
#include "tracer/format/libraries.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>

#define STACK_MAX_FRAMES 256
#define FRAME_TEXT_MAX_BYTES 2000
#define SCOPE_MAX_DEPTH 256

/* An object is a program or a library. */
struct object {
    Dwfl *session;
    Dwfl_Module *module;   /* It is NULL if the file is gone, or is not the one that ran. */
    GHashTable *frames;    /* It maps an address to its lines of a description, innermost first. */
    GHashTable *functions; /* It maps a unit of debug information to its array of struct function_range. */
};

/* Some of the code of one function. */
struct function_range {
    Dwarf_Addr start, end;
    Dwarf_Die function;
};

struct symboliser {
    GMutex lock;
    GHashTable *objects; /* The key is the build id and the path. */
};

static void object_free(void *data) {
    struct object *object = data;
    dwfl_end(object->session);
    g_hash_table_unref(object->frames);
    g_hash_table_unref(object->functions);
    g_free(object);
}

struct symboliser *symboliser_new(void) {
    /* With this variable, which some distributions set, libdw would send the program's build id to a server.
     */
    g_unsetenv("DEBUGINFOD_URLS");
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
        object->functions = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
        g_hash_table_insert(symboliser->objects, g_steal_pointer(&key), object);
    }
    return object;
}

/* A name that was cut inside its return type or template arguments would not say which function it is. */
static void add_frame(GPtrArray *frames, const char *object_path, struct place frame) {
    g_autofree char *whole = demangle(frame.function);
    frame.function = whole;
    g_autofree char *function =
        strlen(whole) > FRAME_TEXT_MAX_BYTES ? place_function(&frame) : g_strdup(whole);
    g_autofree char *file = g_strdup(frame.file ? frame.file : ""), *object = g_strdup(object_path);
    g_ptr_array_add(frames, g_strdup_printf("%.*s\t%.*s\t%u\t%.*s", FRAME_TEXT_MAX_BYTES,
                                            g_strdelimit(function, "\t\n", ' '), FRAME_TEXT_MAX_BYTES,
                                            g_strdelimit(file, "\t\n", ' '), frame.line, FRAME_TEXT_MAX_BYTES,
                                            g_strdelimit(object, "\t\n", ' ')));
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

/* Clang puts functions inside their namespaces, and GCC a lambda's inside the function that defines it.
 * dwarf_getscopes() looks in neither. */
static void list_functions(GArray *ranges, Dwarf_Die *parent, unsigned depth) {
    Dwarf_Die child;
    if (depth > SCOPE_MAX_DEPTH || dwarf_child(parent, &child))
        return;
    do {
        int tag = dwarf_tag(&child);
        struct function_range range = {.function = child};
        Dwarf_Addr base;
        for (ptrdiff_t at = 0; tag == DW_TAG_subprogram &&
                               (at = dwarf_ranges(&child, at, &base, &range.start, &range.end)) > 0;)
            if (range.start) /* The linker leaves the functions that it drops at 0. */
                g_array_append_val(ranges, range);
        if (tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_subprogram ||
            tag == DW_TAG_lexical_block || tag == DW_TAG_structure_type || tag == DW_TAG_class_type)
            list_functions(ranges, &child, depth + 1);
    } while (!dwarf_siblingof(&child, &child));
}

static bool find_function(struct object *object, Dwarf_Die *unit, uint64_t address, Dwarf_Die *function) {
    GArray *ranges = g_hash_table_lookup(object->functions, unit->addr);
    if (!ranges) {
        ranges = g_array_new(false, false, sizeof(struct function_range));
        g_hash_table_insert(object->functions, unit->addr, ranges);
        list_functions(ranges, unit, 0);
    }
    for (unsigned i = 0; i < ranges->len; i++) {
        const struct function_range *range = &g_array_index(ranges, struct function_range, i);
        *function = range->function;
        if (range->start <= address && address < range->end)
            return true;
    }
    return false;
}

/* Moves `scope` to the block or inlined call within it that holds the address. */
static bool enter_scope(Dwarf_Die *scope, uint64_t address) {
    Dwarf_Die child;
    for (int status = dwarf_child(scope, &child); status == 0; status = dwarf_siblingof(&child, &child))
        if (dwarf_haspc(&child, address) > 0 && dwarf_tag(&child) != DW_TAG_label) {
            *scope = child;
            return true;
        }
    return false;
}

/* libdw has put the unit's directory before most names, but not before one in a relative include folder. */
static const char *full_path(Dwarf_Die *unit, const char *name) {
    const char *directory = text_attribute(unit, DW_AT_comp_dir);
    bool is_placed = name && (g_path_is_absolute(name) || (directory && g_path_is_absolute(directory)));
    g_autofree char *path =
        is_placed ? g_canonicalize_filename(name, g_path_is_absolute(name) ? "/" : directory) : NULL;
    return path ? g_intern_string(path) : name;
}

/* `chain` starts with the function that the symbol table has at the address. This adds the functions that are
 * inlined there, and gives each the line that it has reached. */
static void follow_inlining(GArray *chain, struct object *object, Dwarf_Die *unit, uint64_t address) {
    Dwarf_Die scope;
    Dwarf_Files *files;
    if (!find_function(object, unit, address, &scope) || dwarf_getsrcfiles(unit, &files, NULL))
        return;
    for (unsigned depth = 0; depth < SCOPE_MAX_DEPTH && enter_scope(&scope, address); depth++) {
        if (dwarf_tag(&scope) != DW_TAG_inlined_subroutine)
            continue;
        struct place *caller = &g_array_index(chain, struct place, chain->len - 1);
        caller->file =
            full_path(unit, dwarf_filesrc(files, number_attribute(&scope, DW_AT_call_file), NULL, NULL));
        caller->line = (unsigned)number_attribute(&scope, DW_AT_call_line);
        const char *name = text_attribute(&scope, DW_AT_linkage_name);
        name = name ? name : text_attribute(&scope, DW_AT_name);
        struct place callee = {.function = name ? name : "(unknown)"};
        g_array_append_val(chain, callee);
    }
    struct place *innermost = &g_array_index(chain, struct place, chain->len - 1);
    Dwarf_Line *row = dwarf_getsrc_die(unit, address);
    if (row && dwarf_lineno(row, (int *)&innermost->line) == 0)
        innermost->file = full_path(unit, dwarf_linesrc(row, NULL, NULL));
}

static const GPtrArray *frames_at(struct object *object, const char *path, uint64_t address) {
    GPtrArray *frames = g_hash_table_lookup(object->frames, GSIZE_TO_POINTER(address));
    if (frames)
        return frames;
    frames = g_ptr_array_new_with_free_func(g_free);
    g_hash_table_insert(object->frames, GSIZE_TO_POINTER(address), frames);
    const char *symbol = object->module ? dwfl_module_addrname(object->module, address) : NULL;
    /* The compiler names its copies of a function like "step.isra.0". */
    g_autofree char *function = symbol ? g_strndup(symbol, strcspn(symbol, "."))
                                       : g_strdup_printf("%s+0x%" PRIx64, basename(path), address);
    g_autoptr(GArray) chain = g_array_new(false, false, sizeof(struct place));
    g_array_append_vals(chain, &(struct place){.function = function}, 1);
    Dwarf_Addr bias = 0;
    Dwarf_Die *unit = object->module ? unit_at(object->module, address, &bias) : NULL;
    if (unit)
        follow_inlining(chain, object, unit, address - bias);
    for (unsigned i = chain->len; i-- > 0;)
        add_frame(frames, path, g_array_index(chain, struct place, i));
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

static const char *describe(struct symboliser *symboliser, const struct recorded_file *file, uint32_t id,
                            bool skips_libraries) {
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
        else if (skips_libraries ? !library_has_object(mapping->path)
                                 : stack->len || !is_runtime_object(mapping->path))
            done = collect(stack, frames_at(object_of(symboliser, mapping), mapping->path,
                                            address - mapping->load_bias));
        else if (record->python_frames.size)
            python_frames_note_skipped(stack, mapping->path);
    }
    g_mutex_unlock(&symboliser->lock);
    python_frames_splice(stack, file, record);
    g_autoptr(GString) description = g_string_new(NULL);
    for (unsigned i = stack->len; i-- > 0;)
        g_string_append_printf(description, "%s%s", (char *)stack->pdata[i], i ? "\n" : "");
    return stack->len ? traces_intern(file->traces, description->str) : NULL;
}

const char *symboliser_describe(struct symboliser *symboliser, const struct recorded_file *file,
                                uint32_t id) {
    return describe(symboliser, file, id, false);
}

struct place symboliser_place(struct symboliser *symboliser, const struct recorded_file *file, uint32_t id) {
    const char *description = describe(symboliser, file, id, true);
    g_autofree struct call_stack *stack = description ? call_stack_parse(file->traces, description) : NULL;
    const struct place *place = stack ? place_pick(stack->frames, stack->depth) : NULL;
    return place ? *place : (struct place){0};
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
