#include "report/reduce/strata.h"

#include "report/reduce/validity.h"
#include "tracer/format/file.h"

/* A stratum without samples takes those of a neighbour that is at most this many classes away: a factor of
 * 1.4 in duration at the same size, or of 2 where the size changes too. */
#define DURATION_REACH 4
#define SIZE_REACH 8
/* A class with less than this share of its neighbours' time separates two kinds of launches. */
#define VALLEY_SHARE 0.25
#define NEIGHBOURS_MAX 8
/* With fewer independent samples than this, their own variance says too little. */
#define ENOUGH_SAMPLES 4

struct stratum stratum_for(uint64_t symbol_hash, uint64_t code_hash, const uint64_t groups[3],
                           const uint64_t local[3], uint64_t slm_bytes) {
    const uint64_t family[] = {symbol_hash, code_hash, local[0], local[1], local[2], slm_bytes};
    uint64_t count = groups[0] * MAX(groups[1], 1) * MAX(groups[2], 1);
    return (struct stratum){trace_hash(family, sizeof family),
                            histogram_bucket(count << HISTOGRAM_STEP_BITS) >> STRATUM_CLASS_SHIFT};
}

static int compare_strata(const void *left, const void *right) {
    const struct stratum *a = left, *b = right;
    if (a->family != b->family)
        return a->family > b->family ? 1 : -1;
    if (a->size_class != b->size_class)
        return a->size_class > b->size_class ? 1 : -1;
    return (a->duration_class > b->duration_class) - (a->duration_class < b->duration_class);
}

static void merge_stratum(struct stratum *into, const struct stratum *from, bool only_figures) {
    into->launches += from->launches;
    into->time_ns += from->time_ns;
    into->sampled_ns += from->sampled_ns;
    into->distant_ns += from->distant_ns;
    into->is_chosen |= from->is_chosen;
    counters_merge(&into->sums, from->sums, only_figures);
}

void strata_sort(struct strata *strata) {
    if (!strata->list || strata->sorted == strata->list->len)
        return;
    g_array_sort(strata->list, compare_strata);
    struct stratum *all = (struct stratum *)strata->list->data, *last = all;
    for (unsigned i = 1; i < strata->list->len; i++) {
        if (compare_strata(last, &all[i]) == 0) {
            merge_stratum(last, &all[i], false);
            g_clear_pointer(&all[i].sums, g_array_unref);
        } else {
            *++last = all[i];
        }
    }
    strata->sorted = g_array_set_size(strata->list, (unsigned)(last - all) + 1)->len;
}

void strata_add(struct strata *strata, const struct stratum *stratum, bool only_figures) {
    if (!strata->list)
        strata->list = g_array_new(false, false, sizeof *stratum);
    struct stratum *known =
        strata->sorted ? bsearch(stratum, strata->list->data, strata->sorted, sizeof *stratum, compare_strata)
                       : NULL;
    if (known) {
        merge_stratum(known, stratum, only_figures);
        return;
    }
    struct stratum added = {stratum->family, stratum->size_class, stratum->duration_class};
    merge_stratum(&added, stratum, only_figures);
    if (g_array_append_val(strata->list, added)->len > 2 * strata->sorted)
        strata_sort(strata);
}

void strata_merge(struct strata *into, const struct strata *from, bool only_figures) {
    for (unsigned i = 0; from->list && i < from->list->len; i++)
        strata_add(into, &g_array_index(from->list, struct stratum, i), only_figures);
}

void strata_clear(struct strata *strata) {
    for (unsigned i = 0; strata->list && i < strata->list->len; i++)
        g_clear_pointer(&g_array_index(strata->list, struct stratum, i).sums, g_array_unref);
    g_clear_pointer(&strata->list, g_array_unref);
    strata->sorted = 0;
}

bool strata_have_samples(const struct strata *strata) {
    for (unsigned i = 0; strata->list && i < strata->list->len; i++)
        if (g_array_index(strata->list, struct stratum, i).sums)
            return true;
    return false;
}

/* One stratum of a family, while the family is estimated. */
struct stratum_view {
    const struct stratum *stratum;
    struct stratum_view
        *neighbours[NEIGHBOURS_MAX]; /* Those with samples that may stand for it, nearest first. */
    unsigned neighbour_count;
    unsigned hint;

