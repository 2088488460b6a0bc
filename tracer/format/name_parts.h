/* The structure of a demangled C++ name: its scopes, template arguments and words. Any text is accepted, also
 * one that was cut short. Any thread may call these functions. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* A part of a name. It is not terminated. */
struct name_part {
    const char *at, *end;
};

/* These are the two arguments that "%.*s" takes. */
#define NAME_PART_TEXT(part) (int)((part).end - (part).at), (part).at ? (part).at : ""

struct name_part name_part_of(const char *text);
bool name_part_is(struct name_part part, const char *text);
bool name_part_equals(struct name_part a, struct name_part b);
bool name_part_starts_with(struct name_part part, const char *prefix);
bool name_part_holds(struct name_part part, const char *text);

/* Returns whether the part matches one of the shell patterns, whose list ends with NULL. */
bool name_part_matches(struct name_part part, const char *const *globs);

/* Takes the next piece off `rest`, up to a separator outside all brackets. "::" separates scopes, and ", "
 * template arguments. Returns false at the end. */
bool name_take_piece(struct name_part *rest, const char *separator, struct name_part *piece);

/* Takes the next identifier, number or lambda's "#2" off `rest`. Returns false at the end. */
bool name_take_word(struct name_part *rest, struct name_part *word);

struct name_part name_without_return_type(struct name_part name);

/* Of the scope "run<float, 4>(int) const", these return "run" and "float, 4". */
struct name_part scope_identifier(struct name_part scope);
struct name_part scope_template_arguments(struct name_part scope);

/* Returns the number of a lambda within its function, from 1, or 0 if the scope is no lambda. */
unsigned long scope_lambda_number(struct name_part scope);

/* Returns a function's name without its return type, template arguments and parameters, such as
 * "Model::step". A lambda gets the name of the function that it is written in. Free the result with free().
 * Returns NULL if there is no memory. */
char *name_of_function(const char *demangled);
