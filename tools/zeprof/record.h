/* The short form of `zeprof record`. */
#pragma once

/* zeprof [OPTION...] -- PROGRAM: records, then prints the report. Returns the exit status. */
int record_and_report(int argc, char **argv);
