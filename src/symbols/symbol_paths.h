/* Where the user has said that programs, symbols and source are. */
#pragma once

#include "base/text.h"
#include "symbols/kernel_symbols.h"

struct symbol_paths {
	const char *symfs; /* may be NULL */
	text_list source_folders;
	struct kernel_symbol_files kernel_files;
};
