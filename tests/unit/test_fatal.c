/* What the way out leaves of a recording. */
#include "base/fatal.h"
#include "base/worker.h"
#include "format/import/importers.h"
#include "format/recording/recording.h"
#include "unit.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	FLUSHED = 1000,
	/* More than one of Zstandard's blocks can hold, and less than one of ours. */
	WRITTEN = 60000
};

static void *run_out(UNUSED void *argument)
{
	fatal_out_of_memory();
}

static _Noreturn void record_and_run_out(int fd)
{
	struct recording_writer *writer = recording_writer_create(fd, false);

	dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
	recording_keep_if_fatal(writer);
	for (uint64_t i = 1; i <= WRITTEN; i++) {
		recording_write(writer, &(struct event){ EVENT_TICK, i, .tick.own_cpu = i });
		if (i == FLUSHED)
			recording_flush(writer);
	}
	pthread_join(thread_start("failing", run_out, NULL), NULL);
	_exit(0);
}

static bool count_in_order(void *count, const struct event *event)
{
	return event->kind != EVENT_TICK || event->tick.own_cpu == ++*(uint64_t *)count;
}

TEST(events_that_were_not_flushed_outlast_another_threads_lack_of_memory)
{
	int fd = memfd_create("recording", 0), status = 0;
	char *path = xasprintf("/proc/self/fd/%d", fd);
	pid_t child = fork();
	struct import import;
	struct error error;
	uint64_t count = 0;

	if (!child)
		record_and_run_out(fd);
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, W_EXITCODE(1, 0));
	assert_true(import_open(&import, path, &error));
	assert_true(import_run(&import, count_in_order, &count, &error));
	assert_int_equal(count, WRITTEN);
	assert_int_equal(import.notes.count, 1);
	assert_non_null(strstr(import.notes.items[0], "cut short"));
	import_close(&import);
	close(fd);
	free(path);
}
