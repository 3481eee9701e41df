#pragma once

#include "base/alloc.h"

/* A C++ or Rust name as its source spells it; any other name unchanged. The caller frees it. */
NEVER_NULL char *demangle(const char *name);
