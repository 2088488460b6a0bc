/* Operands and message descriptors come from IGA's interface. The operation and the scoreboard's part come
 * from its text, because IGA's releases differ in their numbers for the one and in their call for the other.
 */
#include "report/code/iga.h"

#include "report/code/iga_library.h"
#include "report/code/messages.h"

#include <stdlib.h>
#include <string.h>

#define LABEL_BYTES 16
/* The compiler sets the address register this close before an indirect operand that uses it. */
#define ADDRESS_SETUP_MAX 16
/* A function that is called through a pointer returns its value from this register on. */
#define RETURN_REGISTER 26

/* These are IGA's iga::Kind, its iga::SrcModifier, and the values that stand for an absent part of a region.
 */
enum {
    OPERAND_KIND_DIRECT = 1,
    OPERAND_KIND_MACRO,
    OPERAND_KIND_INDIRECT,
    OPERAND_KIND_IMMEDIATE,
    MODIFIER_NEGATED = 2,
    REGION_VERTICAL_MAX = 32,
    REGION_WIDTH_MAX = 16,
    REGION_HORIZONTAL_MAX = 4,
};

struct gpu_generation {
    unsigned architecture, first_release, last_release;
    int platform; /* It is IGA's iga_gen_t. */
    unsigned register_bytes;
    bool math_is_in_order;
    bool fp64_has_tokens;
    bool converts_as_integer; /* The integer pipe also does conversions to floating point. */
};

/* IGA's SWSB_ENCODE_MODE for GPUs whose FP64 instructions complete out of order. */
#define ENCODING_FP64_TOKENS 7

static const struct gpu_generation *generation_of(uint32_t ip_version) {
    static const struct gpu_generation platforms[] = {
        {12, 55, 57, 0x1000002, 32},                                    /* Xe-HPG */
        {12, 70, 74, 0x1000002, 32, .fp64_has_tokens = true},           /* Xe-LPG */
        {12, 60, 61, 0x1000004, 64, true},                              /* Xe-HPC */
        {20, 0, 255, 0x2000000, 64, true},                              /* Xe2 */
        {30, 0, 255, 0x3000000, 64, true},                              /* Xe3 */
        {35, 0, 255, 0x3000003, 64, true, .converts_as_integer = true}, /* Xe3p */
    };
    unsigned architecture = ip_version >> 22, release = ip_version >> 14 & 0xff;
    for (size_t i = 0; i < G_N_ELEMENTS(platforms); i++)
        if (architecture == platforms[i].architecture && release >= platforms[i].first_release &&
            release <= platforms[i].last_release)
            return &platforms[i];
    return NULL;
}

unsigned iga_register_bytes(uint32_t ip_version) {
    return generation_of(ip_version) ? generation_of(ip_version)->register_bytes : 64;
}

struct decoder {
    const struct iga *iga;
    const struct gpu_generation *gpu;
    const void *view;
    int32_t offset;
    const GArray *earlier;
    struct iga_instruction *instruction;
};

#define GET(name, ...) decoder->iga->name(decoder->view, decoder->offset, ##__VA_ARGS__)

/* Jumps then name offsets as every listing shows them. */
static const char *name_label(int32_t offset, void *label) {
    g_snprintf(label, LABEL_BYTES, "0x%x", (unsigned)offset);
    return label;
}

static char *without_padding(char *text) {
    char *out = text;
    for (const char *in = text; *in; in++)
        if (!g_ascii_isspace(*in))
            *out++ = *in;
        else if (out > text && out[-1] != ' ')
            *out++ = ' ';
    *out = '\0';
    return g_strdup(g_strchomp(text));
}

const char *iga_operation(const char *text) {
    const char *predicate_end = text[0] == '(' ? strstr(text, ") ") : NULL;
    return predicate_end ? predicate_end + 2 : text;
}

