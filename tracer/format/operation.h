/* What a kernel does, as far as its name tells. A framework's kernel is named after a launcher, and the
 * user's lambda or functor is somewhere among its template arguments. The report builds a kernel's label on
 * this, and the recorder needs it to select a kernel by its label. Any thread may call these functions. */
#pragma once

#include "tracer/format/name_parts.h"

/* The word that tells SYCL's wrapper for a range that it has rounded up from the kernel inside it. */
#define OPERATION_ROUNDED "rounded"
/* A label has a word of this length whole, and may have only some parts of a longer one. */
#define OPERATION_WHOLE_WORD_BYTES 16

/* oneDPL spells some kernels' symbols out as template arguments, "(char)95, (char)90, ...". For such a name
 * this returns the name that is spelled, which the other functions should be given, to be freed with free().
 * For any other it returns NULL. */
char *operation_spelled_name(const char *name);

/* Returns a short name for a kernel's demangled name, such as "Stream::triad{#1}", "MulFunctor" or
 * "merge_sort(main{#2})". Several kernels may share it. Free it with free(). Returns NULL if there is no
 * memory. */
char *operation_name(const char *name);

/* Returns the part of the name that operation_name() speaks of, with its template arguments. */
struct name_part operation_part(const char *name);

/* Returns the name without SYCL's wrapper for a rounded range. */
struct name_part operation_unrounded(const char *name);
