#include "sources/ftrace/ftrace_rivals.h"

#include "linux/tracefs.h"

#include <errno.h>
#include <sys/sysinfo.h>

static bool check_instance_leaves_graph(int tracefs, const char *prefix, struct error *error)
{
	char *tracer = tracefs_read(tracefs, error, "%scurrent_tracer", prefix);
	bool is_free = tracer || errno == ENOENT;

	/* The latency tracers use the threshold, and can draw call graphs too. */
	if (tracer && strcmp(tracer, "nop") != 0 && strcmp(tracer, "function") != 0 &&
	    (!strcmp(tracer, "function_graph") || !tracefs_equals(tracefs, "0", "tracing_thresh") ||
	     tracefs_equals(tracefs, "1", "%soptions/display-graph", prefix)))
		is_free = error_set(
			error,
			"someone else is running the %s tracer (tracefs's %scurrent_tracer), and "
			"it shares controls with ours; theirs was left untouched",
			tracer, prefix);
	free(tracer);
	return is_free;
}

bool rivals_leave_graph(int tracefs, const char *own_prefix, struct error *error)
{
	text_list prefixes = tracefs_prefixes(tracefs);
	bool is_free =
		!tracefs_equals(tracefs, "1", "function_profile_enabled") ||
		error_set(error,
			  "someone else is running ftrace's profiler (function_profile_enabled), "
			  "and it shares controls with ours; theirs was left untouched");
	vec_foreach(prefix, &prefixes)
		if (is_free && (!own_prefix || strcmp(*prefix, own_prefix) != 0))
			is_free = check_instance_leaves_graph(tracefs, *prefix, error);
	text_list_free(&prefixes);
	return is_free;
}

static uint64_t count_unread_events(int tracefs)
{
	uint64_t unread = 0;

	for (int cpu = 0; cpu < get_nprocs_conf(); cpu++) {
		char *stats = tracefs_read(tracefs, NULL, "per_cpu/cpu%d/stats", cpu);

		if (stats && text_starts_with(stats, "entries: "))
			unread += strtoull(stats + strlen("entries: "), NULL, 10);
		free(stats);
	}
	return unread;
}

bool rivals_leave_top_level(int tracefs, struct error *error)
{
#define SHARED "this kernel can run function_graph only in the top-level trace buffer, and "
	char *tracer = tracefs_read(tracefs, error, "current_tracer");
	char *filter = tracer ? tracefs_read(tracefs, error, "set_ftrace_filter") : NULL;
	char *events = filter ? tracefs_read(tracefs, error, "set_event") : NULL;
	uint64_t unread = count_unread_events(tracefs);
	bool is_free = events;

	if (is_free && strcmp(tracer, "nop") != 0)
		is_free = error_set(
			error,
			SHARED
			"someone else is running the %s tracer there; theirs was left untouched",
			tracer);
	if (is_free && (*events || strchr(filter, ':')))
		is_free = error_set(error,
				    SHARED
				    "someone else has %s enabled there; theirs were left untouched",
				    *events ? "events" : "triggers");
	if (is_free && unread)
		is_free = error_set(error,
				    SHARED "that holds %llu events of someone else's; save them, "
					   "then empty tracefs's `trace` file",
				    (unsigned long long)unread);
	free(events);
	free(filter);
	free(tracer);
	return is_free;
#undef SHARED
}

static void watch_control(struct control_watch *watch, int tracefs, const char *prefix,
			  const char *control)
{
	char *value = tracefs_read(tracefs, NULL, "%s%s", prefix, control);

	if (!value)
		return;
	vec_push(&watch->paths, xasprintf("%s%s", prefix, control));
	vec_push(&watch->values, value);
}

void control_watch_start(struct control_watch *watch, int tracefs, const char *prefix,
			 bool is_graph)
{
	static const char *const graph_controls[] = { "set_graph_function", "set_graph_notrace",
						      "max_graph_depth", "tracing_thresh",
						      "options/sleep-time" };

	control_watch_free(watch);
	watch_control(watch, tracefs, prefix, "tracing_on");
	watch_control(watch, tracefs, prefix, "trace_clock");
	/* We would be swallowing their events. */
	if (!*prefix)
		watch_control(watch, tracefs, "", "set_event");
	for (size_t i = 0; is_graph && i < ARRAY_SIZE(graph_controls); i++)
		watch_control(watch, tracefs, "", graph_controls[i]);
}

bool control_watch_check(const struct control_watch *watch, int tracefs, struct error *error)
{
	for (size_t i = 0; i < watch->paths.count; i++)
		if (!tracefs_equals(tracefs, watch->values.items[i], "%s", watch->paths.items[i]))
			return error_set(error,
					 "someone else has changed tracefs's %s, so functop has "
					 "stopped tracing",
					 watch->paths.items[i]);
	return true;
}

void control_watch_free(struct control_watch *watch)
{
	text_list_free(&watch->paths);
	text_list_free(&watch->values);
}
