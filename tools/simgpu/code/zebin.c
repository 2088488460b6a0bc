#include "tools/simgpu/code/zebin.h"

#include <libelf.h>
#include <yaml.h>

enum {
    MACHINE_INTEL_GT = 205,
    RELOCATE_64 = 1,
    RELOCATE_32 = 2,
};

static const char code_prefix[] = ".text.";

/* libelf reads a native-endian image in place, so changes to `image` need no update. */
struct binary {
    char *image;
    Elf *elf;
    size_t names_index;
};

static bool open_binary(struct binary *binary, GBytes *bytes) {
    elf_version(EV_CURRENT);
    binary->image = g_memdup2(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
    binary->elf = elf_memory(binary->image, g_bytes_get_size(bytes));
    const Elf64_Ehdr *header = elf64_getehdr(binary->elf);
    return header && header->e_machine == MACHINE_INTEL_GT &&
           elf_getshdrstrndx(binary->elf, &binary->names_index) == 0;
}

static const char *section_name(const struct binary *binary, Elf_Scn *section) {
    const Elf64_Shdr *header = elf64_getshdr(section);
    return (header ? elf_strptr(binary->elf, binary->names_index, header->sh_name) : NULL) ?: "";
}

static Elf_Data section_data(Elf_Scn *section) {
    const Elf_Data *data = elf_rawdata(section, NULL);
    return data && data->d_buf ? *data : (Elf_Data){0};
}

static Elf_Data named_data(const struct binary *binary, const char *name) {
    for (Elf_Scn *section = NULL; (section = elf_nextscn(binary->elf, section));)
        if (g_str_equal(section_name(binary, section), name))
            return section_data(section);
    return (Elf_Data){0};
}

/* Tables in the file need not be aligned. */
static Elf64_Sym symbol_at(Elf_Data symbols, size_t index) {
    Elf64_Sym symbol = {0};
    if (index < symbols.d_size / sizeof symbol)
        memcpy(&symbol, (char *)symbols.d_buf + index * sizeof symbol, sizeof symbol);
    return symbol;
}

static uint32_t function_bytes(const struct binary *binary, Elf_Scn *section) {
    Elf_Data symbols = named_data(binary, ".symtab");
    for (size_t i = 0; i < symbols.d_size / sizeof(Elf64_Sym); i++) {
        Elf64_Sym symbol = symbol_at(symbols, i);
        if (symbol.st_shndx == elf_ndxscn(section) && ELF64_ST_TYPE(symbol.st_info) == STT_FUNC)
            return MIN(symbol.st_size, section_data(section).d_size);
    }
    return section_data(section).d_size;
}

static yaml_node_t *member(yaml_document_t *document, const yaml_node_t *mapping, const char *name) {
    if (!mapping || mapping->type != YAML_MAPPING_NODE)
        return NULL;
    for (yaml_node_pair_t *pair = mapping->data.mapping.pairs.start; pair < mapping->data.mapping.pairs.top;
         pair++) {
        const yaml_node_t *key = yaml_document_get_node(document, pair->key);
        if (key->type == YAML_SCALAR_NODE && g_str_equal((char *)key->data.scalar.value, name))
            return yaml_document_get_node(document, pair->value);
    }
    return NULL;
}

static const char *text_member(yaml_document_t *document, const yaml_node_t *mapping, const char *name) {
    const yaml_node_t *node = member(document, mapping, name);
    return node && node->type == YAML_SCALAR_NODE ? (char *)node->data.scalar.value : "";
}

static void read_properties(struct zebin_kernel *kernel, yaml_document_t *document) {
    const yaml_node_t *list = member(document, yaml_document_get_root_node(document), "kernels");
    if (!list || list->type != YAML_SEQUENCE_NODE)
        return;
    for (yaml_node_item_t *item = list->data.sequence.items.start; item < list->data.sequence.items.top;
         item++) {
        const yaml_node_t *entry = yaml_document_get_node(document, *item);
        if (!g_str_equal(text_member(document, entry, "name"), kernel->name))
            continue;
        const yaml_node_t *environment = member(document, entry, "execution_env");
        kernel->simd = strtoul(text_member(document, environment, "simd_size"), NULL, 0);
        kernel->registers = strtoul(text_member(document, environment, "grf_count"), NULL, 0);
        kernel->slm_bytes = strtoul(text_member(document, environment, "slm_size"), NULL, 0);
        kernel->spill_bytes = strtoul(text_member(document, environment, "spill_size"), NULL, 0);
        kernel->private_bytes = strtoul(text_member(document, environment, "private_size"), NULL, 0);
    }
}

static void free_kernel(void *data) {
    struct zebin_kernel *kernel = data;
    g_free(kernel->name);
    g_bytes_unref(kernel->code);
    g_free(kernel);
}

static GPtrArray *read_kernels(const struct binary *binary) {
    GPtrArray *kernels = g_ptr_array_new_with_free_func(free_kernel);
    Elf_Data information = named_data(binary, ".ze_info");
    yaml_parser_t parser;
    yaml_document_t document;
    yaml_parser_initialize(&parser);
    yaml_parser_set_input_string(&parser, information.d_buf ?: "", information.d_size);
    bool has_properties = yaml_parser_load(&parser, &document);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(binary->elf, section));) {
        if (!g_str_has_prefix(section_name(binary, section), code_prefix))
            continue;
        struct zebin_kernel *kernel = g_new0(struct zebin_kernel, 1);
        kernel->name = g_strdup(section_name(binary, section) + strlen(code_prefix));
        kernel->code = g_bytes_new(section_data(section).d_buf, section_data(section).d_size);
        kernel->used_bytes = function_bytes(binary, section);
        if (has_properties)
            read_properties(kernel, &document);
        g_ptr_array_add(kernels, kernel);
    }
    if (has_properties)
        yaml_document_delete(&document);
    yaml_parser_delete(&parser);
    return kernels;
}

