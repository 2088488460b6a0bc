#include "report/diff/copies.h"

#include "report/diff/totals.h"

static const struct transfer *find_transfer(const struct analysis *analysis, const struct transfer *like) {
    EACH (struct transfer, transfer, analysis->transfers) {
        if (g_str_equal(transfer->kind, like->kind) && transfer->pageable == like->pageable)
            return transfer;
    }
    return NULL;
}

static void add_transfer(struct diff *diff, const struct transfer *like, struct run_total *total) {
    struct pass_launches launches;
    pass_launches_init(&launches, diff->runs);
    for (enum diff_side side = BEFORE; side < SIDE_COUNT; side++) {
        for (unsigned i = 0; i < launches.pass_counts[side]; i++) {
            const struct transfer *transfer = find_transfer(diff->runs[side]->each->pdata[i], like);
            if (transfer)
                g_array_append_vals(launches.parts, &(struct timed_part){&transfer->stats, NULL, side, i}, 1);
        }
    }
    pass_launches_measure(&launches, FALSE_ALARM_RISK / MAX(diff->after->transfers->len, 1));
    struct transfer_diff entry = {find_transfer(diff->before, like),
                                  find_transfer(diff->after, like),
                                  like,
                                  {launches.launches[BEFORE], launches.launches[AFTER]},
                                  durations_judge(&launches.durations, NULL)};
    change_mark_presence(&entry.time, entry.launches[BEFORE], entry.launches[AFTER]);
    run_total_add_time(total, &launches);
    if (launches.parts->len)
        g_ptr_array_add(diff->transfers, g_memdup2(&entry, sizeof entry));
    pass_launches_clear(&launches);
}

void copies_compare(struct diff *diff) {
    struct run_total total;
    run_total_init(&total, diff->runs);
    EACH (struct transfer, after, diff->after->transfers)
        add_transfer(diff, after, &total);
    EACH (struct transfer, before, diff->before->transfers)
        if (!find_transfer(diff->after, before))
            add_transfer(diff, before, &total);
    diff->copies_total_ns = run_total_finish(&total, true);
}
