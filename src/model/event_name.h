/* Events as perf names them, such as cycles:u. */
#pragma once

#include "base/text.h"

/* Without its modifiers. */
static inline size_t event_name_length(const char *event)
{
	const char *colon = strrchr(event, ':');

	return colon && !colon[1 + strspn(colon + 1, "ukhIGHpPSDWeb")] ? (size_t)(colon - event)
								       : strlen(event);
}

/* Whether its periods are nanoseconds on a CPU. The last is pprof's. */
static inline bool event_is_cpu_time(const char *event)
{
	return text_starts_with(event, "cpu-clock") || text_starts_with(event, "task-clock") ||
	       !strcmp(event, "cpu");
}
