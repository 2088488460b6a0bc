#include "report/assemble/labels.h"

#include "report/model/analysis.h"
#include "report/read/demangle.h"
#include "tracer/format/operation.h"

#include <stdlib.h>
#include <string.h>

#define OPERATION_MAX_BYTES 56
#define HEAD_BYTES 38
#define BRANCH_BYTES 7 /* The head gives up this much for each word that is kept in the middle. */
#define TAIL_BYTES 10
#define WORD_MAX_BYTES 24
#define DETAILS_MAX 12

/* Kernels that share an operation are compared word by word, through these parts of their names in turn. */
enum name_stretch {
    STRETCH_OPERATION, /* the user's functor or function, without namespaces */
    STRETCH_KERNEL,    /* all of the name, without namespaces */
    STRETCH_ROUNDED,   /* whether SYCL wrapped the kernel */
    STRETCH_ALL,       /* all of the name, with its namespaces, pointers and references */
    STRETCH_END,
};

struct label_draft {
    const char *name;
    char *spelled_name; /* This stands in for the name, or is NULL. */
    char *operation;
    GString *details;
    size_t branches[2]; /* These are where its operation first differs from the two most similar ones. */
    enum name_stretch stretch;
    struct name_part rest; /* This is what is left of the stretch. */
    struct name_part word; /* This is the word under comparison, which is empty at the end of a stretch. */
};

bool label_is_written(const char *label) {
    g_autofree char *symbol = g_strdup_printf("_ZTS%.*s", (int)strcspn(label, "/"), label);
    g_autofree char *type = strchr("NZ123456789", *label) ? demangle(symbol) : NULL;
    bool is_mangled = type && strcmp(type, symbol) != 0;
    bool is_type = strstr(label, "(lambda") || strstr(label, "{lambda") || strstr(label, "<lambda") ||
                   (strchr(label, '<') && strlen(label) > OPERATION_MAX_BYTES);
    return *label && !is_mangled && !is_type;
}

/* Words within an identifier start after an underscore or a space, or at a capital. */
static bool starts_word(const char *text, size_t at) {
    return at == 0 || !text[at] || !g_ascii_isalnum(text[at - 1]) != !g_ascii_isalnum(text[at]) ||
           (g_ascii_isupper(text[at]) && !g_ascii_isupper(text[at - 1]));
}

/* Moves to the nearest start of a word in one direction. A very long word is cut between characters. */
static size_t snap(const char *text, size_t at, int direction) {
    for (int moved = 0; !starts_word(text, at) && (moved < WORD_MAX_BYTES / 2 || (text[at] & 0xc0) == 0x80);
         moved++)
        at += (size_t)direction;
    return at;
}

static size_t common_bytes(const char *a, const char *b) {
    size_t count = 0;
    while (a[count] && a[count] == b[count])
        count++;
    return count;
}

static void start_stretch(struct label_draft *draft, enum name_stretch stretch) {
    struct name_part whole = name_part_of(draft->name), unrounded = operation_unrounded(draft->name);
    draft->stretch = stretch;
    draft->rest = stretch == STRETCH_OPERATION                             ? operation_part(draft->name)
                  : stretch == STRETCH_KERNEL                              ? unrounded
                  : stretch == STRETCH_ALL                                 ? whole
                  : stretch == STRETCH_ROUNDED && unrounded.at != whole.at ? name_part_of(OPERATION_ROUNDED)
                                                                           : name_part_of("");
}

static void advance(struct label_draft *draft) {
    bool has_word;
    do
        has_word = name_take_word(&draft->rest, &draft->word);
    while (has_word && draft->stretch != STRETCH_ALL && name_part_starts_with(draft->rest, "::") &&
           !name_part_starts_with(draft->word, "$_") && !g_ascii_isupper(*draft->word.at) &&
           !g_str_has_prefix(draft->word.at, "__parallel"));
    while (has_word && draft->stretch == STRETCH_ALL && draft->rest.at < draft->rest.end &&
           strchr("*&", *draft->rest.at))
        draft->word.end = ++draft->rest.at;
    if (has_word)
        return;
    draft->word = name_part_of("");
    if (draft->stretch != STRETCH_END)
        start_stretch(draft, draft->stretch + 1);
}

