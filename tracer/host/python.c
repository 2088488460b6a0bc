#include "tracer/host/python.h"

#include "tracer/host/python_layout.h"
#include "tracer/host/state.h"
#include "tracer/writer/trace.h"

#include <dlfcn.h>
#include <errno.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>
#include <uthash.h>

#define LINES_MAX 65536u
#define TEXT_MAX_CHARACTERS ((size_t)1024)
#define LINE_TABLE_MAX_BYTES (16u << 20)
/* The layout is trusted once it has fitted this many stacks. */
#define TRIAL_STACKS 16
/* This owner and those above it mark the frames that lie between native code and the Python code that it
 * calls. */
#define OWNED_BY_INTERPRETER 3
/* From 3.14 on, the low bits of a frame's pointer to its code are a tag. */
#define POINTER_TAG_BITS UINT64_C(3)
#define LOST_FRAMES "Python frames of call stacks"

/* An instruction. A code object that is freed may leave its address to another, so its parts count too. */
struct python_position {
    uint64_t code, file, name, line_table, code_length, offset_bytes;
    int64_t first_line;
};

struct python_line {
    struct python_position position;
    uint32_t id;
    UT_hash_handle hh;
};

struct python_walk {
    const struct python_layout *layout;
    pid_t pid; /* If it is not 0, Linux reads the memory for us, and a bad address does no harm. */
    bool has_failed;
};

void python_find(void) {
    if (host_inherited.python.is_found)
        return;
    const char *(*version)(void) = (const char *(*)(void))dlsym(RTLD_DEFAULT, "Py_GetVersion");
    if (version) {
        struct python_interpreter *python = &host_inherited.python;
        python->is_found = true;
        python->is_initialized = (int (*)(void))dlsym(RTLD_DEFAULT, "Py_IsInitialized");
        python->thread_state = (void *(*)(void))dlsym(RTLD_DEFAULT, "PyGILState_GetThisThreadState");
        python->code_type = (uintptr_t)dlsym(RTLD_DEFAULT, "PyCode_Type");
        python->text_type = (uintptr_t)dlsym(RTLD_DEFAULT, "PyUnicode_Type");
        const char *text = version();
        python->layout = python->is_initialized && python->thread_state ? python_layout_of(text) : NULL;
        if (!python->layout)
            trace_note(
                "places and stacks show no Python lines: zeprof cannot read the frames of this build of "
                "Python %.*s\n  to see them: use a release of CPython from 3.8 to 3.15 that has the GIL",
                (int)strcspn(text, " "), text);
    }
    dlerror(); /* The program must not find the failure of our look-up. */
}

static void give_up(const char *why) {
    host_inherited.python.layout = NULL;
    trace_note("places and stacks show no Python lines: %s", why);
}

/* After a failure, everything reads as zeros. */
static void copy(struct python_walk *walk, void *to, uint64_t from, size_t size_bytes) {
    if (!walk->has_failed && !walk->pid) {
        memcpy(to, (const void *)from, size_bytes);
        return;
    }
    ssize_t copied_bytes = walk->has_failed
                               ? 0
                               : process_vm_readv(walk->pid, &(struct iovec){to, size_bytes}, 1,
                                                  &(struct iovec){(void *)from, size_bytes}, 1, 0);
    if (copied_bytes < 0 && (errno == EPERM || errno == ENOSYS))
        give_up("this process may not call process_vm_readv\n  to see them: allow that system call");
    if (copied_bytes != (ssize_t)size_bytes) {
        walk->has_failed = true;
        memset(to, 0, size_bytes);
    }
}

static uint64_t word_in(const uint8_t *object, unsigned offset) {
    uint64_t word;
    memcpy(&word, object + offset, sizeof word);
    return word;
}

static int32_t int_in(const uint8_t *object, unsigned offset) {
    int32_t value;
    memcpy(&value, object + offset, sizeof value);
    return value;
}

static uint64_t word_at(struct python_walk *walk, uint64_t address) {
    uint64_t word;
    copy(walk, &word, address, sizeof word);
    return word;
}

