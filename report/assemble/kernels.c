#include "report/assemble/assemble.h"

#include <string.h>

/* A variant is known by these two, in every table. */
struct variant_key {
    uint64_t symbol_hash, code_hash;
};

static unsigned hash_variant_key(const void *data) {
    const struct variant_key *key = data;
    return (unsigned)(key->symbol_hash ^ key->code_hash * 31 ^ key->code_hash >> 32);
}

static gboolean equal_variant_keys(const void *a, const void *b) {
    return memcmp(a, b, sizeof(struct variant_key)) == 0;
}

struct assembly {
    struct analysis *analysis;
    GPtrArray *kernels;          /* all that ran, by hash */
    GHashTable *variants;        /* by struct variant_key */
    GHashTable *partly_selected; /* the variants that have stall samples outside the selection */
};

static void finding_free(void *data) {
    struct finding *finding = data;
    g_free(finding->evidence);
    g_free(finding->advice);
    g_free(finding);
}

#define DEFINE_FREE_WITH_TALLY(name)                \
    static void name##_free(void *data) {           \
        tally_clear(&((struct name *)data)->tally); \
        g_free(data);                               \
    }
DEFINE_FREE_WITH_TALLY(shape)
DEFINE_FREE_WITH_TALLY(tile_part)
DEFINE_FREE_WITH_TALLY(transfer)

static void variant_free(void *data) {
    struct variant *variant = data;
    g_free(variant->id);
    g_free(variant->label);
    g_free(variant->sites);
    g_ptr_array_unref(variant->shapes);
    tally_clear(&variant->tally);
    g_free(variant);
}

static void kernel_free(void *data) {
    struct kernel *kernel = data;
    g_free(kernel->id);
    g_free(kernel->label);
    g_free(kernel->missing_figures);
    g_ptr_array_unref(kernel->variants);
    g_ptr_array_unref(kernel->tiles);
    g_ptr_array_unref(kernel->findings);
    tally_clear(&kernel->tally);
    g_free(kernel);
}

bool leaf_is_selected(const struct analysis *analysis, const struct leaf_row *leaf) {
    const struct selection *selection = traces_selection(analysis->traces);
    return (leaf->range ? leaf->range->selected : !selection->ranges) &&
           (!leaf->symbol ||
            selection_has_variant(selection, leaf->symbol->match, leaf->symbol->hash, leaf->code_hash));
}

static struct variant *find_variant(const struct assembly *assembly, const struct symbol *symbol,
                                    uint64_t code_hash) {
    return g_hash_table_lookup(assembly->variants, &(struct variant_key){symbol->hash, code_hash});
}

static void *last_of(const GPtrArray *list) {
    return list->len ? list->pdata[list->len - 1] : NULL;
}

/* Leaves come by hash, so a kernel's are together. */
static struct variant *variant_for(struct assembly *assembly, const struct leaf_row *leaf) {
    static const struct device no_device = {
        "", "", .properties = {.name = "", .pci_address = "", .driver_version = "", .tile = TRACE_UNKNOWN}};
    struct kernel *kernel = last_of(assembly->kernels);
    if (!kernel || kernel->symbol->hash != leaf->symbol->hash) {
        kernel = g_new(struct kernel, 1);
        *kernel = (struct kernel){leaf->symbol, .variants = g_ptr_array_new_with_free_func(variant_free),
                                  .tiles = g_ptr_array_new_with_free_func(tile_part_free),
                                  .findings = g_ptr_array_new_with_free_func(finding_free)};
        g_ptr_array_add(assembly->kernels, kernel);
    }
    struct variant *variant = find_variant(assembly, leaf->symbol, leaf->code_hash);
    if (!variant) {
        variant = g_new(struct variant, 1);
        *variant = (struct variant){
            kernel, .properties = {.symbol = leaf->symbol->mangled, .code_hash = leaf->code_hash},
            .device = &no_device, .shapes = g_ptr_array_new_with_free_func(shape_free)};
        g_ptr_array_add(kernel->variants, variant);
        struct variant_key key = {leaf->symbol->hash, leaf->code_hash};
        g_hash_table_insert(assembly->variants, g_memdup2(&key, sizeof key), variant);
    }
    return variant;
}

static void add_to_shape(struct variant *variant, const struct leaf_row *leaf) {
    struct shape *shape = last_of(variant->shapes);
    if (!shape || memcmp(shape->groups, leaf->groups, sizeof leaf->groups) != 0 ||
        memcmp(shape->local, leaf->local, sizeof leaf->local) != 0 || shape->slm_bytes != leaf->slm_bytes) {
        shape = g_new(struct shape, 1);
        *shape = (struct shape){variant, .slm_bytes = leaf->slm_bytes};
        memcpy(shape->groups, leaf->groups, sizeof leaf->groups);
        memcpy(shape->local, leaf->local, sizeof leaf->local);
        g_ptr_array_add(variant->shapes, shape);
    }
    tally_merge(&shape->tally, &leaf->tally);
}

