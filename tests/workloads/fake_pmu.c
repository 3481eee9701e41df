/*
 * Preloaded into functop, this gives the machine counters: each is a timer underneath.
 * FAKE_PMU lists how they behave, in the words that is_set() and number() are asked for.
 * Files under FAKE_ROOT stand in for those of /sys and /proc/sys. Each counter that opens is
 * a line of FAKE_ROOT/opened.
 */
/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
#include <asm/perf_regs.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NEXT(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))
#define KERNEL_ADDRESS UINT64_C(0xffffffff81234567)
enum {
	MOST_DESCRIPTORS = 16384,
	PAGE = 4096,
	LOW_POWER_PMU = 12,
	/* In words: the header, ip, ids, time, event, CPU and period come first. */
	CHAIN_AT = 7,
	/* The segment registers and the flags are not asked for. */
	SAMPLED_R12 = PERF_REG_X86_IP + 1 + PERF_REG_X86_R12 - PERF_REG_X86_R8,
};

static struct descriptor {
	bool is_counter, holds_sample_ring;
	struct perf_event_attr counter; /* itself, or the one that writes to its ring */
	struct perf_event_mmap_page *real, *shown;
	size_t size;
} descriptors[MOST_DESCRIPTORS];
static int highest;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static const char *behaviour, *root;

__attribute__((constructor)) static void start(void)
{
	behaviour = getenv("FAKE_PMU") ?: "";
	root = getenv("FAKE_ROOT") ?: "/nonexistent";
	unsetenv("LD_PRELOAD");
}

static bool is_set(const char *word)
{
	return strstr(behaviour, word);
}

static long number(const char *word, long fallback)
{
	const char *found = strstr(behaviour, word);

	return found ? strtol(found + strlen(word), NULL, 0) : fallback;
}

static struct descriptor *descriptor(int fd)
{
	static struct descriptor none;

	return fd >= 0 && fd < MOST_DESCRIPTORS ? &descriptors[fd] : &none;
}

static int open_or_stand_in(int directory, const char *path, int flags, va_list rest)
{
	mode_t mode =
		flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0;
	char other[PATH_MAX];

	snprintf(other, sizeof(other), "%s%s", root, path);
	/* The real machine's own PMUs and guests stay out of it. */
	if (strstr(path, "/event_source/devices/cpu_") || strstr(path, "/sys/module/kvm") ||
	    (strstr(path, "/proc/sys/") && !access(other, F_OK)))
		path = other;
	return (int)NEXT(syscall)(SYS_openat, directory, path, flags, mode);
}

#define OPENER(name, directory, ...)                                                               \
	int name(__VA_ARGS__, int flags, ...)                                                      \
	{                                                                                          \
		va_list rest;                                                                      \
		va_start(rest, flags);                                                             \
		int fd = open_or_stand_in(directory, path, flags, rest);                           \
		va_end(rest);                                                                      \
		return fd;                                                                         \
	}
OPENER(open, AT_FDCWD, const char *path)
OPENER(open64, AT_FDCWD, const char *path)
OPENER(openat, directory, int directory, const char *path)
OPENER(openat64, directory, int directory, const char *path)

static unsigned long max_rate(void)
{
	int fd = open("/proc/sys/kernel/perf_event_max_sample_rate", O_RDONLY);
	char text[32] = "";

	NEXT(read)(fd, text, sizeof(text) - 1);
	close(fd);
	return *text ? strtoul(text, NULL, 10) : ULONG_MAX;
}

static int refusal(const struct perf_event_attr *attr, int cpu)
{
	uint64_t pmu = cpu == number("low_power_cpu=", -2) ? LOW_POWER_PMU : 0;

	if (is_set("absent") || attr->config >> 32 != pmu)
		return ENOENT;
	if ((int)attr->precise_ip > number("precision=", 0) || is_set("no_interrupt") ||
	    (is_set("apple") && !attr->exclude_guest))
		return EOPNOTSUPP;
	return 0;
}

static struct perf_event_attr stand_in(struct perf_event_attr attr, int pid)
{
	/* A counter that stops in a guest sees nothing of a thread that only runs one. */
	bool stops = is_set("guest") && pid && (attr.exclude_guest || attr.precise_ip);

