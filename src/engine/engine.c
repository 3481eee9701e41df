#include "engine/engine.h"

#include "base/clock.h"
#include "base/file.h"
#include "engine/command_lines.h"
#include "engine/saving.h"
#include "engine/state.h"
#include "model/focus.h"

#include <poll.h>

/* The model thread may be stuck on a full pipe. Then the guardian unhooks for us. */
enum {
	SUSPENSION_PATIENCE_MS = 20000
};

#define STACK_VIEWS (VIEW_BIT(VIEW_STACKS) | VIEW_BIT(VIEW_RELATIVES))

enum command_kind {
	COMMAND_QUERY,
	COMMAND_SET,
	COMMAND_COMPLETE,
	COMMAND_RESET,
	COMMAND_SAVE,
	COMMAND_TRIGGER,
	COMMAND_LOG,
	COMMAND_SUSPEND,
	COMMAND_RESUME,
	COMMAND_STOP
};

struct engine_command {
	struct job job;
	struct engine *engine;
	enum command_kind kind;
	struct query query;
	struct request request; /* owns its strings; `text` is also a path or a line */
	enum view view;
	enum message_level level;
};

void engine_want_frame(struct engine *engine, uint64_t delay)
{
	engine->next_frame = MIN(engine->next_frame, session_now(&engine->session) + delay);
}

/* Compared with a stretch, the present is one too: else its graph would be of all the time. */
static void count_moments(struct engine *engine, const struct query *query)
{
	struct profile *profile = engine->session.profile;
	uint64_t second = MAX(profile->counts.now - profile->counts.now % SECOND, SECOND);

	if (query->compared_to && !profile->compared)
		profile_compare_with(profile, history_moment(engine->history, query->compared_from,
							     query->compared_to));
	if (query->to && !profile->moment)
		profile_show_moment(profile,
				    history_moment(engine->history, query->from, query->to));
	else if (!query->to && query->compared_to &&
		 (!profile->moment || (!query->frozen && profile->moment->counts.now < second)))
		profile_show_moment(profile,
				    history_moment(engine->history,
						   second - MIN(WINDOW_SECONDS * SECOND, second),
						   second));
}

static struct snapshot *build_snapshot(struct engine *engine, const struct query *query)
{
	struct profile *profile = engine->session.profile;

	if (engine->history)
		count_moments(engine, query);
	if (query->views)
		alphabet_update(&profile->catalog.alphabet, &profile->catalog.functions);

	struct query focused = *query;
	if (query->focus_name)
		focused.focus = focus_busiest(profile, query);

	struct snapshot *snapshot = snapshot_build(profile, &focused);
	snapshot->is_live = engine->live;
	if (engine->live && !snapshot->is_stretch && !query->frozen)
		command_lines_refresh(snapshot, &engine->session.resolver.processes);
	if (!engine->is_stopping)
		annotation_build_view(
			&engine->annotation, &engine->session.jobs, &engine->config->session.paths,
			engine->live ? &engine->session.resolver : NULL, profile, snapshot);
	return snapshot;
}

static enum feed feed_of(const struct engine *engine)
{
	if (engine->stream && !stream_has_ended(engine->stream))
		return FEED_STREAM;
	return engine->live ? FEED_LIVE : engine->alone.ops ? FEED_PROC_PROFILE : FEED_FILE;
}

