/* C++ symbols as people read them. Any thread may call this function. */
#pragma once

/* Returns the name that a symbol stands for, to be freed with free(). SYCL names a kernel through the symbol
 * of a type's name, and the result is then that type. Returns NULL if the symbol is not one of C++, if it is
 * past the limits on length, or if there is no memory. */
char *demangle_symbol(const char *symbol);
