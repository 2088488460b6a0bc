#include "tracer/format/name_parts.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static size_t length_of(struct name_part part) {
    return (size_t)(part.end - part.at);
}

struct name_part name_part_of(const char *text) {
    return (struct name_part){text, text + strlen(text)};
}

bool name_part_equals(struct name_part a, struct name_part b) {
    return length_of(a) == length_of(b) && (a.at == a.end || memcmp(a.at, b.at, length_of(a)) == 0);
}

bool name_part_is(struct name_part part, const char *text) {
    return name_part_equals(part, name_part_of(text));
}

bool name_part_starts_with(struct name_part part, const char *prefix) {
    return length_of(part) >= strlen(prefix) && memcmp(part.at, prefix, strlen(prefix)) == 0;
}

bool name_part_holds(struct name_part part, const char *text) {
    return part.at && memmem(part.at, length_of(part), text, strlen(text));
}

bool name_part_matches(struct name_part part, const char *const *globs) {
    char text[256];
    snprintf(text, sizeof text, "%.*s", NAME_PART_TEXT(part));
    while (*globs && fnmatch(*globs, text, 0) != 0)
        globs++;
    return *globs;
}

static bool is_one_of(char character, const char *set) {
    return character && strchr(set, character);
}

/* The result does not depend on the locale, which in the recorder is the profiled program's. */
static bool is_in_word(char character) {
    return (character >= '0' && character <= '9') ||
           ((character | 0x20) >= 'a' && (character | 0x20) <= 'z') || is_one_of(character, "_#$") ||
           character & 0x80;
}

/* Returns the end of "operator()" or "operator<=" at the start of the part, or else the start itself. */
static const char *skip_operator(struct name_part part) {
    if (*part.at != 'o' || !name_part_starts_with(part, "operator"))
        return part.at;
    struct name_part rest = {part.at + strlen("operator"), part.end};
    if (name_part_starts_with(rest, "()") || name_part_starts_with(rest, "[]"))
        return rest.at + 2;
    static const char *const with_angles[] = {"<=>", "<<=", ">>=", "->", "<<", ">>", "<=", ">=", "<", ">"};
    for (size_t i = 0; i < sizeof with_angles / sizeof *with_angles; i++)
        if (name_part_starts_with(rest, with_angles[i]))
            return rest.at + strlen(with_angles[i]);
    return part.at;
}

/* Returns the first `text` outside all brackets, or the end. Angles count only outside other brackets, and
 * not after one, since an expression such as "(N)<(4)" has them unpaired. */
static const char *find_outside(struct name_part part, const char *text) {
    unsigned brackets = 0, angles = 0;
    for (char previous = '\0'; part.at < part.end;) {
        const char *after_operator = is_in_word(previous) ? part.at : skip_operator(part);
        if (after_operator != part.at) {
            part.at = after_operator;
            previous = '\0';
            continue;
        }
        char character = *part.at;
        if (character == *text && !brackets && !angles && name_part_starts_with(part, text))
            break;
        if (character == '(' || character == '[' || character == '{')
            brackets++;
        else if (brackets)
            brackets -= character == ')' || character == ']' || character == '}';
        else if (character == '<')
            angles += previous != ')';
        else if (character == '>' && angles)
            angles--;
        previous = *part.at++;
    }
    return part.at;
}

bool name_take_piece(struct name_part *rest, const char *separator, struct name_part *piece) {
    if (rest->at == rest->end)
        return false;
    *piece = (struct name_part){rest->at, find_outside(*rest, separator)};
    rest->at = piece->end < rest->end ? piece->end + strlen(separator) : rest->end;
    return true;
}

bool name_take_word(struct name_part *rest, struct name_part *word) {
    while (rest->at < rest->end && !is_in_word(*rest->at) && *rest->at != '-')
        rest->at++;
    if (rest->at == rest->end)
        return false;
    word->at = rest->at++;
    while (rest->at < rest->end && is_in_word(*rest->at))
        rest->at++;
    word->end = rest->at;
    return true;
}

struct name_part name_without_return_type(struct name_part name) {
    static const char *const not_names[] = {"const", "const::*", "const[*&]*", "volatile*", "&", "&&",
                                            "&::*",  "&&::*",    "[[]*",       "<*",        "",  NULL};
    struct name_part rest = name, piece, previous = {0};
    while (name_take_piece(&rest, " ", &piece)) {
        bool is_conversion = length_of(previous) >= strlen("operator") &&
                             name_part_is((struct name_part){previous.end - 8, previous.end}, "operator");
        if (previous.at && !is_conversion && !name_part_matches(piece, not_names))
            name.at = piece.at;
        previous = piece;
    }
    return name;
}

struct name_part scope_identifier(struct name_part scope) {
    const char *end = scope.at < scope.end ? skip_operator(scope) : scope.at;
    while (end < scope.end && !is_one_of(*end, "<([{"))
        end++;
    while (end > scope.at && end[-1] == ' ')
        end--;
    return (struct name_part){scope.at, end};
}

struct name_part scope_template_arguments(struct name_part scope) {
    const char *open = find_outside(scope, "<");
    if (open == scope.end || open > find_outside((struct name_part){scope.at, open}, "("))
        return (struct name_part){scope.end, scope.end};
    return (struct name_part){open + 1, find_outside((struct name_part){open + 1, scope.end}, ">")};
}

/* The demangler writes {lambda(int)#2}. Clang also names lambdas $_1, and its own demangler 'lambda0'. */
unsigned long scope_lambda_number(struct name_part scope) {
    if (name_part_starts_with(scope, "$_"))
        return strtoul(scope.at + 2, NULL, 10) + 1;
    if (name_part_starts_with(scope, "'lambda"))
        return is_one_of(scope.at[7], "0123456789") ? strtoul(scope.at + 7, NULL, 10) + 2 : 1;
    const char *mark =
        name_part_starts_with(scope, "{lambda") ? memrchr(scope.at, '#', length_of(scope)) : NULL;
    return mark ? strtoul(mark + 1, NULL, 10) : 0;
}

char *name_of_function(const char *demangled) {
    char *name = malloc(strlen(demangled) + 1), *end = name;
    if (!name)
        return NULL;
    struct name_part rest = name_without_return_type(name_part_of(demangled));
    bool follows_lambda = false;
    for (struct name_part scope; name_take_piece(&rest, "::", &scope);) {
        struct name_part identifier = scope_identifier(scope);
        bool is_lambda = scope_lambda_number(scope) != 0;
        if (!is_lambda && !follows_lambda && identifier.at < identifier.end)
            end = mempcpy(end == name ? end : mempcpy(end, "::", 2), identifier.at, length_of(identifier));
        follows_lambda = is_lambda;
    }
    *(end == name ? stpcpy(name, demangled) : end) = '\0';
    return name;
}
