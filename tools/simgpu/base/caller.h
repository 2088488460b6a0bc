/* Who made the call that the driver is in. Any thread. */
#pragma once

/* The file name of the library or program that called the loader. It walks the stack. */
const char *caller_name(void);