static enum iga_operation operation_of(const char *text) {
    /* clang-format off */
    static const struct {
        const char *name;
        enum iga_operation operation;
    } names[] = {
        {"mov", OP_MOVE}, {"add", OP_ADD}, {"mad", OP_MULTIPLY_ADD}, {"mul", OP_MULTIPLY}, {"send", OP_SEND},
        {"sync", OP_SYNC}, {"shl", OP_SHIFT_LEFT}, {"sel", OP_SELECT}, {"and", OP_AND}, {"or", OP_OR},
        {"shr", OP_SHIFT_RIGHT}, {"asr", OP_SHIFT_RIGHT}, {"add3", OP_ADD}, {"addc", OP_ADD_CARRY},
        {"subb", OP_SUBTRACT_BORROW}, {"macl", OP_MULTIPLY_LOW}, {"mach", OP_MULTIPLY_HIGH},
        {"mac", OP_MULTIPLY_ACCUMULATE}, {"math", OP_MATH}, {"madm", OP_DIVISION_STEP}, {"dpas", OP_XMX},
        {"dpasw", OP_XMX}, {"bdpas", OP_XMX}, {"sendc", OP_SEND}, {"sendg", OP_SEND}, {"sendgc", OP_SEND},
        {"sendgx", OP_SEND}, {"nop", OP_NOTHING}, {"illegal", OP_NOTHING}, {"wait", OP_NOTHING},
        {"halt", OP_NOTHING}, {"jmpi", OP_JUMP}, {"brc", OP_JUMP}, {"brd", OP_JUMP}, {"goto", OP_GOTO},
        {"join", OP_JOIN}, {"endif", OP_JOIN}, {"if", OP_IF}, {"else", OP_ELSE}, {"while", OP_WHILE},
        {"break", OP_BREAK}, {"cont", OP_CONTINUE}, {"call", OP_CALL}, {"calla", OP_CALL}, {"ret", OP_RETURN},
    };
    /* clang-format on */
    size_t length = strcspn(text, ". ");
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        if (names[i].name[0] == text[0] && !strncmp(names[i].name, text, length) && !names[i].name[length])
            return names[i].operation;
    return OP_OTHER;
}

/* {$3} sets a token. {$3.dst} waits for the result of the instruction that set it, and {$3.src} until that
 * has read its sources. {I@2} waits for the last instruction but one of the integer pipe. */
static void read_scoreboard(struct iga_instruction *instruction, const char *operation) {
    const char *options = strchr(operation, '{');
    uint32_t *listed = instruction->operation != OP_SYNC           ? NULL
                       : g_str_has_prefix(operation, "sync.allwr") ? &instruction->awaits_results
                       : g_str_has_prefix(operation, "sync.allrd") ? &instruction->awaits_sources
                                                                   : NULL;
    if (listed && g_str_has_prefix(operation + strlen("sync.allwr"), " null"))
        *listed = UINT32_MAX;
    for (char *at = strchr(operation, '$'); at; at = strchr(at, '$')) {
        bool is_operand = listed && (!options || at < options);
        unsigned token = strtoul(at + 1, &at, 10) % IGA_TOKEN_COUNT;
        if (is_operand)
            *listed |= 1u << token;
        else if (g_str_has_prefix(at, ".dst"))
            instruction->awaits_results |= 1u << token;
        else if (g_str_has_prefix(at, ".src"))
            instruction->awaits_sources |= 1u << token;
        else
            instruction->token = (int8_t)token;
    }
    const char *distance = options ? strchr(options, '@') : NULL;
    if (distance && g_ascii_isdigit(distance[1])) {
        static const char letters[] = "IFLMA";
        const char *letter = strchr(letters, distance[-1]);
        instruction->distance = distance[1] - '0';
        instruction->distance_pipe = letter              ? PIPE_INTEGER + (letter - letters)
                                     : instruction->pipe ? instruction->pipe
                                                         : PIPE_ALL;
    }
    instruction->ends_thread = options && strstr(options, "EOT");
}

static struct iga_operand typed_operand(const struct decoder *decoder, uint32_t type_number) {
    const struct iga_type *type = &decoder->iga->types[type_number % IGA_ENUM_MAX];
    return (struct iga_operand){.element_bytes = MAX(type->bytes, 1), .is_float = type->is_float};
}

