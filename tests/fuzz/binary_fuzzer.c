/* Any bytes pass through the handling of ELF, DWARF and .ze_info, and stand for instructions in the analysis
 * of control flow, registers and waits. */
#include "report/code/lines.h"
#include "report/code/registers.h"
#include "report/code/waits.h"
#include "report/code/zebin.h"
#include "tracer/format/debug_info.h"

#include <stdlib.h>
#include <string.h>

#define TEXT_PREFIX ".text."

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void read_kernel(struct zebin *zebin, const char *symbol) {
    struct trace_bytes code = zebin_code(zebin, symbol);
    Dwarf_Die unit;
    struct line_table *table = zebin_unit(zebin, symbol, &unit) ? line_table_read(&unit, code.size) : NULL;
    for (size_t offset = 0; offset <= code.size; offset += CODE_SLOT_BYTES) {
        const struct source_line *place = place_of_user(line_table_find(table, offset));
        if (place && (!place->file || !place->line))
            abort();
    }
    line_table_free(table);
    g_array_unref(zebin_functions(zebin, symbol));
    g_array_unref(zebin_references(zebin, symbol));
    zebin_settings(zebin, symbol);
}

static void read_binary(const char *bytes, size_t size) {
    g_autoptr(GPtrArray) zebins = zebins_open(g_memdup2(bytes, size), size);
    struct zebin *zebin = zebins->len ? zebins->pdata[zebins->len - 1] : NULL;
    const char *end = bytes + size;
    unsigned kernels = 0;
    for (const char *at = bytes;
         zebin && kernels++ < 8 && (at = memmem(at, end - at, TEXT_PREFIX, strlen(TEXT_PREFIX)));)
        read_kernel(zebin, at += strlen(TEXT_PREFIX));
}

static struct iga_operand operand_of(uint8_t byte) {
    uint8_t rows = byte % 3;
    return (struct iga_operand){ROW_GENERAL + byte / 16, 64 * rows, rows, 0, 4 << (byte & 1), 4,
                                OPERAND_REGISTER};
}

/* Each instruction is made of six bytes, and its offset is its index. */
static void follow_flow(const uint8_t *bytes, size_t size) {
    g_autoptr(GArray) instructions = g_array_new(false, false, sizeof(struct iga_instruction));
    for (const uint8_t *at = bytes; at + 6 <= bytes + MIN(size, 6 * 256); at += 6) {
        struct iga_instruction instruction = {.offset = instructions->len,
                                              .operation = at[0] % (OP_RETURN + 1),
                                              .is_predicated = at[0] >> 7,
                                              .targets = {at[1], at[2]},
                                              .token = (int8_t)(at[3] % 5 - 1),
                                              .awaits_results = at[3] >> 4,
                                              .pipe = at[1] % PIPE_COUNT,
                                              .distance = at[2] % 8,
                                              .distance_pipe = at[4] % (PIPE_ALL + 1),
                                              .reads = {operand_of(at[4])},
                                              .writes = {operand_of(at[5])}};
        g_array_append_val(instructions, instruction);
    }
    if (!instructions->len)
        return;
    struct flow *flow = flow_analyse(instructions, NULL);
    struct registers *registers = registers_analyse(flow, 64);
    struct waits *waits = waits_analyse(flow);
    for (uint32_t i = 0; i < flow->count; i++) {
        struct awaited found[2 * WAITS_MAX];
        unsigned count = waits_by_token(waits, i, found);
        for (count += waits_by_distance(waits, i, found + count); count--;)
            if (found[count].instruction >= flow->count)
                abort();
        if (registers_live(registers, i) > 17 || flow_common_depth(flow, i, i) != flow_depth(flow, i))
            abort();
    }
    waits_free(waits);
    registers_free(registers);
    flow_free(flow);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    g_autofree char *bytes = g_malloc0(size + 1);
    memcpy(bytes, data, size);
    read_binary(bytes, size);
    follow_flow(data, size);
    struct debug_info info = {0};
    debug_info_read(&info, data, size);
    debug_info_free(&info);
    return 0;
}
