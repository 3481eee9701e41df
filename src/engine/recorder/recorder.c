#include "engine/recorder/recorder.h"

#include "base/units.h"
#include "engine/recorder/conditions.h"
#include "engine/recorder/excerpt.h"
#include "engine/recorder/numbered_files.h"
#include "engine/saving.h"

#include <unistd.h>

#define PATIENCE_FOR_NAMES (10 * SECOND)
#define NAMES_REMARK "some names were still being read"
enum {
	/* Those that are being collected, named or written. */
	MOST_UNFINISHED_FILES = 16
};

enum stage {
	STAGE_COLLECTING,
	STAGE_COLLECTED,
	STAGE_READING_SYMBOLS,
	STAGE_READING_INLINES,
};

struct pending_file {
	struct trigger trigger;		       /* owns its reason */
	const struct watched_condition *cause; /* NULL for an exit or a signal */
	bool is_trouble_over;
	uint64_t from, to;
	enum stage stage;
};

struct recorder {
	const struct recorder_settings *settings;
	struct session *session;
	struct history *history;
	message_listener *tell;
	struct conditions conditions;
	unexplained_vec unexplained;
	struct map unexplained_totals;	  /* by probe */
	VEC(struct pending_file) pending; /* oldest first */
	size_t being_written;
	struct numbered_files files; /* belongs to saving_queue */
	bool has_fired, has_lost_last_file, has_told_of_sums;
};

struct write_job {
	struct numbered_files *files;
	byte_vec bytes;
	char *contents, *occasion; /* for the line that tells of it */
	char *name;		   /* NULL if it is lost */
	bool has_removed_one;
	struct error error;
};

PRINTF_LIKE(3, 4)
static void say(const struct recorder *recorder, enum message_level level, const char *format, ...)
{
	char *text = FORMATTED(format);

	recorder->tell(level, text);
	free(text);
}

static void say_what_is_awaited(const struct recorder *recorder)
{
	text_list awaited = { 0 };

	vec_foreach(condition, &recorder->settings->conditions)
		text_list_add(&awaited, condition->text);
	vec_push(&awaited, xasprintf("`kill -USR1 %d`", getpid()));

	char *phrase = text_list_phrase(&awaited, " or ");
	say(recorder, MESSAGE_INFO, "keeping the last %g s, and waiting for %s",
	    (double)recorder->settings->keep / SECOND, phrase);
	free(phrase);
}

struct recorder *recorder_create(const struct recorder_settings *settings, struct session *session,
				 struct history *history, message_listener *tell,
				 struct error *error)
{
	struct recorder *recorder = NEW(struct recorder);

	*recorder = (struct recorder){ settings, session, history, tell,
				       .files = { settings->path, .most = settings->most_files } };
	if (!conditions_start(&recorder->conditions, session, settings, error)) {
		recorder_destroy(recorder);
		return NULL;
	}
	say_what_is_awaited(recorder);
	return recorder;
}

void recorder_destroy(struct recorder *recorder)
{
	if (!recorder)
		return;
	vec_foreach(file, &recorder->pending)
		free((void *)file->trigger.reason);
	vec_free(&recorder->pending);
	vec_free(&recorder->unexplained);
	map_free(&recorder->unexplained_totals);
	numbered_files_free(&recorder->files);
	conditions_free(&recorder->conditions);
	free(recorder);
}

static uint64_t last_tick(const struct recorder *recorder)
{
	return recorder->session->profile->counts.now;
}

void recorder_note(struct recorder *recorder, const struct event *event)
{
	conditions_note(&recorder->conditions, event);
	if (event->kind != EVENT_PROBE)
		return;

	/* It is published as the sources flush, so it is of the time up to the coming tick. */
	struct map_entry *total = map_insert(&recorder->unexplained_totals, event->probe.id);
	if (event->probe.unexplained > total->value)
		vec_push(&recorder->unexplained,
			 { last_tick(recorder) + 1, event->probe.unexplained - total->value,
			   event->probe.id });
	total->value = event->probe.unexplained;
}

/* Counted back from the present, since the wall clock may have been set in the months between. */
static uint64_t wall_time_of_start(const struct recorder *recorder)
{
	return clock_read(CLOCK_REALTIME) - (clock_now() - recorder->session->emitter.origin);
}

