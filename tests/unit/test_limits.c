#include "base/file.h"
#include "format/import/import_gauge.h"
#include "format/import/proc_profile_file.h"
#include "model/emitter.h"
#include "model/profile.h"
#include "model/snapshot.h"
#include "unit.h"

#include <stdio.h>

static const struct limits small = { 8, 64, 64, 64, 64, 64, 512, 4 };

struct bench {
	struct profile *profile;
	struct emitter emitter;
	uint32_t image;
};

static bool apply_strictly(void *profile, const struct event *event)
{
	assert_true(profile_apply(profile, event));
	return true;
}

static void start(struct bench *bench)
{
	bench->profile = profile_create();
	bench->emitter = (struct emitter){ .handle = apply_strictly, .context = bench->profile };
	emitter_limit(&bench->emitter, small,
		      &bench->profile->counts.total.counters[COUNTER_SAMPLE_WEIGHT]);
	bench->image = emit_image(&bench->emitter, (struct image){ .name = "app" });
}

static void finish(struct bench *bench)
{
	emitter_free(&bench->emitter);
	profile_destroy(bench->profile);
}

static uint32_t function_of(struct bench *bench, unsigned number)
{
	char name[16];

	snprintf(name, sizeof(name), "f%u", number);
	return emit_function(&bench->emitter,
			     (struct function){ .image_id = bench->image, .name = name });
}

static uint32_t locate(struct bench *bench, uint32_t id, unsigned number)
{
	uint64_t function = function_of(bench, number);

	return emit_location(&bench->emitter, (struct location){ id, bench->image, number,
								 .functions = { &function, 1 } });
}

static void sample(struct bench *bench, uint32_t pid, uint32_t stack)
{
	struct task task = { .pid = pid, .tid = pid, .comm = "cc", .process_comm = "cc" };

	emit(&bench->emitter,
	     (struct event){ EVENT_SAMPLE, 1,
			     .sample = { emit_task(&bench->emitter, task), stack, 1, 0 } });
}

/* The samples of the rows with this label, and with this PID unless that is 0. */
static uint64_t self_of(const struct bench *bench, enum view view, const char *label, uint32_t pid)
{
	struct snapshot *snapshot = snapshot_build(
		bench->profile, &(struct query){ VIEW_BIT(view), .cumulative = true });
	uint64_t self = 0;

	vec_foreach(node, &snapshot->views[view].nodes)
		if (node->label && !strcmp(node->label, label) && (!pid || node->task->pid == pid))
			self += node->self;
	snapshot_free(snapshot);
	return self;
}

TEST(cold_processes_share_a_row_and_a_hot_one_gets_its_own)
{
	struct bench bench;

	start(&bench);

	uint32_t stack = emit_stack(&bench.emitter, 0, locate(&bench, 0, 1));
	for (uint32_t pid = 1; pid <= 100000; pid++)
		sample(&bench, pid, stack);
	for (int i = 0; i < 1000; i++)
		sample(&bench, 200000, stack);
	assert_in_range(bench.profile->catalog.tasks.count, small.tasks, small.tasks + 3);
	assert_in_range(self_of(&bench, VIEW_PROCESSES, "cc", 200000), 980, 1000);
	assert_int_equal(self_of(&bench, VIEW_PROCESSES, "cc", 0) +
				 self_of(&bench, VIEW_PROCESSES, "cc [other]", 0),
			 101000);
	finish(&bench);
}

TEST(programs_past_the_shared_rows_share_one_more)
{
	struct bench bench;
	uint32_t last = 0;
	char program[16];

	start(&bench);
	for (uint32_t pid = 1; pid <= 1000; pid++) {
		snprintf(program, sizeof(program), "p%u", pid);
		last = emit_task(
			&bench.emitter,
			(struct task){ .pid = pid, .comm = program, .process_comm = program });
	}
	assert_string_equal(bench.profile->catalog.tasks.items[last]->comm, OTHER_NAME);
	assert_in_range(bench.profile->catalog.tasks.count, small.tasks, small.tasks * 9 / 8 + 2);
	finish(&bench);
}

