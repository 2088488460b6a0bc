#include "tracer/metrics/sampler.h"

#include "tracer/base/chance.h"
#include "tracer/metrics/plan.h"

#include <pthread.h>
#include <stdlib.h>

#define MS UINT64_C(1000000)

/* Shapes share a slot past this many, and the lightest strata make room for new ones. */
#define SHAPE_SLOTS (1u << 17)
#define STRATA 4096u
#define PROBES 8u
#define PREFETCH_SHAPES 4u
/* A kernel's further shapes count as one, since a size that changes with every launch never comes again. */
#define SHAPES_PER_KERNEL 16u

/* A stratum is sampled if it has this part of the time. Past the second, each sample of it matters. */
#define SAMPLED_DIVISOR 1024u
#define HEAVY_DIVISOR 25u

/* A round's queries: this many in all, shared by time, and for one stratum up to the same again if they
 * disagree. The aim is a standard error of 2 points or 4%. */
#define ROUND_QUERIES 64u
#define AGREEING_QUERIES_MIN 5u
#define AGREEING_QUERIES_MAX 10u
#define POINTS_ERROR 2.0
#define RATE_ERROR 0.04
/* Launches under the streamer that complete a round; or this much of their time. */
#define ROUND_STREAMED_LAUNCHES 32u
#define ROUND_STREAMED_NS (20 * MS)
/* A round is given up after this many grants or bursts that did not complete it. */
#define ROUND_ATTEMPTS 4u
#define ROUND_MIN_NS (100 * MS)

/* Queries go to launches that have room for fewer rows of a burst than this. */
#define QUERIED_ROWS 4u
#define UNKNOWN_LAUNCH_NS MS
#define UNKNOWN_SHAPE_QUERIES 2u
/* Launches that follow one another are often alike, so a round's queries are spread over this much of the
 * device's time, and over many launches in any case. */
#define ROUND_SPREAD_NS (30 * MS)
#define STRIDE_MIN 12
#define STRIDE_MAX 256
/* The report can take this much idle time out of a query, plus a quarter of the launch. */
#define QUERY_SLACK_NS 50000u

/* The launch path only adds to counts that nothing else depends on, so it does without locked instructions.
 */
#define ADD(count, amount)                                                                           \
    atomic_store_explicit(&(count), atomic_load_explicit(&(count), memory_order_relaxed) + (amount), \
                          memory_order_relaxed)

struct shape_slot {
    _Atomic uint32_t stands_as; /* the shape whose strata and grants it uses; 0 until it is offered */
    _Atomic int16_t granted;
    _Atomic uint16_t stride;
    _Atomic uint16_t latest_stratum;
    _Atomic uint8_t queries; /* it stops at UNKNOWN_SHAPE_QUERIES */
    _Atomic bool has_ended;
    bool had_grant; /* the collector's own */
};

struct sample_sums {
    double sum, squares;
};

struct sampled_stratum {
    _Atomic uint32_t launches, streamed_launches;
    _Atomic uint64_t total_ns, streamed_ns;

    /* Under the lock. */
    uint64_t next_round_ns; /* its total time when the next round begins; 0 during the first */
    uint32_t groups_done, wanted_groups;
    uint32_t launches_at_grant, launches_at_burst;
    uint16_t round_queries, attempts;
    uint8_t round_group;
    bool wants_burst;
    uint32_t outcomes; /* of all rounds, in the first group that had one */
    uint8_t outcome_group;
    struct sample_sums active, rate;
};

struct sampler {
    _Atomic uint64_t row_ns, launch_ns;
    _Atomic bool is_full;
    pthread_mutex_t lock;
    int group;                     /* of the grants */
    _Atomic uint32_t keys[STRATA]; /* of each stratum: a shape and a duration class, or 0 while it is free */
    struct sampled_stratum strata[STRATA];
    struct sampled_stratum *needy[STRATA];
    struct shape_slot shapes[SHAPE_SLOTS];
};

#define CLASS_BITS 7
#define KEY_OF(stratum, sampler) ((sampler)->keys[(stratum) - (sampler)->strata])
#define FOR_EACH_STRATUM(stratum, sampler)                                                          \
    for (struct sampled_stratum *stratum = (sampler)->strata; stratum < (sampler)->strata + STRATA; \
         stratum++)                                                                                 \
        if (KEY_OF(stratum, sampler) && stratum->launches)

