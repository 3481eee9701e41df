/* Undoes one thing that has happened to a file on its way here: gzip, xz, zstd, or saving as
 * UTF-16. */
#pragma once

#include "base/cursor.h"
#include "base/vec.h"

enum {
	DECODER_MAGIC_SIZE = 6
};

enum decoder_result {
	DECODER_GOING,
	DECODER_HUNGRY, /* it needs more */
	DECODER_WHOLE,	/* it needs more, unless the file ends here */
	DECODER_FAILED,
};

/* NULL if the file that starts with these bytes is plain. */
struct input_decoder *input_decoder_create(struct cursor start);
void input_decoder_destroy(struct input_decoder *decoder);
/* Moves `supply` on, and adds a bounded amount to `plain`. */
enum decoder_result input_decoder_run(struct input_decoder *decoder, struct cursor *supply,
				      byte_vec *plain);
/* Why it has failed. */
const char *input_decoder_problem(const struct input_decoder *decoder);
