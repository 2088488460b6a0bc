#include "report/code/iga.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#define INSTALL_ADVICE                                                                    \
    "Install a recent Intel Graphics Compiler (package libigc2 or intel-igc-core-2), or " \
    "set " IGA_LIBRARY_VARIABLE " to its libiga64.so."

/* The "kernel view" interface of iga/kv.h, which does not compile as C. */
struct iga {
    void *(*create)(int platform, const void *code, size_t size, int *status, char *error, size_t error_size,
                    uint32_t scoreboard_encoding);
    void (*destroy)(void *view);
    int32_t (*size)(const void *view, int32_t offset);
    uint32_t (*targets)(const void *view, int32_t offset, int32_t *targets);
    size_t (*syntax)(const void *view, int32_t offset, char *text, size_t text_size, uint32_t options,
                     const char *(*label)(int32_t offset, void *data), void *data);
    char *failure;
};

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
    *failure = g_strdup("No disassembly: Intel's IGA library, libiga64.so.2, is missing. " INSTALL_ADVICE);
    return NULL;
}

static const struct iga *load(void) {
    static struct iga iga;
    if (iga.create || iga.failure)
        return &iga;
    void *library = open_library(&iga.failure);
    if (!library)
        return &iga;
    iga.create = dlsym(library, "kv_create");
    iga.destroy = dlsym(library, "kv_delete");
    iga.size = dlsym(library, "kv_get_inst_size");
    iga.targets = dlsym(library, "kv_get_inst_targets");
    iga.syntax = dlsym(library, "kv_get_inst_syntax");
    if (!iga.create || !iga.destroy || !iga.size || !iga.targets || !iga.syntax)
        iga.failure = g_strdup("No disassembly: the library found is not Intel's IGA. " INSTALL_ADVICE);
    return &iga;
}

const char *iga_failure(void) {
    return load()->failure;
}

/* IGA's iga_gen_t for the GPUs that can sample stalls, or 0. */
static int platform_of(uint32_t ip_version) {
    static const struct {
        unsigned architecture, first_release, last_release;
        int platform;
    } platforms[] = {
        {12, 60, 61, 0x1000004}, /* Xe-HPC */
        {20, 0, 255, 0x2000000}, /* Xe2 */
        {30, 0, 255, 0x3000000}, /* Xe3 */
        {35, 0, 255, 0x3000003}, /* Xe3p */
    };
    unsigned architecture = ip_version >> 22, release = ip_version >> 14 & 0xff;
    for (size_t i = 0; i < G_N_ELEMENTS(platforms); i++)
        if (architecture == platforms[i].architecture && release >= platforms[i].first_release &&
            release <= platforms[i].last_release)
            return platforms[i].platform;
    return 0;
}

#define LABEL_BYTES 16

/* Jumps then name offsets as every listing shows them. */
static const char *name_label(int32_t offset, void *label) {
    g_snprintf(label, LABEL_BYTES, "0x%x", (unsigned)offset);
    return label;
}

static char *without_padding(char *text) {
    char *out = text;
    for (const char *in = text; *in; in++)
        if (!g_ascii_isspace(*in))
            *out++ = *in;
        else if (out > text && out[-1] != ' ')
            *out++ = ' ';
    *out = '\0';
    return g_strdup(g_strchomp(text));
}

const char *iga_operation(const char *text) {
    const char *predicate_end = text[0] == '(' ? strstr(text, ") ") : NULL;
    return predicate_end ? predicate_end + 2 : text;
}

static struct iga_instruction decode(const struct iga *iga, const void *view, int32_t offset) {
    char text[512] = "", label[LABEL_BYTES];
    iga->syntax(view, offset, text, sizeof text, 0, name_label, label);
    struct iga_instruction instruction = {offset, IGA_NO_TARGET, without_padding(text)};
    int32_t targets[8];
    uint32_t count =
        g_str_has_prefix(iga_operation(instruction.text), "call") ? 0 : iga->targets(view, offset, targets);
    /* Of a branch's two targets, the one that points back is what makes a loop. */
    for (uint32_t i = 0; i < count; i++)
        instruction.target = MIN(instruction.target, (uint32_t)targets[i]);
    return instruction;
}

static void clear_instruction(void *instruction) {
    g_free(((struct iga_instruction *)instruction)->text);
}

GArray *iga_disassemble(struct trace_bytes code, uint32_t ip_version, char **why) {
    const struct iga *iga = load();
    int platform = platform_of(ip_version), status = 0;
    if (iga->failure || !platform) {
        *why = iga->failure ? g_strdup(iga->failure)
                            : g_strdup_printf("No disassembly: zeprof does not know GPUs of version %u.%u.",
                                              ip_version >> 22, ip_version >> 14 & 0xff);
        return NULL;
    }
    char error[256];
    void *view = iga->create(platform, code.data, code.size, &status, error, sizeof error, 0);
    GArray *instructions = NULL;
    if (view && !status) {
        instructions = g_array_new(false, false, sizeof(struct iga_instruction));
        g_array_set_clear_func(instructions, clear_instruction);
        for (int32_t offset = 0, size; (size = iga->size(view, offset)) > 0; offset += size) {
            struct iga_instruction instruction = decode(iga, view, offset);
            g_array_append_val(instructions, instruction);
        }
    } else {
        *why = g_strdup("No disassembly: IGA cannot decode this kernel, perhaps because it is older than the "
                        "GPU. " INSTALL_ADVICE);
    }
    if (view)
        iga->destroy(view);
    return instructions;
}
