/* Numbers with their units, as people read them. Any thread may call these. */
#pragma once

#include <stdint.h>

/* Returned by value, so it needs no freeing: printf("%s", format_ns(time_ns).text). NaN is "-". */
struct formatted {
    char text[40];
};

struct formatted format_ns(double time_ns);       /* "4.25 ms", "127.6 ms", "0 ns" */
struct formatted format_bytes(double size_bytes); /* "111 MB", in powers of 1000 */
struct formatted format_count(uint64_t count);    /* "1,738,156" */
struct formatted format_real(double value);       /* "0.03", "4.25", "189", "12,088" */
struct formatted format_fixed(double value, int decimals);
struct formatted format_result(uint64_t result); /* a ze_result_t: "NOT_READY", "0x7800001f" */