/* `byte` counts from the start of `row`, and may lie past its end. */
static void place_operand(const struct decoder *decoder, struct iga_operand *operand, unsigned row,
                          unsigned byte, unsigned span) {
    unsigned row_bytes = decoder->gpu->register_bytes, end = ROW_COUNT;
    if (row < ROW_GENERAL)
        end = row < ROW_ACCUMULATORS ? row + 1 : ROW_GENERAL;
    row += byte / row_bytes;
    if (row >= end || !span)
        return;
    operand->form = OPERAND_REGISTER;
    operand->row = row;
    operand->first = byte % row_bytes;
    operand->span = MIN(span, MIN(end - row, UINT8_MAX) * row_bytes - operand->first);
    operand->rows = (operand->first + operand->span + row_bytes - 1) / row_bytes;
}

static void place_register(const struct decoder *decoder, struct iga_operand *operand, uint32_t kind,
                           int32_t number, int32_t element, unsigned span) {
    unsigned row = decoder->iga->first_rows[kind % IGA_ENUM_MAX];
    unsigned byte = MAX(element, 0) * operand->element_bytes;
    if (!row-- || number < 0)
        return;
    if (row == ROW_FLAGS)
        byte += 4 * number;
    place_operand(decoder, operand, row < ROW_ACCUMULATORS ? row : row + number, byte, span);
}

/* Returns the span of an operand that has an element for each lane, `stride` elements apart. */
static unsigned set_stride(struct iga_operand *operand, unsigned lanes, unsigned stride) {
    unsigned pitch = stride * operand->element_bytes;
    operand->is_scalar = lanes == 1 || !stride;
    operand->pitch = operand->is_scalar || pitch > 32 ? operand->element_bytes : pitch;
    operand->is_shuffled = !operand->is_scalar && pitch > 32;
    return (lanes - 1) * pitch + operand->element_bytes;
}

static unsigned set_region(struct iga_operand *operand, unsigned lanes, uint32_t vertical, uint32_t width,
                           uint32_t horizontal) {
    if (horizontal > REGION_HORIZONTAL_MAX)
        return set_stride(operand, lanes, 1);
    if (vertical > REGION_VERTICAL_MAX)
        return set_stride(operand, lanes, horizontal);
    /* The regions of an instruction with three sources have no width. */
    if (!width || width > REGION_WIDTH_MAX)
        return set_stride(operand, lanes, horizontal ? horizontal : vertical);
    if (width == 1)
        return set_stride(operand, lanes, vertical);
    if (width >= lanes || vertical == width * horizontal)
        return set_stride(operand, lanes, horizontal);
    operand->is_shuffled = true;
    operand->pitch = operand->element_bytes;
    return ((lanes / width - 1) * vertical + (width - 1) * horizontal + 1) * operand->element_bytes;
}

/* Which registers an indirect operand reaches is known only as it runs. The compiler adds the start of the
 * array to the index as a constant, so the operand is taken for the array's first element. */
static void place_indirect(const struct decoder *decoder, struct iga_operand *operand, int offset_bytes) {
    struct iga_operand *address = &decoder->instruction->reads[READ_ADDRESS];
    *address = (struct iga_operand){.element_bytes = 2, .pitch = 2};
    place_operand(decoder, address, ROW_ADDRESS, 0, 32);
    operand->is_shuffled = true;
    operand->pitch = operand->element_bytes;
    for (unsigned back = 1; back <= MIN(decoder->earlier->len, ADDRESS_SETUP_MAX); back++) {
        const struct iga_instruction *setup =
            &g_array_index(decoder->earlier, struct iga_instruction, decoder->earlier->len - back);
        if (!operands_share_a_row(&setup->writes[WRITE_DESTINATION], address))
            continue;
        int64_t byte = setup->constant % UINT16_MAX + offset_bytes;
        if (byte > 0)
            place_operand(decoder, operand, ROW_GENERAL, byte,
                          MAX(decoder->instruction->lanes, 16) * operand->element_bytes);
        return;
    }
}

static void read_destination(const struct decoder *decoder) {
    struct iga_operand *operand = &decoder->instruction->writes[WRITE_DESTINATION];
    uint32_t kind = GET(destination_register_kind), stride = 1;
    int16_t offset_bytes = 0;
    *operand = typed_operand(decoder, GET(destination_data_type));
    if (kind == OPERAND_KIND_INDIRECT) {
        GET(destination_indirect_imm_off, &offset_bytes);
        place_indirect(decoder, operand, offset_bytes);
    } else if (kind == OPERAND_KIND_DIRECT || kind == OPERAND_KIND_MACRO) {
        GET(destination_region, &stride);
        unsigned span = set_stride(operand, decoder->instruction->lanes,
                                   stride && stride <= REGION_HORIZONTAL_MAX ? stride : 1);
        place_register(decoder, operand, GET(destination_register_type), GET(destination_register),
                       GET(destination_sub_register), span);
    }
}

