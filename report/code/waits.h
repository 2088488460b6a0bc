/* Which instructions each instruction waits for. The compiler states every wait in the code. An instruction
 * that completes out of order, such as a load, sets a token for others to wait on. One that completes in
 * order is named by its distance back in its pipe. One thread. */
#pragma once

#include "report/code/flow.h"

#define WAITS_MAX 32

enum wait_reason {
    WAIT_RESULT,
    WAIT_SOURCES, /* It would overwrite a register that the producer has yet to read. */
    WAIT_TOKEN,   /* It sets a token that the producer still holds. */
    WAIT_DISTANCE,
};

struct awaited {
    uint32_t instruction;
    uint8_t reason;
    bool is_over; /* An earlier instruction has waited for the same, so this wait takes no time. */
};

struct waits;

/* The flow must outlive the result. */
struct waits *waits_analyse(const struct flow *flow);
void waits_free(struct waits *waits);

/* Each fills `found` with the possible producers, over any path of the thread, and returns their number. */
unsigned waits_by_token(const struct waits *waits, uint32_t instruction, struct awaited found[WAITS_MAX]);
unsigned waits_by_distance(const struct waits *waits, uint32_t instruction, struct awaited found[WAITS_MAX]);

/* The compiler may give a token to another instruction before the wait that it wrote for the first. The
 * thread then waits for the later holder, with which it shares no register. For such a holder, this returns
 * the earlier one whose register the waiter needs. Otherwise it returns FLOW_NONE. */
uint32_t waits_earlier_holder(const struct waits *waits, uint32_t instruction, const struct awaited *holder);
