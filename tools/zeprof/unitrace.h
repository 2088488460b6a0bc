/* Helps people whose fingers still type unitrace's flags. */
#pragma once

#include <stdbool.h>

/* Names the replacement of each such flag among the options in argv, and returns whether there was one. */
bool unitrace_explain_flags(int argc, char **argv);
