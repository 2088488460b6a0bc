/* Buffer objects and the GPU's address spaces. */
#include "tests/xe/xe.h"

#include <fcntl.h>
#include <inttypes.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Offsets are never reused. Only pages that are touched and not yet closed take memory. */
#define FILE_BYTES (UINT64_C(1) << 40)
#define PAGE_BYTES (UINT64_C(64) << 10)

/* A range of GPU addresses, or of the file. A buffer's handle is the number of its first page there. */
struct range {
    uint64_t start, size_bytes;
    struct buffer buffer;
};

static char *file_contents;
static void *buffers, *spaces[4096]; /* trees of ranges */
static uint32_t space_count;

/* Recent translations. A GPU translates for free, so the benchmarks should not charge a tool for it. */
static struct translation {
    uint32_t space;
    const struct range *range;
} translations[251];

static int compare_ranges(const void *left, const void *right) {
    const struct range *a = left, *b = right;
    return a->start + a->size_bytes <= b->start ? -1 : b->start + b->size_bytes <= a->start;
}

static struct range *find_overlap(void **tree, uint64_t start, uint64_t size_bytes) {
    struct range **found = tfind(&(struct range){start, size_bytes}, tree, compare_ranges);
    return found ? *found : NULL;
}

static void add_range(void **tree, struct range range) {
    struct range *copy = xe_allocate(sizeof *copy);
    *copy = range;
    if (!tsearch(copy, tree, compare_ranges))
        xe_fail("out of memory");
}

static void remove_overlaps(void **tree, uint64_t start, uint64_t size_bytes) {
    for (struct range *range; (range = find_overlap(tree, start, size_bytes));) {
        tdelete(range, tree, compare_ranges);
        memset(translations, 0, sizeof translations);
        free(range);
    }
}

int memory_file(void) {
    static int file = -1;
    if (file >= 0)
        return file;
    file = memfd_create("xe-stand-in", MFD_CLOEXEC);
    if (file < 0 || ftruncate(file, FILE_BYTES) != 0)
        xe_fail("cannot create the device's memory");
    file_contents = mmap(NULL, FILE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, file, 0);
    if (file_contents == MAP_FAILED)
        xe_fail("cannot map the device's memory");
    madvise(file_contents, FILE_BYTES, MADV_DONTDUMP);
    return file;
}

int memory_create(uint64_t size_bytes, void *host, uint32_t *handle) {
    static uint64_t used_bytes = PAGE_BYTES;
    if (size_bytes == 0 || size_bytes > FILE_BYTES - used_bytes)
        return -ENOMEM;
    *handle = used_bytes / PAGE_BYTES;
    add_range(&buffers,
              (struct range){used_bytes, size_bytes, {host ? host : file_contents + used_bytes, size_bytes}});
    used_bytes += (size_bytes + PAGE_BYTES - 1) & -PAGE_BYTES;
    return 0;
}

uint64_t memory_offset(uint32_t handle) {
    return handle * PAGE_BYTES;
}

struct buffer *memory_buffer(uint32_t handle) {
    struct range *range = find_overlap(&buffers, memory_offset(handle), 1);
    return range ? &range->buffer : NULL;
}

int memory_close(struct drm_gem_close *request) {
    struct range *buffer = find_overlap(&buffers, request->handle * PAGE_BYTES, 1);
    if (!buffer)
        return -EINVAL;
    fallocate(memory_file(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)buffer->start,
              (off_t)buffer->size_bytes);
    remove_overlaps(&buffers, buffer->start, 1);
    return 0;
}

/* A shared buffer's descriptor is a file as large as the buffer, which holds only its handle. */
int memory_export(struct drm_prime_handle *request) {
    struct range *buffer = find_overlap(&buffers, request->handle * PAGE_BYTES, 1);
    if (!buffer)
        return -ENOENT;
    request->fd = memfd_create("xe-buffer", MFD_CLOEXEC);
    if (ftruncate(request->fd, (off_t)buffer->size_bytes) != 0 ||
        pwrite(request->fd, &request->handle, sizeof request->handle, 0) != sizeof request->handle)
        xe_fail("cannot share a buffer");
    return 0;
}

int memory_import(struct drm_prime_handle *request) {
    return pread(request->fd, &request->handle, sizeof request->handle, 0) > 0 ? 0 : -EBADF;
}

int memory_create_space(uint32_t *space) {
    if (space_count + 1 == COUNT(spaces))
        return -ENOMEM;
    *space = ++space_count;
    return 0;
}

int memory_bind(uint32_t space, uint64_t address, uint64_t size_bytes, void *host) {
    if (space == 0 || space > space_count)
        return -ENOENT;
    remove_overlaps(&spaces[space], address & gpu_address_mask(), size_bytes);
    if (host)
        add_range(&spaces[space], (struct range){address & gpu_address_mask(), size_bytes, {host}});
    return 0;
}

void *memory_at(uint32_t space, uint64_t address) {
    address &= gpu_address_mask();
    struct translation *recent = &translations[address / PAGE_BYTES % COUNT(translations)];
    const struct range *range = recent->range;
    if (!range || recent->space != space || address - range->start >= range->size_bytes) {
        range = find_overlap(&spaces[space], address, 1);
        *recent = (struct translation){space, range};
    }
    if (range)
        return range->buffer.host + (address - range->start);
    xe_ledger("complaint", "\"what\": \"page fault at 0x%" PRIx64 "\"", address);
    return NULL;
}

uint64_t memory_read(uint32_t space, uint64_t address, size_t size_bytes) {
    const void *host = memory_at(space, address);
    if (!host)
        return 0;
    return size_bytes == 8 ? __atomic_load_n((const uint64_t *)host, __ATOMIC_ACQUIRE)
                           : __atomic_load_n((const uint32_t *)host, __ATOMIC_ACQUIRE);
}

void memory_write(uint32_t space, uint64_t address, uint64_t value, size_t size_bytes) {
    void *host = memory_at(space, address);
    if (host && size_bytes == 8)
        __atomic_store_n((uint64_t *)host, value, __ATOMIC_RELEASE);
    else if (host)
        __atomic_store_n((uint32_t *)host, value, __ATOMIC_RELEASE);
}
