#include "tracer/session/parse.h"

#include <stddef.h>
#include <string.h>
#include <strings.h>

struct unit {
    const char *name;
    uint64_t scale;
};

/* In the order of enum trace_feature. */
static const char *const feature_names[] = {"timing", "query",  "stream", "stalls", "telemetry",
                                            "api",    "memory", "stacks", "sites",  "mpi"};
enum {
    FEATURE_COUNT = sizeof feature_names / sizeof *feature_names
};

static bool is_digit(char character) {
    return character >= '0' && character <= '9';
}

/* strtoull() would also take spaces and a minus sign, and strtod() follows the program's locale. */
static bool take_number(const char **text, uint64_t *number) {
    if (!is_digit(**text))
        return false;
    for (*number = 0; is_digit(**text); ++*text)
        if (__builtin_mul_overflow(*number, 10, number) ||
            __builtin_add_overflow(*number, **text - '0', number))
            return false;
    return true;
}

static bool parse_scaled(const char *text, const struct unit *units, uint64_t *result) {
    uint64_t whole = 0, fraction = 0, divisor = 1;
    if (!(text[0] == '.' && is_digit(text[1])) && !take_number(&text, &whole))
        return false;
    if (text[0] == '.' && is_digit(text[1])) {
        for (text++; is_digit(*text); text++) {
            if (divisor < 1000000000000000000u) {
                fraction = fraction * 10 + (uint64_t)(*text - '0');
                divisor *= 10;
            }
        }
    }
    for (; units->name; units++) {
        if (strcasecmp(text, units->name) != 0)
            continue;
        __uint128_t value =
            (__uint128_t)whole * units->scale + (__uint128_t)fraction * units->scale / divisor;
        if (value > INT64_MAX)
            return false;
        *result = (uint64_t)value;
        return true;
    }
    return false;
}

bool parse_count(const char *text, uint64_t *count) {
    uint64_t number;
    if (!take_number(&text, &number) || *text)
        return false;
    *count = number;
    return true;
}

bool parse_time_ns(const char *text, uint64_t *time_ns) {
    static const struct unit units[] = {
        {"ns", 1},          {"us", 1000},         {"µs", 1000},         {"ms", 1000000}, {"s", 1000000000},
        {"m", 60000000000}, {"min", 60000000000}, {"h", 3600000000000}, {NULL},
    };
    return parse_scaled(strcmp(text, "0") == 0 ? "0s" : text, units, time_ns);
}

bool parse_size_bytes(const char *text, uint64_t *size_bytes) {
    static const struct unit units[] = {
        {"", 1},          {"B", 1},          {"K", 1 << 10},     {"KB", 1 << 10},     {"KiB", 1 << 10},
        {"M", 1 << 20},   {"MB", 1 << 20},   {"MiB", 1 << 20},   {"G", 1 << 30},      {"GB", 1 << 30},
        {"GiB", 1 << 30}, {"T", 1ull << 40}, {"TB", 1ull << 40}, {"TiB", 1ull << 40}, {NULL},
    };
    return parse_scaled(text, units, size_bytes);
}

bool parse_flag(const char *text, bool *flag) {
    static const char *const words[] = {"0", "1", "false", "true", "no", "yes", "off", "on"};
    for (size_t i = 0; i < sizeof words / sizeof *words; i++) {
        if (strcasecmp(text, words[i]) == 0) {
            *flag = i % 2;
            return true;
        }
    }
    return false;
}

static unsigned features_named(const char *name, size_t length) {
    if (length == 3 && strncmp(name, "all", length) == 0)
        return (1u << FEATURE_COUNT) - 1;
    for (unsigned i = 0; i < FEATURE_COUNT; i++)
        if (strlen(feature_names[i]) == length && strncmp(name, feature_names[i], length) == 0)
            return 1u << i;
    return 0;
}

bool parse_features(const char *text, unsigned *features) {
    unsigned result = *text == '+' || *text == '-' ? *features : 0;
    do {
        text += strspn(text, " ");
        bool remove = *text == '-';
        text += remove || *text == '+';
        size_t length = strcspn(text, ",");
        unsigned named = features_named(text, length);
        if (!named)
            return false;
        result = remove ? result & ~named : result | named;
        text += length;
    } while (*text++);
    *features = result;
    return true;
}

bool parse_ranks(const char *text, uint64_t rank, bool *listed) {
    bool found = false;
    do {
        uint64_t first, last;
        text += strspn(text, " ");
        if (!take_number(&text, &first))
            return false;
        last = first;
        if (*text == '-' && (text++, !take_number(&text, &last) || last < first))
            return false;
        if (*text && *text != ',')
            return false;
        found |= first <= rank && rank <= last;
    } while (*text++);
    *listed = found;
    return true;
}

const char *feature_name(unsigned feature) {
    return feature && feature < 1u << FEATURE_COUNT ? feature_names[__builtin_ctz(feature)] : NULL;
}