struct sampler *sampler_create(void) {
    struct sampler *sampler = calloc(1, sizeof *sampler);
    if (sampler) {
        pthread_mutex_init(&sampler->lock, NULL);
        sampler->group = SAMPLER_NO_GROUP;
    }
    return sampler;
}

static uint32_t shape_standing_for(const struct sampler *sampler, uint32_t shape) {
    const uint32_t other = sampler->shapes[shape % SHAPE_SLOTS].stands_as;
    return other ? other : shape;
}

static struct shape_slot *slot_of(struct sampler *sampler, uint32_t shape) {
    return &sampler->shapes[shape_standing_for(sampler, shape) % SHAPE_SLOTS];
}

static struct shape_slot *slot_of_stratum(struct sampler *sampler, const struct sampled_stratum *stratum) {
    return &sampler->shapes[(KEY_OF(stratum, sampler) >> CLASS_BITS) % SHAPE_SLOTS];
}

struct query_grant sampler_offer(struct sampler *sampler, uint32_t shape, struct kernel_shapes *shapes) {
    struct shape_slot *slot = &sampler->shapes[shape % SHAPE_SLOTS];
    if (!slot->stands_as) {
        if (++shapes->count == SHAPES_PER_KERNEL)
            shapes->shared = shape;
        slot->stands_as = shapes->shared ? shapes->shared : shape;
    }
    slot = slot_of(sampler, shape);
    return (struct query_grant){slot->granted, slot->stride,
                                !slot->has_ended && slot->queries < UNKNOWN_SHAPE_QUERIES};
}

void sampler_note_query(struct sampler *sampler, uint32_t shape) {
    struct shape_slot *slot = slot_of(sampler, shape);
    if (slot->queries < UNKNOWN_SHAPE_QUERIES)
        slot->queries++;
    if (slot->granted > 0)
        slot->granted--;
}

/* Classes are half an octave wide. NULL if there is no room. */
static struct sampled_stratum *stratum_of(struct sampler *sampler, uint32_t shape, uint64_t duration_ns) {
    const unsigned octave = 63 - (unsigned)__builtin_clzll(duration_ns | 2);
    const uint32_t key =
        shape_standing_for(sampler, shape) << CLASS_BITS | octave << 1 | (duration_ns >> (octave - 1) & 1);
    for (uint32_t probe = 0; probe < PROBES; probe++) {
        struct sampled_stratum *stratum = &sampler->strata[((key * 2654435761u >> 20) + probe) % STRATA];
        uint32_t found = KEY_OF(stratum, sampler);
        if (found == key ||
            (!found &&
             (atomic_compare_exchange_strong(&KEY_OF(stratum, sampler), &found, key) || found == key)))
            return stratum;
    }
    if (!sampler->is_full)
        sampler->is_full = true;
    return NULL;
}

/* A launch has a whole row inside it if it is a little longer than two. */
static bool holds_a_row(uint64_t duration_ns, uint64_t row_ns) {
    return row_ns && duration_ns >= 2 * row_ns + row_ns / 4;
}

/* A loop of hundreds of kernels drives the strata out of the cache. Shapes are numbered as they are first
 * launched, so those that follow this one are likely to end next. */
static void prefetch_strata(struct sampler *sampler, uint32_t shape, const struct sampled_stratum *stratum) {
    atomic_store_explicit(&sampler->shapes[shape % SHAPE_SLOTS].latest_stratum,
                          (uint16_t)(stratum - sampler->strata), memory_order_relaxed);
    const uint16_t coming = sampler->shapes[(shape + PREFETCH_SHAPES) % SHAPE_SLOTS].latest_stratum;
    __builtin_prefetch(&sampler->keys[coming]);
    __builtin_prefetch(&sampler->strata[coming].launches, 1);
    __builtin_prefetch(&sampler->strata[coming].total_ns, 1);
}

