#include "engine/loop.h"

#include "base/descriptors.h"

#include <errno.h>
#include <malloc.h>
#include <unistd.h>

/* The first frames come early, and then ever further apart. */
#define FIRST_FRAME (40 * MILLISECOND)
/* How long news may wait for a frame, when no key is waiting for it too. */
#define NEWS_DELAY (100 * MILLISECOND)
#define FIRST_TRIM SECOND /* the first files have been loaded by then */
#define TRIM_INTERVAL (30 * SECOND)
enum {
	LONGEST_OUTPUT_LINE = 1000
};

/* A recorder shows no totals, and keeps none. What is held is a state, and so cannot be dropped. */
static bool is_only_for_history(const struct engine *engine, enum event_kind kind)
{
	return engine->config->recorder.keep && event_counts(kind) && kind != EVENT_TICK &&
	       kind != EVENT_HOLDING;
}

bool loop_handle_event(void *context, const struct event *event)
{
	struct engine *engine = context;
	const struct engine_config *config = engine->config;

	if (event->kind == EVENT_STATUS || event->kind == EVENT_MESSAGE ||
	    event->kind == EVENT_PROBE)
		engine_want_frame(engine, event->kind == EVENT_MESSAGE &&
							  (event->message.level == MESSAGE_OUTPUT ||
							   event->message.level == MESSAGE_DEBUG)
						  ? SECOND
						  : NEWS_DELAY);
	if (!engine->live && event_counts(event->kind))
		engine_want_frame(engine, NEWS_DELAY);
	if (event->kind == EVENT_MESSAGE && strstr(event->message.text, OUT_OF_DESCRIPTORS))
		engine->has_told_of_shortage = true;
	if (config->recording)
		recording_write(config->recording, event);
	if (config->tell && event->kind == EVENT_MESSAGE && engine->has_started)
		config->tell(event->message.level, event->message.text);
	if (!is_only_for_history(engine, event->kind) &&
	    !profile_apply(engine->session.profile, event))
		return false;
	if (engine->recorder)
		recorder_note(engine->recorder, event);
	if (engine->live && !engine->session.pins_ids)
		pruner_note(&engine->pruner, event);
	if (engine->history)
		history_add(engine->history, event);
	return true;
}

static void read_command_output(struct engine *engine)
{
	char bytes[4096];
	ssize_t got = read(engine->command_output, bytes, sizeof(bytes));

	if (!got || (got < 0 && errno != EAGAIN)) {
		engine->command_output = -1;
		bytes[0] = '\n';
		got = engine->output_line.count > 0;
	}
	for (ssize_t i = 0; i < got; i++) {
		bool ends_line = bytes[i] == '\n' || bytes[i] == '\r';

		if (!ends_line)
			vec_push(&engine->output_line,
				 bytes[i] == '\t' || !bytes[i] ? ' ' : bytes[i]);
		if (engine->output_line.count &&
		    (ends_line || engine->output_line.count == LONGEST_OUTPUT_LINE)) {
			session_say(&engine->session, MESSAGE_OUTPUT, "%.*s",
				    (int)engine->output_line.count, engine->output_line.items);
			engine->output_line.count = 0;
		}
	}
}

/* Ticks fall on whole seconds, so that the window and the recording move on whatever the refresh
 * interval. */
static void schedule_tick(struct engine *engine, uint64_t time)
{
	engine->next_tick = MIN(time - time % SECOND + SECOND, engine->next_refresh);
	if (engine->config->session.has_screen && time < SECOND / 2)
		engine->next_tick = MIN(engine->next_tick, time + MAX(time, FIRST_FRAME));
}

/* Keeps a long session's memory level. All who hold ids of stacks or tasks are named here. */
static void prune(struct engine *engine)
{
	struct session *session = &engine->session;
	const struct catalog *catalog = &session->profile->catalog;
	size_t stacks = catalog->stacks.count, tasks = catalog->tasks.count;
	struct renumbering renumbering;

	if (engine->recorder)
		pruner_start_to_forget(&engine->pruner, &renumbering, session->profile,
				       &session->emitter, history_edge_before(engine->history, 0));
	else
		pruner_start(&engine->pruner, &renumbering, session->profile, &session->emitter);
	if (engine->history)
		history_renumber(engine->history, &renumbering);
	resolver_renumber(&session->resolver, &renumbering);
	stack_counts_renumber(session->counts, &renumbering);
	pruner_end(&engine->pruner, &renumbering);
	if (!engine->recorder && !session->profile->counts.has_holdings)
		session_say(session, MESSAGE_DEBUG,
			    "what was seldom seen is now in " OTHER_NAME
			    ": %zu stacks are left of %zu, and %zu threads of %zu",
			    catalog->stacks.count - 1, stacks - 1, catalog->tasks.count - 1,
			    tasks - 1);
}

