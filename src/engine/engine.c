#include "engine/engine.h"

#include "base/clock.h"
#include "base/file.h"
#include "engine/annotation.h"
#include "engine/pruning.h"
#include "engine/saving.h"
#include "engine/setup.h"
#include "engine/stream.h"
#include "engine/suspension.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* The first frames come early, and then ever further apart. */
#define FIRST_FRAME (40 * MILLISECOND)
/* How long news may wait for a frame, when no key is waiting for it too. */
#define NEWS_DELAY (100 * MILLISECOND)
#define LIVE_HISTORY (600 * SECOND)
enum {
	LONGEST_OUTPUT_LINE = 1000
};

#define STACK_VIEWS (VIEW_BIT(VIEW_STACKS) | VIEW_BIT(VIEW_RELATIVES))

enum command_kind {
	COMMAND_QUERY,
	COMMAND_SET,
	COMMAND_COMPLETE,
	COMMAND_RESET,
	COMMAND_SAVE,
	COMMAND_LOG,
	COMMAND_STOP
};

struct engine_command {
	struct job job;
	struct engine *engine;
	enum command_kind kind;
	struct query query;
	enum setting setting;
	uint32_t path;
	enum view view;
	enum message_level level;
	char *text, *replaced;
};

struct engine {
	const struct engine_config *config;
	struct session session;
	struct history *history; /* NULL without a screen, and for a diff */
	/* At most one of these three; none for a file. */
	struct live *live;
	struct stream *stream;
	struct source_instance alone;
	pthread_t thread;
	uint64_t commands_sent; /* belongs to the thread that sends them */

	struct query query;
	struct completion completion;
	struct annotation annotation;
	uint64_t commands_seen, refreshes;
	uint64_t next_tick, next_refresh, next_frame; /* times in the event stream */
	bool has_started, is_stopping;
	int recording_failure;
	int command_output;
	text_buffer output_line;

	pthread_mutex_t lock; /* for `view` */
	struct engine_view *view;
	int view_signal;
};

static void want_frame(struct engine *engine, uint64_t delay)
{
	engine->next_frame = MIN(engine->next_frame, session_now(&engine->session) + delay);
}

static bool handle_event(void *context, const struct event *event)
{
	struct engine *engine = context;
	const struct engine_config *config = engine->config;

	if (event->kind == EVENT_STATUS || event->kind == EVENT_MESSAGE ||
	    event->kind == EVENT_PROBE)
		want_frame(engine,
			   event->kind == EVENT_MESSAGE && event->message.level >= MESSAGE_OUTPUT
				   ? SECOND
				   : NEWS_DELAY);
	if (!engine->live && event_counts(event->kind))
		want_frame(engine, NEWS_DELAY);
	if (config->recording)
		recording_write(config->recording, event);
	if (config->tell && event->kind == EVENT_MESSAGE && engine->has_started)
		config->tell(event->message.level, event->message.text);
	if (!profile_apply(engine->session.profile, event))
		return false;
	if (engine->live && !engine->session.pins_ids && event->kind == EVENT_SAMPLE)
		pruner_note(&engine->live->pruner, event);
	if (engine->history)
		history_add(engine->history, event);
	return true;
}

static struct snapshot *build_snapshot(struct engine *engine, const struct query *query)
{
	struct profile *profile = engine->session.profile;

	if (query->to && engine->history && !profile->moment)
		profile_show_moment(profile,
				    history_moment(engine->history, query->from, query->to));
	if (query->views)
		alphabet_update(&profile->catalog.alphabet, &profile->catalog.functions);

	struct snapshot *snapshot = snapshot_build(profile, query);
	if (!engine->is_stopping)
		annotation_build_view(
			&engine->annotation, &engine->session.jobs, &engine->config->session.paths,
			engine->live ? &engine->session.resolver.files : NULL, profile, snapshot);
	return snapshot;
}

static enum feed feed_of(const struct engine *engine)
{
	if (engine->stream && !stream_has_ended(engine->stream))
		return FEED_STREAM;
	return engine->live ? FEED_LIVE : engine->alone.ops ? FEED_PROC_PROFILE : FEED_FILE;
}

static void publish_view(struct engine *engine)
{
	struct engine_view *view = NEW(struct engine_view);

	view->snapshot = build_snapshot(engine, &engine->query);
	view->feed = feed_of(engine);
	if (engine->history)
		view->timeline = history_timeline(engine->history);
	view->commands_seen = engine->commands_seen;
	view->refreshes = engine->refreshes;
	view->is_live = engine->live;
	view->recording_failure = engine->recording_failure;
	view->completion = completion_copy(&engine->completion);
	tell_sources(&engine->session, describe, &view->settings);
	engine->next_frame = NEVER;

	pthread_mutex_lock(&engine->lock);
	struct engine_view *unseen = engine->view;
	engine->view = view;
	file_signal(engine->view_signal);
	pthread_mutex_unlock(&engine->lock);
	engine_view_free(unseen);
}

