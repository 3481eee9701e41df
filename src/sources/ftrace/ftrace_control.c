#include "sources/ftrace/ftrace_control.h"

#include "base/map.h"
#include "base/units.h"
#include "linux/procfs.h"
#include "linux/tracefs.h"
#include "sources/ftrace/ftrace_journal.h"
#include "sources/ftrace/ftrace_rivals.h"

#include <errno.h>
#include <unistd.h>

enum {
	THREAD_SCANS = 4
};

static bool holds_exactly(const struct ftrace_claim *claim, const char *control,
			  const struct ftrace_functions *functions, const u32_vec *places)
{
	struct ftrace_functions held;

	ftrace_functions_parse(&held,
			       tracefs_read(claim->tracefs, NULL, "%s%s", claim->prefix, control));

	bool same = held.list.count == places->count;
	for (size_t i = 0; same && i < places->count; i++)
		same = !strcmp(held.list.items[i].name,
			       functions->list.items[places->items[i]].name);
	ftrace_functions_free(&held);
	return same;
}

static bool write_places(const struct ftrace_claim *claim, const char *control,
			 const struct ftrace_functions *functions, const text_list *patterns,
			 struct error *error)
{
	u32_vec places = ftrace_functions_match(functions, patterns);
	text_buffer list = { 0 };

	vec_foreach(place, &places)
		text_append(&list, "%s%u", list.count ? "\n" : "", *place + 1);

	/* An empty filter would trace everything. */
	bool written = (places.count || error_set(error, "no function is left for %s", control)) &&
		       ftrace_set(claim, control, list.items, error) &&
		       (holds_exactly(claim, control, functions, &places) ||
			error_set(error, "tracefs's %s did not take the functions written to it",
				  control));
	vec_free(&list);
	vec_free(&places);
	return written;
}

/* By number, because for each name the kernel would look up the name of every function. */
static bool write_functions(const struct ftrace_claim *claim, const char *control,
			    const struct ftrace_functions *functions, const text_list *patterns,
			    struct error *error)
{
	struct ftrace_functions fresh;

	if (!patterns->count)
		return ftrace_set(claim, control, "", error);
	if (write_places(claim, control, functions, patterns, error))
		return true;

	/* The numbers change when a module comes or goes. */
	bool written = ftrace_functions_load(&fresh, claim->tracefs, error) &&
		       write_places(claim, control, &fresh, patterns, error);
	ftrace_functions_free(&fresh);
	return written;
}

/* This file takes no numbers, and refuses a pattern that matches nothing. */
static bool write_roots(const struct ftrace_claim *claim, const struct ftrace_functions *functions,
			const text_list *roots, struct error *error)
{
	text_list patterns = ftrace_functions_spell(functions, roots);
	char *list = text_list_join(&patterns, "\n");
	bool written =
		(patterns.count || !roots->count || error_set(error, "no root is left to trace")) &&
		ftrace_set(claim, "set_graph_function", list, error);
	free(list);
	text_list_free(&patterns);
	return written;
}

/* Lists the threads that are not in `listed` yet. */
static char *list_new_threads(const u32_vec *pids, struct map *listed)
{
	text_buffer list = { 0 };

	vec_foreach(pid, pids) {
		u32_vec threads = procfs_threads(*pid);

		vec_foreach(tid, &threads)
			if (!map_insert(listed, *tid)->value++)
				text_append(&list, "%s%u", list.count ? " " : "", *tid);
		vec_free(&threads);
	}
	return text_finish(&list);
}

/*
 * The kernel adds what a listed thread starts, but not what was started before it was listed.
 * Returns how many there were, or -1.
 */
static ssize_t append_threads(const struct ftrace_claim *claim, const char *control,
			      const u32_vec *pids, struct error *error)
{
	struct map listed = { 0 };
	bool written = true, found_more = true;

	for (int scan = 0; scan < THREAD_SCANS && written && found_more; scan++) {
		char *list = list_new_threads(pids, &listed);

		found_more = *list;
		written = !found_more || tracefs_append(claim->tracefs, error, list, "%s%s",
							claim->prefix, control);
		free(list);
	}

	ssize_t count = written ? (ssize_t)listed.count : -1;
	map_free(&listed);
	return count;
}

