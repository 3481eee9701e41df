#include "linux/perf_open.h"

#include "base/clock.h"
#include "base/descriptors.h"
#include "base/file.h"

#include <errno.h>
#include <inttypes.h>
#include <sched.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define PARANOID "/proc/sys/kernel/perf_event_paranoid"
#define MAX_RATE "/proc/sys/kernel/perf_event_max_sample_rate"
#define PMUS "/sys/bus/event_source/devices/"

/* Both are missing from older headers. */
enum {
	FORMAT_LOST = 1 << 4,
	PMU_TYPE_SHIFT = 32
};

#define FORMAT_TIMES (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)

/* For events that are opened only to see whether they can be. */
enum {
	ANY_RATE = 1,
	ANY_STACK_SIZE = 64
};

static struct perf_event_attr software_attr(uint64_t config)
{
	return (struct perf_event_attr){
		.size = sizeof(struct perf_event_attr),
		.type = PERF_TYPE_SOFTWARE,
		.config = config,
		.sample_type = PERF_COMMON_FIELDS,
		.sample_id_all = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
	};
}

static bool is_of_pmu(uint32_t type)
{
	return type == PERF_TYPE_HARDWARE || type == PERF_TYPE_HW_CACHE || type == PERF_TYPE_RAW;
}

struct perf_event_attr perf_tracker_attr(const struct perf_support *support)
{
	struct perf_event_attr attr = software_attr(PERF_COUNT_SW_DUMMY);

	/* mmap2 only changes the form of the records that mmap asks for. */
	attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = attr.task = 1;
	attr.ksymbol = support->announces_code;
	attr.exclude_kernel = 1;
	attr.read_format = support->counts_losses ? FORMAT_TIMES | FORMAT_LOST : 0;
	return attr;
}

struct perf_event_attr perf_sampler_attr(const struct perf_support *support,
					 const struct event_spec *spec, uint32_t hz,
					 uint32_t stack_size)
{
	struct perf_event_attr attr = software_attr(PERF_COUNT_SW_CPU_CLOCK);

	if (spec->family != FAMILY_CPU) {
		attr.type = spec->type;
		attr.config = spec->config;
	} else if (support->has_cycles) {
		attr.type = PERF_TYPE_HARDWARE;
		attr.config = PERF_COUNT_HW_CPU_CYCLES;
	}
	if (is_of_pmu(attr.type))
		attr.precise_ip = support->precision;
	attr.freq = !spec->period && !event_spec_has_hits(spec);
	attr.sample_period = attr.freq ? hz : MAX(spec->period, 1);
	/* Asked to report its period, a software event ignores it and samples every hit. */
	attr.sample_type =
		PERF_WHOLE_STACK_FIELDS & ~(attr.freq ? 0 : (uint64_t)PERF_SAMPLE_PERIOD);
	attr.sample_regs_user = arch_perf_registers;
	attr.sample_stack_user = stack_size;
	/* Newer kernels also refuse an ordinary user who asks for kernel frames. */
	attr.exclude_kernel = attr.exclude_callchain_kernel = attr.exclude_hv =
		!support->sees_kernel || spec->excludes_kernel;
	attr.exclude_user = spec->excludes_user;
	attr.read_format = FORMAT_TIMES | (support->counts_losses ? FORMAT_LOST : 0);
	return attr;
}

struct perf_event_attr perf_anchor_attr(const struct perf_support *support,
					const struct perf_event_attr *sampler)
{
	struct perf_event_attr attr = software_attr(PERF_COUNT_SW_DUMMY);

	attr.disabled = attr.exclude_kernel = attr.exclude_hv = 1;
	if (support->stops_trading) {
		attr.sample_type |= PERF_SAMPLE_READ;
	} else {
		/* Older kernels keep each kind of event apart, and trade each by itself. */
		attr.type = sampler->type;
		attr.config = sampler->config;
	}
	return attr;
}

bool perf_is_inherited(const struct perf_event_attr *attr)
{
	return !attr->disabled || attr->sample_type & PERF_SAMPLE_READ;
}

bool perf_is_counter(const struct perf_event_attr *attr)
{
	return is_of_pmu(attr->type);
}

bool perf_is_timer(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_SOFTWARE && attr->config <= PERF_COUNT_SW_TASK_CLOCK;
}

bool perf_suits_cpus(const struct perf_event_attr *attr)
{
	return is_of_pmu(attr->type) ||
	       (attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_CPU_CLOCK);
}

struct perf_event_attr perf_counter_attr(const struct event_spec *spec)
{
	struct perf_event_attr attr = software_attr(spec->config);

	attr.sample_period = 1;
	attr.exclude_kernel = spec->excludes_kernel;
	attr.exclude_user = spec->excludes_user;
	return attr;
}