/* Moves all drafts on to the first word in which some differ. Returns false if their names are equal. */
static bool find_difference(const GPtrArray *group) {
    const struct label_draft *first = group->pdata[0];
    for (bool differs = false; !differs;) {
        if (first->stretch == STRETCH_END)
            return false;
        EACH (struct label_draft, draft, group) {
            advance(draft);
            differs |= !name_part_equals(draft->word, first->word);
        }
    }
    return true;
}

/* Returns the draft's word. A long one loses the words at either end that the whole group has there. */
static char *detail_of(const struct label_draft *draft, size_t prefix_bytes, size_t suffix_bytes) {
    char *word = g_strdup_printf("%.*s", NAME_PART_TEXT(draft->word));
    size_t length = strlen(word);
    if (length <= OPERATION_WHOLE_WORD_BYTES)
        return word;
    size_t start = snap(word, prefix_bytes, -1), end = snap(word, length - suffix_bytes, 1);
    start += strspn(word + start, "_");
    while (end > start && word[end - 1] == '_')
        end--;
    if (start >= end)
        start = 0, end = length;
    end = end - start > 2 * WORD_MAX_BYTES ? snap(word, start + 2 * WORD_MAX_BYTES, -1) : end;
    word[end] = '\0';
    return memmove(word, word + start, end - start + 1);
}

static void append_details(const GPtrArray *group) {
    struct name_part first = ((const struct label_draft *)group->pdata[0])->word;
    ptrdiff_t prefix_bytes = first.end - first.at, suffix_bytes = prefix_bytes;
    EACH (const struct label_draft, draft, group) {
        ptrdiff_t length = draft->word.end - draft->word.at, head = 0, tail = 0;
        while (head < MIN(prefix_bytes, length) && draft->word.at[head] == first.at[head])
            head++;
        while (tail < MIN(suffix_bytes, length) && draft->word.end[-1 - tail] == first.end[-1 - tail])
            tail++;
        prefix_bytes = head, suffix_bytes = tail;
    }
    EACH (struct label_draft, draft, group) {
        g_autofree char *detail = detail_of(draft, (size_t)prefix_bytes, (size_t)suffix_bytes);
        if (*detail)
            g_string_append_printf(draft->details, "%s%s", draft->details->len ? "," : "", detail);
    }
}

/* Returns lists of the drafts that have equal keys. */
static GPtrArray *group_by(const GPtrArray *drafts, char *(*key_of)(const struct label_draft *)) {
    GPtrArray *groups = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GHashTable) by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    EACH (struct label_draft, draft, drafts) {
        g_autofree char *key = key_of(draft);
        GPtrArray *group = g_hash_table_lookup(by_key, key);
        if (!group) {
            g_hash_table_insert(by_key, g_steal_pointer(&key), group = g_ptr_array_new());
            g_ptr_array_add(groups, group);
        }
        g_ptr_array_add(group, draft);
    }
    return groups;
}

static char *operation_of(const struct label_draft *draft) {
    return g_strdup(draft->operation);
}

static char *word_of(const struct label_draft *draft) {
    return g_strdup_printf("%.*s", NAME_PART_TEXT(draft->word));
}

static void tell_apart(const GPtrArray *group, unsigned depth) {
    if (group->len < 2 || depth == DETAILS_MAX || !find_difference(group))
        return;
    append_details(group);
    g_autoptr(GPtrArray) parts = group_by(group, word_of);
    EACH (const GPtrArray, part, parts)
        tell_apart(part, depth + 1);
}

static int compare_operations(const void *left, const void *right) {
    const GPtrArray *a = *(void *const *)left, *b = *(void *const *)right;
    return strcmp(((const struct label_draft *)a->pdata[0])->operation,
                  ((const struct label_draft *)b->pdata[0])->operation);
}

