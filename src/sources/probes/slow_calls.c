#include "sources/probes/slow_calls.h"

#include "base/descriptors.h"
#include "model/thread_states.h"
#include "sources/probes/probe_calls.h"
#include "sources/probes/probe_keys.h"
#include "sources/probes/slow_parts.h"

#include <errno.h>

/* For a stack that waits for its file to be read. */
#define PATIENCE (10 * SECOND)

_Static_assert((int)SLOW_RUNNING == THREAD_RUNNING && (int)SLOW_UNATTRIBUTED == THREAD_UNATTRIBUTED,
	       "the model and the BPF programs agree");

struct spilled_part {
	struct slow_part part;
	uint32_t spill;
};

struct followed_call {
	struct slow_record record; /* the latest that was slow; its start is 0 until there is one */
	uint64_t recorded_at;
	VEC(struct spilled_part) spilled;
	uint64_t seen_at, held_since;
	bool is_over, is_end_unseen;
};

static const struct bpf_loader *loader_of(const struct slow_calls *slow)
{
	return slow->session->programs->loader;
}

static uint64_t serial_of(const struct slow_record *record)
{
	return hash_mix(record->start, pair_key(record->call.probe_serial, record->call.tid));
}

static struct followed_call *follow(struct slow_calls *slow, const struct slow_record *record)
{
	struct map_entry *entry = map_insert(&slow->calls, serial_of(record));
	struct followed_call *call = entry->pointer ?: (entry->pointer = NEW(struct followed_call));

	call->seen_at = slow->last_look;
	return call;
}

static void forget(struct slow_calls *slow, uint64_t serial)
{
	struct followed_call *call = map_pointer(&slow->calls, serial);

	vec_free(&call->spilled);
	free(call);
	map_remove(&slow->calls, serial);
}

static int take_record(void *context, void *data, size_t size)
{
	struct slow_record record = { 0 };

	memcpy(&record, data, MIN(size, sizeof(record)));

	struct followed_call *call = follow(context, &record);
	if (record.progress != SLOW_OPEN) {
		call->record = record;
		call->is_over = true;
		call->is_end_unseen = record.progress == SLOW_LEFT;
		return 0;
	}
	for (size_t i = 0; i < MIN(record.part_count, SLOW_PARTS_AT_ONCE); i++)
		vec_push(&call->spilled, { record.parts[i], record.spills });
	return 0;
}

bool slow_calls_open(struct slow_calls *slow, struct error *error)
{
	slow->ring = slow->ring
			     ?: ring_buffer__new(loader_of(slow)->maps.slow_ring, take_record, slow,
						 NULL);
	return slow->ring || error_set(error, "cannot map the ring of slow calls: %s",
				       descriptors_strerror(errno));
}

void slow_calls_free(struct slow_calls *slow)
{
	map_foreach(entry, &slow->calls)
		vec_free(&((struct followed_call *)entry->pointer)->spilled);
	map_free_pointers(&slow->calls);
	ring_buffer__free(slow->ring);
}

/* Returns whether it has come. */
static bool keep_stack(const struct slow_calls *slow, uint64_t key)
{
	stack_counts_keep(slow->session->counts, key);
	return !key || stack_counts_stack_of(slow->session->counts, key);
}

/* Returns whether all have come. */
static bool keep_stacks(const struct slow_calls *slow, const struct slow_record *record)
{
	bool are_here = keep_stack(slow, record->call.stack);

	if (record->state != SLOW_RUNNING)
		are_here &= keep_stack(slow, record->wait_stack);
	if (record->state != SLOW_RUNNING && record->woken_at)
		are_here &= keep_stack(slow, record->waker);
	for (size_t i = 0; i < MIN(record->part_count, SLOW_PARTS_AT_ONCE); i++) {
		are_here &= keep_stack(slow, record->parts[i].stack);
		are_here &= keep_stack(slow, record->parts[i].waker);
	}
	return are_here;
}

static void look_at_record(void *context, UNUSED const void *key, const void *value)
{
	struct slow_calls *slow = context;
	const struct slow_record *record = value;
	const struct probe_state *probe =
		&loader_of(slow)->probes[record->probe % PROBE_MAX_PROBES];
	uint64_t now = clock_now();

	/* The two times differ in a copy that was made while the next call took the record. */
	if (!record->start || record->start != record->call.time ||
	    record->progress > SLOW_UNFOLLOWED || record->epoch != probe->epoch)
		return;
	keep_stacks(slow, record);

	bool is_slow = slow_record_duration(record, now) >= probe->threshold;
	struct followed_call *call =
		is_slow || record->spills || map_find(&slow->calls, serial_of(record))
			? follow(slow, record)
			: NULL;
	if (call && !call->is_over && is_slow) {
		call->record = *record;
		call->recorded_at = now;
	}
}

/* The ring comes second, so that it has all that a record has sent ahead. */
static void look(struct slow_calls *slow)
{
	slow->last_look = clock_now();
	bpf_map_visit(loader_of(slow)->maps.slow_records, sizeof(uint64_t),
		      sizeof(struct slow_record), look_at_record, slow);
	ring_buffer__consume(slow->ring);
}

static uint32_t stack_of(const struct slow_calls *slow, uint64_t key)
{
	return stack_counts_stack_of(slow->session->counts, key)
		       ?: stack_counts_unstored(slow->session->counts);
}

