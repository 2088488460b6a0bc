/* Finds the function that a wrapper hides. Any thread. */
#pragma once

/* Returns the definition that a call would have reached without this library, or NULL. It keeps errno. */
void *lookup_next(const char *symbol);
