#include "linux/procfs.h"

#include "base/bounded_call.h"
#include "base/clock.h"
#include "base/descriptors.h"
#include "base/file.h"
#include "base/foreign_file.h"
#include "base/map.h"
#include "base/units.h"

#include <errno.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#define INITIAL_PID_NAMESPACE 0xeffffffcU /* PROC_PID_INIT_INO */
#define TASK_IS_EXITING 4U		  /* PF_EXITING */
#define TASK_HAS_NOT_EXECUTED 0x40U	  /* PF_FORKNOEXEC */

enum {
	STAT_NAME = 2,
	STAT_FLAGS = 9,
	STAT_CHILDREN_TIMES = 16, /* in user code, and then in the kernel */
	STAT_START_TIME = 22,
	STAT_LAYOUT = 26, /* the start and end of the code, and the start of the stack */
	SPARE_DESCRIPTORS = 24,
	LONGEST_COMMAND = 255,
};

u32_vec procfs_processes(void)
{
	return file_list_numbers("/proc");
}

u32_vec procfs_threads(uint32_t pid)
{
	return file_list_numbers("/proc/%u/task", pid);
}

/* The number in a column of a status line, or in its last column if it has fewer. */
static uint32_t status_number(const char *text, const char *field, unsigned column)
{
	char *at = strstr(text, field);
	uint32_t number = 0;

	if (!at)
		return 0;
	at += strlen(field);
	for (unsigned i = 0; i <= column && *at == '\t'; i++)
		number = (uint32_t)strtoul(at, &at, 10);
	return number;
}

bool procfs_status(uint32_t tid, struct task_status *status)
{
	char *text = file_read(AT_FDCWD, "/proc/%u/status", tid);

	if (!text)
		return false;
	*status = (struct task_status){
		.pid = status_number(text, "\nTgid:", 0),
		.parent = status_number(text, "\nPPid:", 0),
		.inner_pid = status_number(text, "\nNStgid:", UINT_MAX - 1),
		.inner_tid = status_number(text, "\nNSpid:", UINT_MAX - 1),
		.uid = status_number(text, "\nUid:", 1),
		.thread_count = status_number(text, "\nThreads:", 0),
		.is_zombie = strstr(text, "\nState:\tZ") || strstr(text, "\nState:\tX"),
	};
	free(text);
	return status->pid;
}

bool procfs_check(struct error *error)
{
	/* With fewer, all manner of things would fail, each blaming something else. */
	if (!descriptors_are_spare(SPARE_DESCRIPTORS))
		return error_reject(error, "too few file descriptors are left; raise `ulimit -n`");

	char *text = file_read(AT_FDCWD, "/proc/self/status");
	/* There is a column for each namespace, from that of /proc down to ours. */
	bool is_ours = text && status_number(text, "\nNStgid:", 0) ==
				       status_number(text, "\nNStgid:", UINT_MAX - 1);

	free(text);
	return is_ours ||
	       error_reject(error,
			    "/proc belongs to another PID namespace, or is missing, so processes "
			    "cannot be examined; mount it here: mount -t proc proc /proc");
}

struct reading {
	struct bounded_call base;
	uint32_t tid;
	const char *name;
	char *text;
};

static void read_text(void *argument)
{
	struct reading *reading = argument;

	reading->text = file_read(AT_FDCWD, "/proc/%u/%s", reading->tid, reading->name);
}

static void free_text(void *argument)
{
	free(((struct reading *)argument)->text);
}

/* For the files that take a lock, which a task may hold while it waits for a file system. */
static char *read_locked(uint32_t tid, const char *name)
{
	struct reading reading = {
		{ read_text, free_text, .cause = CAUSE_TASK(tid) }, tid, name, NULL
	};

	return bounded_call_run(&reading.base, sizeof(reading)) ? reading.text : NULL;
}

