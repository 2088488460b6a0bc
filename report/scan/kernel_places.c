#include "report/scan/kernel_places.h"

#include "report/read/source_names.h"

/* Without its program, a frame is only an offset in a file, which is no place. */
static struct place place_of_launch(struct symboliser *symboliser, const struct recorded_file *file,
                                    uint64_t stack) {
    struct place place =
        stack < TRACE_ID_MAX ? symboliser_place(symboliser, file, (uint32_t)stack) : (struct place){0};
    return place.file || (place.function && !strstr(place.function, "+0x")) ? place : (struct place){0};
}

void kernel_places_fold(struct reduction *reduction, struct symboliser *symboliser,
                        const struct recorded_file *file) {
    RECORDED_EACH (file, kernel_place, it) {
        const struct recorded_kernel *kernel = recorded_file_find(file->kernels, it->kernel);
        if (!kernel)
            continue;
        struct place place =
            *it->file ? (struct place){source_name_of_file(file->traces, it->file), (unsigned)it->line,
                                       source_name_of_function(file->traces, it->function)}
                      : place_of_launch(symboliser, file, it->stack);
        reduction_add(reduction, TABLE_KERNEL_PLACES,
                      &(struct kernel_place_row){kernel->symbol, *it->file != '\0', place.file, place.line,
                                                 place.function, .processes = 1});
    }
    RECORDED_EACH (file, source_file, it)
        reduction_add(reduction, TABLE_SOURCE_DIGESTS,
                      &(struct source_digest){source_name_of_file(file->traces, it->path),
                                              traces_intern(file->traces, it->md5), it->hash,
                                              it->is_newer_than_program});
}
