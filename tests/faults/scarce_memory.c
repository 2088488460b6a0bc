/* Preloaded, it fails allocations that libzeprof.so asks for: number $SCARCE_FIRST and the $SCARCE_COUNT - 1
 * after it. Each of the library's allocations adds a byte to the file $SCARCE_LOG. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);
void *__libc_memalign(size_t, size_t);

static long first, count;
static int log_fd = -1;

__attribute__((constructor)) static void start(void) {
    first = strtol(getenv("SCARCE_FIRST"), NULL, 10);
    count = strtol(getenv("SCARCE_COUNT"), NULL, 10);
    log_fd = open(getenv("SCARCE_LOG"), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
}

static bool fails(void *caller) {
    static _Atomic long allocations;
    struct dl_find_object object;
    if (log_fd < 0 || _dl_find_object(caller, &object) ||
        !strstr(object.dlfo_link_map->l_name, "libzeprof.so"))
        return false;
    long number = ++allocations;
    if (write(log_fd, ".", 1) != 1 || number < first || number >= first + count)
        return false;
    errno = ENOMEM;
    return true;
}

#define FAILS() fails(__builtin_return_address(0))

void *malloc(size_t size) {
    return FAILS() ? NULL : __libc_malloc(size);
}

void *calloc(size_t nmemb, size_t size) {
    return FAILS() ? NULL : __libc_calloc(nmemb, size);
}

void *realloc(void *ptr, size_t size) {
    return FAILS() ? NULL : __libc_realloc(ptr, size);
}

void *reallocarray(void *ptr, size_t nmemb, size_t size) {
    return FAILS() ? NULL : __libc_realloc(ptr, nmemb * size);
}

void *aligned_alloc(size_t alignment, size_t size) {
    return FAILS() ? NULL : __libc_memalign(alignment, size);
}

char *strdup(const char *s) {
    char *copy = FAILS() ? NULL : __libc_malloc(strlen(s) + 1);
    return copy ? memcpy(copy, s, strlen(s) + 1) : NULL;
}
