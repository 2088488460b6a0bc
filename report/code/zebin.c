#include "report/code/zebin.h"

#include <ar.h>
#include <gelf.h>
#include <string.h>

#define TEXT_PREFIX ".text."

enum {
    RELOCATION_ADDRESS_64 = 1,
    RELOCATION_ADDRESS_32 = 2,
    NOTE_PRODUCT_CONFIG = 6,
};

struct kernel_code {
    const char *symbol;
    size_t section;
    struct trace_bytes code;
    uint64_t end;         /* of its last function */
    GArray *functions;    /* struct zebin_function */
    Elf_Scn *relocations; /* or NULL */
    bool has_unit;
    Dwarf_Die unit;
};

/* A place in .debug_info that the compiler tied to a kernel by name. */
struct reference {
    uint64_t offset;
    struct kernel_code *kernel;
};

struct zebin {
    uint8_t *bytes;
    bool has_read_spirv;
    struct debug_info debug_info;
    Elf *elf;
    Dwarf *dwarf;
    bool units_matched, is_damaged;
    Elf_Data *info;
    GHashTable *settings; /* read from `info` when first needed */
    size_t section_names;
    uint32_t ip_version;
    GPtrArray *kernels; /* in the order of their sections */
    GHashTable *by_symbol, *by_section;
};

static const char *section_name(const struct zebin *zebin, Elf_Scn *section) {
    GElf_Shdr header;
    const char *name =
        gelf_getshdr(section, &header) ? elf_strptr(zebin->elf, zebin->section_names, header.sh_name) : NULL;
    return name ? name : "";
}

/* NULL unless the section has bytes in the file. */
static Elf_Data *section_data(Elf_Scn *section) {
    Elf_Data *data = elf_getdata(section, NULL);
    return data && data->d_buf ? data : NULL;
}

static void add_kernel(struct zebin *zebin, Elf_Scn *section, const char *symbol) {
    Elf_Data *data = section_data(section);
    zebin->is_damaged |= !data;
    if (!data)
        return;
    struct kernel_code *kernel = g_new0(struct kernel_code, 1);
    kernel->symbol = symbol;
    kernel->functions = g_array_new(false, false, sizeof(struct zebin_function));
    kernel->section = elf_ndxscn(section);
    kernel->code = (struct trace_bytes){data->d_buf, data->d_size};
    g_ptr_array_add(zebin->kernels, kernel);
    g_hash_table_insert(zebin->by_symbol, g_strdup(symbol), kernel);
    g_hash_table_insert(zebin->by_section, GSIZE_TO_POINTER(kernel->section), kernel);
}

static void read_notes(struct zebin *zebin, Elf_Data *notes) {
    GElf_Nhdr note;
    size_t name_at, value_at;
    for (size_t at = 0; notes && (at = gelf_getnote(notes, at, &note, &name_at, &value_at));)
        if (note.n_type == NOTE_PRODUCT_CONFIG && note.n_descsz == sizeof zebin->ip_version)
            memcpy(&zebin->ip_version, (const char *)notes->d_buf + value_at, sizeof zebin->ip_version);
}

/* Sections are padded with bytes that are no instructions; the function symbols say where the code ends. */
static void read_functions(struct zebin *zebin, Elf_Scn *table) {
    GElf_Shdr table_header;
    Elf_Data *symbols = gelf_getshdr(table, &table_header) ? section_data(table) : NULL;
    GElf_Sym symbol;
    for (int i = 0; symbols && gelf_getsym(symbols, i, &symbol); i++) {
        struct kernel_code *kernel =
            g_hash_table_lookup(zebin->by_section, GSIZE_TO_POINTER(symbol.st_shndx));
        GElf_Shdr header;
        if (!kernel || GELF_ST_TYPE(symbol.st_info) != STT_FUNC ||
            !gelf_getshdr(elf_getscn(zebin->elf, kernel->section), &header))
            continue;
        uint64_t offset = symbol.st_value - header.sh_addr;
        kernel->end = MAX(kernel->end, offset + symbol.st_size);
        struct zebin_function function = {offset, MIN(symbol.st_size, CODE_MAX_BYTES),
                                          elf_strptr(zebin->elf, table_header.sh_link, symbol.st_name)};
        if (offset < MIN(kernel->code.size, CODE_MAX_BYTES))
            g_array_append_val(kernel->functions, function);
    }
    for (unsigned i = 0; i < zebin->kernels->len; i++) {
        struct kernel_code *kernel = zebin->kernels->pdata[i];
        if (kernel->end && kernel->end < kernel->code.size)
            kernel->code.size = kernel->end;
    }
}