bool ftrace_add_pids(const struct ftrace_claim *claim, const struct ftrace_plan *plan,
		     struct error *error)
{
	return append_threads(claim, "set_ftrace_pid", &plan->pids, error) >= 0;
}

static bool write_scope(const struct ftrace_claim *claim, const struct ftrace_plan *plan,
			struct error *error)
{
	uint32_t own_pid = (uint32_t)getpid();

	if (!plan->whole_system && !procfs_in_initial_pid_namespace())
		return error_set(error,
				 "ftrace knows processes only by their PIDs outside this PID "
				 "namespace; trace the whole system, or run functop on the host");
	if (!ftrace_set(claim, "set_ftrace_pid", "", error) ||
	    !ftrace_set(claim, "options/function-fork", "1", error))
		return false;
	ftrace_set(claim, "set_ftrace_notrace_pid", "", NULL);
	if (!plan->whole_system) {
		ssize_t count = append_threads(claim, "set_ftrace_pid", &plan->pids, error);

		return count ? count > 0 : error_set(error, "the processes to trace have exited");
	}

	/* Reading the trace would feed it. */
	if (procfs_in_initial_pid_namespace())
		append_threads(claim, "set_ftrace_notrace_pid", &(u32_vec){ &own_pid, 1, 1 }, NULL);
	return true;
}

static bool write_graph_controls(const struct ftrace_claim *claim,
				 const struct ftrace_functions *functions,
				 const struct trace_settings *settings, struct error *error)
{
	return write_roots(claim, functions, &settings->roots, error) &&
	       ftrace_set(claim, "max_graph_depth", units_plain(settings->depth).text, error) &&
	       ftrace_set(claim, "options/sleep-time", settings->with_sleep ? "1" : "0", error);
}

bool ftrace_is_alone(const struct ftrace_claim *claim, struct error *error)
{
	return claim->tracer != TRACER_GRAPH ||
	       rivals_leave_graph(claim->tracefs, claim->prefix, error);
}

bool ftrace_hook(const struct ftrace_claim *claim, const struct ftrace_functions *functions,
		 const struct trace_settings *settings, const struct ftrace_plan *plan,
		 struct error *error)
{
	if (!tracefs_equals(claim->tracefs, "nop", "%scurrent_tracer", claim->prefix))
		return error_set(error, "someone else has started a tracer in the trace buffer "
					"that functop was using; theirs was left untouched");
	if (!ftrace_is_alone(claim, error) || !ftrace_rehook(claim, functions, plan, error) ||
	    !write_functions(claim, "set_ftrace_notrace", functions, &settings->notrace, error) ||
	    (claim->tracer == TRACER_GRAPH &&
	     !write_graph_controls(claim, functions, settings, error)) ||
	    !write_scope(claim, plan, error) ||
	    !journal_add_tracer(claim->journal, claim->prefix, error))
		return false;
	if (ftrace_set(claim, "current_tracer",
		       claim->tracer == TRACER_GRAPH ? "function_graph" : "function", error))
		return true;
	if (errno == EBUSY)
		error_format(error, false,
			     "someone else is reading the trace buffer that function_graph needs "
			     "(trace_pipe is open); theirs was left untouched");
	journal_remove_tracer(claim->journal, &(struct error){ 0 });
	return false;
}

bool ftrace_rehook(const struct ftrace_claim *claim, const struct ftrace_functions *functions,
		   const struct ftrace_plan *plan, struct error *error)
{
	return write_functions(claim, "set_ftrace_filter", functions, &plan->hooks, error);
}

bool ftrace_unhook(const struct ftrace_claim *claim, struct error *error)
{
	return ftrace_set(claim, "current_tracer", "nop", error) &&
	       journal_remove_tracer(claim->journal, error);
}
