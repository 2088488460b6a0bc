#include "tracer/kernels/shapes.h"

#include "tracer/kernels/state.h"
#include "tracer/writer/trace.h"

/* Bounds our memory when launch sizes follow the data. */
#define SIZED_SHAPES_MAX (1u << 17)

static struct shape *find(struct shape_table *table, const struct launch_sizes *sizes) {
    struct shape *shape;
    HASH_FIND(hh, table->shapes, sizes, sizeof *sizes, shape);
    return shape;
}

static struct shape *add(struct shape_table *table, uint32_t kernel_id, const struct launch_sizes *sizes,
                         const char *label) {
    struct shape *shape = malloc(sizeof *shape + strlen(label) + 1);
    if (!shape)
        return NULL;
    memcpy(shape->label, label, strlen(label) + 1);
    shape->sizes = *sizes;
    HASH_ADD(hh, table->shapes, sizes, sizeof *sizes, shape);
    if (!shape->hh.tbl) {
        free(shape);
        return NULL;
    }
    shape->id = ++kernels_state.shape_count;
    trace_define_shape(&(struct trace_shape){
        .id = shape->id,
        .command = TRACE_COMMAND_KERNEL,
        .kernel = kernel_id,
        .groups_x = sizes->groups[0],
        .groups_y = sizes->groups[1],
        .groups_z = sizes->groups[2],
        .local_x = sizes->local[0],
        .local_y = sizes->local[1],
        .local_z = sizes->local[2],
        .slm_bytes = sizes->slm_bytes == SHAPE_SLM_UNKNOWN ? TRACE_UNKNOWN : sizes->slm_bytes,
        .label = label,
    });
    return shape;
}

static bool admit_label(struct shape_table *table, uint32_t hash) {
    for (unsigned i = 0; i < table->label_count; i++)
        if (table->label_hashes[i] == hash)
            return true;
    if (!table->label_hashes)
        table->label_hashes = malloc(SHAPE_LABELS_MAX * sizeof *table->label_hashes);
    if (!table->label_hashes || table->label_count == SHAPE_LABELS_MAX)
        return false;
    table->label_hashes[table->label_count++] = hash;
    return true;
}

const struct shape *shape_of_launch(struct shape_table *table, uint32_t kernel_id,
                                    const struct launch_sizes *sizes, const char *label) {
    static const struct launch_sizes no_sizes = {.slm_bytes = SHAPE_SLM_UNKNOWN};
    pthread_mutex_lock(&table->lock);
    struct launch_sizes with_other_label = *sizes;
    if (sizes->label_hash && !admit_label(table, sizes->label_hash)) {
        /* The hash of a real label is odd. */
        with_other_label.label_hash = 2;
        sizes = &with_other_label;
        label = TRACE_OTHER_LABELS;
    }
    struct shape *shape = find(table, sizes);
    if (!shape && kernels_state.shape_count >= SIZED_SHAPES_MAX) {
        trace_count_loss("launch sizes", "the program uses too many different ones", 1);
        sizes = &no_sizes;
        label = "";
        shape = find(table, sizes);
    }
    if (!shape)
        shape = add(table, kernel_id, sizes, label);
    pthread_mutex_unlock(&table->lock);
    return shape;
}

uint32_t shape_of_transfer(enum trace_command command, enum trace_memory source, enum trace_memory target) {
    _Atomic uint32_t *known = &kernels_state.transfer_shapes[command][source][target];
    uint32_t id = *known;
    if (id)
        return id;
    /* Two threads may both define it, which readers take as two shapes of one kind. */
    id = ++kernels_state.shape_count;
    trace_define_shape(&(struct trace_shape){.id = id,
                                             .command = command,
                                             .slm_bytes = TRACE_UNKNOWN,
                                             .source_memory = source,
                                             .target_memory = target});
    *known = id;
    return id;
}