/* Reads `count` columns of /proc/PID/stat, numbered as in proc(5). */
static bool stat_columns(uint32_t pid, int column, size_t count, uint64_t *values)
{
	char *text = read_locked(pid, "stat");
	char *at = text ? strrchr(text, ')') : NULL;

	for (int passed = STAT_NAME; at && passed < column; passed++)
		at = strchr(at + 1, ' ');
	for (size_t i = 0; at && i < count; i++)
		values[i] = strtoull(at, &at, 10);

	bool was_read = at;
	free(text);
	return was_read;
}

static uint64_t flags_of(uint32_t pid)
{
	uint64_t flags;

	return stat_columns(pid, STAT_FLAGS, 1, &flags) ? flags : TASK_IS_EXITING;
}

uint64_t procfs_start_time(uint32_t pid)
{
	uint64_t ticks;

	return !stat_columns(pid, STAT_START_TIME, 1, &ticks)
		       ? 0
		       : clock_read(CLOCK_REALTIME) - clock_read(CLOCK_BOOTTIME) +
				 ticks * (SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
}

uint64_t procfs_layout(uint32_t tid)
{
	uint64_t layout[3];

	return stat_columns(tid, STAT_LAYOUT, ARRAY_SIZE(layout), layout) && layout[0] && layout[1]
		       ? layout[0] + layout[1] + layout[2]
		       : 0;
}

bool procfs_is_fork_of(uint32_t pid, uint32_t parent)
{
	if (!(flags_of(pid) & TASK_HAS_NOT_EXECUTED))
		return false;

	uint64_t layout = procfs_layout(pid);
	return layout > PROCFS_HIDDEN_LAYOUT && layout == procfs_layout(parent);
}

bool procfs_is_alive(uint32_t pid)
{
	struct task_status status;

	errno = 0;
	if (procfs_status(pid, &status))
		return !status.is_zombie || status.thread_count > 1;
	/* That we cannot look does not mean that it has gone. */
	return (errno == EMFILE || errno == ENFILE) && (!kill((pid_t)pid, 0) || errno == EPERM);
}

bool procfs_cpu_time(uint32_t pid, uint64_t *time)
{
	struct timespec used;
	clockid_t clock;

	if (clock_getcpuclockid((pid_t)pid, &clock) || clock_gettime(clock, &used))
		return false;
	*time = timespec_ns(used);
	return true;
}

uint64_t procfs_children_time(uint32_t pid)
{
	uint64_t ticks[2] = { 0 };

	stat_columns(pid, STAT_CHILDREN_TIMES, ARRAY_SIZE(ticks), ticks);
	return (ticks[0] + ticks[1]) * (SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
}

bool procfs_scheduling(uint32_t pid, uint32_t tid, struct scheduling *scheduling)
{
	char *text = file_read(AT_FDCWD, "/proc/%u/task/%u/schedstat", pid, tid), *at = text;

	if (!text)
		return false;
	scheduling->running = strtoull(at, &at, 10);
	scheduling->waiting = strtoull(at, &at, 10);
	scheduling->switches = strtoull(at, &at, 10);
	free(text);
	return true;
}

bool procfs_comm(uint32_t tid, char comm[COMM_SIZE])
{
	char *text = file_read(AT_FDCWD, "/proc/%u/comm", tid);
	bool found = text && *text;

	if (found)
		snprintf(comm, COMM_SIZE, "%.*s", (int)strlen(text) - 1, text);
	free(text);
	return found;
}

struct command_reading {
	struct bounded_call base;
	uint32_t pid;
	ssize_t size;
	char bytes[LONGEST_COMMAND + 1];
};

static void read_command(void *argument)
{
	struct command_reading *reading = argument;
	char *path = xasprintf("/proc/%u/cmdline", reading->pid);
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	reading->size = fd < 0 ? 0 : read(fd, reading->bytes, sizeof(reading->bytes));
	file_close(&fd);
	free(path);
}

char *procfs_command(uint32_t pid)
{
	struct command_reading reading = { { read_command, .cause = CAUSE_TASK(pid) }, .pid = pid };
	size_t size =
		bounded_call_run(&reading.base, sizeof(reading)) ? (size_t)MAX(reading.size, 0) : 0;

	for (size_t i = 0; i < size; i++)
		if (!reading.bytes[i])
			reading.bytes[i] = ' ';
	/* A program that sets its own title pads it. */
	while (size && reading.bytes[size - 1] == ' ')
		size--;
	return xasprintf("%.*s%s", (int)MIN(size, LONGEST_COMMAND), reading.bytes,
			 size >= LONGEST_COMMAND ? "..." : "");
}

char *cgroup_describe(const char *path)
{
	static const char *const runtimes[][2] = {
		{ "docker", "docker" },		{ "libpod", "podman" }, { "kubepods", "k8s" },
		{ "containerd", "containerd" }, { "crio", "cri-o" },
	};
	enum {
		CONTAINER_ID_LENGTH = 64
	};

	for (const char *at = path; *at; at++) {
		if (strspn(at, "0123456789abcdef") != CONTAINER_ID_LENGTH)
			continue;
		for (size_t i = 0; i < ARRAY_SIZE(runtimes); i++)
			if (strstr(path, runtimes[i][0]))
				return xasprintf("%s:%.12s", runtimes[i][1], at);
		return xasprintf("container:%.12s", at);
	}
	return xstrdup(path);
}

char *procfs_container(uint32_t pid)
{
	char *text = file_read(AT_FDCWD, "/proc/%u/cgroup", pid), *rest = text;
	bool has_old_hierarchies = text && !text_starts_with(text, "0::");
	const char *best = NULL;

	/* The unified hierarchy comes last. With the old ones, take any that is not the root. */
	for (const char *line; (line = text_next_line(&rest));) {
		const char *path = strchr(line, '/');

		if (path && (!best || path[1]))
			best = path;
	}

	/* The old hierarchies show every task that is exiting at their root. */
	if (has_old_hierarchies && best && !best[1] && flags_of(pid) & TASK_IS_EXITING)
		best = NULL;

	char *description = best ? cgroup_describe(best) : NULL;
	free(text);
	return description;
}

static void parse_mapping(char *line, bool wants_data, mapping_handler *handle, void *context)
{
	enum {
		PERMISSIONS_WIDTH = 6,
		READ_COLUMN = 1,
		EXECUTE_COLUMN = 3,
		PRIVATE_COLUMN = 4
	};
	struct code_mapping mapping = { 0 };

	mapping.start = strtoull(line, &line, 16);
	mapping.end = strtoull(line + (*line == '-'), &line, 16);
	if (strnlen(line, PERMISSIONS_WIDTH) < PERMISSIONS_WIDTH)
		return;
	mapping.is_data = line[EXECUTE_COLUMN] != 'x';
	if (mapping.is_data &&
	    !(wants_data && line[READ_COLUMN] == 'r' && line[PRIVATE_COLUMN] == 'p'))
		return;
	mapping.offset = strtoull(line + PERMISSIONS_WIDTH, &line, 16);

	unsigned major = (unsigned)strtoul(line, &line, 16);
	unsigned minor = (unsigned)strtoul(line + (*line == ':'), &line, 16);
	mapping.device = makedev(major, minor);
	mapping.inode = strtoull(line, &line, 10);
	mapping.path = line + strspn(line, " ");
	handle(context, &mapping);
}

static bool list_mappings(uint32_t pid, bool wants_data, mapping_handler *handle, void *context,
			  uint32_t *reader)
{
	char *text = read_locked(pid, "maps");

	*reader = pid;
	if (text && !*text) {
		u32_vec threads = procfs_threads(pid);

		if (threads.count > 1) {
			*reader = *vec_last(&threads);
			free(text);
			text = read_locked(*reader, "maps");
		}
		vec_free(&threads);
	}

	bool found = text && *text;
	for (char *rest = text, *line; (line = text_next_line(&rest));)
		parse_mapping(line, wants_data, handle, context);
	free(text);
	return found;
}

bool procfs_mappings(uint32_t pid, mapping_handler *handle, void *context, uint32_t *reader)
{
	return list_mappings(pid, false, handle, context, reader);
}

bool procfs_code_and_data(uint32_t pid, mapping_handler *handle, void *context, uint32_t *reader)
{
	return list_mappings(pid, true, handle, context, reader);
}

static bool shares_with_us(uint32_t tid, const char *link)
{
	char path[48], own_path[48];
	struct stat theirs, ours;

	snprintf(path, sizeof(path), "/proc/%u/%s", tid, link);
	snprintf(own_path, sizeof(own_path), "/proc/self/%s", link);
	return !foreign_stat(AT_FDCWD, path, &theirs) || !foreign_stat(AT_FDCWD, own_path, &ours) ||
	       (theirs.st_dev == ours.st_dev && theirs.st_ino == ours.st_ino);
}

int procfs_open_foreign_root(uint32_t tid)
{
	char path[32];

	if (shares_with_us(tid, "ns/mnt") && shares_with_us(tid, "root"))
		return -1;
	snprintf(path, sizeof(path), "/proc/%u/root", tid);
	return descriptor_noted(open(path, O_PATH | O_DIRECTORY | O_CLOEXEC));
}

bool procfs_in_initial_pid_namespace(void)
{
	struct stat namespace;

	return stat("/proc/self/ns/pid", &namespace) || namespace.st_ino == INITIAL_PID_NAMESPACE;
}

bool procfs_shares_pid_namespace(uint32_t pid)
{
	return shares_with_us(pid, "ns/pid");
}

u32_vec procfs_cpu_list(const char *path)
{
	char *text = file_read(AT_FDCWD, "%s", path);
	u32_vec cpus = { 0 };

	if (text && !units_parse_ranges(text, LARGEST_CPU, &cpus))
		vec_free(&cpus);
	free(text);
	return cpus;
}

u32_vec procfs_online_cpus(void)
{
	u32_vec cpus = procfs_cpu_list("/sys/devices/system/cpu/online");

	if (!cpus.count)
		while ((long)cpus.count < sysconf(_SC_NPROCESSORS_ONLN))
			vec_push(&cpus, (uint32_t)cpus.count);
	return cpus;
}

bool procfs_is_childless(uint32_t pid)
{
	u32_vec threads = procfs_threads(pid);
	bool is_childless = threads.count;

	for (size_t i = 0; is_childless && i < threads.count; i++) {
		char *children =
			file_read(AT_FDCWD, "/proc/%u/task/%u/children", pid, threads.items[i]);

		is_childless = children && !*children;
		free(children);
	}
	vec_free(&threads);
	return is_childless;
}

/* A CPU's topology folder is made anew each time that it comes online. */
uint64_t procfs_cpu_epoch(void)
{
	u32_vec online = procfs_online_cpus();
	uint64_t epoch = 0;

	vec_foreach(cpu, &online) {
		struct stat topology;
		char path[64];

		snprintf(path, sizeof(path), "/sys/devices/system/cpu/cpu%u/topology", *cpu);
		epoch = hash_mix(hash_mix(epoch, *cpu),
				 stat(path, &topology) ? 0 : topology.st_ino);
	}
	vec_free(&online);
	return epoch;
}

struct cpu_times procfs_cpu_times(const u32_vec *cpus)
{
	/* The guest columns that follow these are already part of the user ones. */
	enum {
		IDLE = 3,
		IOWAIT = 4,
		STEAL = 7
	};
	uint64_t tick = SECOND / (uint64_t)sysconf(_SC_CLK_TCK);
	char *text = file_read(AT_FDCWD, "/proc/stat"), *rest = text;
	struct cpu_times times = { 0 };

	for (char *line; (line = text_next_line(&rest)) && text_starts_with(line, "cpu");) {
		line += strlen("cpu");

		bool is_sum = *line == ' ';
		if (cpus ? is_sum || !u32_vec_has(cpus, (uint32_t)strtoul(line, &line, 10))
			 : !is_sum)
			continue;
		for (int column = 0; column <= STEAL; column++) {
			uint64_t time = strtoull(line, &line, 10) * tick;

			times.all += time;
			times.idle += column == IDLE || column == IOWAIT ? time : 0;
			times.stolen += column == STEAL ? time : 0;
		}
	}
	free(text);
	return times;
}
