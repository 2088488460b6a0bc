#include "tracer/format/operation.h"

#include "tracer/format/demangle.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NESTING_MAX 16
#define LAMBDAS_MAX 4
#define PLAIN_NAME_MAX_BYTES 40

/* The kernels of these namespaces only launch other code. */
static const char *const launching_namespaces[] = {"sycl",  "cl",   "oneapi", "std",  "__gnu_cxx",  "Kokkos",
                                                   "desul", "RAJA", "camp",   "dpct", "syclcompat", NULL};

/* A user's type among the arguments of these templates is data or a tag, and no operation. */
static const char *const data_templates[] = {"View",
                                             "*_view",
                                             "*accessor",
                                             "buffer",
                                             "*tuple",
                                             "pair",
                                             "vec",
                                             "marray",
                                             "array",
                                             "vector",
                                             "*iterator*",
                                             "*_ptr",
                                             "*allocator",
                                             "properties",
                                             "Device",
                                             "*Policy",
                                             "Sum",
                                             "Min*",
                                             "Max*",
                                             "reduction_impl*",
                                             "ViewFill",
                                             "ViewCopy",
                                             "ViewValueFunctor",
                                             "plus",
                                             "minus",
                                             "less",
                                             "greater",
                                             "multiplies",
                                             "*storage*",
                                             "*_value",
                                             "__brick_fill*",
                                             NULL};

/* PyTorch's kernels for whole families of operations, and the names that its operations have. */
static const char *const torch_launchers[] = {"*Elementwise*",
                                              "ReduceKernel*",
                                              "ReduceOp",
                                              "?UnaryFunctor",
                                              "BinaryFunctor",
                                              "Legacy*",
                                              "func_wrapper*",
                                              "MultiTensorApply*",
                                              "*LoopFunctor",
                                              "*Opmath*",
                                              NULL};
static const char *const torch_operations[] = {
    "*[Ff]unctor*",  "*Func", "*Func[0-9]", "*Op",        "*Ops",    "*_op", "*Fn",
    "func_wrapper*", "plus",  "minus",      "multiplies", "divides", NULL};

/* What a name's scopes amount to. */
struct outline {
    struct name_part whole;
    struct name_part first;       /* This is the outermost scope's identifier. */
    struct name_part owner, name; /* These are the last two scopes that are not lambdas or their operators. */
    unsigned long lambdas[LAMBDAS_MAX];
    unsigned lambda_count;
};

static struct outline outline_of(struct name_part name) {
    struct outline outline = {name_without_return_type(name)};
    bool follows_lambda = false;
    for (struct name_part rest = outline.whole, scope; name_take_piece(&rest, "::", &scope);) {
        unsigned long number = scope_lambda_number(scope);
        if (number && outline.lambda_count < LAMBDAS_MAX)
            outline.lambdas[outline.lambda_count++] = number;
        struct name_part identifier = scope_identifier(scope);
        bool is_skipped = number || identifier.at == identifier.end ||
                          name_part_is(identifier, "operator()") ||
                          (follows_lambda && name_part_starts_with(identifier, "operator"));
        follows_lambda = number;
        if (is_skipped)
            continue;
        outline.first = outline.first.at ? outline.first : identifier;
        outline.owner = outline.name;
        outline.name = scope;
        outline.lambda_count = 0;
    }
    return outline;
}

/* Walks the template arguments of all scopes of a name. */
struct argument_walk {
    struct name_part scopes, arguments;
    bool skips_data;
};

static bool take_argument(struct argument_walk *walk, struct name_part *argument) {
    for (struct name_part scope; !name_take_piece(&walk->arguments, ", ", argument);) {
        if (!name_take_piece(&walk->scopes, "::", &scope))
            return false;
        if (!walk->skips_data || !name_part_matches(scope_identifier(scope), data_templates))
            walk->arguments = scope_template_arguments(scope);
    }
    while (argument->end > argument->at && strchr(" &", argument->end[-1]))
        argument->end--;
    if (argument->end - argument->at > 6 && memcmp(argument->end - 6, " const", 6) == 0)
        argument->end -= 6;
    return true;
}

