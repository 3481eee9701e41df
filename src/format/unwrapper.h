/* Undoes what may have happened to a file on its way here: gzip, xz, zstd, or saving as UTF-16. */
#pragma once

#include "base/cursor.h"
#include "base/vec.h"

enum {
	UNWRAPPER_MAGIC_SIZE = 6
};

enum unwrap_result {
	UNWRAP_GOING,
	UNWRAP_HUNGRY, /* it needs more */
	UNWRAP_WHOLE,  /* it needs more, unless the file ends here */
	UNWRAP_DAMAGED,
};

/* NULL if the file that starts with these bytes is plain. Else they are its first supply. */
struct unwrapper *unwrapper_create(struct cursor start);
void unwrapper_destroy(struct unwrapper *unwrapper);
/* Where to add more of the file. */
byte_vec *unwrapper_supply(struct unwrapper *unwrapper);
/* Adds a bounded amount to `plain`. */
enum unwrap_result unwrapper_run(struct unwrapper *unwrapper, byte_vec *plain);