static void read_sections(struct zebin *zebin) {
    Elf_Scn *symbols = NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(zebin->elf, section));) {
        const char *name = section_name(zebin, section);
        if (g_str_has_prefix(name, TEXT_PREFIX))
            add_kernel(zebin, section, name + strlen(TEXT_PREFIX));
        else if (g_str_equal(name, ".note.intelgt.compat"))
            read_notes(zebin, section_data(section));
        else if (g_str_equal(name, ".symtab"))
            symbols = section;
        else if (g_str_equal(name, ".ze_info"))
            zebin->info = section_data(section);
    }
    for (Elf_Scn *section = NULL; (section = elf_nextscn(zebin->elf, section));) {
        GElf_Shdr header;
        struct kernel_code *kernel =
            gelf_getshdr(section, &header) && (header.sh_type == SHT_REL || header.sh_type == SHT_RELA)
                ? g_hash_table_lookup(zebin->by_section, GSIZE_TO_POINTER(header.sh_info))
                : NULL;
        if (kernel)
            kernel->relocations = section;
    }
    read_functions(zebin, symbols);
    zebin->is_damaged |= zebin->kernels->len ? !zebin->info : !elf_nextscn(zebin->elf, NULL);
}

static void free_kernel(void *kernel) {
    g_array_unref(((struct kernel_code *)kernel)->functions);
    g_free(kernel);
}

static void close_zebin(void *data) {
    struct zebin *zebin = data;
    dwarf_end(zebin->dwarf);
    elf_end(zebin->elf);
    g_clear_pointer(&zebin->settings, g_hash_table_unref);
    g_hash_table_unref(zebin->by_symbol);
    g_hash_table_unref(zebin->by_section);
    g_ptr_array_unref(zebin->kernels);
    debug_info_free(&zebin->debug_info);
    g_free(zebin->bytes);
    g_free(zebin);
}

/* Returns whether the bytes are a whole zebin. */
static bool add_zebin(GPtrArray *zebins, uint8_t *bytes, size_t size_bytes) {
    struct zebin *zebin = g_new0(struct zebin, 1);
    zebin->bytes = bytes;
    zebin->kernels = g_ptr_array_new_with_free_func(free_kernel);
    zebin->by_symbol = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    zebin->by_section = g_hash_table_new(NULL, NULL);
    zebin->elf = size_bytes >= sizeof(Elf64_Ehdr) ? elf_memory((char *)bytes, size_bytes) : NULL;
    if (gelf_getclass(zebin->elf) != ELFCLASS64 || bytes[EI_DATA] != ELFDATA2LSB ||
        elf_getshdrstrndx(zebin->elf, &zebin->section_names)) {
        close_zebin(zebin);
        return false;
    }
    read_sections(zebin);
    g_ptr_array_add(zebins, zebin);
    return !zebin->is_damaged;
}

/* Each member is copied, as it need not be aligned. ocloc's archives also have members that are padding or
 * SPIR-V. Returns whether the archive is whole. */