static void read_immediate(const struct decoder *decoder, unsigned source, const struct iga_type *type) {
    struct iga_operand *operand = &decoder->instruction->reads[source];
    uint64_t bits = 0;
    unsigned unused = 64 - 8 * operand->element_bytes;
    GET(source_immediate, source, &bits);
    operand->form =
        type->is_packed && (uint32_t)bits == 0x76543210 ? OPERAND_LANE_NUMBERS : OPERAND_IMMEDIATE;
    operand->is_scalar = !type->is_packed;
    if (!type->is_float)
        decoder->instruction->constant =
            type->is_signed ? (int64_t)(bits << unused) >> unused : (int64_t)(bits << unused >> unused);
}

static void read_source(const struct decoder *decoder, unsigned source) {
    struct iga_operand *operand = &decoder->instruction->reads[source];
    uint32_t kind = GET(source_register_kind, source), type = GET(source_data_type, source);
    uint32_t vertical = 0, width = 1, horizontal = 0;
    int16_t offset_bytes = 0;
    *operand = typed_operand(decoder, type);
    if (kind == OPERAND_KIND_IMMEDIATE) {
        read_immediate(decoder, source, &decoder->iga->types[type % IGA_ENUM_MAX]);
    } else if (kind == OPERAND_KIND_INDIRECT) {
        GET(source_indirect_imm_off, source, &offset_bytes);
        place_indirect(decoder, operand, offset_bytes);
    } else if (kind == OPERAND_KIND_DIRECT || kind == OPERAND_KIND_MACRO) {
        /* IGA gives no region for most special registers, which are read as scalars. */
        bool has_region = !GET(source_region, source, &vertical, &width, &horizontal);
        unsigned lanes = decoder->instruction->lanes;
        unsigned span = has_region ? set_region(operand, lanes, vertical, width, horizontal)
                                   : set_stride(operand, lanes, kind == OPERAND_KIND_MACRO);
        operand->is_negated = GET(source_modifier, source) == MODIFIER_NEGATED;
        place_register(decoder, operand, GET(source_register_type, source), GET(source_register, source),
                       GET(source_sub_register, source), span);
    }
}

/* It makes a register operand a block of bytes, such as a message's payload or a matrix. */
static void resize_operand(const struct decoder *decoder, struct iga_operand *operand, unsigned span) {
    struct iga_operand block = {.element_bytes = 4, .pitch = 4, .is_shuffled = true};
    block.is_float = operand->is_float;
    if (operand->rows)
        place_operand(decoder, &block, operand->row, operand->first, span);
    *operand = block;
}

static void read_message(const struct decoder *decoder, const char *operation) {
    struct iga_instruction *instruction = decoder->instruction;
    uint32_t lengths[3] = {0}, extended = MESSAGE_NO_DESCRIPTOR, descriptor = MESSAGE_NO_DESCRIPTOR;
    struct iga_operand *operands[] = {&instruction->reads[READ_SOURCE_0], &instruction->reads[READ_SOURCE_1],
                                      &instruction->writes[WRITE_DESTINATION]};
    GET(message_len, &lengths[0], &lengths[1], &lengths[2]);
    GET(send_descs, &extended, &descriptor);
    for (size_t i = 0; i < G_N_ELEMENTS(operands); i++)
        resize_operand(decoder, operands[i],
                       (lengths[i] > 64 ? 1 : lengths[i]) * decoder->gpu->register_bytes);
    if (strstr(operation, "a0.")) {
        instruction->reads[READ_ADDRESS] = (struct iga_operand){.element_bytes = 4, .is_scalar = true};
        place_operand(decoder, &instruction->reads[READ_ADDRESS], ROW_ADDRESS, 0, 16);
    }
    message_decode(instruction, descriptor, extended, decoder->gpu->register_bytes);
}

