/* Reads the sections and symbols of a 64-bit ELF file in memory, which may be damaged. The preloaded library
 * cannot bring libelf into a program. Any thread. */
#pragma once

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct elf_view {
    const uint8_t *bytes;
    size_t size_bytes;
    Elf64_Ehdr header;
    Elf64_Shdr names; /* the section that has the names of sections */
};

/* These return false for what lies outside the file. */
bool elf_view_open(struct elf_view *elf, const uint8_t *bytes, size_t size_bytes);
bool elf_view_read(const struct elf_view *elf, uint64_t offset, void *into, size_t size_bytes);
bool elf_view_section(const struct elf_view *elf, uint64_t index, Elf64_Shdr *section);
bool elf_view_symbol(const struct elf_view *elf, const Elf64_Shdr *table, uint64_t index, Elf64_Sym *symbol);

/* A text in a section of texts, or "". */
const char *elf_view_text(const struct elf_view *elf, const Elf64_Shdr *texts, uint64_t offset);

/* Finds a definition whose name matches the shell pattern, and which covers `address` unless that is 0. */
bool elf_view_find_symbol(const struct elf_view *elf, const char *pattern, uint64_t address,
                          Elf64_Sym *symbol);

/* Whether the section of this name contains `text`. */
bool elf_view_has_text(const struct elf_view *elf, const char *section_name, const char *text);