GPtrArray *zebin_kernels(GBytes *zebin) {
    struct binary binary;
    GPtrArray *kernels = open_binary(&binary, zebin) ? read_kernels(&binary) : NULL;
    elf_end(binary.elf);
    g_free(binary.image);
    return kernels;
}

static void apply_relocations(const struct binary *binary, Elf_Scn *section) {
    Elf_Data symbols = named_data(binary, ".symtab"), relocations = section_data(section);
    Elf_Data target = section_data(elf_getscn(binary->elf, elf64_getshdr(section)->sh_info));
    for (size_t at = 0; at + sizeof(Elf64_Rela) <= relocations.d_size; at += sizeof(Elf64_Rela)) {
        Elf64_Rela relocation;
        memcpy(&relocation, (char *)relocations.d_buf + at, sizeof relocation);
        uint64_t value = symbol_at(symbols, ELF64_R_SYM(relocation.r_info)).st_value + relocation.r_addend;
        uint32_t type = ELF64_R_TYPE(relocation.r_info);
        size_t size_bytes = type == RELOCATE_64 ? 8 : type == RELOCATE_32 ? 4 : 0;
        if (relocation.r_offset < target.d_size && size_bytes <= target.d_size - relocation.r_offset)
            memcpy((char *)target.d_buf + relocation.r_offset, &value, size_bytes);
    }
}

/* Debug information refers to code through symbols that are only named after its section. */
static void place_section(const struct binary *binary, Elf_Scn *section, uint64_t address) {
    size_t index = elf_ndxscn(section);
    char *header = binary->image + elf64_getehdr(binary->elf)->e_shoff + index * sizeof(Elf64_Shdr);
    memcpy(header + offsetof(Elf64_Shdr, sh_addr), &address, sizeof address);
    Elf_Data symbols = named_data(binary, ".symtab");
    for (size_t i = 0; i < symbols.d_size / sizeof(Elf64_Sym); i++) {
        Elf64_Sym symbol = symbol_at(symbols, i);
        const char *name = elf_strptr(binary->elf, binary->names_index, symbol.st_name) ?: "";
        if (symbol.st_shndx == index || g_str_equal(name, section_name(binary, section)))
            symbol.st_value += address;
        memcpy((char *)symbols.d_buf + i * sizeof symbol, &symbol, sizeof symbol);
    }
}

GBytes *zebin_relocate(GBytes *zebin, uint64_t (*address_of)(void *data, const char *kernel), void *data) {
    struct binary binary;
    if (open_binary(&binary, zebin)) {
        for (Elf_Scn *section = NULL; (section = elf_nextscn(binary.elf, section));)
            if (g_str_has_prefix(section_name(&binary, section), code_prefix))
                place_section(&binary, section,
                              address_of(data, section_name(&binary, section) + strlen(code_prefix)));
        for (Elf_Scn *section = NULL; (section = elf_nextscn(binary.elf, section));)
            if (g_str_has_prefix(section_name(&binary, section), ".rela.debug"))
                apply_relocations(&binary, section);
        ((Elf64_Ehdr *)binary.image)->e_type = ET_EXEC;
    }
    elf_end(binary.elf);
    return g_bytes_new_take(binary.image, g_bytes_get_size(zebin));
}