	attr.type = PERF_TYPE_SOFTWARE;
	attr.config =
		is_set("dead") || is_set("taken") ? PERF_COUNT_SW_DUMMY : PERF_COUNT_SW_CPU_CLOCK;
	if (stops || is_set("silent") || (int)attr.precise_ip > number("works_up_to=", 3)) {
		attr.freq = 0;
		attr.sample_period = UINT64_C(1) << 50;
	}
	attr.precise_ip = 0;
	return attr;
}

static void log_opening(const struct perf_event_attr *attr, int cpu)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/opened", root);

	int log = open(path, O_WRONLY | O_APPEND | O_CREAT, 0666);
	dprintf(log, "%d %llu %u %u %d\n", cpu, attr->freq ? attr->sample_freq : 0,
		attr->precise_ip, attr->sample_stack_user, !attr->exclude_callchain_user);
	close(log);
}

static long open_event(const struct perf_event_attr *asked, int pid, int cpu, long group,
		       long flags)
{
	bool is_counter = asked->type == PERF_TYPE_HARDWARE;
	int cause = asked->freq && asked->sample_freq > max_rate() ? EINVAL
		    : is_counter				   ? refusal(asked, cpu)
								   : 0;
	struct perf_event_attr attr = is_counter ? stand_in(*asked, pid) : *asked;

	if (cause) {
		errno = cause;
		return -1;
	}

	int fd = (int)NEXT(syscall)(SYS_perf_event_open, &attr, pid, cpu, group, flags);
	if (fd < 0)
		return fd;
	pthread_mutex_lock(&lock);
	/* A ring that wakes its reader for every record is not for samples. */
	*descriptor(fd) =
		(struct descriptor){ is_counter, attr.watermark && attr.wakeup_watermark > 1,
				     *asked };
	highest = fd > highest && fd < MOST_DESCRIPTORS ? fd : highest;
	pthread_mutex_unlock(&lock);
	if (is_counter)
		log_opening(asked, cpu);
	return fd;
}

long syscall(long call, ...)
{
	long words[6];
	va_list rest;

	va_start(rest, call);
	for (size_t i = 0; i < 6; i++)
		words[i] = va_arg(rest, long);
	va_end(rest);
	if (call == SYS_perf_event_open)
		return open_event((const void *)words[0], (int)words[1], (int)words[2], words[3],
				  words[4]);
	return NEXT(syscall)(call, words[0], words[1], words[2], words[3], words[4], words[5]);
}

static void set_mode(uint64_t *sample, uint16_t mode, uint64_t ip)
{
	((struct perf_event_header *)sample)->misc = mode;
	sample[1] = ip;
}

