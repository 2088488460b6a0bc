#include "report/views/text/stack_texts.h"

#include "report/assemble/labels.h"
#include "tracer/format/name_parts.h"

#include <string.h>

#define ARGUMENTS_MAX_BYTES 16
#define ARROW " > "
#define GAP ".." ARROW

/* The rows of one kernel form a tree of callers. */
struct caller_node {
    const struct place *frame; /* It is NULL at the root. */
    char *text;
    bool is_end; /* A row's stack ends here. */
    GPtrArray *callees;
    GHashTable *callees_by_frame;
};

static unsigned hash_frame(const void *key) {
    const struct place *frame = key;
    return g_direct_hash(frame->function) * 31 + frame->line;
}

/* The texts of frames are interned. */
static gboolean equal_frames(const void *left, const void *right) {
    const struct place *a = left, *b = right;
    return a->function == b->function && a->file == b->file && a->line == b->line;
}

static void node_free(void *data) {
    struct caller_node *node = data;
    g_hash_table_unref(node->callees_by_frame);
    g_ptr_array_unref(node->callees);
    g_free(node->text);
    g_free(node);
}

static struct caller_node *node_new(const struct place *frame) {
    struct caller_node node = {frame, .callees = g_ptr_array_new_with_free_func(node_free),
                               .callees_by_frame = g_hash_table_new(hash_frame, equal_frames)};
    return g_memdup2(&node, sizeof node);
}

static void add_stack(struct caller_node *node, const struct call_stack *stack) {
    for (const struct place *frame = stack->frames; frame < stack->frames + stack->depth; frame++) {
        struct caller_node *callee = g_hash_table_lookup(node->callees_by_frame, frame);
        if (!callee) {
            g_hash_table_insert(node->callees_by_frame, (void *)frame, callee = node_new(frame));
            g_ptr_array_add(node->callees, callee);
        }
        node = callee;
    }
    node->is_end = true;
}

/* A frame is its function's own name, its template arguments if they are short, and its line. The line of a
 * library comes with its file, so that nobody looks for it in their own. */
static char *frame_text(const struct place *frame) {
    g_autofree char *function = place_function(frame);
    struct name_part rest = name_without_return_type(name_part_of(frame->function)), arguments = {0};
    struct name_part name = name_part_of(function);
    for (struct name_part scopes = name; name_take_piece(&scopes, "::", &name);)
        continue;
    for (struct name_part scope; name_take_piece(&rest, "::", &scope);)
        if (name_part_equals(scope_identifier(scope), name))
            arguments = scope_template_arguments(scope);
    GString *text = g_string_new_len(name.at, name.end - name.at);
    if (arguments.at != arguments.end && arguments.end - arguments.at <= ARGUMENTS_MAX_BYTES)
        g_string_append_printf(text, "<%.*s>", NAME_PART_TEXT(arguments));
    if (frame->line && frame->file && !place_is_users(frame))
        g_string_append_printf(text, " (%s:%u)", basename(frame->file), frame->line);
    else if (frame->line)
        g_string_append_printf(text, ":%u", frame->line);
    return g_string_free(text, false);
}

/* Frames with one caller get distinct texts, even if they are instances of one template. */
static void name_callees(struct caller_node *node) {
    g_autoptr(GPtrArray) names = g_ptr_array_new(), given = g_ptr_array_new_with_free_func(g_free);
    EACH (const struct caller_node, callee, node->callees) {
        g_ptr_array_add(names, (char *)callee->frame->function);
        g_ptr_array_add(given, frame_text(callee->frame));
    }
    g_autoptr(GPtrArray) texts = labels_make(names, given);
    for (unsigned i = 0; i < texts->len; i++) {
        struct caller_node *callee = node->callees->pdata[i];
        callee->text = g_steal_pointer(&texts->pdata[i]);
        name_callees(callee);
    }
}

struct stack_step {
    const char *text;
    bool is_users, is_shown;
};

static size_t show(struct stack_step *step) {
    size_t added_bytes = step->is_shown ? 0 : strlen(step->text) + strlen(ARROW);
    step->is_shown = true;
    return added_bytes;
}

static char *stack_text(const struct caller_node *node, const struct row *row, size_t max_bytes) {
    const struct call_stack *stack = row->stack;
    const struct place *place = place_pick(stack->frames, stack->depth);
    g_autofree struct stack_step *steps = g_new0(struct stack_step, stack->depth);
    size_t used_bytes = strlen(row->kernel->label) + strlen(GAP);
    for (size_t i = 0; i < stack->depth; i++) {
        bool branches = node->callees->len + node->is_end > 1;
        node = g_hash_table_lookup(node->callees_by_frame, &stack->frames[i]);
        steps[i] = (struct stack_step){node->text, !place || place_is_users(&stack->frames[i])};
        if (branches || &stack->frames[i] == place)
            used_bytes += show(&steps[i]);
    }
    for (size_t i = stack->depth; i-- > 0;) {
        if (!steps[i].is_users || steps[i].is_shown)
            continue;
        if (used_bytes + strlen(steps[i].text) + strlen(ARROW) > max_bytes && i + 1 < stack->depth)
            break;
        used_bytes += show(&steps[i]);
    }
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < stack->depth; i++) {
        if (steps[i].is_shown)
            g_string_append_printf(text, "%s" ARROW, steps[i].text);
        else if (steps[i].is_users && !g_str_has_suffix(text->str, GAP))
            g_string_append(text, GAP);
    }
    return g_string_free(g_string_append(text, row->kernel->label), false);
}

GPtrArray *stack_texts(const GPtrArray *rows, unsigned count, size_t max_bytes) {
    const struct row *const *all = (const struct row *const *)rows->pdata;
    g_autoptr(GHashTable) trees = g_hash_table_new_full(NULL, NULL, NULL, node_free);
    for (unsigned i = 0; i < count; i++) {
        if (!g_hash_table_contains(trees, all[i]->kernel))
            g_hash_table_insert(trees, (void *)all[i]->kernel, node_new(NULL));
        if (all[i]->stack)
            add_stack(g_hash_table_lookup(trees, all[i]->kernel), all[i]->stack);
    }
    g_autoptr(GList) roots = g_hash_table_get_values(trees);
    for (const GList *root = roots; root; root = root->next)
        name_callees(root->data);
    GPtrArray *texts = g_ptr_array_new_full(count, g_free);
    for (unsigned i = 0; i < count; i++)
        g_ptr_array_add(texts, all[i]->stack
                                   ? stack_text(g_hash_table_lookup(trees, all[i]->kernel), all[i], max_bytes)
                                   : g_strconcat("(no stack)" ARROW, all[i]->kernel->label, NULL));
    return texts;
}
