#include "report/assemble/assemble.h"
#include "report/assemble/labels.h"

#include <string.h>

/* One process gives a kernel 33 at most, but each rank may give others. */
#define GIVEN_LABELS_MAX 256

/* A variant is known by its kernel's hash and its own, in every table. */
static unsigned hash_variant(const void *data) {
    const struct analysed_variant *variant = data;
    uint64_t code_hash = variant->properties.code_hash;
    return (unsigned)(variant->kernel->symbol->hash ^ code_hash * 31 ^ code_hash >> 32);
}

static gboolean equal_variants(const void *left, const void *right) {
    const struct analysed_variant *a = left, *b = right;
    return a->kernel->symbol->hash == b->kernel->symbol->hash &&
           a->properties.code_hash == b->properties.code_hash;
}

struct assembly {
    struct analysis *analysis;
    GPtrArray *kernels;          /* all that ran, by hash */
    GPtrArray *empty;            /* All kernels share it until they need a list of tiles or labels. */
    GHashTable *variants;        /* a set */
    GHashTable *partly_selected; /* the variants that have stall samples outside the selection */
    GPtrArray *variant_rows;     /* by hash */
    unsigned variant_rows_done;
    GHashTable *devices; /* by name: the one that was last found */
};

static void finding_free(void *data) {
    struct finding *finding = data;
    g_free(finding->evidence);
    g_free(finding->advice);
    g_free(finding);
}

#define DEFINE_FREE_WITH_STATS(name)                       \
    static void name##_free(void *data) {                  \
        launch_stats_clear(&((struct name *)data)->stats); \
        g_free(data);                                      \
    }
DEFINE_FREE_WITH_STATS(tile_part)
DEFINE_FREE_WITH_STATS(transfer)

static void stats_free(struct launch_stats *stats) {
    launch_stats_clear(stats);
    g_free(stats);
}

static struct launch_stats *stats_copy(const struct launch_stats *stats) {
    struct launch_stats *copy = g_new0(struct launch_stats, 1);
    launch_stats_merge(copy, stats);
    return copy;
}

static void analysed_shape_free(void *data) {
    struct analysed_shape *shape = data;
    if (shape->stats != shape->variant->stats)
        stats_free(shape->stats);
    g_clear_pointer(&shape->sizes, g_ptr_array_unref);
    g_free(shape);
}

static void variant_free(void *data) {
    struct analysed_variant *variant = data;
    g_free(variant->id);
    g_free(variant->label);
    g_free(variant->sites);
    g_ptr_array_unref(variant->shapes);
    if (variant->stats != &variant->kernel->stats)
        stats_free(variant->stats);
    g_free(variant);
}

static void kernel_free(void *data) {
    struct analysed_kernel *kernel = data;
    g_ptr_array_unref(kernel->variants);
    g_free(kernel->id);
    g_free(kernel->label);
    g_free(kernel->missing_figures);
    g_ptr_array_unref(kernel->given_labels);
    g_ptr_array_unref(kernel->tiles);
    g_ptr_array_unref(kernel->findings);
    launch_stats_clear(&kernel->stats);
    g_free(kernel);
}

bool launch_row_is_selected(const struct analysis *analysis, const struct launch_row *launch_row) {
    const struct selection *selection = traces_selection(analysis->traces);
    return (launch_row->range ? launch_row->range->selected : !selection->ranges) &&
           (!launch_row->symbol || selection_has_variant(selection, launch_row->symbol->match,
                                                         launch_row->symbol->hash, launch_row->code_hash));
}

static struct analysed_variant *find_variant(const struct assembly *assembly, const struct symbol *symbol,
                                             uint64_t code_hash) {
    return g_hash_table_lookup(
        assembly->variants,
        &(struct analysed_variant){&(struct analysed_kernel){symbol}, .properties.code_hash = code_hash});
}

static void *last_of(const GPtrArray *list) {
    return list->len ? list->pdata[list->len - 1] : NULL;
}

/* A kernel's first variant shares its statistics, until there is a second. */
static struct launch_stats *stats_for_variant(struct analysed_kernel *kernel) {
    if (!kernel->variants->len)
        return &kernel->stats;
    struct analysed_variant *first = kernel->variants->pdata[0];
    if (first->stats == &kernel->stats) {
        first->stats = stats_copy(&kernel->stats);
        if (first->shapes->len == 1)
            ((struct analysed_shape *)first->shapes->pdata[0])->stats = first->stats;
    }
    return g_new0(struct launch_stats, 1);
}

