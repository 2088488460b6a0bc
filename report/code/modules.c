#include "report/code/modules.h"

#define KEPT_MAX_BYTES (256u << 20)

struct modules {
    struct traces *traces;
    GHashTable *by_hash; /* arrays of struct zebin */
    size_t kept_bytes;
};

struct modules *modules_new(struct traces *traces) {
    struct modules *modules = g_new0(struct modules, 1);
    modules->traces = traces;
    modules->by_hash =
        g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
    return modules;
}

void modules_free(struct modules *modules) {
    g_hash_table_unref(modules->by_hash);
    g_free(modules);
}

static GPtrArray *open_module(struct modules *modules, uint64_t hash) {
    GPtrArray *zebins = g_hash_table_lookup(modules->by_hash, &hash);
    if (zebins)
        return zebins;
    GBytes *file = hash ? traces_binary(modules->traces, hash) : NULL;
    size_t size_bytes = 0;
    uint8_t *bytes = file ? g_bytes_unref_to_data(file, &size_bytes) : NULL;
    zebins = zebins_open(bytes, size_bytes);
    modules->kept_bytes += size_bytes;
    g_hash_table_insert(modules->by_hash, g_memdup2(&hash, sizeof hash), zebins);
    return zebins;
}

/* Like the driver, it takes the first binary that has the kernel. */
static struct zebin *find_zebin(struct modules *modules, uint64_t hash, const char *symbol) {
    GPtrArray *zebins = open_module(modules, hash);
    for (unsigned i = 0; i < zebins->len; i++)
        if (zebin_code(zebins->pdata[i], symbol).size)
            return zebins->pdata[i];
    return NULL;
}

static void look_in(struct variant_code *found, struct zebin *zebin) {
    Dwarf_Die unit;
    if (!found->zebin) {
        found->zebin = zebin;
        found->code = zebin_code(zebin, found->symbol);
    }
    if (zebin_ip_version(zebin))
        found->ip_version = zebin_ip_version(zebin);
    if (zebin_unit(zebin, found->symbol, &unit))
        found->lines = line_table_read(&unit, found->code.size);
    found->debug_zebin = found->lines ? zebin : NULL;
}

struct variant_code variant_code_in(struct zebin *zebin, const char *symbol) {
    struct variant_code found = {.symbol = symbol};
    look_in(&found, zebin);
    return found;
}

/* The module's own binary has the debug info too; the driver's debug ELF is for when it does not. */
struct variant_code modules_find(struct modules *modules, const struct analysed_variant *variant) {
    if (modules->kept_bytes > KEPT_MAX_BYTES) {
        g_hash_table_remove_all(modules->by_hash);
        modules->kept_bytes = 0;
    }
    const char *symbol = variant->kernel->symbol->mangled;
    uint64_t hashes[] = {variant->properties.binary_hash, variant->properties.debug_hash};
    struct variant_code found = {.ip_version = variant->device->properties.ip_version, .symbol = symbol};
    for (size_t i = 0; i < G_N_ELEMENTS(hashes) && !found.lines; i++) {
        struct zebin *zebin = find_zebin(modules, hashes[i], symbol);
        if (zebin)
            look_in(&found, zebin);
    }
    return found;
}
