/* The same invented hour goes to a session that is pruned and to one that keeps everything. */
#include "base/clock.h"
#include "engine/history.h"
#include "model/pruner.h"
#include "model/snapshot.h"
#include "unit.h"

#include <stdio.h>

enum {
	FUNCTIONS = 12,
	MAIN = 1,
	SERVE = 2,
	FIRST_CALLEE = 3,
	RARE_DEPTH = 6,
	SAMPLES_A_SECOND = 8,
	SERVER_PID = 1,
};

struct session_under_test {
	struct profile *profile;
	struct history *history;
	struct emitter emitter;
	struct pruner pruner;
	bool prunes, is_patient;
	size_t most_stacks, most_tasks;
};

static bool apply(void *context, const struct event *event)
{
	struct session_under_test *session = context;

	assert_true(profile_apply(session->profile, event));
	if (event->kind == EVENT_SAMPLE)
		pruner_note(&session->pruner, event);
	history_add(session->history, event);
	return true;
}

static void start(struct session_under_test *session, struct limits limits, bool prunes)
{
	struct emitter *emitter = &session->emitter;

	*session = (struct session_under_test){ profile_create(),
						.emitter = { .handle = apply, .context = session },
						.pruner.limits = limits, .prunes = prunes };
	session->history = history_create(session->profile, 600 * SECOND, HISTORY_CAP);
	emitter_limit(emitter, limits,
		      &session->profile->counts.total.counters[COUNTER_SAMPLE_WEIGHT]);

	uint32_t image = emit_image(emitter, (struct image){ .name = "app" });
	for (unsigned number = 1; number <= FUNCTIONS; number++) {
		char name[16];

		snprintf(name, sizeof(name), "f%u", number);

		uint64_t function = emit_function(
			emitter, (struct function){ .image_id = image, .name = name });
		emit_location(emitter,
			      (struct location){ 0, image, number, .functions = { &function, 1 } });
	}
	emit(emitter, (struct event){ EVENT_PROBE, .probe = { .id = 1,
							      .function = FIRST_CALLEE,
							      .state = STATE_RUNNING,
							      .note = "",
							      .spec = "",
							      .measures = MEASURE_SLOW,
							      .threshold = 1,
							      .key_name = "",
							      .sum_name = "",
							      .hist_name = "" } });
}

static void finish(struct session_under_test *session)
{
	pruner_free(&session->pruner);
	emitter_free(&session->emitter);
	history_destroy(session->history);
	profile_destroy(session->profile);
}

static uint32_t stack_of(struct emitter *emitter, uint64_t path)
{
	uint32_t stack = emit_stack(emitter, emit_stack(emitter, 0, MAIN), SERVE);

	for (int depth = 0; depth < RARE_DEPTH; depth++, path /= 10)
		stack = emit_stack(emitter, stack, FIRST_CALLEE + (uint32_t)(path % 10));
	return stack;
}

static void sample(struct emitter *emitter, uint64_t time, uint32_t pid, uint64_t path)
{
	const char *comm = pid == SERVER_PID ? "server" : "cc";
	struct task task = { .pid = pid, .tid = pid, .comm = comm, .process_comm = comm };

	emit(emitter,
	     (struct event){ EVENT_SAMPLE, time,
			     .sample = { emit_task(emitter, task), stack_of(emitter, path), 1 } });
}

/* It waits in a stack that never comes again, for a process that never does. */
static void slow_call(struct emitter *emitter, uint64_t time, uint32_t second)
{
	struct task waker = {
		.pid = second + 2, .tid = second + 2, .comm = "cc", .process_comm = "cc"
	};
	const uint64_t part[PART_FIELDS] = { [PART_STATE] = THREAD_ASLEEP,
					     [PART_STACK] = stack_of(emitter, hash_mix(second, 1)),
					     [PART_WAKER_TASK] = emit_task(emitter, waker),
					     [PART_WAKER_STACK] =
						     stack_of(emitter, hash_mix(second, 2)),
					     [PART_TIME] = second + 1,
					     [PART_COUNT] = 1 };
	struct probed_call call = { 1,
				    stack_of(emitter, second),
				    SERVER_PID,
				    SERVER_PID,
				    CALL_FINISHED,
				    second + 1,
				    second + 1,
				    .comm = "server",
				    .names = "",
				    .texts = "" };

	emit(emitter, (struct event){ EVENT_EXPLAINED_CALL, time,
				      .explained = { call, .key = "", { part, PART_FIELDS } } });
}

