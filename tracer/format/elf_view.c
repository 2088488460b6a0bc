#include "tracer/format/elf_view.h"

#include <fnmatch.h>
#include <string.h>

static bool contains(const struct elf_view *elf, uint64_t offset, uint64_t size_bytes) {
    return offset <= elf->size_bytes && size_bytes <= elf->size_bytes - offset;
}

bool elf_view_open(struct elf_view *elf, const uint8_t *bytes, size_t size_bytes) {
    *elf = (struct elf_view){bytes, size_bytes};
    return elf_view_read(elf, 0, &elf->header, sizeof elf->header) && memcmp(bytes, ELFMAG, SELFMAG) == 0 &&
           elf_view_section(elf, elf->header.e_shstrndx, &elf->names);
}

bool elf_view_read(const struct elf_view *elf, uint64_t offset, void *into, size_t size_bytes) {
    if (!contains(elf, offset, size_bytes))
        return false;
    memcpy(into, elf->bytes + offset, size_bytes);
    return true;
}

bool elf_view_section(const struct elf_view *elf, uint64_t index, Elf64_Shdr *section) {
    return index < elf->header.e_shnum &&
           elf_view_read(elf, elf->header.e_shoff + index * sizeof *section, section, sizeof *section);
}

bool elf_view_symbol(const struct elf_view *elf, const Elf64_Shdr *table, uint64_t index, Elf64_Sym *symbol) {
    return index < table->sh_size / sizeof *symbol &&
           elf_view_read(elf, table->sh_offset + index * sizeof *symbol, symbol, sizeof *symbol);
}

const char *elf_view_text(const struct elf_view *elf, const Elf64_Shdr *texts, uint64_t offset) {
    uint64_t at = texts->sh_offset + offset;
    return at < elf->size_bytes && memchr(elf->bytes + at, 0, elf->size_bytes - at)
               ? (const char *)elf->bytes + at
               : "";
}

bool elf_view_find_symbol(const struct elf_view *elf, const char *pattern, uint64_t address,
                          Elf64_Sym *symbol) {
    Elf64_Shdr table, texts;
    for (uint64_t i = 0; elf_view_section(elf, i, &table); i++) {
        if ((table.sh_type != SHT_SYMTAB && table.sh_type != SHT_DYNSYM) ||
            !elf_view_section(elf, table.sh_link, &texts))
            continue;
        for (uint64_t j = 0; elf_view_symbol(elf, &table, j, symbol); j++)
            if (symbol->st_shndx != SHN_UNDEF && (!address || address - symbol->st_value < symbol->st_size) &&
                fnmatch(pattern, elf_view_text(elf, &texts, symbol->st_name), 0) == 0)
                return true;
    }
    return false;
}

bool elf_view_has_text(const struct elf_view *elf, const char *section_name, const char *text) {
    Elf64_Shdr section;
    for (uint64_t i = 0; elf_view_section(elf, i, &section); i++)
        if (strcmp(elf_view_text(elf, &elf->names, section.sh_name), section_name) == 0)
            return contains(elf, section.sh_offset, section.sh_size) &&
                   memmem(elf->bytes + section.sh_offset, section.sh_size, text, strlen(text));
    return false;
}
