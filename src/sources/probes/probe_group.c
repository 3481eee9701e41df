#include "sources/probes/probe_group.h"

#include "sources/probes/probe_calls.h"
#include "sources/probes/probe_keys.h"

#define LATE_NOTE                                                                                  \
	"a new process ran before it could be probed; add `wide` to the probe to count its first " \
	"calls too"
#define JUMP_NOTE "some calls go on in a function that it jumps to, and are timed only up to there"
#define SLICED_SLOW_NOTE                                                                           \
	"over budget, so counting rests at times and misses slow calls; --budget 0 (key B) sees "  \
	"them all"
/* Of `slow=p99`, until a call has finished. */
#define FIRST_THRESHOLD SECOND
/* A call is seen only within one slice, so slices must be longer than slow calls. */
#define LONGEST_WINDOW (5 * SECOND)
enum {
	THRESHOLDS_IN_A_WINDOW = 20
};

_Static_assert((int)COMPARE_LESS == RELATION_LESS && (int)COMPARE_EQUAL == RELATION_EQUAL &&
		       (int)COMPARE_GREATER == RELATION_GREATER &&
		       (int)EXACT_RESULTS_BELOW == COUNTS_EXACT_BELOW,
	       "the model and the BPF programs agree");

static bool may_have_wrapped(const struct probed_function *function)
{
	return function->summed >=
	       (function->event.measures & MEASURE_SUM_IS_SIGNED ? 0x1p63 : 0x1p64);
}

static void publish(struct probed_function *function, enum source_state state)
{
	struct session *session = function->group->set.session;
	uint32_t doubts = function->group->set.doubts;
	text_list notes = text_list_copy(&function->notes);
	struct probe event = function->event;

	if (map_find(&function->group->set.moved.probes,
		     (uint64_t)(function - function->group->functions.items)))
		text_list_add(&notes, MOVED_NOTE);
	else
		doubts &= ~(uint32_t)DOUBT_MOVED;
	if (doubts & DOUBT_LATE)
		text_list_add(&notes, LATE_NOTE);
	if (doubts & DOUBT_SUSPENDED)
		text_list_add(&notes, "calls were not counted while functop was suspended");
	if (may_have_wrapped(function))
		text_list_add(
			&notes,
			"the values add up to more than 64 bits hold, so the sums may be wrong");
	if (function->has_many_keys)
		notes_add(
			&notes,
			"%s has more than %d values, and the later ones share the row " OTHER_NAME,
			function->event.key_name, PROBE_MAX_KEYS);
	if (doubts & DOUBT_ESTIMATED && function->group->explains_slow_calls)
		text_list_add(&notes, SLICED_SLOW_NOTE);
	probe_set_explain(&function->group->set, &notes);

	char *note = text_list_join(&notes, "; ");
	event.state = state;
	event.flags =
		doubts & ~(uint32_t)DOUBT_ESTIMATED || function->is_inlined ? COUNT_PARTIAL : 0;
	/* A rest may hide calls even if the slices around it saw none. */
	event.flags |= doubts & DOUBT_ESTIMATED ? COUNT_ESTIMATED : 0;
	event.flags |= may_have_wrapped(function) ? COUNT_WRAPPED : 0;
	event.note = note;
	emit(&session->emitter,
	     (struct event){ EVENT_PROBE, session_now(session), .probe = event });
	function->event.state = state;
	text_list_free(&notes);
	free(note);
}

static void publish_all(void *owner)
{
	struct probe_group *group = owner;

	if (!group->set.has_started)
		return;
	/* One that explains slow calls counts nothing until the scheduler is hooked too. */
	group->has_counted |= group->set.account.is_running || !group->explains_slow_calls;
	vec_foreach(function, &group->functions) {
		function->event.id = function->event.id ?: ++group->context->last_id;
		publish(function, group->set.is_paused ? STATE_PAUSED
				  : group->has_counted ? STATE_RUNNING
						       : STATE_STARTING);
	}
}

static void emit_hits(void *context, uint64_t time, UNUSED uint32_t task, struct probe_hits hits)
{
	struct probed_function *function = context;

	hits.probe = function->event.id;
	if (function->group->explains_slow_calls && !function->group->threshold)
		timing_add(&function->timing, &(struct path_timing){ .calls = hits.finished,
								     .max = hits.longest_time,
								     .histogram = hits.durations });
	if (hits.flags & COUNT_UNBUCKETED)
		probe_set_doubt(&function->group->set, DOUBT_UNBUCKETED);
	emit(&function->group->set.session->emitter,
	     (struct event){ EVENT_PROBE_HITS, time, .probe_hits = hits });
}

