/* Finds tracefs, and reads and writes its control files. Paths are relative to its root. */
#pragma once

#include "base/error.h"
#include "base/text.h"

/* Its root directory, wherever it is mounted; or on a mount that only we can see. -1 on failure. */
int tracefs_open(struct error *error);
/* Without the last newline. NULL on failure; `error` may be NULL. */
PRINTF_LIKE(3, 4) char *tracefs_read(int root, struct error *error, const char *format, ...);
/* Replaces the file's value. Leaves the cause of a failure in errno too. */
PRINTF_LIKE(4, 5)
bool tracefs_write(int root, struct error *error, const char *value, const char *format, ...);
/* Adds to a file that holds a list. */
PRINTF_LIKE(4, 5)
bool tracefs_append(int root, struct error *error, const char *value, const char *format, ...);
/* Whether the file reads as `expected`. */
PRINTF_LIKE(3, 4) bool tracefs_equals(int root, const char *expected, const char *format, ...);
/* Makes the file read as it once did. Sets errno too. */
bool tracefs_restore(int root, const char *path, const char *printed, struct error *error);
/* `prefix` is "" for the top level, or "instances/NAME/". */
bool tracefs_has_tracer(int root, const char *prefix, const char *tracer);
/* The prefix of the top level, and then of each instance. */
text_list tracefs_prefixes(int root);
