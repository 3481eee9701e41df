/* What holds for any profile, checked on random ones. The seeds are fixed. */
#include "base/clock.h"
#include "format/import/importers.h"
#include "format/recording/event_codec.h"
#include "format/recording/recording.h"
#include "model/profile.h"
#include "model/snapshot.h"
#include "model/trace_totals.h"
#include "unit.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
	SEEDS = 60,
	FUNCTIONS = 12,
	LOCATIONS = 30
};

static uint32_t below(uint64_t *state, uint32_t limit)
{
	return (uint32_t)((*state = hash_mix(*state, 1)) % limit);
}

static void make_code(struct emitter *emitter, uint64_t *state)
{
	char name[8];

	emit_image(emitter, (struct image){ .name = "app" });
	emit_image(emitter, (struct image){ .kind = IMAGE_KERNEL, .name = "[kernel]" });
	for (uint32_t i = 0; i < 2 * FUNCTIONS; i++) {
		snprintf(name, sizeof(name), "f%u", i);
		emit_function(emitter,
			      (struct function){ .image_id = 1 + i % 2,
						 .flags = i < FUNCTIONS ? 0 : FUNCTION_INLINED,
						 .name = name });
	}
	for (uint32_t i = 0; i < LOCATIONS; i++) {
		uint64_t functions[] = { 1 + i % FUNCTIONS,
					 1 + FUNCTIONS + below(state, FUNCTIONS) };

		emit_location(emitter,
			      (struct location){ 0, 1 + i % 2, i,
						 .functions = { functions, 1 + below(state, 2) } });
	}
}

static const char *name_thread(UNUSED void *context, UNUSED uint32_t tid)
{
	return "traced";
}

static void add_record(struct call_builder *builder, enum trace_kind kind, uint64_t time,
		       uint32_t depth, uint32_t function, uint64_t duration)
{
	call_builder_add(builder,
			 &(struct trace_record){ kind, time, .tid = 1, .depth = (int32_t)depth,
						 .function = function, .duration = duration });
}

static void make_call(struct call_builder *builder, uint64_t *state, uint64_t time)
{
	uint32_t functions[6], depth = 0;
	uint64_t starts[6];

	do {
		time += 1 + below(state, 5000);
		if (!depth || (depth < ARRAY_SIZE(starts) && below(state, 5) < 2)) {
			functions[depth] = 1 + below(state, 4);
			starts[depth] = time;
			add_record(builder, TRACE_ENTRY, time, depth, functions[depth], 0);
			depth++;
		} else {
			depth--;
			add_record(builder, TRACE_EXIT, time, depth, functions[depth],
				   time - starts[depth]);
		}
	} while (depth);
}

static void total_call(void *totals, const struct traced_call *call)
{
	trace_totals_add_call(totals, call, true, &(struct map){ 0 });
}

/* Returns how many samples it has made. Odd seeds fold most of them, and weigh them unevenly. */
static uint64_t make_profile(uint64_t seed, struct profile *profile, event_handler *handle,
			     void *context)
{
	struct emitter emitter = { .handle = handle, .context = context };
	struct trace_totals totals = { .emitter = &emitter,
				       .origin = &(uint64_t){ 0 },
				       .thread_name = name_thread };
	struct call_builder builder = { total_call, &totals, .any_root = true };
	uint64_t state = seed, count = 1 + below(&state, 1500);

	if (seed % 2)
		emitter_limit(&emitter, (struct limits){ 99, 99, 99, 200, 8, 20, 300, 4 },
			      &profile->counts.total.counters[COUNTER_SAMPLE_WEIGHT]);
	make_code(&emitter, &state);
	for (uint64_t i = 1; i <= count; i++) {
		uint32_t stack = below(&state, 9) ? 0 : emit_truncated_root(&emitter),
			 tid = 1 + below(&state, 20);
		uint32_t task = emit_task(&emitter, (struct task){ .pid = 1 + tid / 3,
								   .tid = tid,
								   .comm = tid % 2 ? "odd" : "even",
								   .process_comm = "app" });
		uint64_t time = i * 5 * MILLISECOND;

		for (uint32_t depth = 1 + below(&state, 9); depth--;)
			stack = emit_stack(&emitter, stack,
					   1 + below(&state, 1 + below(&state, LOCATIONS)));
		emit(&emitter,
		     (struct event){ EVENT_SAMPLE, time,
				     .sample = { task, stack,
						 seed % 2 ? 1 + below(&state, 999) : 1000, 0 } });
		if (i % 10 == 1)
			make_call(&builder, &state, time);
		if (i % 200 == 0 || i == count) {
			trace_totals_flush(&totals, time, seed % 3 ? 1 : 3.7);
			emit(&emitter, (struct event){ EVENT_TICK, .time = time });
		}
	}
	call_builder_drop_open(&builder);
	trace_totals_clear(&totals);
	emitter_free(&emitter);
	return count;
}