    /* The rest is for one metric at a time. */
    const struct metric_sum *sums[METRIC_SOURCE_COUNT];
    struct metric_population population; /* What its samples stand for. */
};

static uint64_t distance(uint64_t a, uint64_t b) {
    return a > b ? a - b : b - a;
}

/* Noise spreads one kind of launch over neighbouring classes without a gap. Two kinds, such as the roles that
 * a kernel has within a step, leave a valley between them. `low` comes before `high` in one list. */
static bool are_one_kind(const struct stratum *low, const struct stratum *high) {
    if (low->duration_class == STRATUM_ANY_DURATION || high->duration_class == STRATUM_ANY_DURATION)
        return false;
    uint64_t durations = distance(low->duration_class, high->duration_class);
    if (low->size_class != high->size_class) {
        uint64_t sizes = 0;
        for (const struct stratum *it = low; it < high; it++)
            sizes += it->size_class != it[1].size_class;
        return durations <= sizes + 1 && sizes == high->size_class - low->size_class;
    }
    if (durations > DURATION_REACH || durations != (uint64_t)(high - low))
        return false;
    for (const struct stratum *it = low + 1; it < high; it++)
        if ((double)it->time_ns < VALLEY_SHARE * (double)MIN(low->time_ns, high->time_ns))
            return false;
    return true;
}

/* Every stratum of the same size is nearer than any of another size. Of two that are equally near, the one
 * with more time comes first. */
static bool is_nearer(const struct stratum *from, const struct stratum *a, const struct stratum *b) {
    uint64_t to_a = 2 * SIZE_REACH * distance(from->size_class, a->size_class) +
                    distance(from->duration_class, a->duration_class);
    uint64_t to_b = 2 * SIZE_REACH * distance(from->size_class, b->size_class) +
                    distance(from->duration_class, b->duration_class);
    return to_a != to_b ? to_a < to_b : a->time_ns > b->time_ns;
}

static void add_neighbour(struct stratum_view *view, struct stratum_view *neighbour) {
    unsigned at = view->neighbour_count;
    view->neighbour_count += view->neighbour_count < NEIGHBOURS_MAX;
    for (; at > 0 && is_nearer(view->stratum, neighbour->stratum, view->neighbours[at - 1]->stratum); at--)
        if (at < NEIGHBOURS_MAX)
            view->neighbours[at] = view->neighbours[at - 1];
    if (at < NEIGHBOURS_MAX)
        view->neighbours[at] = neighbour;
}

static void find_neighbours(struct stratum_view *views, unsigned count) {
    for (struct stratum_view *low = views; low < views + count; low++)
        for (struct stratum_view *high = low + 1;
             high < views + count && high->stratum->size_class - low->stratum->size_class <= SIZE_REACH;
             high++) {
            if (!(low->stratum->sums || high->stratum->sums) ||
                distance(low->stratum->duration_class, high->stratum->duration_class) > SIZE_REACH + 1 ||
                !are_one_kind(low->stratum, high->stratum))
                continue;
            if (high->stratum->sums)
                add_neighbour(low, high);
            if (low->stratum->sums)
                add_neighbour(high, low);
        }
}

static bool is_sampled(const struct stratum_view *view) {
    return view->sums[METRIC_FROM_QUERY] || view->sums[METRIC_FROM_STREAM];
}

/* Samples from the start alone may show a warm-up. */
static bool is_sampled_throughout(const struct stratum_view *view) {
    return is_sampled(view) && view->stratum->distant_ns <= view->stratum->sampled_ns / 16;
}

/* The stratum whose samples stand for this one: itself or a neighbour. NULL if there is none. */
static struct stratum_view *donor_of(struct stratum_view *view) {
    if (is_sampled_throughout(view))
        return view;
    struct stratum_view *donor = is_sampled(view) ? view : NULL;
    for (unsigned i = 0; i < view->neighbour_count; i++) {
        struct stratum_view *neighbour = view->neighbours[i];
        if (donor && neighbour->stratum->size_class != view->stratum->size_class)
            break;
        if (is_sampled_throughout(neighbour))
            return neighbour;
        donor = donor || !is_sampled(neighbour) ? donor : neighbour;
    }
    return donor;
}

