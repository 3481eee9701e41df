/* FILE.1, FILE.2 and so on. Each appears whole, and none that is not this run's is ever touched. */
#pragma once

#include "base/error.h"
#include "base/vec.h"

#include <sys/stat.h>

struct written_file {
	char *name;
	struct stat status;
};

/* Start with the first two set and the rest zero. */
struct numbered_files {
	const char *path;
	uint64_t most;
	uint64_t last_number;
	VEC(struct written_file) written; /* oldest first */
};

/* Whether they could be written now. It writes nothing. */
bool numbered_files_check(const char *path, struct error *error);
/* Returns the new file's name, which the caller frees; or NULL, and then nothing has changed. */
char *numbered_files_add(struct numbered_files *files, const byte_vec *bytes, struct error *error);
/* Removes the oldest of those that are too many. Returns whether it did; `error` may be set too. */
bool numbered_files_trim(struct numbered_files *files, struct error *error);
void numbered_files_free(struct numbered_files *files);
