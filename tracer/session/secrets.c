#include "tracer/session/secrets.h"

#include <stdbool.h>
#include <string.h>

#define MASK "***"
#define PART_MAX_BYTES 64
#define COUNT_MAX_DIGITS 7

/* What a name says of its value. */
enum secrecy {
    SECRECY_NONE,
    SECRECY_UNLESS_NUMBER, /* --max-tokens 100 and --key-size 64, but also --api-keys and --token-value */
    SECRECY_CERTAIN,
};

struct text {
    const char *start, *end;
};

/* The program's locale must not matter, so these know only ASCII. */
static bool is_upper(char c) {
    return c >= 'A' && c <= 'Z';
}

static bool is_letter(char c) {
    return is_upper(c) || (c >= 'a' && c <= 'z');
}

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

/* A NUL, which ends a word, is in every set. */
static bool is_in(char c, const char *set) {
    return strchr(set, c);
}

static bool is_in_name(char c) {
    return is_letter(c) || is_digit(c) || (c && is_in(c, "-_."));
}

static const char *skip_until(const char *at, const char *end, const char *set) {
    while (at < end && !is_in(*at, set))
        at++;
    return at;
}

static const char *skip_while(const char *at, const char *end, const char *set) {
    while (at < end && *at && is_in(*at, set))
        at++;
    return at;
}

/* `list` has a space before and after each entry. An entry with * in front matches the end of a part. */
static bool is_listed(const char *part, const char *list) {
    size_t length = strlen(part);
    for (const char *entry = list + 1; *entry; entry = strchr(entry, ' ') + 1) {
        bool is_suffix = *entry == '*';
        size_t entry_length = strcspn(entry += is_suffix, " ");
        if ((is_suffix ? length >= entry_length : length == entry_length) &&
            memcmp(part + length - entry_length, entry, entry_length) == 0)
            return true;
    }
    return false;
}

/* Takes the next run of letters off `name`, in lower case. A capital after a small letter starts a new one.
 */
static bool take_part(struct text *name, char part[PART_MAX_BYTES]) {
    while (name->start < name->end && !is_letter(*name->start))
        name->start++;
    size_t length = 0;
    for (const char *at = name->start; at < name->end && is_letter(*at) && length + 1 < PART_MAX_BYTES;
         at++) {
        if (length && is_upper(*at) && !is_upper(at[-1]))
            break;
        part[length++] = (char)(*at | 0x20);
    }
    name->start += length;
    part[length] = '\0';
    return length;
}

static enum secrecy secrecy_of(struct text name) {
    static const char secrets[] =
        " key *apikey *accesskey *authkey *privatekey *secretkey *licensekey *appkey "
        "*masterkey *token *secret *password *passwd *passphrase *passcode pass pwd "
        "pw credential creds auth authorization bearer ";
    enum secrecy secrecy = SECRECY_NONE;
    for (char part[PART_MAX_BYTES]; take_part(&name, part);) {
        bool is_secret = is_listed(part, secrets), is_plural = false;
        size_t last = strlen(part) - 1;
        if (!is_secret && part[last] == 's') {
            part[last] = '\0';
            is_plural = is_listed(part, secrets);
        }
        if (is_secret)
            secrecy = SECRECY_CERTAIN;
        else if (is_listed(part, " file path dir ")) /* only says where the secret is */
            secrecy = SECRECY_NONE;
        else if (is_plural || secrecy)
            secrecy = SECRECY_UNLESS_NUMBER;
    }
    return secrecy;
}

static bool is_small_number(struct text value) {
    return skip_while(value.start, value.end, "0123456789.") == value.end &&
           value.end - value.start <= COUNT_MAX_DIGITS;
}

