/* stall-trace DIRECTORY ROWS BINARY...
 *
 * Writes a trace in which each kernel of each binary ran once, and has samples at up to ROWS offsets: one
 * Active and two SbidStall at every eighth byte of its code. It prints the number of rows. */
#include "report/code/zebin.h"
#include "tracer/format/builder.h"
#include "tracer/format/file.h"

#include <gelf.h>
#include <glib.h>
#include <stdio.h>
#include <stdlib.h>

#define ROWS_PER_RECORD 512

static const char *const reasons[] = {"Active",    "ControlStall",    "PipeStall",
                                      "SendStall", "DistStall",       "SbidStall",
                                      "SyncStall", "InstrFetchStall", "OtherStall"};
static const uint8_t counts[] = {1, 0, 0, 0, 0, 2, 0, 0, 0};

static struct trace_stream *definitions, *samples;
static uint64_t kernel_count, row_count;

static void write_rows(uint64_t rows) {
    for (uint64_t first = 0; first < rows; first += ROWS_PER_RECORD) {
        uint8_t bytes[ROWS_PER_RECORD * (TRACE_VARINT_MAX_BYTES + sizeof counts)], *at = bytes;
        for (uint64_t row = first; row < MIN(rows, first + ROWS_PER_RECORD); row++)
            at = mempcpy(trace_put_varint(at, (row == first ? row : 1) * CODE_SLOT_BYTES), counts,
                         sizeof counts);
        trace_write_stalls(samples, &(struct trace_stalls){.group = 1,
                                                           .device = 1,
                                                           .address_bits = 32,
                                                           .rows = {bytes, at - bytes},
                                                           .kernel = kernel_count});
    }
    row_count += rows;
}

static void write_kernel(const char *symbol, uint64_t binary_hash, uint64_t rows) {
    uint64_t id = ++kernel_count;
    trace_write_kernel(
        definitions,
        &(struct trace_kernel){.id = id, .symbol = symbol, .code_hash = id, .binary_hash = binary_hash});
    trace_write_shape(definitions, &(struct trace_shape){.id = id, .kernel = id});
    trace_write_totals(definitions, &(struct trace_totals){.queue = 1,
                                                           .shape = id,
                                                           .submitted = 1,
                                                           .ended = 1,
                                                           .timed = 1,
                                                           .total_ticks = 1000,
                                                           .min_ticks = 1000,
                                                           .max_ticks = 1000});
    write_rows(rows);
}

static void write_module(const char *directory, const char *path, uint64_t max_rows) {
    g_autofree char *bytes = NULL;
    size_t size;
    if (!g_file_get_contents(path, &bytes, &size, NULL))
        g_error("cannot read %s", path);
    uint64_t hash = trace_hash(bytes, size);
    if (!trace_file_store_binary(directory, hash, bytes, size))
        g_error("cannot store %s", path);

    Elf *elf = elf_memory(bytes, size);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        GElf_Sym symbol;
        gelf_getshdr(section, &header);
        for (int i = 0; header.sh_type == SHT_SYMTAB && gelf_getsym(elf_getdata(section, NULL), i, &symbol);
             i++)
            if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC)
                write_kernel(elf_strptr(elf, header.sh_link, symbol.st_name), hash,
                             MIN(max_rows, symbol.st_size / CODE_SLOT_BYTES));
    }
    elf_end(elf);
}

int main(int argc, char **argv) {
    if (argc < 4)
        return EXIT_FAILURE;
    g_autofree char *path = g_build_filename(argv[1], "stalls" TRACE_FILE_SUFFIX, NULL);
    struct trace_builder *builder = g_mkdir_with_parents(argv[1], 0777) ? NULL : trace_builder_create(path);
    if (!builder)
        g_error("cannot create %s", path);
    definitions = trace_builder_stream(builder, TRACE_CHUNK_DEFINITIONS);
    samples = trace_builder_stream(builder, TRACE_CHUNK_SAMPLES);
    trace_write_process(definitions, &(struct trace_process){.origin = TRACE_ORIGIN_IMPORTED,
                                                             .command = "stall-trace",
                                                             .rank = TRACE_UNKNOWN,
                                                             .local_rank = TRACE_UNKNOWN,
                                                             .world_size = TRACE_UNKNOWN});
    trace_write_exit(definitions, &(struct trace_exit){.time_ns = 1000000000});
    trace_write_device(definitions, &(struct trace_device){.id = 1,
                                                           .name = "Simulated GPU",
                                                           .tile = TRACE_UNKNOWN,
                                                           .timer_hz = 1000000000,
                                                           .kernel_timestamp_bits = 64});
    trace_write_queue(definitions, &(struct trace_queue){.id = 1, .device = 1});
    trace_write_group(definitions, &(struct trace_group){1, 1, "EuStallSampling", TRACE_SAMPLING_STALLS,
                                                         G_N_ELEMENTS(reasons)});
    for (size_t i = 0; i < G_N_ELEMENTS(reasons); i++)
        trace_write_metric(definitions, &(struct trace_metric){1, i, reasons[i], "events", TRACE_VALUE_UINT});
    elf_version(EV_CURRENT);
    for (int i = 3; i < argc; i++)
        write_module(argv[1], argv[i], strtoull(argv[2], NULL, 10));
    printf("%" G_GUINT64_FORMAT "\n", row_count);
    return trace_builder_finish(builder) ? EXIT_SUCCESS : EXIT_FAILURE;
}
