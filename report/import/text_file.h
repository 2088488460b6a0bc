/* Reads a text file line by line, whichever system saved it. One thread. */
#pragma once

#include <gio/gio.h>
#include <stdbool.h>
#include <stdint.h>

struct text_file;

struct text_file *text_file_open(GInputStream *text);
void text_file_close(struct text_file *file);

/* The next line without its end, valid until the next call. NULL at the end, or with `error` set. */
char *text_file_line(struct text_file *file, GError **error);

/* Of the last line, from 1. */
uint64_t text_file_line_number(const struct text_file *file);