/* A value inside a longer word, such as a shell command, a URL's query or JSON. */
static struct text inner_value(const char *at, const char *end, const char *stops) {
    if (at == end || !*at || !is_in(*at, "\"'"))
        return (struct text){at, skip_until(at, end, stops)};
    const char *stop = ++at;
    while (stop < end && *stop && *stop != at[-1])
        stop += *stop == '\\' && stop + 1 < end && stop[1] ? 2 : 1;
    return (struct text){at, stop};
}

/* The value that belongs to `name`, which may be empty. `before` is the character in front of the name. */
static struct text value_of(struct text name, char before, const char *end) {
    const char *at = name.end;
    struct text none = {at, at};
    bool is_quoted = at < end && *at && is_in(*at, "\"'");
    if ((at += is_quoted) >= end)
        return none;
    if (*name.start == '-' && !is_quoted && is_in(*at, " \t")) {
        struct text value = *at ? inner_value(skip_while(at, end, " \t"), end, " \t\n")
                                : (struct text){at + 1, skip_until(at + 1, end, "")};
        size_t length = (size_t)(value.end - value.start);
        bool is_option = length >= 2 && *value.start == '-' && (length == 2 || value.start[1] == '-');
        return is_option ? none : value;
    }
    at = skip_while(at, end, " ");
    if (at == end || (*at != '=' && *at != ':') || (end - at > 2 && memcmp(at, "://", 3) == 0))
        return none;
    if (!before && !is_quoted) /* --password=two words */
        return (struct text){skip_while(at + 1, end, " "), skip_until(at + 1, end, "")};
    const char *stops = is_quoted ? ",}" : *at == ':' ? "\"'\n" : is_in(before, "?&") ? "&# \"'" : " \t\n";
    return inner_value(skip_while(at + 1, end, " "), end, stops);
}

/* Of scheme://user:password@host. A user without a password is a token, as in https://TOKEN@host. */
static struct text password_in_url(const char *start, const char *end) {
    struct text none = {start, start};
    const char *stop = skip_until(start, end, " \t\n"), *host_end = skip_until(start, stop, "/?#");
    const char *colon = memchr(start, ':', (size_t)(host_end - start));
    const char *sign = memrchr(start, '@', (size_t)(host_end - start));
    /* People do not always escape a slash in a password. A number after the colon is a port. */
    if (!sign && colon && *start != '[' && !is_small_number((struct text){colon + 1, host_end}))
        sign = memchr(host_end, '@', (size_t)(stop - host_end));
    return !sign ? none : (struct text){colon && colon < sign ? colon + 1 : start, sign};
}

/* The first secret at or after `at`; an empty one at the end if there is none. */
static struct text find_secret(const char *start, const char *at, const char *end) {
    while (at < end) {
        struct text name = {at, at}, secret = {at, at};
        while (name.end < end && is_in_name(*name.end))
            name.end++;
        enum secrecy secrecy = secrecy_of(name);
        if (secrecy)
            secret = value_of(name, at == start ? '\0' : at[-1], end);
        else if (end - at > 3 && memcmp(at, "://", 3) == 0)
            secret = password_in_url(at + 3, end);
        if (secret.start < secret.end && !(secrecy == SECRECY_UNLESS_NUMBER && is_small_number(secret)))
            return secret;
        at = name.end > at ? name.end : at + 1;
    }
    return (struct text){end, end};
}

static char *append(char *out, const char *out_end, const char *text, size_t length) {
    for (size_t i = 0; i < length && out < out_end; i++)
        *out++ = (char)(text[i] ? text[i] : ' ');
    return out;
}

void secrets_mask(const char *words, size_t words_bytes, char *line, size_t line_bytes) {
    const char *end = words + words_bytes, *line_end = line + line_bytes - 1;
    for (const char *at = words; at < end;) {
        struct text secret = find_secret(words, at, end);
        line = append(line, line_end, at, (size_t)(secret.start - at));
        if (secret.start < secret.end)
            line = append(line, line_end, MASK, strlen(MASK));
        at = secret.end;
    }
    *line = '\0';
}