/* Makes a timer's sample look like a counter's. */
static void alter(uint64_t *sample, const struct perf_event_attr *attr)
{
	uint64_t *chain = sample + CHAIN_AT + 1, depth = sample[CHAIN_AT];
	uint64_t *registers = chain + depth + 1;
	bool is_in_user_code = (((struct perf_event_header *)sample)->misc &
				PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_USER;

	if (is_set("guest")) {
		set_mode(sample, PERF_RECORD_MISC_GUEST_KERNEL, KERNEL_ADDRESS);
		for (uint64_t i = 0; i < depth; i++)
			chain[i] = (uint64_t)PERF_CONTEXT_KERNEL;
	}
	if (!is_in_user_code)
		return;
	if (is_set("late") && attr->exclude_kernel)
		set_mode(sample, PERF_RECORD_MISC_KERNEL, KERNEL_ADDRESS);
	if (is_set("unknown_registers")) {
		registers[PERF_REG_X86_BX] = UINT64_MAX;
		memset(registers + SAMPLED_R12, 0xff, 4 * sizeof(*registers));
	}
	/* The ip is from before the interrupt, or all the registers are. */
	if (attr->precise_ip && is_set("precise_ip="))
		sample[1] = registers[PERF_REG_X86_IP] = (uint64_t)number("precise_ip=", 0);
	if (attr->precise_ip && is_set("interrupt_ip="))
		chain[1] = (uint64_t)number("interrupt_ip=", 0);
}

static void pass_on(const struct descriptor *ring)
{
	static uint64_t record[(UINT16_MAX + 1) / sizeof(uint64_t)];
	const uint64_t *from = (const uint64_t *)ring->real + PAGE / sizeof(*from);
	uint64_t *to = (uint64_t *)ring->shown + PAGE / sizeof(*to);
	uint64_t head = __atomic_load_n(&ring->real->data_head, __ATOMIC_ACQUIRE);
	size_t mask = (ring->size - PAGE) / sizeof(*to) - 1;
	struct perf_event_header header;

	for (uint64_t at = ring->shown->data_head; at != head; at += header.size) {
		size_t first = at / sizeof(*to);

		memcpy(&header, &from[first & mask], sizeof(header));
		for (size_t i = 0; i < header.size / sizeof(*to); i++)
			record[i] = from[(first + i) & mask];
		if (header.type == PERF_RECORD_SAMPLE && ring->counter.freq)
			alter(record, &ring->counter);
		for (size_t i = 0; i < header.size / sizeof(*to); i++)
			to[(first + i) & mask] = record[i];
	}
	__atomic_store_n(&ring->shown->data_head, head, __ATOMIC_RELEASE);
	ring->real->data_tail = __atomic_load_n(&ring->shown->data_tail, __ATOMIC_ACQUIRE);
}

static void pass_all_on(void)
{
	pthread_mutex_lock(&lock);
	for (int fd = 0; fd <= highest; fd++)
		if (descriptors[fd].real)
			pass_on(&descriptors[fd]);
	pthread_mutex_unlock(&lock);
}

static void *keep_passing_on(void *unused)
{
	for (;; usleep(5000))
		pass_all_on();
	return unused;
}

static void start_passing_on(void)
{
	sigset_t all, before;
	pthread_t thread;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	pthread_create(&thread, NULL, keep_passing_on, NULL);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
}

/* The kernel's rings cannot be written to, so functop is shown copies. */
void *mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	void *real = (void *)NEXT(syscall)(SYS_mmap, address, size, protection, flags, fd, offset);

	if (real == MAP_FAILED || !descriptor(fd)->holds_sample_ring || !is_set("alters"))
		return real;

	void *shown = NEXT(mmap)(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	pthread_mutex_lock(&lock);
	*descriptor(fd) = (struct descriptor){ .real = real, .shown = shown, .size = size };
	pthread_mutex_unlock(&lock);
	pthread_once(&once, start_passing_on);
	return shown;
}

void *mmap64(void *address, size_t size, int protection, int flags, int fd, off_t offset)
	__attribute__((alias("mmap")));

int munmap(void *address, size_t size)
{
	pthread_mutex_lock(&lock);
	for (int fd = 0; fd <= highest; fd++) {
		if (descriptors[fd].real && descriptors[fd].shown == address) {
			NEXT(munmap)(descriptors[fd].real, size);
			descriptors[fd].real = NULL;
		}
	}
	pthread_mutex_unlock(&lock);
	return NEXT(munmap)(address, size);
}

int close(int fd)
{
	descriptor(fd)->is_counter = descriptor(fd)->holds_sample_ring = false;
	return NEXT(close)(fd);
}

int ioctl(int fd, unsigned long request, ...)
{
	va_list rest;

	va_start(rest, request);
	long argument = va_arg(rest, long);
	va_end(rest);

	int result = NEXT(ioctl)(fd, request, argument);
	if (descriptor(fd)->is_counter && request == PERF_EVENT_IOC_SET_OUTPUT)
		descriptor((int)argument)->counter = descriptor(fd)->counter;
	if (descriptor(fd)->is_counter && request == PERF_EVENT_IOC_DISABLE)
		pass_all_on();
	return result;
}

ssize_t read(int fd, void *bytes, size_t size)
{
	ssize_t result = NEXT(read)(fd, bytes, size);
	uint64_t *values = bytes;

	if (result > 0 && descriptor(fd)->is_counter) {
		bool has_enabled =
			descriptor(fd)->counter.read_format & PERF_FORMAT_TOTAL_TIME_ENABLED;
		uint64_t *running = values + 1 + has_enabled;

		*running = is_set("taken") ? 0
					   : *running / 100 *
						     (uint64_t)number(descriptor(fd)->counter.freq
									      ? "share="
									      : "share_in_trial=",
								      100);
	}
	return result;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
