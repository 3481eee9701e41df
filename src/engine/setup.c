#include "engine/setup.h"

#include "base/file.h"
#include "engine/loop.h"

#define LIVE_HISTORY (600 * SECOND)

static struct engine *engine_create(const struct engine_config *config, struct profile *profile)
{
	struct engine *engine = NEW(struct engine);

	engine->config = config;
	session_init(&engine->session, &config->session, profile, loop_handle_event, engine);
	pthread_mutex_init(&engine->lock, NULL);
	engine->query = config->query;
	engine->pruner.limits = LIVE_LIMITS;
	engine->command_output = config->command_output;
	engine->view_signal = file_create_signal();
	return engine;
}

static struct engine *engine_create_empty(const struct engine_config *config)
{
	struct engine *engine = engine_create(config, profile_create());

	if (config->session.has_screen)
		engine->history =
			history_create(engine->session.profile, LIVE_HISTORY, HISTORY_CAP);
	else if (config->recorder.keep)
		engine->history = history_create(engine->session.profile, NEVER, HISTORY_CAP);
	return engine;
}

/* Without a screen there is no pane to say why in, and no key to try something else with. */
static bool check_some_source_works(const struct profile *profile, struct error *error)
{
	static const enum source sources[] = { SOURCE_SAMPLING, SOURCE_TRACING, SOURCE_PROBES };

	error_format(error, false,
		     "there is nothing to watch, since sampling is off; add --graph, --functions "
		     "or --probe");
	for (size_t i = 0; i < ARRAY_SIZE(sources); i++) {
		const struct status *status = &profile->statuses[sources[i]];

		if (status->state == STATE_FAILED)
			error_format(error, false, "%s", status->problem);
		else if (status->state != STATE_OFF)
			return true;
	}
	return false;
}

struct engine *engine_start(const struct engine_config *config, struct error *error)
{
	struct engine *engine = engine_create_empty(config);

	engine->live = NEW(struct live);
	/* In a recording an id has one meaning. */
	engine->session.pins_ids = config->recording;
	live_start(engine->live, &engine->session, config->requests.items, config->requests.count);
	/* A recording has to hold them; a screen can wait until they are looked at. */
	engine->session.resolver.wants_inlines |=
		config->recording || config->query.views & VIEW_BIT(VIEW_STACKS);
	*error = engine->session.rejection;
	if (error->bad_request ||
	    (!config->session.has_screen &&
	     !check_some_source_works(engine->session.profile, error)) ||
	    (config->recorder.keep &&
	     !(engine->recorder = recorder_create(&config->recorder, &engine->session,
						  engine->history, config->tell, error)))) {
		live_stop(engine->live, false, -1);
		engine_destroy(engine);
		return NULL;
	}
	/* Held back until now, so that a failure to start is a single line. */
	vec_foreach(line, &engine->session.profile->log)
		if (config->tell)
			config->tell(line->level, line->text);
	loop_start(engine);
	return engine;
}

struct engine *engine_open(const struct engine_config *config, struct profile *profile,
			   struct history *history)
{
	struct engine *engine = engine_create(config, profile);

	engine->history = history;
	engine->session.emitter.origin = clock_now();
	loop_start(engine);
	return engine;
}

struct engine *engine_follow(const struct engine_config *config, struct import *import)
{
	struct engine *engine = engine_create(config, profile_create());

	engine->history = history_create(engine->session.profile, NEVER, HISTORY_CAP);
	engine->session.emitter.origin = clock_now();
	engine->stream =
		stream_start(&engine->session.jobs.mailbox, &engine->session.emitter, import);
	loop_start(engine);
	return engine;
}

struct engine *engine_watch_alone(const struct engine_config *config, const struct source_ops *ops,
				  struct error *error)
{
	struct engine *engine = engine_create_empty(config);

	engine->alone = (struct source_instance){ ops, ops->create(&engine->session) };
	if (!engine->alone.self) {
		*error = engine->session.rejection;
		engine_destroy(engine);
		return NULL;
	}
	loop_start(engine);
	return engine;
}

/* A model that is far behind would keep tracing on while it counted what nobody will look at. */
static void join_model(struct engine *engine, bool may_hurry)
{
	struct timespec deadline;

	clock_gettime(CLOCK_REALTIME, &deadline);
	deadline.tv_sec++;
	if (!pthread_timedjoin_np(engine->thread, NULL, &deadline))
		return;
	if (may_hurry)
		record_reader_hurry(engine->live->watch.reader);
	pthread_join(engine->thread, NULL);
}

void engine_stop(struct engine *engine, bool wait_for_names, int interrupt)
{
	/* From the join on, the caller is the model thread. */
	engine_ask_to_stop(engine);
	join_model(engine, engine->live && !wait_for_names && !engine->config->recording);
	if (engine->live) {
		live_stop(engine->live, wait_for_names, interrupt);
		loop_tell_of_shortage(engine);
	}
	if (engine->recorder && wait_for_names)
		recorder_finish(engine->recorder, interrupt);
	stream_destroy(engine->stream);
	engine->stream = NULL;
	/* A file that is being saved is finished. */
	jobs_drain(&engine->session.jobs);
	engine_publish_view(engine);
}

const char *engine_leftovers(const struct engine *engine)
{
	return engine->session.leftovers.message[0] ? engine->session.leftovers.message : NULL;
}

void engine_destroy(struct engine *engine)
{
	if (jobs_must_stay(&engine->session.jobs))
		return;
	engine_view_free(engine->view);
	if (engine->live)
		live_free(engine->live);
	free(engine->live);
	session_free(&engine->session);
	if (engine->alone.self)
		engine->alone.ops->destroy(engine->alone.self);
	recorder_destroy(engine->recorder);
	history_destroy(engine->history);
	pruner_free(&engine->pruner);
	annotation_free(&engine->annotation);
	completion_free(&engine->completion);
	profile_destroy(engine->session.profile);
	vec_free(&engine->output_line);
	file_close(&engine->view_signal);
	pthread_mutex_destroy(&engine->lock);
	free(engine);
}
