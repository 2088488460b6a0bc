#include "report/assemble/labels.h"

#include "report/model/analysis.h"

#include <stdlib.h>
#include <string.h>

#define LABEL_MAX_CHARACTERS 40
#define NESTING_MAX 12
#define DETAILS_MAX 3

/* A part of a name. */
struct name_part {
    const char *at, *end;
};

static struct name_part slice_of(const char *text) {
    return (struct name_part){text, text + strlen(text)};
}

static bool starts_with(struct name_part slice, const char *prefix) {
    return (size_t)(slice.end - slice.at) >= strlen(prefix) && memcmp(slice.at, prefix, strlen(prefix)) == 0;
}

static bool holds(struct name_part slice, const char *text) {
    return memmem(slice.at, (size_t)(slice.end - slice.at), text, strlen(text)) != NULL;
}

/* The first `text` outside all brackets, or the end. */
static const char *find_outside(struct name_part slice, const char *text) {
    for (int depth = 0; slice.at < slice.end; slice.at++) {
        if (depth == 0 && starts_with(slice, text))
            break;
        depth += strchr("<({[", *slice.at) ? 1 : strchr(">)}]", *slice.at) && depth ? -1 : 0;
    }
    return slice.at;
}

/* Takes the next piece off `rest`. */
static bool next_piece(struct name_part *rest, const char *separator, struct name_part *piece) {
    if (rest->at >= rest->end)
        return false;
    *piece = (struct name_part){rest->at, find_outside(*rest, separator)};
    rest->at = piece->end < rest->end ? piece->end + strlen(separator) : rest->end;
    return true;
}

static struct name_part template_arguments(struct name_part scope) {
    const char *open = find_outside(scope, "<");
    if (open == scope.end || open > find_outside(scope, "("))
        return (struct name_part){scope.end, scope.end};
    return (struct name_part){open + 1, find_outside((struct name_part){open + 1, scope.end}, ">")};
}

/* Without a return type, template arguments and parameters. */
static struct name_part bare_name(struct name_part scope) {
    scope.end = MIN(MIN(find_outside(scope, "<"), find_outside(scope, "(")), find_outside(scope, "["));
    const char *space = memrchr(scope.at, ' ', (size_t)(scope.end - scope.at));
    return (struct name_part){space && space + 1 < scope.end ? space + 1 : scope.at, scope.end};
}

/* 0 if the scope is no lambda. The demangler writes {lambda(int)#2}; clang also names them $_1 and 'lambda0'.
 */
static unsigned long lambda_number(struct name_part scope) {
    if (starts_with(scope, "$_"))
        return strtoul(scope.at + 2, NULL, 10) + 1;
    if (starts_with(scope, "'lambda"))
        return g_ascii_isdigit(scope.at[7]) ? strtoul(scope.at + 7, NULL, 10) + 2 : 1;
    const char *mark =
        starts_with(scope, "{lambda") ? memrchr(scope.at, '#', (size_t)(scope.end - scope.at)) : NULL;
    return mark ? strtoul(mark + 1, NULL, 10) : 0;
}

static bool has_lambda(struct name_part slice) {
    return holds(slice, "{lambda") || holds(slice, "$_") || holds(slice, "'lambda");
}

/* What a name's scopes amount to. */
struct outline {
    struct name_part owner, name; /* the last two that are neither lambdas nor their call operators */
    struct name_part wrapped; /* a template argument that holds the user's code, if this is only a launcher */
    unsigned long lambdas[4];
    unsigned lambda_count;
};

static bool is_wrapper(struct name_part name) {
    return holds(name, "_wrapper") || starts_with(name, "RoundedRangeKernel");
}

static void find_wrapped(struct name_part scope, struct outline *outline) {
    struct name_part arguments = template_arguments(scope);
    for (struct name_part argument; !outline->wrapped.at && next_piece(&arguments, ", ", &argument);)
        if (has_lambda(argument) || (is_wrapper(bare_name(scope)) && !starts_with(argument, "sycl::") &&
                                     !g_ascii_isdigit(*argument.at)))
            outline->wrapped = argument;
}

static struct outline outline_of(struct name_part name) {
    struct outline outline = {0};
    for (struct name_part scope; next_piece(&name, "::", &scope);) {
        unsigned long number = lambda_number(scope);
        if (number && outline.lambda_count < G_N_ELEMENTS(outline.lambdas))
            outline.lambdas[outline.lambda_count++] = number;
        struct name_part bare = bare_name(scope);
        if (number || bare.at == bare.end || starts_with(scope, "operator()") || starts_with(scope, "{"))
            continue;
        find_wrapped(scope, &outline);
        outline.owner = outline.name;
        outline.name = scope;
        outline.lambda_count = 0;
    }
    return outline;
}

