#include "tracer/kernels/launch_labels.h"

#include "tracer/format/file.h"

#include <string.h>

_Thread_local struct launch_labels launch_labels;

void launch_labels_push(const char *text) {
    if (launch_labels.depth++ >= LAUNCH_LABELS_MAX_DEPTH)
        return;
    struct launch_label *label = &launch_labels.nested[launch_labels.depth - 1];
    size_t length = text ? strnlen(text, sizeof label->text - 1) : 0;
    /* A long label is cut between two characters of UTF-8. */
    while (length && (text[length] & 0xc0) == 0x80)
        length--;
    *(char *)mempcpy(label->text, length ? text : "", length) = '\0';
    label->hash = (uint32_t)trace_hash(label->text, length) | 1;
}

void launch_labels_pop(void) {
    launch_labels.depth -= launch_labels.depth > 0;
}
