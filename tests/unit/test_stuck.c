/* Calls that do not return, played by reads of an empty pipe. */
#include "base/bounded_call.h"
#include "engine_bench.h"
#include "linux/process_memory.h"

#include <errno.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

struct piped_call {
	struct bounded_call base;
	int fd;
	char byte;
};

static void read_byte(void *argument)
{
	struct piped_call *call = argument;

	if (read(call->fd, &call->byte, 1) != 1)
		call->byte = '-';
}

static char run_call(int fd, uint64_t cause)
{
	struct piped_call call = { { read_byte, .cause = cause }, fd, '\0' };

	bounded_call_run(&call.base, sizeof(call));
	return call.byte;
}

TEST(a_stuck_call_bars_its_own_cause_until_it_returns)
{
	int ends[2];

	assert_int_equal(pipe(ends), 0);
	assert_int_equal(run_call(ends[0], CAUSE_DEVICE(1)), '\0');
	assert_int_equal(run_call(-1, CAUSE_DEVICE(1)), '\0');
	assert_int_equal(run_call(-1, CAUSE_TASK(1)), '-');
	assert_int_equal(bounded_call_count_stuck(), 1);
	assert_int_equal(write(ends[1], "ab", 2), 2);
	while (bounded_call_is_stuck_on(CAUSE_DEVICE(1)))
		clock_sleep(MILLISECOND);
	assert_int_equal(run_call(ends[0], CAUSE_DEVICE(1)), 'b');
	close(ends[0]);
	close(ends[1]);
}

static void note_finish(void *history, void *reading)
{
	text_append(history, "%c", ((const struct piped_call *)reading)->byte);
}

static void note_giving_up(void *history, UNUSED void *reading)
{
	text_append(history, "!");
}

static void submit(struct jobs *jobs, int fd, text_buffer *history)
{
	static const struct job_queue queue = { "reader", PATIENCE_WITH_A_FILE, "reading" };
	struct piped_call reading = { .fd = fd };

	jobs_submit(jobs, &queue,
		    (struct job_plan){ xmemdup(&reading, sizeof(reading)), read_byte, history,
				       note_finish, .file = { "/far/away", -1, note_giving_up } });
}

TEST(a_stuck_job_is_named_and_overtaken_and_still_finishes)
{
	struct engine_bench bench;
	text_buffer history = { 0 };
	int ends[2];

	assert_int_equal(pipe(ends), 0);
	engine_bench_start(&bench);
	submit(&bench.jobs, ends[0], &history);
	submit(&bench.jobs, -1, &history);
	engine_bench_settle(&bench);
	assert_string_equal(history.items, "!-");
	assert_non_null(strstr(vec_last(&bench.profile->log)->text, "/far/away"));

	assert_int_equal(write(ends[1], "a", 1), 1);
	jobs_serve(&bench.jobs, NEVER, -1);
	assert_string_equal(history.items, "!-a");
	assert_int_equal(bench.jobs.left_behind, 0);
	engine_bench_finish(&bench);
	vec_free(&history);
	close(ends[0]);
	close(ends[1]);
}

struct two_reads {
	struct process_memory memory;
	const uint64_t *places[2];
	uint64_t values[2];
	size_t next, starts;
};

static void read_both(void *context)
{
	struct two_reads *reads = context;

	for (reads->starts++; reads->next < 2; reads->next++)
		reads->values[reads->next] = process_memory_number(
			&reads->memory, (uintptr_t)reads->places[reads->next], sizeof(uint64_t));
}

TEST(a_stuck_read_of_memory_is_left_behind_and_the_work_goes_on)
{
	const uint64_t present = 7;
	size_t size = (size_t)getpagesize();
	int faults = (int)syscall(SYS_userfaultfd, 0);

	/* It takes privilege to hold up the kernel's own reads. */
	if (faults < 0)
		skip();

	uint64_t *held =
		mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct uffdio_register range = { { (uintptr_t)held, size },
					 .mode = UFFDIO_REGISTER_MODE_MISSING };
	struct two_reads reads = { { .pid = (uint32_t)getpid() }, .places = { &present, held } };

	assert_int_equal(ioctl(faults, UFFDIO_API, &(struct uffdio_api){ .api = UFFD_API }), 0);
	assert_int_equal(ioctl(faults, UFFDIO_REGISTER, &range), 0);
	process_memory_guard(read_both, &reads);
	assert_int_equal(reads.starts, 2);
	assert_int_equal(reads.values[0], present);
	assert_int_equal(reads.memory.failure, ETIMEDOUT);

	close(faults);
	while (bounded_call_count_stuck())
		clock_sleep(MILLISECOND);
	*held = 9;
	assert_int_equal(process_memory_number(&reads.memory, (uintptr_t)held, sizeof(*held)), 9);
	assert_int_equal(reads.starts, 2);
	munmap(held, size);
}

TEST(pieces_of_memory_are_read_on_both_sides_of_one_that_is_not_there)
{
	enum {
		COUNT = 3000
	};
	static uint32_t numbers[COUNT], copies[COUNT];
	static struct memory_piece pieces[COUNT];
	struct process_memory memory = { .pid = (uint32_t)getpid() };

	for (uint32_t i = 0; i < COUNT; i++) {
		numbers[i] = i + 1;
		pieces[i] = (struct memory_piece){ i % 700 == 5 ? 8 : (uintptr_t)&numbers[i],
						   &copies[i], .size = sizeof(*copies) };
	}
	pieces[COUNT - 2].size = LARGEST_MEMORY_READ + 1;
	process_memory_gather(&memory, pieces, COUNT);
	for (uint32_t i = 0; i < COUNT; i++) {
		assert_int_equal(pieces[i].is_read, i % 700 != 5 && i != COUNT - 2);
		assert_int_equal(copies[i], pieces[i].is_read ? i + 1 : 0);
	}
	assert_null(process_memory_problem(&memory));
}