/* A variant's first shape does the same. */
static struct launch_stats *stats_for_shape(const struct analysed_variant *variant) {
    if (!variant->shapes->len)
        return variant->stats;
    struct analysed_shape *first = variant->shapes->pdata[0];
    if (first->stats == variant->stats)
        first->stats = stats_copy(variant->stats);
    return g_new0(struct launch_stats, 1);
}

/* Launch rows come by hash, so a kernel's are together. */
static struct analysed_variant *variant_for(struct assembly *assembly, const struct launch_row *launch_row) {
    static const struct device no_device = {
        "", "", .properties = {.name = "", .pci_address = "", .driver_version = "", .tile = TRACE_UNKNOWN}};
    struct analysed_kernel *kernel = last_of(assembly->kernels);
    if (!kernel || kernel->symbol->hash != launch_row->symbol->hash) {
        /* The previous kernel is complete, and finishing it frees its strata. */
        if (kernel)
            launch_stats_finish(&kernel->stats);
        kernel = g_new(struct analysed_kernel, 1);
        *kernel =
            (struct analysed_kernel){launch_row->symbol, .given_labels = g_ptr_array_ref(assembly->empty),
                                     .variants = g_ptr_array_new_with_free_func(variant_free),
                                     .tiles = g_ptr_array_ref(assembly->empty),
                                     .findings = g_ptr_array_new_with_free_func(finding_free)};
        g_ptr_array_add(assembly->kernels, kernel);
    }
    struct analysed_variant *variant = find_variant(assembly, launch_row->symbol, launch_row->code_hash);
    if (!variant) {
        variant = g_new(struct analysed_variant, 1);
        *variant = (struct analysed_variant){
            kernel, .properties = {.symbol = launch_row->symbol->mangled, .code_hash = launch_row->code_hash},
            .device = &no_device, .stats = stats_for_variant(kernel),
            .shapes = g_ptr_array_new_with_free_func(analysed_shape_free)};
        g_ptr_array_add(kernel->variants, variant);
        g_hash_table_add(assembly->variants, variant);
    }
    return variant;
}

static bool has_sizes(const struct analysed_shape *shape, const struct launch_row *launch_row) {
    return memcmp(shape->groups, launch_row->groups, sizeof launch_row->groups) == 0 &&
           memcmp(shape->local, launch_row->local, sizeof launch_row->local) == 0 &&
           shape->slm_bytes == launch_row->slm_bytes;
}

/* The launch rows of one size are together, but those of one label need not be. */
static struct analysed_shape *find_shape(const struct analysed_variant *variant,
                                         const struct launch_row *launch_row, const char *label) {
    struct analysed_shape **shapes = (struct analysed_shape **)variant->shapes->pdata;
    for (unsigned i = variant->shapes->len; i-- > 0 && has_sizes(shapes[i], launch_row);)
        if (shapes[i]->label == label)
            return shapes[i];
    return NULL;
}

static void add_to_shape(struct analysed_variant *variant, const struct launch_row *launch_row,
                         const char *label) {
    struct analysed_shape *shape = find_shape(variant, launch_row, label);
    if (!shape) {
        shape = g_new(struct analysed_shape, 1);
        *shape = (struct analysed_shape){variant, .slm_bytes = launch_row->slm_bytes, .label = label,
                                         .stats = stats_for_shape(variant)};
        memcpy(shape->groups, launch_row->groups, sizeof launch_row->groups);
        memcpy(shape->local, launch_row->local, sizeof launch_row->local);
        g_ptr_array_add(variant->shapes, shape);
    }
    if (shape->stats != variant->stats)
        launch_stats_merge(shape->stats, &launch_row->stats);
}

/* Returns a kernel's list, which is its own from now on. */
static GPtrArray *own_list(GPtrArray **list, GDestroyNotify free_item) {
    if (!(*list)->len) {
        g_ptr_array_unref(*list);
        *list = g_ptr_array_new_with_free_func(free_item);
    }
    return *list;
}