void engine_publish_view(struct engine *engine)
{
	struct engine_view *view = NEW(struct engine_view);

	view->snapshot = build_snapshot(engine, &engine->query);
	view->feed = feed_of(engine);
	if (engine->recorder)
		view->has_lost_last_file = recorder_has_lost_last_file(engine->recorder);
	else if (engine->history)
		view->timeline = history_timeline(engine->history);
	view->commands_seen = engine->commands_seen;
	view->refreshes = engine->refreshes;
	view->is_live = engine->live;
	view->recording_failure = engine->recording_failure;
	view->completion = completion_copy(&engine->completion);
	view->refusal = engine->session.refusal;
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

void engine_improve_completion(struct engine *engine)
{
	if (!engine->completion.is_provisional)
		return;
	complete(engine, engine->completion.setting, engine->completion.asked);
	engine_want_frame(engine, engine->completion.is_provisional ? SECOND : 0);
}

static void save(struct engine *engine, enum view shown, const char *path)
{
	const struct exporter *format = exporter_for_file(path);
	struct report report = { .view = report_view_of(shown) ?: report_view_of(VIEW_SYMBOLS),
				 .paths = &engine->config->session.paths };
	struct query query = engine->query;
	struct error error;

	if (!format && engine->history) {
		saving_record(&engine->session, engine->history, path);
	} else if (!format) {
		char *endings = exporter_endings();

		error_format(&error, true, "a diff is saved as a report: end the name in %s",
			     endings);
		session_refuse(&engine->session, &error);
		free(endings);
	} else if (((engine->session.profile->baseline || query.compared_to) &&
		    !report_check_diff(format, report.view, &error)) ||
		   !(report.view = report_view_in(format, report.view, &error))) {
		session_refuse(&engine->session, &error);
	} else {
		query.views = VIEW_BIT(report.view->view);
		query.inverted &= !format->is_root_first;
		query.detail = format->detail;
		query.names_waits = false;
		report.snapshot = build_snapshot(engine, &query);
		saving_export(&engine->session, format, report, path);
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
			    "the counts of a file cannot be set to zero");
	else
		profile_reset(engine->session.profile, engine->session.profile->counts.now);
}

static void set_query(struct engine *engine, const struct query *query)
{
	struct resolver *resolver = &engine->session.resolver;

	if (query->from != engine->query.from || query->to != engine->query.to ||
	    (!query->to && !query->compared_to))
		profile_show_moment(engine->session.profile, NULL);
	if (query->compared_from != engine->query.compared_from ||
	    query->compared_to != engine->query.compared_to)
		profile_compare_with(engine->session.profile, NULL);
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
		session_say(&engine->session, command->level, "%s", command->request.text);
	} else if (command->kind == COMMAND_STOP) {
		engine->is_stopping = true;
	} else if (command->kind == COMMAND_SAVE) {
		save(engine, command->view, command->request.text);
	} else if (command->kind == COMMAND_TRIGGER) {
		recorder_fire_by_hand(engine->recorder);
	} else if (command->kind == COMMAND_RESET) {
		reset(engine);
	} else if (command->kind == COMMAND_SUSPEND || command->kind == COMMAND_RESUME) {
		engine->session.is_suspended = command->kind == COMMAND_SUSPEND;
		engine->session.resumed_at = clock_now();
		/* At once, so that no source misses a suspension that is over already. */
		live_update(live);
	} else if (!live) {
		session_say(&engine->session, MESSAGE_PROBLEM,
			    "this is a file, and cannot be changed");
	} else if (command->kind == COMMAND_SET) {
		live_set(live, &command->request);
	} else if (engine->commands_seen == engine->commands_before_last_completion) {
		/* It takes milliseconds, and the screen has no use for that of an older text. */
		complete(engine, command->request.setting, command->request.text);
	}
	engine->commands_seen++;
	engine_want_frame(engine, 0);
	free((void *)command->request.text);
	free((void *)command->request.replaced);
	free(command);
}

static uint64_t post(struct engine *engine, enum command_kind kind, struct engine_command command)
{
	command.job.done = run_command;
	command.engine = engine;
	command.kind = kind;
	command.request.text = xstrdup(command.request.text ?: "");
	if (command.request.replaced)
		command.request.replaced = xstrdup(command.request.replaced);
	mailbox_post(&engine->session.jobs.mailbox, xmemdup(&command, sizeof(command)));
	return ++engine->commands_sent;
}

uint64_t engine_query(struct engine *engine, const struct query *query)
{
	return post(engine, COMMAND_QUERY, (struct engine_command){ .query = *query });
}

uint64_t engine_set(struct engine *engine, struct request request)
{
	return post(engine, COMMAND_SET, (struct engine_command){ .request = request });
}

uint64_t engine_complete(struct engine *engine, enum setting setting, const char *text)
{
	engine->commands_before_last_completion = engine->commands_sent;
	return post(engine, COMMAND_COMPLETE,
		    (struct engine_command){ .request = { setting, .text = text } });
}

uint64_t engine_reset(struct engine *engine)
{
	return post(engine, COMMAND_RESET, (struct engine_command){ 0 });
}

char *engine_report_endings(void)
{
	return exporter_endings();
}

uint64_t engine_save(struct engine *engine, enum view view, const char *path)
{
	return post(engine, COMMAND_SAVE,
		    (struct engine_command){ .request.text = path, .view = view });
}

uint64_t engine_trigger(struct engine *engine)
{
	return post(engine, COMMAND_TRIGGER, (struct engine_command){ 0 });
}

uint64_t engine_log(struct engine *engine, enum message_level level, const char *text)
{
	return post(engine, COMMAND_LOG,
		    (struct engine_command){ .request.text = text, .level = level });
}

void engine_suspend(struct engine *engine)
{
	if (!engine->live)
		return;
	file_clear_signal(engine->live->let_go_signal);
	post(engine, COMMAND_SUSPEND, (struct engine_command){ 0 });
	poll(&(struct pollfd){ engine->live->let_go_signal, POLLIN, 0 }, 1, SUSPENSION_PATIENCE_MS);
}

void engine_resume(struct engine *engine)
{
	if (engine->live)
		post(engine, COMMAND_RESUME, (struct engine_command){ 0 });
}

void engine_ask_to_stop(struct engine *engine)
{
	post(engine, COMMAND_STOP, (struct engine_command){ 0 });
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
