#include "base/clock.h"
#include "engine/history.h"
#include "model/emitter.h"
#include "unit.h"

enum {
	STACKS = 50,
	SAMPLES_A_SECOND = 200
};

struct session_under_test {
	struct profile *profile;
	struct history *history;
	struct emitter emitter;
};

static bool apply(void *context, const struct event *event)
{
	const struct session_under_test *session = context;

	assert_true(profile_apply(session->profile, event));
	history_add(session->history, event);
	return true;
}

static void run(struct session_under_test *session, uint64_t seconds, uint64_t keeps, size_t cap)
{
	struct emitter *emitter = &session->emitter;

	*session =
		(struct session_under_test){ profile_create(),
					     .emitter = { .handle = apply, .context = session } };
	session->history = history_create(session->profile, keeps, cap);

	uint32_t task = emit_task(emitter, (struct task){ .pid = 1 }),
		 stack = emit_truncated_root(emitter);
	for (int i = 1; i < STACKS; i++)
		stack = emit_stack(emitter, stack, 1);
	for (uint64_t second = 0; second < seconds; second++) {
		for (uint64_t i = 0; i < SAMPLES_A_SECOND; i++) {
			uint64_t noise = hash_mix(second + 2, i);

			emit(emitter,
			     (struct event){ EVENT_SAMPLE, second * SECOND + 1 + noise % SECOND,
					     .sample = { task, 1 + (uint32_t)(noise >> 40) % STACKS,
							 .weight = 1 } });
		}
		emit(emitter, (struct event){ EVENT_TICK, .time = (second + 1) * SECOND });
		assert_in_range(history_size(session->history), 1, cap);
	}
}

/* The stretch may come out wider than it was asked for, but its count is that of its own length. */
static uint64_t seconds_counted(struct history *history, uint64_t from, uint64_t to)
{
	struct moment *moment = history_moment(history, from * SECOND, to * SECOND);
	uint64_t seconds = (moment->counts.now - moment->counts.since) / SECOND;

	assert_true(moment->counts.since <= from * SECOND && to * SECOND <= moment->counts.now);
	assert_int_equal(moment->counts.total.samples, seconds * SAMPLES_A_SECOND);
	moment_destroy(moment);
	return seconds;
}

static void finish(struct session_under_test *session, uint64_t seconds)
{
	struct profile *copy = profile_create();

	history_replay(session->history, profile_apply, copy);
	assert_int_equal(copy->counts.total.samples, seconds * SAMPLES_A_SECOND);
	profile_destroy(copy);
	emitter_free(&session->emitter);
	history_destroy(session->history);
	profile_destroy(session->profile);
}

TEST(history_keeps_each_second_of_the_last_ten_minutes_and_a_sum_of_the_rest)
{
	struct session_under_test session;

	run(&session, 1000, 600 * SECOND, HISTORY_CAP);
	assert_int_equal(history_timeline(session.history).start, 400 * SECOND);
	assert_int_equal(seconds_counted(session.history, 400, 401), 1);
	assert_int_equal(seconds_counted(session.history, 990, 1000), 10);
	assert_in_range(seconds_counted(session.history, 5, 6), 340, 400);
	finish(&session, 1000);
}

TEST(history_gets_coarser_under_its_cap_and_loses_nothing)
{
	struct session_under_test session;

	run(&session, 600, NEVER, 40000);
	for (uint64_t second = 0; second < 590; second += 37)
		assert_in_range(seconds_counted(session.history, second, second + 1), 2, 32);
	finish(&session, 600);
}
