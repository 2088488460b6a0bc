/* Any bytes pass through the handling of ELF and DWARF, and any lines through the analysis of control flow.
 */
#include "report/code/flow.h"
#include "report/code/lines.h"
#include "report/code/zebin.h"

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

/* A line is an instruction; a jump ends with the number of the line that it goes to. */
static void follow_flow(const char *text) {
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    g_autoptr(GArray) instructions = g_array_new(false, false, sizeof(struct iga_instruction));
    for (uint32_t i = 0; lines[i]; i++) {
        const char *target = strstr(lines[i], " L");
        struct iga_instruction instruction = {i, target ? strtoul(target + 2, NULL, 10) : IGA_NO_TARGET,
                                              lines[i]};
        g_array_append_val(instructions, instruction);
    }
    struct flow *flow = flow_analyse(instructions);
    for (uint32_t i = 0; i < instructions->len; i++)
        if (flow_awaited(flow, i) != FLOW_NONE && flow_awaited(flow, i) >= instructions->len)
            abort();
    flow_free(flow);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    g_autofree char *bytes = g_malloc0(size + 1);
    memcpy(bytes, data, size);
    read_binary(bytes, size);
    follow_flow(bytes);
    return 0;
}
