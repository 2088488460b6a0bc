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
#define KOKKOS_FUNCTIONS "_ZN6Kokkos*"
/* Only a build without libdl has this piece of its warning. */
#define WARNING_TEXT "because kokkos-tools is disabled"

typedef bool has_callbacks_function(void);

/* The loaded object that holds some code. It stays loaded, since that code is running. */
struct holder {
    uintptr_t code, load_bias;
    const char *path;
    const ElfW(Phdr) * segment;
};

/* The file may have been replaced since it was loaded, so its code has to equal that in memory. */
static has_callbacks_function *find_in_file(const struct elf_view *elf, const struct holder *holder) {
    Elf64_Sym symbol;
    if (!elf_view_find_symbol(elf, KOKKOS_FUNCTIONS, holder->code - holder->load_bias, &symbol) ||
        !elf_view_find_symbol(elf, HAS_CALLBACKS_SYMBOL, 0, &symbol) ||
        elf_view_has_text(elf, ".rodata", WARNING_TEXT))
        return NULL;
    const ElfW(Phdr) *segment = holder->segment;
    const uint64_t offset = symbol.st_value - segment->p_vaddr;
    void *function = (void *)(holder->load_bias + symbol.st_value);
    const bool is_loaded = segment->p_offset + segment->p_filesz <= elf->size_bytes &&
                           offset < segment->p_filesz && symbol.st_size > 0 &&
                           symbol.st_size <= segment->p_filesz - offset &&
                           memcmp(function, elf->bytes + segment->p_offset + offset, symbol.st_size) == 0;
    return is_loaded ? (has_callbacks_function *)function : NULL;
}

static has_callbacks_function *find_function(const struct holder *holder) {
    const int file = open(holder->path, O_RDONLY | O_CLOEXEC);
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
    has_callbacks_function *found =
        elf_view_open(&elf, bytes, (size_t)status.st_size) ? find_in_file(&elf, holder) : NULL;
    munmap(bytes, (size_t)status.st_size);
    return found;
}

static int find_holder(struct dl_phdr_info *object, size_t size_bytes, void *argument) {
    struct holder *holder = argument;
    for (const ElfW(Phdr) *segment = object->dlpi_phdr; segment < object->dlpi_phdr + object->dlpi_phnum;
         segment++) {
        if (segment->p_type != PT_LOAD ||
            holder->code - object->dlpi_addr - segment->p_vaddr >= segment->p_filesz)
            continue;
        *holder = (struct holder){holder->code, object->dlpi_addr, mappings_path_of(object), segment};
        return 1;
    }
    return 0;
}

bool kokkos_has_room_for_tool(const void *code) {
    struct holder holder = {(uintptr_t)code};
    has_callbacks_function *has_callbacks =
        dl_iterate_phdr(find_holder, &holder) ? find_function(&holder) : NULL;
    return has_callbacks && !has_callbacks();
}
