#include "model/profile.h"

#include "base/text.h"

enum {
	LOG_LINES = 1000
};

static void status_free(struct status *status)
{
	free((void *)status->summary);
	free((void *)status->problem);
	free((void *)status->event);
}

static void status_store(struct status *slot, struct status status)
{
	status.summary = text_sanitize(status.summary ?: "");
	status.problem = text_sanitize(status.problem ?: "");
	status.event = text_sanitize(status.event ?: "");
	status_free(slot);
	*slot = status;
}

static void statuses_init(struct status statuses[SOURCE_COUNT])
{
	for (uint32_t source = 0; source < SOURCE_COUNT; source++)
		status_store(&statuses[source], (struct status){ .source = source });
}

static void statuses_free(struct status statuses[SOURCE_COUNT])
{
	for (size_t source = 0; source < SOURCE_COUNT; source++)
		status_free(&statuses[source]);
}

struct profile *profile_create(void)
{
	struct profile *profile = NEW(struct profile);

	catalog_init(&profile->catalog);
	profile->wait_names = NEW(struct wait_names);
	profile->session = (struct session_start){ .host = "", .kernel = "", .machine = "" };
	profile->trigger = (struct trigger){ .condition = "", .reason = "" };
	statuses_init(profile->statuses);
	vec_extend(&profile->probes, 1);
	return profile;
}

static void destroy_one(struct profile *profile)
{
	profile_freeze(profile, false);
	moment_destroy(profile->moment);
	moment_destroy(profile->compared);
	vec_free(&profile->track);
	statuses_free(profile->statuses);
	vec_foreach(line, &profile->log)
		free(line->text);
	vec_free(&profile->log);
	vec_free(&profile->probes);
	counts_free(&profile->counts);
	wait_names_free(profile->wait_names);
	free(profile->wait_names);
	catalog_free(&profile->catalog);
	free(profile);
}

void profile_destroy(struct profile *profile)
{
	if (profile && profile->baseline)
		destroy_one(profile->baseline);
	if (profile)
		destroy_one(profile);
}

static void apply_session(struct profile *profile, struct session_start session)
{
	session.host = catalog_text(&profile->catalog, session.host);
	session.kernel = catalog_text(&profile->catalog, session.kernel);
	session.machine = catalog_text(&profile->catalog, session.machine);
	profile->session = session;
}

static void apply_trigger(struct profile *profile, struct trigger trigger)
{
	trigger.condition = catalog_text(&profile->catalog, trigger.condition);
	trigger.reason = catalog_text(&profile->catalog, trigger.reason);
	profile->trigger = trigger;
}

static void apply_status(struct status statuses[SOURCE_COUNT], struct counts *counts,
			 const struct event *event)
{
	struct status status = event->status;
	uint64_t time = MAX(event->time, counts->since);

	if (status.source >= SOURCE_COUNT)
		return;
	if (status.source == SOURCE_SAMPLING &&
	    (status.unit != statuses[SOURCE_SAMPLING].unit ||
	     (status.flags ^ statuses[SOURCE_SAMPLING].flags) & STATUS_HELD))
		counts_clear_samples(counts);
	if (status.source == SOURCE_TRACING &&
	    status.generation != statuses[SOURCE_TRACING].generation)
		counts_clear_tracing(counts, time);
	if (status.source == SOURCE_TRACING && statuses[SOURCE_TRACING].state == STATE_STARTING)
		counts->tracing_since = time;
	status_store(&statuses[status.source], status);
}

static void apply_message(struct profile *profile, uint64_t time, struct message message)
{
	uint64_t serial = profile->log.count ? vec_last(&profile->log)->serial + 1 : 1;

	if (profile->log.count == 2 * (size_t)LOG_LINES) {
		for (size_t i = 0; i < LOG_LINES; i++)
			free(profile->log.items[i].text);
		vec_erase(&profile->log, 0, LOG_LINES);
	}
	vec_push(&profile->log, { serial, time, message.level, text_sanitize(message.text) });
}

