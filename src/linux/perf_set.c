#include "linux/perf_set.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/prefetch.h"

#include <errno.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

/* Enough to catch threads that were started while we attached, in a process that never rests. */
enum {
	THREAD_SCANS = 4
};

/* Some kernels count as lost the ticks that a timer has skipped, and no ring tells of those. */
enum {
	RECORDS_FOR_ONE_QUESTION = 1000
};

static bool explain_descriptors(struct error *error)
{
	return error_set(error, "out of file descriptors; raise `ulimit -n`");
}

static void close_rings(struct perf_set *set)
{
	vec_foreach(ring, &set->rings) {
		munmap(ring->control, (size_t)getpagesize() + ring->size);
		close(ring->fd);
		file_close(&ring->frames_fd);
		vec_free(&ring->frames.words);
	}
	vec_free(&set->rings);
}

/*
 * A ring belongs to an idle event, so it outlives any target. While any task has an event, every
 * context switch of the machine looks for one. So that is only for those who may not open a CPU's.
 */
static int open_holder(struct perf_event_attr holder, uint32_t cpu)
{
	int fd = perf_open(holder, -1, cpu, 0);

	return fd >= 0 ? fd : perf_open(holder, getpid(), cpu, 0);
}

/* In place of those of an earlier try. Sets errno. */
static bool open_rings(struct perf_set *set, const u32_vec *cpus, size_t size, bool urgent)
{
	struct perf_event_attr holder = perf_tracker_attr(&(struct perf_support){ 0 });

	holder.disabled = holder.watermark = 1;
	holder.wakeup_watermark = urgent ? 1 : (uint32_t)(size / 4);
	close_rings(set);
	vec_foreach(cpu, cpus) {
		int fd = open_holder(holder, *cpu);
		void *memory = fd < 0 ? MAP_FAILED
				      : mmap(NULL, (size_t)getpagesize() + size,
					     PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

		if (memory == MAP_FAILED) {
			file_close(&fd);
			return false;
		}
		vec_push(&set->rings, { fd, *cpu, memory, size, .frames_fd = -1 });
	}
	return true;
}

struct perf_set *perf_set_create(struct perf_event_attr attr, const u32_vec *cpus, size_t ring_size,
				 bool urgent, struct error *error)
{
	static atomic_uint serial;
	size_t smallest = MAX((size_t)sysconf(_SC_PAGESIZE), 2 * (size_t)attr.sample_stack_user);
	struct perf_set *set = NEW(struct perf_set);

	*set = (struct perf_set){ attr, ++serial, .valid_until = NEVER };
	for (size_t size = MAX(ring_size, smallest); !open_rings(set, cpus, size, urgent);
	     size /= 2) {
		bool is_too_large = errno == EPERM || errno == ENOMEM;

		if (is_too_large && size / 2 >= smallest)
			continue;
		if (errno == EPERM)
			error_format(error, false,
				     "cannot lock %zu kB a CPU for sampling; raise `ulimit -l` or "
				     "the sysctl kernel.perf_event_mlock_kb",
				     size / 1024);
		else if (errno == EMFILE)
			explain_descriptors(error);
		else
			error_format(error, false, "cannot open a perf ring: %s", strerror(errno));
		perf_set_destroy(set);
		return NULL;
	}
	return set;
}

void perf_set_destroy(struct perf_set *set)
{
	if (!set)
		return;
	vec_foreach(fd, &set->events)
		file_close(fd);
	vec_free(&set->events);
	map_free(&set->threads);
	close_rings(set);
	free(set);
}

/* Opens an event on each CPU. Sets errno. */
static bool open_events(struct perf_set *set, struct perf_event_attr attr, int pid,
			unsigned long flags)
{
	bool stays_off = attr.disabled || attr.enable_on_exec;

	/* Enabled only once it has a ring, so that nothing is dropped unseen. */
	attr.disabled = 1;
	vec_foreach(ring, &set->rings) {
		int fd = perf_open(attr, pid, ring->cpu, flags);

		if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) ||
		    (set->program && ioctl(fd, PERF_EVENT_IOC_SET_BPF, set->program)) ||
		    (!stays_off && ioctl(fd, PERF_EVENT_IOC_ENABLE, 0))) {
			file_close(&fd);
			return false;
		}
		vec_push(&set->events, fd);
	}
	return true;
}

bool perf_set_add_frames(struct perf_set *set, struct error *error)
{
	vec_foreach(ring, &set->rings) {
		ring->frames_fd = perf_open(perf_frames_attr(), -1, ring->cpu, 0);
		if (ring->frames_fd < 0 ||
		    ioctl(ring->frames_fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) ||
		    ioctl(ring->frames_fd, PERF_EVENT_IOC_ID, &ring->frames_id))
			return errno == EMFILE
				       ? explain_descriptors(error)
				       : error_set(
						 error,
						 "cannot open a perf event for BPF to write to: %s",
						 strerror(errno));
	}
	set->has_frames = true;
	return true;
}