void loop_tell_of_shortage(struct engine *engine)
{
	struct error cause;

	if (engine->has_told_of_shortage || descriptors_sufficed(0, &cause))
		return;
	session_say(&engine->session, MESSAGE_PROBLEM, "names, stacks or counts may be missing: %s",
		    cause.message);
	engine->has_told_of_shortage = true;
}

static bool is_time_to_prune(const struct engine *engine)
{
	const struct profile *profile = engine->session.profile;

	return !engine->session.pins_ids &&
	       (engine->recorder
			? pruner_is_due_to_forget(&engine->pruner, profile)
			: pruner_is_due(&engine->pruner, profile, engine->query.cumulative));
}

static void tick(struct engine *engine, uint64_t now)
{
	const struct engine_config *config = engine->config;
	/* After a stall, the ticks that were missed are not made up. */
	uint64_t time = now - engine->next_tick < SECOND ? engine->next_tick : now;

	live_tick(engine->live, time);
	loop_tell_of_shortage(engine);
	if (engine->recorder)
		recorder_tick(engine->recorder);
	if (is_time_to_prune(engine))
		prune(engine);
	/* Else each thread's heap stays as large as its largest burst. */
	if (engine->live->last_tick >= MAX(engine->next_trim, FIRST_TRIM)) {
		malloc_trim(0);
		engine->next_trim = engine->live->last_tick + TRIM_INTERVAL;
	}
	if (config->recording)
		engine->recording_failure = recording_flush(config->recording);
	if (time >= engine->next_refresh || time < SECOND || engine->recording_failure)
		engine_want_frame(engine, 0);
	if (time >= engine->next_refresh) {
		engine->refreshes++;
		engine->next_refresh =
			MAX(engine->next_refresh + config->refresh_interval, time + 1);
	}
	engine->last_tick = time;
	schedule_tick(engine, time);
}

/* Returns by when it must be called again. */
static uint64_t update_sources(struct engine *engine)
{
	uint64_t now = session_now(&engine->session);

	if (now >= engine->next_tick)
		tick(engine, now);
	if (engine->recorder) {
		recorder_update(engine->recorder);
		engine->next_tick = MIN(engine->next_tick,
					recorder_next_end(engine->recorder, engine->last_tick));
	}

	uint64_t deadline = live_update(engine->live);
	engine_improve_completion(engine);
	return MIN(deadline, engine->session.emitter.origin + engine->next_tick);
}

static uint64_t update_alone(struct engine *engine)
{
	uint64_t now = session_now(&engine->session);

	if (now >= engine->next_tick) {
		engine->alone.ops->flush(engine->alone.self, now);
		engine->next_tick = now - now % SECOND + SECOND;
	}
	return engine->session.emitter.origin + engine->next_tick;
}

static void *run_model(void *argument)
{
	struct engine *engine = argument;

	while (!engine->is_stopping) {
		uint64_t deadline = engine->live	? update_sources(engine)
				    : engine->alone.ops ? update_alone(engine)
							: NEVER;

		if (engine->annotation.has_changed ||
		    session_now(&engine->session) >= engine->next_frame)
			engine_publish_view(engine);
		if (engine->next_frame != NEVER)
			deadline =
				MIN(deadline, engine->session.emitter.origin + engine->next_frame);

		if (jobs_serve(&engine->session.jobs, deadline, engine->command_output))
			read_command_output(engine);
	}
	return NULL;
}

void loop_start(struct engine *engine)
{
	engine->has_started = true;
	engine->next_refresh = engine->config->refresh_interval;
	if (engine->live)
		schedule_tick(engine, 0);
	engine->thread = thread_start("model", run_model, engine);
}
