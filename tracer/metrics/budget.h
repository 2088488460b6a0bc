/* The time that counters make the program wait, as measured. By default all of it together stays under 1% of
 * the run plus 100 ms. There is one budget for the process, and any thread may call these functions. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

/* A recent mean of what something costs. All zero: it has not been measured. */
struct cost_estimate {
    _Atomic uint64_t ns;
};

void cost_estimate_update(struct cost_estimate *estimate, uint64_t cost_ns);

/* Begins a new budget: when the recording starts, and in the child of a fork. */
void budget_start(void);

/* What may still be spent. It is negative after an expense that was dearer than its price. */
int64_t budget_left_ns(void);

/* Notes that the calling thread has waited, both in the budget and in the trace. */
void budget_spend(uint64_t start_ns, uint64_t duration_ns);

/* The same for the wait while the driver loads its metrics libraries. That happens once, and no choice of
 * ours makes it shorter, so only its first part counts against the queries that follow. */
void budget_spend_on_start(uint64_t start_ns, uint64_t duration_ns);
