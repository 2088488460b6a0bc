#include "report/code/iga_library.h"

#include <dlfcn.h>
#include <stdlib.h>

/* Every release of IGA that knows any of our GPUs knows Xe-HPC. */
#define PROBE_PLATFORM 0x1000004
#define PROBE_INSTRUCTION_BYTES 16

static struct iga iga;
static struct {
    int (*create)(const void *options, void **context);
    int (*assemble)(void *context, const void *options, const char *text, void **code, uint32_t *size_bytes);
    int (*release)(void *context);
} assembler;

static void *open_library(char **failure) {
    const char *path = getenv(IGA_LIBRARY_VARIABLE);
    if (path && *path) {
        void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
        if (!library)
            *failure = g_strdup_printf("No disassembly: " IGA_LIBRARY_VARIABLE " is set, but %s.", dlerror());
        return library;
    }
    static const char *const names[] = {"libiga64.so.2", "libiga64.so.1", "libiga64.so"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        void *library = dlopen(names[i], RTLD_NOW | RTLD_LOCAL);
        if (library)
            return library;
    }
    *failure =
        g_strdup("No disassembly: Intel's IGA library, libiga64.so.2, is missing. " IGA_INSTALL_ADVICE);
    return NULL;
}

static bool find_functions(void *library) {
    bool found = true;
#define FIND(pointer, name) found &= ((pointer) = dlsym(library, name)) != NULL;
#define FIND_GETTER(type, name, ...) FIND(iga.name, "kv_get_" #name)
    FIND(iga.create, "kv_create")
    FIND(iga.destroy, "kv_delete")
    IGA_GETTERS(FIND_GETTER)
    FIND(assembler.create, "iga_context_create")
    FIND(assembler.assemble, "iga_context_assemble")
    FIND(assembler.release, "iga_context_release")
    return found;
}

static GBytes *assemble(int platform, const char *text) {
    const struct {
        size_t size_bytes;
        int platform;
    } context_options = {sizeof context_options, platform};
    /* The options begin with their size. IGA takes its defaults for those that follow these. */
    const uint32_t options[4] = {sizeof options};
    void *context, *code;
    uint32_t size_bytes;
    if (assembler.create(&context_options, &context))
        return NULL;
    bool failed = assembler.assemble(context, options, text, &code, &size_bytes);
    GBytes *bytes = failed ? NULL : g_bytes_new(code, size_bytes);
    assembler.release(context);
    return bytes;
}

/* It assembles an instruction for each type and kind of register, and asks what their numbers are. */
static bool learn_numbers(void) {
    static const struct {
        const char *source;
        struct iga_type type;
        int row;
    } probes[] = {
        {"r2.0<0;1,0>:ub", {1}, ROW_GENERAL},
        {"r2.0<0;1,0>:b", {1, .is_signed = true}, ROW_GENERAL},
        {"a0.0<0;1,0>:uw", {2}, ROW_ADDRESS},
        {"r2.0<0;1,0>:w", {2, .is_signed = true}, ROW_GENERAL},
        {"f0.0<0;1,0>:ud", {4}, ROW_FLAGS},
        {"cr0.0<0;1,0>:ud", {4}, ROW_CONTROL},
        {"sr0.0<0;1,0>:ud", {4}, ROW_STATE},
        {"acc0.0<0;1,0>:d", {4, .is_signed = true}, ROW_ACCUMULATORS},
        {"r2.0<0;1,0>:uq", {8}, ROW_GENERAL},
        {"r2.0<0;1,0>:q", {8, .is_signed = true}, ROW_GENERAL},
        {"r2.0<0;1,0>:hf", {2, true}, ROW_GENERAL},
        {"r2.0<0;1,0>:bf", {2, true}, ROW_GENERAL},
        {"r2.0<0;1,0>:f", {4, true}, ROW_GENERAL},
        {"r2.0<0;1,0>:tf32", {4, true}, ROW_GENERAL},
        {"r2.0<0;1,0>:df", {8, true}, ROW_GENERAL},
        {"0x76543210:v", {2, .is_packed = true}, -1},
        {"0x76543210:uv", {2, .is_packed = true}, -1},
    };
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(probes); i++)
        g_string_append_printf(text, "mov (8|M0) r1.0<1>:f %s\n", probes[i].source);
    g_autoptr(GBytes) code = assemble(PROBE_PLATFORM, text->str);
    int status = 0;
    void *view = code ? iga.create(PROBE_PLATFORM, g_bytes_get_data(code, NULL), g_bytes_get_size(code),
                                   &status, NULL, 0, 0)
                      : NULL;
    if (!view)
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(probes); i++) {
        int32_t offset = (int32_t)i * PROBE_INSTRUCTION_BYTES;
        iga.types[iga.source_data_type(view, offset, 0) % IGA_ENUM_MAX] = probes[i].type;
        if (probes[i].row >= 0)
            iga.first_rows[iga.source_register_type(view, offset, 0) % IGA_ENUM_MAX] = probes[i].row + 1;
    }
    iga.destroy(view);
    return !status;
}

const struct iga *iga_load(void) {
    if (iga.create || iga.failure)
        return &iga;
    void *library = open_library(&iga.failure);
    if (library && !(find_functions(library) && learn_numbers()))
        iga.failure = g_strdup(
            "No disassembly: the library found is not Intel's IGA, or is too old. " IGA_INSTALL_ADVICE);
    return &iga;
}

const char *iga_failure(void) {
    return iga_load()->failure;
}
