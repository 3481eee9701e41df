/* What DWARF says about an address. One thread at a time may use a handle. */
#pragma once

#include "base/text.h"

/* NULL if the file has no DWARF. `fd` must stay open. */
struct debug_info *debug_info_open(int fd);
void debug_info_close(struct debug_info *info);
/* Adds the demangled names of the functions inlined at `address`, outermost first. */
void debug_info_inlined(struct debug_info *info, uint64_t address, text_list *names);
/* The source file of `address` and its line, or NULL. */
const char *debug_info_line(struct debug_info *info, uint64_t address, int *line);
