/* The options of `record --keep`. */
#pragma once

#include "cli/option_table.h"
#include "engine/config.h"

static inline bool keep_options_have(enum option_id id)
{
	return id >= OPTION_KEEP && id <= OPTION_MAX_FILES;
}

bool keep_options_apply(struct recorder_settings *settings, enum option_id id, const char *text,
			struct error *error);
/* Once the other options have been made into requests. `names_processes`: by -p or a command. */
bool keep_options_finish(struct engine_config *engine, const char *output, bool names_processes,
			 struct error *error);