static bool has_lambda(struct name_part part) {
    return name_part_holds(part, "{lambda") || name_part_holds(part, "$_") ||
           name_part_holds(part, "'lambda");
}

static bool is_class(struct name_part argument) {
    static const char *const others[] = {
        "[-0-9&]*", "([!a]*", "*[*]",  "true",   "false",    "void",       "bool",     "char", "short", "int",
        "long",     "long *", "float", "double", "signed *", "unsigned *", "_Float16", "half", "",      NULL};
    /* The patterns see only the start of a long text. */
    return argument.at < argument.end && argument.end[-1] != '*' && !name_part_matches(argument, others);
}

static bool is_launcher(const struct outline *outline) {
    return outline->owner.at && name_part_matches(outline->first, launching_namespaces);
}

/* Finds a lambda of the user's among the template arguments, at any depth. */
static bool find_lambda(const struct outline *outline, unsigned depth, struct outline *found) {
    struct argument_walk walk = {outline->whole, .skips_data = true};
    for (struct name_part argument; depth < NESTING_MAX && take_argument(&walk, &argument);) {
        if (!has_lambda(argument))
            continue;
        struct outline inner = outline_of(argument);
        if (find_lambda(&inner, depth + 1, found))
            return true;
        if (inner.name.at && inner.lambda_count && !is_launcher(&inner)) {
            *found = inner;
            return true;
        }
    }
    return false;
}

/* Finds a class of the user's among a launcher's template arguments. Within one scope the first is the
 * operation. A later scope wins, since the arguments of a class tend to be data. */
static bool find_functor(const struct outline *outline, unsigned depth, struct outline *found) {
    struct argument_walk walk = {outline->whole, .skips_data = true};
    const char *found_before = NULL;
    for (struct name_part argument; depth < NESTING_MAX && take_argument(&walk, &argument);) {
        if (walk.scopes.at == found_before || !is_class(argument))
            continue;
        struct outline inner = outline_of(argument);
        bool is_users = inner.name.at && !is_launcher(&inner);
        if (is_users)
            *found = inner;
        if (is_users || find_functor(&inner, depth + 1, found))
            found_before = walk.scopes.at;
    }
    return found_before;
}

/* Finds the first class among the template arguments, at any depth, whose identifier matches. */
static bool find_named(const struct outline *outline, const char *const *globs, unsigned depth,
                       struct outline *found) {
    struct argument_walk walk = {outline->whole};
    for (struct name_part argument; depth < NESTING_MAX && take_argument(&walk, &argument);) {
        struct outline inner = outline_of(argument);
        if (is_class(argument) && name_part_matches(scope_identifier(inner.name), globs)) {
            *found = inner;
            return true;
        }
        if (find_named(&inner, globs, depth + 1, found))
            return true;
    }
    return false;
}

struct name_part operation_unrounded(const char *name) {
    struct outline outline = outline_of(name_part_of(name));
    static const char *const wrappers[] = {"RoundedRangeKernel*", "__pf_kernel_wrapper", NULL};
    struct name_part inner = name_part_of(name);
    struct argument_walk walk = {outline.name};
    if (name_part_matches(scope_identifier(outline.name), wrappers))
        for (struct name_part argument; take_argument(&walk, &argument);)
            inner = argument;
    return inner;
}

static struct outline find_operation(struct outline outline) {
    static const char *const kokkos_own[] = {"ViewFill", "ViewCopy", "ViewValueFunctor", "*Functor", NULL};
    for (unsigned depth = 0; depth < NESTING_MAX; depth++) {
        struct outline inner;
        bool is_torch_launcher = name_part_is(outline.first, "at") &&
                                 name_part_matches(scope_identifier(outline.name), torch_launchers);
        if (!(find_lambda(&outline, 0, &inner) ||
              (is_torch_launcher && find_named(&outline, torch_operations, 0, &inner)) ||
              (is_launcher(&outline) && find_functor(&outline, 0, &inner)) ||
              (name_part_is(outline.first, "Kokkos") && find_named(&outline, kokkos_own, 0, &inner))))
            break;
        outline = inner;
    }
    return outline;
}

