/* Fits advice to a kernel, so that it is never told to do what it does already, or cannot do. */
#pragma once

#include "report/diagnosis/facts.h"

/* Advice may have parts such as "{can-narrow: Or use a smaller sub-group.}". A part stays if its condition
 * holds, or with a `!` before the condition, if it does not. advice.c lists the conditions. Parts do not
 * nest. Free the result with g_free(). */
char *advice_fit(const struct facts *facts, const char *advice);

/* Several rules give this. */
#define LOAD_EARLIER                                                                                     \
    "{spills:Remove the spills first. Then issue}{!spills:Issue} loads well before their first use, or " \
    "reuse data "                                                                                        \
    "through registers{!uses-slm: or SLM}."
#define FEWER_BARRIERS \
    "Use fewer barriers: sub-group operations{!tiny-groups:, smaller groups} or double buffering."
