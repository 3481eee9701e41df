#include "linux/counters.h"

#include "base/clock.h"
#include "base/descriptors.h"
#include "base/file.h"

#include <errno.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

/* Of CPU time, which is some hundred periods. */
#define TRIAL_PATIENCE (10 * MILLISECOND)
enum {
	TRIAL_PERIOD = 100000,
	TRIAL_STACK_SIZE = 64,
	TURNS_BETWEEN_LOOKS = 20000,
	MOST_MIGRATIONS = 5,
};

enum verdict {
	COUNTER_WORKS,
	COUNTER_IS_MISSING,
	COUNTER_FAILED,
	THREAD_HAS_MOVED,
};

bool counters_may_meet_guests(void)
{
	/* A guest holds a reference to the module. Built into the kernel, that has no count. */
	static const char *const modules[] = { "/sys/module/kvm_intel", "/sys/module/kvm_amd" };
	bool may = false;

	for (size_t i = 0; i < ARRAY_SIZE(modules) && !may; i++) {
		int module = open(modules[i], O_PATH | O_DIRECTORY | O_CLOEXEC);

		may = module >= 0 && file_read_number(module, "refcnt", 1) > 0;
		file_close(&module);
	}
	return may;
}

static bool is_on(uint32_t cpu)
{
	return sched_getcpu() == (int)cpu;
}

static enum verdict await_sample(int fd, const volatile struct perf_event_mmap_page *ring,
				 uint32_t cpu, const char **problem)
{
	uint64_t end = clock_read(CLOCK_THREAD_CPUTIME_ID) + TRIAL_PATIENCE;
	struct perf_values values = { 0 };

	while (!ring->data_head && is_on(cpu) && clock_read(CLOCK_THREAD_CPUTIME_ID) < end)
		for (volatile int turn = 0; turn < TURNS_BETWEEN_LOOKS; turn++)
			continue;

	bool has_sample = ring->data_head, is_read = read(fd, &values, sizeof(values)) > 0;
	if (has_sample && is_read && values.time_running >= values.time_enabled / 2)
		return COUNTER_WORKS;
	if (!is_on(cpu))
		return THREAD_HAS_MOVED;
	*problem = !is_read		  ? "cannot be read"
		   : !values.time_running ? "got no turn on the processor"
		   : has_sample		  ? "has to take turns with other counters"
		   : !values.count	  ? "counts nothing"
					  : "counts, but takes no samples";
	return COUNTER_FAILED;
}

static enum verdict sample_ourselves(int fd, uint32_t cpu, struct error *problem)
{
	size_t size = 2 * (size_t)getpagesize();
	void *ring = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	const char *seen = NULL;

	if (ring == MAP_FAILED) {
		error_format(problem, false, "the cycles counter cannot be tried (mmap: %s)",
			     strerror(errno));
		return COUNTER_FAILED;
	}

	enum verdict verdict = await_sample(fd, ring, cpu, &seen);
	munmap(ring, size);
	if (seen)
		error_format(problem, false, "the cycles counter %s", seen);
	return verdict;
}

static bool opens_everywhere(struct perf_event_attr attr, struct error *problem)
{
	u32_vec cpus = procfs_online_cpus();
	bool opens = true;

	attr.disabled = 1;
	for (size_t i = 0; i < cpus.count && opens; i++) {
		int fd = perf_open(attr, 0, cpus.items[i], 0);

		opens = fd >= 0 ||
			error_set(problem, "the cycles counter does not open on CPU %u (%s)",
				  cpus.items[i], descriptors_strerror(errno));
		file_close(&fd);
	}
	vec_free(&cpus);
	return opens;
}

/* Lowers the precision to the one that the kernel has granted. */
static enum verdict try_once(struct perf_support *support)
{
	const struct event_spec cycles = { .family = FAMILY_HARDWARE,
					   .type = PERF_TYPE_HARDWARE,
					   .config = PERF_COUNT_HW_CPU_CYCLES,
					   .period = TRIAL_PERIOD };
	struct perf_event_attr attr = perf_sampler_attr(support, &cycles, 0, TRIAL_STACK_SIZE);
	uint32_t cpu = (uint32_t)MAX(sched_getcpu(), 0);
	int fd = perf_open_nearest(&attr, 0, cpu, 0);

	if (fd < 0) {
		/* These are how the kernel says that there is no PMU. */
		if (errno != ENOENT && errno != ENODEV)
			error_format(&support->counter_problem, false,
				     "the cycles counter cannot be sampled (%s)",
				     descriptors_strerror(errno));
		return COUNTER_IS_MISSING;
	}
	support->precision = attr.precise_ip;
	support->counters_skip_guests = attr.exclude_guest;

	/* The first counter has the kernel set up every CPU, so it stays open for the others. */
	enum verdict verdict = sample_ourselves(fd, cpu, &support->counter_problem);
	if (verdict == COUNTER_WORKS && !opens_everywhere(attr, &support->counter_problem))
		verdict = COUNTER_IS_MISSING;
	file_close(&fd);
	return verdict;
}

void counters_try(struct perf_support *support)
{
	enum verdict verdict;

	support->precision = counters_may_meet_guests() ? 0 : HIGHEST_PRECISION;
	for (unsigned migrations = 0;;) {
		support->counter_problem = (struct error){ 0 };
		verdict = try_once(support);
		if (verdict == COUNTER_FAILED && support->precision)
			support->precision--;
		else if (verdict != THREAD_HAS_MOVED || ++migrations == MOST_MIGRATIONS)
			break;
	}
	if (verdict == THREAD_HAS_MOVED)
		error_format(
			&support->counter_problem, false,
			"the cycles counter could not be tried, as functop kept changing CPUs");
	support->has_cycles = verdict == COUNTER_WORKS;
	support->precision = support->has_cycles ? support->precision : 0;
	support->counters_raise_nmi =
		COUNTERS_RAISE_NMI || file_boot_options_have("irqchip.gicv3_pseudo_nmi=1");
}
