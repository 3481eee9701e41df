#include "engine/engine.h"

#include "base/clock.h"
#include "base/file.h"
#include "engine/completion.h"
#include "engine/pruning.h"
#include "engine/saving.h"
#include "engine/stream.h"
#include "sources/ftrace/trace_suspension.h"
#include "sources/proc_profile/proc_profile.h"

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
	enum view view;
	enum message_level level;
	char *text;
};

struct engine {
	struct core core;
	struct profile *profile;
	struct history *history; /* NULL without a screen, and for a diff */
	/* At most one of these three; none for a file. */
	struct live *live;
	struct stream *stream;
	struct ticks *ticks;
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
	engine->next_frame = MIN(engine->next_frame, core_now(&engine->core) + delay);
}

static bool handle_event(void *context, const struct event *event)
{
	struct engine *engine = context;
	const struct engine_config *config = engine->core.config;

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
	if (!profile_apply(engine->profile, event))
		return false;
	if (engine->live && !config->recording && event->kind == EVENT_SAMPLE)
		pruner_note(&engine->live->pruner, event);
	if (engine->history)
		history_add(engine->history, event);
	return true;
}

static struct snapshot *build_snapshot(struct engine *engine, const struct query *query)
{
	struct profile *profile = engine->profile;

	if (query->to && engine->history && !profile->moment)
		profile_show_moment(profile,
				    history_moment(engine->history, query->from, query->to));
	if (query->views)
		alphabet_update(&profile->catalog.alphabet, &profile->catalog.functions);

	struct snapshot *snapshot = snapshot_build(profile, query);
	if (!engine->is_stopping)
		annotation_build_view(
			&engine->annotation, &engine->core.jobs, &engine->core.config->paths,
			engine->live ? &engine->live->resolver.files : NULL, profile, snapshot);
	return snapshot;
}

static enum feed feed_of(const struct engine *engine)
{
	if (engine->stream && !stream_has_ended(engine->stream))
		return FEED_STREAM;
	return engine->live ? FEED_LIVE : engine->ticks ? FEED_PROC_PROFILE : FEED_FILE;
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
	if (engine->live)
		view->choices =
			(struct choices){ engine->live->probing.choices.serial,
					  text_list_copy(&engine->live->probing.choices.specs) };
	for (enum setting setting = 0; setting < SETTING_COUNT; setting++)
		view->settings[setting] =
			engine->live ? live_get(engine->live, setting) : xstrdup("");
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
	struct completion completion =
		completion_make(engine->live, engine->profile, setting, text);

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
		saving_record(&engine->core.jobs, &engine->core.emitter, engine->history, path);
	} else if (!format) {
		char *endings = exporter_endings();

		core_say(&engine->core, MESSAGE_PROBLEM,
			 "a diff is saved as a report: end the name in %s", endings);
		free(endings);
	} else if (!(report.view = report_view_in(format, report.view, &error))) {
		core_say(&engine->core, MESSAGE_PROBLEM, "%s", error.message);
	} else {
		query.views = VIEW_BIT(report.view->view);
		query.inverted &= !format->is_root_first;

		struct snapshot *snapshot = build_snapshot(engine, &query);
		report.snapshot = snapshot;
		saving_export(&engine->core.jobs, &engine->core.emitter, format, report, path);
		snapshot_free(snapshot);
	}
}

static void reset(struct engine *engine)
{
	struct error error;

	if (engine->live)
		live_reset(engine->live);
	else if (feed_of(engine) == FEED_FILE)
		core_say(&engine->core, MESSAGE_PROBLEM, "this is a file, and cannot be changed");
	else if (engine->ticks && !ticks_reset_kernel(&error))
		core_say(&engine->core, MESSAGE_PROBLEM, "%s", error.message);
	else
		profile_reset(engine->profile, engine->profile->counts.now);
}