/* dpas.8xN adds the product of two matrices to N rows of sums. Each step of its depth of 8 takes 4 bytes. */
static void read_matrices(const struct decoder *decoder, const char *operation) {
    struct iga_instruction *instruction = decoder->instruction;
    const char *times = strchr(operation, 'x');
    unsigned rows = times && g_ascii_isdigit(times[1]) ? times[1] - '0' : 8;
    struct iga_operand *result = &instruction->writes[WRITE_DESTINATION], *sources = instruction->reads;
    resize_operand(decoder, result, rows * instruction->lanes * result->element_bytes);
    resize_operand(decoder, &sources[0], rows * instruction->lanes * sources[0].element_bytes);
    resize_operand(decoder, &sources[1], 8 * instruction->lanes * 4);
    resize_operand(decoder, &sources[2], rows * 8 * 4);
}

static void read_implicit_operands(const struct decoder *decoder) {
    struct iga_instruction *instruction = decoder->instruction;
    enum iga_operation operation = instruction->operation;
    struct iga_operand accumulator = {.element_bytes = 4};
    place_operand(decoder, &accumulator, ROW_ACCUMULATORS, 0,
                  set_stride(&accumulator, instruction->lanes, 1));
    if (operation == OP_MULTIPLY_LOW || operation == OP_MULTIPLY_HIGH || operation == OP_MULTIPLY_ACCUMULATE)
        instruction->reads[READ_ACCUMULATOR] = accumulator;
    if (operation == OP_ADD_CARRY || operation == OP_SUBTRACT_BORROW)
        instruction->writes[WRITE_ACCUMULATOR] = accumulator;

    instruction->is_predicated = GET(predicate);
    bool sets_flag = operation != OP_SELECT && operation < OP_XMX && GET(flag_modifier);
    if (!instruction->is_predicated && !sets_flag)
        return;
    /* A flag register has a bit for each lane, and IGA counts an instruction's first lane in fours. */
    struct iga_operand flag = {.element_bytes = 1, .pitch = 1, .is_scalar = instruction->lanes == 1};
    unsigned byte = 4 * (GET(flag_register) & 7) + 2 * (GET(flag_sub_register) & 1) + GET(channel_offset) / 2;
    place_operand(decoder, &flag, ROW_FLAGS, byte, MAX(instruction->lanes / 8, 1));
    if (instruction->is_predicated)
        instruction->reads[READ_FLAG] = flag;
    if (sets_flag)
        instruction->writes[WRITE_FLAG] = flag;
}

static void read_branch(const struct decoder *decoder) {
    struct iga_instruction *instruction = decoder->instruction;
    int32_t targets[8];
    uint32_t count = GET(inst_targets, targets);
    for (uint32_t i = 0; i < MIN(count, G_N_ELEMENTS(instruction->targets)); i++)
        instruction->targets[i] = targets[i];
    /* A return address has 8 bytes. */
    if (!count && GET(number_sources) > 0) {
        read_source(decoder, 0);
        resize_operand(decoder, &instruction->reads[READ_SOURCE_0], 8);
    }
    if (instruction->operation != OP_CALL)
        return;
    read_destination(decoder);
    resize_operand(decoder, &instruction->writes[WRITE_DESTINATION], 8);
    if (!count) {
        struct iga_operand *result = &instruction->writes[WRITE_ACCUMULATOR];
        *result = (struct iga_operand){.element_bytes = 4, .pitch = 4, .is_shuffled = true};
        place_operand(decoder, result, ROW_GENERAL + RETURN_REGISTER, 0, 4 * instruction->lanes);
    }
}

/* It follows G4_INST::getInstructionPipeXe() of Intel's compiler. */
static enum iga_pipe pipe_of(const struct gpu_generation *gpu, const struct iga_instruction *instruction) {
    const struct iga_operand *result = &instruction->writes[WRITE_DESTINATION], *sources = instruction->reads;
    if (instruction->operation >= OP_XMX)
        return instruction->operation >= OP_JUMP ? PIPE_INTEGER : PIPE_NONE;
    if (instruction->operation == OP_MATH)
        return gpu->math_is_in_order ? PIPE_MATH : PIPE_NONE;
    if (gpu->fp64_has_tokens && instruction->is_fp64)
        return PIPE_NONE;
    bool has_64_bits = result->element_bytes == 8 || sources[0].element_bytes == 8 ||
                       sources[1].element_bytes == 8 || sources[2].element_bytes == 8;
    if (gpu->math_is_in_order ? result->is_float && result->element_bytes == 8 : has_64_bits)
        return PIPE_LONG;
    if (gpu->converts_as_integer && instruction->operation == OP_MOVE &&
        (!sources[0].is_float || sources[0].element_bytes != result->element_bytes))
        return PIPE_INTEGER;
    return result->is_float ? PIPE_FLOAT : PIPE_INTEGER;
}