struct name_part operation_part(const char *name) {
    return find_operation(outline_of(operation_unrounded(name))).whole;
}

static __attribute__((format(printf, 1, 2))) char *print(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text;
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return length < 0 ? NULL : text;
}

/* Returns the function whose address is a template argument, as in "launch<&op_add, float>". */
static struct name_part function_argument(const struct outline *outline) {
    struct argument_walk walk = {outline->name};
    for (struct name_part argument; take_argument(&walk, &argument);) {
        if (!name_part_starts_with(argument, "&"))
            continue;
        argument.at++;
        if (name_part_starts_with(argument, "(") && !name_part_starts_with(argument, "(anonymous"))
            argument = (struct name_part){argument.at + 1, argument.end - (argument.end[-1] == ')')};
        return scope_identifier(outline_of(argument).name);
    }
    return (struct name_part){0};
}

static char *outline_text(struct outline outline) {
    if (!outline.name.at)
        return print("%.*s", NAME_PART_TEXT(outline.whole));
    /* A capital tells a class, which helps, from a namespace, which does not. */
    struct name_part owner = scope_identifier(outline.owner), function = function_argument(&outline);
    bool is_member = outline.lambda_count && owner.at && *owner.at >= 'A' && *owner.at <= 'Z';
    owner = is_member ? owner : (struct name_part){0};
    /* A kernel is mostly the only lambda in its command group's, whose number says enough. */
    while (outline.lambda_count > 1 && outline.lambdas[outline.lambda_count - 1] == 1)
        outline.lambda_count--;
    char numbers[LAMBDAS_MAX * 24] = "";
    for (unsigned i = 0; i < outline.lambda_count; i++)
        snprintf(numbers + strlen(numbers), sizeof numbers - strlen(numbers), "%s%lu%s", i ? "." : "{#",
                 outline.lambdas[i], i + 1 == outline.lambda_count ? "}" : "");
    return print("%.*s%s%.*s%s%s%.*s%s", NAME_PART_TEXT(owner), is_member ? "::" : "",
                 NAME_PART_TEXT(scope_identifier(outline.name)), numbers, function.at ? "(" : "",
                 NAME_PART_TEXT(function), function.at ? ")" : "");
}

static struct name_part trim(struct name_part part, const char *const *prefixes,
                             const char *const *suffixes) {
    for (; *prefixes; prefixes++)
        part.at += name_part_starts_with(part, *prefixes) ? strlen(*prefixes) : 0;
    for (; *suffixes; suffixes++) {
        size_t length = strlen(*suffixes);
        if ((size_t)(part.end - part.at) > length && memcmp(part.end - length, *suffixes, length) == 0)
            part.end -= length;
    }
    return part;
}

/* oneDPL names a kernel after a class such as __parallel_transform_reduce_small_submitter. The one for plain
 * loops has a "brick" among its arguments that says more. */
static struct name_part dpl_algorithm(const struct outline *outline) {
    static const char *const algorithms[] = {"__*submitter*", "__*_kernel", "__*_sort", "__parallel_*", NULL};
    static const char *const bricks[] = {"__brick_*", "walk_adjacent_difference", "__transform_functor",
                                         NULL};
    struct name_part rest = outline->whole, scope, word = {0};
    while (!word.at && name_take_piece(&rest, "::", &scope))
        word = name_part_matches(scope_identifier(scope), algorithms) ? scope_identifier(scope) : word;
    struct outline inner;
    if (!word.at ? find_named(outline, algorithms, 0, &inner)
                 : name_part_starts_with(word, "__parallel_for_") && find_named(outline, bricks, 0, &inner))
        word = scope_identifier(inner.name);
    if (!word.at)
        return word;
    return trim(
        word, (const char *const[]){"__", "parallel_", "brick_", "walk_", NULL},
        (const char *const[]){"_impl", "_submitter", "_kernel", "_functor", "_small", "_large", NULL});
}

