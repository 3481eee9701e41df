#pragma once

#include "base/alloc.h"

#include <stdbool.h>

/* A C++ or Rust name as its source spells it; any other name unchanged. The caller frees it. */
NEVER_NULL char *demangle(const char *name);
/* Whether a mangled name is that of a C++ constructor or destructor. */
bool demangle_is_structor(const char *name);
