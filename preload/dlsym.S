/* void *dlsym(void *handle, const char *name)
 *
 * glibc finds the scope of RTLD_NEXT and RTLD_DEFAULT from the return address, which must therefore stay the
 * caller's. So this asks bootstrap_route_lookup() where to go, and jumps there; C cannot promise that. */
#ifndef __x86_64__
#error "libzeprof.so is written for x86-64"
#endif

#include <cet.h>

    .text
    .globl dlsym
    .type dlsym, @function
dlsym:
    .cfi_startproc
    _CET_ENDBR
    sub $24, %rsp
    .cfi_adjust_cfa_offset 24
    mov %rdi, (%rsp)
    mov %rsi, 8(%rsp)
    call bootstrap_route_lookup
    mov (%rsp), %rdi
    mov 8(%rsp), %rsi
    add $24, %rsp
    .cfi_adjust_cfa_offset -24
    jmp *%rax
    .cfi_endproc
    .size dlsym, . - dlsym

    .section .note.GNU-stack, "", @progbits
