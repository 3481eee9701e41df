/* An invented hour, in which each second has a process and stacks of its own. */
#include "base/file.h"
#include "engine/recorder/excerpt.h"
#include "engine/recorder/recorder.h"
#include "format/import/importers.h"
#include "model/pruner.h"
#include "unit.h"

#include <sys/mman.h>

enum {
	LOCATIONS = 10,
	DEPTH = 8,
	STACKS_A_SECOND = 40,
	KEPT_SECONDS = 60,
	SECONDS = 3600,
	BLOCK_SIZE = 100,
	BLOCK_LIFETIME = 100,
};

struct hour {
	struct session session;
	struct recorder_settings settings;
	struct history *history;
	struct recorder *recorder;
	struct pruner pruner;
	size_t most_stacks, most_tasks;
};

static bool apply(void *context, const struct event *event)
{
	struct hour *hour = context;

	if (event->kind != EVENT_SAMPLE)
		assert_true(profile_apply(hour->session.profile, event));
	pruner_note(&hour->pruner, event);
	history_add(hour->history, event);
	return true;
}

static void ignore(UNUSED enum message_level level, UNUSED const char *text)
{
}

static void start(struct hour *hour, size_t cap)
{
	static const struct session_config config;
	struct emitter *emitter = &hour->session.emitter;
	struct profile *profile = profile_create();
	struct error error;

	*hour = (struct hour){ .settings.keep = KEPT_SECONDS * SECOND,
			       .history = history_create(profile, NEVER, cap),
			       .pruner.limits = LIVE_LIMITS };
	session_init(&hour->session, &config, profile, apply, hour);
	emitter_limit(emitter, LIVE_LIMITS, &profile->counts.total.counters[COUNTER_SAMPLE_WEIGHT]);
	hour->recorder =
		recorder_create(&hour->settings, &hour->session, hour->history, ignore, &error);

	uint32_t image = emit_image(emitter, (struct image){ .name = "app" });
	for (uint64_t address = 1; address <= LOCATIONS; address++) {
		uint64_t function = emit_function(
			emitter, (struct function){ .image_id = image, .address = address });

		emit_location(emitter, (struct location){ 0, image, address,
							  .functions = { &function, 1 } });
	}
}

/* The digits of the number are its frames. */
static uint32_t stack_of(struct emitter *emitter, uint64_t number)
{
	uint32_t stack = 0;

	for (int depth = 0; depth < DEPTH; depth++, number /= LOCATIONS)
		stack = emit_stack(emitter, stack, 1 + (uint32_t)(number % LOCATIONS));
	return stack;
}

static uint64_t number_of(const struct catalog *catalog, uint32_t stack)
{
	uint64_t number = 0;

	for (; stack; stack = catalog->stacks.items[stack].parent)
		number = LOCATIONS * number + catalog_frame(catalog, stack)->address - 1;
	return number;
}

static void emit_samples(struct emitter *emitter, uint32_t second)
{
	for (uint32_t i = 0; i < STACKS_A_SECOND; i++)
		emit(emitter,
		     (struct event){ EVENT_SAMPLE, second * SECOND - i,
				     .sample = { emit_task(emitter, (struct task){ .pid = second }),
						 stack_of(emitter, second * STACKS_A_SECOND + i),
						 1 } });
}

static void emit_block(struct emitter *emitter, uint64_t time, uint32_t owner, uint64_t change)
{
	emit(emitter,
	     (struct event){ EVENT_HOLDING, time,
			     .holding = { emit_task(emitter, (struct task){ .pid = owner }),
					  stack_of(emitter, (uint64_t)owner * STACKS_A_SECOND),
					  change * BLOCK_SIZE, change } });
}

static void emit_blocks(struct emitter *emitter, uint32_t second)
{
	emit_block(emitter, second * SECOND, second, 1);
	if (second > BLOCK_LIFETIME)
		emit_block(emitter, second * SECOND, second - BLOCK_LIFETIME, UINT64_MAX);
}

static void run(struct hour *hour, void (*emit_second)(struct emitter *emitter, uint32_t second))
{
	struct profile *profile = hour->session.profile;
	struct renumbering renumbering;

	for (uint32_t second = 1; second <= SECONDS; second++) {
		emit_second(&hour->session.emitter, second);
		emit(&hour->session.emitter, (struct event){ EVENT_TICK, .time = second * SECOND });
		recorder_tick(hour->recorder);
		hour->most_stacks = MAX(hour->most_stacks, profile->catalog.stacks.count);
		hour->most_tasks = MAX(hour->most_tasks, profile->catalog.tasks.count);
		if (!pruner_is_due_to_forget(&hour->pruner, profile))
			continue;
		pruner_start_to_forget(&hour->pruner, &renumbering, profile, &hour->session.emitter,
				       history_edge_before(hour->history, 0));
		history_renumber(hour->history, &renumbering);
		pruner_end(&hour->pruner, &renumbering);
	}
}