/* A part with no stack of its own is somewhere below the call's. */
static void add_part(const struct slow_calls *slow, u64_vec *numbers, const struct slow_part *part,
		     uint32_t call_stack)
{
	struct session *session = slow->session;
	uint32_t stack = part->stack ? stack_of(slow, part->stack) : call_stack;
	uint32_t waker_task = stack_counts_task_of(session->counts, part->waker);

	if (!part->stack && part->state == SLOW_RUNNING)
		stack = emit_stack(&session->emitter, stack,
				   emit_marker_location(
					   &session->emitter, UNSAMPLED_NAME,
					   "the call ran too briefly for a sample to show where"));

	const uint64_t fields[PART_FIELDS] = {
		[PART_STATE] = part->state,
		[PART_STACK] =
			thread_state_emit(&session->emitter, stack, (enum thread_state)part->state),
		[PART_WAKER_TASK] = waker_task,
		[PART_WAKER_STACK] = waker_task ? stack_of(slow, part->waker) : 0,
		[PART_TIME] = part->time,
		[PART_COUNT] = part->count,
	};
	vec_append(numbers, fields, PART_FIELDS);
}

static u64_vec list_parts(const struct slow_calls *slow, const struct followed_call *call,
			  uint32_t call_stack)
{
	slow_part_vec parts = { 0 };
	u64_vec numbers = { 0 };

	vec_foreach(spilled, &call->spilled)
		if (spilled->spill < call->record.spills)
			vec_push(&parts, spilled->part);
	slow_parts_complete(&parts, &call->record, call->recorded_at);
	vec_foreach(part, &parts)
		if (part->time && part->state < THREAD_STATE_COUNT)
			add_part(slow, &numbers, part, call_stack);
	vec_free(&parts);
	return numbers;
}

/* The call has its own key, which is whole even where its row is [other]. */
static uint32_t stack_without_key(const struct slow_calls *slow, uint64_t key)
{
	const struct catalog *catalog = &slow->session->profile->catalog;
	uint32_t stack = stack_of(slow, key);

	return catalog->functions.items[catalog_leaf(catalog, stack)]->flags & FUNCTION_KEY
		       ? catalog->stacks.items[stack].parent
		       : stack;
}

static void emit_call(const struct slow_calls *slow, const struct followed_call *call,
		      const struct slow_subject *subject)
{
	const struct slow_record *record = &call->record;
	struct emitter *emitter = &slow->session->emitter;
	struct explained_call explained = { .call = probe_call_describe(
						    &record->call, subject->signature,
						    &slow->session->resolver.processes) };
	bool is_number = false;
	char *key = record->key.form ? probe_key_text(&record->key, subject->key_form, &is_number)
				     : xstrdup("");

	explained.call.probe = subject->probe;
	explained.call.stack = stack_without_key(slow, record->call.stack);
	explained.call.serial = serial_of(record);
	explained.call.duration = slow_record_duration(record, call->recorded_at);
	explained.call.flags |= (call->is_end_unseen ? CALL_END_UNSEEN : 0) |
				(record->key.form ? CALL_HAS_KEY : 0) |
				(is_number ? CALL_KEY_IS_NUMBER : 0);
	explained.key = key;

	u64_vec parts = list_parts(slow, call, explained.call.stack);
	uint64_t time = emitter_time(
		emitter, MAX(record->ended_at, record->start + explained.call.duration));
	explained.parts = (struct numbers){ parts.items, parts.count };
	explained.age = time - emitter_time(emitter, record->start);
	emit(emitter, (struct event){ EVENT_EXPLAINED_CALL, time, .explained = explained });
	probed_call_free(&explained.call);
	vec_free(&parts);
	free(key);
}

/* Returns whether nothing more will come of it. */
static bool flush_call(const struct slow_calls *slow, struct followed_call *call,
		       uint64_t look_before)
{
	struct slow_subject subject;

	/* It was missing from two looks: it was fast after all, or there was no room for its end.
	 */
	if (!call->is_over && call->seen_at < look_before)
		call->is_over = call->is_end_unseen = true;

	bool are_here = !call->record.start || keep_stacks(slow, &call->record);
	vec_foreach(spilled, &call->spilled) {
		are_here &= keep_stack(slow, spilled->part.stack);
		are_here &= keep_stack(slow, spilled->part.waker);
	}
	if (!call->record.start ||
	    !slow->find_subject(slow->owner, call->record.call.probe_serial, &subject))
		return call->is_over;
	call->held_since = are_here ? 0 : call->held_since ?: slow->last_look;
	if (!are_here && slow->last_look < call->held_since + PATIENCE &&
	    !slow->session->is_stopping)
		return false;
	emit_call(slow, call, &subject);
	return call->is_over;
}

void slow_calls_flush(struct slow_calls *slow)
{
	uint64_t look_before = slow->last_look;
	u64_vec done = { 0 };

	if (!slow->ring)
		return;
	look(slow);
	map_foreach(entry, &slow->calls)
		if (flush_call(slow, entry->pointer, look_before))
			vec_push(&done, entry->key);
	vec_foreach(serial, &done)
		forget(slow, *serial);
	vec_free(&done);
}

void slow_calls_let_go(struct slow_calls *slow, uint32_t serial)
{
	look(slow);
	map_foreach(entry, &slow->calls) {
		struct followed_call *call = entry->pointer;

		if (call->is_over || call->record.call.probe_serial != serial)
			continue;
		call->is_over = true;
		call->is_end_unseen = !slow->session->is_stopping;
	}
}
