#include "report/diff/modes.h"

#include <math.h>

/* A heavy tail seldom leaves a gap and then has this many launches, in both runs. */
#define CROWD_LAUNCHES 4
#define CROWD_LAUNCHES_PER_PASS 2
/* Fewer launches than this are a crowd only if their spread is under this share of their mean. */
#define LARGE_CROWD_LAUNCHES 30
#define TIGHT_SHARE 0.15
/* With less than this share of both the launches and the time, a crowd may be a lump in a tail. */
#define SLIGHT_SHARE 0.03
/* The same mode holds about the same share of the launches in both runs. */
#define SHARE_FACTOR 2

/* A peak is looked for in this many buckets at a time, an eighth of a doubling. It reaches as far as the
 * density stays above this share of its own, and has far more launches than the buckets around it. */
#define PEAK_BUCKETS 8
#define PEAK_EDGE_SHARE 0.1
#define PEAK_SURROUNDING_BUCKETS 32
#define PEAK_PROMINENCE 3
#define PEAKS_LAUNCH_SHARE 0.75

/* A gap is this many times the duration below it. The wider one serves modes that the narrower one separates
 * in only one of the runs. */
static const double gap_factors[] = {2, 4};

static uint64_t count_in(const struct histogram *durations, int64_t first, int64_t length) {
    return bucket_span_count(durations,
                             (struct bucket_span){(uint32_t)MAX(first, 0), (uint32_t)MAX(first + length, 0)});
}

/* A heavy tail can fill the gap between two modes, which then show only as peaks. Returns whether one has its
 * top at `top`, and where it lies. */
static bool find_peak(const struct histogram *durations, int64_t top, struct bucket_span *span) {
    uint64_t height = count_in(durations, top, PEAK_BUCKETS);
    int64_t edges[2];
    for (int up = 0; up < 2; up++) {
        int64_t step = up ? PEAK_BUCKETS : -PEAK_BUCKETS, at = top + step;
        for (uint64_t count;
             (double)(count = count_in(durations, at, PEAK_BUCKETS)) > PEAK_EDGE_SHARE * (double)height;
             at += step)
            if (count > height || (count == height && !up))
                return false;
        edges[up] = MAX(at + (up ? PEAK_BUCKETS : 0), 0);
    }
    *span = (struct bucket_span){(uint32_t)edges[0], (uint32_t)edges[1]};
    uint64_t around = count_in(durations, edges[0] - PEAK_SURROUNDING_BUCKETS, PEAK_SURROUNDING_BUCKETS) +
                      count_in(durations, edges[1], PEAK_SURROUNDING_BUCKETS);
    return height && bucket_span_count(durations, *span) > PEAK_PROMINENCE * around;
}

static GArray *find_peaks(const struct histogram *durations) {
    GArray *spans = g_array_new(false, false, sizeof(struct bucket_span));
    struct bucket_span span = {0};
    for (uint32_t top = durations->first; top < durations->first + durations->length; top += PEAK_BUCKETS) {
        uint32_t taken = spans->len ? g_array_index(spans, struct bucket_span, spans->len - 1).end : 0;
        if (find_peak(durations, top, &span) && span.first >= taken)
            g_array_append_val(spans, span);
    }
    return spans;
}

static GArray *find_spans(const struct histogram *durations, double gap_factor) {
    GArray *spans = g_array_new(false, false, sizeof(struct bucket_span));
    for (uint32_t bucket = durations->first; bucket < durations->first + durations->length; bucket++) {
        if (!durations->buckets[bucket - durations->first])
            continue;
        struct bucket_span *last =
            spans->len ? &g_array_index(spans, struct bucket_span, spans->len - 1) : NULL;
        if (last && (double)histogram_bucket_ns(bucket) < gap_factor * (double)histogram_bucket_ns(last->end))
            last->end = bucket + 1;
        else
            g_array_append_vals(spans, &(struct bucket_span){bucket, bucket + 1}, 1);
    }
    return spans;
}