/* Ends the hour, and reads the file of its last minute. `*first` is the second before that file. */
static struct profile *finish(struct hour *hour, uint64_t *first)
{
	struct excerpt excerpt = {
		hour->session.profile,
		hour->history,
		&(unexplained_vec){ 0 },
		history_edge_before(hour->history, (SECONDS - KEPT_SECONDS) * SECOND),
		SECONDS * SECOND,
		.trigger = { "exit", "", .time = SECONDS * SECOND }
	};
	byte_vec bytes = excerpt_encode(&excerpt);
	int fd = memfd_create("excerpt", MFD_CLOEXEC);
	char *path = xasprintf("/proc/self/fd/%d", fd);
	struct profile *read = profile_create();
	struct import import;
	struct error error;

	assert_true(file_write_all(fd, bytes.items, bytes.count));
	assert_true(import_open(&import, path, &error));
	assert_true(import_run(&import, profile_apply, read, &error));
	assert_int_equal(import.notes.count, 0);
	assert_int_equal(read->trigger.time, read->counts.now);
	*first = excerpt.from / SECOND;
	assert_int_equal(read->counts.now, (SECONDS - *first) * SECOND);

	import_close(&import);
	file_close(&fd);
	free(path);
	vec_free(&bytes);
	recorder_destroy(hour->recorder);
	pruner_free(&hour->pruner);
	history_destroy(hour->history);
	session_free(&hour->session);
	profile_destroy(hour->session.profile);
	return read;
}

/* Each second after `first` has so many stacks of its own, each of that weight, and no other has.
 */
static void assert_seconds(const struct profile *read, uint64_t first, size_t stacks,
			   uint64_t weight)
{
	size_t found = 0;

	map_foreach(entry, &read->counts.total.counters[COUNTER_SAMPLE_WEIGHT]) {
		uint32_t pid = read->catalog.tasks.items[pair_high(entry->key)]->pid;

		assert_int_equal(entry->value, pid > first ? weight : 0);
		assert_int_equal(number_of(&read->catalog, pair_low(entry->key)) / STACKS_A_SECOND,
				 pid);
		found += pid > first;
	}
	assert_int_equal(found, (SECONDS - first) * stacks);
}

TEST(a_recorder_forgets_all_but_its_last_minute_and_keeps_that_exactly)
{
	struct hour hour;
	uint64_t first;

	start(&hour, HISTORY_CAP);
	run(&hour, emit_samples);
	assert_in_range(hour.most_stacks, 1, 3 * KEPT_SECONDS * STACKS_A_SECOND * DEPTH);
	assert_in_range(hour.most_tasks, 1, 3 * KEPT_SECONDS);
	assert_int_equal(hour.session.profile->log.count, 0);

	struct profile *read = finish(&hour, &first);
	assert_int_equal(first, SECONDS - KEPT_SECONDS);
	assert_seconds(read, first, STACKS_A_SECOND, 1);
	profile_destroy(read);
}

TEST(a_recorder_whose_history_is_full_says_so_once_and_loses_no_count)
{
	struct hour hour;
	uint64_t first;

	start(&hour, 16384);
	run(&hour, emit_samples);

	struct profile *read = finish(&hour, &first);
	assert_in_range(first, SECONDS - 2 * KEPT_SECONDS, SECONDS - KEPT_SECONDS);
	assert_seconds(read, first, STACKS_A_SECOND, 1);
	assert_int_equal(read->log.count, 1);
	assert_non_null(strstr(read->log.items[0].text, "some are stored as sums"));
	profile_destroy(read);
}

TEST(a_recorder_keeps_old_blocks_until_they_are_freed_and_then_forgets_their_stacks)
{
	struct hour hour;
	uint64_t first;

	start(&hour, HISTORY_CAP);
	run(&hour, emit_blocks);
	assert_in_range(hour.most_tasks, 1, SECONDS / 6);

	struct profile *read = finish(&hour, &first);
	assert_seconds(read, SECONDS - BLOCK_LIFETIME, 1, BLOCK_SIZE);
	profile_destroy(read);
}
