#include "report/code/code_files.h"

#include "report/code/regular_file.h"

#include <ar.h>
#include <elf.h>
#include <stdio.h>
#include <string.h>

#define SPIRV_MAGIC "\x03\x02\x23\x07"
#define OLD_FORMAT_MAGIC "CTNI"

bool code_file_is_meant(const char *path) {
    if (g_file_test(path, G_FILE_TEST_IS_DIR) || g_str_has_suffix(path, TRACE_FILE_SUFFIX))
        return false;
    struct trace_file_header header = {0};
    FILE *file = g_file_test(path, G_FILE_TEST_IS_REGULAR) ? fopen(path, "re") : NULL;
    bool is_trace = file && fread(&header, sizeof header, 1, file) == 1 &&
                    memcmp(header.magic, TRACE_FILE_MAGIC, sizeof header.magic) == 0;
    if (file)
        fclose(file);
    return !is_trace;
}

static bool starts_with(const char *bytes, size_t size_bytes, const char *magic) {
    return size_bytes >= strlen(magic) && memcmp(bytes, magic, strlen(magic)) == 0;
}

/* Returns what is wrong with a file that is of another kind altogether, or NULL. */
static const char *other_kind(const char *bytes, size_t size_bytes) {
    Elf64_Ehdr header = {0};
    memcpy(&header, bytes, MIN(size_bytes, sizeof header));
    if (!size_bytes)
        return "is empty";
    if (starts_with(bytes, size_bytes, SPIRV_MAGIC))
        return "is SPIR-V, which has no GPU instructions yet\n"
               "  compile it first: ocloc compile -spirv_input -file FILE -device DEVICE";
    if (starts_with(bytes, size_bytes, OLD_FORMAT_MAGIC))
        return "is in a format from before zebin\n  compile it again, with ocloc's --format zebin";
    if (!starts_with(bytes, size_bytes, ELFMAG) && !starts_with(bytes, size_bytes, ARMAG))
        return "is neither a trace nor a GPU binary\n  ocloc makes one: ocloc compile -file FILE -device "
               "DEVICE";
    if (header.e_ident[0] == ELFMAG0 && (header.e_machine == EM_X86_64 || header.e_machine == EM_AARCH64))
        return "is a program or a library for the host\n"
               "  record it with `zeprof record -- PROGRAM`, and then run `zeprof code` on the trace";
    return NULL;
}

GPtrArray *code_file_open(const char *path, GError **error) {
    size_t size_bytes;
    g_autofree char *bytes = regular_file_read(path, TRACE_BINARY_MAX_BYTES, &size_bytes, error);
    if (!bytes)
        return NULL;
    const char *fault = other_kind(bytes, size_bytes);
    bool is_damaged = false, has_kernels = false;
    g_autoptr(GPtrArray) zebins =
        fault ? NULL : zebins_check((uint8_t *)g_steal_pointer(&bytes), size_bytes, &is_damaged);
    for (unsigned i = 0; zebins && i < zebins->len; i++) {
        g_autoptr(GPtrArray) kernels = zebin_kernels(zebins->pdata[i]);
        has_kernels |= kernels->len > 0;
    }
    if (is_damaged)
        fault = "is cut short or damaged, or is not a zebin, which is what ocloc writes";
    else if (!fault && !has_kernels)
        fault = "has no kernels";
    if (!fault)
        return g_steal_pointer(&zebins);
    g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_FAILED, "%s %s", path, fault);
    return NULL;
}
