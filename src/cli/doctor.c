/* `functop doctor`: what works here, what does not, and the fix. */
#include "base/file.h"
#include "bpf_host/bpf_loader.h"
#include "bpf_host/frame_programs.h"
#include "bpf_host/kernel_lookup.h"
#include "bpf_host/scope_filter.h"
#include "bpf_host/trap_cost.h"
#include "cli/cli.h"
#include "cli/remedy.h"
#include "linux/counters.h"
#include "linux/procfs.h"
#include "linux/tracefs.h"
#include "sources/ftrace/ftrace_claim.h"
#include "sources/ftrace/ftrace_journal.h"
#include "symbols/arch/arch.h"
#include "symbols/elf/debuginfod.h"

#include <elf.h>
#include <errno.h>
#include <sys/utsname.h>
#include <unistd.h>

#define FOR_BPF (CAPABILITY(BPF) | CAPABILITY(PERFMON))

/* Between them they have every program but PROGRAM_IDENTIFY, which the loader starts with. */
static const struct bpf_feature {
	const char *subject, *detail;
	enum program_id first, last;
	uint64_t needed;
	bool (*check_kernel)(struct error *error);
} bpf_features[] = {
	{ "probes", "uprobes and BPF", PROGRAM_PROBE_USER, PROGRAM_PROBE_USER,
	  CAPABILITY(SYS_ADMIN), uprobe_check },
	{ "kprobes", "probes on kernel functions", PROGRAM_PROBE_KERNEL, PROGRAM_PROBE_KERNEL,
	  FOR_BPF | CAPABILITY(SYSLOG), kprobe_check },
	{ "user graph", "the timed tree of a program's own calls", PROGRAM_GRAPH_USER,
	  PROGRAM_GRAPH_USER, CAPABILITY(SYS_ADMIN), uprobe_check },
	{ "allocations", "--alloc and --leaks", PROGRAM_COUNT_ALLOCATION, PROGRAM_FOLLOW_ALLOCATION,
	  CAPABILITY(SYS_ADMIN), uprobe_check },
	{ "counted events", "every hit of a tracepoint or a software event",
	  PROGRAM_COUNT_TRACEPOINT, PROGRAM_COUNT_SOFTWARE, FOR_BPF, NULL },
	{ "waits", "--off-cpu and --wall", PROGRAM_WAIT_AT_SWITCH, PROGRAM_FIND_WAITS, FOR_BPF,
	  NULL },
	{ "slow calls", "what the thread of a probed call did meanwhile", PROGRAM_SLOW_AT_SWITCH,
	  PROGRAM_COUNT - 1, FOR_BPF, NULL },
};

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

static void check_kernel_names(struct remedy *remedy)
{
	bool works = kernel_addresses_visible();
	struct kernel_lookup *lookup = works ? kernel_lookup_open() : NULL;

	privileged_finding(remedy, works, "kernel names",
			   lookup  ? "from BPF and /proc/kallsyms"
			   : works ? "from /proc/kallsyms"
				   : KERNEL_HIDDEN_ADVICE,
			   CAPABILITY(SYSLOG));
	kernel_lookup_close(lookup);
}

