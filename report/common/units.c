#include "report/common/units.h"

#include "tracer/format/result.h"

#include <glib.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

struct formatted format_fixed(double value, int decimals) {
    struct formatted result = {"-"};
    char format[8];
    snprintf(format, sizeof format, "%%.%d%c", CLAMP(decimals, 0, 9), fabs(value) < 1e18 ? 'f' : 'e');
    if (isfinite(value))
        g_ascii_formatd(result.text, sizeof result.text, format, value);
    return result;
}

/* `units` grow by thousands and end with NULL; the first has no fractions. */
static struct formatted format_scaled(double value, const char *const *units, int decimals_from_100) {
    if (!isfinite(value))
        return (struct formatted){"-"};
    size_t unit = 0;
    for (; fabs(value) >= 999.5 && units[unit + 1]; unit++)
        value /= 1000;
    int decimals = fabs(value) >= 99.95 ? decimals_from_100 : fabs(value) >= 9.995 ? 1 : 2;
    struct formatted result = format_fixed(value, unit ? decimals : 0);
    g_strlcat(result.text, units[unit], sizeof result.text);
    return result;
}

struct formatted format_ns(double time_ns) {
    return format_scaled(time_ns, (const char *const[]){" ns", " us", " ms", " s", NULL}, 1);
}

struct formatted format_bytes(double size_bytes) {
    return format_scaled(size_bytes, (const char *const[]){" B", " kB", " MB", " GB", " TB", " PB", NULL}, 0);
}

struct formatted format_count(uint64_t count) {
    struct formatted result;
    char digits[24], *at = result.text;
    int length = snprintf(digits, sizeof digits, "%" PRIu64, count);
    for (int i = 0; i < length; i++) {
        if (i && (length - i) % 3 == 0)
            *at++ = ',';
        *at++ = digits[i];
    }
    *at = '\0';
    return result;
}

struct formatted format_real(double value) {
    if (value == 0 || (value >= 99.95 && value < 1e18))
        return format_count((uint64_t)llround(value));
    if (value > 0 && value < 0.005)
        return (struct formatted){"<0.01"};
    return format_fixed(value, fabs(value) >= 9.995 ? 1 : 2);
}

struct formatted format_result(uint64_t result) {
    const char *name = trace_result_name(result);
    struct formatted formatted;
    if (name) {
        name += strlen(g_str_has_prefix(name, "ZE_RESULT_ERROR_") ? "ZE_RESULT_ERROR_" : "ZE_RESULT_");
        g_strlcpy(formatted.text, name, sizeof formatted.text);
    } else {
        snprintf(formatted.text, sizeof formatted.text, "0x%" PRIx64, result);
    }
    return formatted;
}
