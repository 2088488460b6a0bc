/* Keeps the kernel's counter streams out of child processes. The driver means to open them close-on-exec, but
 * asks through F_SETFL, which ignores that (perfOpenEuStallStream); a child would then hold the counters for
 * as long as it lives. Any thread may call these functions. */
#pragma once

/* Brackets driver calls that may open or close streams; one thread at a time is inside. Streams that appear
 * meanwhile are ours, and are marked close-on-exec. errno is kept. */
void descriptors_watch(void);
void descriptors_adopt(void);

/* How many streams are ours. */
unsigned descriptors_adopted(void);

/* In the child of a fork: closes our streams. */
void descriptors_close_inherited(void);
