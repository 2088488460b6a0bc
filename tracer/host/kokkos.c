#include "tracer/host/kokkos.h"

#include "tracer/format/elf_view.h"
#include "tracer/host/mappings.h"

#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* This is Kokkos::Tools::profileLibraryLoaded(). Kokkos is usually linked statically, which leaves its
 * functions out of dlsym()'s reach. */
#define HAS_CALLBACKS_SYMBOL "_ZN6Kokkos5Tools20profileLibraryLoadedEv"
/* Only a build without libdl has this piece of its warning. */
#define WARNING_TEXT "because kokkos-tools is disabled"

typedef bool has_callbacks_function(void);

struct search {
    uintptr_t code;
    has_callbacks_function *found;
};

/* The file may have been replaced since it was loaded, so its code has to equal that in memory. */
static has_callbacks_function *find_in_file(const struct elf_view *elf, uintptr_t load_bias,
                                            const ElfW(Phdr) * segment) {
    Elf64_Sym symbol;
    if (!elf_view_find_symbol(elf, HAS_CALLBACKS_SYMBOL, &symbol) ||
        elf_view_has_text(elf, ".rodata", WARNING_TEXT))
        return NULL;
    const uint64_t offset = symbol.st_value - segment->p_vaddr;
    void *function = (void *)(load_bias + symbol.st_value);
    const bool is_loaded = segment->p_offset + segment->p_filesz <= elf->size_bytes &&
                           offset < segment->p_filesz && symbol.st_size > 0 &&
                           symbol.st_size <= segment->p_filesz - offset &&
                           memcmp(function, elf->bytes + segment->p_offset + offset, symbol.st_size) == 0;
    return is_loaded ? (has_callbacks_function *)function : NULL;
}

static has_callbacks_function *find_in_object(const struct dl_phdr_info *object, const ElfW(Phdr) * segment) {
    const int file = open(mappings_path_of(object), O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return NULL;
    struct stat status;
    void *bytes = fstat(file, &status) == 0
                      ? mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, file, 0)
                      : MAP_FAILED;
    close(file);
    if (bytes == MAP_FAILED)
        return NULL;
    struct elf_view elf;
    has_callbacks_function *found = elf_view_open(&elf, bytes, (size_t)status.st_size)
                                        ? find_in_file(&elf, object->dlpi_addr, segment)
                                        : NULL;
    munmap(bytes, (size_t)status.st_size);
    return found;
}

static int visit(struct dl_phdr_info *object, size_t size_bytes, void *argument) {
    struct search *search = argument;
    for (const ElfW(Phdr) *segment = object->dlpi_phdr; segment < object->dlpi_phdr + object->dlpi_phnum;
         segment++) {
        if (segment->p_type != PT_LOAD ||
            search->code - object->dlpi_addr - segment->p_vaddr >= segment->p_filesz)
            continue;
        search->found = find_in_object(object, segment);
        return 1;
    }
    return 0;
}

bool kokkos_has_room_for_tool(const void *code) {
    struct search search = {(uintptr_t)code};
    dl_iterate_phdr(visit, &search);
    return search.found && !search.found();
}
