/* `functop doctor`: what works here, what does not, and the fix. */
#include "base/file.h"
#include "bpf_host/bpf_loader.h"
#include "bpf_host/scope_filter.h"
#include "bpf_host/trap_cost.h"
#include "cli/cli.h"
#include "cli/remedy.h"
#include "linux/perf_open.h"
#include "linux/procfs.h"
#include "linux/tracefs.h"
#include "sources/ftrace/ftrace_claim.h"
#include "sources/ftrace/ftrace_journal.h"
#include "symbols/elf/debuginfod.h"

#include <errno.h>
#include <sys/utsname.h>
#include <unistd.h>

static void finding(bool works, const char *subject, const char *detail)
{
	char *clean = text_sanitize(detail);

	printf("%-4s %-22s %s\n", works ? "ok" : "NO", subject, clean);
	free(clean);
}

/* A finding that may have failed for want of these capabilities. */
static void privileged_finding(struct remedy *remedy, bool works, const char *subject,
			       const char *detail, uint64_t needed)
{
	char *command = works ? NULL : remedy_add(remedy, needed);

	finding(works, subject, detail);
	if (command)
		printf("%27s $ %s\n", "", command);
	free(command);
}

static void check_sampling(struct remedy *remedy)
{
	struct perf_support support;
	struct error error;
	bool works = perf_check_support(&support, &error);
	/* Debian's level 3 gives way to nothing less. */
	uint64_t needed = file_read_number(AT_FDCWD, "/proc/sys/kernel/perf_event_paranoid", 0) > 2
				  ? CAPABILITY(SYS_ADMIN)
				  : CAPABILITY(PERFMON);

	privileged_finding(remedy, works, "sampling",
			   !works		? error.message
			   : support.has_cycles ? "cycles"
						: "cpu-clock, since there are no hardware counters",
			   needed);
	privileged_finding(remedy, support.sees_kernel, "sampling the kernel",
			   support.sees_kernel ? "allowed" : PERF_PRIVILEGE_ADVICE(1), needed);
	privileged_finding(remedy, support.sees_system, "the whole system",
			   support.sees_system ? "allowed" : PERF_PRIVILEGE_ADVICE(0), needed);
	works = kernel_addresses_visible();
	privileged_finding(remedy, works, "kernel names",
			   works ? "from /proc/kallsyms" : KERNEL_HIDDEN_ADVICE,
			   CAPABILITY(SYSLOG));
	works = remedy->held & CAPABILITY(SYS_PTRACE);
	privileged_finding(remedy, works, "other users' names",
			   works ? "from their mappings" : "their mappings are hidden",
			   CAPABILITY(SYS_PTRACE));
}

static void check_tracing(struct remedy *remedy)
{
	const uint64_t needed = CAPABILITY(DAC_OVERRIDE) | CAPABILITY(SYSLOG) |
				(access("/sys/kernel/tracing/trace", F_OK) && errno == ENOENT
					 ? CAPABILITY(SYS_ADMIN)
					 : 0);
	struct error error;
	int repaired = journal_repair_orphans(&error);

	if (repaired)
		finding(repaired > 0, "tracefs",
			repaired > 0 ? "put back, after a functop that was killed while tracing"
				     : error.message);

	int tracefs = tracefs_open(&error);
	bool works = tracefs >= 0 && ftrace_check_support(tracefs, TRACER_GRAPH, &error) &&
		     ftrace_check_graph_is_free(tracefs, &error);
	privileged_finding(remedy, works, "graph", works ? "function_graph" : error.message,
			   tracefs < 0 ? needed : 0);
	works = tracefs >= 0 && ftrace_check_support(tracefs, TRACER_FUNCTION, &error);
	privileged_finding(remedy, works, "functions",
			   works ? "the flat function tracer" : error.message,
			   tracefs < 0 ? needed : 0);
	if (works && !procfs_in_initial_pid_namespace())
		finding(false, "tracing by PID",
			"ftrace knows no PID namespaces; trace the whole system, or run functop on "
			"the host");
	file_close(&tracefs);
}

/* Returns the filter, or NULL with an error. */
static struct scope_filter *check_filter(struct remedy *remedy, struct error *error)
{
	bpf_loader_set_log(NULL, NULL);

	struct scope_filter *filter =
		bpf_loader_check("BPF programs", error) ? scope_filter_open(error) : NULL;
	privileged_finding(remedy, filter, "sampling by CPU",
			   filter ? "with a filter in BPF, which costs a busy process least"
				  : error->message,
			   CAPABILITY(BPF) | CAPABILITY(PERFMON));
	return filter;
}

static void check_probes(struct remedy *remedy)
{
	struct error error, kernel_error;
	struct scope_filter *filter = check_filter(remedy, &error);
	bool has_uprobes = uprobe_check(&error), has_kprobes = kprobe_check(&kernel_error);
	struct bpf_loader *loader =
		has_uprobes && bpf_loader_check("probes", &error) && filter
			? bpf_loader_open(filter->settings_map, filter->newcomers_map, &error)
			: NULL;
	const struct bpf_program *program =
		loader ? bpf_loader_program(loader, PROGRAM_PROBE_USER, &error) : NULL;
	bool works = program && trap_check_privilege(program, &error);

	privileged_finding(remedy, works, "probes", works ? "uprobes and BPF" : error.message,
			   has_uprobes ? CAPABILITY(SYS_ADMIN) : 0);
	works = has_kprobes && loader && bpf_loader_program(loader, PROGRAM_PROBE_KERNEL, &error);
	privileged_finding(remedy, works, "kprobes",
			   works	 ? "probes on kernel functions"
			   : has_kprobes ? error.message
					 : kernel_error.message,
			   has_kprobes ? CAPABILITY(BPF) | CAPABILITY(PERFMON) | CAPABILITY(SYSLOG)
				       : 0);
	bpf_loader_close(loader);
	scope_filter_close(filter);
}

static void check_debuginfod(void)
{
	struct error error;

	if (!debuginfod_is_wanted())
		finding(false, "debuginfod",
			"set DEBUGINFOD_URLS to download the symbols of stripped programs");
	else if (!debuginfod_check(&error))
		finding(false, "debuginfod", error.message);
	else
		finding(true, "debuginfod", getenv("DEBUGINFOD_URLS"));
}

int doctor_main(UNUSED struct options *options)
{
	struct remedy remedy = { .held = capabilities_held() };
	struct utsname system = { 0 };

	uname(&system);
	printf("functop " PACKAGE_VERSION " on Linux %s %s, as user %u\n\n", system.release,
	       system.machine, geteuid());
	check_sampling(&remedy);
	check_tracing(&remedy);
	check_probes(&remedy);
	check_debuginfod();
	remedy_print(&remedy);
	return cli_finish_output(0);
}