static bool add_members(GPtrArray *zebins, uint8_t *bytes, size_t size_bytes) {
    Elf *archive = elf_memory((char *)bytes, size_bytes), *member;
    Elf_Cmd command = ELF_C_READ_MMAP;
    size_t end = SARMAG;
    bool is_whole = true;
    for (int count = 0; count < ARCHIVE_MEMBERS_MAX && (member = elf_begin(-1, command, archive)); count++) {
        size_t member_bytes;
        const char *contents = elf_rawfile(member, &member_bytes);
        if (contents && member_bytes <= size_bytes - (size_t)elf_getbase(member)) {
            const Elf_Arhdr *header = elf_getarhdr(member);
            bool is_code = elf_kind(member) == ELF_K_ELF && header && !strstr(header->ar_name, "generic_ir");
            is_whole &= add_zebin(zebins, g_memdup2(contents, member_bytes), member_bytes) || !is_code;
            end = elf_getbase(member) + member_bytes;
        }
        command = elf_next(member);
        elf_end(member);
    }
    elf_end(archive);
    return is_whole && end + 1 >= size_bytes;
}

GPtrArray *zebins_check(uint8_t *bytes, size_t size_bytes, bool *is_damaged) {
    GPtrArray *zebins = g_ptr_array_new_with_free_func(close_zebin);
    elf_version(EV_CURRENT);
    if (size_bytes > SARMAG && memcmp(bytes, ARMAG, SARMAG) == 0) {
        *is_damaged = !add_members(zebins, bytes, size_bytes);
        g_free(bytes);
    } else {
        *is_damaged = !add_zebin(zebins, bytes, size_bytes);
    }
    return zebins;
}

GPtrArray *zebins_open(uint8_t *bytes, size_t size_bytes) {
    bool is_damaged;
    return zebins_check(bytes, size_bytes, &is_damaged);
}

GPtrArray *zebin_kernels(const struct zebin *zebin) {
    GPtrArray *symbols = g_ptr_array_new();
    for (unsigned i = 0; i < zebin->kernels->len; i++) {
        const struct kernel_code *kernel = zebin->kernels->pdata[i];
        if (!g_str_equal(kernel->symbol, TRACE_SHARED_CODE_NAME))
            g_ptr_array_add(symbols, (char *)kernel->symbol);
    }
    return symbols;
}

GArray *zebin_functions(const struct zebin *zebin, const char *symbol) {
    const struct kernel_code *kernel = g_hash_table_lookup(zebin->by_symbol, symbol);
    return kernel ? g_array_ref(kernel->functions) : g_array_new(false, false, sizeof(struct zebin_function));
}

static bool get_relocation(Elf_Data *data, int index, GElf_Rela *relocation) {
    GElf_Rel plain;
    if (data->d_type == ELF_T_RELA)
        return gelf_getrela(data, index, relocation);
    if (!gelf_getrel(data, index, &plain))
        return false;
    *relocation = (GElf_Rela){plain.r_offset, plain.r_info};
    return true;
}

GArray *zebin_references(const struct zebin *zebin, const char *symbol) {
    const struct kernel_code *kernel = g_hash_table_lookup(zebin->by_symbol, symbol),
                             *shared = g_hash_table_lookup(zebin->by_symbol, TRACE_SHARED_CODE_NAME);
    GArray *references = g_array_new(false, false, sizeof(struct zebin_reference));
    GElf_Shdr header, shared_header;
    if (!kernel || !shared || !gelf_getshdr(kernel->relocations, &header) ||
        !gelf_getshdr(elf_getscn(zebin->elf, shared->section), &shared_header))
        return references;
    Elf_Data *data = section_data(kernel->relocations),
             *symbols = section_data(elf_getscn(zebin->elf, header.sh_link));
    GElf_Rela relocation;
    GElf_Sym target;
    for (int i = 0; data && get_relocation(data, i, &relocation); i++) {
        if (!gelf_getsym(symbols, (int)GELF_R_SYM(relocation.r_info), &target) ||
            target.st_shndx != shared->section || relocation.r_offset >= CODE_MAX_BYTES)
            continue;
        struct zebin_reference reference = {relocation.r_offset,
                                            (target.st_value - shared_header.sh_addr) % CODE_MAX_BYTES};
        g_array_append_val(references, reference);
    }
    return references;
}

