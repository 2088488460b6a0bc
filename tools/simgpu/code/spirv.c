#include "tools/simgpu/code/spirv.h"

enum {
    MAGIC = 0x07230203,
    HEADER_WORDS = 5,
    MAX_IDS = 1 << 22,
    OP_ENTRY_POINT = 15,
    OP_EXECUTION_MODE = 16,
    OP_TYPE_BOOL = 20,
    OP_TYPE_INT = 21,
    OP_TYPE_FLOAT = 22,
    OP_TYPE_VECTOR = 23,
    OP_TYPE_ARRAY = 28,
    OP_TYPE_STRUCT = 30,
    OP_TYPE_POINTER = 32,
    OP_CONSTANT = 43,
    OP_SPEC_CONSTANT_TRUE = 48,
    OP_SPEC_CONSTANT_FALSE = 49,
    OP_SPEC_CONSTANT = 50,
    OP_FUNCTION = 54,
    OP_FUNCTION_PARAMETER = 55,
    OP_DECORATE = 71,
    MODE_LOCAL_SIZE = 17,
    MODE_SUBGROUP_SIZE = 35,
    DECORATION_SPEC_ID = 1,
    STORAGE_WORKGROUP = 4,
    STORAGE_FUNCTION = 7, /* a structure that is passed by value */
};

/* What is known of one result id. */
struct id {
    struct parameter as_parameter;
    uint32_t size_bytes, alignment, value, spec_id;
    bool has_spec_id;
    struct spirv_kernel *kernel;
};

struct parser {
    struct spirv *spirv;
    struct id *ids;
    uint32_t id_count;
    struct spirv_kernel *current;
    const uint32_t *operands;
    uint32_t operand_count;
};

static uint32_t operand(const struct parser *parser, uint32_t index) {
    return index < parser->operand_count ? parser->operands[index] : 0;
}

/* Id 0 is never used, so it absorbs those that are out of range. */
static struct id *id_at(const struct parser *parser, uint32_t index) {
    return &parser->ids[operand(parser, index) < parser->id_count ? operand(parser, index) : 0];
}

static void define_type(const struct parser *parser, uint32_t size_bytes, uint32_t alignment) {
    struct id *type = id_at(parser, 0);
    type->size_bytes = type->as_parameter.size_bytes = size_bytes;
    type->alignment = alignment;
}

static uint32_t align_up(uint32_t offset, uint32_t alignment) {
    return alignment ? (offset + alignment - 1) / alignment * alignment : offset;
}

static void define_structure(const struct parser *parser) {
    uint32_t size_bytes = 0, alignment = 1;
    for (uint32_t i = 1; i < parser->operand_count; i++) {
        const struct id *member = id_at(parser, i);
        size_bytes = align_up(size_bytes, member->alignment) + member->size_bytes;
        alignment = MAX(alignment, member->alignment);
    }
    define_type(parser, align_up(size_bytes, alignment), alignment);
}

static void define_pointer(const struct parser *parser) {
    define_type(parser, sizeof(void *), sizeof(void *));
    struct parameter *parameter = &id_at(parser, 0)->as_parameter;
    if (operand(parser, 1) == STORAGE_FUNCTION)
        parameter->size_bytes = id_at(parser, 2)->size_bytes;
    else
        parameter->kind =
            operand(parser, 1) == STORAGE_WORKGROUP ? PARAMETER_LOCAL_POINTER : PARAMETER_GLOBAL_POINTER;
}

static void read_type(const struct parser *parser, uint32_t opcode) {
    uint32_t vector_bytes = id_at(parser, 1)->size_bytes * (operand(parser, 2) == 3 ? 4 : operand(parser, 2));
    switch (opcode) {
    case OP_TYPE_BOOL:
        define_type(parser, 1, 1);
        break;
    case OP_TYPE_INT:
    case OP_TYPE_FLOAT:
        define_type(parser, operand(parser, 1) / 8, operand(parser, 1) / 8);
        break;
    case OP_TYPE_VECTOR:
        define_type(parser, vector_bytes, vector_bytes);
        break;
    case OP_TYPE_ARRAY:
        define_type(parser, id_at(parser, 1)->size_bytes * id_at(parser, 2)->value,
                    id_at(parser, 1)->alignment);
        break;
    case OP_TYPE_STRUCT:
        define_structure(parser);
        break;
    case OP_TYPE_POINTER:
        define_pointer(parser);
        break;
    default:
        break;
    }
}

