/* A kernel's code, address and behaviour, put together from the module and the scenario. */
#include "tools/simgpu/code/kernel.h"
#include "tools/simgpu/code/opencl.h"
#include "tools/simgpu/code/sites.h"
#include "tools/simgpu/code/zebin.h"
#include "tools/simgpu/metrics/counters.h"

enum {
    CODE_ALIGNMENT = 64
};

/* Every process starts here, as on Intel's driver, and freed code space is handed out again. */
static uint64_t next_address = CODE_SEGMENT | 0xe0000000;
static GHashTable *free_addresses; /* by size, a GSList */
static GHashTable *launch_counts;  /* by name */

static uint64_t take_address(size_t size_bytes) {
    free_addresses = free_addresses ?: g_hash_table_new(NULL, NULL);
    GSList *unused = g_hash_table_lookup(free_addresses, GSIZE_TO_POINTER(size_bytes));
    uint64_t address = unused ? GPOINTER_TO_SIZE(unused->data) : next_address;
    if (unused)
        g_hash_table_insert(free_addresses, GSIZE_TO_POINTER(size_bytes),
                            g_slist_delete_link(unused, unused));
    else
        next_address += (size_bytes / CODE_ALIGNMENT + 1) * CODE_ALIGNMENT;
    return address;
}

static void return_address(uint64_t address, size_t size_bytes) {
    GSList *unused = g_hash_table_lookup(free_addresses, GSIZE_TO_POINTER(size_bytes));
    g_hash_table_insert(free_addresses, GSIZE_TO_POINTER(size_bytes),
                        g_slist_prepend(unused, GSIZE_TO_POINTER(address)));
}

static uint64_t *launch_count(const char *name) {
    launch_counts = launch_counts ?: g_hash_table_new(g_str_hash, g_str_equal);
    if (!g_hash_table_contains(launch_counts, name))
        g_hash_table_insert(launch_counts, g_strdup(name), g_new0(uint64_t, 1));
    return g_hash_table_lookup(launch_counts, name);
}

/* No-operations, whose unused bits make the code of each name and module unique. */
static GBytes *make_up_code(const char *name, uint32_t module_hash, size_t size_bytes) {
    uint64_t instruction[2] = {0x60, counter_hash(name) ^ module_hash};
    char *code = g_malloc0(size_bytes);
    for (size_t at = 0; at + sizeof instruction <= size_bytes; at += sizeof instruction)
        memcpy(code + at, instruction, sizeof instruction);
    return g_bytes_new_take(code, size_bytes);
}

static struct stall_sites usual_stalls(const struct behaviour *behaviour) {
    float stall = (float)counters_stall_percent(behaviour);
    return (struct stall_sites){4,
                                {{STALL_ACTIVE, ANY_OFFSET, (float)counters_active_percent(behaviour)},
                                 {STALL_SBID, ANY_OFFSET, stall * 0.7F},
                                 {STALL_DISTANCE, ANY_OFFSET, stall * 0.2F},
                                 {STALL_CONTROL, ANY_OFFSET, stall * 0.1F}}};
}

static uint32_t intern_behaviour(const struct kernel_settings *settings, const struct product *product,
                                 const struct zebin_kernel *compiled) {
    struct behaviour behaviour;
    memset(&behaviour, 0, sizeof behaviour); /* with its padding, since behaviours are compared as bytes */
    behaviour.power_w = settings->power_w ?: product->busy_power_w;
    behaviour.read_gbps = settings->read_peak_percent * product->attainable_gbps / 100 ?: settings->read_gbps;
    behaviour.write_gbps =
        settings->write_peak_percent * product->attainable_gbps / 100 ?: settings->write_gbps;
    behaviour.throttle = settings->throttle;
    behaviour.metric_count = settings->metric_count;
    for (uint32_t i = 0; i < settings->metric_count; i++) {
        behaviour.metrics[i].name_hash = counter_hash(settings->metrics[i].name);
        behaviour.metrics[i].value = settings->metrics[i].value;
    }
    struct stall_sites wanted = settings->stalls.count ? settings->stalls : usual_stalls(&behaviour);
    behaviour.stalls =
        compiled ? sites_place(&wanted, g_bytes_get_data(compiled->code, NULL), compiled->used_bytes)
                 : sites_place(&wanted, NULL, settings->code_bytes);
    return machine_intern(&behaviour);
}

static void set_properties(struct function *function, const struct module *module,
                           const struct zebin_kernel *compiled) {
    const struct kernel_settings *settings = function->variants[0].settings;
    uint32_t required_simd = function->source ? function->source->required_simd : 0;
    function->code = compiled ? g_bytes_ref(compiled->code)
                              : make_up_code(function->name, module->hash, settings->code_bytes);
    function->simd = (compiled ? compiled->simd : required_simd) ?: settings->simd;
    function->registers = compiled ? compiled->registers : settings->registers;
    function->slm_bytes = compiled ? compiled->slm_bytes : settings->slm_bytes;
    function->spill_bytes = compiled ? compiled->spill_bytes : settings->spill_bytes;
    function->private_bytes = compiled ? compiled->private_bytes : settings->private_bytes;
}

struct function *function_create(const struct module *module, const char *name,
                                 const struct spirv_kernel *source, const struct zebin_kernel *compiled) {
    struct function *function = g_new0(struct function, 1);
    g_autofree char *valid_name = g_utf8_make_valid(name, -1);
    function->name = g_strdup(name);
    function->ledger_name = json_string(valid_name);
    function->source = source;
    function->parameters = source ? source->parameters : NULL;
    function->executable = opencl_kernel(module->program, name);
    function->launches = launch_count(name);
    function->settings = scenario_kernel(sim.scenario, name);
    function->variants = g_new(struct variant, function->settings->len);
    for (size_t i = 0; i < function->settings->len; i++) {
        const struct kernel_settings *settings =
            &g_array_index(function->settings, struct kernel_settings, i);
        function->variants[i] =
            (struct variant){settings, intern_behaviour(settings, module->device->card->product, compiled)};
        function->prints |= settings->printf_line != NULL;
    }
    set_properties(function, module, compiled);
    function->address = take_address(g_bytes_get_size(function->code));
    return function;
}

void function_free(struct function *function) {
    return_address(function->address, g_bytes_get_size(function->code));
    opencl_release_kernel(function->executable);
    g_bytes_unref(function->code);
    g_array_unref(function->settings);
    json_decref(function->ledger_name);
    g_free(function->variants);
    g_free(function->name);
    g_free(function);
}

const struct variant *function_next_variant(struct function *function) {
    const struct kernel_settings *first = function->variants->settings;
    uint64_t launch = (*function->launches)++, count = function->settings->len,
             cold = MIN(first->warm_up_items, count - 1);
    if (cold && launch < first->warm_up_launches)
        return &function->variants[launch % cold];
    return &function->variants[cold + (launch - (cold ? first->warm_up_launches : 0)) % (count - cold)];
}