static void emit_latest_calls(struct probe_group *group)
{
	struct session *session = group->set.session;
	const struct probe_call_ring *ring =
		&session->programs->loader->call_rings[group->call_ring - 1];
	uint64_t newest = __atomic_load_n(&ring->serial, __ATOMIC_RELAXED);

	for (size_t age = 1; age <= PROBE_KEPT_CALLS; age++) {
		size_t slot = (newest + age) % PROBE_KEPT_CALLS;
		struct probe_call call;

		if (!bpf_copy_if_settled(&call, &ring->calls[slot], sizeof(call)) ||
		    call.sequence == group->seen_calls[slot])
			continue;
		vec_foreach(function, &group->functions) {
			uint32_t stack = stack_counts_stack_of(session->counts, call.stack);

			/* One whose stack is still on the way is left for the next time. */
			if (function->serial != call.probe_serial || !stack)
				continue;

			struct probed_call event = probe_call_describe(
				&call, &function->signature, &session->resolver.processes);
			event.probe = function->event.id;
			event.stack = stack;
			group->seen_calls[slot] = call.sequence;
			emit(&session->emitter,
			     (struct event){ EVENT_PROBED_CALL,
					     emitter_time(&session->emitter, call.time),
					     .probed_call = event });
			probed_call_free(&event);
		}
	}
}

static void measure_sum(struct probed_function *function, struct probe_state *state, double factor)
{
	bool had_wrapped = may_have_wrapped(function);

	function->summed += (double)__atomic_exchange_n(&state->summed_units, 0, __ATOMIC_RELAXED) *
			    PROBE_SUM_UNIT * factor;
	if (!had_wrapped && may_have_wrapped(function))
		publish(function, function->event.state);
}

static struct probe_state *state_of(const struct probed_function *function)
{
	return probe_set_state(&function->group->set,
			       (size_t)(function - function->group->functions.items));
}

/* Publishes what the programs have to say of keys and of slow calls, if that has changed. */
static void follow_state(struct probed_function *function, struct probe_state *state)
{
	uint64_t unexplained = __atomic_exchange_n(&state->unexplained_calls, 0, __ATOMIC_RELAXED);
	bool has_many_keys = state->key_count >= PROBE_MAX_KEYS;

	if (function->timing.calls)
		state->threshold = MAX(timing_percentile(&function->timing, 99), 1);
	state->longest_explained = 0;
	if (!unexplained && has_many_keys == function->has_many_keys &&
	    state->threshold == function->event.threshold)
		return;
	function->has_many_keys = has_many_keys;
	function->event.unexplained += unexplained;
	function->event.threshold = state->threshold;
	publish(function, function->event.state);
}

static void flush(void *owner, uint64_t time, double factor)
{
	struct probe_group *group = owner;

	if (!group->set.has_started)
		return;
	vec_foreach(function, &group->functions) {
		struct probe_state *state = state_of(function);

		stack_counts_flush(group->set.session->counts, function->serial, time, factor);
		measure_sum(function, state, factor);
		follow_state(function, state);
		if (state->jumped_out && !text_list_has(&function->notes, JUMP_NOTE)) {
			text_list_add(&function->notes, JUMP_NOTE);
			publish(function, function->event.state);
		}
	}
	if (group->call_ring)
		emit_latest_calls(group);
}

static void steer(struct probe_group *group)
{
	probe_set_steer(&group->set);
	if (!group->has_counted && group->set.account.is_running)
		publish_all(group);
}

static void attached(void *owner, const struct error *failure, UNUSED bool was_awaited)
{
	struct probe_group *group = owner;

	if (!group->set.has_started && failure) {
		group->context->settled(group, failure);
		return;
	}
	if (failure)
		session_say(group->set.session, MESSAGE_PROBLEM,
			    "a process is not being probed: %s", failure->message);
	group->set.has_gaps = failure;
	if (!group->set.has_started && !--group->awaited_attachments) {
		group->set.has_started = true;
		publish_all(group);
		group->context->settled(group, NULL);
	}
	steer(group);
}