struct kernel_settings zebin_settings(struct zebin *zebin, const char *symbol) {
    if (!zebin->settings)
        zebin->settings =
            ze_info_read(zebin->info ? (struct trace_bytes){zebin->info->d_buf, zebin->info->d_size}
                                     : (struct trace_bytes){0});
    const struct kernel_settings *settings = g_hash_table_lookup(zebin->settings, symbol);
    return settings ? *settings : (struct kernel_settings){0};
}

const struct debug_info *zebin_debug_info(struct zebin *zebin) {
    for (Elf_Scn *section = NULL; !zebin->has_read_spirv && (section = elf_nextscn(zebin->elf, section));) {
        const Elf_Data *data =
            g_str_equal(section_name(zebin, section), ".spv") ? section_data(section) : NULL;
        if (data)
            debug_info_read(&zebin->debug_info, data->d_buf, data->d_size);
        zebin->has_read_spirv = data;
    }
    zebin->has_read_spirv = true;
    return &zebin->debug_info;
}

uint32_t zebin_ip_version(const struct zebin *zebin) {
    return zebin->ip_version;
}

struct trace_bytes zebin_code(const struct zebin *zebin, const char *symbol) {
    const struct kernel_code *kernel = g_hash_table_lookup(zebin->by_symbol, symbol);
    return kernel && kernel->code.size <= CODE_MAX_BYTES ? kernel->code : (struct trace_bytes){0};
}

static struct kernel_code *kernel_of_symbol(const struct zebin *zebin, Elf_Scn *table, uint64_t index) {
    GElf_Shdr header;
    GElf_Sym symbol;
    if (!gelf_getshdr(table, &header) || !gelf_getsym(section_data(table), (int)index, &symbol))
        return NULL;
    const char *name = elf_strptr(zebin->elf, header.sh_link, symbol.st_name);
    if (name && g_str_has_prefix(name, TEXT_PREFIX))
        return g_hash_table_lookup(zebin->by_symbol, name + strlen(TEXT_PREFIX));
    return g_hash_table_lookup(zebin->by_section, GSIZE_TO_POINTER(symbol.st_shndx));
}

/* libdw does not relocate for this machine, and would give every unit the first one's line table. The driver
 * does, but the compiler drops names of relocation symbols at random, which leaves some sections of a unit at
 * address 0 and others not. Placing every kernel at 0 is right in both cases. */
static void relocate(struct zebin *zebin, Elf_Scn *section, const GElf_Shdr *header, GArray *references) {
    Elf_Scn *target_section = elf_getscn(zebin->elf, header->sh_info);
    const char *target_name = section_name(zebin, target_section);
    Elf_Data *relocations = section_data(section), *target = section_data(target_section);
    if (!g_str_has_prefix(target_name, ".debug_") || !relocations || !target)
        return;
    bool is_info = g_str_equal(target_name, ".debug_info");
    GElf_Rela relocation;
    for (int i = 0; gelf_getrela(relocations, i, &relocation); i++) {
        uint64_t type = GELF_R_TYPE(relocation.r_info);
        size_t size = type == RELOCATION_ADDRESS_64 ? 8 : type == RELOCATION_ADDRESS_32 ? 4 : 0;
        if (relocation.r_offset > target->d_size || size > target->d_size - relocation.r_offset)
            continue;
        memcpy((char *)target->d_buf + relocation.r_offset, &relocation.r_addend, size);
        if (!is_info)
            continue;
        struct reference reference = {
            relocation.r_offset,
            kernel_of_symbol(zebin, elf_getscn(zebin->elf, header->sh_link), GELF_R_SYM(relocation.r_info))};
        if (reference.kernel)
            g_array_append_val(references, reference);
    }
}

static int compare_references(const void *a, const void *b) {
    uint64_t left = ((const struct reference *)a)->offset, right = ((const struct reference *)b)->offset;
    return (left > right) - (left < right);
}

static uint64_t unit_size_bytes(Dwarf_Die *unit) {
    Dwarf_Addr low, high;
    return dwarf_lowpc(unit, &low) || dwarf_highpc(unit, &high) ? 0 : high - low;
}

