#include "tracer/format/debug_info.h"

#include "tracer/format/body.h"
#include "tracer/format/file.h"
#include "tracer/format/libraries.h"
#include "tracer/format/spirv.h"

#include <stdio.h>
#include <stdlib.h>

#define NESTING_MAX 64
#define MODULES_MAX 1024
#define SOURCES_MAX 4096
#define TEXT_MAX_BYTES 4096
/* Kernels share functions, and each reads them anew. This bounds that work, in readings of the module. */
#define READINGS_MAX 32
#define MD5_MARK "//__CSK_MD5:"

/* These instructions have the same numbers in OpenCL.DebugInfo.100 and in NonSemantic.Shader.DebugInfo. */
enum debug_instruction {
    DEBUG_FUNCTION = 20,            /* name, type, source, line, column, parent, linkage name */
    DEBUG_LEXICAL_BLOCK = 21,       /* source, line, column, parent */
    DEBUG_BLOCK_DISCRIMINATOR = 22, /* source, discriminator, parent */
    DEBUG_SCOPE = 23,               /* scope, inlined at */
    DEBUG_INLINED_AT = 25,          /* line, column in version 200 only, scope, inlined at */
    DEBUG_SOURCE = 35,              /* file, and then texts among which may be a checksum */
};
#define FIRST_OPERAND 5

struct debug_id {
    uint32_t position;    /* of the instruction that defines it */
    uint32_t last_kernel; /* the number of the last kernel that has passed it */
};

struct debug_scan {
    struct spirv_module module;
    struct debug_id *ids;
    uint32_t set;        /* This is the id of the set of debug instructions. */
    bool has_literals;   /* Otherwise each number is the id of a constant. */
    bool inlines_column; /* DEBUG_INLINED_AT has a column. */
    uint32_t kernel;     /* It counts from 1. */
    uint64_t words_left;
    struct body_search search;
};

static bool find_set(struct debug_scan *scan) {
    SPIRV_EACH_INSTRUCTION (&scan->module, at, SPIRV_HEADER_WORDS) {
        uint32_t opcode = spirv_opcode(&scan->module, at);
        if (opcode == OP_ENTRY_POINT)
            break;
        const char *name = opcode == OP_EXT_INST_IMPORT ? spirv_text(&scan->module, at, 2) : "";
        scan->has_literals = strcmp(name, "OpenCL.DebugInfo.100") == 0 || strcmp(name, "SPIRV.debug") == 0;
        scan->inlines_column = strcmp(name, "NonSemantic.Shader.DebugInfo.200") == 0;
        scan->set = spirv_word(&scan->module, at + 1);
        if (scan->has_literals || scan->inlines_column ||
            strcmp(name, "NonSemantic.Shader.DebugInfo.100") == 0)
            return true;
    }
    return false;
}

/* Other sections of the binary follow the module, and must not redefine its ids. */
static void index_ids(const struct debug_scan *scan) {
    SPIRV_EACH_INSTRUCTION (&scan->module, at, SPIRV_HEADER_WORDS) {
        uint32_t opcode = spirv_opcode(&scan->module, at);
        bool has_type = opcode == OP_EXT_INST || opcode == OP_CONSTANT || opcode == OP_FUNCTION;
        uint32_t id = has_type || opcode == OP_STRING ? spirv_word(&scan->module, at + 1 + has_type) : 0;
        if (id && id < scan->module.id_count && !scan->ids[id].position)
            scan->ids[id].position = at;
    }
}

/* Returns the position of an id's instruction if it has this opcode, or else 0. */
static uint32_t find(const struct debug_scan *scan, uint32_t id, enum spirv_opcode opcode) {
    uint32_t at = id < scan->module.id_count ? scan->ids[id].position : 0;
    return at && spirv_opcode(&scan->module, at) == opcode ? at : 0;
}