static bool apply_probe(struct profile *profile, uint64_t time, struct probe probe)
{
	if (!probe.id || probe.id > profile->probes.count ||
	    !catalog_has(&profile->catalog.functions, probe.function))
		return false;
	if (probe.id == profile->probes.count)
		vec_push(&profile->probes, { .since = time });
	if (profile->probes.items[probe.id].probe.state == STATE_PAUSED &&
	    probe.state == STATE_RUNNING)
		profile->probes.items[probe.id].since = time;
	probe.note = catalog_text(&profile->catalog, probe.note);
	probe.spec = catalog_text(&profile->catalog, probe.spec);
	probe.sum_name = catalog_text(&profile->catalog, probe.sum_name);
	probe.hist_name = catalog_text(&profile->catalog, probe.hist_name);
	probe.key_name = catalog_text(&profile->catalog, probe.key_name);
	profile->probes.items[probe.id].probe = probe;
	return true;
}

/* A root, then calls that each go at most one level deeper than the one before. */
static bool are_valid_steps(const struct catalog *catalog, struct numbers steps)
{
	uint64_t deepest = 0;

	if (!steps.count || steps.count % STEP_FIELDS)
		return false;
	for (const uint64_t *step = steps.items; step < steps.items + steps.count;
	     step += STEP_FIELDS) {
		if (!catalog_has(&catalog->functions, step[STEP_FUNCTION]) ||
		    step[STEP_DEPTH] > deepest || step[STEP_DEPTH] >= MAX_STACK_DEPTH ||
		    (!step[STEP_DEPTH] && step != steps.items))
			return false;
		deepest = step[STEP_DEPTH] + 1;
	}
	return true;
}

static bool are_valid_parts(const struct catalog *catalog, struct numbers parts)
{
	if (parts.count % PART_FIELDS)
		return false;
	for (size_t i = 0; i < parts.count; i += PART_FIELDS) {
		const uint64_t *part = parts.items + i;

		if (part[PART_STATE] >= THREAD_STATE_COUNT ||
		    !catalog_has(&catalog->stacks, part[PART_STACK]) ||
		    ((part[PART_WAKER_TASK] || part[PART_WAKER_STACK]) &&
		     !(catalog_has(&catalog->tasks, part[PART_WAKER_TASK]) &&
		       catalog_has(&catalog->stacks, part[PART_WAKER_STACK]))))
			return false;
	}
	return true;
}

/* Checks an event that counts something, and makes its strings last. */
static bool adopt(struct profile *profile, struct event *event)
{
	struct catalog *catalog = &profile->catalog;
	struct function_hit *hit = &event->function_hit;

	switch (event->kind) {
	case EVENT_SAMPLE:
		return catalog_has(&catalog->tasks, event->sample.task) &&
		       catalog_has(&catalog->stacks, event->sample.stack);
	case EVENT_PATH_TIMING:
		event->path_timing.lines = catalog_text(catalog, event->path_timing.lines);
		event->path_timing.system_call =
			catalog_text(catalog, event->path_timing.system_call);
		return catalog_has(&catalog->paths, event->path_timing.path);
	case EVENT_KEPT_CALL:
		event->kept_call.comm = catalog_text(catalog, event->kept_call.comm);
		return are_valid_steps(catalog, event->kept_call.steps);
	case EVENT_FUNCTION_CALLS:
		return catalog_has(&catalog->functions, event->function_calls.function) &&
		       catalog_has(&catalog->functions, event->function_calls.caller);
	case EVENT_FUNCTION_HIT:
		hit->comm = catalog_text(catalog, hit->comm);
		hit->context = catalog_text(catalog, hit->context);
		return catalog_has(&catalog->functions, hit->function) &&
		       catalog_has(&catalog->functions, hit->caller);
	case EVENT_PROBE_HITS:
		return catalog_has(&profile->probes, event->probe_hits.probe) &&
		       catalog_has(&catalog->stacks, event->probe_hits.stack);
	case EVENT_PROBED_CALL:
		event->probed_call.comm = catalog_text(catalog, event->probed_call.comm);
		return catalog_has(&profile->probes, event->probed_call.probe) &&
		       catalog_has(&catalog->stacks, event->probed_call.stack);
	case EVENT_EXPLAINED_CALL:
		event->explained.call.comm = catalog_text(catalog, event->explained.call.comm);
		return catalog_has(&profile->probes, event->explained.call.probe) &&
		       (event->explained.summed
				? !event->explained.call.stack
				: catalog_has(&catalog->stacks, event->explained.call.stack)) &&
		       are_valid_parts(catalog, event->explained.parts);
	case EVENT_WAKING:
		return catalog_has(&catalog->tasks, event->waking.task) &&
		       catalog_has(&catalog->stacks, event->waking.stack) &&
		       catalog_has(&catalog->tasks, event->waking.waker_task) &&
		       catalog_has(&catalog->stacks, event->waking.waker_stack);
	case EVENT_HOLDING:
		return catalog_has(&catalog->tasks, event->holding.task) &&
		       catalog_has(&catalog->stacks, event->holding.stack);
	case EVENT_LOSS:
		/* A kind from a later version is still a loss. */
		if (event->loss.kind >= LOSS_KIND_COUNT)
			event->loss.kind = LOSS_SAMPLES;
		return true;
	default:
		return true;
	}
}