static bool want_hooks(struct probe_context *context)
{
	uint64_t shortest = 0;

	vec_foreach(each, &context->groups) {
		struct probe_group *group = *each;

		if (!group->wants_hooks)
			continue;
		shortest = MIN(shortest ?: NEVER, group->threshold ?: 1);
		context->session->programs->loader->slow->payer = group->set.first_probe;
	}
	return slow_hooks_want(&context->hooks, shortest);
}

static bool accompany(void *owner, bool is_wanted)
{
	struct probe_group *group = owner;

	if (!group->explains_slow_calls)
		return true;
	group->wants_hooks = is_wanted;
	group->set.hooking_cost += group->context->hooks.hooking_cost;
	group->context->hooks.hooking_cost = 0;
	return want_hooks(group->context);
}

/* Without an epoch the hooks drop its open calls, whose ends will not be seen. */
static void stopped(void *owner)
{
	struct probe_group *group = owner;

	vec_foreach(function, &group->functions) {
		if (!group->explains_slow_calls)
			break;
		slow_calls_let_go(&group->context->slow_calls, function->serial);
		state_of(function)->epoch = 0;
	}
}

static const struct probe_set_ops set_ops = { flush, attached, .doubts_changed = publish_all,
					      .accompany = accompany, stopped };

void probe_groups_hooks_changed(void *context, const struct error *failure)
{
	struct probe_context *shared = context;

	/* A group that fails is taken out of the list. */
	for (size_t i = shared->groups.count; i--;) {
		struct probe_group *group = shared->groups.items[i];

		if (!group->explains_slow_calls)
			continue;
		group->wants_hooks &= !failure;
		if (!failure)
			steer(group);
		else
			shared->settled(group, failure);
	}
}

bool probe_groups_find_subject(void *context, uint32_t serial, struct slow_subject *subject)
{
	vec_foreach(group, &((struct probe_context *)context)->groups) {
		vec_foreach(function, &(*group)->functions) {
			*subject = (struct slow_subject){ function->event.id, &function->signature,
							  function->key_form };
			if (function->serial == serial)
				return function->event.id;
		}
	}
	return false;
}

static uint32_t add_label(void *context, uint32_t stack, uint64_t label)
{
	const struct probed_function *function = context;

	return probe_key_emit(function->group->set.session, stack, label, function->key_form);
}

static uint32_t function_of(struct session *session, const struct probe_target *target)
{
	const struct target_entry *entry = target->entries.items;

	if (target->module)
		return kernel_names_function(&session->resolver.kernel, target->module,
					     target->name);
	return session_function(session, entry->file, entry->address, target->name);
}

static char *title_of(const struct probe_target *target)
{
	if (target->module)
		return text_format_sanitized("[%s]:%s", *target->module ? target->module : "kernel",
					     target->name);
	return text_format_sanitized("%s:%s", probe_target_image(target), target->name);
}

static bool add_function(struct probe_group *group, const struct probe_spec *spec,
			 struct planned_function *planned)
{
	struct session *session = group->set.session;
	struct probe_state *state = probe_set_state(&group->set, group->functions.count);

	vec_push(&group->functions,
		 { .group = group,
		   .event = { .function = function_of(session, planned->target),
			      .spec = group->text,
			      .measures = planned->measures,
			      .sum_name = group->sum.text,
			      .hist_name = group->hist.text,
			      .key_name = group->by.text,
			      .threshold = spec->explains_slow_calls
						   ? spec->threshold ?: FIRST_THRESHOLD
						   : 0 },
		   .signature = planned->signature,
		   .notes = planned->notes,
		   .is_inlined = planned->is_partial,
		   .key_form = planned->key_form });
	planned->signature = (struct signature){ 0 };
	planned->notes = (text_list){ 0 };

	struct probed_function *function = vec_last(&group->functions);
	function->title = title_of(planned->target);
	if (probe_spec_keeps_calls(spec) && !group->call_ring)
		text_list_add(&function->notes, "too many probes keep their latest calls already");
	if (group->call_ring && function->signature.parameters.count > PROBE_MAX_ARGUMENTS)
		notes_add(&function->notes, "its latest calls show only the first %d arguments",
			  PROBE_MAX_ARGUMENTS);
	function->serial = stack_counts_add_owner(
		session->counts,
		(struct count_owner){ function, emit_hits, .is_timed = spec->is_timed,
				      .has_clock = spec->is_timed,
				      .sum_is_signed = planned->measures & MEASURE_SUM_IS_SIGNED,
				      .kernel_entry = planned->trampoline_of,
				      .add_label = add_label });
	state->serial = function->serial;
	state->is_timed = spec->is_timed;
	state->call_ring = group->call_ring;
	state->relations = spec->comparisons;
	state->limit = planned->limit;
	state->threshold = function->event.threshold;
	return function->serial;
}

