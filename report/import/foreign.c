#include "report/import/foreign.h"

#include "tracer/format/format.h"

#include <glib.h>
#include <string.h>

#define ANYWHERE SIZE_MAX
#define SIGN(offset, text) offset, text, sizeof(text) - 1
#define UNPACK ". Unpack it first; zeprof reads only gzip by itself"
#define OTHER_GPU ". zeprof reads only profiles of Intel GPUs"
#define NO_KERNELS ", which has no kernels"

/* The first sign that a file has decides. */
static const struct {
    size_t offset;
    const char *text;
    size_t size_bytes;
    const char *phrase;
} signs[] = {
    {SIGN(0, TRACE_FILE_MAGIC), "a trace of zeprof already. Give it to `zeprof report`"},
    {SIGN(0, "\xfd"
             "7zXZ\0"),
     "compressed with xz" UNPACK},
    {SIGN(0, "\x28\xb5\x2f\xfd"), "compressed with zstd" UNPACK},
    {SIGN(0, "BZh"), "compressed with bzip2" UNPACK},
    {SIGN(0, "\x04\x22\x4d\x18"), "compressed with LZ4" UNPACK},
    {SIGN(0, "7z\xbc\xaf"), "a 7-Zip archive" UNPACK},
    {SIGN(257, "ustar"), "a tar archive. Unpack it, and name its folder"},
    {SIGN(0, "PK\3\4"), "a zip archive or a workbook. Unpack the archive, or save the sheet as CSV"},
    {SIGN(0, "\xd0\xcf\x11\xe0"), "an Excel workbook. Save the sheet as CSV"},
    {SIGN(0, "\177ELF"), "a program, not its profile"},
    {SIGN(0, "PERFILE2"), "a profile of Linux perf" NO_KERNELS},
    {SIGN(0, "SQLite format 3"), "an SQLite database, as VTune, Nsight Systems and rocprof write. Import the "
                                 "output of unitrace, iprof or PyTorch instead"},
    {SIGN(0, "NVIDIA Tegra Profiler"), "a report of Nsight Systems" OTHER_GPU},
    {SIGN(0, "NVR\0"), "a report of Nsight Compute" OTHER_GPU},
    {SIGN(0, "\xc1\x1f\xfc\xc1"), "part of a CTF trace. Import the tally that `iprof -r FOLDER` prints"},
    {SIGN(0, "\x57\x1d\xd1\x75"), "part of a CTF trace. Import the tally that `iprof -r FOLDER` prints"},
    {SIGN(0, "/* CTF 1."), "part of a CTF trace. Import the tally that `iprof -r FOLDER` prints"},
    {SIGN(ANYWHERE, "\"traceEvents\""), "Chrome JSON with other text before it. Remove that text"},
    {SIGN(ANYWHERE, "Self XPU"), "a table of PyTorch's key_averages(). Import the file that "
                                 "export_chrome_trace() writes"},
    {SIGN(ANYWHERE, "Self CUDA"), "a table of PyTorch's profiler for CUDA" OTHER_GPU},
    {SIGN(ANYWHERE, "Computing Task"), "a report of VTune. Import the output of unitrace, iprof or PyTorch "
                                       "instead"},
    {SIGN(ANYWHERE, "Total Time (ns)"), "a report of Nsight Systems" OTHER_GPU},
    {SIGN(ANYWHERE, "==PROF=="), "a report of Nsight Compute" OTHER_GPU},
    {SIGN(ANYWHERE, "TotalDurationNs"), "a table of rocprof" OTHER_GPU},
    {SIGN(ANYWHERE, "GPU Utilization (%)"), "a log of xpu-smi" NO_KERNELS},
    {SIGN(ANYWHERE, "Device Performance Timing Results"),
     "a report of the OpenCL Intercept Layer. Import the output of `unitrace --opencl -d` instead"},
    {SIGN(ANYWHERE, "onednn_verbose,"), "a log of oneDNN, which has no times from the GPU"},
};

/* A Perfetto trace has no magic number. It is a list of packets, each with the tag 0x0a and a length. */
static bool is_perfetto(const uint8_t *head, size_t size_bytes) {
    size_t at = 0, packets = 0;
    for (; at < size_bytes && head[at] == 0x0a; packets++) {
        size_t length = 0;
        for (unsigned shift = 0; ++at < size_bytes && shift < 28; shift += 7) {
            length |= (size_t)(head[at] & 0x7f) << shift;
            if (head[at] < 0x80)
                break;
        }
        at += 1 + length;
    }
    return packets >= 3 && at >= size_bytes && !g_utf8_validate((const char *)head, (gssize)size_bytes, NULL);
}

const char *foreign_format_of(const char *head, size_t size_bytes) {
    for (size_t i = 0; i < G_N_ELEMENTS(signs); i++) {
        size_t offset = signs[i].offset, length = signs[i].size_bytes;
        if (offset == ANYWHERE
                ? memmem(head, size_bytes, signs[i].text, length) != NULL
                : offset + length <= size_bytes && !memcmp(head + offset, signs[i].text, length))
            return signs[i].phrase;
    }
    return is_perfetto((const uint8_t *)head, size_bytes)
               ? "a Perfetto trace. Import iprof's tally, or the JSON that unitrace or PyTorch wrote, instead"
               : NULL;
}
