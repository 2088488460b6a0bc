#include "tracer/format/body.h"

#include "tracer/format/libraries.h"
#include "tracer/format/name_parts.h"

#include <stdlib.h>
#include <string.h>

/* Returns the function or class that a mangled call operator belongs to, with its length: "4step" of
 * "_ZZN3app4stepEvENKUliE_clEi". */
static struct name_part mangled_owner(const char *linkage_name) {
    const char *at = linkage_name + strspn(linkage_name, "_ZNKL");
    struct name_part owner = {at, at};
    for (char *letters; *at >= '1' && *at <= '9'; at = owner.end) {
        size_t length = strtoul(at, &letters, 10);
        if (length > strlen(letters))
            break;
        owner = (struct name_part){at, letters + length};
    }
    return owner;
}

/* A launcher of the user's own, such as forall(n, body), is a template with the body's type among its
 * arguments. Its lambda would be the place of every kernel. */
static bool launches(const struct body_function *outer, const struct body_function *inner) {
    struct name_part launcher = mangled_owner(outer->linkage_name),
                     owner = mangled_owner(inner->linkage_name);
    return owner.at != owner.end && *launcher.end == 'I' && !name_part_equals(launcher, owner) &&
           memmem(launcher.end, strlen(launcher.end), owner.at, (size_t)(owner.end - owner.at));
}

void body_search_add(struct body_search *search, const struct body_function *function) {
    bool is_kernel = !search->has_begun, is_call_operator = strncmp(function->name, "operator()", 10) == 0;
    search->has_begun = true;
    if (search->is_final || !(is_kernel || is_call_operator) || !function->line || !*function->file ||
        library_has_source(function->file) ||
        (search->is_call_operator && !launches(&search->body, function)))
        return;
    search->body = *function;
    search->is_call_operator = is_call_operator;
    search->is_final = is_kernel && !is_call_operator && strncmp(function->name, "_ZTS", 4) != 0;
}
