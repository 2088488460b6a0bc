#include "report/import/xves.h"

#include "tracer/format/metric_names.h"

#include <math.h>

static double known_value(const struct row_of_table *row, enum known_metric metric) {
    for (size_t i = 0; i < row->layout->column_count; i++)
        if (known_metric_has_name(metric, row->layout->columns[i].name))
            return row->values[i];
    return NAN;
}

/* A pipe's utilisation is its count over clocks and XVEs. Slice clocks mark PVC, and ALU2 marks Xe2. */
unsigned xves_of_row(const struct row_of_table *row) {
    double percent = known_value(row, KNOWN_ALU1_PERCENT);
    if (!(percent >= 1))
        return 0;
    double clocks = known_value(row, KNOWN_SLICE_CLOCKS);
    if (isnan(clocks) && !isnan(known_value(row, KNOWN_ALU2_SLOTS)))
        clocks = row->of[ROLE_CLOCKS];
    double cores = 100 * known_value(row, KNOWN_ALU1_SLOTS) / (percent * clocks) / WIDE_XVES_PER_CORE;
    bool is_exact = cores >= 1 && cores <= 1024 && fabs(cores - round(cores)) < 0.005 * cores;
    return is_exact ? (unsigned)round(cores) * WIDE_XVES_PER_CORE : 0;
}
