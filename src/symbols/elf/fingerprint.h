/* Tells apart files whose build id does not, because the linker was told to use a fixed one. */
#pragma once

#include "symbols/elf/elf_file.h"

/* A hash of all that names and stacks come from, and of pieces of the rest. `elf` is of `fd`. */
uint64_t elf_fingerprint(Elf *elf, int fd);
