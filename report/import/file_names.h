/* Tells from a file's path which process wrote it, as far as the profilers' names do. Any thread. */
#pragma once

#include "report/import/store.h"

/* Tells whether the name is surely like NAME.PID.RANK.txt, and not like run.3.PID.txt. */
bool file_name_has_rank(const char *path);

/* `has_ranks` says that file_name_has_rank() holds for some file of the import. */
struct process_identity file_name_identity(const char *path, bool has_ranks);

/* unitrace's --result-dir names its files metrics_N.csv, and leaves the device out of their text. */
unsigned file_name_device(const char *path);
