/* A marker may stand anywhere in its step. This file finds where the steps begin, and where the loop does. */
#include "report/scan/steps/loop.h"

#include <math.h>

/* This many irregular steps at either end of the loop may still belong to it. */
#define FRINGE_TURNS 32
#define TURNS_WEIGHED 64

/* A body is a regular turn, which starts with the marker's last token. */
struct loop_body {
    const struct kernel_sequence *sequence;
    const struct loop_candidate *candidate;
    const uint16_t *tokens;
    uint32_t length;
    uint32_t *counts; /* The index is a token. */
};

static bool has_marker(const struct loop_body *body, uint32_t at) {
    for (unsigned back = 0; back < body->candidate->tokens; back++)
        if (back > at || body->sequence->tokens[at - back] != (uint16_t)(body->candidate->gram >> 16 * back))
            return false;
    return true;
}

static bool in_one_part(const struct loop_body *body, uint32_t a, uint32_t b) {
    return body->sequence->launches[a]->part == body->sequence->launches[b]->part;
}

/* Tells whether a turn launches nearly all that the body does, whatever else it launches. */
static bool holds_body(const struct loop_body *body, uint32_t from, uint32_t until) {
    g_autofree uint32_t *left =
        g_memdup2(body->counts, body->sequence->excerpt->hashes->len * sizeof *body->counts);
    uint32_t found = 0;
    for (uint32_t i = from; i < until; i++) {
        found += left[body->sequence->tokens[i]] > 0;
        left[body->sequence->tokens[i]] -= left[body->sequence->tokens[i]] > 0;
    }
    return found >= (body->candidate->is_loose ? 0.5 : 0.9) * body->length;
}

/* Returns the loop's outermost marker in one direction, starting from a regular turn. */
static uint32_t outermost_marker(const struct loop_body *body, uint32_t at, int direction) {
    unsigned turns = 0;
    for (int64_t next = (int64_t)at + direction;
         next >= body->candidate->first && next <= body->candidate->last; next += direction) {
        if (!has_marker(body, (uint32_t)next))
            continue;
        uint32_t from = MIN(at, (uint32_t)next), until = MAX(at, (uint32_t)next);
        if (turns++ == FRINGE_TURNS || !in_one_part(body, from, until) || !holds_body(body, from, until))
            break;
        at = (uint32_t)next;
    }
    return at;
}

static bool continues_body(const struct loop_body *body, uint32_t at, uint32_t offset) {
    uint16_t token = body->sequence->tokens[at];
    return body->candidate->is_loose ? body->counts[token] && !has_marker(body, at)
                                     : token == body->tokens[offset];
}

/* Counts the launches before the first marker that continue the loop. */
static uint32_t reach_back(const struct loop_body *body, uint32_t marker) {
    uint32_t reach = 0;
    while (reach < marker && (body->candidate->is_loose || reach + 1 < body->length) &&
           in_one_part(body, marker - reach - 1, marker) &&
           continues_body(body, marker - reach - 1, body->length - reach - 1))
        reach++;
    return reach;
}

/* Counts the launches from the last marker on that continue the loop. */
static uint32_t reach_on(const struct loop_body *body, uint32_t marker) {
    uint32_t reach = 1;
    while (marker + reach < body->sequence->length && (body->candidate->is_loose || reach < body->length) &&
           in_one_part(body, marker, marker + reach) && continues_body(body, marker + reach, reach))
        reach++;
    return reach;
}

/* The evidence that a step starts `lead` launches before its marker: how often the program had just waited
 * there, and how long the host typically took before that launch. */
struct lead_evidence {
    double waits, log_pause;
};

static struct lead_evidence weigh_lead(const struct loop_body *body, const GArray *markers, uint32_t lead) {
    const struct kernel_sequence *sequence = body->sequence;
    struct lead_evidence evidence = {0};
    for (unsigned i = 0; i < markers->len; i++) {
        uint32_t at = g_array_index(markers, uint32_t, i) - lead;
        const struct excerpt_launch *launch = sequence->launches[at], *before = sequence->launches[at - 1];
        double pause_ns = (double)launch->start_ns - (double)before->start_ns - (double)before->duration_ns;
        evidence.waits += (double)(sequence->wait_sums[at + 1] - sequence->wait_sums[at]) / markers->len;
        evidence.log_pause += log2(fmax(pause_ns, 1000)) / markers->len;
    }
    return evidence;
}

