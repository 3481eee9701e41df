#include "sources/ftrace/ftrace_pipes.h"

#include "base/clock.h"
#include "base/file.h"
#include "linux/procfs.h"

#include <errno.h>
#include <poll.h>
#include <stdatomic.h>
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

struct posted_batch {
	struct job job;
	trace_batch_handler *handle;
	void *context;
	struct trace_batch batch;
	size_t size;
};

struct ftrace_pipes {
	u32_vec cpus;
	VEC(struct pollfd) waits; /* the signal to stop, and then the pipe of each CPU */
	size_t page_size;	  /* 0 for text */
	struct mailbox *mailbox;
	struct posted_batch blank;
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
	struct posted_batch posted = pipes->blank;
	uint64_t began = clock_read(CLOCK_THREAD_CPUTIME_ID);

	for (size_t i = 0; i < pipes->cpus.count; i++) {
		struct trace_chunk chunk = { .cpu = pipes->cpus.items[i] };

		read_pipe(pipes->waits.items[i + 1].fd, pipes->page_size, horizon, &chunk.bytes);
		posted.size += chunk.bytes.count;
		if (chunk.bytes.count)
			vec_push(&posted.batch.chunks, chunk);
		else
			vec_free(&chunk.bytes);
	}
	posted.batch.horizon = horizon;
	posted.batch.cpu_time = clock_read(CLOCK_THREAD_CPUTIME_ID) - began;
	backlog += posted.size;
	if (posted.size || must_post)
		mailbox_post(pipes->mailbox, xmemdup(&posted, sizeof(posted)));
	return posted.size;
}

static void *read_pipes(void *argument)
{
	const struct ftrace_pipes *pipes = argument;
	struct pollfd *waits = pipes->waits.items;

	for (size_t size = 0;;) {
		bool was_woken = poll(waits, pipes->waits.count, INTERVAL_MS) > 0,
		     has_room = backlog < LARGEST_BACKLOG;

		if (waits[0].revents)
			break;
		/* The last batch may have had records from beyond its horizon. */
		if (has_room)
			size = drain(pipes, clock_now(), size);
		/* Text, old kernels and offline CPUs poll as ready, however little there is. */
		if (!has_room || (was_woken && size < WORTH_A_WAKEUP))
			poll(waits, 1, PAUSE_MS);
	}
	drain(pipes, NEVER, true);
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
		vec_push(&pipes->waits, { fd, POLLIN, 0 });
	else
		error_format(error, false, "cannot open tracefs's %s: %s", path, strerror(errno));
	free(path);
	return fd >= 0;
}

static void free_pipes(struct ftrace_pipes *pipes)
{
	vec_foreach(wait, &pipes->waits)
		file_close(&wait->fd);
	vec_free(&pipes->waits);
	vec_free(&pipes->cpus);
	free(pipes);
}

struct ftrace_pipes *ftrace_pipes_open(const struct ftrace_claim *claim, size_t page_size,
				       struct mailbox *mailbox, trace_batch_handler *handle,
				       void *context, struct error *error)
{
	struct ftrace_pipes *pipes = NEW(struct ftrace_pipes);

	/* Those that are offline too, since they can come back at any time. */
	pipes->cpus = procfs_cpu_list("/sys/devices/system/cpu/present");
	if (!pipes->cpus.count)
		pipes->cpus = procfs_online_cpus();
	if (claim->as_text)
		pipes->cpus.count = 1;
	pipes->page_size = page_size;
	pipes->mailbox = mailbox;
	pipes->blank = (struct posted_batch){ .job.done = deliver_batch,
					      .handle = handle,
					      .context = context };
	vec_push(&pipes->waits, { file_create_signal(), POLLIN, 0 });
	vec_foreach(cpu, &pipes->cpus)
		if (!open_pipe(pipes, claim, *cpu, error)) {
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
	file_signal(pipes->waits.items[0].fd);
	pthread_join(pipes->thread, NULL);
	free_pipes(pipes);
}
