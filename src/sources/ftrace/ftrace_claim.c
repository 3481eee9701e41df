#include "sources/ftrace/ftrace_claim.h"

#include "base/file.h"
#include "base/units.h"
#include "linux/tracefs.h"
#include "sources/ftrace/ftrace_journal.h"
#include "sources/ftrace/ftrace_rivals.h"

#include <errno.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <time.h>
#include <unistd.h>

enum {
	LARGEST_BUFFER_KB = 4096,
	SMALLEST_BUFFER_KB = 256,
	ALL_BUFFERS_KB = 64 * 1024
};

enum control_flag {
	GRAPH_ONLY = 1 << 0,
	GLOBAL = 1 << 1, /* shared with other instances, at least on some kernels */
	OPTIONAL = 1 << 2,
	TEXT_ONLY = 1 << 3,
	FLAT_ONLY = 1 << 4,
};

/* Every file that we write. Those without a value are set elsewhere. */
static const struct control {
	const char *name, *value;
	unsigned flags;
} controls[] = {
	{ "tracing_on", "0", 0 },
	{ "buffer_size_kb", NULL, 0 },
	{ "buffer_percent", "10", OPTIONAL },
	{ "tracing_cpumask", NULL, 0 },
	{ "trace_clock", "mono", 0 },
	{ "set_ftrace_filter", NULL, 0 },
	{ "set_ftrace_notrace", NULL, 0 },
	{ "set_ftrace_pid", NULL, 0 },
	{ "set_ftrace_notrace_pid", "", OPTIONAL },
	{ "options/function-fork", NULL, 0 },
	{ "options/overwrite", "1", 0 },
	{ "options/func-no-repeats", "0", FLAT_ONLY | GLOBAL | OPTIONAL },
	{ "options/func_stack_trace", "0", FLAT_ONLY | GLOBAL | OPTIONAL },
	{ "set_graph_function", NULL, GRAPH_ONLY | GLOBAL },
	{ "set_graph_notrace", "", GRAPH_ONLY | GLOBAL },
	{ "max_graph_depth", NULL, GRAPH_ONLY | GLOBAL },
	{ "tracing_thresh", "0", GRAPH_ONLY | GLOBAL },
	/* Without it, the tail of an interrupt passes for callees. We leave interrupts out
	   ourselves. */
	{ "options/funcgraph-irqs", "1", GRAPH_ONLY | GLOBAL },
	{ "options/sleep-time", NULL, GRAPH_ONLY | GLOBAL },
	{ "options/funcgraph-retaddr", "0", GRAPH_ONLY | GLOBAL | OPTIONAL },
	{ "options/funcgraph-abstime", "1", GRAPH_ONLY | GLOBAL | TEXT_ONLY },
	{ "options/funcgraph-cpu", "1", GRAPH_ONLY | GLOBAL | TEXT_ONLY },
	{ "options/funcgraph-proc", "1", GRAPH_ONLY | GLOBAL | TEXT_ONLY },
	{ "options/funcgraph-duration", "1", GRAPH_ONLY | GLOBAL | TEXT_ONLY },
	{ "options/funcgraph-tail", "1", GRAPH_ONLY | GLOBAL | TEXT_ONLY },
	/* It adds the interrupt flags to a graph's text, but makes the flat tracer's times
	   relative. */
	{ "options/latency-format", "1", GRAPH_ONLY | TEXT_ONLY },
	{ "options/latency-format", "0", FLAT_ONLY | TEXT_ONLY },
	{ "options/context-info", "1", TEXT_ONLY },
	{ "options/irq-info", "1", TEXT_ONLY },
	{ "options/print-parent", "1", TEXT_ONLY },
	{ "options/record-tgid", "0", TEXT_ONLY },
	{ "options/sym-addr", "0", TEXT_ONLY },
	{ "options/sym-offset", "0", TEXT_ONLY },
	{ "options/raw", "0", TEXT_ONLY },
	{ "options/hex", "0", TEXT_ONLY },
	{ "options/bin", "0", TEXT_ONLY },
	{ "options/verbose", "0", TEXT_ONLY },
	{ "options/fields", "0", TEXT_ONLY | OPTIONAL },
};

