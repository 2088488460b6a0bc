/* A process has a bucket for each kernel, size and range, so a program that numbers its ranges, or changes
 * its sizes in every step, would need memory for every step. In such a file, ranges that differ only in a
 * number share their buckets, and so do sizes that are nearly the same. The launches and the time of each
 * single range and size are still counted. Only the thread that scans the process calls these functions. */
#pragma once

#include "report/scan/card_group.h"

/* It leaves `process->pooling` NULL for a file that needs none. */
void pooling_init(struct process_scan *process);

/* Each returns what stands for its argument in a bucket's key. */
const struct range_path *pooling_range(struct pooling *pooling, const struct range_path *range);
const struct recorded_shape *pooling_shape(const struct pooling *pooling, const struct recorded_shape *shape);

/* Counts commands of a bucket under their own range and shape. `timed_ns` is the time of the `timed` ones. */
void pooling_count(struct launch_bucket *bucket, const struct range_path *range,
                   const struct recorded_shape *shape, struct pooled_counts counts);

/* Adds the counts to the reduction. The buckets must have their final counts. */
void pooling_fold(struct process_scan *process);
void pooling_clear(struct process_scan *process);
