/* The names and numbers are those of DWARF's call frame information, and of the x86-64 ABI. Whatever is
 * damaged or unusual, such as the frame of a signal, gives a rule that ends the stack. */
#include "tracer/host/frame_rules.h"

#include <stdbool.h>
#include <string.h>

#define REMEMBERED_MAX 8

enum dwarf_register {
    DWARF_RBX = 3,
    DWARF_RBP = 6,
    DWARF_RSP = 7,
    DWARF_RETURN = 16,
};

enum frame_operation {
    CFA_NOP = 0x00,
    CFA_ADVANCE_1 = 0x02,
    CFA_ADVANCE_2 = 0x03,
    CFA_ADVANCE_4 = 0x04,
    CFA_OFFSET_EXTENDED = 0x05,
    CFA_RESTORE_EXTENDED = 0x06,
    CFA_UNDEFINED = 0x07,
    CFA_SAME_VALUE = 0x08,
    CFA_REGISTER = 0x09,
    CFA_REMEMBER_STATE = 0x0a,
    CFA_RESTORE_STATE = 0x0b,
    CFA_DEFINE = 0x0c,
    CFA_DEFINE_REGISTER = 0x0d,
    CFA_DEFINE_OFFSET = 0x0e,
    CFA_DEFINE_EXPRESSION = 0x0f,
    CFA_EXPRESSION = 0x10,
    CFA_OFFSET_EXTENDED_SIGNED = 0x11,
    CFA_DEFINE_SIGNED = 0x12,
    CFA_DEFINE_OFFSET_SIGNED = 0x13,
    CFA_ARGUMENTS_SIZE = 0x2e,
    CFA_ADVANCE = 0x40, /* These three carry an operand in their low bits. */
    CFA_OFFSET = 0x80,
    CFA_RESTORE = 0xc0,
};
#define OPERAND_MASK 0x3f
#define EXPRESSION_RBP_PLUS 0x76
#define EXPRESSION_DEREFERENCE 0x06

/* Every linker writes the index with these encodings: version 1, then 32-bit numbers. */
static const uint8_t index_header[] = {1, 0x1b, 0x03, 0x3b};

/* A reader that would pass its end gives zeros, and has failed from then on. */
struct frame_reader {
    uintptr_t at, end;
    bool failed;
};

/* A place says where one of the caller's registers is. */
struct register_place {
    enum {
        PLACE_SAME,
        PLACE_LOST,
        PLACE_FROM_CALLER,
        PLACE_FROM_RBP
    } kind;
    int64_t offset_bytes;
};

struct frame_row {
    uint64_t base;
    int64_t offset_bytes;
    bool is_realigned;
    struct register_place rbp, rbx, return_address;
};

struct frame_program {
    uint64_t code_factor;
    int64_t data_factor;
    unsigned address_encoding;
    bool has_augmentation;
    uintptr_t address, wanted_address;
    struct frame_row row, initial, remembered[REMEMBERED_MAX];
    unsigned remembered_count;
};

static struct frame_reader reader_at(const struct dl_phdr_info *object, uintptr_t address) {
    for (const ElfW(Phdr) *segment = object->dlpi_phdr; segment < object->dlpi_phdr + object->dlpi_phnum;
         segment++) {
        uintptr_t start = object->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_R && address - start < segment->p_filesz)
            return (struct frame_reader){address, start + segment->p_filesz};
    }
    return (struct frame_reader){.failed = true};
}

/* Returns a reader for the next bytes, and moves past them. */
static struct frame_reader take_part(struct frame_reader *reader, uint64_t size_bytes) {
    reader->failed |= size_bytes > reader->end - reader->at;
    if (reader->failed)
        return (struct frame_reader){.failed = true};
    reader->at += size_bytes;
    return (struct frame_reader){reader->at - size_bytes, reader->at};
}

static uint64_t take_fixed(struct frame_reader *reader, size_t size_bytes) {
    uint64_t value = 0;
    struct frame_reader part = take_part(reader, size_bytes);
    if (!part.failed)
        memcpy(&value, (const void *)part.at, size_bytes);
    return value;
}

static uint64_t take_varint(struct frame_reader *reader, bool is_signed) {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 63; shift += 7) {
        uint64_t byte = take_fixed(reader, 1);
        value |= (byte & 0x7f) << shift;
        if (!(byte & 0x80))
            return is_signed && byte & 0x40 ? value | UINT64_MAX << (shift + 7) : value;
    }
    reader->failed = true;
    return 0;
}

/* Only lengths are needed of the encoded numbers, so what they are relative to does not matter. */
static uint64_t take_encoded(struct frame_reader *reader, unsigned encoding) {
    static const uint8_t sizes_bytes[8] = {8, 0, 2, 4, 8};
    return sizes_bytes[encoding & 7] ? take_fixed(reader, sizes_bytes[encoding & 7])
                                     : take_varint(reader, false);
}

static struct frame_reader entry_at(const struct dl_phdr_info *object, uintptr_t address) {
    struct frame_reader reader = reader_at(object, address);
    uint64_t size_bytes = take_fixed(&reader, 4);
    return take_part(&reader, size_bytes);
}

