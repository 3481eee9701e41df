#include "format/import/perf_data/perf_replay.h"

enum {
	MOST_NAMED_FILES = 3
};

static void add_note(void *context, const char *text)
{
	struct perf_replay *replay = context;

	import_note(replay->import, "%s", text);
}

/* A report has no log. */
static bool forward_event(void *context, const struct event *event)
{
	struct perf_replay *replay = context;

	if (event->kind != EVENT_MESSAGE)
		emit(&replay->output, *event);
	else if (event->message.level == MESSAGE_PROBLEM)
		add_note(replay, event->message.text);
	return true;
}

static void refuse(void *context, const struct error *error)
{
	((struct perf_replay *)context)->refusal = *error;
}

struct perf_replay *perf_replay_start(struct import *import, const struct recorded_machine *machine)
{
	struct perf_replay *replay = NEW(struct perf_replay);

	replay->import = import;
	replay->output = import->emitter;
	import->emitter.handle = forward_event;
	import->emitter.context = replay;
	import->emitter.end = NEVER;
	jobs_init(&replay->jobs, add_note, replay);
	replay->context =
		(struct resolve_context){ &replay->jobs, &import->emitter, import->paths,
					  refuse,	 replay,	   .recorded = machine };
	resolver_init(&replay->resolver, &replay->context, (struct stack_observer){ 0 });
	replay->resolver.wants_inlines = import->wants_inlines;
	return replay;
}

static void wait_for(struct perf_replay *replay, const struct job_queue *queue)
{
	while (jobs_are_pending(&replay->jobs, queue))
		jobs_serve(&replay->jobs, NEVER, -1);
}

void perf_replay_add(struct perf_replay *replay, struct record *record)
{
	struct import *import = replay->import;
	struct resolver *resolver = &replay->resolver;

	/* They tell which frames were interrupted, and so how to read the next. */
	if (record->kind == RECORD_SAMPLE && record->sample.kernel_frames.count &&
	    !resolver->kernel.is_loaded) {
		kernel_names_load(&resolver->kernel);
		wait_for(replay, &kallsyms_queue);
	}
	record->time = record->time ? import_advance(import, record->time) : MAX(import->now, 1);
	import_tick_seconds(import);
	resolver_add(resolver, record);
	/* Unlike a ring, a file can wait until a program has been read. */
	while (resolver->waiting.count && jobs_are_pending(&replay->jobs, NULL))
		jobs_serve(&replay->jobs, NEVER, -1);
	if (import->now >= replay->next_sweep) {
		replay->next_sweep = import->now + SECOND;
		process_table_sweep(&resolver->processes);
	}
}

static void tell_of_trust(struct perf_replay *replay)
{
	text_list names = { 0 };
	size_t count = 0;

	vec_foreach(file, &replay->resolver.files.files)
		if ((*file)->is_on_trust && count++ < MOST_NAMED_FILES)
			text_list_add(&names, text_basename((*file)->path));
	if (count > MOST_NAMED_FILES)
		vec_push(&names, xasprintf("%zu more", count - MOST_NAMED_FILES));

	char *list = text_list_phrase(&names, " and ");
	if (count)
		import_note(
			replay->import,
			"%s has no build id for %s, so the names there are right only if %s the "
			"same as then; perf record --buildid-mmap writes the ids",
			replay->import->input.name, list,
			count == 1 ? "that file is" : "those files are");
	free(list);
}

bool perf_replay_finish(struct perf_replay *replay, struct error *error)
{
	struct import *import = replay->import;
	bool is_usable = !replay->refusal.message[0];

	replay->jobs.are_abandoned = import->input.is_refused || !is_usable;
	wait_for(replay, NULL);
	resolver_update_names(&replay->resolver, true);
	wait_for(replay, NULL);
	tell_of_trust(replay);
	if (!is_usable)
		*error = replay->refusal;
	import->emitter.handle = replay->output.handle;
	import->emitter.context = replay->output.context;
	jobs_drain(&replay->jobs);
	if (jobs_must_stay(&replay->jobs))
		return is_usable;
	resolver_free(&replay->resolver);
	jobs_free(&replay->jobs);
	free(replay);
	return is_usable;
}