static void prune_if_due(struct session_under_test *session)
{
	struct renumbering renumbering;

	if (!session->prunes ||
	    !pruner_is_due(&session->pruner, session->profile, session->is_patient))
		return;
	pruner_start(&session->pruner, &renumbering, session->profile, &session->emitter);
	history_renumber(session->history, &renumbering);
	pruner_end(&session->pruner, &renumbering);
}

/* A server with one stack, and a new process each second whose stacks never come again. */
static void run(struct session_under_test *session, uint32_t from, uint32_t to)
{
	struct emitter *emitter = &session->emitter;

	session->most_stacks = session->most_tasks = 0;
	for (uint32_t second = from; second < to; second++) {
		uint64_t time = second * SECOND + 1;

		sample(emitter, time, SERVER_PID, 123456);
		for (uint64_t i = 1; i < SAMPLES_A_SECOND; i++)
			sample(emitter, time + i, second + 2, hash_mix(second, i));
		if (second % 100 == 0)
			emit(emitter, (struct event){ EVENT_PROBE_HITS, time,
						      .probe_hits = { 1, stack_of(emitter, second),
								      .calls = second + 1 } });
		if (second % 100 == 0)
			slow_call(emitter, time, second);
		emit(emitter, (struct event){ EVENT_TICK, .time = (second + 1) * SECOND });
		session->most_stacks =
			MAX(session->most_stacks, session->profile->catalog.stacks.count);
		session->most_tasks =
			MAX(session->most_tasks, session->profile->catalog.tasks.count);
		prune_if_due(session);
	}
}

static struct snapshot *look(const struct profile *profile, bool cumulative)
{
	return snapshot_build(
		profile, &(struct query){ VIEW_BIT(VIEW_COUNT) - 1, .cumulative = cumulative });
}

static void assert_same_rows(const struct snapshot *a, const struct snapshot *b, enum view view)
{
	const struct tree *left = &a->views[view], *right = &b->views[view];

	assert_false(tree_is_empty(left));
	assert_int_equal(left->nodes.count, right->nodes.count);
	for (size_t row = 1; row < left->nodes.count; row++) {
		const struct tree_node *node = &left->nodes.items[row];
		const struct tree_node *twin = tree_at(right, tree_find(right, node->key));

		assert_string_equal(node->label, twin->label);
		assert_int_equal(node->self, twin->self);
		assert_int_equal(node->total, twin->total);
		assert_int_equal(node->calls, twin->calls);
	}
}

static struct tree_node sum_of(const struct snapshot *snapshot, enum view view, const char *label)
{
	struct tree_node sum = { 0 };

	vec_foreach(node, &snapshot->views[view].nodes)
		if (node->label && !strcmp(node->label, label)) {
			sum.self += node->self;
			sum.total += node->total;
		}
	return sum;
}

static void assert_same_present(const struct profile *pruned, const struct profile *whole,
				bool cumulative)
{
	struct snapshot *a = look(pruned, cumulative), *b = look(whole, cumulative);

	assert_same_rows(a, b, VIEW_SYMBOLS);
	assert_same_rows(a, b, VIEW_STACKS);
	assert_same_rows(a, b, VIEW_THREADS);
	assert_int_equal(a->truncated, 0);
	snapshot_free(a);
	snapshot_free(b);
}

static void assert_same_slow_calls(const struct snapshot *a, const struct snapshot *b)
{
	const struct tree *left = &a->views[VIEW_SLOW_CALLS], *right = &b->views[VIEW_SLOW_CALLS];

	assert_same_rows(a, b, VIEW_SLOW_CALLS);
	tree_foreach_child(row, left, 0) {
		const struct tree_node *node = tree_at(left, row);
		const struct part_figures *part = node->slow->figures->causes[0].parts,
					  *twin = tree_at(right, tree_find(right, node->key))
							  ->slow->figures->causes[0]
							  .parts;

		assert_int_equal(part->waker->pid, twin->waker->pid);
		assert_int_equal(part->stack->count, twin->stack->count);
		assert_int_equal(part->waker_stack->count, twin->waker_stack->count);
		for (size_t i = 0; i < part->stack->count; i++) {
			assert_string_equal(part->stack->frames[i]->name,
					    twin->stack->frames[i]->name);
			assert_string_equal(part->waker_stack->frames[i]->name,
					    twin->waker_stack->frames[i]->name);
		}
	}
}