static void append_slice(GString *label, struct name_part slice) {
    g_string_append_len(label, slice.at, slice.end - slice.at);
}

static void append_outline(GString *label, struct name_part name) {
    struct outline outline = outline_of(name);
    for (int depth = 0; outline.wrapped.at && depth < NESTING_MAX; depth++) {
        struct outline inner = outline_of(outline.wrapped);
        if (!inner.name.at)
            break;
        outline = inner;
    }
    if (!outline.name.at) {
        append_slice(label, name);
        return;
    }
    /* A capital tells a class, which helps, from a namespace, which does not. */
    bool is_member =
        outline.lambda_count && outline.owner.at && g_ascii_isupper(*bare_name(outline.owner).at);
    if (is_member) {
        append_slice(label, bare_name(outline.owner));
        g_string_append(label, "::");
    }
    append_slice(label, bare_name(outline.name));
    /* A kernel is mostly the only lambda in its command group's, whose number says enough. */
    while (outline.lambda_count > 1 && outline.lambdas[outline.lambda_count - 1] == 1)
        outline.lambda_count--;
    for (unsigned i = 0; i < outline.lambda_count; i++)
        g_string_append_printf(label, "%s%lu%s", i ? "." : "{#", outline.lambdas[i],
                               i + 1 == outline.lambda_count ? "}" : "");
}

/* The identifiers of a symbol that would not demangle: each is a length and that many letters. */
static GPtrArray *identifiers_of(const char *symbol) {
    static const char *const dull[] = {"sycl", "_V1", "detail", "handler", "nd_item",
                                       "item", "id",  "std",    "Impl",    NULL};
    GPtrArray *identifiers = g_ptr_array_new_with_free_func(g_free);
    for (const char *at = symbol, *end = symbol + strlen(symbol); at < end;) {
        char *letters = (char *)at + 1;
        size_t length = g_ascii_isdigit(*at) ? strtoul(at, &letters, 10) : 0;
        at = letters;
        if (length < 3 || length > (size_t)(end - letters) || letters[0] == '_' || letters[0] == 'E' ||
            length > 200)
            continue;
        at += length;
        g_autofree char *identifier = g_strndup(letters, length);
        if (!g_strv_contains(dull, identifier))
            g_ptr_array_add(identifiers, g_steal_pointer(&identifier));
    }
    return identifiers;
}

static bool append_openmp(GString *label, const char *name) {
    g_auto(GStrv) parts = !g_str_has_prefix(name, "__omp_offloading_")
                              ? NULL
                              : g_regex_split_simple("^__omp_offloading_[0-9a-f]+_[0-9a-f]+_(.+)_l([0-9]+)",
                                                     name, G_REGEX_RAW, 0);
    if (!parts || g_strv_length(parts) < 3)
        return false;
    g_autoptr(GPtrArray) identifiers = identifiers_of(g_str_has_prefix(parts[1], "_Z") ? parts[1] : "");
    bool is_nested = g_str_has_prefix(parts[1], "_ZN") && identifiers->len > 1;
    const char *function = identifiers->len ? identifiers->pdata[is_nested] : parts[1];
    g_string_append_printf(label, "%s:%s", function, parts[2]);
    return true;
}

static GString *base_label(const char *name) {
    GString *label = g_string_new(NULL);
    g_autoptr(GPtrArray) identifiers = identifiers_of(g_str_has_prefix(name, "_Z") ? name : "");
    for (unsigned i = 0; i < MIN(identifiers->len, 3); i++)
        g_string_append_printf(label, "%s%s", i ? ".." : "", (char *)identifiers->pdata[i]);
    if (label->len || append_openmp(label, name))
        return label;
    /* A short name is best left alone, and may not be C++ at all. */
    if (strlen(name) <= LABEL_MAX_CHARACTERS && !strstr(name, "::") && name[MAX(strlen(name), 1) - 1] != ')')
        return g_string_append(label, *name ? name : "(no name)");
    append_outline(label, slice_of(name));
    return label;
}

char *label_of_function(const char *name) {
    return g_string_free(base_label(name), false);
}

/* Keeps both ends, where names mostly differ. */
static void shorten(GString *label, size_t max_bytes) {
    if (label->len <= max_bytes)
        return;
    size_t head = (max_bytes - 2) * 3 / 5, tail = label->len - (max_bytes - 2 - head);
    while (head && (label->str[head] & 0xc0) == 0x80)
        head--;
    while ((label->str[tail] & 0xc0) == 0x80)
        tail++;
    g_string_insert(g_string_erase(label, (gssize)head, (gssize)(tail - head)), (gssize)head, "..");
}