/* Python keeps the bytes of a file name that are not UTF-8 as the characters U+DC80 to U+DCFF. */
static char *put_character(char *at, uint32_t character) {
    if (character < 0x80 || (character >= 0xdc80 && character <= 0xdcff)) {
        *at++ = (char)character;
        return at;
    }
    int following = character < 0x800 ? 1 : character < 0x10000 ? 2 : 3;
    *at++ = (char)(0xff80u >> following | character >> 6 * following);
    while (following--)
        *at++ = (char)(0x80 | (character >> 6 * following & 0x3f));
    return at;
}

/* Returns the string as UTF-8, for free(), or NULL. Of a very long one it keeps the end. */
static char *read_text(struct python_walk *walk, uint64_t address) {
    uint8_t header[PYTHON_TEXT_STATE_OFFSET + sizeof(int32_t)];
    copy(walk, header, address, sizeof header);
    int32_t state = int_in(header, PYTHON_TEXT_STATE_OFFSET);
    size_t width_bytes = state >> 2 & 7, length = word_in(header, PYTHON_LENGTH_OFFSET);
    bool is_compact = state & 32, is_ascii = state & 64;
    if (word_in(header, PYTHON_TYPE_OFFSET) != host_inherited.python.text_type || !is_compact ||
        width_bytes > 4)
        return NULL;
    size_t kept = length < TEXT_MAX_CHARACTERS ? length : TEXT_MAX_CHARACTERS;
    char *text = malloc(8 * kept + 1), *end = text;
    if (!text)
        return NULL;
    char *characters = text + 4 * kept + 1;
    address += is_ascii ? walk->layout->ascii_data : walk->layout->wide_data;
    copy(walk, characters, address + (length - kept) * width_bytes, kept * width_bytes);
    for (size_t i = 0; i < kept; i++) {
        uint32_t character = 0;
        memcpy(&character, characters + i * width_bytes, width_bytes);
        end = put_character(end, character);
    }
    *end = '\0';
    return text;
}

static unsigned read_line(struct python_walk *walk, const struct python_position *position) {
    size_t size_bytes = word_at(walk, position->line_table + PYTHON_LENGTH_OFFSET);
    uint8_t *table = size_bytes <= LINE_TABLE_MAX_BYTES ? malloc(size_bytes + 1) : NULL;
    if (!table)
        return 0;
    copy(walk, table, position->line_table + PYTHON_BYTES_DATA_OFFSET, size_bytes);
    unsigned line = python_layout_line(walk->layout, table, size_bytes, (int)position->first_line,
                                       position->offset_bytes);
    free(table);
    return line;
}

/* Returns NULL if there is no room for it, or if the walk has failed. */
static struct python_line *add_line(struct python_walk *walk, const struct python_position *position) {
    uint32_t id = HASH_COUNT(host_state.python.lines) + 1;
    struct python_line *line = id <= LINES_MAX ? malloc(sizeof *line) : NULL;
    if (!line)
        return NULL;
    *line = (struct python_line){*position, id};
    char *file = read_text(walk, position->file), *function = read_text(walk, position->name);
    const struct trace_python_line record = {id, file, function, read_line(walk, position)};
    if (!walk->has_failed)
        HASH_ADD(hh, host_state.python.lines, position, sizeof *position, line);
    if (line->hh.tbl) {
        trace_define_python_line(&record);
    } else {
        free(line);
        line = NULL;
    }
    free(file);
    free(function);
    return line;
}

static uint32_t id_of(struct python_walk *walk, const struct python_position *position) {
    struct python_line *line;
    pthread_mutex_lock(&host_state.python.lock);
    HASH_FIND(hh, host_state.python.lines, position, sizeof *position, line);
    if (!line)
        line = add_line(walk, position);
    pthread_mutex_unlock(&host_state.python.lock);
    return line ? line->id : 0;
}