bool perf_set_watch_cpus(struct perf_set *set, const char *cgroup, struct error *error)
{
	int directory = cgroup ? open(cgroup, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
	bool opened = (!cgroup || directory >= 0) &&
		      open_events(set, set->attr, directory, cgroup ? PERF_FLAG_PID_CGROUP : 0);

	file_close(&directory);
	if (opened)
		return true;
	if (errno == EMFILE)
		return explain_descriptors(error);
	if (errno == EACCES || errno == EPERM)
		return error_set(error, "not allowed to sample the whole system; %s",
				 PERF_PRIVILEGE_ADVICE(0));
	return error_set(error, "cannot sample %s: %s", cgroup ? cgroup : "the whole system",
			 strerror(errno));
}

static bool explain_thread_failure(uint32_t pid, struct error *error)
{
	if (errno == EMFILE)
		return error_set(error, "out of file descriptors, since each thread needs two for "
					"each CPU; raise `ulimit -n`");
	if (errno == EACCES || errno == EPERM)
		return error_reject(error,
				    "not allowed to sample PID %u: it is another user's, or is not "
				    "dumpable; run as root",
				    pid);
	return error_set(error, "cannot sample PID %u: %s", pid, strerror(errno));
}

/*
 * A thread that starts during the scan may both inherit an event and be given one. Its samples
 * then come twice, with different event ids, and the reader of the samples keeps one.
 */
bool perf_set_watch_process(struct perf_set *set, uint32_t pid, bool from_exec, struct error *error)
{
	struct perf_event_attr attr = set->attr;
	bool found_more = true, watched = true;

	attr.inherit = perf_is_inherited(&attr);
	attr.enable_on_exec = from_exec && !attr.disabled;
	for (int scan = 0; scan < THREAD_SCANS && found_more && watched; scan++) {
		u32_vec threads = procfs_threads(pid);

		found_more = false;
		vec_foreach(tid, &threads) {
			size_t first = set->events.count;

			if (!watched || map_find(&set->threads, *tid))
				continue;
			if (open_events(set, attr, (int)*tid, 0)) {
				map_insert(&set->threads, *tid)->value =
					(uint64_t)set->events.items[first];
				found_more = true;
			} else if (errno != ESRCH) {
				watched = explain_thread_failure(pid, error);
			}
		}
		vec_free(&threads);
	}
	return watched;
}

/* Zeros for what the event was not opened to tell. */
static struct perf_values read_values(const struct perf_set *set, int fd)
{
	struct perf_values values = { 0 };

	return set->attr.read_format && read(fd, &values, sizeof(values)) > 0
		       ? values
		       : (struct perf_values){ 0 };
}

uint64_t perf_set_timer_excess(const struct perf_set *set)
{
	uint64_t excess = 0;

	if (set->attr.type != PERF_TYPE_SOFTWARE || set->attr.config != PERF_COUNT_SW_CPU_CLOCK)
		return 0;
	vec_foreach(fd, &set->events) {
		struct perf_values values = read_values(set, *fd);

		excess += values.count - MIN(values.time_running, values.count);
	}
	return excess;
}

/* An event of a thread is enabled wherever the thread runs, but runs only on its own CPU. */
static void add_thread_times(const struct perf_set *set, const int *events, struct perf_values *sum)
{
	uint64_t enabled = UINT64_MAX;

	for (size_t i = 0; i < set->rings.count; i++) {
		struct perf_values values = read_values(set, events[i]);

		enabled = MIN(enabled, values.time_enabled);
		sum->time_running += values.time_running;
	}
	sum->time_enabled += enabled;
}

struct perf_values perf_set_times(const struct perf_set *set)
{
	struct perf_values sum = { 0 };
	struct map firsts = { 0 };

	map_foreach(thread, &set->threads)
		map_insert(&firsts, thread->value);
	vec_foreach(fd, &set->events) {
		if (!set->is_by_task) {
			struct perf_values values = read_values(set, *fd);

			sum.time_enabled += values.time_enabled;
			sum.time_running += values.time_running;
		} else if (map_find(&firsts, (uint64_t)*fd)) {
			add_thread_times(set, fd, &sum);
		}
	}
	map_free(&firsts);
	return sum;
}

void perf_set_prune(struct perf_set *set)
{
	struct map closed = { 0 }, threads = map_copy(&set->threads);
	size_t kept = 0;

	/* Only for threads that are gone: polling an event takes the wake-up of its ring. */
	map_foreach(thread, &threads) {
		struct pollfd event = { .fd = (int)thread->value };
		char path[32];

		snprintf(path, sizeof(path), "/proc/%u", (uint32_t)thread->key);
		if (access(path, F_OK) && poll(&event, 1, 0) > 0 && event.revents & POLLHUP) {
			map_insert(&closed, thread->value);
			map_remove(&set->threads, thread->key);
		}
	}
	/* A thread's events are neighbours, one for each ring. */
	for (size_t i = 0, closing = 0; i < set->events.count; i++) {
		int fd = set->events.items[i];

		if (map_find(&closed, (uint64_t)fd))
			closing = set->rings.count;
		if (!closing) {
			set->events.items[kept++] = fd;
			continue;
		}
		closing--;
		set->lost_by_closed += read_values(set, fd).lost;
		close(fd);
	}
	set->events.count = kept;
	map_free(&closed);
	map_free(&threads);
}

void perf_set_switch(struct perf_set *set, bool is_on)
{
	vec_foreach(fd, &set->events)
		ioctl(*fd, is_on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

/* Rings and events count the same losses, and either may be ahead. */
static uint64_t take_new_losses(struct perf_set *set)
{
	uint64_t before = set->lost_reported, by_events = set->lost_by_events;

	set->lost_reported = MAX(before, MAX(set->lost_by_rings, by_events));
	return set->lost_reported - before;
}

/* Notes if the ring was so full that a record may not have fitted. */
static void drain_ring(struct perf_set *set, struct perf_ring *ring, record_vec *records)
{
	const uint8_t *data = (const uint8_t *)ring->control + getpagesize();
	uint64_t head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
	uint64_t tail = ring->control->data_tail;
	size_t used = 1;
	bool was_full = head - tail + MIN(UINT16_MAX, ring->size / 2) >= ring->size;

	while (tail != head) {
		size_t start = tail & (ring->size - 1), before_end = ring->size - start;
		const uint8_t *bytes = data + start;
		size_t size = ((const struct perf_event_header *)bytes)->size;
		uint8_t *joined = NULL;

		if (size < sizeof(struct perf_event_header) || size > head - tail)
			break;
		/* The next record is cold. If it is like this one, it is read at both ends. */
		prefetch(data + ((tail + 2 * size - 1) & (ring->size - 1)), 1);
		prefetch(data + ((tail + size) & (ring->size - 1)), used);
		if (size > before_end) {
			joined = xmalloc(size);
			memcpy(joined, bytes, before_end);
			memcpy(joined + before_end, data, size - before_end);
			bytes = joined;
		}

		struct record *record = set->has_frames && perf_frames_decode(&ring->frames, bytes,
									      size, ring->frames_id)
						? NULL
						: perf_record_decode(bytes, size, &set->attr,
								     set->roots, &ring->frames);
		if (record) {
			used = record->size;
			vec_push(records, record);
		}
		free(joined);
		tail += size;
	}
	__atomic_store_n(&ring->control->data_tail, head, __ATOMIC_SEQ_CST);
	if (was_full)
		set->was_full = set->was_ever_full = true;
}

void perf_set_drain(struct perf_set *set, record_vec *records)
{
	size_t kept = records->count;

	vec_foreach(ring, &set->rings)
		drain_ring(set, ring, records);
	set->records_since_asking += records->count - kept;
	set->all_records += records->count - kept;
	for (size_t i = kept; i < records->count; i++) {
		struct record *record = records->items[i];

		if (record->kind == RECORD_LOSS && record->loss.kind != LOSS_THROTTLES) {
			set->lost_by_rings += record->loss.count;
			record->loss.count = take_new_losses(set);
		}
		/* An idle CPU has no tick to reset its count of samples, so its timer gets
		 * throttled. */
		if (record->kind == RECORD_LOSS && record->loss.kind == LOSS_THROTTLES &&
		    !record->pid) {
			free(record);
			continue;
		}
		if (record->kind == RECORD_SAMPLE) {
			record->sample.set_serial = set->serial;
			if (!set->attr.freq)
				record->sample.period = set->attr.sample_period;
			if (record->time < set->valid_from || record->time >= set->valid_until) {
				free(record);
				continue;
			}
		}
		records->items[kept++] = record;
	}
	records->count = kept;

	struct loss loss = { set->attr.sample_type & PERF_SAMPLE_IP ? LOSS_SAMPLES
								    : LOSS_PROCESS_RECORDS,
			     take_new_losses(set) };
	if (loss.count)
		vec_push(records, record_of_loss(loss.kind, loss.count));
}

/* Of the ticks of timers that have run for so long in all, the share that the filter has let pass.
 */
static double passed_share(const struct perf_set *set, uint64_t time_running)
{
	double period = set->attr.freq ? (double)SECOND / (double)set->attr.sample_freq
				       : (double)set->attr.sample_period;

	return MIN((double)set->all_records * period / (double)MAX(time_running, 1), 1);
}

static void ask_events(struct perf_set *set)
{
	uint64_t lost = set->lost_by_closed, time_running = 0;

	set->was_full = false;
	set->records_since_asking = 0;
	vec_foreach(fd, &set->events) {
		struct perf_values values = read_values(set, *fd);

		lost += values.lost;
		time_running += values.time_running;
	}
	/* These are skipped ticks, and most of those may have been outsiders' or idle. */
	if (set->is_filtered && perf_is_timer(&set->attr) && !set->was_ever_full)
		lost = (uint64_t)((double)lost * passed_share(set, time_running));
	set->lost_by_events = lost;
}

void perf_set_ask_for_losses(struct perf_set *set)
{
	if (set && (set->was_full ||
		    set->records_since_asking > RECORDS_FOR_ONE_QUESTION * set->events.count))
		ask_events(set);
}

void perf_set_drain_last(struct perf_set *set, record_vec *records)
{
	ask_events(set);
	perf_set_drain(set, records);
}