static void add_to_tile(struct kernel *kernel, const struct leaf_row *leaf) {
    while (kernel->tiles->len < MIN(leaf->tile, RECORDING_MAX_TILES))
        g_ptr_array_add(kernel->tiles,
                        g_memdup2(&(struct tile_part){kernel->tiles->len}, sizeof(struct tile_part)));
    if (leaf->tile <= kernel->tiles->len)
        tally_merge(&((struct tile_part *)kernel->tiles->pdata[leaf->tile - 1])->tally, &leaf->tally);
}

static void add_transfer(struct analysis *analysis, const struct leaf_row *leaf) {
    struct transfer *transfer = last_of(analysis->transfers);
    if (!transfer || transfer->kind != leaf->transfer || transfer->pageable != (leaf->pageable != 0)) {
        transfer = g_memdup2(&(struct transfer){leaf->transfer, leaf->pageable}, sizeof *transfer);
        g_ptr_array_add(analysis->transfers, transfer);
    }
    tally_merge(&transfer->tally, &leaf->tally);
}

static void add_leaf(struct assembly *assembly, const struct leaf_row *leaf) {
    bool selected = leaf_is_selected(assembly->analysis, leaf);
    if (!leaf->symbol) {
        if (selected && leaf->transfer && !leaf->tile)
            add_transfer(assembly->analysis, leaf);
        return;
    }
    struct variant *variant = variant_for(assembly, leaf);
    struct kernel *kernel = last_of(assembly->kernels);
    if (!selected && stall_counts_total(&leaf->tally.stalls))
        g_hash_table_add(assembly->partly_selected, variant);
    if (selected && leaf->tile) {
        add_to_tile(kernel, leaf);
    } else if (selected) {
        add_to_shape(variant, leaf);
        tally_merge(&variant->tally, &leaf->tally);
        tally_merge(&kernel->tally, &leaf->tally);
    }
}

static const struct device *device_like(const struct analysis *analysis, GHashTable *known,
                                        const struct build_row *build) {
    const struct device *found = g_hash_table_lookup(known, build->device_name);
    if (found && found->properties.xe_cores == build->device_xe_cores)
        return found;
    found = NULL;
    EACH (const struct device, device, analysis->devices)
        if (device->properties.name == build->device_name &&
            device->properties.xe_cores == build->device_xe_cores &&
            (!found || (device->launches && !found->launches)))
            found = device;
    g_hash_table_insert(known, (char *)build->device_name, (void *)found);
    return found;
}

static int compare_builds(const void *left, const void *right) {
    const struct build_row *a = *(void *const *)left, *b = *(void *const *)right;
    int order = COMPARE(a->binary_hash != 0, b->binary_hash != 0);
    return order ? order : COMPARE(a->timed_ns, b->timed_ns);
}

/* Of a variant's builds, the one with a binary and the most time comes last and stands. */
static void add_builds(struct assembly *assembly) {
    g_autoptr(GPtrArray) builds = reduction_rows(assembly->analysis->reduction, TABLE_BUILDS);
    g_autoptr(GHashTable) known = g_hash_table_new(NULL, NULL);
    g_ptr_array_sort(builds, compare_builds);
    EACH (const struct build_row, it, builds) {
        struct variant *variant = find_variant(assembly, it->symbol, it->code_hash);
        if (!variant)
            continue;
        variant->properties = (struct trace_kernel){0,
                                                    it->symbol->mangled,
                                                    it->code_hash,
                                                    it->binary_hash,
                                                    it->debug_hash,
                                                    it->simd,
                                                    it->registers,
                                                    it->slm_bytes,
                                                    it->spill_bytes,
                                                    it->private_bytes,
                                                    it->arguments,
                                                    it->code_bytes};
        const struct device *device = device_like(assembly->analysis, known, it);
        variant->device = device ? device : variant->device;
    }
}

/* The sites move out of the reduction: there may be millions. */
static void add_sites(struct assembly *assembly) {
    g_autoptr(GPtrArray) pages = reduction_rows(assembly->analysis->reduction, TABLE_SITES);
    EACH (struct sites_row, page, pages) {
        struct variant *variant = find_variant(assembly, page->symbol, page->code_hash);
        if (!variant)
            continue;
        struct sites sites = {variant->sites, variant->site_count, variant->site_count, variant->site_count};
        if (variant->sites) {
            sites_merge(&sites, &page->sites);
            sites_clear(&page->sites);
        } else {
            sites = page->sites;
            page->sites = (struct sites){0};
        }
        sites_sort(&sites);
        variant->sites = sites.at;
        variant->site_count = sites.count;
    }
}

/* A summary does not say which ranges shared an interval of samples, and keeps addresses and times by rank
 * for whole kernels. */