static struct snapshot *look_at(const struct profile *profile, uint64_t seed)
{
	return snapshot_build(profile,
			      &(struct query){ VIEW_BIT(VIEW_COUNT) - 1, .cumulative = seed % 4 < 2,
					       .focus = 1, .inverted = seed % 5 == 0 });
}

TEST(children_never_exceed_their_parent)
{
	static const enum view trees[] = { VIEW_STACKS, VIEW_RELATIVES, VIEW_GRAPH, VIEW_SLOWEST };

	for (uint64_t seed = 0; seed < SEEDS; seed++) {
		struct profile *profile = profile_create();

		make_profile(seed, profile, profile_apply, profile);

		struct snapshot *snapshot = look_at(profile, seed);
		assert_false(tree_is_empty(&snapshot->views[VIEW_GRAPH]));
		for (size_t i = 0; i < ARRAY_SIZE(trees); i++) {
			const struct tree *tree = &snapshot->views[trees[i]];

			for (uint32_t row = 1; row < tree->nodes.count; row++) {
				uint64_t children = 0;

				tree_foreach_child(child, tree, row)
					children += tree_at(tree, child)->total;
				assert_in_range(children, 0, tree_at(tree, row)->total);
				assert_in_range(tree_at(tree, row)->self, 0,
						tree_at(tree, row)->total);
			}
		}
		snapshot_free(snapshot);
		profile_destroy(profile);
	}
}

TEST(totals_are_the_same_in_every_view)
{
	for (uint64_t seed = 0; seed < SEEDS; seed++) {
		struct profile *profile = profile_create();
		uint64_t made = make_profile(seed, profile, profile_apply, profile);
		struct snapshot *snapshot = look_at(profile, seed);

		assert_int_equal(snapshot_count(snapshot, snapshot->samples), made);
		made = snapshot->samples;
		for (enum view view = VIEW_SYMBOLS; view <= VIEW_STACKS; view++) {
			uint64_t sum = 0;

			if (view == VIEW_WAITS)
				continue;
			vec_foreach(node, &snapshot->views[view].nodes) {
				sum += node->self;
				assert_in_range(node->total, node->self, made);
			}
			assert_int_equal(sum, made);
		}
		snapshot_free(snapshot);
		profile_destroy(profile);
	}
}

struct transcript {
	struct profile *profile;
	struct recording_writer *writer;
	struct event_codec codec;
	byte_vec bytes;
};

static bool transcribe(void *context, const struct event *event)
{
	struct transcript *transcript = context;

	event_encode(&transcript->codec, event, &transcript->bytes);
	if (transcript->writer)
		recording_write(transcript->writer, event);
	if (transcript->writer && event->kind == EVENT_TICK)
		recording_flush(transcript->writer);
	return profile_apply(transcript->profile, event);
}

static void assert_same_views(const struct profile *a, const struct profile *b, uint64_t seed)
{
	struct snapshot *left = look_at(a, seed), *right = look_at(b, seed);

	for (enum view view = 0; view < VIEW_COUNT; view++) {
		assert_int_equal(left->views[view].nodes.count, right->views[view].nodes.count);
		for (uint32_t row = 1; row < left->views[view].nodes.count; row++) {
			const struct tree_node *one = tree_at(&left->views[view], row),
					       *other = tree_at(&right->views[view], row);

			assert_string_equal(one->label, other->label);
			assert_true(one->parent == other->parent && one->self == other->self &&
				    one->total == other->total && one->calls == other->calls);
		}
	}
	snapshot_free(left);
	snapshot_free(right);
}

TEST(a_recording_reads_back_as_it_was_written)
{
	for (uint64_t seed = 0; seed < SEEDS; seed++) {
		int fd = memfd_create("recording", MFD_CLOEXEC);
		struct transcript written = { profile_create(),
					      .writer = recording_writer_create(fd, false) },
				  replayed = { .profile = profile_create() };
		char *path = xasprintf("/proc/self/fd/%d", fd);
		struct import import;
		struct error error;

		make_profile(seed, written.profile, transcribe, &written);
		assert_int_equal(recording_finish(written.writer, -1), 0);
		assert_true(import_open(&import, path, &error));
		assert_true(import_run(&import, transcribe, &replayed, &error));
		assert_int_equal(import.notes.count, 0);
		assert_int_equal(replayed.bytes.count, written.bytes.count);
		assert_memory_equal(replayed.bytes.items, written.bytes.items, written.bytes.count);
		assert_same_views(written.profile, replayed.profile, seed);
		import_close(&import);
		close(fd);
		free(path);
		vec_free(&written.bytes);
		vec_free(&replayed.bytes);
		profile_destroy(written.profile);
		profile_destroy(replayed.profile);
	}
}
