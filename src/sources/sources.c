#include "sources/sources.h"

#include "session/session_settings.h"
#include "sources/cpu/cpu.h"
#include "sources/events/events.h"
#include "sources/ftrace/ftrace.h"
#include "sources/probes/probes.h"
#include "sources/proc_profile/proc_profile.h"
#include "sources/user_graph/user_graph.h"

const struct source_ops *const source_table[] = {
	&session_settings, &cpu_source,	       &proc_profile_source, &ftrace_source,
	&probes_source,	   &user_graph_source, &events_source,	     NULL,
};
