/* The options of `record --keep`. */
#pragma once

#include "cli/options.h"

static inline bool keep_options_have(enum option_id id)
{
	return id >= OPTION_KEEP && id <= OPTION_MAX_FILES;
}

bool keep_options_apply(struct options *options, const struct option_entry *entry, const char *text,
			struct error *error);
/* Once all options have been read and made into requests. */
bool keep_options_finish(struct options *options, struct error *error);
