#include "tools/simgpu/base/caller.h"

#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <gelf.h>
#include <glib.h>
#include <link.h>
#include <stdbool.h>
#include <unistd.h>

struct code_owner {
    uintptr_t address;
    const char *path;
    uintptr_t load_bias;
};

static int find_owner(struct dl_phdr_info *object, size_t size, void *data) {
    struct code_owner *owner = data;
    for (const ElfW(Phdr) *segment = object->dlpi_phdr; segment < object->dlpi_phdr + object->dlpi_phnum;
         segment++) {
        if (segment->p_type == PT_LOAD &&
            owner->address - object->dlpi_addr - segment->p_vaddr < segment->p_memsz) {
            owner->path = *object->dlpi_name ? object->dlpi_name : program_invocation_name;
            owner->load_bias = object->dlpi_addr;
            return 1;
        }
    }
    return 0;
}

struct code_range {
    uintptr_t start, end;
};

/* A table of symbols has the local functions of each source file after the file's name. */
static void add_relays(GArray *relays, Elf *elf, Elf_Scn *section) {
    GElf_Shdr header;
    Elf_Data *table =
        gelf_getshdr(section, &header) && header.sh_type == SHT_SYMTAB ? elf_getdata(section, NULL) : NULL;
    GElf_Sym symbol;
    bool relays_calls = false;
    for (int i = 0; table && gelf_getsym(table, i, &symbol) && GELF_ST_BIND(symbol.st_info) == STB_LOCAL;
         i++) {
        if (GELF_ST_TYPE(symbol.st_info) == STT_FILE)
            relays_calls = g_strcmp0(elf_strptr(elf, header.sh_link, symbol.st_name), "shortcut.c") == 0;
        else if (relays_calls)
            g_array_append_vals(relays,
                                &(struct code_range){symbol.st_value, symbol.st_value + symbol.st_size}, 1);
    }
}

static GArray *read_relays(const char *path) {
    GArray *relays = g_array_new(false, false, sizeof(struct code_range));
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return relays;
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(file, ELF_C_READ_MMAP, NULL);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        add_relays(relays, elf, section);
    elf_end(elf);
    close(file);
    return relays;
}

/* zeprof hands some of the program's calls on in the tracing layer's place, which does not make them its own.
 */
static bool is_relay(const struct code_owner *owner) {
    static GArray *relays;
    if (strcmp(basename(owner->path), "libzeprof.so") != 0)
        return false;
    if (g_once_init_enter(&relays))
        g_once_init_leave(&relays, read_relays(owner->path));
    const uintptr_t offset = owner->address - owner->load_bias;
    for (unsigned i = 0; i < relays->len; i++) {
        const struct code_range *range = &g_array_index(relays, struct code_range, i);
        if (range->start < offset && offset <= range->end)
            return true;
    }
    return false;
}

static bool is_between(const char *file) {
    static const char *const prefixes[] = {"libsimgpu", "libze_", "libasan", "libtsan", "libc.so"};
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++)
        if (g_str_has_prefix(file, prefixes[i]))
            return true;
    return false;
}

const char *caller_name(void) {
    void *frames[24];
    int count = backtrace(frames, G_N_ELEMENTS(frames));
    /* The first frame may be a sanitizer's, linked into the program. */
    for (int i = 1; i < count; i++) {
        /* Unlike dladdr, this does not wait for a dlopen whose constructors may be waiting for our lock. */
        struct code_owner owner = {(uintptr_t)frames[i], "unknown"};
        dl_iterate_phdr(find_owner, &owner);
        if (!is_between(basename(owner.path)) && !is_relay(&owner))
            return basename(owner.path);
    }
    return "unknown";
}