/* Returns how many launches of a step come before its marker. `usual` stands unless another is clearly
 * better.
 */
static uint32_t choose_lead(const struct loop_body *body, uint32_t least, uint32_t most, uint32_t usual) {
    g_autoptr(GArray) markers = g_array_new(false, false, sizeof(uint32_t));
    for (uint32_t at = body->candidate->regular_until;
         at > MAX(body->candidate->regular_from, most) && markers->len < TURNS_WEIGHED; at--)
        if (has_marker(body, at))
            g_array_append_val(markers, at);
    uint32_t best = usual;
    struct lead_evidence bar = weigh_lead(body, markers, usual);
    bar.log_pause += 1;
    for (uint32_t lead = least; lead <= most; lead++) {
        struct lead_evidence evidence = weigh_lead(body, markers, lead);
        if (evidence.waits > bar.waits + 0.5 ||
            (evidence.waits > bar.waits - 0.5 && evidence.log_pause > bar.log_pause)) {
            bar = evidence;
            best = lead;
        }
    }
    return best;
}

static uint16_t step_token(const struct loop_body *body, uint32_t lead, uint32_t offset) {
    return body->tokens[(offset + body->length - lead) % body->length];
}

/* Looks for a gram that lies wholly within a step, and occurs only once in it. Returns the offset of its last
 * token, or the step's length. */
static uint32_t find_inner_gram(const struct loop_body *body, uint32_t lead, struct main_loop *loop) {
    for (unsigned tokens = 2; tokens <= MIN(GRAM_MAX_TOKENS, body->length); tokens++) {
        g_autoptr(GHashTable) repeated = g_hash_table_new(NULL, NULL), seen = g_hash_table_new(NULL, NULL);
        uint64_t gram = 0;
        for (uint32_t i = 0; i < 3 * body->length; i++) {
            gram = (gram << 16 | step_token(body, lead, i)) & gram_mask(tokens);
            if (i / body->length == 1 && !g_hash_table_add(seen, GSIZE_TO_POINTER(gram)))
                g_hash_table_add(repeated, GSIZE_TO_POINTER(gram));
            if (i + 1 >= 2 * body->length + tokens &&
                !g_hash_table_contains(repeated, GSIZE_TO_POINTER(gram))) {
                loop->marker = gram;
                loop->marker_mask = gram_mask(tokens);
                return i % body->length;
            }
        }
    }
    return body->length;
}

static bool starts_in_order(const struct loop_body *body) {
    for (uint32_t i = body->candidate->regular_from; i < body->candidate->regular_until; i++)
        if (body->sequence->launches[i]->start_ns > body->sequence->launches[i + 1]->start_ns)
            return false;
    return true;
}

/* The scan sees launches in the order of their starts. Where that may differ from the order of submission, it
 * can only count the launches of one kernel. */
static void choose_marker(struct main_loop *loop, const struct loop_body *body, uint32_t lead) {
    uint32_t offset = lead;
    loop->marker = body->candidate->gram;
    loop->marker_mask = gram_mask(body->candidate->tokens);
    loop->marks = 1;
    if (body->candidate->tokens > 1 && !starts_in_order(body))
        offset = body->length;
    else if (lead + 1 < body->candidate->tokens)
        offset = find_inner_gram(body, lead, loop);
    if (offset == body->length) {
        loop->marker = step_token(body, lead, --offset);
        loop->marker_mask = gram_mask(1);
        loop->marks = body->counts[loop->marker];
    }
    loop->opener = step_token(body, lead, 0);
    while (++offset < body->length)
        loop->late_openers += step_token(body, lead, offset) == loop->opener;
}