static void drop_mixed_stalls(struct assembly *assembly) {
    EACH (struct kernel, kernel, assembly->kernels) {
        kernel->tally.stalls = (struct stall_counts){0};
        EACH (struct variant, variant, kernel->variants) {
            if (g_hash_table_contains(assembly->partly_selected, variant)) {
                assembly->analysis->mixed_stalls += stall_counts_total(&variant->tally.stalls);
                variant->tally.stalls = (struct stall_counts){0};
                variant->site_count = 0;
                EACH (struct shape, shape, variant->shapes)
                    shape->tally.stalls = (struct stall_counts){0};
            }
            stall_counts_add(&kernel->tally.stalls, &variant->tally.stalls);
        }
    }
}

static void add_rank_spreads(struct analysis *analysis) {
    g_autoptr(GPtrArray) rows = reduction_rows(analysis->reduction, TABLE_RANKS);
    EACH (const struct ranks_row, row, rows) {
        struct kernel *kernel = (struct kernel *)analysis_find_kernel(analysis, row->symbol->hash);
        if (kernel && row->totals.count)
            kernel->rank_ns = (struct spread){row->totals.count, (double)row->totals.min_ns,
                                              (double)histogram_percentile_ns(&row->totals, 0.5),
                                              (double)row->totals.max_ns, ~(uint64_t)row->slowest};
    }
}

static void finish_variant(struct variant *variant) {
    tally_finish(&variant->tally);
    for (unsigned i = variant->shapes->len; i-- > 0;) {
        struct shape *shape = variant->shapes->pdata[i];
        tally_finish(&shape->tally);
        if (shape->slm_bytes == TRACE_UNKNOWN)
            shape->slm_bytes = variant->properties.slm_bytes;
        /* An import's stall samples come without a shape. */
        if (!shape->tally.launches && !shape->tally.metric_count && variant->shapes->len > 1)
            g_ptr_array_remove_index(variant->shapes, i);
    }
    sort_by_time(variant->shapes, offsetof(struct shape, tally));
}

/* Returns false if nothing of it is selected. */
static bool finish_kernel(struct analysis *analysis, struct kernel *kernel) {
    for (unsigned i = kernel->variants->len; i-- > 0;) {
        struct variant *variant = kernel->variants->pdata[i];
        if (variant->shapes->len)
            finish_variant(variant);
        else
            g_ptr_array_remove_index(kernel->variants, i);
    }
    sort_by_time(kernel->variants, offsetof(struct variant, tally));
    EACH (struct tile_part, part, kernel->tiles)
        tally_finish(&part->tally);
    tally_finish(&kernel->tally);
    tally_merge_counts(&analysis->all, &kernel->tally);
    histogram_merge(&analysis->all.durations, &kernel->tally.durations);
    analysis->all.total_ns += kernel->tally.total_ns;
    return kernel->variants->len > 0;
}

void assemble_kernels(struct analysis *analysis, const GPtrArray *leaves) {
    g_autoptr(GHashTable) variants =
        g_hash_table_new_full(hash_variant_key, equal_variant_keys, g_free, NULL);
    g_autoptr(GHashTable) partly_selected = g_hash_table_new(NULL, NULL);
    struct assembly assembly = {analysis,
                                analysis_own_list(analysis, g_ptr_array_new_with_free_func(kernel_free)),
                                variants, partly_selected};
    analysis->kernels = analysis_own_list(analysis, g_ptr_array_new());
    analysis->transfers = analysis_own_list(analysis, g_ptr_array_new_with_free_func(transfer_free));
    analysis->findings = analysis_own_list(analysis, g_ptr_array_new_with_free_func(finding_free));
    EACH (const struct leaf_row, leaf, leaves)
        add_leaf(&assembly, leaf);
    add_builds(&assembly);
    add_sites(&assembly);
    bool cuts_summary = traces_selection(analysis->traces)->ranges && traces_have_summary(analysis->traces);
    if (cuts_summary)
        drop_mixed_stalls(&assembly);
    name_kernels(assembly.kernels);
    EACH (struct kernel, kernel, assembly.kernels) {
        if (finish_kernel(analysis, kernel)) {
            g_ptr_array_add(analysis->kernels, kernel);
            g_hash_table_insert(analysis->kernels_by_hash, (void *)&kernel->symbol->hash, kernel);
        }
    }
    if (!selection_has_patterns(traces_selection(analysis->traces)))
        analysis->summary.kernel_ns = analysis->all.total_ns;
    EACH (struct kernel, kernel, analysis->kernels)
        kernel->share = analysis->summary.kernel_ns
                            ? fmin((double)kernel->tally.total_ns / (double)analysis->summary.kernel_ns, 1)
                            : 0;
    sort_by_time(analysis->kernels, offsetof(struct kernel, tally));
    if (!cuts_summary)
        add_rank_spreads(analysis);
    EACH (struct transfer, transfer, analysis->transfers)
        tally_finish(&transfer->tally);
    sort_by_time(analysis->transfers, offsetof(struct transfer, tally));
}