static void add_kernel(const struct parser *parser) {
    if (parser->operand_count < 3)
        return;
    struct spirv_kernel *kernel = g_new0(struct spirv_kernel, 1);
    kernel->name =
        g_strndup((const char *)&parser->operands[2], (parser->operand_count - 2) * sizeof(uint32_t));
    kernel->parameters = g_array_new(false, false, sizeof(struct parameter));
    g_ptr_array_add(parser->spirv->kernels, kernel);
    id_at(parser, 1)->kernel = kernel;
}

static void read_mode(const struct parser *parser) {
    struct spirv_kernel *kernel = id_at(parser, 0)->kernel;
    for (uint32_t i = 0; kernel && operand(parser, 1) == MODE_LOCAL_SIZE && i < 3; i++)
        kernel->required_group_size[i] = operand(parser, 2 + i);
    if (kernel && operand(parser, 1) == MODE_SUBGROUP_SIZE)
        kernel->required_simd = operand(parser, 2);
}

static void read_instruction(struct parser *parser, uint32_t opcode) {
    switch (opcode) {
    case OP_ENTRY_POINT:
        add_kernel(parser);
        break;
    case OP_EXECUTION_MODE:
        read_mode(parser);
        break;
    case OP_DECORATE:
        if (operand(parser, 1) == DECORATION_SPEC_ID) {
            id_at(parser, 0)->has_spec_id = true;
            id_at(parser, 0)->spec_id = operand(parser, 2);
        }
        break;
    case OP_CONSTANT:
        id_at(parser, 1)->value = operand(parser, 2);
        break;
    case OP_SPEC_CONSTANT_TRUE:
    case OP_SPEC_CONSTANT_FALSE:
    case OP_SPEC_CONSTANT:
        if (id_at(parser, 1)->has_spec_id)
            g_hash_table_insert(parser->spirv->constant_bytes, GUINT_TO_POINTER(id_at(parser, 1)->spec_id),
                                GUINT_TO_POINTER(id_at(parser, 0)->size_bytes));
        break;
    case OP_FUNCTION:
        parser->current = id_at(parser, 1)->kernel;
        break;
    case OP_FUNCTION_PARAMETER:
        if (parser->current)
            g_array_append_val(parser->current->parameters, id_at(parser, 0)->as_parameter);
        break;
    default:
        read_type(parser, opcode);
    }
}

static void free_kernel(void *data) {
    struct spirv_kernel *kernel = data;
    g_free(kernel->name);
    g_array_unref(kernel->parameters);
    g_free(kernel);
}

struct spirv *spirv_parse(GBytes *bytes) {
    const uint32_t *words = g_bytes_get_data(bytes, NULL);
    size_t word_count = g_bytes_get_size(bytes) / sizeof *words;
    if (word_count < HEADER_WORDS || words[0] != MAGIC || words[3] > MAX_IDS)
        return NULL;
    struct spirv *spirv = g_new(struct spirv, 1);
    spirv->kernels = g_ptr_array_new_with_free_func(free_kernel);
    spirv->constant_bytes = g_hash_table_new(NULL, NULL);
    g_autofree struct id *ids = g_new0(struct id, words[3] + 1);
    struct parser parser = {spirv, ids, words[3]};
    for (size_t at = HEADER_WORDS, length; at < word_count; at += length) {
        length = words[at] >> 16;
        if (length == 0 || length > word_count - at) {
            spirv_free(spirv);
            return NULL;
        }
        parser.operands = &words[at + 1];
        parser.operand_count = length - 1;
        read_instruction(&parser, words[at] & 0xffff);
    }
    return spirv;
}

void spirv_free(struct spirv *spirv) {
    if (!spirv)
        return;
    g_ptr_array_unref(spirv->kernels);
    g_hash_table_unref(spirv->constant_bytes);
    g_free(spirv);
}
