#include "tools/simgpu/base/ledger.h"
#include "tools/simgpu/code/kernel.h"
#include "tools/simgpu/code/opencl.h"
#include "tools/simgpu/code/zebin.h"
#include "tools/simgpu/core/memory.h"

struct build_log {
    struct object object;
    const char *text;
};

static const char text_header[] = "simgpu\n";

/* Last to first, so that the next module gets the addresses in the same order. */
static void finalize_module(void *object) {
    struct module *module = object;
    LOCK();
    for (size_t i = module->functions->len; i-- > 0;)
        function_free(module->functions->pdata[i]);
    g_ptr_array_unref(module->functions);
    g_hash_table_unref(module->by_name);
    g_clear_pointer(&module->compiled, g_ptr_array_unref);
    g_bytes_unref(module->native);
    opencl_release_program(module->program);
    spirv_free(module->spirv);
}

const struct object_type module_type = {"module", sizeof(struct module), finalize_module};
static const struct object_type build_log_type = {"build log", sizeof(struct build_log)};

static struct function *add_function(struct module *module, const char *name,
                                     const struct spirv_kernel *source) {
    const struct zebin_kernel *compiled = NULL;
    for (size_t i = 0; module->compiled && i < module->compiled->len; i++)
        if (g_str_equal(((struct zebin_kernel *)module->compiled->pdata[i])->name, name))
            compiled = module->compiled->pdata[i];
    struct function *function = function_create(module, name, source, compiled);
    g_ptr_array_add(module->functions, function);
    g_hash_table_insert(module->by_name, function->name, function);
    return function;
}

struct function *module_function(struct module *module, const char *name) {
    struct function *function = g_hash_table_lookup(module->by_name, name);
    return function ?: module->has_every_name ? add_function(module, name, NULL) : NULL;
}

static bool read_text(struct module *module) {
    g_autofree char *text =
        g_strndup(g_bytes_get_data(module->native, NULL) ?: "", g_bytes_get_size(module->native));
    if (!g_str_has_prefix(text, text_header))
        return false;
    char *rest;
    for (char *name = strtok_r(text + strlen(text_header), "\n", &rest); name;
         name = strtok_r(NULL, "\n", &rest)) {
        if (g_str_equal(name, "*"))
            module->has_every_name = true;
        else
            add_function(module, name, NULL);
    }
    return true;
}

/* The compilers are slow, so the lock is released meanwhile. */
static void build(struct module *module, const ze_module_desc_t *desc) {
    const struct card *card = module->device->card;
    call_unlock();
    module->program = opencl_build(module->native, module->spirv, desc->pConstants);
    GBytes *zebin = card->settings->compile
                        ? zebin_compile(module->native, card->product->compiler_name, desc->pBuildFlags ?: "")
                        : NULL;
    call_lock();
    if (zebin && (module->compiled = zebin_kernels(zebin))) {
        g_bytes_unref(module->native);
        module->native = g_bytes_ref(zebin);
    }
    g_bytes_unref(zebin);
}

static bool load(struct module *module, const ze_module_desc_t *desc) {
    if ((module->spirv = spirv_parse(module->native))) {
        build(module, desc);
        for (size_t i = 0; i < module->spirv->kernels->len; i++) {
            const struct spirv_kernel *source = module->spirv->kernels->pdata[i];
            add_function(module, source->name, source);
        }
        return true;
    }
    module->compiled = desc->format == ZE_MODULE_FORMAT_NATIVE ? zebin_kernels(module->native) : NULL;
    for (size_t i = 0; module->compiled && i < module->compiled->len; i++)
        add_function(module, ((struct zebin_kernel *)module->compiled->pdata[i])->name, NULL);
    return module->compiled || read_text(module);
}

/* A real binary shows by this word that its kernels print. As a suffix it ends a list of names, and is a
 * no-operation in SPIR-V. */
static void mark_printf(struct module *module) {
    static const char mark[20] = "\0\0\5\0printf_buffer";
    bool prints = module->has_every_name && scenario_has_printf(sim.scenario);
    for (size_t i = 0; i < module->functions->len; i++)
        prints |= ((struct function *)module->functions->pdata[i])->prints;
    if (prints)
        module->native = g_byte_array_free_to_bytes(
            g_byte_array_append(g_bytes_unref_to_array(module->native), (const guint8 *)mark, sizeof mark));
}

static void give_log(ze_module_build_log_handle_t *handle, const char *text) {
    if (!handle)
        return;
    struct build_log *log = object_create(&build_log_type);
    log->text = text;
    *handle = (void *)log;
}