static char *describe_occasion(const struct recorder *recorder, const struct trigger *trigger)
{
	return xasprintf("%s at %s, when %s", trigger->condition,
			 units_date(wall_time_of_start(recorder) + trigger->time).text,
			 trigger->reason);
}

/* The trigger's strings stay the caller's. */
static void fire(struct recorder *recorder, struct trigger trigger,
		 const struct watched_condition *cause)
{
	const struct recorder_settings *settings = recorder->settings;
	uint64_t from = history_edge_before(recorder->history,
					    trigger.time - MIN(settings->keep, trigger.time));

	recorder->has_fired = true;
	if (recorder->pending.count + recorder->being_written >= MOST_UNFINISHED_FILES) {
		char *occasion = describe_occasion(recorder, &trigger);

		say(recorder, MESSAGE_PROBLEM,
		    "%d files are still being collected or written, so there will be none for %s",
		    MOST_UNFINISHED_FILES, occasion);
		free(occasion);
		return;
	}
	trigger.reason = xstrdup(trigger.reason);
	vec_push(&recorder->pending,
		 { trigger, cause, .from = from, .to = trigger.time + settings->after });
}

/* It has no length, so the trouble is taken to be the second before it and all after. */
static void fire_for_moment(struct recorder *recorder, const char *condition, const char *reason,
			    uint64_t time)
{
	fire(recorder, (struct trigger){ condition, reason, time, time - MIN(SECOND, time), NEVER },
	     NULL);
}

void recorder_fire_by_hand(struct recorder *recorder)
{
	fire_for_moment(recorder, "SIGUSR1", "someone asked for a file",
			session_now(recorder->session));
}

static struct pending_file *collecting_for(const struct recorder *recorder,
					   const struct watched_condition *cause, uint64_t time)
{
	vec_foreach(file, &recorder->pending)
		if (file->cause == cause && time <= file->to)
			return file;
	return NULL;
}

/* Trouble that comes back while its file is being collected is in that, and needs no other yet. */
static void follow_condition(struct recorder *recorder, struct watched_condition *watched,
			     uint64_t time)
{
	const struct sighting *seen = &watched->sighting;
	struct pending_file *file = collecting_for(recorder, watched, time);

	if (file) {
		file->is_trouble_over |= !seen->to;
		if (!file->is_trouble_over)
			file->trigger.trouble_to = MAX(file->trigger.trouble_to, seen->to);
	}
	if (!seen->reason) {
		watched->has_fired = false;
	} else if (!file && !watched->has_fired) {
		watched->has_fired = true;
		fire(recorder,
		     (struct trigger){ watched->condition->text, seen->reason, MAX(time, seen->to),
				       seen->from, seen->to },
		     watched);
	}
}

static void look_for_trouble(struct recorder *recorder)
{
	uint64_t time = last_tick(recorder);
	char *exits = conditions_find_exits(&recorder->conditions);

	conditions_look(&recorder->conditions, time);
	vec_foreach(watched, &recorder->conditions.watched)
		if (watched->is_known)
			follow_condition(recorder, watched, time);
	if (exits)
		fire_for_moment(recorder, "exit", exits, time);
	free(exits);
}

void recorder_tick(struct recorder *recorder)
{
	uint64_t oldest = last_tick(recorder) - MIN(recorder->settings->keep, last_tick(recorder));

	look_for_trouble(recorder);
	vec_foreach(file, &recorder->pending) {
		oldest = MIN(oldest, file->from);
		/* After a stall this tick is late, and the sums that come with it are of all that
		 * time. */
		if (file->stage == STAGE_COLLECTING && file->to <= last_tick(recorder)) {
			file->to = last_tick(recorder);
			file->stage = STAGE_COLLECTED;
		}
	}
	history_forget(recorder->history, oldest);
	vec_erase(&recorder->unexplained, 0,
		  vec_count_up_to(&recorder->unexplained, time,
				  history_edge_before(recorder->history, oldest)));
	if (history_has_been_full(recorder->history) && !recorder->has_told_of_sums) {
		session_say(
			recorder->session, MESSAGE_PROBLEM,
			"the seconds that are kept need over %d MiB, so some are stored as sums. "
			"No count is lost, but times are coarser; a shorter --keep avoids that",
			HISTORY_CAP >> 20);
		recorder->has_told_of_sums = true;
	}
}

uint64_t recorder_next_end(const struct recorder *recorder, uint64_t time)
{
	uint64_t next = NEVER;

	vec_foreach(file, &recorder->pending)
		if (file->to > time)
			next = MIN(next, file->to);
	return next;
}