static void add_to_tile(struct analysed_kernel *kernel, const struct launch_row *launch_row) {
    own_list(&kernel->tiles, tile_part_free);
    while (kernel->tiles->len < MIN(launch_row->tile, RECORDED_MAX_TILES))
        g_ptr_array_add(kernel->tiles,
                        g_memdup2(&(struct tile_part){kernel->tiles->len}, sizeof(struct tile_part)));
    if (launch_row->tile <= kernel->tiles->len)
        launch_stats_merge(&((struct tile_part *)kernel->tiles->pdata[launch_row->tile - 1])->stats,
                           &launch_row->stats);
}

static void add_transfer(struct analysis *analysis, const struct launch_row *launch_row) {
    struct transfer *transfer = last_of(analysis->transfers);
    if (!transfer || transfer->kind != launch_row->transfer ||
        transfer->pageable != (launch_row->pageable != 0)) {
        transfer =
            g_memdup2(&(struct transfer){launch_row->transfer, launch_row->pageable}, sizeof *transfer);
        g_ptr_array_add(analysis->transfers, transfer);
    }
    launch_stats_merge(&transfer->stats, &launch_row->stats);
}

static void add_launch_row(struct assembly *assembly, const struct launch_row *launch_row) {
    bool selected = launch_row_is_selected(assembly->analysis, launch_row);
    if (!launch_row->symbol) {
        if (selected && launch_row->transfer && !launch_row->tile)
            add_transfer(assembly->analysis, launch_row);
        return;
    }
    struct analysed_variant *variant = variant_for(assembly, launch_row);
    struct analysed_kernel *kernel = last_of(assembly->kernels);
    const char *label = launch_row->label && label_is_written(launch_row->label) ? launch_row->label : NULL;
    if (label && kernel->given_labels->len < GIVEN_LABELS_MAX &&
        !g_ptr_array_find(kernel->given_labels, label, NULL))
        g_ptr_array_add(own_list(&kernel->given_labels, NULL), (char *)label);
    if (!selected && stall_counts_total(&launch_row->stats.stalls))
        g_hash_table_add(assembly->partly_selected, variant);
    if (selected && launch_row->tile) {
        add_to_tile(kernel, launch_row);
    } else if (selected) {
        add_to_shape(variant, launch_row, label);
        if (variant->stats != &kernel->stats)
            launch_stats_merge(variant->stats, &launch_row->stats);
        launch_stats_merge(&kernel->stats, &launch_row->stats);
    }
}

static const struct device *device_like(const struct analysis *analysis, GHashTable *known,
                                        const struct variant_row *variant_row) {
    const struct device *found = g_hash_table_lookup(known, variant_row->device_name);
    if (found && found->properties.xe_cores == variant_row->device_xe_cores)
        return found;
    found = NULL;
    EACH (const struct device, device, analysis->devices)
        if (device->properties.name == variant_row->device_name &&
            device->properties.xe_cores == variant_row->device_xe_cores &&
            (!found || (device->launches && !found->launches)))
            found = device;
    g_hash_table_insert(known, (char *)variant_row->device_name, (void *)found);
    return found;
}

static int compare_variant_rows(const void *left, const void *right) {
    const struct variant_row *a = *(void *const *)left, *b = *(void *const *)right;
    int order = COMPARE(a->binary_hash != 0, b->binary_hash != 0);
    return order ? order : COMPARE(a->timed_ns, b->timed_ns);
}

/* Of a variant's rows, the one with a binary and the most time comes last and stands. The rows of the
 * kernels up to `last_hash` are used and freed, so that the kernels that follow can have their memory. */
static void add_variant_rows(struct assembly *assembly, uint64_t last_hash) {
    g_autoptr(GPtrArray) variant_rows = g_ptr_array_new();
    for (; assembly->variant_rows_done < assembly->variant_rows->len; assembly->variant_rows_done++) {
        struct variant_row *row = assembly->variant_rows->pdata[assembly->variant_rows_done];
        if (row->symbol->hash > last_hash)
            break;
        g_ptr_array_add(variant_rows, row);
    }
    g_ptr_array_sort(variant_rows, compare_variant_rows);
    EACH (const struct variant_row, it, variant_rows) {
        struct analysed_variant *variant = find_variant(assembly, it->symbol, it->code_hash);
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
        const struct device *device = device_like(assembly->analysis, assembly->devices, it);
        variant->device = device ? device : variant->device;
    }
    EACH (const struct variant_row, it, variant_rows)
        reduction_remove(assembly->analysis->reduction, TABLE_VARIANT_ROWS, it);
}