static struct python_position position_of(struct python_walk *walk, const uint8_t *frame) {
    const struct python_layout *layout = walk->layout;
    uint64_t address = word_in(frame, layout->frame_code) & ~POINTER_TAG_BITS;
    uint8_t code[PYTHON_CODE_MAX_BYTES];
    copy(walk, code, address, sizeof code);
    walk->has_failed |= word_in(code, PYTHON_TYPE_OFFSET) != host_inherited.python.code_type;
    int64_t offset_bytes =
        layout->code_instructions
            ? (int64_t)(word_in(frame, layout->frame_position) - address - layout->code_instructions)
            : (int64_t)int_in(frame, layout->frame_position) * (layout->minor_version == 10 ? 2 : 1);
    return (struct python_position){.code = address,
                                    .file = word_in(code, layout->code_file),
                                    .name = word_in(code, layout->code_name),
                                    .line_table = word_in(code, layout->code_line_table),
                                    .code_length = word_in(code, PYTHON_LENGTH_OFFSET),
                                    .offset_bytes = offset_bytes < 0 ? 0 : (uint64_t)offset_bytes,
                                    .first_line = int_in(code, layout->code_first_line)};
}

/* Returns the end of what it has written, or NULL. */
static uint8_t *walk_frames(struct python_walk *walk, uint64_t thread_state, uint8_t *end) {
    const struct python_layout *layout = walk->layout;
    uint64_t address = word_at(walk, thread_state + layout->thread_frame);
    if (layout->has_c_frame && address)
        address = word_at(walk, address + layout->c_frame_frame);
    size_t frame_bytes = layout->frame_owner      ? layout->frame_owner + 1
                         : layout->frame_is_entry ? layout->frame_is_entry + 1
                                                  : layout->frame_position + sizeof(int32_t);
    uint8_t frame[PYTHON_FRAME_MAX_BYTES], *latest = NULL;
    for (unsigned count = 0; address && count < PYTHON_FRAMES_MAX; count++) {
        copy(walk, frame, address, frame_bytes);
        address = word_in(frame, layout->frame_previous);
        if (layout->frame_owner && frame[layout->frame_owner] >= OWNED_BY_INTERPRETER) {
            if (latest)
                *latest |= 1;
            continue;
        }
        struct python_position position = position_of(walk, frame);
        if (walk->has_failed)
            return NULL;
        /* From 3.13 on, the interpreter puts a frame of its own, with no source, below a call of __init__. */
        if (position.first_line == 0 && layout->minor_version >= 13)
            continue;
        uint32_t id = id_of(walk, &position);
        if (!id)
            return NULL;
        bool is_entry = layout->frame_is_entry ? frame[layout->frame_is_entry] : !layout->frame_owner;
        latest = end;
        end = trace_put_varint(end, 2 * id + is_entry);
    }
    if (address && host_inherited.wants_stacks)
        trace_count_loss("outer frames of call stacks", "a stack is deeper than 256 frames", 1);
    return walk->has_failed ? NULL : end;
}

size_t python_current_frames(uint8_t frames[PYTHON_FRAMES_MAX_BYTES]) {
    struct python_interpreter *python = &host_inherited.python;
    struct python_walk walk = {python->layout};
    void *thread_state = walk.layout && python->is_initialized() ? python->thread_state() : NULL;
    if (!thread_state)
        return 0;
    /* At its exit, the interpreter frees the frames of daemon threads while they run native code
     * (_PyThreadState_DeleteExcept). So only the main thread reads its frames directly. */
    pid_t pid = getpid();
    bool is_on_trial = python->fitted_stacks < TRIAL_STACKS;
    walk.pid = is_on_trial || syscall(SYS_gettid) != pid ? pid : 0;
    int programs_error = errno;
    uint8_t *end = walk_frames(&walk, (uintptr_t)thread_state, frames);
    errno = programs_error;
    if (end) {
        python->fitted_stacks += is_on_trial && end > frames;
        return (size_t)(end - frames);
    }
    if (!walk.has_failed)
        trace_count_loss(LOST_FRAMES, "the program has too many distinct lines", 1);
    else if (python->layout && python->is_initialized())
        give_up("this build of Python keeps its frames in an unknown way\n"
                "  to see them: use a release of CPython from 3.8 to 3.15 that has the GIL");
    return 0;
}
