#include "tracer/kernels/modules.h"

#include "tracer/base/handles.h"
#include "tracer/format/file.h"
#include "tracer/kernels/activity.h"
#include "tracer/kernels/code_hash.h"
#include "tracer/kernels/shared_functions.h"
#include "tracer/kernels/source_files.h"
#include "tracer/kernels/state.h"
#include "tracer/kernels/traits.h"
#include "tracer/writer/trace.h"

/* Intel's zex_kernel_register_file_size_exp_t, which Level Zero's own headers lack. */
#define STRUCTURE_TYPE_REGISTER_FILE_SIZE 0x00030012
struct register_file_size {
    ze_structure_type_t stype;
    const void *pNext;
    uint32_t registers;
};

/* A kernel of one module that has been launched. */
struct code {
    struct variant *variant;
    uint64_t address; /* 0 if unknown */
    bool binary_offered;
    UT_hash_handle hh;
};

struct module {
    struct handle_entry entry;
    ze_context_handle_t context;
    struct ze_device *device;
    uint64_t built_ns;
    pthread_mutex_t lock; /* over the rest */
    struct code *codes;   /* by symbol */
    bool inspected, stored;
    struct traits traits;
    struct shared_functions *shared; /* NULL if it has none, or until its binaries are stored */
    struct debug_info debug_info;
    uint64_t content_hash, binary_hash, debug_hash;
};

static struct variant left_out = {.prints = true}, left_out_poller = {.prints = true, .polls = true};

typedef ze_result_t (*bytes_getter)(void *handle, size_t *size_bytes, uint8_t *bytes);

/* Asks for the size and then the bytes. NULL on any failure. */
static uint8_t *fetch(bytes_getter get, void *handle, size_t *size_bytes) {
    *size_bytes = 0;
    if (!get || get(handle, size_bytes, NULL) != ZE_RESULT_SUCCESS || *size_bytes == 0 ||
        *size_bytes > TRACE_BINARY_MAX_BYTES)
        return NULL;
    uint8_t *bytes = malloc(*size_bytes);
    if (bytes && get(handle, size_bytes, bytes) == ZE_RESULT_SUCCESS)
        return bytes;
    free(bytes);
    return NULL;
}

static ze_result_t get_native_binary(void *module, size_t *size_bytes, uint8_t *bytes) {
    return ze.zeModuleGetNativeBinary(module, size_bytes, bytes);
}

static ze_result_t get_debug_elf(void *module, size_t *size_bytes, uint8_t *bytes) {
    return ze.zetModuleGetDebugInfo(module, ZET_MODULE_DEBUG_INFO_FORMAT_ELF_DWARF, size_bytes, bytes);
}

static ze_result_t get_instructions(void *kernel, size_t *size_bytes, uint8_t *bytes) {
    return ze.zeKernelGetBinaryExp(kernel, size_bytes, bytes);
}

static uint64_t store(bytes_getter get, struct module *module) {
    size_t size_bytes;
    uint8_t *bytes = fetch(get, (void *)module->entry.handle, &size_bytes);
    if (bytes && get == get_debug_elf)
        module->shared = shared_functions_read(bytes, size_bytes);
    return bytes ? trace_store_binary(bytes, size_bytes) : 0;
}

static void store_binaries(struct module *module) {
    if (module->stored)
        return;
    module->stored = true;
    module->binary_hash = store(get_native_binary, module);
    module->debug_hash = store(get_debug_elf, module);
    if (!module->binary_hash && !module->debug_hash)
        trace_count_loss("kernel binaries", "they could not be read from the driver", 1);
}

static void inspect(struct module *module) {
    if (module->inspected)
        return;
    module->inspected = true;
    size_t size_bytes;
    uint8_t *bytes = fetch(get_native_binary, (void *)module->entry.handle, &size_bytes);
    if (!bytes) {
        module->traits.prints = true;
        return;
    }
    module->content_hash = trace_hash(bytes, size_bytes);
    traits_read(&module->traits, bytes, size_bytes);
    debug_info_read(&module->debug_info, bytes, size_bytes);
    free(bytes);
}

/* Where the driver will not show one kernel's instructions, its whole module stands for them. */
static void hash_code(struct module *module, ze_kernel_handle_t kernel, struct trace_kernel *facts) {
    size_t size_bytes;
    uint8_t *bytes = fetch(get_instructions, kernel, &size_bytes);
    if (!bytes)
        bytes = fetch(ze_extension(module->device->driver, "zeIntelKernelGetBinaryExp"),
                      ze_translate(ZE_HANDLE_KERNEL, kernel), &size_bytes);
    if (bytes) {
        facts->code_hash = code_hash_take(bytes, size_bytes);
        facts->code_bytes = size_bytes;
    } else {
        facts->code_hash = module->content_hash;
    }
    free(bytes);
}