static void complete(struct engine *engine, enum setting setting, const char *text)
{
	struct completion completion = live_complete(engine->live, setting, text);

	completion_free(&engine->completion);
	engine->completion = completion;
}

static void save(struct engine *engine, enum view shown, const char *path)
{
	const struct exporter *format = exporter_for_file(path);
	struct report report = { .view = report_view_of(shown) ?: report_view_of(VIEW_SYMBOLS) };
	struct query query = engine->query;
	struct error error;

	if (!format && engine->history) {
		saving_record(&engine->session.jobs, &engine->session.emitter, engine->history,
			      path);
	} else if (!format) {
		char *endings = exporter_endings();

		session_say(&engine->session, MESSAGE_PROBLEM,
			    "a diff is saved as a report: end the name in %s", endings);
		free(endings);
	} else if (!(report.view = report_view_in(format, report.view, &error))) {
		session_say(&engine->session, MESSAGE_PROBLEM, "%s", error.message);
	} else {
		query.views = VIEW_BIT(report.view->view);
		query.inverted &= !format->is_root_first;

		struct snapshot *snapshot = build_snapshot(engine, &query);
		report.snapshot = snapshot;
		saving_export(&engine->session.jobs, &engine->session.emitter, format, report,
			      path);
		snapshot_free(snapshot);
	}
}

static void reset(struct engine *engine)
{
	if (engine->live)
		engine->session.reset(&engine->session);
	else if (engine->alone.ops)
		engine->alone.ops->reset(engine->alone.self);
	else if (feed_of(engine) == FEED_FILE)
		session_say(&engine->session, MESSAGE_PROBLEM,
			    "this is a file, and cannot be changed");
	else
		profile_reset(engine->session.profile, engine->session.profile->counts.now);
}

static void set_query(struct engine *engine, const struct query *query)
{
	struct resolver *resolver = &engine->session.resolver;

	if (query->from != engine->query.from || query->to != engine->query.to)
		profile_show_moment(engine->session.profile, NULL);
	engine->query = *query;
	profile_freeze(engine->session.profile, query->frozen);
	if (engine->live && query->views & STACK_VIEWS && !resolver->wants_inlines) {
		resolver->wants_inlines = true;
		resolver_update_inlines(resolver);
	}
	tell_sources(&engine->session, query, query);
}

static void run_command(struct job *job)
{
	struct engine_command *command = (struct engine_command *)job;
	struct engine *engine = command->engine;
	struct live *live = engine->live;

	if (command->kind == COMMAND_QUERY) {
		set_query(engine, &command->query);
	} else if (command->kind == COMMAND_LOG) {
		session_say(&engine->session, command->level, "%s", command->text);
	} else if (command->kind == COMMAND_STOP) {
		engine->is_stopping = true;
	} else if (command->kind == COMMAND_SAVE) {
		save(engine, command->view, command->text);
	} else if (command->kind == COMMAND_RESET) {
		reset(engine);
	} else if (!live) {
		session_say(&engine->session, MESSAGE_PROBLEM,
			    "this is a file, and cannot be changed");
	} else if (command->kind == COMMAND_SET) {
		live_set(live, &(struct request){ command->setting, command->text,
						  command->replaced, command->path });
	} else {
		complete(engine, command->setting, command->text);
	}
	engine->commands_seen++;
	want_frame(engine, 0);
	free(command->text);
	free(command->replaced);
	free(command);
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
		engine->next_tick = MIN(engine->next_tick, time + MAX(time / 2, FIRST_FRAME));
}

static void tick(struct engine *engine, uint64_t now)
{
	const struct engine_config *config = engine->config;
	/* After a stall, the ticks that were missed are not made up. */
	uint64_t time = now - engine->next_tick < SECOND ? engine->next_tick : now;

	live_tick(engine->live, time);
	pruning_update(engine->live, engine->history, engine->query.cumulative);
	if (config->recording)
		engine->recording_failure = recording_flush(config->recording);
	if (time >= engine->next_refresh || time < SECOND || engine->recording_failure)
		want_frame(engine, 0);
	if (time >= engine->next_refresh) {
		engine->refreshes++;
		engine->next_refresh =
			MAX(engine->next_refresh + config->refresh_interval, time + 1);
	}
	schedule_tick(engine, time);
}

/* Returns by when it must be called again. */
static uint64_t update_sources(struct engine *engine)
{
	uint64_t now = session_now(&engine->session);

	if (now >= engine->next_tick)
		tick(engine, now);

	uint64_t deadline = live_update(engine->live);
	if (engine->completion.is_provisional) {
		complete(engine, engine->completion.setting, engine->completion.asked);
		want_frame(engine, engine->completion.is_provisional ? SECOND : 0);
	}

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
			publish_view(engine);
		if (engine->next_frame != NEVER)
			deadline =
				MIN(deadline, engine->session.emitter.origin + engine->next_frame);

		if (jobs_serve(&engine->session.jobs, deadline, engine->command_output))
			read_command_output(engine);
	}
	return NULL;
}

static struct engine *engine_create(const struct engine_config *config, struct profile *profile)
{
	struct engine *engine = NEW(struct engine);

