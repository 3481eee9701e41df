/* Strings, and the one sanitiser for text that comes from other processes. */
#pragma once

#include "base/vec.h"

#include <stdbool.h>
#include <stdio.h>

typedef VEC(char) text_buffer;
typedef VEC(char *) text_list; /* owns its strings */

/*
 * A copy that is valid UTF-8 on one line. Controls, direction overrides and bad bytes become
 * \xNN. Sanitising twice changes nothing more.
 */
NEVER_NULL char *text_sanitize(const char *text);
NEVER_NULL PRINTF_LIKE(1, 2) char *text_format_sanitized(const char *format, ...);
/* Decodes the character at `text`. Returns its length in bytes, or 0 if it is not valid UTF-8. */
size_t text_decode(const char *text, uint32_t *character);

bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);
const char *text_basename(const char *path);
/* Cuts white space from both ends, in place. */
char *text_trim(char *text);
/* Ends the line at `*rest` in place, returns it and moves on. NULL after the last line. */
char *text_next_line(char **rest);
/* Accepts decimal digits only. */
bool text_to_number(const char *text, uint64_t limit, uint64_t *number);
/* Frees `*slot` and stores a copy of `text`, which may be NULL. */
void text_replace(char **slot, const char *text);
NEVER_NULL char *text_hex(const uint8_t *bytes, size_t size);

/* The buffer stays terminated; its count leaves the NUL out. */
PRINTF_LIKE(2, 3) void text_append(text_buffer *buffer, const char *format, ...);
/* The same, after a comma unless the buffer is empty. */
PRINTF_LIKE(2, 3) void text_append_item(text_buffer *buffer, const char *format, ...);
/* Hands over the string and empties the buffer. */
NEVER_NULL char *text_finish(text_buffer *buffer);

void text_list_add(text_list *list, const char *text);
/* Adds the words of `text` that the list does not have yet. */
void text_list_split(text_list *list, const char *text, const char *separators);
text_list text_list_copy(const text_list *list);
bool text_list_has(const text_list *list, const char *text);
NEVER_NULL char *text_list_join(const text_list *list, const char *separator);
/* "a, b or c", where `last` is " or ". It frees the list. */
NEVER_NULL char *text_list_phrase(text_list *list, const char *last);
void text_list_free(text_list *list);

#define text_copy(array, text)                                                                     \
	((void)snprintf(array, sizeof(array), "%.*s", (int)sizeof(array) - 1, text))
