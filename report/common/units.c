#include "report/common/units.h"

#include <glib.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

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
    static const struct {
        uint64_t code;
        struct formatted name;
    } names[] = {{0x00000001, {"NOT_READY"}},
                 {0x70000001, {"DEVICE_LOST"}},
                 {0x70000002, {"OUT_OF_HOST_MEMORY"}},
                 {0x70000003, {"OUT_OF_DEVICE_MEMORY"}},
                 {0x70000004, {"MODULE_BUILD_FAILURE"}},
                 {0x70000005, {"MODULE_LINK_FAILURE"}},
                 {0x70010000, {"INSUFFICIENT_PERMISSIONS"}},
                 {0x70010001, {"NOT_AVAILABLE"}},
                 {0x70020000, {"DEPENDENCY_UNAVAILABLE"}},
                 {0x78000001, {"UNINITIALIZED"}},
                 {0x78000002, {"UNSUPPORTED_VERSION"}},
                 {0x78000003, {"UNSUPPORTED_FEATURE"}},
                 {0x78000004, {"INVALID_ARGUMENT"}},
                 {0x78000005, {"INVALID_NULL_HANDLE"}},
                 {0x78000006, {"HANDLE_OBJECT_IN_USE"}},
                 {0x78000007, {"INVALID_NULL_POINTER"}},
                 {0x78000008, {"INVALID_SIZE"}},
                 {0x78000009, {"UNSUPPORTED_SIZE"}},
                 {0x7800000a, {"UNSUPPORTED_ALIGNMENT"}},
                 {0x7800000b, {"INVALID_SYNCHRONIZATION_OBJECT"}},
                 {0x7800000c, {"INVALID_ENUMERATION"}},
                 {0x78000011, {"INVALID_KERNEL_NAME"}},
                 {0x78000013, {"INVALID_GROUP_SIZE_DIMENSION"}},
                 {0x7ffffffe, {"UNKNOWN"}}};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        if (names[i].code == result)
            return names[i].name;
    struct formatted unnamed;
    snprintf(unnamed.text, sizeof unnamed.text, "0x%" PRIx64, result);
    return unnamed;
}
