/* The unwinder must agree with backtrace() on what compilers write, and survive what they do not. */
#include "tracer/host/unwind.h"

#include <alloca.h>
#include <execinfo.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <cmocka.h>

#define DEPTH_MAX 64
#define FIBER_BYTES (256u << 10)
#define OWN_FRAME __attribute__((noinline, used))

static uintptr_t ours[DEPTH_MAX];
static void *theirs[DEPTH_MAX];
static int our_count, their_count;
static void *volatile kept;

OWN_FRAME static void take_ours(void) {
    our_count = unwind_stack(ours, DEPTH_MAX, 0);
}

OWN_FRAME static void take_both(void) {
    our_count = unwind_stack(ours, DEPTH_MAX, 0);
    their_count = backtrace(theirs, DEPTH_MAX);
}

/* The innermost frames are the two calls themselves, and a sanitizer's wrapper of one. */
static void assert_stacks_agree(int least) {
    assert_in_range(our_count, least, their_count);
    assert_in_range(their_count - our_count, 0, 1);
    for (int i = 1; i < our_count; i++)
        assert_int_equal(ours[our_count - i], (uintptr_t)theirs[their_count - i]);
}

OWN_FRAME static void in_realigned_frame(size_t size_bytes) {
    _Alignas(256) char aligned[256];
    kept = aligned;
    kept = alloca(size_bytes);
    take_both();
    kept = NULL;
}

OWN_FRAME static void in_large_frame(void) {
    char large[100000];
    kept = large;
    in_realigned_frame((size_t)rand() % 999 + 1);
    kept = NULL;
}

static int compare_inside_libc(const void *left, const void *right) {
    in_large_frame();
    return 0;
}

static void *sort(void *unused) {
    qsort((int[]){1, 2}, 2, sizeof(int), compare_inside_libc);
    return kept;
}

static void compiled_frames_are_those_of_backtrace(void **state) {
    for (int with_cache = 0; with_cache < 2; with_cache++) {
        sort(NULL);
        assert_stacks_agree(7);
    }
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, sort, NULL), 0);
    pthread_join(thread, NULL);
    assert_stacks_agree(7);
}

/* Each calls its first argument, with tables that lie: the frame is said to be at the second argument, or the
 * return address is said to be where the second argument was pushed. backtrace() crashes on both. */
void call_with_false_frame(void (*function)(void), uintptr_t frame);
void call_with_false_return(void (*function)(void), uintptr_t return_address);
__asm__(".pushsection .text\n"
        "call_with_false_frame: .cfi_startproc\n"
        "push %rbp\n mov %rsi, %rbp\n .cfi_def_cfa %rbp, 16\n call *%rdi\n pop %rbp\n ret\n .cfi_endproc\n"
        "call_with_false_return: .cfi_startproc\n"
        "push %rsi\n call *%rdi\n pop %rsi\n ret\n .cfi_endproc\n"
        ".popsection");

static char *guard_page;

static void call_through_false_tables(void) {
    const uintptr_t addresses[] = {0, 8, 12345, (uintptr_t)guard_page, 1ull << 47, -64ull, -8ull};
    for (size_t i = 0; i < sizeof addresses / sizeof *addresses; i++) {
        call_with_false_frame(take_ours, addresses[i]);
        assert_int_equal(our_count, 2);
        call_with_false_return(take_ours, addresses[i]);
        assert_in_range(our_count, 2, 3);
    }
}

static void false_tables_end_the_stack_also_on_a_fiber(void **state) {
    char *stack = mmap(NULL, FIBER_BYTES + 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_int_equal(mprotect(guard_page = stack + FIBER_BYTES, 4096, PROT_NONE), 0);
    call_through_false_tables();

    void (*const jobs[])(void) = {call_through_false_tables, in_large_frame};
    for (volatile int job = 0; job < 2; job++) {
        ucontext_t caller, fiber;
        getcontext(&fiber);
        fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = FIBER_BYTES};
        fiber.uc_link = &caller;
        makecontext(&fiber, jobs[job], 0);
        assert_int_equal(swapcontext(&caller, &fiber), 0);
    }
    assert_stacks_agree(4);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(compiled_frames_are_those_of_backtrace),
                                       cmocka_unit_test(false_tables_end_the_stack_also_on_a_fiber)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
