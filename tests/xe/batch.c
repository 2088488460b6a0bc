/* The command streamer: the few commands that order work and report on it. All others are stepped over.
 * Their layouts are in compute-runtime's shared/source/generated/. */
#include "tests/xe/xe.h"

#define BIT(word, bit) ((word) >> (bit)&1)
#define FIELD(word, low, bits) ((word) >> (low) & ((1u << (bits)) - 1))

/* Each engine has the same registers at a base of its own; these are offsets from it. */
enum {
    REGISTER_GLOBAL_TIME = 0x358,
    REGISTER_CONTEXT_TIME = 0x3a8,
    REGISTER_PREDICATE = 0x418,
    REGISTER_GENERAL = 0x600,
};

enum {
    CLIENT_MI = 0,
    CLIENT_PIPELINE = 3
};
enum {
    POST_SYNC_IMMEDIATE = 1,
    POST_SYNC_TIMESTAMP = 3
};

/* A command returns false if it has to wait, and is then run again later. */
typedef bool command_function(struct streamer *streamer, const uint32_t *words);

static uint64_t quad(const uint32_t *words) {
    return words[0] | (uint64_t)words[1] << 32;
}

static uint64_t address_in(const uint32_t *words) {
    return quad(words) & ~UINT64_C(3);
}

static uint32_t *register_at(struct streamer *streamer, uint32_t offset) {
    return &streamer->registers[offset / 4 % COUNT(streamer->registers)];
}

static uint64_t stamp(struct streamer *streamer) {
    streamer->idle_since_ns = clock_ns();
    return clock_ticks(streamer->idle_since_ns);
}

static uint32_t read_register(struct streamer *streamer, uint32_t offset) {
    uint32_t pair = offset & 0xff8;
    if (pair == REGISTER_GLOBAL_TIME || pair == REGISTER_CONTEXT_TIME)
        return stamp(streamer) >> (offset & 4 ? 32 : 0);
    return *register_at(streamer, offset);
}

static bool end_batch(struct streamer *streamer, const uint32_t *words) {
    streamer->next = streamer->return_to;
    streamer->return_to = 0;
    return true;
}

static bool start_batch(struct streamer *streamer, const uint32_t *words) {
    if (BIT(words[0], 15)) /* predicated: only direct submission and several tiles need that */
        return true;
    if (BIT(words[0], 22)) /* second level */
        streamer->return_to = streamer->next;
    streamer->next = address_in(words + 1);
    return true;
}

static bool wait_for_semaphore(struct streamer *streamer, const uint32_t *words) {
    bool wide = BIT(words[0], 17); /* 64 bits, compared with the first general register */
    uint64_t wanted = wide ? quad(register_at(streamer, REGISTER_GENERAL)) : words[1];
    uint64_t found = BIT(words[0], 16) ? read_register(streamer, words[2])
                                       : memory_read(address_in(words + 2), wide ? 8 : 4);
    const bool outcomes[8] = {found > wanted,  found >= wanted, found < wanted,
                              found <= wanted, found == wanted, found != wanted};
    return outcomes[FIELD(words[0], 12, 3)];
}

static bool store_data(struct streamer *streamer, const uint32_t *words) {
    bool wide = BIT(words[0], 21);
    memory_write(address_in(words + 1), wide ? quad(words + 3) : words[3], wide ? 8 : 4);
    return true;
}

static bool store_register(struct streamer *streamer, const uint32_t *words) {
    memory_write(address_in(words + 2), read_register(streamer, words[1]), 4);
    return true;
}

static bool load_registers(struct streamer *streamer, const uint32_t *words) {
    for (uint32_t i = 1; i <= FIELD(words[0], 0, 8); i += 2)
        *register_at(streamer, words[i]) = words[i + 1];
    return true;
}

static bool load_register_from_memory(struct streamer *streamer, const uint32_t *words) {
    *register_at(streamer, words[1]) = memory_read(address_in(words + 2), 4);
    return true;
}