	engine->config = config;
	session_init(&engine->session, &config->session, profile, handle_event, engine);
	pthread_mutex_init(&engine->lock, NULL);
	engine->query = config->query;
	engine->command_output = config->command_output;
	engine->view_signal = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	return engine;
}

static struct engine *engine_create_empty(const struct engine_config *config)
{
	struct engine *engine = engine_create(config, profile_create());

	if (config->session.has_screen)
		engine->history =
			history_create(engine->session.profile, LIVE_HISTORY, HISTORY_CAP);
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
	if (error->bad_request || (!config->session.has_screen &&
				   !check_some_source_works(engine->session.profile, error))) {
		live_stop(engine->live, false, -1);
		engine_destroy(engine);
		return NULL;
	}
	/* Held back until now, so that a failure to start is a single line. */
	vec_foreach(line, &engine->session.profile->log)
		if (config->tell)
			config->tell(line->level, line->text);

	engine->has_started = true;
	engine->next_refresh = config->refresh_interval;
	schedule_tick(engine, 0);
	engine->thread = thread_start("model", run_model, engine);
	return engine;
}

struct engine *engine_open(const struct engine_config *config, struct profile *profile,
			   struct history *history)
{
	struct engine *engine = engine_create(config, profile);

	engine->history = history;
	engine->session.emitter.origin = clock_now();
	engine->thread = thread_start("model", run_model, engine);
	return engine;
}

struct engine *engine_follow(const struct engine_config *config, struct import *import)
{
	struct engine *engine = engine_create(config, profile_create());

	engine->history = history_create(engine->session.profile, NEVER, HISTORY_CAP);
	engine->session.emitter.origin = clock_now();
	engine->stream =
		stream_start(&engine->session.jobs.mailbox, &engine->session.emitter, import);
	engine->thread = thread_start("model", run_model, engine);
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
	engine->thread = thread_start("model", run_model, engine);
	return engine;
}

static uint64_t send_command(struct engine *engine, struct engine_command command, const char *text)
{
	command.job.done = run_command;
	command.engine = engine;
	text_replace(&command.text, text);
	mailbox_post(&engine->session.jobs.mailbox, xmemdup(&command, sizeof(command)));
	return ++engine->commands_sent;
}

uint64_t engine_query(struct engine *engine, const struct query *query)
{
	return send_command(
		engine, (struct engine_command){ .kind = COMMAND_QUERY, .query = *query }, NULL);
}

uint64_t engine_set(struct engine *engine, struct request request)
{
	struct engine_command command = { .kind = COMMAND_SET,
					  .setting = request.setting,
					  .path = request.path };

	text_replace(&command.replaced, request.replaced);
	return send_command(engine, command, request.text ?: "");
}

uint64_t engine_complete(struct engine *engine, enum setting setting, const char *text)
{
	return send_command(engine,
			    (struct engine_command){ .kind = COMMAND_COMPLETE, .setting = setting },
			    text);
}

uint64_t engine_reset(struct engine *engine)
{
	return send_command(engine, (struct engine_command){ .kind = COMMAND_RESET }, NULL);
}

char *engine_report_endings(void)
{
	return exporter_endings();
}

uint64_t engine_save(struct engine *engine, enum view view, const char *path)
{
	return send_command(engine, (struct engine_command){ .kind = COMMAND_SAVE, .view = view },
			    path);
}

uint64_t engine_log(struct engine *engine, enum message_level level, const char *text)
{
	return send_command(engine, (struct engine_command){ .kind = COMMAND_LOG, .level = level },
			    text);
}

void engine_suspend(struct engine *engine)
{
	if (engine->live)
		suspension_begin(engine->live);
}

void engine_resume(struct engine *engine)
{
	if (engine->live)
		suspension_end(engine->live);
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
	send_command(engine, (struct engine_command){ .kind = COMMAND_STOP }, NULL);
	join_model(engine, engine->live && !wait_for_names && !engine->config->recording);
	if (engine->live)
		live_stop(engine->live, wait_for_names, interrupt);
	stream_destroy(engine->stream);
	engine->stream = NULL;
	/* A file that is being saved is finished. */
	jobs_drain(&engine->session.jobs);
	publish_view(engine);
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
	history_destroy(engine->history);
	annotation_free(&engine->annotation);
	completion_free(&engine->completion);
	profile_destroy(engine->session.profile);
	vec_free(&engine->output_line);
	file_close(&engine->view_signal);
	pthread_mutex_destroy(&engine->lock);
	free(engine);
}

int engine_fd(const struct engine *engine)
{
	return engine->view_signal;
}

struct engine_view *engine_take_view(struct engine *engine)
{
	pthread_mutex_lock(&engine->lock);
	struct engine_view *view = engine->view;
	engine->view = NULL;
	file_clear_signal(engine->view_signal);
	pthread_mutex_unlock(&engine->lock);
	return view;
}

void engine_view_free(struct engine_view *view)
{
	if (!view)
		return;
	snapshot_free(view->snapshot);
	completion_free(&view->completion);
	settings_free(&view->settings);
	free(view);
}