static void assert_totals_hold(const struct profile *pruned, const struct profile *whole)
{
	struct snapshot *a = look(pruned, true), *b = look(whole, true);
	uint64_t seconds = b->samples / SAMPLES_A_SECOND;

	assert_int_equal(a->samples, b->samples);
	for (uint32_t id = 1; id <= FUNCTIONS; id++) {
		const char *name = whole->catalog.functions.items[id]->name;

		assert_int_equal(sum_of(a, VIEW_SYMBOLS, name).self,
				 sum_of(b, VIEW_SYMBOLS, name).self);
		if (id < FIRST_CALLEE)
			assert_int_equal(sum_of(a, VIEW_SYMBOLS, name).total, b->samples);
	}
	assert_in_range(a->truncated, 1, a->samples - seconds);
	assert_int_equal(sum_of(a, VIEW_SYMBOLS, OTHER_NAME).total, a->truncated);
	assert_int_equal(sum_of(a, VIEW_PROCESSES, "server").self, seconds);
	assert_int_equal(sum_of(a, VIEW_PROCESSES, "cc").self +
				 sum_of(a, VIEW_PROCESSES, "cc [other]").self,
			 a->samples - seconds);
	assert_same_rows(a, b, VIEW_PROBE_CALLERS);
	assert_same_slow_calls(a, b);
	snapshot_free(a);
	snapshot_free(b);
}

static void show_the_past(struct session_under_test *session, uint64_t from, uint64_t to)
{
	profile_show_moment(session->profile,
			    history_moment(session->history, from * SECOND, to * SECOND));
}

TEST(a_long_session_stays_level_and_keeps_its_totals_and_its_last_ten_minutes)
{
	struct session_under_test pruned, whole;
	struct profile *saved = profile_create();

	start(&pruned, (struct limits){ 8, 64, 64, 1 << 16, 4000, 64, 1 << 20, 4 }, true);
	start(&whole, LIVE_LIMITS, false);
	run(&whole, 0, 3600);
	run(&pruned, 0, 1200);

	/* A snapshot outlives the tasks that it shows. */
	struct snapshot *early = look(pruned.profile, true);
	size_t stacks = pruned.most_stacks, tasks = pruned.most_tasks;
	run(&pruned, 1200, 3600);
	assert_int_equal(sum_of(early, VIEW_THREADS, "server").self, 1200);
	snapshot_free(early);
	assert_in_range(pruned.most_stacks, 1, stacks * 21 / 20);
	assert_in_range(pruned.most_tasks, 1, tasks * 21 / 20);
	assert_true(whole.most_stacks > 3 * stacks && whole.most_tasks > 3 * tasks);

	assert_same_present(pruned.profile, whole.profile, false);
	assert_totals_hold(pruned.profile, whole.profile);
	history_replay(pruned.history, profile_apply, saved);
	assert_totals_hold(saved, whole.profile);
	show_the_past(&pruned, 3010, 3600);
	show_the_past(&whole, 3010, 3600);
	assert_same_present(pruned.profile, whole.profile, true);
	profile_destroy(saved);
	finish(&pruned);
	finish(&whole);
}

TEST(totals_that_are_being_looked_at_are_folded_only_at_a_limit)
{
	struct session_under_test pruned, whole;

	start(&pruned, (struct limits){ 8, 64, 64, 1 << 15, 4000, 64, 1 << 20, 4 }, true);
	start(&whole, LIVE_LIMITS, false);
	pruned.is_patient = true;
	run(&pruned, 0, 900);
	run(&whole, 0, 900);
	assert_same_present(pruned.profile, whole.profile, true);
	run(&pruned, 900, 2400);
	run(&whole, 900, 2400);
	assert_in_range(pruned.most_stacks, 1 << 15, (1 << 15) + 100);
	assert_totals_hold(pruned.profile, whole.profile);
	finish(&pruned);
	finish(&whole);
}

TEST(a_session_that_reaches_its_limits_within_minutes_makes_room_for_what_is_new)
{
	struct session_under_test pruned, whole;

	start(&pruned, (struct limits){ 8, 64, 64, 4096, 100, 64, 1 << 20, 4 }, true);
	start(&whole, LIVE_LIMITS, false);
	run(&pruned, 0, 500);
	run(&whole, 0, 500);
	assert_in_range(pruned.most_stacks, 1, 4096 + 100);
	assert_in_range(pruned.most_tasks, 1, 100 + 3);
	assert_same_present(pruned.profile, whole.profile, false);
	assert_totals_hold(pruned.profile, whole.profile);
	finish(&pruned);
	finish(&whole);
}