static void read_operands(const struct decoder *decoder, const char *operation) {
    struct iga_instruction *instruction = decoder->instruction;
    read_destination(decoder);
    int32_t sources = GET(number_sources);
    for (int32_t source = 0; source < MIN(sources, READ_SOURCE_2 + 1); source++)
        read_source(decoder, source);
    if (instruction->operation == OP_SEND)
        read_message(decoder, operation);
    if (instruction->operation == OP_XMX)
        read_matrices(decoder, operation);
    for (int slot = -1; slot <= READ_SOURCE_2; slot++) {
        const struct iga_operand *operand = slot < 0 ? instruction->writes : &instruction->reads[slot];
        instruction->is_fp64 |= operand->is_float && operand->element_bytes == 8;
    }
    /* Before Xe-HPC, mach gives the low half of a product unless it also writes the accumulator. */
    if (instruction->operation == OP_MULTIPLY_HIGH && !decoder->gpu->math_is_in_order &&
        !strstr(operation, "AccWrEn"))
        instruction->operation = OP_MULTIPLY_LOW;
}

static void decode(const struct decoder *decoder) {
    struct iga_instruction *instruction = decoder->instruction;
    char text[512] = "", label[LABEL_BYTES];
    GET(inst_syntax, text, sizeof text, 0, name_label, label);
    *instruction = (struct iga_instruction){.text = without_padding(text),
                                            .offset = decoder->offset,
                                            .targets = {IGA_NO_TARGET, IGA_NO_TARGET},
                                            .token = -1};
    const char *operation = iga_operation(instruction->text);
    uint32_t lanes = GET(execution_size);
    instruction->operation = operation_of(operation);
    instruction->lanes = CLAMP(lanes, 1, 32);
    if (instruction->operation >= OP_JUMP)
        read_branch(decoder);
    else if (instruction->operation <= OP_SEND)
        read_operands(decoder, operation);
    if (instruction->operation != OP_NOTHING)
        read_implicit_operands(decoder);
    instruction->pipe = pipe_of(decoder->gpu, instruction);
    read_scoreboard(instruction, operation);
}

static void clear_instruction(void *instruction) {
    g_free(((struct iga_instruction *)instruction)->text);
}

GArray *iga_disassemble(struct trace_bytes code, uint32_t ip_version, char **why) {
    const struct iga *iga = iga_load();
    const struct gpu_generation *gpu = generation_of(ip_version);
    if (iga->failure || !gpu) {
        *why = iga->failure ? g_strdup(iga->failure)
                            : g_strdup_printf("No disassembly: zeprof does not know GPUs of version %u.%u.",
                                              ip_version >> 22, ip_version >> 14 & 0xff);
        return NULL;
    }
    char error[256];
    int status = 0;
    void *view = iga->create(gpu->platform, code.data, code.size, &status, error, sizeof error,
                             gpu->fp64_has_tokens ? ENCODING_FP64_TOKENS : 0);
    GArray *instructions = NULL;
    if (view && !status) {
        struct iga_instruction instruction;
        instructions = g_array_sized_new(false, false, sizeof instruction, code.size / 12);
        g_array_set_clear_func(instructions, clear_instruction);
        struct decoder decoder = {iga, gpu, view, 0, instructions, &instruction};
        for (int32_t size; (size = iga->inst_size(view, decoder.offset)) > 0; decoder.offset += size) {
            decode(&decoder);
            g_array_append_val(instructions, instruction);
        }
    } else {
        *why = g_strdup("No disassembly: IGA cannot decode this kernel. Either the binary is damaged, or IGA "
                        "is older than the GPU. " IGA_INSTALL_ADVICE);
    }
    if (view)
        iga->destroy(view);
    return instructions;
}
