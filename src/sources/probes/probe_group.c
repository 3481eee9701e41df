#include "sources/probes/probe_group.h"

#define LATE_NOTE "a new process ran before it could be probed; `wide` probes it in advance"
#define JUMP_NOTE "some calls go on in a function that it jumps to, and are timed only up to there"

_Static_assert((int)COMPARE_LESS == RELATION_LESS && (int)COMPARE_EQUAL == RELATION_EQUAL &&
		       (int)COMPARE_GREATER == RELATION_GREATER &&
		       (int)EXACT_RESULTS_BELOW == COUNTS_EXACT_BELOW,
	       "the model and the BPF programs agree");

static struct core *core_of(const struct probe_group *group)
{
	return group->context->counts->core;
}

static void publish(struct probed_function *function, enum source_state state)
{
	const struct probe_group *group = function->group;
	text_list notes = text_list_copy(&function->notes);
	struct probe event = function->event;

	if (group->has_missed_calls)
		text_list_add(&notes, LATE_NOTE);
	if (group->was_suspended)
		text_list_add(&notes, "calls were not counted while functop was suspended");

	char *note = text_list_join(&notes, "; ");
	event.state = state;
	event.flags = group->has_missed_calls || group->was_suspended || function->is_inlined
			      ? COUNT_PARTIAL
			      : 0;
	/* A rest may hide calls even if the slices around it saw none. */
	event.flags |= group->slicer.has_sliced ? COUNT_ESTIMATED : 0;
	event.note = note;
	emit(&core_of(group)->emitter,
	     (struct event){ EVENT_PROBE, core_now(core_of(group)), .probe = event });
	function->event.state = state;
	text_list_free(&notes);
	free(note);
}

void probe_group_publish(struct probe_group *group)
{
	if (!group->has_started)
		return;
	vec_foreach(function, &group->functions) {
		function->event.id = function->event.id ?: ++group->context->last_id;
		publish(function, group->is_paused ? STATE_PAUSED : STATE_RUNNING);
	}
}

static void count(void *context, UNUSED uint32_t task, const struct probe_hits *news)
{
	struct probed_function *function = context;

	probe_counts_add_hits(&function->unreported, news);
}

static bool find_callee(void *context, uint32_t serial, uint32_t *probe,
			const struct signature **signature)
{
	const struct probe_group *group = context;

	vec_foreach(function, &group->functions) {
		*probe = function->event.id;
		*signature = &function->signature;
		if (function->serial == serial)
			return true;
	}
	return false;
}

static void add_note(struct probed_function *function, const char *note)
{
	if (text_list_has(&function->notes, note))
		return;
	text_list_add(&function->notes, note);
	publish(function, function->event.state);
}

static void flush(void *context, uint64_t time, double factor)
{
	struct probe_group *group = context;

	if (!group->has_started)
		return;
	vec_foreach(function, &group->functions) {
		size_t index = (size_t)(function - group->functions.items);

		map_foreach(entry, &function->unreported.totals) {
			if (factor > 1)
				probe_totals_scale(entry->pointer, factor,
						   function->event.measures &
							   MEASURE_SUM_IS_SIGNED);
			emit(&core_of(group)->emitter,
			     (struct event){ EVENT_PROBE_HITS, time,
					     .probe_hits = probe_totals_as_event(
						     entry->pointer, function->event.id,
						     pair_low(entry->key)) });
		}
		probe_counts_free(&function->unreported);
		if (slicer_probe(&group->slicer, index)->jumped_out)
			add_note(function, JUMP_NOTE);
	}
	if (group->calls.ring)
		call_reader_emit(&group->calls, group->context->counts, find_callee, group);
}

void probe_group_steer(struct probe_group *group)
{
	bool is_off = group->is_paused || group->is_stopped || group->context->is_suspended ||
		      (group->has_started && group->context->counts->sampling->has_ended);

	if (!group->hooks)
		return;

	bool had_sliced = group->slicer.has_sliced;
	hooks_want(group->hooks, slicer_charge(&group->slicer, hooks_take_cost(group->hooks),
					       group->context->share, is_off));
	slicer_switch(&group->slicer, hooks_are_attached(group->hooks), is_off);
	if (hooks_update(group->hooks))
		probe_group_mark_missed(group, true);
	if (group->slicer.has_sliced != had_sliced ||
	    group->is_paused != (group->functions.items->event.state == STATE_PAUSED))
		probe_group_publish(group);
}

static void hooks_changed(void *context, const struct error *failure)
{
	struct probe_group *group = context;

	if (!group->has_started && failure) {
		group->context->settled(group, failure);
		return;
	}
	if (failure) {
		core_say(core_of(group), MESSAGE_PROBLEM, "a process is not being probed: %s",
			 failure->message);
		probe_group_mark_missed(group, true);
	}
	if (!group->has_started) {
		group->has_started = true;
		probe_group_publish(group);
		group->context->settled(group, NULL);
	}
	probe_group_steer(group);
}