/* A unit that names no kernel goes to the next one that is as long as it is: units are in section order, and
 * SYCL kernels carry no symbol in their debug info. */
static void match_by_size(struct zebin *zebin, GArray *nameless) {
    g_autoptr(GHashTable) waiting = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_queue_free);
    for (unsigned i = 0; i < zebin->kernels->len; i++) {
        struct kernel_code *kernel = zebin->kernels->pdata[i];
        void *size = GSIZE_TO_POINTER(kernel->code.size);
        if (!g_hash_table_contains(waiting, size))
            g_hash_table_insert(waiting, size, g_queue_new());
        if (!kernel->has_unit)
            g_queue_push_tail(g_hash_table_lookup(waiting, size), kernel);
    }
    for (unsigned i = 0; i < nameless->len; i++) {
        Dwarf_Die *unit = &g_array_index(nameless, Dwarf_Die, i);
        GQueue *queue = g_hash_table_lookup(waiting, GSIZE_TO_POINTER(unit_size_bytes(unit)));
        struct kernel_code *kernel = queue ? g_queue_pop_head(queue) : NULL;
        if (kernel) {
            kernel->unit = *unit;
            kernel->has_unit = true;
        }
    }
}

static void match_by_name(struct zebin *zebin, GArray *references, GArray *nameless) {
    g_array_sort(references, compare_references);
    const struct reference *all = (const struct reference *)references->data;
    size_t next = 0, header_bytes;
    for (Dwarf_Off start = 0, end;
         !dwarf_nextcu(zebin->dwarf, start, &end, &header_bytes, NULL, NULL, NULL) && end > start;
         start = end) {
        Dwarf_Die unit;
        if (!dwarf_offdie(zebin->dwarf, start + header_bytes, &unit))
            continue;
        while (next < references->len && all[next].offset < start)
            next++;
        struct kernel_code *kernel =
            next < references->len && all[next].offset < end ? all[next].kernel : NULL;
        if (!kernel) {
            g_array_append_val(nameless, unit);
        } else if (!kernel->has_unit) {
            kernel->unit = unit;
            kernel->has_unit = true;
        }
    }
}

/* libdw would inflate these without a limit, and Intel's compiler writes none. */
static bool is_compressed(const struct zebin *zebin, Elf_Scn *section, const GElf_Shdr *header) {
    return header->sh_flags & SHF_COMPRESSED || strstr(section_name(zebin, section), ".zdebug");
}

/* libdw would open the files that these name. */
static bool links_to_a_file(const struct zebin *zebin, Elf_Scn *section) {
    const char *name = section_name(zebin, section);
    return strstr(name, "gnu_debugaltlink") || strstr(name, "debug_sup");
}

static void match_units(struct zebin *zebin) {
    g_autoptr(GArray) references = g_array_new(false, false, sizeof(struct reference));
    g_autoptr(GArray) nameless = g_array_new(false, false, sizeof(Dwarf_Die));
    for (Elf_Scn *section = NULL; (section = elf_nextscn(zebin->elf, section));) {
        GElf_Shdr header;
        if (gelf_getshdr(section, &header) && header.sh_type == SHT_RELA)
            relocate(zebin, section, &header, references);
    }
    for (Elf_Scn *section = NULL; (section = elf_nextscn(zebin->elf, section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header) || is_compressed(zebin, section, &header) ||
            links_to_a_file(zebin, section))
            return;
    }
    zebin->dwarf = dwarf_begin_elf(zebin->elf, DWARF_C_READ, NULL);
    if (!zebin->dwarf)
        return;
    match_by_name(zebin, references, nameless);
    match_by_size(zebin, nameless);
}

bool zebin_unit(struct zebin *zebin, const char *symbol, Dwarf_Die *unit) {
    if (!zebin->units_matched)
        match_units(zebin);
    zebin->units_matched = true;
    const struct kernel_code *kernel = g_hash_table_lookup(zebin->by_symbol, symbol);
    if (!kernel || !kernel->has_unit)
        return false;
    *unit = kernel->unit;
    return true;
}