ze_result_t zeModuleCreate(ze_context_handle_t hContext, ze_device_handle_t hDevice,
                           const ze_module_desc_t *desc, ze_module_handle_t *phModule,
                           ze_module_build_log_handle_t *phBuildLog) {
    ENTER();
    FIND(context, hContext);
    FIND(device, hDevice);
    int64_t start_ns = clock_now_ns();
    struct module *module = object_create(&module_type);
    module->device = device;
    module->native = g_bytes_new(desc->pInputModule, desc->inputSize);
    module->hash = g_bytes_hash(module->native) ^ g_str_hash(desc->pBuildFlags ?: "");
    module->functions = g_ptr_array_new();
    module->by_name = g_hash_table_new(g_str_hash, g_str_equal);
    bool loaded = load(module, desc);
    give_log(phBuildLog,
             loaded ? "" : "The module is neither SPIR-V, nor a binary of Intel's, nor a list of names.");
    if (!loaded) {
        object_destroy(module);
        return desc->format == ZE_MODULE_FORMAT_NATIVE ? ZE_RESULT_ERROR_INVALID_NATIVE_BINARY
                                                       : ZE_RESULT_ERROR_MODULE_BUILD_FAILURE;
    }
    mark_printf(module);
    call_sleep(device->card->settings->build_ns);
    ledger_add(NULL, NULL, "modules", 1);
    ledger_add(NULL, NULL, "build_ns", clock_now_ns() - start_ns);
    *phModule = (void *)module;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeModuleDestroy(ze_module_handle_t hModule) {
    ENTER();
    FIND(module, hModule);
    object_destroy(module);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeModuleDynamicLink(uint32_t numModules, ze_module_handle_t *phModules,
                                ze_module_build_log_handle_t *phLinkLog) {
    ENTER();
    give_log(phLinkLog, "");
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeModuleGetProperties(ze_module_handle_t hModule, ze_module_properties_t *pModuleProperties) {
    ENTER();
    FIND(module, hModule);
    pModuleProperties->flags = 0;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeModuleGetKernelNames(ze_module_handle_t hModule, uint32_t *pCount, const char **pNames) {
    ENTER();
    FIND(module, hModule);
    for (uint32_t i = call_enumerate(pCount, pNames, module->functions->len); i-- > 0;)
        pNames[i] = ((struct function *)module->functions->pdata[i])->name;
    return ZE_RESULT_SUCCESS;
}

/* Intel's driver copies everything, whatever size it is told. */
ze_result_t zeModuleGetNativeBinary(ze_module_handle_t hModule, size_t *pSize, uint8_t *pModuleNativeBinary) {
    ENTER();
    FIND(module, hModule);
    const void *binary = g_bytes_get_data(module->native, pSize);
    if (pModuleNativeBinary)
        memcpy(pModuleNativeBinary, binary, *pSize);
    return ZE_RESULT_SUCCESS;
}

/* On Xe2 the addresses in the ELF are sign-extended from 48 bits. */
static uint64_t debug_address(void *data, const char *name) {
    const struct module *module = data;
    const struct function *function = g_hash_table_lookup(module->by_name, name);
    return !function ? 0 : function->address | (module->device->card->product->xe2 ? 0xffffULL << 48 : 0);
}

ze_result_t zetModuleGetDebugInfo(zet_module_handle_t hModule, zet_module_debug_info_format_t format,
                                  size_t *pSize, uint8_t *pDebugInfo) {
    ENTER();
    FIND(module, hModule);
    size_t size_bytes = module->compiled ? g_bytes_get_size(module->native) : 0;
    if (pDebugInfo && *pSize < size_bytes)
        return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    *pSize = size_bytes;
    if (pDebugInfo && size_bytes) {
        g_autoptr(GBytes) elf = zebin_relocate(module->native, debug_address, module);
        memcpy(pDebugInfo, g_bytes_get_data(elf, NULL), size_bytes);
    }
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeModuleBuildLogGetString(ze_module_build_log_handle_t hModuleBuildLog, size_t *pSize,
                                      char *pBuildLog) {
    ENTER();
    FIND(build_log, hModuleBuildLog);
    if (pBuildLog && *pSize)
        g_strlcpy(pBuildLog, build_log->text, *pSize);
    else
        *pSize = strlen(build_log->text) + 1;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeModuleBuildLogDestroy(ze_module_build_log_handle_t hModuleBuildLog) {
    ENTER();
    FIND(build_log, hModuleBuildLog);
    object_destroy(build_log);
    return ZE_RESULT_SUCCESS;
}