bool profile_apply(void *context, const struct event *event)
{
	struct profile *profile = context;
	struct event counted;

	switch (event->kind) {
	case EVENT_SESSION:
		apply_session(profile, event->session);
		return true;
	case EVENT_TRIGGER:
		apply_trigger(profile, event->trigger);
		return true;
	case EVENT_STATUS:
		if (event->status.unit >= UNIT_COUNT)
			return false;
		apply_status(profile->statuses, &profile->counts, event);
		if (!profile->counts.total.samples)
			profile->track.count = 0;
		return true;
	case EVENT_MESSAGE:
		apply_message(profile, event->time, event->message);
		return true;
	case EVENT_PROBE:
		return apply_probe(profile, event->time, event->probe);
	case EVENT_IMAGE:
	case EVENT_FUNCTION:
	case EVENT_LOCATION:
	case EVENT_STACK:
	case EVENT_TASK:
	case EVENT_CALL_PATH:
		return catalog_define(&profile->catalog, event);
	default:
		counted = *event;
		if (!adopt(profile, &counted))
			return false;
		counts_add(&profile->counts, &counted);
		if (profile->keeps_track && event->kind == EVENT_SAMPLE)
			vec_push(&profile->track, { event->time, event->sample.weight,
						    event->sample.task, event->sample.stack });
		return true;
	}
}

void profile_reset(struct profile *profile, uint64_t time)
{
	counts_free(&profile->counts);
	profile->counts.since = profile->counts.now = profile->counts.tracing_since = time;
	profile_show_moment(profile, NULL);
	profile_compare_with(profile, NULL);
	if (profile->frozen) {
		counts_free(profile->frozen);
		counts_copy(profile->frozen, &profile->counts);
	}
}

void profile_freeze(struct profile *profile, bool frozen)
{
	if (frozen && !profile->frozen) {
		profile->frozen = NEW(struct counts);
		counts_copy(profile->frozen, &profile->counts);
	} else if (!frozen && profile->frozen) {
		counts_free(profile->frozen);
		free(profile->frozen);
		profile->frozen = NULL;
	}
}

const struct counts *profile_shown_counts(const struct profile *profile)
{
	return profile->moment ? &profile->moment->counts : profile->frozen ?: &profile->counts;
}

const struct status *profile_shown_statuses(const struct profile *profile)
{
	return profile->moment ? profile->moment->statuses : profile->statuses;
}

void profile_show_moment(struct profile *profile, struct moment *moment)
{
	moment_destroy(profile->moment);
	profile->moment = moment;
}

void profile_compare_with(struct profile *profile, struct moment *moment)
{
	moment_destroy(profile->compared);
	profile->compared = moment;
}

struct moment *moment_create(uint64_t since)
{
	struct moment *moment = NEW(struct moment);

	moment->counts.since = moment->counts.now = moment->counts.tracing_since = since;
	statuses_init(moment->statuses);
	return moment;
}

void moment_apply(struct moment *moment, struct profile *profile, const struct event *event)
{
	struct event counted = *event;

	if (event->kind == EVENT_STATUS)
		apply_status(moment->statuses, &moment->counts, event);
	else if (adopt(profile, &counted))
		counts_add(&moment->counts, &counted);
}

void moment_destroy(struct moment *moment)
{
	if (!moment)
		return;
	counts_free(&moment->counts);
	statuses_free(moment->statuses);
	free(moment);
}
