#include "tracer/host/mappings.h"

#include "tracer/host/state.h"
#include "tracer/writer/trace.h"

#include <fnmatch.h>
#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

struct walk {
    size_t index;
    uint64_t unloads;
};

static size_t padded(size_t size_bytes, size_t alignment) {
    return (size_bytes + alignment - 1) & ~(alignment - 1);
}

static void find_build_id(const struct dl_phdr_info *object, const ElfW(Phdr) * notes,
                          struct trace_bytes *id) {
    size_t alignment = notes->p_align == 8 ? 8 : 4;
    for (size_t offset = 0; offset + sizeof(ElfW(Nhdr)) <= notes->p_memsz;) {
        const ElfW(Nhdr) *note = (const void *)(object->dlpi_addr + notes->p_vaddr + offset);
        size_t header_bytes = padded(sizeof *note + note->n_namesz, alignment);
        offset += header_bytes + padded(note->n_descsz, alignment);
        if (offset <= notes->p_memsz && note->n_type == NT_GNU_BUILD_ID && note->n_namesz == sizeof "GNU" &&
            memcmp(note + 1, "GNU", sizeof "GNU") == 0)
            *id = (struct trace_bytes){(const uint8_t *)note + header_bytes, note->n_descsz};
    }
}

static void note_tracing_code(const char *name, const struct trace_mapping *mapping) {
    uintptr_t ours = (uintptr_t)mappings_update;
    bool is_ours = mapping->start <= ours && ours < mapping->end;
    if ((!is_ours && fnmatch("libze_@(loader|*_layer).so*", basename(name), FNM_EXTMATCH) != 0) ||
        host_state.mappings.tracing_code_count == TRACING_CODE_MAX ||
        mappings_is_tracing_code(mapping->start))
        return;
    host_state.mappings.tracing_code[host_state.mappings.tracing_code_count].start = mapping->start;
    host_state.mappings.tracing_code[host_state.mappings.tracing_code_count].end = mapping->end;
    host_state.mappings.tracing_code_count++;
}

/* A program that was started as `ld.so PROGRAM` has no interpreter, and its executable is ld.so. */
const char *mappings_path_of(const struct dl_phdr_info *object) {
    if (*object->dlpi_name)
        return object->dlpi_name;
    const char *named = (const char *)getauxval(AT_EXECFN);
    return named && !getauxval(AT_BASE) ? named : "/proc/self/exe";
}

static void define(const struct dl_phdr_info *object) {
    char path[PATH_MAX];
    if (!realpath(mappings_path_of(object), path))
        return;
    struct trace_mapping mapping = {
        .start = UINT64_MAX, .load_bias = object->dlpi_addr, .path = path, .time_ns = trace_now_ns()};
    for (const ElfW(Phdr) *segment = object->dlpi_phdr; segment < object->dlpi_phdr + object->dlpi_phnum;
         segment++) {
        uint64_t start = object->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_NOTE)
            find_build_id(object, segment, &mapping.build_id);
        if (segment->p_type == PT_LOAD) {
            mapping.start = start < mapping.start ? start : mapping.start;
            mapping.end = start + segment->p_memsz;
        }
    }
    note_tracing_code(object->dlpi_name, &mapping);
    trace_define_mapping(&mapping);
}

static int visit(struct dl_phdr_info *object, size_t size_bytes, void *argument) {
    struct walk *walk = argument;
    if (walk->index == 0) {
        walk->unloads = object->dlpi_subs;
        if (object->dlpi_adds == host_state.mappings.loads &&
            object->dlpi_subs == host_state.mappings.unloads)
            return 1;
        /* The list has closed up, by at most this much. */
        uint64_t gone = object->dlpi_subs - host_state.mappings.unloads;
        host_state.mappings.defined_count =
            gone < host_state.mappings.defined_count ? host_state.mappings.defined_count - gone : 0;
        host_state.mappings.loads = object->dlpi_adds;
        host_state.mappings.unloads = object->dlpi_subs;
    }
    if (walk->index++ >= host_state.mappings.defined_count) {
        define(object);
        host_state.mappings.defined_count = walk->index;
    }
    return 0;
}

uint64_t mappings_update(void) {
    struct walk walk = {0};
    dl_iterate_phdr(visit, &walk);
    return walk.unloads;
}

bool mappings_is_tracing_code(uintptr_t address) {
    for (unsigned i = 0; i < host_state.mappings.tracing_code_count; i++)
        if (host_state.mappings.tracing_code[i].start <= address &&
            address < host_state.mappings.tracing_code[i].end)
            return true;
    return false;
}