static bool copy_register(struct streamer *streamer, const uint32_t *words) {
    *register_at(streamer, words[2]) = read_register(streamer, words[1]);
    return true;
}

static bool calculate(struct streamer *streamer, const uint32_t *words) {
    enum {
        LOAD = 0x080,
        ADD = 0x100,
        SUBTRACT,
        AND,
        OR,
        STORE = 0x180,
        ZERO_FLAG = 0x32,
        CARRY_FLAG
    };
    uint64_t inputs[2] = {0}, result = 0;
    for (uint32_t i = 1; i <= FIELD(words[0], 0, 8) + 1; i++) {
        uint32_t operation = words[i] >> 20, target = FIELD(words[i], 10, 10),
                 source = FIELD(words[i], 0, 10);
        if (operation == LOAD) {
            inputs[target & 1] = quad(register_at(streamer, REGISTER_GENERAL + 8 * source));
        } else if (operation >= ADD && operation <= OR) {
            const uint64_t results[] = {inputs[0] + inputs[1], inputs[0] - inputs[1], inputs[0] & inputs[1],
                                        inputs[0] | inputs[1]};
            result = results[operation - ADD];
        } else if (operation == STORE) {
            uint64_t value = source == ZERO_FLAG    ? -(uint64_t)(result == 0)
                             : source == CARRY_FLAG ? -(uint64_t)(inputs[0] < inputs[1])
                                                    : result;
            *register_at(streamer, REGISTER_GENERAL + 8 * target) = value;
            *register_at(streamer, REGISTER_GENERAL + 8 * target + 4) = value >> 32;
        }
    }
    return true;
}

static bool update_atomically(struct streamer *streamer, const uint32_t *words) {
    enum {
        MOVE = 4,
        INCREMENT,
        DECREMENT,
        ADD
    };
    size_t size_bytes = FIELD(words[0], 19, 2) ? 8 : 4;
    uint64_t address = address_in(words + 1), value = memory_read(address, size_bytes);
    uint64_t operand = BIT(words[0], 18) ? words[3] | (uint64_t)words[5] << 32 : 0;
    uint32_t operation = FIELD(words[0], 8, 5);
    const uint64_t results[] = {
        [MOVE] = operand, [INCREMENT] = value + 1, [DECREMENT] = value - 1, [ADD] = value + operand};
    if (operation >= MOVE && operation <= ADD)
        memory_write(address, results[operation], size_bytes);
    return true;
}

static bool post_sync(struct streamer *streamer, uint32_t operation, uint64_t address, const uint32_t *data) {
    if (operation)
        memory_write(address, operation == POST_SYNC_TIMESTAMP ? stamp(streamer) : quad(data), 8);
    return true;
}

static bool flush_copy_engine(struct streamer *streamer, const uint32_t *words) {
    return post_sync(streamer, FIELD(words[0], 14, 2), quad(words + 1) & ~UINT64_C(7), words + 3);
}

static bool control_pipe(struct streamer *streamer, const uint32_t *words) {
    return post_sync(streamer, FIELD(words[1], 14, 2), address_in(words + 2), words + 4);
}

static bool set_base_addresses(struct streamer *streamer, const uint32_t *words) {
    if (BIT(words[1], 0))
        streamer->argument_base = quad(words + 1) & ~UINT64_C(0xfff);
    if (BIT(words[10], 0))
        streamer->instruction_base = quad(words + 10) & ~UINT64_C(0xfff);
    return true;
}

/* Context start, global start, context end, global end. The driver polls the third, so it is written last. */
static void write_kernel_timestamps(uint64_t address, uint64_t start_ticks, uint64_t end_ticks) {
    size_t size_bytes = gpu_model()->timestamp_bytes;
    memory_write(address, start_ticks, size_bytes);
    memory_write(address + size_bytes, start_ticks, size_bytes);
    memory_write(address + 3 * size_bytes, end_ticks, size_bytes);
    memory_write(address + 2 * size_bytes, end_ticks, size_bytes);
}

