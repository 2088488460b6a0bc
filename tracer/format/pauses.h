/* What the recorder and the reader must agree on about a pause between two calls of a thread. */
#pragma once

/* A sleep for a set time is the program's own doing. From this length on, it stands for waiting for input. */
#define TRACE_CHOSEN_SLEEP_MAX_NS 20000000u

/* This bit of a span's flags says that the pause was long only because others had the processor. */
#define TRACE_SPAN_AFTER_PREEMPTION 8u