static char *describe_counters(struct perf_support *support)
{
	counters_try(support);
	if (!support->has_cycles)
		return xasprintf("cpu-clock, since %s", *support->counter_problem.message
								? support->counter_problem.message
								: "there are no hardware counters");
	return xasprintf(
		"cycles%s%s", support->precision ? ", with precise addresses" : "",
		support->counters_skip_guests ? ", but not in virtual machines that run here" : "");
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

	char *event = works ? describe_counters(&support) : NULL;
	privileged_finding(remedy, works, "sampling", event ?: error.message, needed);
	free(event);
	privileged_finding(remedy, support.sees_kernel, "sampling the kernel",
			   support.sees_kernel ? "allowed" : PERF_PRIVILEGE_ADVICE(1), needed);
	privileged_finding(remedy, support.sees_system, "the whole system",
			   support.sees_system ? "allowed" : PERF_PRIVILEGE_ADVICE(0), needed);
	check_kernel_names(remedy);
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

static uint64_t with_locked_memory(uint64_t needed)
{
	return needed | (bpf_lacks_locked_memory() ? CAPABILITY(SYS_RESOURCE) : 0);
}

/* Returns the filter, or NULL with an error. */
static struct scope_filter *check_filter(struct remedy *remedy, struct error *error)
{
	struct scope_filter *filter =
		bpf_loader_check("BPF programs", error) ? scope_filter_open(error) : NULL;
	privileged_finding(remedy, filter, "sampling by CPU",
			   filter ? "with a filter in BPF, which costs a busy process least"
				  : error->message,
			   with_locked_memory(FOR_BPF));
	return filter;
}

/* One uprobe tells for all. */
static bool may_attach_uprobe(const struct loaded_program *program, struct error *error)
{
	static bool is_tried, works;
	static struct error refusal;

	if (!is_tried)
		works = trap_check_privilege(program, &refusal);
	is_tried = true;
	if (!works)
		*error = refusal;
	return works;
}

static bool loads_all(struct bpf_loader *loader, const struct bpf_feature *feature,
		      struct error *error)
{
	for (enum program_id id = feature->first; id <= feature->last; id++) {
		const struct loaded_program *program = bpf_loader_program(loader, id, error);

		if (!program ||
		    (bpf_program_is_uprobe(program->code) && !may_attach_uprobe(program, error)))
			return false;
	}
	return true;
}

/* Without a filter, `error` says why there is none. */
static void check_python(struct remedy *remedy, const struct scope_filter *filter,
			 struct python_maps *maps, struct error error)
{
	struct frame_programs *programs = filter ? frame_programs_open(filter, maps, &error) : NULL;

	privileged_finding(remedy, programs, "Python functions",
			   programs ? "read by BPF at each sample" : error.message,
			   with_locked_memory(FOR_BPF));
	frame_programs_close(programs);
}

static void check_jit_runtimes(struct remedy *remedy)
{
	static const char subject[] = "Java and JavaScript";
	/* By Yama's ptrace_scope. */
	static const char *const reaches[] = {
		"read from the memory of your own processes",
		"read only from a COMMAND that functop starts, since kernel.yama.ptrace_scope is 1",
		"reading another process's memory takes privilege, since kernel.yama.ptrace_scope "
		"is 2",
		"nobody may read another process's memory, since kernel.yama.ptrace_scope is 3",
	};
	uint64_t scope = MIN(
		(uint64_t)file_read_number(AT_FDCWD, "/proc/sys/kernel/yama/ptrace_scope", 0), 3);

	if (ARCH_ELF_MACHINE != EM_X86_64)
		finding(false, subject, "their functions can be read only on x86-64");
	else if (scope < 3 && remedy->held & CAPABILITY(SYS_PTRACE))
		finding(true, subject, "read from the memory of any process");
	else
		privileged_finding(remedy, scope < 2, subject, reaches[scope],
				   scope < 3 ? CAPABILITY(SYS_PTRACE) : 0);
}

static void check_programs(struct remedy *remedy)
{
	struct error refusal;
	struct scope_filter *filter = check_filter(remedy, &refusal);
	struct python_maps python = { 0 };

	check_python(remedy, filter, &python, refusal);

	struct bpf_loader *loader =
		filter ? bpf_loader_open(filter->settings_map, filter->newcomers_map, &python,
					 &refusal)
		       : NULL;
	for (size_t i = 0; i < ARRAY_SIZE(bpf_features); i++) {
		const struct bpf_feature *feature = &bpf_features[i];
		struct error error = loader ? (struct error){ 0 } : refusal;
		bool is_in_kernel = !feature->check_kernel || feature->check_kernel(&error);
		bool works = is_in_kernel && loader && loads_all(loader, feature, &error);

		privileged_finding(remedy, works, feature->subject,
				   works ? feature->detail : error.message,
				   is_in_kernel ? with_locked_memory(feature->needed) : 0);
	}
	if (loader && loader->is_legacy)
		finding(true, "BPF before Linux 6.1",
			"its tables are a quarter as large, and a "
			"probe cannot read a page that is not in memory");
	bpf_loader_close(loader);
	python_maps_close(&python);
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
	bpf_loader_set_log(NULL, NULL);
	printf("functop " PACKAGE_VERSION " on Linux %s %s, as user %u\n\n", system.release,
	       system.machine, geteuid());
	check_sampling(&remedy);
	check_tracing(&remedy);
	check_programs(&remedy);
	check_jit_runtimes(&remedy);
	check_debuginfod();
	remedy_print(&remedy);
	return cli_finish_output(0);
}
