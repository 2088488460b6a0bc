/* Reads an object's .eh_frame, which says for each instruction where its function keeps the return address
 * and its caller's registers. Any thread. */
#pragma once

#include <link.h>
#include <stdint.h>

/* The registers that compilers for x86-64 address a frame by. */
enum frame_register {
    FRAME_NONE,
    FRAME_RSP,
    FRAME_RBP,
    FRAME_RBX,
};

/* The caller's stack pointer is `base` plus `offset_bytes`, and the return address lies just below that. A
 * rule whose base is FRAME_NONE ends the stack. */
struct frame_rule {
    int32_t offset_bytes;
    uint32_t base : 2;
    /* The function has realigned its stack. That address then holds the caller's stack pointer, and the
     * slots below count from rbp. */
    uint32_t is_realigned : 1;
    /* The caller's register is saved this many words below the caller's stack pointer. With 0 it is
     * unchanged. */
    uint32_t rbp_slot : 14, rbx_slot : 14;
};

/* A slot with this number is lost. */
#define FRAME_SLOT_LOST 0x3fff

/* Returns the rule for an instruction of `object`. Call it inside dl_iterate_phdr(), which keeps the object
 * mapped. It reads nothing outside the object's segments. */
struct frame_rule frame_rule_find(const struct dl_phdr_info *object, uintptr_t address);