static void place_register(struct frame_row *row, uint64_t number, struct register_place place) {
    if (number == DWARF_RBP)
        row->rbp = place;
    else if (number == DWARF_RBX)
        row->rbx = place;
    else if (number == DWARF_RETURN)
        row->return_address = place;
}

static void restore_register(struct frame_program *program, uint64_t number) {
    const struct frame_row *initial = &program->initial;
    place_register(&program->row, number,
                   number == DWARF_RBP   ? initial->rbp
                   : number == DWARF_RBX ? initial->rbx
                                         : initial->return_address);
}

static int64_t take_scaled(struct frame_reader *reader, const struct frame_program *program, bool is_signed) {
    return (int64_t)(take_varint(reader, is_signed) * (uint64_t)program->data_factor);
}

/* GCC describes a realigned frame by expressions that add a number to rbp. Others are not followed. */
static bool take_expression(struct frame_reader *reader, bool dereferences, int64_t *offset_bytes) {
    uint64_t size_bytes = take_varint(reader, false);
    struct frame_reader expression = take_part(reader, size_bytes);
    bool adds_to_rbp = take_fixed(&expression, 1) == EXPRESSION_RBP_PLUS;
    *offset_bytes = (int64_t)take_varint(&expression, true);
    return adds_to_rbp && (!dereferences || take_fixed(&expression, 1) == EXPRESSION_DEREFERENCE) &&
           !expression.failed && expression.at == expression.end;
}

static void run_register_operation(struct frame_program *program, struct frame_reader *reader, unsigned code,
                                   uint64_t number) {
    struct register_place place = {code == CFA_SAME_VALUE ? PLACE_SAME : PLACE_LOST};
    if (code == CFA_OFFSET_EXTENDED || code == CFA_OFFSET_EXTENDED_SIGNED)
        place = (struct register_place){PLACE_FROM_CALLER,
                                        take_scaled(reader, program, code == CFA_OFFSET_EXTENDED_SIGNED)};
    else if (code == CFA_EXPRESSION && take_expression(reader, false, &place.offset_bytes))
        place.kind = PLACE_FROM_RBP;
    else if (code == CFA_REGISTER)
        take_varint(reader, false);
    place_register(&program->row, number, place);
}

static void run_operation(struct frame_program *program, struct frame_reader *reader) {
    struct frame_row *row = &program->row;
    unsigned code = (unsigned)take_fixed(reader, 1);
    switch (code > OPERAND_MASK ? code & ~OPERAND_MASK : code) {
    case CFA_NOP:
        break;
    case CFA_ADVANCE:
        program->address += (code & OPERAND_MASK) * program->code_factor;
        break;
    case CFA_ADVANCE_1:
    case CFA_ADVANCE_2:
    case CFA_ADVANCE_4:
        program->address += take_fixed(reader, 1u << (code - CFA_ADVANCE_1)) * program->code_factor;
        break;
    case CFA_OFFSET:
        run_register_operation(program, reader, CFA_OFFSET_EXTENDED, code & OPERAND_MASK);
        break;
    case CFA_OFFSET_EXTENDED:
    case CFA_OFFSET_EXTENDED_SIGNED:
    case CFA_UNDEFINED:
    case CFA_SAME_VALUE:
    case CFA_REGISTER:
    case CFA_EXPRESSION:
        run_register_operation(program, reader, code, take_varint(reader, false));
        break;
    case CFA_RESTORE:
    case CFA_RESTORE_EXTENDED:
        restore_register(program, code > OPERAND_MASK ? code & OPERAND_MASK : take_varint(reader, false));
        break;
    case CFA_REMEMBER_STATE:
        reader->failed |= program->remembered_count == REMEMBERED_MAX;
        if (!reader->failed)
            program->remembered[program->remembered_count++] = *row;
        break;
    case CFA_RESTORE_STATE:
        reader->failed |= !program->remembered_count;
        if (!reader->failed)
            *row = program->remembered[--program->remembered_count];
        break;
    case CFA_DEFINE:
    case CFA_DEFINE_SIGNED:
    case CFA_DEFINE_REGISTER:
        row->base = take_varint(reader, false);
        row->is_realigned = false;
        if (code != CFA_DEFINE_REGISTER)
            row->offset_bytes =
                code == CFA_DEFINE ? (int64_t)take_varint(reader, false) : take_scaled(reader, program, true);
        break;
    case CFA_DEFINE_OFFSET:
        row->offset_bytes = (int64_t)take_varint(reader, false);
        break;
    case CFA_DEFINE_OFFSET_SIGNED:
        row->offset_bytes = take_scaled(reader, program, true);
        break;
    case CFA_DEFINE_EXPRESSION:
        row->is_realigned = true;
        row->base = take_expression(reader, true, &row->offset_bytes) ? DWARF_RBP : DWARF_RETURN;
        break;
    case CFA_ARGUMENTS_SIZE:
        take_varint(reader, false);
        break;
    default:
        reader->failed = true;
    }
}