/* In sorted order, an operation's most similar ones are its neighbours. */
static void find_branches(GPtrArray *groups) {
    g_ptr_array_sort(groups, compare_operations);
    for (unsigned i = 1; i < groups->len; i++) {
        const GPtrArray *before = groups->pdata[i - 1], *after = groups->pdata[i];
        size_t branch = common_bytes(((const struct label_draft *)before->pdata[0])->operation,
                                     ((const struct label_draft *)after->pdata[0])->operation);
        EACH (struct label_draft, draft, before)
            draft->branches[1] = branch;
        EACH (struct label_draft, draft, after)
            draft->branches[0] = branch;
    }
}

/* A long operation keeps its first and last words, and those in which it differs from its neighbours. */
static void append_operation(GString *label, const struct label_draft *draft) {
    const char *text = draft->operation;
    size_t length = strlen(text), done = 0;
    if (length <= OPERATION_MAX_BYTES) {
        g_string_append(label, text);
        return;
    }
    size_t tail = length - TAIL_BYTES;
    size_t first = MIN(MIN(draft->branches[0], draft->branches[1]), tail);
    size_t second = MIN(MAX(draft->branches[0], draft->branches[1]), tail);
    size_t middle_words =
        (first > HEAD_BYTES && first < tail) + (second > MAX(first, HEAD_BYTES) && second < tail);
    size_t head = HEAD_BYTES - middle_words * BRANCH_BYTES;
    const size_t kept[][2] = {{0, head}, {first, first + 2}, {second, second + 2}, {tail, length}};
    for (size_t i = 0; i < G_N_ELEMENTS(kept); i++) {
        size_t start = snap(text, kept[i][0], -1), end = snap(text, kept[i][1], 1);
        if (start > done + 4)
            g_string_append(label, "..");
        else
            start = done;
        if (end > done)
            g_string_append_len(label, text + start, (gssize)(end - start));
        done = MAX(done, end);
    }
}

static char *compose(const struct label_draft *draft) {
    GString *label = g_string_new(NULL);
    append_operation(label, draft);
    if (draft->details->len)
        g_string_append_printf(label, "<%s>", draft->details->str);
    return g_string_free(label, false);
}

/* Only kernels whose very names are equal need this. */
static char *number_if_taken(GHashTable *uses, char *label) {
    for (void *key, *count; g_hash_table_lookup_extended(uses, label, &key, &count);) {
        unsigned number = GPOINTER_TO_UINT(count) + 1;
        g_hash_table_insert(uses, key, GUINT_TO_POINTER(number));
        g_free(label);
        label = g_strdup_printf("%s (%u)", (const char *)key, number);
    }
    g_hash_table_insert(uses, label, GUINT_TO_POINTER(1));
    return label;
}

static void draft_free(void *data) {
    struct label_draft *draft = data;
    g_free(draft->spelled_name);
    g_free(draft->operation);
    g_string_free(draft->details, true);
    g_free(draft);
}

GPtrArray *labels_make(const GPtrArray *names, const GPtrArray *given) {
    g_autoptr(GPtrArray) drafts = g_ptr_array_new_full(names->len, draft_free);
    for (unsigned i = 0; i < names->len; i++) {
        char *spelled_name = operation_spelled_name(names->pdata[i]);
        const char *name = spelled_name ? spelled_name : names->pdata[i];
        char *operation = given && given->pdata[i] ? g_strdup(given->pdata[i]) : operation_name(name);
        struct label_draft draft = {name, spelled_name, operation ? operation : g_strdup(name),
                                    g_string_new(NULL)};
        g_ptr_array_add(drafts, g_memdup2(&draft, sizeof draft));
    }
    g_autoptr(GPtrArray) groups = group_by(drafts, operation_of);
    EACH (const GPtrArray, group, groups) {
        for (unsigned i = 0; group->len > 1 && i < group->len; i++)
            start_stretch(group->pdata[i], STRETCH_OPERATION);
        tell_apart(group, 0);
    }
    find_branches(groups);
    GPtrArray *labels = g_ptr_array_new_full(names->len, g_free);
    g_autoptr(GHashTable) uses = g_hash_table_new(g_str_hash, g_str_equal);
    EACH (const struct label_draft, draft, drafts)
        g_ptr_array_add(labels, number_if_taken(uses, compose(draft)));
    return labels;
}
