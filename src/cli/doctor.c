/* `functop doctor`: what works here, what does not, and the fix. */
#include "base/file.h"
#include "cli/cli.h"
#include "source/bpf_loader.h"
#include "source/ftrace_claim.h"
#include "source/ftrace_journal.h"
#include "source/perf_event.h"
#include "source/tracefs.h"
#include "source/uprobe_link.h"
#include "symbols/debuginfod.h"

#include <sys/utsname.h>
#include <unistd.h>

static void finding(bool works, const char *subject, const char *detail)
{
	char *clean = text_sanitize(detail);

	printf("%-4s %-22s %s\n", works ? "ok" : "NO", subject, clean);
	free(clean);
}

static void check_sampling(void)
{
	struct perf_support support;
	struct error error;
	bool works = perf_check_support(&support, &error);

	finding(works, "sampling",
		!works		     ? error.message
		: support.has_cycles ? "cycles"
				     : "cpu-clock, since there are no hardware counters");
	finding(support.sees_kernel, "sampling the kernel",
		support.sees_kernel ? "allowed"
		: works		    ? perf_privilege_advice(1)
				    : "needs sampling");
	finding(support.sees_system, "the whole system",
		support.sees_system ? "allowed"
		: works		    ? perf_privilege_advice(0)
				    : "needs sampling");
	works = kernel_addresses_visible();
	finding(works, "kernel names", works ? "from /proc/kallsyms" : KERNEL_HIDDEN_ADVICE);
}

static void check_tracing(void)
{
	struct error error;
	int repaired = journal_repair_orphans(&error);

	if (repaired)
		finding(repaired > 0, "tracefs",
			repaired > 0 ? "put back, after a functop that was killed while tracing"
				     : error.message);

	int tracefs = tracefs_open(&error);
	bool works = tracefs >= 0 && ftrace_check_support(tracefs, TRACER_GRAPH, &error) &&
		     ftrace_check_graph_is_free(tracefs, &error);
	finding(works, "graph", works ? "function_graph" : error.message);
	works = tracefs >= 0 && ftrace_check_support(tracefs, TRACER_FUNCTION, &error);
	finding(works, "functions", works ? "the flat function tracer" : error.message);
	if (works && !procfs_in_initial_pid_namespace())
		finding(false, "tracing by PID",
			"ftrace knows no PID namespaces; trace the whole system, or run functop on "
			"the host");
	file_close(&tracefs);
}

static void check_probes(void)
{
	struct error error;
	struct bpf_loader *loader = uprobe_check(&error) && bpf_loader_check("probes", &error)
					    ? bpf_loader_open(&error)
					    : NULL;
	bool works = loader && bpf_loader_program(loader, "probe_user", &error);

	finding(works, "probes", works ? "uprobes and BPF" : error.message);
	works = works && kprobe_check(&error) && bpf_loader_program(loader, "probe_kernel", &error);
	finding(works, "kprobes", works ? "probes on kernel functions" : error.message);
	bpf_loader_close(loader);
}

int doctor_main(UNUSED struct options *options)
{
	struct utsname system = { 0 };

	uname(&system);
	printf("functop " PACKAGE_VERSION " on Linux %s %s, as user %u\n\n", system.release,
	       system.machine, geteuid());
	check_sampling();
	check_tracing();
	check_probes();
	finding(debuginfod_is_wanted(), "debuginfod",
		debuginfod_is_wanted()
			? getenv("DEBUGINFOD_URLS")
			: "set DEBUGINFOD_URLS to download the symbols of stripped programs");
	return cli_finish_output(0);
}
