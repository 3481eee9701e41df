#include "sources/ftrace/ftrace_pipes.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/units.h"
#include "linux/procfs.h"

#include <errno.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* A pipe polls as readable only once its buffer holds buffer_percent, so there is a timer too. */
enum {
	INTERVAL_MS = 100,
	PAUSE_MS = 10,
	WORTH_A_WAKEUP = 16 * 1024
};
enum {
	/*
	 * The kernel formats at most a page, and tries again with a line that did not fit. If that
	 * was the last entry of a CPU, it prints an earlier one in its place. So no page is filled.
	 */
	TEXT_READ_SIZE = 2048,
	TEXT_AT_ONCE = 1 << 20
};

/* Past this, events stay in the kernel, which overwrites the oldest and counts them. */
#define LARGEST_BACKLOG ((size_t)64 << 20)

/* Posted batches outlive their pipes. There is one tracer at a time. */
static atomic_size_t backlog;

struct trace_pipe {
	int fd;
	uint32_t cpu;
};

struct posted_batch {
	struct job job;
	trace_batch_handler *handle;
	void *context;
	struct trace_batch batch;
	size_t size;
};

struct ftrace_pipes {
	VEC(struct trace_pipe) open;
	size_t page_size; /* 0 for text */
	struct mailbox *mailbox;
	struct posted_batch blank;
	int stop_signal;
	pthread_t thread;
};

static void deliver_batch(struct job *job)
{
	struct posted_batch *posted = (struct posted_batch *)job;

	posted->handle(posted->context, &posted->batch);
	backlog -= posted->size;
	vec_foreach(chunk, &posted->batch.chunks)
		vec_free(&chunk->bytes);
	vec_free(&posted->batch.chunks);
	free(posted);
}

/* Reads until the pipe is empty or has passed `horizon`. */
static void read_pipe(int fd, size_t page_size, uint64_t horizon, byte_vec *bytes)
{
	size_t size = page_size ? page_size : TEXT_READ_SIZE;

	for (uint64_t page_time = 0; page_time < horizon;) {
		vec_reserve(bytes, bytes->count + size);

		uint8_t *end = bytes->items + bytes->count;
		ssize_t got = read(fd, end, size);
		if (got <= 0)
			return;
		if (page_size) {
			memcpy(&page_time, end, sizeof(page_time));
			bytes->count += page_size;
		} else {
			bytes->count += (size_t)got;
			page_time = bytes->count < TEXT_AT_ONCE ? 0 : horizon - (horizon == NEVER);
		}
	}
}

/* Returns how many bytes there were. An empty batch is posted only if `must_post` is set. */
static size_t drain(const struct ftrace_pipes *pipes, uint64_t horizon, bool must_post)
{
	struct posted_batch *posted = xmemdup(&pipes->blank, sizeof(*posted));
	uint64_t began = clock_read(CLOCK_THREAD_CPUTIME_ID);
	size_t size = 0;

	vec_foreach(pipe, &pipes->open) {
		struct trace_chunk chunk = { .cpu = pipe->cpu };

		read_pipe(pipe->fd, pipes->page_size, horizon, &chunk.bytes);
		size += chunk.bytes.count;
		if (chunk.bytes.count)
			vec_push(&posted->batch.chunks, chunk);
		else
			vec_free(&chunk.bytes);
	}
	posted->batch.horizon = horizon;
	posted->batch.cpu_time = clock_read(CLOCK_THREAD_CPUTIME_ID) - began;
	posted->size = size;
	backlog += size;
	if (size || must_post)
		mailbox_post(pipes->mailbox, &posted->job);
	else
		free(posted);
	return size;
}

static void *read_pipes(void *argument)
{
	const struct ftrace_pipes *pipes = argument;
	VEC(struct pollfd) waits = { 0 };

	vec_push(&waits, { pipes->stop_signal, POLLIN, 0 });
	vec_foreach(pipe, &pipes->open)
		vec_push(&waits, { pipe->fd, POLLIN, 0 });
	for (size_t size = 0;;) {
		bool was_woken = poll(waits.items, waits.count, INTERVAL_MS) > 0,
		     has_room = backlog < LARGEST_BACKLOG;

		if (waits.items[0].revents)
			break;
		/* The last batch may have had records from beyond its horizon. */
		if (has_room)
			size = drain(pipes, clock_now(), size);
		/* Text, old kernels and offline CPUs poll as ready, however little there is. */
		if (!has_room || (was_woken && size < WORTH_A_WAKEUP))
			poll(waits.items, 1, PAUSE_MS);
	}
	drain(pipes, NEVER, true);
	vec_free(&waits);
	return NULL;
}

static bool open_pipe(struct ftrace_pipes *pipes, const struct ftrace_claim *claim, uint32_t cpu,
		      struct error *error)
{
	char *path = claim->as_text
			     ? xasprintf("%strace_pipe", claim->prefix)
			     : xasprintf("%sper_cpu/cpu%u/trace_pipe_raw", claim->prefix, cpu);
	int fd = openat(claim->tracefs, path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

	if (fd >= 0)
		vec_push(&pipes->open, { fd, cpu });
	else
		error_format(error, false, "cannot open tracefs's %s: %s", path, strerror(errno));
	free(path);
	return fd >= 0;
}

/* Those that are offline too, since they can come back at any time. */
static u32_vec present_cpus(void)
{
	char *list = file_read(AT_FDCWD, "/sys/devices/system/cpu/present");
	u32_vec cpus = { 0 };
	bool known = list && units_parse_ranges(list, LARGEST_CPU, &cpus);

	free(list);
	if (known)
		return cpus;
	vec_free(&cpus);
	return procfs_online_cpus();
}

static void free_pipes(struct ftrace_pipes *pipes)
{
	vec_foreach(pipe, &pipes->open)
		file_close(&pipe->fd);
	vec_free(&pipes->open);
	file_close(&pipes->stop_signal);
	free(pipes);
}

struct ftrace_pipes *ftrace_pipes_open(const struct ftrace_claim *claim, size_t page_size,
				       struct mailbox *mailbox, trace_batch_handler *handle,
				       void *context, struct error *error)
{
	struct ftrace_pipes *pipes = NEW(struct ftrace_pipes);
	u32_vec cpus = present_cpus();
	bool opened = true;

	pipes->page_size = claim->as_text ? 0 : page_size;
	pipes->mailbox = mailbox;
	pipes->blank = (struct posted_batch){ .job.done = deliver_batch,
					      .handle = handle,
					      .context = context };
	pipes->stop_signal = eventfd(0, EFD_CLOEXEC);
	for (size_t i = 0; opened && i < (claim->as_text ? 1 : cpus.count); i++)
		opened = open_pipe(pipes, claim, cpus.items[i], error);
	vec_free(&cpus);
	if (!opened) {
		free_pipes(pipes);
		return NULL;
	}
	pipes->thread = thread_start("trace-reader", read_pipes, pipes);
	return pipes;
}

void ftrace_pipes_close(struct ftrace_pipes *pipes)
{
	if (!pipes)
		return;
	file_signal(pipes->stop_signal);
	pthread_join(pipes->thread, NULL);
	free_pipes(pipes);
}
