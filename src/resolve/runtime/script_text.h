/* A runtime's strings as UTF-8. */
#pragma once

#include "base/alloc.h"
#include "base/cursor.h"

/*
 * From characters of `width` bytes each, which may be pairs of surrogates. What no text can hold is
 * replaced, and "..." is added if it `is_cut`. The caller frees it.
 */
NEVER_NULL char *script_text(struct cursor characters, size_t width, bool is_cut);