/* A kernel's arguments start inside the command, if it says so, and go on in a heap. */
static void run_builtin(const struct streamer *streamer, const uint32_t *words, const uint32_t *inline_data) {
    uint64_t arguments[32];
    size_t count = 0;
    for (; BIT(words[4], 25) && count < 4; count++)
        arguments[count] = quad(inline_data + 2 * count);
    for (uint32_t offset = 0; offset < FIELD(words[2], 0, 17) && count < COUNT(arguments); offset += 8)
        arguments[count++] = memory_read(streamer->argument_base + words[3] + offset, 8);
    timestamps_run_builtin(arguments, count);
}

static bool launch_kernel(struct streamer *streamer, const uint32_t *words) {
    if (BIT(words[0], 8) && !BIT(*register_at(streamer, REGISTER_PREDICATE), 0))
        return true;
    uint64_t now_ns = clock_ns();
    if (!streamer->kernel_start_ns)
        streamer->kernel_start_ns = now_ns;
    if (now_ns < streamer->kernel_start_ns + kernel_duration_ns())
        return false;

    /* A kernel that takes no time is backdated a little, by a varying amount, rather than waited for. */
    uint64_t start_ns = streamer->kernel_start_ns - UINT64_C(100) * (1 + streamer->launches++ % 7);
    if (start_ns < streamer->idle_since_ns)
        start_ns = streamer->idle_since_ns;
    streamer->kernel_start_ns = 0;
    streamer->idle_since_ns = now_ns;

    const uint32_t *descriptor = words + gpu_model()->walker_descriptor, *sync = descriptor + 8;
    if (!kernel_ended(streamer->queue, streamer->instruction_base + (descriptor[0] & ~63u), start_ns, now_ns))
        run_builtin(streamer, words, sync + 5);
    if (FIELD(sync[0], 0, 2) == POST_SYNC_IMMEDIATE)
        memory_write(quad(sync + 1), quad(sync + 3), 8);
    else if (FIELD(sync[0], 0, 2) == POST_SYNC_TIMESTAMP)
        write_kernel_timestamps(quad(sync + 1), clock_ticks(start_ns), clock_ticks(now_ns));
    return true;
}

static command_function *decode(uint32_t header, uint32_t *length_words) {
    static command_function *const mi_commands[64] = {
        [0x0a] = end_batch,          [0x1a] = calculate,
        [0x1c] = wait_for_semaphore, [0x20] = store_data,
        [0x22] = load_registers,     [0x24] = store_register,
        [0x26] = flush_copy_engine,  [0x29] = load_register_from_memory,
        [0x2a] = copy_register,      [0x2f] = update_atomically,
        [0x31] = start_batch,
    };
    *length_words = FIELD(header, 0, 8) + 2;
    if (header >> 29 == CLIENT_MI) {
        uint32_t opcode = FIELD(header, 23, 6);
        if (opcode < 0x10)
            *length_words = 1;
        return mi_commands[opcode];
    }
    if (header >> 29 != CLIENT_PIPELINE)
        return NULL;
    if (header >> 24 == 0x69) /* the pipeline's commands of one word */
        *length_words = 1;
    uint32_t opcode = header >> 16;
    return opcode == 0x7a00   ? control_pipe
           : opcode == 0x6101 ? set_base_addresses
           : opcode == 0x7208 ? launch_kernel
                              : NULL;
}

bool streamer_run(struct streamer *streamer) {
    bool progressed = false;
    for (; streamer->next; progressed = true) {
        uint64_t here = streamer->next;
        const uint32_t *words = memory_at(here);
        if (!words) {
            streamer->next = 0;
            return true;
        }
        uint32_t length_words;
        command_function *command = decode(words[0], &length_words);
        streamer->next += length_words * sizeof *words;
        if (command && !command(streamer, words)) {
            streamer->next = here;
            break;
        }
    }
    return progressed;
}