static bool run_operations(struct frame_program *program, struct frame_reader *reader) {
    while (!reader->failed && reader->at < reader->end && program->address <= program->wanted_address)
        run_operation(program, reader);
    return !reader->failed;
}

/* Reads the entry that many functions share, and runs its operations. */
static bool read_common_entry(struct frame_program *program, struct frame_reader reader) {
    bool is_common = take_fixed(&reader, 4) == 0;
    uint64_t version = take_fixed(&reader, 1);
    struct frame_reader letters = reader;
    while (take_fixed(&reader, 1))
        ;
    program->code_factor = take_varint(&reader, false);
    program->data_factor = (int64_t)take_varint(&reader, true);
    uint64_t letter = take_fixed(&letters, 1);
    program->has_augmentation = letter == 'z';
    if (!is_common || version > 3 || take_fixed(&reader, 1) != DWARF_RETURN ||
        (letter && !program->has_augmentation))
        return false;
    uint64_t size_bytes = letter ? take_varint(&reader, false) : 0;
    struct frame_reader data = take_part(&reader, size_bytes);
    while (letter && (letter = take_fixed(&letters, 1))) {
        unsigned encoding = (unsigned)take_fixed(&data, 1);
        if (letter == 'R')
            program->address_encoding = encoding;
        else if (letter == 'P')
            take_encoded(&data, encoding);
        else if (letter != 'L')
            return false;
    }
    return !data.failed && run_operations(program, &reader);
}

/* Returns the entry of the last function that starts at or before `address`, and sets its start. */
static uintptr_t find_entry(const struct dl_phdr_info *object, uintptr_t address, uintptr_t *start) {
    uintptr_t index = 0;
    for (unsigned i = 0; i < object->dlpi_phnum; i++)
        if (object->dlpi_phdr[i].p_type == PT_GNU_EH_FRAME)
            index = object->dlpi_addr + object->dlpi_phdr[i].p_vaddr;
    struct frame_reader reader = reader_at(object, index);
    uint64_t header = take_fixed(&reader, 8), count = take_fixed(&reader, 4);
    int32_t pair[2];
    struct frame_reader table = take_part(&reader, count * sizeof pair);
    if (table.failed || !count || memcmp(&header, index_header, sizeof index_header) != 0)
        return 0;
    uint64_t low = 0;
    for (uint64_t high = count; high - low > 1;) {
        uint64_t middle = (low + high) / 2;
        memcpy(pair, (const void *)(table.at + middle * sizeof pair), sizeof pair);
        *(index + (uintptr_t)pair[0] <= address ? &low : &high) = middle;
    }
    memcpy(pair, (const void *)(table.at + low * sizeof pair), sizeof pair);
    *start = index + (uintptr_t)pair[0];
    return index + (uintptr_t)pair[1];
}

/* In a realigned frame, slot 1 is at rbp itself. */
static unsigned slot_of(struct register_place place, bool is_realigned) {
    if (place.kind == PLACE_SAME)
        return 0;
    if (place.kind != (is_realigned ? PLACE_FROM_RBP : PLACE_FROM_CALLER) || place.offset_bytes % 8)
        return FRAME_SLOT_LOST;
    int64_t slot = is_realigned - place.offset_bytes / 8;
    return slot > 0 && slot < FRAME_SLOT_LOST ? (unsigned)slot : FRAME_SLOT_LOST;
}

struct frame_rule frame_rule_find(const struct dl_phdr_info *object, uintptr_t address) {
    const struct frame_rule end_of_stack = {0};
    struct frame_program program = {.wanted_address = address};
    struct frame_reader reader = entry_at(object, find_entry(object, address, &program.address));
    uintptr_t common_entry = reader.at, start = program.address;
    common_entry -= take_fixed(&reader, 4);
    if (reader.failed || !read_common_entry(&program, entry_at(object, common_entry)))
        return end_of_stack;
    program.initial = program.row;
    take_encoded(&reader, program.address_encoding);
    if (address - start >= take_encoded(&reader, program.address_encoding))
        return end_of_stack;
    uint64_t skipped_bytes = program.has_augmentation ? take_varint(&reader, false) : 0;
    take_part(&reader, skipped_bytes);
    const struct frame_row *row = &program.row;
    if (!run_operations(&program, &reader) || row->return_address.kind != PLACE_FROM_CALLER ||
        row->return_address.offset_bytes != -8 || row->offset_bytes != (int32_t)row->offset_bytes)
        return end_of_stack;
    return (struct frame_rule){.offset_bytes = (int32_t)row->offset_bytes,
                               .base = row->base == DWARF_RSP   ? FRAME_RSP
                                       : row->base == DWARF_RBP ? FRAME_RBP
                                       : row->base == DWARF_RBX ? FRAME_RBX
                                                                : FRAME_NONE,
                               .is_realigned = row->is_realigned,
                               .rbp_slot = slot_of(row->rbp, row->is_realigned),
                               .rbx_slot = slot_of(row->rbx, row->is_realigned)};
}