void sampler_note_launch(struct sampler *sampler, uint32_t shape, uint64_t duration_ns) {
    const uint64_t mean_ns = sampler->launch_ns;
    atomic_store_explicit(&sampler->launch_ns,
                          mean_ns ? mean_ns - mean_ns / 16 + duration_ns / 16 : duration_ns,
                          memory_order_relaxed);
    struct sampled_stratum *stratum = stratum_of(sampler, shape, duration_ns);
    if (!stratum)
        return;
    prefetch_strata(sampler, shape, stratum);
    if (!stratum->launches)
        slot_of(sampler, shape)->has_ended = true;
    ADD(stratum->total_ns, duration_ns);
    ADD(stratum->launches, 1);
    if (holds_a_row(duration_ns, sampler->row_ns)) {
        ADD(stratum->streamed_ns, duration_ns);
        ADD(stratum->streamed_launches, 1);
    }
}

uint64_t sampler_launch_ns(const struct sampler *sampler) {
    return sampler->launch_ns ? sampler->launch_ns : UNKNOWN_LAUNCH_NS;
}

static void sums_add(struct sample_sums *sums, double value) {
    sums->sum += value;
    sums->squares += value * value;
}

void sampler_note_outcome(struct sampler *sampler, const struct query_outcome *outcome) {
    /* A query that has caught a delay of the host is of no use to the report. */
    const uint64_t launch_ns = outcome->launch_ns;
    if (launch_ns == 0 || outcome->query_ns > launch_ns + launch_ns / 4 + QUERY_SLACK_NS)
        return;
    pthread_mutex_lock(&sampler->lock);
    struct sampled_stratum *stratum = stratum_of(sampler, outcome->shape, launch_ns);
    if (stratum) {
        if (stratum->round_group != outcome->group)
            stratum->round_queries = 0;
        stratum->round_group = (uint8_t)outcome->group;
        stratum->round_queries += stratum->round_queries < UINT16_MAX;
        if (stratum->outcomes == 0)
            stratum->outcome_group = stratum->round_group;
    }
    if (stratum && stratum->outcome_group == outcome->group) {
        stratum->outcomes++;
        sums_add(&stratum->active, outcome->active_percent * (double)outcome->query_ns / (double)launch_ns);
        sums_add(&stratum->rate, outcome->bytes / (double)launch_ns);
    }
    pthread_mutex_unlock(&sampler->lock);
}

/* The samples that it takes to bring the standard error down to `error`. */
static double samples_for(const struct sample_sums *sums, uint32_t count, double error) {
    const double mean = sums->sum / count;
    return error > 0 ? (sums->squares / count - mean * mean) / (error * error) : 0;
}

static uint32_t queries_per_round(const struct sampled_stratum *stratum, uint64_t all_ns) {
    const double share = (double)stratum->total_ns / (double)all_ns;
    double wanted = share * ROUND_QUERIES;
    if (share * HEAVY_DIVISOR < 1)
        return 1 + (uint32_t)wanted;
    wanted = wanted < AGREEING_QUERIES_MIN   ? AGREEING_QUERIES_MIN
             : wanted > AGREEING_QUERIES_MAX ? AGREEING_QUERIES_MAX
                                             : wanted;
    if (stratum->outcomes > 1) {
        const uint32_t count = stratum->outcomes;
        const double for_active = samples_for(&stratum->active, count, POINTS_ERROR),
                     for_rate = samples_for(&stratum->rate, count, RATE_ERROR * stratum->rate.sum / count);
        wanted = for_active > wanted ? for_active : wanted;
        wanted = for_rate > wanted ? for_rate : wanted;
    }
    return wanted < ROUND_QUERIES ? (uint32_t)wanted : ROUND_QUERIES;
}

static uint32_t queries_missing(const struct sampled_stratum *stratum, int group, uint64_t all_ns) {
    const uint32_t wanted = queries_per_round(stratum, all_ns),
                   had = stratum->round_group == group ? stratum->round_queries : 0;
    return wanted > had ? wanted - had : 0;
}

static uint64_t mean_ns(const struct sampled_stratum *stratum) {
    const uint32_t launches = stratum->launches;
    return stratum->total_ns / (launches ? launches : 1);
}

static uint32_t bit_of(int group) {
    return group == SAMPLER_NO_GROUP ? 0 : 1u << group;
}

static void begin_round_anew(struct sampled_stratum *stratum) {
    stratum->groups_done = 0;
    stratum->streamed_launches = 0;
    stratum->streamed_ns = 0;
    stratum->round_queries = stratum->attempts = 0;
}