static bool stands_for(const struct analysed_shape *shape, const struct pooled_size_row *row) {
    return !memcmp(shape->groups, row->groups, sizeof row->groups) &&
           !memcmp(shape->local, row->local, sizeof row->local) && shape->slm_bytes == row->slm_bytes;
}

/* A variant's shapes and its pooled sizes come in the same order. */
static void add_pooled_sizes(struct assembly *assembly) {
    g_autoptr(GPtrArray) rows = reduction_rows(assembly->analysis->reduction, TABLE_POOLED_SIZES);
    const struct analysed_variant *previous = NULL;
    unsigned at = 0;
    EACH (struct pooled_size_row, row, rows) {
        const struct analysed_variant *variant = find_variant(assembly, row->symbol, row->code_hash);
        at = variant == previous ? at : 0;
        previous = variant;
        while (variant && at < variant->shapes->len && !stands_for(variant->shapes->pdata[at], row))
            at++;
        struct analysed_shape *shape =
            variant && at < variant->shapes->len ? variant->shapes->pdata[at] : NULL;
        if (shape && !shape->sizes)
            shape->sizes = g_ptr_array_new();
        if (shape)
            g_ptr_array_add(shape->sizes, &row->size);
    }
}

/* The sites move out of the reduction: there may be millions. */
static void add_sites(struct assembly *assembly) {
    g_autoptr(GPtrArray) pages = reduction_rows(assembly->analysis->reduction, TABLE_SITES);
    EACH (struct sites_row, page, pages) {
        struct analysed_variant *variant = find_variant(assembly, page->symbol, page->code_hash);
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
    EACH (struct analysed_kernel, kernel, assembly->kernels) {
        struct stall_counts kept = {0};
        EACH (struct analysed_variant, variant, kernel->variants) {
            if (g_hash_table_contains(assembly->partly_selected, variant)) {
                assembly->analysis->mixed_stalls += stall_counts_total(&variant->stats->stalls);
                variant->stats->stalls = (struct stall_counts){0};
                variant->site_count = 0;
                EACH (struct analysed_shape, shape, variant->shapes)
                    shape->stats->stalls = (struct stall_counts){0};
            }
            stall_counts_add(&kept, &variant->stats->stalls);
        }
        kernel->stats.stalls = kept;
    }
}

static void add_rank_spreads(struct analysis *analysis) {
    g_autoptr(GPtrArray) rows = reduction_rows(analysis->reduction, TABLE_RANKS);
    EACH (const struct ranks_row, row, rows) {
        struct analysed_kernel *kernel =
            (struct analysed_kernel *)analysis_find_kernel(analysis, row->symbol->hash);
        if (kernel && row->totals.count)
            kernel->rank_ns = (struct rank_spread){row->totals.count, (double)row->totals.min_ns,
                                                   (double)histogram_percentile_ns(&row->totals, 0.5),
                                                   (double)row->totals.max_ns, ~(uint64_t)row->slowest};
    }
}

static int compare_shapes(const void *left, const void *right) {
    return compare_by_time((*(struct analysed_shape *const *)left)->stats,
                           (*(struct analysed_shape *const *)right)->stats);
}

static int compare_variants(const void *left, const void *right) {
    return compare_by_time((*(struct analysed_variant *const *)left)->stats,
                           (*(struct analysed_variant *const *)right)->stats);
}

static void finish_variant(struct analysed_variant *variant) {
    launch_stats_finish(variant->stats);
    for (unsigned i = variant->shapes->len; i-- > 0;) {
        struct analysed_shape *shape = variant->shapes->pdata[i];
        launch_stats_finish(shape->stats);
        if (shape->slm_bytes == TRACE_UNKNOWN)
            shape->slm_bytes = variant->properties.slm_bytes;
        /* An import's stall samples come without a shape. */
        if (!shape->stats->launches && !shape->stats->metric_count && variant->shapes->len > 1)
            g_ptr_array_remove_index(variant->shapes, i);
    }
    g_ptr_array_sort(variant->shapes, compare_shapes);
}

/* Returns false if nothing of it is selected. */
static bool finish_kernel(struct analysis *analysis, struct analysed_kernel *kernel) {
    for (unsigned i = kernel->variants->len; i-- > 0;) {
        struct analysed_variant *variant = kernel->variants->pdata[i];
        if (variant->shapes->len)
            finish_variant(variant);
        else
            g_ptr_array_remove_index(kernel->variants, i);
    }
    g_ptr_array_sort(kernel->variants, compare_variants);
    EACH (struct tile_part, part, kernel->tiles)
        launch_stats_finish(&part->stats);
    launch_stats_finish(&kernel->stats);
    launch_stats_merge_counts(&analysis->all, &kernel->stats);
    histogram_merge(&analysis->all.durations, &kernel->stats.durations);
    analysis->all.total_ns += kernel->stats.total_ns;
    return kernel->variants->len > 0;
}

const GPtrArray *assemble_kernels(struct analysis *analysis, GPtrArray *launch_rows) {
    g_autoptr(GHashTable) variants = g_hash_table_new(hash_variant, equal_variants);
    g_autoptr(GHashTable) partly_selected = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) empty = g_ptr_array_new();
    struct assembly assembly = {analysis,
                                analysis_own_list(analysis, g_ptr_array_new_with_free_func(kernel_free)),
                                empty, variants, partly_selected};
    analysis->kernels = analysis_own_list(analysis, g_ptr_array_new());
    analysis->transfers = analysis_own_list(analysis, g_ptr_array_new_with_free_func(transfer_free));
    analysis->findings = analysis_own_list(analysis, g_ptr_array_new_with_free_func(finding_free));
    g_autoptr(GPtrArray) variant_rows = reduction_rows(analysis->reduction, TABLE_VARIANT_ROWS);
    g_autoptr(GHashTable) devices = g_hash_table_new(NULL, NULL);
    assembly.variant_rows = variant_rows;
    assembly.devices = devices;
    bool keeps_rows = analysis->by == BY_RANGE || analysis->by == BY_STACK ||
                      selection_has_patterns(traces_selection(analysis->traces));
    EACH (const struct launch_row, launch_row, launch_rows) {
        const struct analysed_kernel *previous = last_of(assembly.kernels);
        if (previous && launch_row->symbol && launch_row->symbol->hash != previous->symbol->hash)
            add_variant_rows(&assembly, previous->symbol->hash);
        add_launch_row(&assembly, launch_row);
        if (!keeps_rows)
            reduction_remove(analysis->reduction, TABLE_LAUNCH_ROWS, launch_row);
    }
    g_ptr_array_set_size(launch_rows, keeps_rows ? (int)launch_rows->len : 0);
    add_pooled_sizes(&assembly);
    add_variant_rows(&assembly, UINT64_MAX);
    add_sites(&assembly);
    g_hash_table_remove_all(variants);
    bool cuts_summary = traces_selection(analysis->traces)->ranges && traces_have_summary(analysis->traces);
    if (cuts_summary)
        drop_mixed_stalls(&assembly);
    name_kernels(assembly.kernels);
    place_kernels(analysis, assembly.kernels);
    analysis->source_digests =
        analysis_own_list(analysis, reduction_rows(analysis->reduction, TABLE_SOURCE_DIGESTS));
    EACH (struct analysed_kernel, kernel, assembly.kernels) {
        if (finish_kernel(analysis, kernel)) {
            g_ptr_array_add(analysis->kernels, kernel);
            g_hash_table_insert(analysis->kernels_by_hash, (void *)&kernel->symbol->hash, kernel);
        }
    }
    if (!selection_has_patterns(traces_selection(analysis->traces)))
        analysis->summary.kernel_ns = analysis->all.total_ns;
    EACH (struct analysed_kernel, kernel, analysis->kernels)
        kernel->share = analysis->summary.kernel_ns
                            ? fmin((double)kernel->stats.total_ns / (double)analysis->summary.kernel_ns, 1)
                            : 0;
    sort_by_time(analysis->kernels, offsetof(struct analysed_kernel, stats));
    if (!cuts_summary)
        add_rank_spreads(analysis);
    EACH (struct transfer, transfer, analysis->transfers)
        launch_stats_finish(&transfer->stats);
    sort_by_time(analysis->transfers, offsetof(struct transfer, stats));
    return assembly.kernels;
}