static uint32_t function_of(struct stack_counts *counts, const struct probe_target *target)
{
	const struct target_entry *entry = target->entries.items;
	struct emitter *emitter = &counts->core->emitter;

	if (target->module)
		return kernel_names_function(&counts->sampling->resolver->kernel, target->module,
					     target->name);

	uint32_t image =
		emit_image(emitter, (struct image){ 0, IMAGE_FILE, text_basename(entry->file->path),
						    entry->file->path, entry->file->build_id });
	return emit_function(emitter, (struct function){ .image_id = image,
							 .address = entry->address,
							 .name = target->name });
}

static char *title_of(const struct probe_target *target)
{
	char *title = target->module
			      ? xasprintf("[%s]:%s", *target->module ? target->module : "kernel",
					  target->name)
			      : xasprintf("%s:%s", text_basename(target->entries.items->file->path),
					  target->name);
	char *clean = text_sanitize(title);

	free(title);
	return clean;
}

static bool add_function(struct probe_group *group, const struct probe_spec *spec,
			 struct planned_function *planned)
{
	struct stack_counts *counts = group->context->counts;
	struct probe_state *state = slicer_probe(&group->slicer, group->functions.count);

	vec_push(&group->functions, { .group = group,
				      .event = { .function = function_of(counts, planned->target),
						 .spec = group->text,
						 .measures = planned->measures,
						 .sum_name = group->sum_name,
						 .hist_name = group->hist_name },
				      .signature = planned->signature,
				      .notes = planned->notes,
				      .is_inlined = planned->is_partial });
	planned->signature = (struct signature){ 0 };
	planned->notes = (text_list){ 0 };

	struct probed_function *function = vec_last(&group->functions);
	function->title = title_of(planned->target);
	if (probe_spec_keeps_calls(spec) && !group->calls.ring)
		text_list_add(&function->notes, "too many probes keep their latest calls already");
	function->serial = stack_counts_add_owner(
		counts, (struct count_owner){ function, count, .is_timed = spec->is_timed,
					      .has_clock = spec->is_timed });
	*state = (struct probe_state){ .serial = function->serial,
				       .is_timed = spec->is_timed,
				       .call_ring = group->calls.ring,
				       .relations = spec->comparisons,
				       .limit = spec->limit };
	return function->serial;
}

struct probe_group *probe_group_create(struct probe_context *context, const char *text,
				       const struct probe_spec *spec, struct probe_plan *plan,
				       struct error *error)
{
	struct stack_counts *counts = context->counts;
	struct probe_group *group = NEW(struct probe_group);
	uint32_t count = (uint32_t)plan->functions.count;

	*group = (struct probe_group){
		context,
		xstrdup(text),
		xstrdup(spec->sum.name),
		xstrdup(spec->hist.name),
		.slicer = { counts, stack_counts_take_slots(counts, SLOT_PROBE, count), count,
			    flush, group },
		.calls.ring = probe_spec_keeps_calls(spec)
				      ? stack_counts_take_slots(counts, SLOT_CALL_RING, 1)
				      : 0,
	};
	vec_reserve(&group->functions, count);

	bool has_room = group->slicer.first_probe;
	vec_foreach(planned, &plan->functions)
		has_room = has_room && add_function(group, spec, planned);
	if (has_room)
		group->hooks = hooks_create(counts,
					    &(struct hooks_plan){ &plan->sites, PROGRAM_PROBE_USER,
								  group->slicer.first_probe,
								  spec->is_wide },
					    (struct hooks_owner){ group, hooks_changed });
	if (!group->hooks) {
		error_format(error, false, "there is no room for another probe; remove one first");
		probe_group_destroy(group);
		return NULL;
	}
	probe_group_steer(group);
	return group;
}

static void withdraw(struct probe_group *group)
{
	vec_foreach(function, &group->functions) {
		if (function->event.id)
			publish(function, STATE_OFF);
		function->event.id = 0;
		probe_counts_free(&function->unreported);
	}
}

void probe_group_destroy(struct probe_group *group)
{
	struct stack_counts *counts = group->context->counts;

	if (!group->is_stopped)
		withdraw(group);
	hooks_release(group->hooks);
	vec_foreach(function, &group->functions) {
		stack_counts_remove_owner(counts, function->serial);
		free(function->title);
		signature_free(&function->signature);
		text_list_free(&function->notes);
		probe_counts_free(&function->unreported);
	}
	stack_counts_release_slots(counts, SLOT_PROBE, group->slicer.first_probe,
				   group->slicer.probe_count);
	stack_counts_release_slots(counts, SLOT_CALL_RING, group->calls.ring, 1);
	vec_free(&group->functions);
	free(group->text);
	free(group->sum_name);
	free(group->hist_name);
	free(group);
}

void probe_group_restart(struct probe_group *group)
{
	if (!group->has_started)
		return;
	slicer_switch(&group->slicer, false, true);
	withdraw(group);
	slicer_forget(&group->slicer);
	group->has_missed_calls = false;
	probe_group_publish(group);
	probe_group_steer(group);
}

void probe_group_mark_missed(struct probe_group *group, bool has_missed_calls)
{
	if (group->has_missed_calls == has_missed_calls)
		return;
	group->has_missed_calls = has_missed_calls;
	probe_group_publish(group);
}
