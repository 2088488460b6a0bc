#include "report/reduce/idle_rows.h"

static struct place place_from(const struct place_key *key) {
    return (struct place){key->file, (unsigned)key->line, key->function};
}

struct idle_site idle_site_from(const struct idle_site_key *key) {
    return (struct idle_site){(enum idle_cause)key->cause, key->call, place_from(&key->place),
                              place_from(&key->until), (unsigned)key->traits};
}

struct long_gap long_gap_from(const struct long_gap_row *row, uint64_t origin_ns) {
    struct long_gap gap = {
        (int64_t)(row->start_ns - origin_ns), ~row->shortness, row->host, row->pid, row->rank,
        row->site.cause < IDLE_CAUSE_COUNT};
    if (gap.has_cause)
        gap.site = idle_site_from(&row->site);
    gap.site.sums[SITE_IDLE_NS] = row->part_ns;
    gap.site.sums[SITE_ASLEEP_NS] = row->asleep_ns;
    return gap;
}
