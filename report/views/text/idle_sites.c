/* The tables of --by site. */
#include "report/model/idle_sites.h"
#include "report/views/text/parts.h"

#define GAPS_SHOWN_MAX 5

static void add_site_cells(struct table *table, const struct idle_site *site) {
    g_autofree char *where = idle_site_where(site);
    table_add(table, "%s", idle_site_activity(site));
    table_add(table, "%s", where ? where : "-");
    table_add(table, "%s", site->call && site->cause != IDLE_OUTSIDE ? site->call : "-");
}

static void print_sites(FILE *out, const struct analysis *analysis, unsigned top) {
    double all_ns = 0, rest_ns = 0;
    EACH (const struct idle_site, site, analysis->idle_sites)
        all_ns += (double)site->sums[SITE_IDLE_NS];
    struct table *table =
        table_new((const char *const[]){"IDLE", "%", "GAPS", "MEAN", "<CAUSE", "<?WHERE", "<?CALL", NULL});
    unsigned count = 0;
    EACH (const struct idle_site, site, analysis->idle_sites) {
        double idle_ns = (double)site->sums[SITE_IDLE_NS];
        if (count++ >= top) {
            rest_ns += idle_ns;
            continue;
        }
        table_add(table, "%s", format_ns(idle_ns).text);
        table_add(table, "%.1f", 100 * idle_ns / all_ns);
        table_add(table, "%s", format_count(site->sums[SITE_GAPS]).text);
        table_add(table, "%s", format_ns(idle_ns / (double)site->sums[SITE_GAPS]).text);
        add_site_cells(table, site);
    }
    if (count > top) {
        table_add(table, "%s", format_ns(rest_ns).text);
        table_add(table, "%.1f", 100 * rest_ns / all_ns);
        table_add(table, "%s", "");
        table_add(table, "%s", "");
        table_add(table, "%s more (--top 0)", format_count(count - top).text);
        table_end_row(table);
    }
    table_print(table, out, 0);
}

static void print_longest_gaps(FILE *out, const struct analysis *analysis) {
    struct table *table = table_new(
        (const char *const[]){"LONGEST GAP", "AT", "?PROCESS", "<?MOSTLY", "<?WHERE", "<?CALL", NULL});
    for (unsigned i = 0; i < MIN(analysis->longest_gaps->len, GAPS_SHOWN_MAX); i++) {
        const struct long_gap *gap = analysis->longest_gaps->pdata[i];
        table_add(table, "%s", format_ns((double)gap->duration_ns).text);
        table_add(table, "%s", format_ns((double)gap->start_ns).text);
        if (analysis->processes->len == 1)
            table_add(table, "-");
        else
            table_add(table, "%s %" PRIu64, gap->rank == TRACE_UNKNOWN ? "pid" : "rank",
                      gap->rank == TRACE_UNKNOWN ? gap->pid : gap->rank);
        if (gap->has_cause)
            add_site_cells(table, &gap->site);
        table_end_row(table);
    }
    table_print(table, out, 0);
}

static const char *why_no_places(const struct analysis *analysis) {
    if (!usage_knows_gaps(&analysis->summary))
        return "The trace does not say when all commands ran, so its gaps are not known.";
    if (!analysis->longest_gaps->len && !analysis->idle_sites->len)
        return analysis->summary.busy_ns < analysis->summary.span_ns && traces_have_summary(analysis->traces)
                   ? "This summary has no sites. Merge its traces again to have them."
                   : "No process left the GPU idle between its commands.";
    EACH (const struct idle_site, site, analysis->idle_sites)
        if (place_is_known(&site->place))
            return site->place.file
                       ? NULL
                       : "Lines need a program that was compiled with -g, and is still where it ran.";
    return analysis->features & TRACE_FEATURE_SITES ? "No call stack reaches the program's own code."
                                                    : "The trace has no call stacks for its gaps. A "
                                                      "recording has them unless --collect leaves out sites.";
}

void print_idle_sites(FILE *out, const struct analysis *analysis, unsigned top) {
    if (analysis->idle_sites->len) {
        print_sites(out, analysis, top);
        fputc('\n', out);
    }
    if (analysis->longest_gaps->len)
        print_longest_gaps(out, analysis);
    const char *why = why_no_places(analysis);
    if (why && analysis->longest_gaps->len)
        fputc('\n', out);
    if (why)
        print_wrapped(out, "", 0, why);
}
