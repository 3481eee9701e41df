#pragma once

#include "symbols/dwarf/signature.h"

/* The arguments of a static probe at `address`, from the operands in its note. */
struct signature static_signature_of(const struct object_file *file, uint64_t address,
				     const char *operands);