/* Half the range of the means of a stratum and of its nearest donors. Noise deals the samples of one kind of
 * launch out to several classes, so these show how much they vary. */
static double spread_around(const struct stratum_view *view) {
    double lowest = counters_mean_level(view->sums), highest = lowest;
    for (unsigned i = 0, taken = 0; i < view->neighbour_count && taken < ENOUGH_SAMPLES - 1; i++) {
        const struct stratum_view *neighbour = view->neighbours[i];
        if (neighbour->population.time_ns > 0 &&
            neighbour->stratum->size_class == view->stratum->size_class) {
            lowest = fmin(lowest, counters_mean_level(neighbour->sums));
            highest = fmax(highest, counters_mean_level(neighbour->sums));
            taken++;
        }
    }
    return (highest - lowest) / 2;
}

/* How many launches were sampled in a stratum and in those of the same kind. */
static double launches_around(const struct stratum_view *view) {
    double launches = counters_sampled_launches(view->sums);
    for (unsigned i = 0; i < view->neighbour_count; i++)
        launches += counters_sampled_launches(view->neighbours[i]->sums);
    return launches;
}

static void estimate_metric(struct stratum_view *views, unsigned count, const struct metric_sum *like,
                            GArray **estimates) {
    for (struct stratum_view *view = views; view < views + count; view++) {
        for (enum metric_source source = 0; source < METRIC_SOURCE_COUNT; source++)
            view->sums[source] = counters_find(view->stratum->sums, like, source, &view->hint);
        view->population =
            (struct metric_population){.is_whole = view->stratum->duration_class == STRATUM_ANY_DURATION};
    }
    for (struct stratum_view *view = views; view < views + count; view++) {
        const struct stratum *stratum = view->stratum;
        struct stratum_view *donor = donor_of(view);
        if (!donor)
            continue;
        struct metric_population *population = &donor->population;
        population->launches += (double)stratum->launches;
        population->time_ns += (double)stratum->time_ns;
        population->distant_ns += (double)stratum->time_ns * (double)donor->stratum->distant_ns /
                                  (double)MAX(donor->stratum->sampled_ns, 1);
        population->has_other_sizes |= stratum->size_class != donor->stratum->size_class;
    }
    for (struct stratum_view *view = views; view < views + count; view++) {
        if (!is_sampled(view))
            continue;
        if (counters_independent_samples(view->sums, view->population.time_ns) < ENOUGH_SAMPLES)
            view->population.least_deviation = spread_around(view);
        struct metric_population *population = &view->population;
        if (!population->is_whole)
            population->distant_ns = fmax(
                population->distant_ns,
                population->time_ns * validity_share_in_doubt(launches_around(view), population->launches));
        population->unreached_ns = view->stratum->is_chosen ? 0 : population->distant_ns;
        counters_estimate(estimates, view->sums, &view->population);
    }
}

static void estimate_family(const struct stratum *strata, unsigned count, GArray **estimates) {
    /* One sum for each metric, whose values do not matter. */
    g_autoptr(GArray) metrics = NULL;
    for (unsigned i = 0; i < count; i++)
        counters_merge(&metrics, strata[i].sums, false);
    if (!metrics)
        return;
    g_autofree struct stratum_view *views = g_new0(struct stratum_view, count);
    for (unsigned i = 0; i < count; i++)
        views[i].stratum = &strata[i];
    find_neighbours(views, count);
    counters_sort(metrics);
    for (unsigned i = 0; i < metrics->len; i++) {
        const struct metric_sum *metric = &g_array_index(metrics, struct metric_sum, i);
        if (i == 0 || metric[-1].name != metric->name || metric[-1].unit != metric->unit)
            estimate_metric(views, count, metric, estimates);
    }
}

void strata_estimate(struct strata *strata, GArray **estimates) {
    strata_sort(strata);
    const struct stratum *all = strata->list ? (const struct stratum *)strata->list->data : NULL;
    for (unsigned first = 0, end = 0; first < strata->sorted; first = end) {
        while (end < strata->sorted && all[end].family == all[first].family)
            end++;
        estimate_family(all + first, end - first, estimates);
    }
}