TEST(new_pairs_past_the_limit_go_to_the_thread_other)
{
	struct bench bench;

	start(&bench);
	for (unsigned number = 0; number < 30; number++) {
		uint32_t stack = emit_stack(&bench.emitter, 0, locate(&bench, 0, number));

		for (uint32_t pid = 1; pid <= 30; pid++)
			sample(&bench, pid, stack);
	}
	assert_int_equal(self_of(&bench, VIEW_THREADS, "cc", 0), small.pairs);
	assert_int_equal(self_of(&bench, VIEW_THREADS, OTHER_NAME, 0), 900 - small.pairs);
	assert_int_equal(self_of(&bench, VIEW_SYMBOLS, "f29", 0), 30);
	finish(&bench);
}

TEST(names_of_calling_threads_past_the_limit_are_other)
{
	static const char *const names[][2] = { { "a", "a" }, { "b", "b" },	   { "c", "c" },
						{ "d", "d" }, { "e", OTHER_NAME }, { "a", "a" } };
	struct bench bench;

	start(&bench);
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		struct function_hit hit = { function_of(&bench, 1), function_of(&bench, 2),
					    .comm = names[i][0], .context = "" };

		emit(&bench.emitter, (struct event){ EVENT_FUNCTION_HIT, 1, .function_hit = hit });
		assert_string_equal(vec_last(&bench.profile->counts.recent_hits)->hit.comm,
				    names[i][1]);
	}
	finish(&bench);
}

static uint32_t stack_of_digits(struct bench *bench, unsigned number)
{
	uint32_t stack = 0;

	for (unsigned place = 10000; place; place /= 10)
		stack = emit_stack(&bench->emitter, stack, 1 + number / place % 10);
	return stack;
}

TEST(cold_stacks_lose_their_callers_but_no_sample)
{
	struct bench bench;
	uint32_t hot = 0;

	start(&bench);
	for (unsigned digit = 0; digit < 10; digit++)
		locate(&bench, 0, digit);
	for (unsigned number = 0; number < 1000; number++)
		sample(&bench, 1, stack_of_digits(&bench, number));
	for (int i = 0; i < 10000; i++)
		hot = stack_of_digits(&bench, 98765);
	assert_int_equal(bench.profile->catalog.stacks.items[hot].depth, 5);
	assert_false(bench.profile->catalog.stacks.items[hot].flags & STACK_TRUNCATED);

	for (unsigned number = 1000; number < 100000; number++)
		sample(&bench, number % 60, stack_of_digits(&bench, number));
	assert_in_range(bench.profile->catalog.stacks.count, small.stacks, 2 * small.stacks + 20);
	assert_in_range(bench.profile->counts.total.counters[COUNTER_SAMPLE_WEIGHT].count, 1,
			small.pairs + bench.profile->catalog.stacks.count);
	assert_int_equal(self_of(&bench, VIEW_SYMBOLS, "f7", 0), 10000);
	assert_true(bench.profile->catalog.stacks.items[stack_of_digits(&bench, 55555)].flags &
		    STACK_TRUNCATED);
	finish(&bench);
}

TEST(code_past_the_limit_is_other_and_cannot_be_renamed)
{
	struct bench bench;
	uint32_t location = 0;

	start(&bench);
	for (unsigned number = 0; number < 1000; number++)
		sample(&bench, 1,
		       emit_stack(&bench.emitter, 0, location = locate(&bench, 0, number)));
	locate(&bench, location, 1);
	assert_int_equal(self_of(&bench, VIEW_SYMBOLS, "f1", 0), 1);
	assert_int_equal(self_of(&bench, VIEW_SYMBOLS, OTHER_NAME, 0), 1000 - small.locations);
	assert_in_range(bench.profile->catalog.functions.count, 1, small.functions + 3);
	finish(&bench);
}

TEST(call_paths_past_the_limit_are_other_below_their_parent)
{
	struct bench bench;
	uint32_t last = 0;

	start(&bench);
	for (unsigned number = 0; number < 2500; number++)
		last = emit_call_path(
			&bench.emitter,
			emit_call_path(&bench.emitter, 0, function_of(&bench, number / 50)),
			function_of(&bench, number % 50));
	assert_in_range(bench.profile->catalog.paths.count, small.paths, 2 * small.paths);
	assert_string_equal(bench.profile->catalog.paths.items[last].function->name, OTHER_NAME);
	assert_int_equal(bench.profile->catalog.paths.items[last].depth, 2);
	finish(&bench);
}

