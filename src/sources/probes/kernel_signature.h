#pragma once

#include "symbols/dwarf/signature.h"

/* From the running kernel's BTF, or else guessed. `module` is "" or a module's name. */
struct signature kernel_signature_of(const char *module, const char *symbol);
