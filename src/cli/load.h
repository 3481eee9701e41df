/* Reads a file of any kind into a profile, as the options say. */
#pragma once

#include "cli/options.h"
#include "format/import/importers.h"

struct load {
	const struct options *options;
	const char *path;
	char *other_event;    /* that is shown since the usual one has no samples; or NULL */
	struct import import; /* its notes tell what is amiss with the result */
	struct kernel_map map;
	struct profile *profile;
	struct history *history; /* only if it was asked for */
	uint64_t began;
};

/* Finds out what kind of file it is. The load must not move, and must be closed either way. */
bool load_open(struct load *load, const struct options *options, const char *path,
	       struct error *error);
/* Fails if -e was given, and this kind of file has no events to choose from. */
bool load_check_event(const struct load *load, struct error *error);
bool load_read(struct load *load, bool with_history, struct error *error);
/* Whether the file can be read again, as a pipe cannot. */
bool load_can_repeat(const struct load *load);
void load_close(struct load *load);

/* Whether it is the running kernel's /proc/profile, and not a copy. */
bool load_is_running_kernel(const char *path);