/* Returns the groups that the stratum's present round still lacks. */
static uint32_t advance_round(struct sampled_stratum *stratum, const struct sampler_conditions *conditions,
                              uint64_t all_ns) {
    const uint64_t total_ns = stratum->total_ns;
    if (total_ns < stratum->next_round_ns) {
        begin_round_anew(stratum);
        return 0;
    }
    if (stratum->streamed_launches >= ROUND_STREAMED_LAUNCHES || stratum->streamed_ns >= ROUND_STREAMED_NS)
        stratum->groups_done |= bit_of(conditions->streamed_group);
    if (stratum->round_queries && !queries_missing(stratum, stratum->round_group, all_ns))
        stratum->groups_done |= bit_of(stratum->round_group);
    const uint32_t groups = conditions->queried_groups | bit_of(conditions->streamed_group),
                   lacking = groups & ~stratum->groups_done;
    if (lacking && stratum->attempts < ROUND_ATTEMPTS * (unsigned)__builtin_popcount(groups))
        return lacking;
    const double share = (double)total_ns / (double)all_ns;
    const uint64_t least_ns = (uint64_t)(share * (double)ROUND_MIN_NS);
    stratum->next_round_ns = total_ns + chance_around(total_ns > least_ns ? total_ns : least_ns);
    begin_round_anew(stratum);
    return 0;
}

/* Of the groups that a round lacks, those that take queries. */
static uint32_t groups_to_query(struct sampler *sampler, const struct sampled_stratum *stratum,
                                uint32_t lacking, const struct sampler_conditions *conditions,
                                uint64_t all_ns) {
    const struct shape_slot *slot = slot_of_stratum(sampler, stratum);
    if (stratum->launches <= stratum->launches_at_grant || !slot->stands_as)
        return 0;
    if (mean_ns(stratum) >= QUERIED_ROWS * conditions->burst_row_ns)
        lacking &= ~bit_of(conditions->streamed_group);
    /* Every kernel that matters gets one query, whatever the streamer has seen of it, unless that would leave
     * other processes without rows. */
    if (!lacking && !conditions->is_shared && !slot->queries && stratum->total_ns >= all_ns / 100)
        lacking = conditions->queried_groups;
    return lacking & conditions->queried_groups;
}

static void withdraw_grants(struct sampler *sampler) {
    FOR_EACH_STRATUM(stratum, sampler) {
        const struct shape_slot *slot = slot_of_stratum(sampler, stratum);
        if (slot->had_grant && slot->granted <= 0) {
            stratum->attempts++;
            stratum->launches_at_grant = stratum->launches;
        }
    }
    FOR_EACH_STRATUM(stratum, sampler) {
        struct shape_slot *slot = slot_of_stratum(sampler, stratum);
        slot->had_grant = false;
        slot->granted = 0;
    }
    sampler->group = SAMPLER_NO_GROUP;
}

static int heavier_first(const void *left, const void *right) {
    const uint64_t left_ns = (*(struct sampled_stratum *const *)left)->total_ns,
                   right_ns = (*(struct sampled_stratum *const *)right)->total_ns;
    return (left_ns < right_ns) - (left_ns > right_ns);
}

static uint16_t stride_for(const struct sampled_stratum *stratum, uint32_t queries, uint64_t all_ns) {
    const double stride =
        (double)stratum->launches * (double)ROUND_SPREAD_NS / (double)all_ns / (queries + 1);
    return stride < STRIDE_MIN ? STRIDE_MIN : stride > STRIDE_MAX ? STRIDE_MAX : (uint16_t)stride;
}

/* Every stratum gets its first few queries before any gets all that it wants. */
static void grant(struct sampler *sampler, size_t count, int group,
                  const struct sampler_conditions *conditions, uint64_t all_ns) {
    qsort(sampler->needy, count, sizeof(struct sampled_stratum *), heavier_first);
    uint32_t granted = 0;
    for (unsigned pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < count; i++) {
            const struct sampled_stratum *stratum = sampler->needy[i];
            const bool has_rows = group == conditions->streamed_group &&
                                  mean_ns(stratum) >= QUERIED_ROWS * conditions->burst_row_ns;
            const uint32_t missing = has_rows ? 1 : queries_missing(stratum, group, all_ns),
                           few = missing < AGREEING_QUERIES_MIN ? missing : AGREEING_QUERIES_MIN,
                           allowed = stratum->next_round_ns || pass > 0 ? conditions->repeat_queries
                                                                        : conditions->first_queries,
                           room = allowed > granted ? allowed - granted : 0,
                           wanted = pass == 0 ? few : missing - few, more = wanted < room ? wanted : room;
            struct shape_slot *slot = slot_of_stratum(sampler, stratum);
            const bool is_long = mean_ns(stratum) >= QUERIED_ROWS * conditions->burst_row_ns;
            if (more && (!slot->had_grant || slot->stride == 1))
                slot->stride = is_long ? 1 : stride_for(stratum, missing, all_ns);
            slot->granted = (int16_t)(slot->granted + (int)more);
            slot->had_grant |= more > 0;
            granted += more;
        }
    }
    sampler->group = granted ? group : SAMPLER_NO_GROUP;
}

