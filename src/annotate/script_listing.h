/* The source of a function in a script. */
#pragma once

#include "annotate/source_reader.h"

/* It has a name even without the source, since the numbers of its lines are known. */
struct listing script_listing_make(const struct function *function, struct source_origin origin,
				   const struct symbol_paths *where);