struct perf_event_attr perf_frames_attr(void)
{
	struct perf_event_attr attr = software_attr(PERF_COUNT_SW_BPF_OUTPUT);

	attr.sample_period = 1;
	attr.sample_type = PERF_FRAMES_FIELDS;
	return attr;
}

struct perf_event_attr perf_kernel_meter_attr(uint64_t period)
{
	struct perf_event_attr attr = software_attr(PERF_COUNT_SW_CPU_CLOCK);

	attr.sample_period = period;
	attr.sample_type = PERF_KERNEL_STACK_FIELDS;
	attr.sample_max_stack = 10;
	attr.exclude_user = attr.exclude_callchain_user = attr.exclude_idle = 1;
	return attr;
}

/* The PMU of an efficiency core, or 0 for the default one. */
static uint64_t hybrid_pmu(uint32_t cpu)
{
	static const char *const kinds[][2] = {
		{ PMUS "cpu_atom/cpus", PMUS "cpu_atom/type" },
		{ PMUS "cpu_lowpower/cpus", PMUS "cpu_lowpower/type" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		u32_vec cpus = procfs_cpu_list(kinds[i][0]);
		bool is_of_kind = u32_vec_has(&cpus, cpu);

		vec_free(&cpus);
		if (is_of_kind)
			return (uint64_t)file_read_number(AT_FDCWD, kinds[i][1], 0);
	}
	return 0;
}

void perf_choose_pmu(struct perf_event_attr *attr, uint64_t pmu)
{
	if (attr->type != PERF_TYPE_RAW)
		attr->config |= pmu << PMU_TYPE_SHIFT;
	else if (pmu)
		attr->type = (uint32_t)pmu;
}

uint32_t perf_max_rate(void)
{
	return (uint32_t)file_read_number(AT_FDCWD, MAX_RATE, INT32_MAX);
}

/* After a refusal for `cause`. Returns false if there is nothing left to give up. */
static bool ask_for_less(struct perf_event_attr *attr, int cause)
{
	uint32_t max_rate = cause == EINVAL && attr->freq ? perf_max_rate() : 0;

	if (cause == ESRCH || cause == EMFILE || cause == ENFILE)
		return false;
	if (max_rate && attr->sample_freq > max_rate)
		attr->sample_freq = max_rate;
	else if (attr->precise_ip)
		attr->precise_ip--;
	/* Apple's counters cannot count in a guest. */
	else if (cause == EOPNOTSUPP && is_of_pmu(attr->type) && !attr->exclude_guest)
		attr->exclude_guest = 1;
	else
		return false;
	return true;
}

int perf_open_nearest(struct perf_event_attr *attr, int pid, uint32_t cpu, unsigned long flags)
{
	uint64_t pmu = is_of_pmu(attr->type) ? hybrid_pmu(cpu) : 0;

	for (;;) {
		struct perf_event_attr directed = *attr;

		perf_choose_pmu(&directed, pmu);

		int fd = (int)syscall(SYS_perf_event_open, &directed, pid, cpu, -1,
				      flags | PERF_FLAG_FD_CLOEXEC);
		int cause = errno;
		if (fd >= 0 || !ask_for_less(attr, cause)) {
			errno = cause;
			return fd;
		}
	}
}

int perf_open(struct perf_event_attr attr, int pid, uint32_t cpu, unsigned long flags)
{
	return perf_open_nearest(&attr, pid, cpu, flags);
}

/* The event is never enabled. */
static bool can_open(struct perf_event_attr attr, int pid, unsigned long flags)
{
	attr.disabled = 1;

	int fd = perf_open(attr, pid, (uint32_t)MAX(sched_getcpu(), 0), flags);
	bool opened = fd >= 0;
	file_close(&fd);
	return opened;
}

bool perf_can_watch_cgroup(const char *directory)
{
	int fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	bool can =
		fd >= 0 && can_open(software_attr(PERF_COUNT_SW_DUMMY), fd, PERF_FLAG_PID_CGROUP);

	file_close(&fd);
	return can;
}

static bool explain_refusal(struct error *error)
{
	int cause = errno;
	int64_t paranoia = file_read_number(AT_FDCWD, PARANOID, 0);

	if (cause == ENOSYS && access(PARANOID, F_OK))
		return error_set(error,
				 "this kernel has no perf events; it needs CONFIG_PERF_EVENTS");
	if ((cause == EACCES || cause == EPERM) && paranoia > 2)
		return error_set(
			error,
			"sampling is forbidden, since kernel.perf_event_paranoid is %" PRId64
			"; %s",
			paranoia, PERF_PRIVILEGE_ADVICE(2));
	if (cause == EACCES || cause == EPERM || cause == ENOSYS)
		return error_set(error,
				 "a seccomp filter or security module refuses perf_event_open; "
				 "give the container CAP_PERFMON and CAP_SYS_ADMIN");
	return error_set(error, "perf_event_open: %s", descriptors_strerror(cause));
}

bool perf_check_support(struct perf_support *support, struct error *error)
{
	const struct event_spec cpu = { .family = FAMILY_CPU };
	bool *const features[] = { &support->sees_kernel, &support->counts_losses };

	*support = (struct perf_support){ .max_rate = perf_max_rate() };
	if (!can_open(perf_sampler_attr(support, &cpu, ANY_RATE, ANY_STACK_SIZE), 0, 0))
		return explain_refusal(error);
	for (size_t i = 0; i < ARRAY_SIZE(features); i++) {
		*features[i] = true;
		*features[i] =
			can_open(perf_sampler_attr(support, &cpu, ANY_RATE, ANY_STACK_SIZE), 0, 0);
	}
	support->announces_code = support->sees_kernel;
	support->announces_code &= can_open(perf_tracker_attr(support), 0, 0);
	support->stops_trading = true;

	struct perf_event_attr anchor = perf_anchor_attr(support, NULL);
	anchor.inherit = 1;
	support->stops_trading = can_open(anchor, 0, 0);
	support->sees_system = can_open(software_attr(PERF_COUNT_SW_DUMMY), -1, 0);
	return true;
}

static bool explain_lack(const struct perf_support *support, const struct event_spec *spec,
			 uint32_t cpu, bool others_have_it, struct error *error)
{
	if (errno == EACCES || errno == EPERM)
		return error_set(error, "not allowed to use %s; run as root", spec->name);
	if (errno == EMFILE || errno == ENFILE || errno == ENOMEM || errno == EBUSY)
		return error_set(error, "cannot open %s: %s", spec->name,
				 descriptors_strerror(errno));
	if (spec->family != FAMILY_HARDWARE)
		return error_set(error, "this kernel cannot sample %s: %s", spec->name,
				 strerror(errno));
	if (others_have_it)
		return error_set(error, "CPU %u has no %s, though others do; choose those with -C",
				 cpu, spec->name);
	if (*support->counter_problem.message)
		return error_set(error, "cannot sample %s (%s), and %s", spec->name,
				 strerror(errno), support->counter_problem.message);
	if (!support->has_cycles)
		return error_set(
			error,
			"this machine has no hardware counters, so no %s; a virtual machine "
			"needs its PMU passed through. cpu-clock and the software events work",
			spec->name);
	return error_set(error, "this CPU has no counter for %s", spec->name);
}

bool perf_check_event(const struct perf_support *support, const struct event_spec *spec,
		      const u32_vec *cpus, struct error *error)
{
	if (!support->sees_kernel && (spec->is_of_kernel || spec->excludes_user))
		return error_set(error, "%s happens in the kernel, which we may not see; %s",
				 spec->name, PERF_PRIVILEGE_ADVICE(1));
	/* Closing the last event of a tracepoint takes a long time. */
	if (spec->family == FAMILY_TRACEPOINT)
		return true;

	struct perf_event_attr attr = perf_sampler_attr(support, spec, ANY_RATE, ANY_STACK_SIZE);
	u32_vec online = procfs_online_cpus();
	size_t tried = 0, lacking = 0;
	uint32_t lacking_cpu = 0;
	int cause = 0;

	attr.disabled = 1;
	vec_foreach(cpu, cpus->count ? cpus : &online) {
		int fd = perf_open(attr, 0, *cpu, 0);

		tried++;
		if (fd < 0 && !lacking++) {
			lacking_cpu = *cpu;
			cause = errno;
		}
		file_close(&fd);
	}
	vec_free(&online);
	errno = cause;
	return !lacking || explain_lack(support, spec, lacking_cpu, lacking < tried, error);
}

/* The kernel throttles an event in each tick in which it reaches that tick's share of the limit. */
uint32_t perf_rate_within(const struct perf_support *support, uint32_t hz)
{
	uint32_t limit = support->max_rate;
	struct timespec tick = { 0 };

	clock_getres(CLOCK_MONOTONIC_COARSE, &tick);

	uint32_t ticks = (uint32_t)(SECOND / MAX(timespec_ns(tick), MILLISECOND));
	uint32_t highest = MAX(limit - MIN(ticks, limit / 2), 2);
	/* The limit is a round number, and the rate should not be. */
	return hz <= highest ? hz : highest - 1;
}

bool perf_check_rate(const struct perf_support *support, uint32_t hz, struct error *error)
{
	return hz <= support->max_rate ||
	       error_reject(error,
			    "%u Hz is over the kernel's limit of %u; lower -F, or raise the sysctl "
			    "kernel.perf_event_max_sample_rate",
			    hz, support->max_rate);
}