static void set_extent(struct main_loop *loop, const struct loop_body *body, uint32_t first, uint32_t end) {
    const struct kernel_sequence *sequence = body->sequence;
    uint32_t margin = MIN(body->length, end - first);
    loop->first_ns = INT64_MAX;
    loop->last_ns = INT64_MIN;
    for (uint32_t i = 0; i < margin; i++) {
        loop->first_ns = MIN(loop->first_ns, sequence->launches[first + i]->start_ns);
        loop->last_ns = MAX(loop->last_ns, sequence->launches[end - 1 - i]->start_ns);
    }
}

/* An earlier phase may end as a step does, as prefill and decode both end with sampling. Its last marker then
 * starts a regular turn, but lacks what a step launches before the marker. */
static bool lacks_lead(const struct loop_body *body, uint32_t marker, uint32_t lead) {
    g_autofree uint32_t *wanted = g_new0(uint32_t, body->sequence->excerpt->hashes->len);
    uint32_t found = 0;
    for (uint32_t offset = 0; offset < lead; offset++)
        wanted[step_token(body, lead, offset)]++;
    for (uint32_t i = marker - MIN(marker, 2 * lead + FRINGE_TURNS); i < marker; i++) {
        found += wanted[body->sequence->tokens[i]] > 0;
        wanted[body->sequence->tokens[i]] -= wanted[body->sequence->tokens[i]] > 0;
    }
    return found < 0.75 * lead;
}

/* The loop may reach past an edge of the excerpt that is no edge of the file. */
static bool is_near_seam(const struct loop_body *body, uint32_t marker, int direction) {
    int64_t beyond = CLAMP((int64_t)marker + direction * (2 * (int64_t)body->length + 4096), 0,
                           (int64_t)body->sequence->length - 1);
    unsigned part = body->sequence->launches[marker]->part;
    return part != (direction < 0 ? 0 : body->sequence->excerpt->parts - 1) &&
           (!in_one_part(body, marker, (uint32_t)beyond) || beyond == 0 ||
            beyond == body->sequence->length - 1);
}

void loop_from_candidate(struct main_loop *loop, const struct kernel_sequence *sequence,
                         const struct loop_candidate *candidate) {
    g_autofree uint32_t *counts = g_new0(uint32_t, sequence->excerpt->hashes->len);
    struct loop_body body = {sequence, candidate, sequence->tokens + candidate->example, candidate->length,
                             counts};
    loop->identity = UINT64_MAX;
    for (uint32_t i = 0; i < body.length; i++) {
        counts[body.tokens[i]]++;
        loop->identity =
            MIN(loop->identity, g_array_index(sequence->excerpt->hashes, uint64_t, body.tokens[i]));
    }
    uint32_t first = outermost_marker(&body, candidate->regular_from, -1);
    uint32_t last = outermost_marker(&body, candidate->regular_until, 1);
    bool has_start = !is_near_seam(&body, first, -1), has_end = !is_near_seam(&body, last, 1);
    uint32_t back = reach_back(&body, first), on = reach_on(&body, last);

    /* Whole steps at both ends leave few choices. Without them, as after --delay, any is possible. */
    uint32_t least = has_end ? body.length - MIN(on, body.length) : 0;
    uint32_t most = has_start ? MIN(back, body.length - 1) : body.length - 1;
    uint32_t lead = candidate->is_loose && has_start ? (back ? most : 0)
                    : least <= most ? choose_lead(&body, least, most, has_start ? most : least)
                                    : choose_lead(&body, 0, body.length - 1, most);
    while (candidate->is_loose && lead && has_start &&
           step_token(&body, lead, 0) != sequence->tokens[first - back])
        lead--;
    if (!candidate->is_loose && lacks_lead(&body, first, lead))
        while (first < last && !has_marker(&body, ++first))
            continue;
    choose_marker(loop, &body, lead);
    set_extent(loop, &body, first - (candidate->is_loose ? back : MIN(lead, first)),
               last + (candidate->is_loose ? on : MIN(body.length - lead, on)));
    loop->first_ns = has_start ? loop->first_ns : INT64_MIN;
    loop->last_ns = has_end ? loop->last_ns : INT64_MAX;
    loop->kind = LOOP_OF_KERNELS;
    loop->launches = body.length;
    loop->count = (uint64_t)(candidate->count / sequence->excerpt->share);
}