struct entry {
    const char *name;
    GString *label;
    const char *rest; /* of the name: all before it is equal among those that still collide */
    GString *details;
};

static bool is_word(char character) {
    return g_ascii_isalnum(character) || character == '_' || character == '#' || character == '$' ||
           character & 0x80;
}

/* Adds the word at which the names of a group first differ. */
static void add_difference(const GPtrArray *group) {
    const struct entry *first = group->pdata[0];
    size_t common = strlen(first->rest);
    EACH (const struct entry, entry, group) {
        size_t same = 0;
        while (same < common && entry->rest[same] == first->rest[same])
            same++;
        common = same;
    }
    bool in_word = false;
    EACH (const struct entry, entry, group)
        in_word |= is_word(entry->rest[common]);
    while (in_word && common && is_word(first->rest[common - 1]))
        common--;
    EACH (struct entry, entry, group) {
        const char *word = entry->rest + common, *end;
        for (;; word = end + 2) {
            while (*word && !is_word(*word) && *word != '-')
                word++;
            for (end = word + (*word == '-'); is_word(*end); end++)
                continue;
            /* A namespace in a template's argument says less than the name that follows it. */
            if (end[0] != ':' || end[1] != ':' || !memchr(entry->name, '<', (size_t)(word - entry->name)))
                break;
        }
        g_autoptr(GString) detail = g_string_new_len(word, end - word);
        shorten(detail, LABEL_MAX_CHARACTERS / 2);
        if (detail->len)
            g_string_append_printf(entry->details, "%s%s", entry->details->len ? "," : "", detail->str);
        entry->rest = end;
    }
}

static char *compose(const struct entry *entry) {
    g_autoptr(GString) label = g_string_new(entry->label->str);
    size_t detail_bytes = entry->details->len ? entry->details->len + 2 : 0;
    shorten(label, detail_bytes < LABEL_MAX_CHARACTERS - 16 ? LABEL_MAX_CHARACTERS - detail_bytes : 16);
    if (detail_bytes)
        g_string_append_printf(label, strchr(entry->name, '<') ? "<%s>" : "(%s)", entry->details->str);
    return g_strdup(label->str);
}

/* The entries by the label that they have so far. */
static GHashTable *group_entries(struct entry *entries, unsigned count) {
    GHashTable *groups =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
    for (unsigned i = 0; i < count; i++) {
        g_autofree char *label = compose(&entries[i]);
        GPtrArray *group = g_hash_table_lookup(groups, label);
        if (!group)
            g_hash_table_insert(groups, g_steal_pointer(&label), group = g_ptr_array_new());
        g_ptr_array_add(group, &entries[i]);
    }
    return groups;
}

GPtrArray *labels_make(const GPtrArray *names) {
    g_autofree struct entry *entries = g_new(struct entry, names->len);
    for (unsigned i = 0; i < names->len; i++)
        entries[i] =
            (struct entry){names->pdata[i], base_label(names->pdata[i]), names->pdata[i], g_string_new(NULL)};
    for (int round = 0; round < DETAILS_MAX; round++) {
        g_autoptr(GHashTable) groups = group_entries(entries, names->len);
        g_autoptr(GList) lists = g_hash_table_get_values(groups);
        for (const GList *list = lists; list; list = list->next)
            if (((GPtrArray *)list->data)->len > 1)
                add_difference(list->data);
    }
    GPtrArray *labels = g_ptr_array_new_full(names->len, g_free);
    g_autoptr(GHashTable) taken = g_hash_table_new(g_str_hash, g_str_equal);
    for (unsigned i = 0; i < names->len; i++) {
        char *label = compose(&entries[i]);
        while (g_hash_table_contains(taken, label)) {
            g_autofree char *plain = label;
            unsigned uses = GPOINTER_TO_UINT(g_hash_table_lookup(taken, plain)) + 1;
            void *key = NULL;
            g_hash_table_lookup_extended(taken, plain, &key, NULL);
            g_hash_table_insert(taken, key, GUINT_TO_POINTER(uses));
            label = g_strdup_printf("%s (%u)", plain, uses);
        }
        g_hash_table_insert(taken, label, GUINT_TO_POINTER(1));
        g_ptr_array_add(labels, label);
        g_string_free(entries[i].label, true);
        g_string_free(entries[i].details, true);
    }
    return labels;
}
