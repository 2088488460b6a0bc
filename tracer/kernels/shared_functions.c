#include "tracer/kernels/shared_functions.h"

#include "tracer/format/elf_view.h"
#include "tracer/format/file.h"
#include "tracer/format/shared_code.h"
#include "tracer/writer/trace.h"

#include <stdlib.h>
#include <string.h>

#define TEXT_PREFIX ".text."
/* The debug ELF and the driver's call for a kernel's address may fill the bits above these differently. */
#define ADDRESS_MASK ((UINT64_C(1) << 48) - 1)
/* These bound the work and the records for one kernel. Past them, it is taken to call more than it does. */
#define CALL_DEPTH_MAX 16
#define RUNS_MAX 16

/* A function reaches to the next one. */
struct shared_function {
    uint64_t offset;
    bool is_local; /* It can be called with no relocation. */
    bool is_called;
};

/* A relocation gives a kernel, or else the shared function at `from`, the address of the one at `to`. */
struct shared_reference {
    uint64_t kernel_hash, from, to;
};

struct shared_functions {
    uint64_t address, size_bytes;
    size_t function_count, reference_count;
    struct shared_function *functions; /* They are in the order of their offsets. */
    struct shared_reference *references;
};

/* Returns the kernel whose code a section holds, or NULL. */
static const char *kernel_of(const struct elf_view *elf, const Elf64_Shdr *section) {
    const char *name = elf_view_text(elf, &elf->names, section->sh_name);
    return strncmp(name, TEXT_PREFIX, strlen(TEXT_PREFIX)) == 0 ? name + strlen(TEXT_PREFIX) : NULL;
}

/* It appends to an array that doubles whenever its count is a power of two. */
static bool append(void *array, size_t *count, const void *item, size_t item_bytes) {
    char *items;
    memcpy(&items, array, sizeof items);
    if (!(*count & (*count - 1)) && !(items = reallocarray(items, *count ? 2 * *count : 1, item_bytes)))
        return false;
    memcpy(items + (*count)++ * item_bytes, item, item_bytes);
    memcpy(array, &items, sizeof items);
    return true;
}

static bool add_functions(struct shared_functions *shared, const struct elf_view *elf,
                          const Elf64_Shdr *table, uint64_t shared_index) {
    Elf64_Sym symbol;
    for (uint64_t i = 0; elf_view_symbol(elf, table, i, &symbol); i++) {
        struct shared_function function = {symbol.st_value - shared->address,
                                           ELF64_ST_BIND(symbol.st_info) == STB_LOCAL};
        /* The section begins with an empty kernel, which nothing runs. */
        if (symbol.st_shndx == shared_index && ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && function.offset &&
            function.offset < shared->size_bytes &&
            !append(&shared->functions, &shared->function_count, &function, sizeof function))
            return false;
    }
    return true;
}

static bool add_references(struct shared_functions *shared, const struct elf_view *elf,
                           const Elf64_Shdr *relocations, uint64_t shared_index) {
    Elf64_Shdr code, table;
    const char *kernel = elf_view_section(elf, relocations->sh_info, &code) ? kernel_of(elf, &code) : NULL;
    if (!kernel || !elf_view_section(elf, relocations->sh_link, &table))
        return true;
    uint64_t hash = relocations->sh_info == shared_index ? 0 : trace_hash(kernel, strlen(kernel));
    size_t entry_bytes = relocations->sh_type == SHT_REL ? sizeof(Elf64_Rel) : sizeof(Elf64_Rela);
    Elf64_Rel relocation;
    for (uint64_t at = 0; at < relocations->sh_size &&
                          elf_view_read(elf, relocations->sh_offset + at, &relocation, sizeof relocation);
         at += entry_bytes) {
        Elf64_Sym symbol;
        if (!elf_view_symbol(elf, &table, ELF64_R_SYM(relocation.r_info), &symbol) ||
            symbol.st_shndx != shared_index)
            continue;
        struct shared_reference reference = {hash, relocation.r_offset, symbol.st_value - shared->address};
        if (!append(&shared->references, &shared->reference_count, &reference, sizeof reference))
            return false;
    }
    return true;
}

