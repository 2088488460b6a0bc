/* The command streamer: the few commands that order work and report on it. All others are stepped over.
 * Their layouts are in compute-runtime's shared/source/generated/. */
#include "tests/xe/xe.h"

#define BIT(word, bit) ((word) >> (bit)&1)
#define FIELD(word, low, bits) ((word) >> (low) & ((1u << (bits)) - 1))

/* What a command that reads the clock takes, which is more than a tick. */
#define STAMP_NS 60
/* Under direct submission a Max runs a scheduler, which waits by going round in a loop. So one run of a
 * streamer ends after this many commands that were no kernel. */
#define COMMANDS_PER_RUN 500

/* Each engine has the same registers at a base of its own; these are offsets from it. */
enum {
    REGISTER_PARTITION = 0x21c,
    REGISTER_GLOBAL_TIME = 0x358,
    REGISTER_CONTEXT_TIME = 0x3a8,
    REGISTER_PARTITION_STRIDE = 0x3b4,
    REGISTER_JUMP_PREDICATE = 0x3bc,
    REGISTER_PREDICATE = 0x418,
    REGISTER_GENERAL = 0x600,
};

enum {
    CLIENT_MI = 0,
    CLIENT_COPY = 2,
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

/* Under implicit scaling each tile runs the same batch, and a partitioned command uses the tile's own place.
 */
static uint64_t own_place(struct streamer *streamer, bool partitioned, uint64_t address) {
    uint64_t partition = partitioned ? *register_at(streamer, REGISTER_PARTITION) : 0;
    return address + partition * *register_at(streamer, REGISTER_PARTITION_STRIDE);
}

/* The host must never see a time that lies in its future. */
static void await_host(uint64_t time_ns) {
    while (clock_ns() < time_ns)
        continue;
}

static uint64_t stamp(struct streamer *streamer) {
    streamer->time_ns += STAMP_NS;
    await_host(streamer->time_ns);
    return clock_ticks(streamer->time_ns);
}

/* When the GPU itself last wrote to an address, for as many as fit. */
static struct recent_store {
    uint64_t address, time_ns;
    uint32_t value;
} * recent_store(uint64_t address) {
    static struct recent_store stores[1021];
    return &stores[(address & gpu_address_mask()) % COUNT(stores)];
}

static void store(struct streamer *streamer, uint64_t address, uint64_t value, size_t size_bytes) {
    *recent_store(address) = (struct recent_store){address & gpu_address_mask(), streamer->time_ns, value};
    memory_write(streamer->space, address, value, size_bytes);
}

/* A value cannot be read before it was stored. Nothing tells us when the host stores one, so that counts as
 * now. */
static void await_store(struct streamer *streamer, uint64_t address, uint32_t value) {
    const struct recent_store *recent = recent_store(address);
    bool by_gpu = recent->address == (address & gpu_address_mask()) && recent->value == value &&
                  recent->time_ns >= streamer->submitted_ns;
    uint64_t stored_ns = by_gpu ? recent->time_ns : clock_ns();
    streamer->time_ns = LATER(streamer->time_ns, stored_ns);
}

static uint32_t read_register(struct streamer *streamer, uint32_t offset) {
    uint32_t pair = offset & 0xff8, value;
    if (counters_read_register(streamer, offset, &value))
        return value;
    if (pair == REGISTER_GLOBAL_TIME || pair == REGISTER_CONTEXT_TIME)
        return stamp(streamer) >> (offset & 4 ? 32 : 0);
    return *register_at(streamer, offset);
}

static void write_register(struct streamer *streamer, uint32_t offset, uint32_t value) {
    if (counters_write_register(streamer, offset, value))
        await_host(streamer->time_ns);
    else
        *register_at(streamer, offset) = value;
}

static bool end_batch(struct streamer *streamer, const uint32_t *words) {
    streamer->next = streamer->return_to;
    streamer->return_to = 0;
    return true;
}

/* Decides whether the predicated jumps that follow are taken. */
static bool set_predicate(struct streamer *streamer, const uint32_t *words) {
    const bool set = BIT(*register_at(streamer, REGISTER_JUMP_PREDICATE), 0);
    const bool later_tile = *register_at(streamer, REGISTER_PARTITION) != 0;
    const bool by_register[16] = {false, !set, set, [15] = true},
               by_tile[4] = {false, !later_tile, later_tile};
    streamer->skips_jumps = by_register[FIELD(words[0], 0, 4)] || by_tile[FIELD(words[0], 4, 2)];
    return true;
}

static bool start_batch(struct streamer *streamer, const uint32_t *words) {
    if (BIT(words[0], 15) && streamer->skips_jumps)
        return true;
    /* This bit calls a batch. Calls do not nest: inside a called batch, it only jumps. */
    if (BIT(words[0], 22) && !streamer->return_to)
        streamer->return_to = streamer->next;
    const bool indirect = BIT(words[0], 18);
    streamer->has_scheduler |= indirect;
    streamer->next = address_in(indirect ? register_at(streamer, REGISTER_GENERAL) : words + 1);
    return true;
}

static bool wait_for_semaphore(struct streamer *streamer, const uint32_t *words) {
    bool wide = BIT(words[0], 17); /* 64 bits, compared with the first general register */
    uint64_t wanted = wide ? quad(register_at(streamer, REGISTER_GENERAL)) : words[1];
    uint64_t address = own_place(streamer, BIT(words[0], 18), address_in(words + 2));
    uint64_t found = BIT(words[0], 16) ? read_register(streamer, words[2])
                                       : memory_read(streamer->space, address, wide ? 8 : 4);
    const bool outcomes[8] = {found > wanted,  found >= wanted, found < wanted,
                              found <= wanted, found == wanted, found != wanted};
    if (!outcomes[FIELD(words[0], 12, 3)])
        return false;
    await_store(streamer, address, found);
    streamer->has_stalled |= address_in(words + 2) - streamer->launch_signal < 32;
    return true;
}

static bool store_data(struct streamer *streamer, const uint32_t *words) {
    bool wide = BIT(words[0], 21);
    store(streamer, own_place(streamer, BIT(words[0], 11), address_in(words + 1)),
          wide ? quad(words + 3) : words[3], wide ? 8 : 4);
    return true;
}

static bool store_register(struct streamer *streamer, const uint32_t *words) {
    store(streamer, own_place(streamer, BIT(words[0], 16), address_in(words + 2)),
          read_register(streamer, words[1]), 4);
    return true;
}

static bool load_registers(struct streamer *streamer, const uint32_t *words) {
    for (uint32_t i = 1; i <= FIELD(words[0], 0, 8); i += 2)
        write_register(streamer, words[i], words[i + 1]);
    return true;
}

/* The scheduler of direct submission waits for events this way. */
static bool load_register_from_memory(struct streamer *streamer, const uint32_t *words) {
    uint64_t address = own_place(streamer, BIT(words[0], 16), address_in(words + 2));
    uint32_t value = memory_read(streamer->space, address, 4);
    *register_at(streamer, words[1]) = value;
    await_store(streamer, address, value);
    return true;
}

static bool copy_register(struct streamer *streamer, const uint32_t *words) {
    *register_at(streamer, words[2]) = read_register(streamer, words[1]);
    return true;
}

static uint64_t read_general(struct streamer *streamer, uint32_t number) {
    return quad(register_at(streamer, REGISTER_GENERAL + 8 * number));
}

static void write_general(struct streamer *streamer, uint32_t number, uint64_t value) {
    *register_at(streamer, REGISTER_GENERAL + 8 * number) = value;
    *register_at(streamer, REGISTER_GENERAL + 8 * number + 4) = value >> 32;
}

static bool calculate(struct streamer *streamer, const uint32_t *words) {
    enum {
        LOAD = 0x080,
        LOAD_ZERO,
        LOAD_FROM_RESULT,
        ADD = 0x100,
        SUBTRACT,
        AND,
        OR,
        EXCLUSIVE_OR,
        SHIFT_LEFT,
        STORE = 0x180,
        STORE_AT_RESULT,
        ZERO_FLAG = 0x32,
        CARRY_FLAG
    };
    uint64_t inputs[2] = {0}, result = 0;
    for (uint32_t i = 1; i <= FIELD(words[0], 0, 8) + 1; i++) {
        uint32_t operation = words[i] >> 20, target = FIELD(words[i], 10, 10),
                 source = FIELD(words[i], 0, 10);
        if (operation == LOAD || operation == LOAD_ZERO) {
            inputs[target & 1] = operation == LOAD ? read_general(streamer, source) : 0;
        } else if (operation == LOAD_FROM_RESULT) {
            write_general(streamer, target, memory_read(streamer->space, result, 8));
        } else if (operation >= ADD && operation <= SHIFT_LEFT) {
            const uint64_t a = inputs[0], b = inputs[1];
            const uint64_t results[] = {a + b, a - b, a & b, a | b, a ^ b, a << b % 64};
            result = results[operation - ADD];
        } else if (operation == STORE) {
            write_general(streamer, target,
                          source == ZERO_FLAG    ? -(uint64_t)(result == 0)
                          : source == CARRY_FLAG ? -(uint64_t)(inputs[0] < inputs[1])
                                                 : result);
        } else if (operation == STORE_AT_RESULT) {
            store(streamer, result, read_general(streamer, source), 8);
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
    uint64_t address = own_place(streamer, BIT(words[1], 0), address_in(words + 1));
    uint64_t value = memory_read(streamer->space, address, size_bytes);
    uint64_t operand = BIT(words[0], 18) ? words[3] | (uint64_t)words[5] << 32 : 0;
    uint32_t operation = FIELD(words[0], 8, 5);
    const uint64_t results[] = {
        [MOVE] = operand, [INCREMENT] = value + 1, [DECREMENT] = value - 1, [ADD] = value + operand};
    if (operation >= MOVE && operation <= ADD)
        store(streamer, address, results[operation], size_bytes);
    return true;
}

static bool post_sync(struct streamer *streamer, uint32_t operation, uint64_t address, const uint32_t *data) {
    if (operation)
        store(streamer, address, operation == POST_SYNC_TIMESTAMP ? stamp(streamer) : quad(data), 8);
    return true;
}

static bool flush_copy_engine(struct streamer *streamer, const uint32_t *words) {
    return post_sync(streamer, FIELD(words[0], 14, 2), quad(words + 1) & ~UINT64_C(7), words + 3);
}

static bool control_pipe(struct streamer *streamer, const uint32_t *words) {
    streamer->has_stalled |= BIT(words[1], 20);
    return post_sync(streamer, FIELD(words[1], 14, 2),
                     own_place(streamer, BIT(words[0], 14), address_in(words + 2)), words + 4);
}

static bool set_base_addresses(struct streamer *streamer, const uint32_t *words) {
    if (BIT(words[1], 0))
        streamer->argument_base = quad(words + 1) & ~UINT64_C(0xfff);
    if (BIT(words[10], 0))
        streamer->instruction_base = quad(words + 10) & ~UINT64_C(0xfff);
    return true;
}

/* Context start, global start, context end, global end. The driver polls the third, so it is written last. */
static void write_kernel_timestamps(struct streamer *streamer, uint64_t address) {
    uint64_t start_ticks = clock_ticks(streamer->launch.start_ns),
             end_ticks = clock_ticks(streamer->launch.end_ns);
    size_t size_bytes = gpu_model()->timestamp_bytes;
    store(streamer, address, start_ticks, size_bytes);
    store(streamer, address + size_bytes, start_ticks, size_bytes);
    store(streamer, address + 3 * size_bytes, end_ticks, size_bytes);
    store(streamer, address + 2 * size_bytes, end_ticks, size_bytes);
}

/* A kernel's arguments start inside the command, if it says so, and go on in a heap. */
static void run_builtin(const struct streamer *streamer, const uint32_t *words, const uint32_t *inline_data) {
    uint64_t arguments[32];
    size_t count = 0;
    for (; BIT(words[4], 25) && count < 4; count++)
        arguments[count] = quad(inline_data + 2 * count);
    for (uint32_t offset = 0; offset < FIELD(words[2], 0, 17) && count < COUNT(arguments); offset += 8)
        arguments[count++] = memory_read(streamer->space, streamer->argument_base + words[3] + offset, 8);
    timestamps_run_builtin(streamer->space, arguments, count);
}

static void begin_kernel(struct streamer *streamer, const uint32_t *words, uint32_t partition) {
    streamer->launch = (struct launch){.queue = streamer->queue,
                                       .tile = streamer->tile,
                                       .repeated = partition > 0,
                                       .follows_stall = streamer->has_stalled,
                                       .groups = (uint64_t)words[7] * words[8] * words[9],
                                       .start_ns = streamer->time_ns};
    launch_begin(&streamer->launch,
                 streamer->instruction_base + (words[gpu_model()->walker_descriptor] & ~63u));
    streamer->in_kernel = true;
    /* A kernel that is given no time ends inside the call that submits it. */
    if (streamer->launch.load.duration_ns < 1000)
        await_host(streamer->launch.end_ns);
}

/* This runs twice: streamer_run() comes back to the command when the kernel has ended. */
static bool launch_kernel(struct streamer *streamer, const uint32_t *words) {
    if (BIT(words[0], 8) && !BIT(*register_at(streamer, REGISTER_PREDICATE), 0))
        return true;
    const bool partitioned = BIT(words[0], 9);
    const uint32_t partition = partitioned ? *register_at(streamer, REGISTER_PARTITION) : 0;
    if (!streamer->in_kernel) {
        begin_kernel(streamer, words, partition);
        return false;
    }
    streamer->in_kernel = false;
    streamer->time_ns = streamer->launch.end_ns;
    launch_end(&streamer->launch);

    const uint32_t *sync = words + gpu_model()->walker_descriptor + 8;
    streamer->launch_signal = address_in(sync + 1);
    streamer->has_stalled = false;
    if (!streamer->launch.kernel)
        run_builtin(streamer, words, sync + 5);
    if (FIELD(sync[0], 0, 2) == POST_SYNC_IMMEDIATE)
        store(streamer, own_place(streamer, partitioned, quad(sync + 1)), quad(sync + 3), 8);
    else if (FIELD(sync[0], 0, 2) == POST_SYNC_TIMESTAMP)
        write_kernel_timestamps(streamer,
                                quad(sync + 1) + UINT64_C(4) * partition * gpu_model()->timestamp_bytes);
    return true;
}

/* Only a copy of 8 bytes is made, since that is how the driver tells each tile its number. */
static bool copy_memory(struct streamer *streamer, const uint32_t *words) {
    for (uint32_t offset = 0; FIELD(words[1], 0, 18) + 1 == 8 && gpu_tiles() > 1 && offset < 8; offset += 4)
        store(streamer, quad(words + 7) + offset, memory_read(streamer->space, quad(words + 5) + offset, 4),
              4);
    return true;
}

static command_function *decode(uint32_t header, uint32_t *length_words) {
    static command_function *const mi_commands[64] = {
        [0x01] = set_predicate,      [0x0a] = end_batch,         [0x1a] = calculate,
        [0x1c] = wait_for_semaphore, [0x20] = store_data,        [0x22] = load_registers,
        [0x24] = store_register,     [0x26] = flush_copy_engine, [0x29] = load_register_from_memory,
        [0x2a] = copy_register,      [0x2f] = update_atomically, [0x31] = start_batch,
    };
    *length_words = FIELD(header, 0, 8) + 2;
    if (header >> 29 == CLIENT_MI) {
        uint32_t opcode = FIELD(header, 23, 6);
        if (opcode < 0x10)
            *length_words = 1;
        return mi_commands[opcode];
    }
    if (header >> 29 == CLIENT_COPY && FIELD(header, 22, 7) == 0x5a)
        return copy_memory;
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

bool streamer_run(struct streamer *streamer, uint64_t horizon_ns) {
    if (streamer->in_kernel && streamer->launch.end_ns > horizon_ns)
        return false;
    unsigned commands = 0;
    for (; streamer->next; commands++) {
        if (commands >= COMMANDS_PER_RUN && streamer->has_scheduler)
            return false;
        uint64_t here = streamer->next;
        const uint32_t *words = memory_at(streamer->space, here);
        if (!words) {
            streamer->next = 0;
            return true;
        }
        uint32_t length_words;
        command_function *command = decode(words[0], &length_words);
        streamer->next += length_words * sizeof *words;
        if (command && !command(streamer, words)) {
            streamer->next = here;
            return commands > 0 || streamer->in_kernel;
        }
    }
    return commands > 0;
}