/* Returns 0 for any instruction that is not of the debug set. */
static uint32_t debug_kind(const struct debug_scan *scan, uint32_t at) {
    bool is_debug = at && spirv_opcode(&scan->module, at) == OP_EXT_INST &&
                    spirv_word(&scan->module, at + 3) == scan->set;
    return is_debug ? spirv_word(&scan->module, at + 4) : 0;
}

static uint32_t operand(const struct debug_scan *scan, uint32_t at, uint32_t index) {
    bool has_it = at && FIRST_OPERAND + index < spirv_length(&scan->module, at);
    return has_it ? spirv_word(&scan->module, at + FIRST_OPERAND + index) : 0;
}

static const char *text_operand(const struct debug_scan *scan, uint32_t at, uint32_t index) {
    uint32_t string = find(scan, operand(scan, at, index), OP_STRING);
    const char *text = string ? spirv_text(&scan->module, string, 2) : "";
    return strnlen(text, TEXT_MAX_BYTES) < TEXT_MAX_BYTES ? text : "";
}

static uint32_t number_operand(const struct debug_scan *scan, uint32_t at, uint32_t index) {
    uint32_t value = operand(scan, at, index), constant = find(scan, value, OP_CONSTANT);
    return scan->has_literals ? value : constant ? spirv_word(&scan->module, constant + 3) : 0;
}

/* Returns the position of an id's instruction, the first time that the present kernel meets it. */
static uint32_t pass(struct debug_scan *scan, uint32_t id, enum spirv_opcode opcode, unsigned depth) {
    uint32_t at = find(scan, id, opcode);
    if (!at || depth > NESTING_MAX || scan->ids[id].last_kernel == scan->kernel)
        return 0;
    scan->ids[id].last_kernel = scan->kernel;
    return at;
}

static void visit_scope(struct debug_scan *scan, uint32_t id, unsigned depth) {
    uint32_t at = pass(scan, id, OP_EXT_INST, depth), kind = debug_kind(scan, at);
    if (kind == DEBUG_INLINED_AT) {
        visit_scope(scan, operand(scan, at, 2 + scan->inlines_column), depth + 1);
        visit_scope(scan, operand(scan, at, 1 + scan->inlines_column), depth + 1);
    } else if (kind == DEBUG_LEXICAL_BLOCK || kind == DEBUG_BLOCK_DISCRIMINATOR) {
        visit_scope(scan, operand(scan, at, kind == DEBUG_LEXICAL_BLOCK ? 3 : 2), depth + 1);
    } else if (kind == DEBUG_FUNCTION) {
        uint32_t source = find(scan, operand(scan, at, 2), OP_EXT_INST);
        body_search_add(&scan->search,
                        &(struct body_function){text_operand(scan, source, 0), number_operand(scan, at, 3),
                                                text_operand(scan, at, 0), text_operand(scan, at, 6)});
    }
}

static void visit_function(struct debug_scan *scan, uint32_t id, unsigned depth) {
    uint32_t start = pass(scan, id, OP_FUNCTION, depth);
    if (!start)
        return;
    SPIRV_EACH_INSTRUCTION (&scan->module, at, start) {
        uint32_t opcode = spirv_opcode(&scan->module, at), length = spirv_length(&scan->module, at);
        if (opcode == OP_FUNCTION_END || scan->search.is_final || scan->words_left < length)
            break;
        scan->words_left -= length;
        if (opcode == OP_FUNCTION_CALL) {
            visit_function(scan, spirv_word(&scan->module, at + 3), depth + 1);
        } else if (debug_kind(scan, at) == DEBUG_SCOPE) {
            visit_scope(scan, operand(scan, at, 1), 0);
            visit_scope(scan, operand(scan, at, 0), 0);
        }
    }
}