struct probe_group *probe_group_create(struct probe_context *context, const char *text,
				       const struct probe_spec *spec, struct probe_plan *plan,
				       struct error *error)
{
	struct session *session = context->session;
	struct probe_group *group = NEW(struct probe_group);

	*group = (struct probe_group){
		context,
		xstrdup(text),
		.sum = spec->sum,
		.hist = spec->hist,
		.by = spec->by,
		.explains_slow_calls = spec->explains_slow_calls,
		.threshold = spec->threshold,
		.call_ring = probe_spec_keeps_calls(spec)
				     ? bpf_programs_take_slots(session->programs, SLOT_CALL_RING, 1)
				     : 0,
	};
	vec_reserve(&group->functions, plan->functions.count);
	vec_push(&context->groups, group);
	probe_set_init(&group->set, session, &set_ops, group);
	group->set.account.window =
		MAX(MIN(spec->threshold, LONGEST_WINDOW / THRESHOLDS_IN_A_WINDOW) *
			    THRESHOLDS_IN_A_WINDOW,
		    BUDGET_WINDOW);

	bool has_room = probe_set_reserve(&group->set, (uint32_t)plan->functions.count);
	vec_foreach(planned, &plan->functions)
		has_room = has_room && add_function(group, spec, planned);
	for (size_t side = 0; has_room && side < SIDE_COUNT; side++) {
		struct attachment_plan sites = { &plan->sites[side], plan->programs[side],
						 spec->is_wide, .is_awaited = true };

		group->awaited_attachments += sites.sites->count > 0;
		has_room = !sites.sites->count || probe_set_attach(&group->set, &sites);
	}
	if (!has_room) {
		error_format(error, true, "there is no room for another probe; remove one first");
		probe_group_destroy(group);
		return NULL;
	}
	probe_set_steer(&group->set);
	return group;
}

static void withdraw(struct probe_group *group)
{
	vec_foreach(function, &group->functions) {
		if (function->event.id)
			publish(function, STATE_OFF);
		function->event.id = 0;
		function->summed = 0;
		stack_counts_discard(group->set.session->counts, function->serial);
	}
}

void probe_group_destroy(struct probe_group *group)
{
	struct session *session = group->set.session;

	if (!session->is_stopping)
		withdraw(group);
	vec_remove(&group->context->groups, group);
	if (group->wants_hooks && !session->is_stopping)
		want_hooks(group->context);
	probe_set_free(&group->set);
	vec_foreach(function, &group->functions) {
		if (*group->by.name && !session->is_stopping)
			probe_keys_forget(session->programs->loader, function->serial);
		vec_free(&function->timing.buckets);
		stack_counts_remove_owner(session->counts, function->serial);
		free(function->title);
		signature_free(&function->signature);
		text_list_free(&function->notes);
	}
	bpf_programs_release_slots(session->programs, SLOT_CALL_RING, group->call_ring, 1);
	vec_free(&group->functions);
	free(group->text);
	free(group->replaced);
	free(group);
}

void probe_group_pause(struct probe_group *group, bool is_paused)
{
	group->set.is_paused = is_paused;
	probe_set_steer(&group->set);
	publish_all(group);
}

void probe_group_reset(struct probe_group *group)
{
	vec_foreach(function, &group->functions) {
		if (function->has_many_keys) {
			probe_keys_forget(group->set.session->programs->loader, function->serial);
			state_of(function)->key_count = 0;
		}
		function->has_many_keys = false;
		function->event.unexplained = 0;
		vec_free(&function->timing.buckets);
		function->timing = (struct timing){ 0 };
	}
	if (group->explains_slow_calls || *group->by.name)
		publish_all(group);
}

void probe_group_restart(struct probe_group *group)
{
	probe_set_restart(&group->set);
	probe_group_reset(group);
	withdraw(group);
	publish_all(group);
}
