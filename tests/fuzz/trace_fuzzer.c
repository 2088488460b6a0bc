/* Reads the input as a trace file, analyses it and prints it. Checksums are made right first, unless they are
 * zero, so that mutations reach the records. */
#include "report/assemble/analyse.h"
#include "report/views/json/json.h"
#include "report/views/text/text.h"
#include "tracer/format/file.h"

#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes);

static void mend_checksums(uint8_t *data, size_t size_bytes) {
    struct trace_chunk_header header;
    for (size_t at = sizeof(struct trace_file_header); at + sizeof header <= size_bytes;
         at += sizeof header + header.size_bytes) {
        memcpy(&header, data + at, sizeof header);
        header.size_bytes = MIN(header.size_bytes, size_bytes - at - sizeof header);
        if (!header.checksum)
            continue;
        header.checksum = trace_chunk_checksum(&header, data + at + sizeof header);
        memcpy(data + at, &header, sizeof header);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes) {
    g_autofree uint8_t *file = g_memdup2(data, size_bytes);
    mend_checksums(file, size_bytes);
    int fd = memfd_create("trace", 0);
    g_assert(trace_file_write(fd, file, size_bytes, 0) || !size_bytes);
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);

    g_autoptr(traces_handle) traces = traces_open((const char *[]){path, NULL}, NULL, NULL);
    g_autoptr(analysis_handle) analysis =
        traces ? analysis_run(traces, size_bytes % GROUPING_COUNT, NULL) : NULL;
    if (analysis) {
        report_text(stdout, analysis, 0);
        report_json_print(stdout, analysis, 0);
    }
    close(fd);
    return 0;
}