static void add_body(struct debug_info *info, struct debug_scan *scan, uint32_t entry_point) {
    scan->kernel++;
    scan->search = (struct body_search){0};
    visit_function(scan, spirv_word(&scan->module, entry_point + 2), 0);
    const struct body_function *found = &scan->search.body;
    struct kernel_body *bodies =
        found->file ? reallocarray(info->bodies, info->body_count + 1, sizeof *bodies) : NULL;
    if (!bodies)
        return;
    info->bodies = bodies;
    const char *symbol = spirv_text(&scan->module, entry_point, 3);
    struct kernel_body body = {trace_hash(symbol, strlen(symbol)), strdup(found->file),
                               strdup(*found->linkage_name ? found->linkage_name : found->name), found->line};
    if (body.file && body.function) {
        bodies[info->body_count++] = body;
    } else {
        free(body.file);
        free(body.function);
    }
}

/* Version 200 has the kind of the checksum, where 0 is MD5, and then its digits. The others mark it in a
 * text. */
static const char *md5_of_source(const struct debug_scan *scan, uint32_t at) {
    const char *text = text_operand(scan, at, 1), *digits = text_operand(scan, at, 2);
    if (strncmp(text, MD5_MARK, strlen(MD5_MARK)) == 0)
        digits = text + strlen(MD5_MARK);
    else if (!scan->inlines_column || *text || number_operand(scan, at, 1) != 0)
        return "";
    return strspn(digits, "0123456789abcdef") == MD5_DIGITS ? digits : "";
}

static void add_source(struct debug_info *info, const struct debug_scan *scan, uint32_t at) {
    const char *path = text_operand(scan, at, 0);
    if (*path != '/' || info->source_count == SOURCES_MAX || library_has_source(path))
        return;
    struct compiled_source *sources = reallocarray(info->sources, info->source_count + 1, sizeof *sources);
    if (!sources)
        return;
    info->sources = sources;
    struct compiled_source *source = &sources[info->source_count];
    snprintf(source->md5, sizeof source->md5, "%s", md5_of_source(scan, at));
    source->path = strdup(path);
    info->source_count += source->path != NULL;
}

static void read_module(struct debug_info *info, struct spirv_module module) {
    struct debug_scan scan = {module};
    if (!find_set(&scan) || !(scan.ids = calloc(scan.module.id_count, sizeof *scan.ids)))
        return;
    index_ids(&scan);
    scan.words_left = (uint64_t)scan.module.word_count * READINGS_MAX;
    SPIRV_EACH_INSTRUCTION (&scan.module, at, SPIRV_HEADER_WORDS) {
        uint32_t opcode = spirv_opcode(&scan.module, at);
        if (opcode == OP_FUNCTION)
            break;
        if (opcode == OP_ENTRY_POINT)
            add_body(info, &scan, at);
        else if (debug_kind(&scan, at) == DEBUG_SOURCE)
            add_source(info, &scan, at);
    }
    free(scan.ids);
}

/* A module that was linked from several binaries has the SPIR-V of each. */
void debug_info_read(struct debug_info *info, const uint8_t *binary, size_t size_bytes) {
    const uint8_t *end = binary + size_bytes;
    struct spirv_module module, next;
    bool has_module = spirv_find(&module, binary, size_bytes);
    for (unsigned count = 0; has_module && count < MODULES_MAX; count++, module = next) {
        has_module = spirv_find(&next, module.bytes + 1, (size_t)(end - module.bytes - 1));
        if (has_module)
            module.word_count = (uint32_t)((next.bytes - module.bytes) / 4);
        read_module(info, module);
    }
}

void debug_info_free(struct debug_info *info) {
    for (size_t i = 0; i < info->body_count; i++) {
        free(info->bodies[i].file);
        free(info->bodies[i].function);
    }
    for (size_t i = 0; i < info->source_count; i++)
        free(info->sources[i].path);
    free(info->bodies);
    free(info->sources);
}

const struct kernel_body *debug_info_body(const struct debug_info *info, const char *symbol) {
    uint64_t hash = trace_hash(symbol, strlen(symbol));
    for (size_t i = 0; i < info->body_count; i++)
        if (info->bodies[i].symbol_hash == hash)
            return &info->bodies[i];
    return NULL;
}
