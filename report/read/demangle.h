/* C++ symbols as people read them. Any thread. */
#pragma once

/* The symbol itself if it does not demangle, or to something absurdly long. Free the result with g_free(). */
char *demangle(const char *symbol);