static void run_command(struct job *job)
{
	struct engine_command *command = (struct engine_command *)job;
	struct engine *engine = command->engine;
	struct live *live = engine->live;

	if (command->kind == COMMAND_QUERY) {
		if (command->query.from != engine->query.from ||
		    command->query.to != engine->query.to)
			profile_show_moment(engine->profile, NULL);
		engine->query = command->query;
		profile_freeze(engine->profile, engine->query.frozen);
		if (live && engine->query.views & STACK_VIEWS && !live->resolver.wants_inlines) {
			live->resolver.wants_inlines = true;
			resolver_update_inlines(&live->resolver);
		}
		if (live && engine->query.checks_tracing)
			tracing_load_lists(&live->tracing);
	} else if (command->kind == COMMAND_LOG) {
		core_say(&engine->core, command->level, "%s", command->text);
	} else if (command->kind == COMMAND_STOP) {
		engine->is_stopping = true;
	} else if (command->kind == COMMAND_SAVE) {
		save(engine, command->view, command->text);
	} else if (command->kind == COMMAND_RESET) {
		reset(engine);
	} else if (!live) {
		core_say(&engine->core, MESSAGE_PROBLEM, "this is a file, and cannot be changed");
	} else if (command->kind == COMMAND_SET) {
		live_set(live, command->setting, command->text);
	} else {
		complete(engine, command->setting, command->text);
	}
	engine->commands_seen++;
	want_frame(engine, 0);
	free(command->text);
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
			core_say(&engine->core, MESSAGE_OUTPUT, "%.*s",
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
	if (engine->core.config->has_screen && time < SECOND / 2)
		engine->next_tick = MIN(engine->next_tick, time + MAX(time / 2, FIRST_FRAME));
}

static void tick(struct engine *engine, uint64_t now)
{
	const struct engine_config *config = engine->core.config;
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
	uint64_t now = core_now(&engine->core);

	if (now >= engine->next_tick)
		tick(engine, now);

	uint64_t deadline = live_update(engine->live);
	if (engine->completion.is_provisional) {
		complete(engine, engine->completion.setting, engine->completion.asked);
		want_frame(engine, engine->completion.is_provisional ? SECOND : 0);
	}

	return MIN(deadline, engine->core.emitter.origin + engine->next_tick);
}

static uint64_t update_ticks(struct engine *engine)
{
	uint64_t now = core_now(&engine->core);

	if (now >= engine->next_tick) {
		ticks_update(engine->ticks);
		engine->next_tick = now - now % SECOND + SECOND;
	}
	return engine->core.emitter.origin + engine->next_tick;
}

static void *run_model(void *argument)
{
	struct engine *engine = argument;

	while (!engine->is_stopping) {
		uint64_t deadline = engine->live    ? update_sources(engine)
				    : engine->ticks ? update_ticks(engine)
						    : NEVER;

		if (engine->annotation.has_changed || core_now(&engine->core) >= engine->next_frame)
			publish_view(engine);
		if (engine->next_frame != NEVER)
			deadline = MIN(deadline, engine->core.emitter.origin + engine->next_frame);

		if (jobs_serve(&engine->core.jobs, deadline, engine->command_output))
			read_command_output(engine);
	}
	return NULL;
}

static struct engine *engine_create(const struct engine_config *config, struct profile *profile)
{
	struct engine *engine = NEW(struct engine);

	core_init(&engine->core, config, handle_event, engine);
	pthread_mutex_init(&engine->lock, NULL);
	engine->profile = profile;
	engine->query = config->query;
	engine->command_output = config->command_output;
	engine->view_signal = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	return engine;
}

static struct engine *engine_create_empty(const struct engine_config *config)
{
	struct engine *engine = engine_create(config, profile_create());

	if (config->has_screen)
		engine->history = history_create(engine->profile, LIVE_HISTORY, HISTORY_CAP);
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
	live_start(engine->live, &engine->core, engine->profile);
	*error = engine->core.rejection;
	if (error->bad_request ||
	    (!config->has_screen && !check_some_source_works(engine->profile, error))) {
		live_stop(engine->live, false, -1);
		engine_destroy(engine);
		return NULL;
	}
	/* Held back until now, so that a failure to start is a single line. */
	vec_foreach(line, &engine->profile->log)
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
	engine->core.emitter.origin = clock_now();
	engine->thread = thread_start("model", run_model, engine);
	return engine;
}

struct engine *engine_follow(const struct engine_config *config, struct import *import)
{
	struct engine *engine = engine_create(config, profile_create());

	engine->history = history_create(engine->profile, NEVER, HISTORY_CAP);
	engine->core.emitter.origin = clock_now();
	engine->stream = stream_start(&engine->core.jobs.mailbox, &engine->core.emitter, import);
	engine->thread = thread_start("model", run_model, engine);
	return engine;
}

struct engine *engine_watch_ticks(const struct engine_config *config, struct error *error)
{
	struct engine *engine = engine_create_empty(config);

	if (!(engine->ticks = ticks_open(&engine->core, true, error))) {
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
	mailbox_post(&engine->core.jobs.mailbox, xmemdup(&command, sizeof(command)));
	return ++engine->commands_sent;
}

uint64_t engine_query(struct engine *engine, const struct query *query)
{
	return send_command(
		engine, (struct engine_command){ .kind = COMMAND_QUERY, .query = *query }, NULL);
}

uint64_t engine_set(struct engine *engine, enum setting setting, const char *text)
{
	return send_command(
		engine, (struct engine_command){ .kind = COMMAND_SET, .setting = setting }, text);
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
		tracing_suspend(&engine->live->tracing);
}

void engine_resume(struct engine *engine)
{
	if (engine->live)
		tracing_resume(&engine->live->tracing);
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
		record_reader_hurry(engine->live->sampling.reader);
	pthread_join(engine->thread, NULL);
}

void engine_stop(struct engine *engine, bool wait_for_names, int interrupt)
{
	/* From the join on, the caller is the model thread. */
	send_command(engine, (struct engine_command){ .kind = COMMAND_STOP }, NULL);
	join_model(engine, engine->live && !wait_for_names && !engine->core.config->recording);
	if (engine->live)
		live_stop(engine->live, wait_for_names, interrupt);
	stream_destroy(engine->stream);
	engine->stream = NULL;
	/* A file that is being saved is finished. */
	jobs_drain(&engine->core.jobs);
	publish_view(engine);
}

const char *engine_leftovers(const struct engine *engine)
{
	return engine->live && engine->live->tracing.leftovers.message[0]
		       ? engine->live->tracing.leftovers.message
		       : NULL;
}

void engine_destroy(struct engine *engine)
{
	if (jobs_must_stay(&engine->core.jobs))
		return;
	engine_view_free(engine->view);
	if (engine->live)
		live_free(engine->live);
	free(engine->live);
	core_free(&engine->core);
	ticks_destroy(engine->ticks);
	history_destroy(engine->history);
	annotation_free(&engine->annotation);
	completion_free(&engine->completion);
	profile_destroy(engine->profile);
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
	text_list_free(&view->choices.specs);
	for (size_t i = 0; i < SETTING_COUNT; i++)
		free(view->settings[i]);
	free(view);
}