static bool is_crowd(const struct size_stratum *stratum, enum diff_side side, struct bucket_span span) {
    const struct histogram *durations = &stratum->runs[side].durations;
    uint64_t count = bucket_span_count(durations, span);
    if (count < MAX(CROWD_LAUNCHES, CROWD_LAUNCHES_PER_PASS * stratum->pass_counts[side]))
        return false;
    /* Passes that differ widely are noise, and must not pass for modes. */
    for (unsigned i = 0; i < stratum->pass_counts[side]; i++) {
        const struct histogram *pass = &stratum->passes[side][i].durations;
        if (SHARE_FACTOR * (double)bucket_span_count(pass, span) * (double)durations->count <
            (double)count * (double)pass->count)
            return false;
    }
    struct estimate bulk = estimate_of_span(durations, span, true);
    if (bulk.mean * (double)count < SLIGHT_SHARE * (double)durations->total_ns &&
        (double)count < SLIGHT_SHARE * (double)durations->count)
        return false;
    return count >= LARGE_CROWD_LAUNCHES || 2 * count > durations->count ||
           bulk.deviation < TIGHT_SHARE * bulk.mean;
}

/* Strays are a mode of their own only if both runs have equally many, and they hold a quarter of the time. */
static bool correspond(const struct size_stratum *stratum, const struct mode_pair *pair, bool keeps_strays) {
    double counts[SIDE_COUNT], shares[SIDE_COUNT];
    bool are_crowds = true, hold_the_time = true;
    for (enum diff_side side = BEFORE; side < SIDE_COUNT; side++) {
        const struct histogram *durations = &stratum->runs[side].durations;
        struct estimate mode = estimate_of_span(durations, pair->spans[side], false);
        counts[side] = mode.count / stratum->pass_counts[side];
        shares[side] = mode.count / (double)durations->count;
        are_crowds &= is_crowd(stratum, side, pair->spans[side]);
        hold_the_time &= 4 * mode.mean * mode.count >= (double)durations->total_ns;
    }
    if (keeps_strays && !are_crowds)
        return hold_the_time && (counts[BEFORE] == counts[AFTER] || shares[BEFORE] == shares[AFTER]);
    return fmax(shares[BEFORE], shares[AFTER]) <= SHARE_FACTOR * fmin(shares[BEFORE], shares[AFTER]);
}

/* Without a `gap_factor`, the modes are peaks, and must hold most of the launches. */
static unsigned match_with_gap(const struct size_stratum *stratum, double gap_factor, bool keeps_strays,
                               struct mode_pair pairs[MODES_MAX]) {
    unsigned counts[SIDE_COUNT] = {0};
    for (enum diff_side side = BEFORE; side < SIDE_COUNT; side++) {
        if (!has_durations(&stratum->runs[side]))
            return 0;
        const struct histogram *durations = &stratum->runs[side].durations;
        g_autoptr(GArray) spans = gap_factor ? find_spans(durations, gap_factor) : find_peaks(durations);
        uint64_t launches = 0;
        for (unsigned i = 0; i < spans->len; i++) {
            struct bucket_span span = g_array_index(spans, struct bucket_span, i);
            if (!keeps_strays && !is_crowd(stratum, side, span))
                continue;
            if (counts[side] == MODES_MAX)
                return 0;
            pairs[counts[side]++].spans[side] = span;
            launches += bucket_span_count(durations, span);
        }
        if (!gap_factor && (double)launches < PEAKS_LAUNCH_SHARE * (double)durations->count)
            return 0;
    }
    if (counts[BEFORE] != counts[AFTER])
        return 0;
    for (unsigned i = 0; i < counts[BEFORE]; i++)
        if (!correspond(stratum, &pairs[i], keeps_strays))
            return 0;
    return counts[BEFORE];
}

static unsigned match(const struct size_stratum *stratum, bool keeps_strays,
                      struct mode_pair pairs[MODES_MAX]) {
    unsigned count = keeps_strays ? 0 : match_with_gap(stratum, 0, false, pairs);
    for (size_t i = 0; !count && i < G_N_ELEMENTS(gap_factors); i++)
        count = match_with_gap(stratum, gap_factors[i], keeps_strays, pairs);
    return count;
}

unsigned modes_match_crowds(const struct size_stratum *stratum, struct mode_pair pairs[MODES_MAX]) {
    return match(stratum, false, pairs);
}

unsigned modes_match_all(const struct size_stratum *stratum, struct mode_pair pairs[MODES_MAX]) {
    return match(stratum, true, pairs);
}
