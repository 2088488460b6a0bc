#include "tracer/host/unwind.h"

#include "tracer/host/frame_rules.h"
#include "tracer/host/state.h"

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Without a limit on its size, the main thread's stack seems to reach down to the next mapping, and others
 * may later be put between. Linux keeps them further away than this. */
#define TRUSTED_STACK_BYTES (64u << 20)
#define PAGE_BYTES 4096u

static_assert(sizeof(struct frame_rule) == sizeof(uint64_t), "a rule is cached as one word");

static _Thread_local struct {
    bool is_known;
    uintptr_t start, end;
} own_stack;

/* The words from `start` to `end` can be read. */
struct readable_span {
    uintptr_t start, end;
};

struct rule_search {
    uintptr_t address;
    struct frame_rule rule;
    bool is_found;
};

static int search_object(struct dl_phdr_info *object, size_t size_bytes, void *argument) {
    struct rule_search *search = argument;
    for (const ElfW(Phdr) *segment = object->dlpi_phdr; segment < object->dlpi_phdr + object->dlpi_phnum;
         segment++)
        search->is_found |= segment->p_type == PT_LOAD && segment->p_flags & PF_X &&
                            search->address - (object->dlpi_addr + segment->p_vaddr) < segment->p_memsz;
    if (search->is_found)
        search->rule = frame_rule_find(object, search->address);
    return search->is_found;
}

/* An entry's check is its key mixed with its rule, so one that two threads have half written matches no key.
 * A key holds the number of unloads, after which other code may lie at the same address. */
static inline struct frame_rule rule_for(uintptr_t address, uint64_t unloads) {
    uint64_t key = (address ^ unloads << 48) * 0x9e3779b97f4a7c15u;
    struct cached_rule *entry = &host_state.rules[key >> (64 - CACHED_RULE_BITS)];
    uint64_t word = atomic_load_explicit(&entry->rule, memory_order_relaxed);
    struct rule_search search = {address};
    if ((atomic_load_explicit(&entry->check, memory_order_relaxed) ^ word) == key) {
        memcpy(&search.rule, &word, sizeof word);
    } else if (dl_iterate_phdr(search_object, &search)) {
        memcpy(&word, &search.rule, sizeof word);
        atomic_store_explicit(&entry->rule, word, memory_order_relaxed);
        atomic_store_explicit(&entry->check, key ^ word, memory_order_relaxed);
    }
    return search.rule;
}

static void find_own_stack(void) {
    own_stack.is_known = true;
    pthread_attr_t attributes;
    void *start;
    size_t size_bytes;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0)
        return;
    pthread_attr_getstack(&attributes, &start, &size_bytes);
    pthread_attr_destroy(&attributes);
    own_stack.end = (uintptr_t)start + size_bytes;
    own_stack.start = own_stack.end - (size_bytes < TRUSTED_STACK_BYTES ? size_bytes : TRUSTED_STACK_BYTES);
}

/* Linux reads the set of signals before it refuses the operation, so the error tells whether the address is
 * readable, and nothing changes. */
static bool is_readable(uintptr_t address) {
    return address >= PAGE_BYTES && syscall(SYS_rt_sigprocmask, ~0, address, NULL, sizeof(uint64_t)) != 0 &&
           errno == EINVAL;
}

/* A wrong rule may lead to any word of the stack, which a sanitizer would object to. */
__attribute__((no_sanitize("address", "thread"))) static bool read_word(struct readable_span *span,
                                                                        uintptr_t address, uintptr_t *word) {
    if (address % sizeof *word)
        return false;
    if (address < span->start || address >= span->end) {
        if (!is_readable(address))
            return false;
        uintptr_t page = address & ~(uintptr_t)(PAGE_BYTES - 1);
        *span = (struct readable_span){page, page + PAGE_BYTES};
    }
    *word = *(const uintptr_t *)address;
    return true;
}

static inline void restore(struct readable_span *span, uintptr_t slots, unsigned slot, uintptr_t *value) {
    if (slot && (slot == FRAME_SLOT_LOST || !read_word(span, slots - slot * sizeof *value, value)))
        *value = 0;
}

__attribute__((noinline)) int unwind_stack(uintptr_t *addresses, int capacity, uint64_t unloads) {
    if (!own_stack.is_known)
        find_own_stack();
    uintptr_t registers[FRAME_RBX + 1] = {0}, address;
    __asm__ volatile("mov %%rsp, %1\n\tmov %%rbp, %2\n\tmov %%rbx, %3\n\tlea 0(%%rip), %0"
                     : "=a"(address), "=m"(registers[FRAME_RSP]), "=m"(registers[FRAME_RBP]),
                       "=m"(registers[FRAME_RBX]));
    struct readable_span span = {0};
    if (own_stack.start <= registers[FRAME_RSP] && registers[FRAME_RSP] < own_stack.end)
        span = (struct readable_span){registers[FRAME_RSP], own_stack.end};
    int count = 0;
    while (count < capacity) {
        /* A call may be its function's last instruction, so the rule is that of the byte before the return.
         */
        struct frame_rule rule = rule_for(address - 1, unloads);
        uintptr_t caller = registers[rule.base] + (uintptr_t)rule.offset_bytes;
        if (rule.base == FRAME_NONE || (rule.is_realigned && !read_word(&span, caller, &caller)) ||
            caller <= registers[FRAME_RSP] || !read_word(&span, caller - sizeof address, &address) ||
            address < PAGE_BYTES)
            break;
        uintptr_t slots = rule.is_realigned ? registers[FRAME_RBP] + sizeof address : caller;
        restore(&span, slots, rule.rbp_slot, &registers[FRAME_RBP]);
        restore(&span, slots, rule.rbx_slot, &registers[FRAME_RBX]);
        registers[FRAME_RSP] = caller;
        addresses[count++] = address;
    }
    return count;
}
