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
	struct piped_call call = { { read_byte, NULL, cause }, fd, '\0' };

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

struct piped_job {
	struct core_job job;
	struct piped_call reading;
	text_buffer *history;
};

static void work(void *job)
{
	read_byte(&((struct piped_job *)job)->reading);
}

static void note_finish(void *argument)
{
	const struct piped_job *job = argument;

	text_append(job->history, "%c", job->reading.byte);
}

static void note_giving_up(void *job)
{
	text_append(((struct piped_job *)job)->history, "!");
}

static void submit(struct core *core, int fd, text_buffer *history)
{
	struct piped_job job = { .reading.fd = fd, .history = history };

	core_submit_reading(core, WORKER_LOADER, xmemdup(&job, sizeof(job)), work, note_finish,
			    (struct job_file){ "/far/away", -1, note_giving_up });
}

TEST(a_stuck_job_is_named_and_overtaken_and_still_finishes)
{
	struct engine_bench bench;
	text_buffer history = { 0 };
	int ends[2];

	assert_int_equal(pipe(ends), 0);
	engine_bench_start(&bench);
	submit(&bench.core, ends[0], &history);
	submit(&bench.core, -1, &history);
	engine_bench_settle(&bench);
	assert_string_equal(history.items, "!-");
	assert_non_null(strstr(vec_last(&bench.profile->log)->text, "/far/away"));

	assert_int_equal(write(ends[1], "a", 1), 1);
	poll(&(struct pollfd){ bench.core.mailbox.fd, POLLIN, 0 }, 1, -1);
	mailbox_deliver(&bench.core.mailbox);
	assert_string_equal(history.items, "!-a");
	assert_int_equal(bench.core.left_behind, 0);
	engine_bench_finish(&bench);
	vec_free(&history);
	close(ends[0]);
	close(ends[1]);
}
