/* What the file of a program or library tells of the V8 in it. */
#pragma once

#include "resolve/runtime/v8/v8_builtins.h"
#include "resolve/runtime/v8/v8_layout.h"

struct v8_build {
	bool has_v8;
	char *problem; /* why its frames cannot be read, as a clause; or NULL */
	bool is_stripped;
	struct v8_layout layout;
	struct v8_builtins builtins;
};

/* It reads some tens of megabytes, so it is for a job. */
struct v8_build v8_build_read(int fd);
void v8_build_free(struct v8_build *build);