static void write_file(void *data)
{
	struct write_job *job = data;

	job->name = numbered_files_add(job->files, &job->bytes, &job->error);
	job->has_removed_one = job->name && numbered_files_trim(job->files, &job->error);
}

static void tell_of_file(void *owner, void *data)
{
	struct recorder *recorder = owner;
	struct write_job *job = data;

	recorder->being_written--;
	recorder->has_lost_last_file = !job->name;
	if (job->name)
		say(recorder, MESSAGE_INFO, "wrote %s (%s) for %s%s%s", job->name, job->contents,
		    job->occasion,
		    job->has_removed_one  ? "; removed the oldest file"
		    : *job->error.message ? "; "
					  : "",
		    job->error.message);
	else
		say(recorder, MESSAGE_PROBLEM, "%s; that loses the recording for %s",
		    job->error.message, job->occasion);
	vec_free(&job->bytes);
	free(job->contents);
	free(job->occasion);
	free(job->name);
}

static char *describe_contents(const struct excerpt *excerpt, size_t size)
{
	text_buffer text = { 0 };

	text_append(&text, "%s s, %s kB", units_seconds(excerpt->to - excerpt->from, 1).text,
		    units_count(howmany(size, 1000)).text);
	if (excerpt->lost)
		text_append(&text, "; %s events were LOST", units_count(excerpt->lost).text);
	if (excerpt->remark)
		text_append(&text, "; %s", excerpt->remark);
	return text_finish(&text);
}

static void hand_over_oldest(struct recorder *recorder, bool has_all_names)
{
	const struct pending_file *file = &recorder->pending.items[0];
	struct excerpt excerpt = {
		recorder->session->profile,
		recorder->history,
		&recorder->unexplained,
		history_edge_before(recorder->history, file->from),
		history_edge_after(recorder->history, MIN(file->to, last_tick(recorder))),
		file->trigger,
		.remark = has_all_names ? NULL : NAMES_REMARK,
		.started = wall_time_of_start(recorder),
	};

	excerpt.trigger.time = MIN(excerpt.trigger.time, excerpt.to);
	excerpt.trigger.trouble_to = MIN(excerpt.trigger.trouble_to, excerpt.to);

	struct write_job job = { &recorder->files, excerpt_encode(&excerpt),
				 .occasion = describe_occasion(recorder, &excerpt.trigger) };
	job.contents = describe_contents(&excerpt, job.bytes.count);
	recorder->being_written++;
	jobs_submit(&recorder->session->jobs, &saving_queue,
		    (struct job_plan){ xmemdup(&job, sizeof(job)), write_file, recorder,
				       .finish = tell_of_file });
	free((void *)file->trigger.reason);
	vec_erase(&recorder->pending, 0, 1);
}

/* Inlined functions are looked up only now, so that no DWARF is read while all is calm. */
void recorder_update(struct recorder *recorder)
{
	struct resolver *resolver = &recorder->session->resolver;

	while (recorder->pending.count && recorder->pending.items[0].stage != STAGE_COLLECTING) {
		struct pending_file *file = &recorder->pending.items[0];
		bool is_naming = resolver_is_naming(resolver);

		if (is_naming && session_now(recorder->session) < file->to + PATIENCE_FOR_NAMES)
			return;
		if (is_naming || file->stage == STAGE_READING_INLINES)
			hand_over_oldest(recorder, !is_naming);
		else if (++file->stage == STAGE_READING_SYMBOLS)
			resolver_update_names(resolver, true);
		else
			resolver_find_inlines(resolver);
	}
}

void recorder_finish(struct recorder *recorder, int interrupt)
{
	struct session *session = recorder->session;

	look_for_trouble(recorder);
	if (recorder->pending.count)
		resolver_find_inlines(&session->resolver);
	while (!session->jobs.are_abandoned && resolver_is_naming(&session->resolver))
		session->jobs.are_abandoned = jobs_serve(&session->jobs, NEVER, interrupt);
	while (recorder->pending.count)
		hand_over_oldest(recorder, !session->jobs.are_abandoned);
	if (!recorder->has_fired)
		say(recorder, MESSAGE_INFO, "no condition was seen to hold, so there is no file");
}

bool recorder_has_lost_last_file(const struct recorder *recorder)
{
	return recorder->has_lost_last_file;
}