static void read_properties(ze_kernel_handle_t kernel, struct trace_kernel *facts) {
    struct register_file_size file = {.stype = (ze_structure_type_t)STRUCTURE_TYPE_REGISTER_FILE_SIZE};
    ze_kernel_properties_t properties = {.stype = ZE_STRUCTURE_TYPE_KERNEL_PROPERTIES, .pNext = &file};
    if (ze.zeKernelGetProperties(kernel, &properties) != ZE_RESULT_SUCCESS)
        return;
    facts->simd = properties.maxSubgroupSize;
    facts->registers = file.registers ? file.registers : TRACE_UNKNOWN;
    facts->slm_bytes = properties.localMemSize;
    facts->spill_bytes = properties.spillMemSize;
    facts->private_bytes = properties.privateMemSize;
    facts->arguments = properties.numKernelArgs;
}

static struct trace_kernel examine(struct module *module, ze_kernel_handle_t kernel, const char *symbol,
                                   bool keep) {
    inspect(module);
    if (keep)
        store_binaries(module);
    /* SYCL's kernels are compiled with the program. Any other may have been compiled while it ran. */
    if (!module->codes)
        source_files_define(&module->debug_info, strncmp(symbol, "_ZTS", 4) == 0);
    struct trace_kernel facts = {
        .symbol = symbol, .binary_hash = module->binary_hash, .debug_hash = module->debug_hash};
    facts.simd = facts.registers = facts.slm_bytes = facts.spill_bytes = facts.private_bytes =
        facts.arguments = facts.code_bytes = TRACE_UNKNOWN;
    read_properties(kernel, &facts);
    /* The compiler reserves room for a call stack as spill memory, whether or not anything spills. */
    if (facts.spill_bytes && (traits_of_kernel(&module->traits, symbol) & TRAIT_CALL_STACK))
        facts.spill_bytes = TRACE_UNKNOWN;
    hash_code(module, kernel, &facts);
    return facts;
}

static void locate(struct module *module, ze_kernel_handle_t kernel, struct code *code, uint64_t code_bytes) {
    ze_result_t (*get_address)(ze_kernel_handle_t, uint64_t *) =
        ze_extension(module->device->driver, "zexKernelGetBaseAddress");
    uint64_t address = 0;
    if (!get_address || get_address(ze_translate(ZE_HANDLE_KERNEL, kernel), &address) != ZE_RESULT_SUCCESS ||
        !address)
        return;
    code->address = address;
    kernels_define_device(module->device);
    trace_define_code_load(
        &(struct trace_code_load){.kernel = code->variant->kernel.id,
                                  .device = module->device->id,
                                  .address = address,
                                  .size_bytes = code_bytes == TRACE_UNKNOWN ? 0 : code_bytes,
                                  .time_ns = module->built_ns});
}

static struct code *add_code(struct module *module, struct variant *variant) {
    struct code *code = calloc(1, sizeof *code);
    if (!code)
        return NULL;
    code->variant = variant;
    HASH_ADD_KEYPTR(hh, module->codes, variant->symbol, strlen(variant->symbol), code);
    if (code->hh.tbl)
        return code;
    free(code);
    return NULL;
}

static bool passes_filters(struct module *module, ze_kernel_handle_t kernel, const char *symbol) {
    struct trace_kernel facts = {0};
    inspect(module);
    if (variants_filters_need_code())
        hash_code(module, kernel, &facts);
    return variants_measure(symbol, facts.code_hash, debug_info_body(&module->debug_info, symbol));
}

static struct variant *find_variant(struct module *module, ze_kernel_handle_t kernel, const char *symbol,
                                    const struct local_arguments *arguments) {
    bool keep = kernels_inherited.keep_binaries;
    struct code *code;
    HASH_FIND_STR(module->codes, symbol, code);
    if (code && (code->binary_offered || !keep))
        return code->variant;
    if (!code && !passes_filters(module, kernel, symbol))
        return traits_of_kernel(&module->traits, symbol) & TRAIT_POLLS ? &left_out_poller : &left_out;

    struct trace_kernel facts = examine(module, kernel, symbol, keep);
    if (facts.slm_bytes != TRACE_UNKNOWN) {
        const uint32_t slm_bytes = local_arguments_add(arguments, (uint32_t)facts.slm_bytes);
        facts.slm_bytes = slm_bytes == SHAPE_SLM_UNKNOWN ? TRACE_UNKNOWN : slm_bytes;
    }
    struct variant *variant = variant_intern(&facts, traits_of_kernel(&module->traits, symbol),
                                             debug_info_body(&module->debug_info, symbol));
    if (!code && variant && (code = add_code(module, variant)))
        locate(module, kernel, code, facts.code_bytes);
    if (code && code->address && module->shared &&
        traits_of_kernel(&module->traits, symbol) & TRAIT_CALL_STACK)
        shared_functions_define(module->shared, symbol,
                                &(struct trace_code_load){code->variant->kernel.id, module->device->id,
                                                          code->address, .time_ns = module->built_ns});
    if (code)
        code->binary_offered = keep;
    return variant;
}