static int compare_functions(const void *a, const void *b) {
    uint64_t left = ((const struct shared_function *)a)->offset,
             right = ((const struct shared_function *)b)->offset;
    return (left > right) - (left < right);
}

static bool find_shared_section(const struct elf_view *elf, uint64_t *index, Elf64_Shdr *section) {
    for (*index = 0; elf_view_section(elf, *index, section); ++*index) {
        const char *kernel = kernel_of(elf, section);
        if (kernel && strcmp(kernel, TRACE_SHARED_CODE_NAME) == 0)
            return section->sh_addr;
    }
    return false;
}

struct shared_functions *shared_functions_read(const uint8_t *bytes, size_t size_bytes) {
    struct elf_view elf;
    Elf64_Shdr section;
    uint64_t shared_index;
    if (!elf_view_open(&elf, bytes, size_bytes) || !find_shared_section(&elf, &shared_index, &section))
        return NULL;
    struct shared_functions *shared = calloc(1, sizeof *shared);
    if (!shared)
        return NULL;
    *shared = (struct shared_functions){section.sh_addr, section.sh_size};
    bool is_whole = true;
    for (uint64_t i = 0; is_whole && elf_view_section(&elf, i, &section); i++)
        if (section.sh_type == SHT_SYMTAB)
            is_whole = add_functions(shared, &elf, &section, shared_index);
        else if (section.sh_type == SHT_REL || section.sh_type == SHT_RELA)
            is_whole = add_references(shared, &elf, &section, shared_index);
    if (!is_whole || !shared->function_count) {
        shared_functions_free(shared);
        return NULL;
    }
    qsort(shared->functions, shared->function_count, sizeof *shared->functions, compare_functions);
    return shared;
}

void shared_functions_free(struct shared_functions *shared) {
    if (!shared)
        return;
    free(shared->functions);
    free(shared->references);
    free(shared);
}

static struct shared_function *function_at(const struct shared_functions *shared, uint64_t offset) {
    size_t low = 0, high = shared->function_count;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        *(shared->functions[middle].offset <= offset ? &low : &high) = middle;
    }
    return &shared->functions[low];
}

/* Returns false if the kernel may call any function. One that names none has its pointers from memory. */
static bool mark_called(struct shared_functions *shared, uint64_t kernel_hash) {
    bool names_any = false, has_grown = true;
    for (size_t i = 0; i < shared->function_count; i++)
        shared->functions[i].is_called = shared->functions[i].is_local;
    for (unsigned depth = 0; has_grown && depth < CALL_DEPTH_MAX; depth++) {
        has_grown = false;
        for (size_t i = 0; i < shared->reference_count; i++) {
            const struct shared_reference *reference = &shared->references[i];
            if (reference->kernel_hash ? reference->kernel_hash != kernel_hash
                                       : !function_at(shared, reference->from)->is_called)
                continue;
            names_any |= reference->kernel_hash != 0;
            has_grown |= !function_at(shared, reference->to)->is_called;
            function_at(shared, reference->to)->is_called = true;
        }
    }
    return names_any && !has_grown;
}

void shared_functions_define(struct shared_functions *shared, const char *symbol,
                             const struct trace_code_load *own) {
    bool calls_any = !mark_called(shared, trace_hash(symbol, strlen(symbol)));
    uint64_t address = (own->address & ~ADDRESS_MASK) | (shared->address & ADDRESS_MASK);
    unsigned runs = 0;
    for (size_t first = 0, end = 0; first < shared->function_count; first = end + 1) {
        bool is_last = runs + 1 == RUNS_MAX;
        for (end = first; end < shared->function_count &&
                          (calls_any || shared->functions[end].is_called || (is_last && end > first));)
            end++;
        if (end == first)
            continue;
        uint64_t offset = shared->functions[first].offset;
        uint64_t end_offset =
            end < shared->function_count ? shared->functions[end].offset : shared->size_bytes;
        trace_define_shared_code(&(struct trace_shared_code){own->kernel, own->device, address + offset,
                                                             end_offset - offset, own->time_ns, offset});
        runs++;
    }
}