static void make_room(struct sampler *sampler, uint64_t all_ns) {
    FOR_EACH_STRATUM(stratum, sampler) {
        if (stratum->total_ns >= all_ns / (STRATA / 2))
            continue;
        struct shape_slot *slot = slot_of_stratum(sampler, stratum);
        slot->had_grant = false;
        slot->granted = 0;
        begin_round_anew(stratum);
        stratum->launches = 0;
        stratum->launches_at_grant = stratum->launches_at_burst = stratum->outcomes = 0;
        stratum->total_ns = 0;
        stratum->next_round_ns = 0;
        stratum->active = stratum->rate = (struct sample_sums){0};
        KEY_OF(stratum, sampler) = 0;
    }
    sampler->is_full = false;
}

struct sampler_needs sampler_plan(struct sampler *sampler, const struct sampler_conditions *conditions) {
    sampler->row_ns = conditions->row_ns;
    pthread_mutex_lock(&sampler->lock);
    uint64_t all_ns = 1, heaviest_ns = 0;
    FOR_EACH_STRATUM(stratum, sampler)
    all_ns += stratum->total_ns;
    if (sampler->is_full)
        make_room(sampler, all_ns);
    if (!conditions->queries_in_flight)
        withdraw_grants(sampler);

    /* The open window's group comes first, and then whichever the heaviest stratum lacks. */
    struct sampler_needs needs = {.group = SAMPLER_NO_GROUP};
    uint32_t wanted_groups = 0;
    FOR_EACH_STRATUM(stratum, sampler) {
        const bool counts = stratum->total_ns >= all_ns / SAMPLED_DIVISOR;
        const uint32_t lacking = counts ? advance_round(stratum, conditions, all_ns) : 0;
        stratum->wants_burst = (lacking & bit_of(conditions->streamed_group)) &&
                               stratum->launches > stratum->launches_at_burst &&
                               holds_a_row(mean_ns(stratum), conditions->burst_row_ns) &&
                               !holds_a_row(mean_ns(stratum), conditions->usual_row_ns);
        needs.burst |= stratum->wants_burst;
        stratum->wanted_groups = counts ? groups_to_query(sampler, stratum, lacking, conditions, all_ns) : 0;
        wanted_groups |= stratum->wanted_groups;
        if (stratum->wanted_groups && stratum->total_ns > heaviest_ns) {
            heaviest_ns = stratum->total_ns;
            needs.group = plan_next_group(stratum->wanted_groups, 0);
        }
    }
    if (wanted_groups & bit_of(conditions->open_group))
        needs.group = conditions->open_group;
    if (!conditions->queries_in_flight) {
        size_t count = 0;
        FOR_EACH_STRATUM(stratum, sampler)
        if (stratum->wanted_groups & bit_of(needs.group))
            sampler->needy[count++] = stratum;
        grant(sampler, count, needs.group, conditions, all_ns);
    }
    needs.group = sampler->group;
    pthread_mutex_unlock(&sampler->lock);
    return needs;
}

void sampler_end_window(struct sampler *sampler) {
    pthread_mutex_lock(&sampler->lock);
    withdraw_grants(sampler);
    FOR_EACH_STRATUM(stratum, sampler)
    stratum->launches_at_grant = stratum->launches;
    pthread_mutex_unlock(&sampler->lock);
}

void sampler_end_burst(struct sampler *sampler) {
    pthread_mutex_lock(&sampler->lock);
    FOR_EACH_STRATUM(stratum, sampler) {
        stratum->attempts += stratum->wants_burst;
        stratum->launches_at_burst = stratum->launches;
    }
    pthread_mutex_unlock(&sampler->lock);
}
