/* The scripts of one process: their paths, and where their lines start. */
#pragma once

#include "resolve/runtime/v8/v8_heap.h"

struct v8_line_start {
	uint32_t position;
};

struct v8_script {
	char *path;
	int32_t line_offset;
	VEC(struct v8_line_start) lines; /* empty if its source cannot be read */
	size_t length;			 /* of the source, as far as it was read */
};

/* A zeroed one is empty. */
struct v8_scripts {
	struct map all; /* by address and id */
	size_t bytes;
};

/* NULL if it cannot be read just now. It lasts until v8_scripts_free(). */
const struct v8_script *v8_scripts_get(struct v8_scripts *scripts, struct v8_heap *heap,
				       const struct v8_object *script);
/* They can be used again after this. */
void v8_scripts_free(struct v8_scripts *scripts);
/* The line of a position in its source, or 0. `script` may be NULL. */
uint32_t v8_script_line(const struct v8_script *script, int32_t position);
/* The same for its column, which also counts from 1. */
uint32_t v8_script_column(const struct v8_script *script, int32_t position);