/* Takes the next identifier off a symbol that would not demangle: each is a length and that many letters. */
static bool take_identifier(struct name_part *rest, struct name_part *identifier) {
    static const char *const dull[] = {"sycl",    "_*",   "E*",  "detail", "handler",
                                       "nd_item", "item", "std", "Impl",   NULL};
    while (rest->at < rest->end) {
        char *letters = (char *)rest->at + 1;
        size_t length = *rest->at >= '0' && *rest->at <= '9' ? strtoul(rest->at, &letters, 10) : 0;
        rest->at = letters < rest->end ? letters : rest->end;
        if (length < 3 || length > (size_t)(rest->end - rest->at) || length > 200)
            continue;
        *identifier = (struct name_part){rest->at, rest->at + length};
        rest->at += length;
        if (!name_part_matches(*identifier, dull))
            return true;
    }
    return false;
}

static char *mangled_text(const char *symbol) {
    struct name_part rest = name_part_of(symbol), words[3] = {0};
    for (struct name_part *word = words, next; word < words + 3 && take_identifier(&rest, &next); word++)
        *word = next;
    if (!words[0].at)
        return strdup(symbol);
    return print("%.*s%s%.*s%s%.*s", NAME_PART_TEXT(words[0]), words[1].at ? ".." : "",
                 NAME_PART_TEXT(words[1]), words[2].at ? ".." : "", NAME_PART_TEXT(words[2]));
}

/* OpenMP's names are __omp_offloading_DEVICE_FILE_FUNCTION_lLINE. Returns where the function starts, and the
 * line, or NULL for any other name. */
static const char *openmp_line(const char *name, struct name_part *function) {
    int prefix_bytes = 0;
    (void)sscanf(name, "__omp_offloading_%*[0-9a-f]_%*[0-9a-f]_%n", &prefix_bytes);
    const char *line = NULL;
    for (const char *at = name + prefix_bytes; prefix_bytes && *at && (at = strstr(at + 1, "_l"));)
        line = at[2] >= '0' && at[2] <= '9' ? at + 2 : line;
    *function = (struct name_part){name + prefix_bytes, line ? line - 2 : NULL};
    return line;
}

static char *openmp_text(struct name_part function, const char *line) {
    struct name_part rest = function, identifier;
    unsigned count = name_part_starts_with(function, "_ZN") ? 2 : name_part_starts_with(function, "_Z");
    while (count-- && take_identifier(&rest, &identifier))
        function = identifier;
    return print("%.*s:%.*s", NAME_PART_TEXT(function), (int)strspn(line, "0123456789"), line);
}

char *operation_spelled_name(const char *name) {
    static const char cast[] = ", (char)";
    const char *composite = strstr(name, "::__composite<"), *at = composite ? strstr(composite, cast) : NULL;
    char *symbol = at ? malloc(strlen(at) / strlen(cast) + 1) : NULL, *end = symbol;
    if (!symbol)
        return NULL;
    while (strncmp(at, cast, strlen(cast)) == 0)
        *end++ = (char)strtol(at + strlen(cast), (char **)&at, 10);
    *end = '\0';
    char *spelled = demangle_symbol(symbol);
    free(symbol);
    return spelled;
}

char *operation_name(const char *name) {
    struct name_part function;
    const char *line = openmp_line(name, &function);
    if (line)
        return openmp_text(function, line);
    if (strncmp(name, "_Z", 2) == 0)
        return mangled_text(name);
    /* A short name is best left alone, and may not be C++ at all. */
    size_t length = strlen(name);
    if (!length || (!strstr(name, "::") && name[length - 1] != ')' &&
                    (length <= PLAIN_NAME_MAX_BYTES || !strchr(name, '<'))))
        return strdup(length ? name : "(no name)");

    struct outline kernel = outline_of(operation_unrounded(name)), operation = find_operation(kernel);
    struct name_part algorithm =
        name_part_starts_with(kernel.whole, "oneapi::dpl::") ? dpl_algorithm(&kernel) : (struct name_part){0};
    if (algorithm.at == algorithm.end)
        return outline_text(operation);
    if (is_launcher(&operation))
        return print("%.*s", NAME_PART_TEXT(algorithm));
    char *users = outline_text(operation),
         *text = users ? print("%.*s(%s)", NAME_PART_TEXT(algorithm), users) : NULL;
    free(users);
    return text;
}