struct variant *module_variant(ze_module_handle_t handle, ze_kernel_handle_t kernel, const char *symbol,
                               const struct local_arguments *arguments) {
    struct module *module = handle_map_find(&kernels_state.modules, handle);
    if (!module)
        return NULL;
    pthread_mutex_lock(&module->lock);
    struct variant *variant = find_variant(module, kernel, symbol, arguments);
    pthread_mutex_unlock(&module->lock);
    return variant;
}

const struct ze_device *module_device(ze_module_handle_t handle) {
    const struct module *module = handle_map_find(&kernels_state.modules, handle);
    return module ? module->device : NULL;
}

/* The driver gives a destroyed module's addresses to later ones. */
static void unload(ze_module_handle_t handle) {
    struct module *module = handle_map_remove(&kernels_state.modules, handle);
    if (!module)
        return;
    uint64_t now_ns = trace_now_ns();
    struct code *code, *next;
    HASH_ITER (hh, module->codes, code, next) {
        if (code->address)
            trace_define_code_unload(&(struct trace_code_unload){.kernel = code->variant->kernel.id,
                                                                 .device = module->device->id,
                                                                 .address = code->address,
                                                                 .time_ns = now_ns});
        kernels_state.unload_count += code->address != 0;
        HASH_DEL(module->codes, code);
        free(code);
    }
    traits_free(&module->traits);
    shared_functions_free(module->shared);
    debug_info_free(&module->debug_info);
    free(module);
}

uint32_t kernels_unload_count(void) {
    return kernels_state.unload_count;
}

static void load(ze_module_handle_t handle, ze_context_handle_t context, struct ze_device *device) {
    unload(handle);
    struct module *module = device ? calloc(1, sizeof *module) : NULL;
    if (!module)
        return;
    module->context = context;
    module->device = device;
    module->built_ns = trace_now_ns();
    if (!handle_map_add(&kernels_state.modules, handle, &module->entry))
        free(module);
}

ZE_CALLBACK(before_create, ze_module_create_params_t) {
    ZE_CALLBACK_GUARD();
    activity_begin(call);
}

ZE_CALLBACK(after_create, ze_module_create_params_t) {
    ZE_CALLBACK_GUARD();
    /* With an extension, the driver may take its input from there, and the descriptor's may be anything. */
    const ze_module_desc_t *module = result == ZE_RESULT_SUCCESS ? *params->pdesc : NULL;
    bool has_input = module && !module->pNext;
    activity_end_build(call, *params->phDevice, has_input ? module->pInputModule : NULL,
                       has_input ? module->inputSize : 0);
    if (result == ZE_RESULT_SUCCESS)
        load(**params->pphModule, *params->phContext, ze_device_find(*params->phDevice));
}

ZE_CALLBACK(before_link, ze_module_dynamic_link_params_t) {
    ZE_CALLBACK_GUARD();
    activity_begin(call);
}

/* A kernel may now print through a function of another module. */
ZE_CALLBACK(after_link, ze_module_dynamic_link_params_t) {
    ZE_CALLBACK_GUARD();
    activity_end(call, TRACE_ACTIVITY_COMPILING);
    for (uint32_t i = 0; result == ZE_RESULT_SUCCESS && i < *params->pnumModules; i++) {
        struct module *module = handle_map_find(&kernels_state.modules, (*params->pphModules)[i]);
        if (!module)
            continue;
        pthread_mutex_lock(&module->lock);
        module->traits.prints |= *params->pnumModules > 1;
        pthread_mutex_unlock(&module->lock);
    }
}

ZE_CALLBACK(before_destroy, ze_module_destroy_params_t) {
    ZE_CALLBACK_GUARD();
    unload(*params->phModule);
}

void modules_register(const struct ze_tracer *tracer) {
    ZE_TRACER_REGISTER(tracer, ModuleCreate, before_create, after_create);
    ZE_TRACER_REGISTER(tracer, ModuleDynamicLink, before_link, after_link);
    ZE_TRACER_REGISTER(tracer, ModuleDestroy, before_destroy, NULL);
}

static bool is_in_context(void *module, void *context) {
    return ((struct module *)module)->context == context;
}

void modules_end_context(ze_context_handle_t context) {
    for (struct module *module; (module = handle_map_search(&kernels_state.modules, is_in_context, context));)
        unload((void *)module->entry.handle);
}

void modules_keep_binaries(bool keep) {
    kernels_inherited.keep_binaries = keep;
}