static bool accept(UNUSED void *context, UNUSED const struct event *event)
{
	return true;
}

TEST(a_file_is_refused_at_the_first_thing_too_many)
{
	static const struct {
		enum event_kind kind;
		uint32_t most;
		const char *word;
	} cases[] = { { EVENT_STACK, 64, "stacks" },
		      { EVENT_CALL_PATH, 64, "call paths" },
		      { EVENT_LOCATION, 64, "addresses" },
		      { EVENT_SAMPLE, 1024, "by thread" } };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct input input = { 0 };
		struct import_gauge gauge = { &input, small, .handle = accept };
		struct event event = { cases[i].kind, .location.id = 1 };

		while (import_gauge_pass(&gauge, &event))
			event.location.id++;
		assert_int_equal(event.location.id, cases[i].most + 1);
		assert_non_null(strstr(input.problem, cases[i].word));
		import_gauge_free(&gauge);
	}
}

static void expect_refusal(struct event event, uint64_t name_bytes, unsigned most, const char *word)
{
	struct input input = { 0 };
	struct import_gauge gauge = { &input, small, accept, .name_bytes = name_bytes };
	unsigned passed = 0;

	while (import_gauge_pass(&gauge, &event))
		passed++;
	assert_int_equal(passed, most);
	assert_non_null(strstr(input.problem, word));
	import_gauge_free(&gauge);
}

TEST(a_file_is_refused_for_its_images_threads_probes_names_or_sum)
{
	const struct event image = {
		EVENT_IMAGE, .image = { .name = "ab", .path = "", .build_id = "", .language = "" }
	};

	expect_refusal(image, 0, 8, "images");
	expect_refusal(image, (512 << 20) - 6, 3, "bytes of names");
	expect_refusal(
		(struct event){
			EVENT_TASK,
			.task = { .comm = "", .process_comm = "", .cgroup = "", .command = "" } },
		0, 64, "threads");
	expect_refusal((struct event){ EVENT_PROBE, .probe.id = 65537 }, 0, 0, "probes");
	expect_refusal((struct event){ EVENT_SAMPLE, .sample.weight = UINT64_C(1) << 62 }, 0, 3,
		       "more than 2^64");
}

TEST(ticks_that_wrap_round_are_not_taken_for_a_reset)
{
	/* Two buckets at each reading, and then the ticks so far. */
	static const uint64_t readings[][3] = { { UINT32_MAX - 9, 1000,
						  UINT64_C(990) + UINT32_MAX + 1 },
						{ 5, 1001, UINT64_C(1006) + UINT32_MAX + 1 },
						{ 6, 2, UINT64_C(1014) + UINT32_MAX + 1 } };
	struct proc_profile_file files[ARRAY_SIZE(readings)] = { 0 };
	struct kernel_map map = { 0 };
	struct bench bench;

	start(&bench);
	kernel_map_add(&map, 0x1000, 'T', "_stext");

	struct proc_profile_decoder *decoder = proc_profile_decoder_create(&bench.emitter, &map);
	for (size_t i = 0; i < ARRAY_SIZE(readings); i++) {
		files[i] = (struct proc_profile_file){ .step = 4, .bucket_count = 3 };
		for (uint32_t bucket = 0; bucket < 2; bucket++)
			vec_push(&files[i].buckets, { bucket, (uint32_t)readings[i][bucket] });
		proc_profile_decoder_emit(decoder, 1, i ? &files[i - 1] : NULL, &files[i]);
		assert_int_equal(bench.profile->counts.total.samples, readings[i][2]);
	}
	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		vec_free(&files[i].buckets);
	proc_profile_decoder_destroy(decoder);
	kernel_map_free(&map);
	finish(&bench);
}

TEST(an_endless_file_of_the_kernel_is_not_opened)
{
	int fd = file_open_regular(AT_FDCWD, "/proc/self/exe");

	assert_true(fd >= 0);
	file_close(&fd);
	assert_int_equal(file_open_regular(AT_FDCWD, "/proc/self/pagemap"), -1);
}