bool ftrace_check_support(int tracefs, enum ftrace_tracer tracer, struct error *error)
{
	bool has_flat = tracefs_has_tracer(tracefs, "", "function");

	if (faccessat(tracefs, "available_tracers", R_OK, AT_EACCESS))
		return error_set(error, "cannot read tracefs's available_tracers: %s",
				 strerror(errno));
	if (tracer == TRACER_GRAPH && !tracefs_has_tracer(tracefs, "", "function_graph"))
		return error_set(
			error,
			"this kernel has no function_graph tracer; it needs "
			"CONFIG_FUNCTION_GRAPH_TRACER%s",
			has_flat ? ". The flat function tracer works: press m, or use --functions"
				 : "");
	if (!has_flat)
		return error_set(
			error,
			"this kernel has no function tracer; it needs CONFIG_FUNCTION_TRACER");
	if (!file_read_number(AT_FDCWD, "/proc/sys/kernel/ftrace_enabled", 1))
		return error_set(
			error,
			"ftrace is switched off; to allow it: sysctl kernel.ftrace_enabled=1");
	return true;
}

bool ftrace_check_graph_is_free(int tracefs, struct error *error)
{
	if (flock(tracefs, LOCK_EX | LOCK_NB)) {
		char *user = journal_describe_graph_user();

		error_format(error, false,
			     "%s is already tracing a call graph, and the kernel has controls for "
			     "only one",
			     user);
		free(user);
		return false;
	}
	return rivals_leave_graph(tracefs, NULL, error);
}

static bool make_instance(struct ftrace_claim *claim, struct error *error)
{
	/* The time too: processes in different PID namespaces can have the same PID. */
	snprintf(claim->prefix, sizeof(claim->prefix), "instances/functop-%d-%lx/", getpid(),
		 (unsigned long)time(NULL));
	return journal_save_instance(claim->journal, claim->prefix, error) &&
	       (!mkdirat(claim->tracefs, claim->prefix, 0700) ||
		error_set(error, "cannot make tracefs's %s: %s", claim->prefix, strerror(errno)));
}

static bool choose_buffer(struct ftrace_claim *claim, struct error *error)
{
	if (!make_instance(claim, error))
		return false;
	if (claim->tracer == TRACER_FUNCTION ||
	    tracefs_has_tracer(claim->tracefs, claim->prefix, "function_graph"))
		return true;
	unlinkat(claim->tracefs, claim->prefix, AT_REMOVEDIR);
	claim->prefix[0] = '\0';
	return rivals_leave_top_level(claim->tracefs, error);
}

static bool is_used(const struct ftrace_claim *claim, const struct control *control)
{
	return !(control->flags & (claim->tracer == TRACER_GRAPH ? FLAT_ONLY : GRAPH_ONLY)) &&
	       (claim->as_text || !(control->flags & TEXT_ONLY)) &&
	       (!(control->flags & OPTIONAL) ||
		!faccessat(claim->tracefs, control->name, F_OK, AT_EACCESS));
}

static bool save_control(const struct ftrace_claim *claim, const char *name, struct error *error)
{
	bool saved = true;

	/* That is what it reads as when the CPUs' buffers differ in size. */
	if (strcmp(name, "buffer_size_kb") != 0 || !tracefs_equals(claim->tracefs, "X", "%s", name))
		return journal_save(claim->journal, claim->tracefs, "", name, error);
	for (int cpu = 0; saved && cpu < get_nprocs_conf(); cpu++) {
		char *prefix = xasprintf("per_cpu/cpu%d/", cpu);

		saved = journal_save(claim->journal, claim->tracefs, prefix, name, error);
		free(prefix);
	}
	return saved;
}

static bool save_controls(const struct ftrace_claim *claim, struct error *error)
{
	for (const struct control *control = controls; control < controls + ARRAY_SIZE(controls);
	     control++)
		if (is_used(claim, control) && (!claim->prefix[0] || control->flags & GLOBAL) &&
		    !save_control(claim, control->name, error))
			return false;
	return true;
}

