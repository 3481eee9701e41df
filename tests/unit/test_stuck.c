/* Calls that do not return, played by reads of an empty pipe. */
#include "base/bounded_call.h"
#include "engine_bench.h"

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