bool ftrace_set(const struct ftrace_claim *claim, const char *control, const char *value,
		struct error *error)
{
	char *own = xasprintf("%s%s", claim->prefix, control);
	bool is_global = !strchr(control, '/') &&
			 (strstr(control, "graph_") || !strcmp(control, "tracing_thresh"));
	bool written = tracefs_write(
		claim->tracefs, error, value, "%s",
		is_global && faccessat(claim->tracefs, own, F_OK, AT_EACCESS) ? control : own);

	free(own);
	return written;
}

static bool size_buffers(const struct ftrace_claim *claim, struct error *error)
{
	int cpus = get_nprocs_conf();
	int size = MAX(MIN(ALL_BUFFERS_KB / cpus, LARGEST_BUFFER_KB), SMALLEST_BUFFER_KB);
	char *top_size = tracefs_read(claim->tracefs, NULL, "buffer_size_kb");
	text_buffer mask = { 0 };

	/* Groups of 32 bits. A call that migrates needs every CPU traced. */
	text_append(&mask, "%x", UINT32_MAX >> (31 - (cpus - 1) % 32));
	for (int group = 0; group < (cpus - 1) / 32; group++)
		text_append(&mask, ",ffffffff");

	bool sized = ftrace_set(claim, "buffer_size_kb", units_plain((uint64_t)size).text, error) &&
		     (claim->prefix[0] || ftrace_set(claim, "tracing_cpumask", mask.items, error));
	/* On 6.1, sizing an instance makes the kernel forget to grow the top-level buffer on first
	 * use. */
	if (claim->prefix[0] && top_size && strstr(top_size, "(expanded: "))
		tracefs_restore(claim->tracefs, "buffer_size_kb", top_size, NULL);
	free(top_size);
	vec_free(&mask);
	return sized;
}

static bool set_controls(const struct ftrace_claim *claim, struct error *error)
{
	for (const struct control *control = controls; control < controls + ARRAY_SIZE(controls);
	     control++)
		if (control->value && is_used(claim, control) &&
		    !ftrace_set(claim, control->name, control->value, error))
			return false;
	return size_buffers(claim, error);
}

static bool take(struct ftrace_claim *claim, struct error *error)
{
	claim->tracefs = tracefs_open(error);
	if (claim->tracefs < 0 || !ftrace_check_support(claim->tracefs, claim->tracer, error) ||
	    journal_repair_orphans(error) < 0 ||
	    (claim->tracer == TRACER_GRAPH && !ftrace_check_graph_is_free(claim->tracefs, error)))
		return false;
	claim->journal = journal_create(error);
	return claim->journal >= 0 &&
	       guardian_start(&claim->guardian, claim->tracefs, claim->journal, error) &&
	       choose_buffer(claim, error) && save_controls(claim, error) &&
	       set_controls(claim, error);
}

struct ftrace_claim *ftrace_claim(enum ftrace_tracer tracer, bool as_text, struct error *error)
{
	struct ftrace_claim *claim = NEW(struct ftrace_claim);
	struct error ignored;

	*claim = (struct ftrace_claim){ tracer, as_text, -1, -1, .guardian.socket = -1 };
	if (take(claim, error))
		return claim;
	ftrace_release(claim, &ignored);
	return NULL;
}

bool ftrace_replace_guardian(struct ftrace_claim *claim, struct error *error)
{
	guardian_stop(&claim->guardian);
	if (!guardian_start(&claim->guardian, claim->tracefs, claim->journal, error))
		return false;
	guardian_heartbeat(&claim->guardian);
	return true;
}

bool ftrace_release(struct ftrace_claim *claim, struct error *error)
{
	if (!claim)
		return true;

	/* The guardian goes first, so that we never write at once. We do whatever it could not. */
	guardian_stop(&claim->guardian);

	bool restored =
		claim->journal < 0 || journal_restore(claim->journal, claim->tracefs, error);
	file_close(&claim->journal);
	file_close(&claim->tracefs);
	free(claim);
	return restored;
}
