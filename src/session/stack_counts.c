#include "session/stack_counts.h"

#define KEEPING_TIME (3 * SECOND)
/* Of any count, once the table is half full. A stack that comes again is sent again. */
#define CROWDED_LIFETIME (30 * SECOND)
enum {
	BUCKET_KINDS = BUCKET_RESULT + 1,
	LONGEST_FENTRY_CALL = 32, /* from a function's start to its call of a trampoline */
};

struct counted_stack {
	struct counted_as as;
	uint32_t pid, tid, task, stack;
	uint64_t born, used_at, kept_until;
	bool has_returned_credit, was_over, is_waiting;
	bool is_on_the_way; /* its record has not come: all that it holds is what a reset forgot */
	struct stack_count now, reported;
	struct map buckets[BUCKET_KINDS]; /* as reported, by value */
	u64_vec new_buckets[BUCKET_KINDS];
};

static struct bpf_loader *loader_of(const struct stack_counts *counts)
{
	return counts->session->programs->loader;
}

static struct count_owner *owner_of(const struct stack_counts *counts, uint64_t serial)
{
	return map_pointer(&counts->owners, serial);
}

uint32_t stack_counts_add_owner(struct stack_counts *counts, struct count_owner owner)
{
	uint64_t serial = ++counts->last_serial;

	/* The count of last resort, which keeps the total exact when the map is full. */
	if (!bpf_map_set(loader_of(counts)->maps.counts, &serial, &(struct stack_count){ 0 },
			 BPF_NOEXIST))
		return 0;
	loader_of(counts)->settings->has_clocks |= owner.has_clock;
	map_insert(&counts->owners, serial)->pointer = xmemdup(&owner, sizeof(owner));
	map_insert(&counts->stacks, serial)->pointer =
		xmemdup(&(struct counted_stack){ .as = { serial, .owner = (uint32_t)serial,
							 .is_in_scope = true } },
			sizeof(struct counted_stack));
	return (uint32_t)serial;
}

void stack_counts_remove_owner(struct stack_counts *counts, uint32_t serial)
{
	stack_counts_discard(counts, serial);
	free(owner_of(counts, serial));
	map_remove(&counts->owners, serial);
}

static void hold(struct count_owner *owner, uint32_t task, const struct probe_hits *hits)
{
	struct map_entry *entry = map_insert(&owner->unreported, pair_key(task, hits->stack));

	entry->pointer = entry->pointer ?: NEW(struct probe_totals);
	probe_totals_add(entry->pointer, hits);
}

static void free_unreported(struct map *unreported)
{
	map_foreach(entry, unreported)
		probe_totals_free(entry->pointer);
	map_free_pointers(unreported);
}

void stack_counts_flush(struct stack_counts *counts, uint32_t serial, uint64_t time, double factor)
{
	struct count_owner *owner = owner_of(counts, serial);

	if (!owner)
		return;
	map_foreach(entry, &owner->unreported) {
		if (factor > 1)
			probe_totals_scale(entry->pointer, factor, owner->sum_is_signed);
		owner->emit(owner->context, time, pair_high(entry->key),
			    probe_totals_as_event(entry->pointer, 0, pair_low(entry->key)));
	}
	free_unreported(&owner->unreported);
}

void stack_counts_discard(struct stack_counts *counts, uint32_t serial)
{
	struct count_owner *owner = owner_of(counts, serial);

	if (owner)
		free_unreported(&owner->unreported);
}

static void renumber_unreported(struct count_owner *owner, struct renumbering *renumbering)
{
	struct map old = owner->unreported;

	owner->unreported = (struct map){ 0 };
	map_foreach(entry, &old) {
		struct probe_hits hits = probe_totals_as_event(
			entry->pointer, 0, renumber_stack(renumbering, pair_low(entry->key)));

		hold(owner, renumber_task(renumbering, pair_high(entry->key)), &hits);
	}
	free_unreported(&old);
}

void stack_counts_renumber(struct stack_counts *counts, struct renumbering *renumbering)
{
	map_foreach(entry, &counts->stacks) {
		struct counted_stack *known = entry->pointer;

		known->task = renumber_task(renumbering, known->task);
		known->stack = renumber_stack(renumbering, known->stack);
	}
	map_foreach(entry, &counts->owners)
		renumber_unreported(entry->pointer, renumbering);
}

void stack_counts_replace_scope(struct stack_counts *counts)
{
	map_foreach(entry, &counts->stacks) {
		struct counted_stack *known = entry->pointer;

		known->as.is_in_scope = !(entry->key & COUNTS_STACK_KEY) ||
					scope_watch_covers(counts->session->watch, known->pid);
	}
}

/* The frames inside the function's own are the program's and the trampoline's. */
static void trim_trampoline(struct numbers *frames, uint64_t entry)
{
	for (size_t i = 0; i < frames->count; i++) {
		if (frames->items[i] - entry < LONGEST_FENTRY_CALL) {
			*frames = (struct numbers){ frames->items + i, frames->count - i };
			return;
		}
	}
	/* In Linux 7 the function jumps to its trampoline, whose frame then stands for its own. */
	if (frames->count > 1)
		*frames = (struct numbers){ frames->items + 1, frames->count - 1 };
}

void stack_counts_prepare(struct session *session, struct record *record)
{
	struct counted_as *as = &record->sample.counted;
	const struct count_owner *owner = owner_of(session->counts, as->owner);

	if (!owner)
		return;
	as->is_in_tracepoint = owner->is_in_tracepoint;
	as->is_waker = owner->is_of_wakers;
	as->skips_callee = owner->skips_callee;
	if (owner->kernel_entry)
		trim_trampoline(&record->sample.kernel_frames, owner->kernel_entry);
}

void stack_counts_learn_stack(void *context, const struct record *record, uint32_t task,
			      uint32_t stack)
{
	struct stack_counts *counts = context;
	struct map_entry *entry = map_insert(&counts->stacks, record->sample.counted.key);

	entry->pointer = entry->pointer ?: NEW(struct counted_stack);

	struct counted_stack *known = entry->pointer;
	known->is_on_the_way = false;
	known->as = record->sample.counted;
	known->pid = record->pid;
	known->tid = record->tid;
	known->task = task;
	known->stack = stack;
	known->born = record->time;
	known->used_at = clock_now();

	const struct count_owner *owner = owner_of(counts, known->as.owner);
	if (owner && owner->add_label && known->as.label && stack)
		known->stack = owner->add_label(owner->context, stack, known->as.label);
	if (owner && owner->learn_key)
		owner->learn_key(owner->context, record);
}

bool stack_counts_still_sleeps(void *context, const struct record *record)
{
	return count_maps_still_waits(loader_of(context), record->sample.sleeper.thread,
				      record->sample.counted.key);
}

/* A whole system maps far more than its counted stacks go through. */
void stack_counts_note_file(void *context, const struct mapped_file *file, bool is_needed)
{
	const struct stack_counts *counts = context;

	if (counts->owners.count &&
	    (is_needed || counts->session->watch->scope.kind != SCOPE_SYSTEM))
		bpf_programs_add_file(counts->session->programs, file);
}

/* A count whose stack is still on the way is left for a later round, except by a reset. */
static struct counted_stack *find_readable(struct stack_counts *counts, uint64_t key)
{
	struct counted_stack *known = map_pointer(&counts->stacks, key);

	if (!known && counts->is_resetting) {
		known = map_insert(&counts->stacks, key)->pointer = NEW(struct counted_stack);
		known->is_on_the_way = true;
	}
	return known && (!known->is_on_the_way || counts->is_resetting) ? known : NULL;
}

static void read_count(void *context, const void *key, const void *value)
{
	struct stack_counts *counts = context;
	struct counted_stack *known = find_readable(counts, *(const uint64_t *)key);
	struct stack_count count;

	memcpy(&count, value, sizeof(count));
	if (known) {
		known->now = count;
		known->is_waiting = false;
	} else {
		const struct counted_stack *early =
			map_pointer(&counts->stacks, *(const uint64_t *)key);

		counts->session->budget.withheld_hits +=
			count.hits - (early ? early->reported.hits : 0);
	}
}

static void read_wait(void *context, UNUSED const void *key, const void *value)
{
	struct stack_counts *counts = context;
	const struct open_wait *wait = value;
	struct counted_stack *known = find_readable(counts, wait->stack);

	if (!known)
		return;
	known->is_waiting = true;
	*(wait->is_runnable ? &known->now.total_time : &known->now.sum) +=
		wait_length(wait, loader_of(counts)->events->waits_from, counts->collected_at);
}

static void read_bucket(void *context, const void *key, const void *value)
{
	struct stack_counts *counts = context;
	const struct count_bucket *bucket = key;
	struct counted_stack *known = find_readable(counts, bucket->stack);
	uint64_t count = *(const uint64_t *)value;

	if (!known || bucket->kind >= BUCKET_KINDS)
		return;

	struct map_entry *reported = map_insert(&known->buckets[bucket->kind], bucket->value);
	if (count > reported->value) {
		vec_push(&known->new_buckets[bucket->kind], bucket->value);
		vec_push(&known->new_buckets[bucket->kind], count - reported->value);
	}
	reported->value = count;
}

static struct numbers new_pairs(const struct counted_stack *known, enum count_bucket_kind kind)
{
	return (struct numbers){ known->new_buckets[kind].items, known->new_buckets[kind].count };
}

/* The kernel keeps the longest call of all time, which may lie before a reset. */
static uint64_t longest_new_time(const struct counted_stack *known)
{
	struct numbers durations = new_pairs(known, BUCKET_DURATION);
	uint64_t longest = 0;

	if (known->now.longest_time > known->reported.longest_time)
		return known->now.longest_time;
	for (size_t i = 0; i < durations.count; i += 2)
		longest = MAX(longest, durations.items[i]);
	return MIN(longest, known->now.longest_time);
}

uint32_t stack_counts_unstored(struct stack_counts *counts)
{
	return emit_marker_stack(&counts->session->emitter, "[not stored]",
				 "there was no room for the stacks of these calls");
}

static uint32_t stack_of(struct stack_counts *counts, const struct counted_stack *known)
{
	return known->stack ?: stack_counts_unstored(counts);
}

static struct held_count held_by(const struct counted_stack *known)
{
	struct held_count held;

	memcpy(&held, &known->now, sizeof(held));
	return held;
}

static uint32_t task_of(struct stack_counts *counts, const struct counted_stack *known)
{
	return known->task
		       ?: emit_task(&counts->session->emitter,
				    (struct task){ .flags = TASK_UNKNOWN,
						   .comm = "[not stored]",
						   .process_comm = "[not stored]" });
}

static void report(struct stack_counts *counts, struct counted_stack *known)
{
	struct count_owner *owner = owner_of(counts, known->as.owner);

	/* A wait that ended between the reading of the two maps is in neither, until next time. */
	if (owner && owner->is_timed && owner->is_by_thread) {
		known->now.sum = MAX(known->now.sum, known->reported.sum);
		known->now.total_time = MAX(known->now.total_time, known->reported.total_time);
	}

	const struct stack_count *now = &known->now, *before = &known->reported;
	struct probe_hits news = {
		.calls = now->hits - before->hits,
		.flags = now->unbucketed > before->unbucketed ? COUNT_UNBUCKETED : 0,
		.sum = now->sum - before->sum,
		.finished = now->finished - before->finished,
		.total_time = now->total_time - before->total_time,
		.longest_time = longest_new_time(known),
		.durations = new_pairs(known, BUCKET_DURATION),
		.values = new_pairs(known, BUCKET_ARGUMENT),
		.results = new_pairs(known, BUCKET_RESULT),
		.overhead = now->overhead - before->overhead,
		.longest_rough = MIN(now->longest_rough, longest_new_time(known)),
	};

	if (owner && known->as.is_in_scope &&
	    (memcmp(now, before, sizeof(*now)) != 0 ||
	     news.durations.count + news.values.count + news.results.count)) {
		struct held_count held = held_by(known);

		known->used_at = clock_now();
		news.stack = owner->emit ? stack_of(counts, known) : 0;
		if (owner->emit)
			hold(owner, owner->is_by_thread ? task_of(counts, known) : 0, &news);
		else if (owner->hold_key)
			owner->hold_key(owner->context, known->as.key, &held);
		else if (owner->count_key)
			owner->count_key(owner->context, known->as.key, &news);
	}
	counts->session->budget.collected_hits += news.calls;
	known->reported = known->now;
	for (size_t kind = 0; kind < BUCKET_KINDS; kind++)
		vec_free(&known->new_buckets[kind]);
}

static bool is_idle(const struct stack_counts *counts, const struct counted_stack *known,
		    uint64_t now)
{
	const struct count_owner *owner = owner_of(counts, known->as.owner);
	bool has_open_calls =
		owner->is_timed && !owner->is_by_thread && known->now.finished < known->now.hits;

	if (!known->born || has_open_calls)
		return false;
	if (owner->lifetime)
		return now > known->used_at + owner->lifetime;
	return owner->emit && counts->stacks.count > COUNTS_MAX_STACKS / 2 &&
	       now > known->used_at + CROWDED_LIFETIME;
}

static bool is_over(const struct stack_counts *counts, const struct counted_stack *known,
		    uint64_t now)
{
	const struct count_owner *owner = owner_of(counts, known->as.owner);
	const struct process *process =
		map_pointer(&counts->session->resolver.processes.processes, known->pid);

	if (owner && known->is_waiting)
		return false;
	if (!owner || !known->as.is_in_scope)
		return true;
	if (now < known->kept_until)
		return false;
	if (known->as.was_found || is_idle(counts, known, now))
		return true;
	/* What the last processes held when they ended stays on the screen. */
	if (owner->hold_key && held_by(known).blocks != held_by(known).freed_blocks)
		return known->pid && (process ? process->last_exec > known->born
					      : !counts->session->watch->has_ended &&
							!counts->session->is_stopping);
	/* A copy of a stack stands for one hit. */
	if (known->as.credit && known->now.hits && (!owner->is_timed || known->now.finished))
		return true;
	return known->pid &&
	       (!process || (owner->is_by_thread && !map_find(&process->threads, known->tid)));
}

static void free_counted(struct counted_stack *known)
{
	for (size_t kind = 0; kind < BUCKET_KINDS; kind++) {
		map_free(&known->buckets[kind]);
		vec_free(&known->new_buckets[kind]);
	}
	free(known);
}

static void forget(struct stack_counts *counts, uint64_t key)
{
	struct counted_stack *known = map_pointer(&counts->stacks, key);
	const struct count_owner *owner = owner_of(counts, known->as.owner);
	struct stack_count last;

	/* One that was only idle may have been hit since it was collected. */
	if (owner && owner->emit && known->as.is_in_scope &&
	    !bpf_map_lookup_elem(loader_of(counts)->maps.counts, &key, &last) &&
	    last.hits != known->now.hits)
		return;
	if (owner && owner->forget_key)
		owner->forget_key(owner->context, key);
	bpf_map_delete_elem(loader_of(counts)->maps.counts, &key);
	for (uint64_t kind = 0; kind < BUCKET_KINDS; kind++)
		map_foreach(bucket, &known->buckets[kind])
			bpf_map_delete_elem(loader_of(counts)->maps.buckets,
					    &(struct count_bucket){ key, kind, bucket->key });
	map_remove(&counts->stacks, key);
	free_counted(known);
}

void stack_counts_collect(struct stack_counts *counts)
{
	uint64_t now = clock_now();

	counts->session->budget.withheld_hits = 0;
	if (!counts->stacks.count)
		return;
	bpf_map_visit(loader_of(counts)->maps.counts, sizeof(uint64_t), sizeof(struct stack_count),
		      read_count, counts);
	counts->collected_at = MIN(now, counts->waits_until);
	if (counts->waits_until)
		bpf_map_visit(loader_of(counts)->maps.waits, sizeof(uint64_t),
			      sizeof(struct open_wait), read_wait, counts);
	if (loader_of(counts)->settings->has_buckets)
		bpf_map_visit(loader_of(counts)->maps.buckets, sizeof(struct count_bucket),
			      sizeof(uint64_t), read_bucket, counts);
	map_foreach(entry, &counts->stacks) {
		struct counted_stack *known = entry->pointer;

		report(counts, known);
		if (known->is_on_the_way)
			continue;
		if (known->as.credit && !known->has_returned_credit)
			__atomic_fetch_add(&loader_of(counts)->settings->copy_credit,
					   known->as.credit, __ATOMIC_RELAXED);
		known->has_returned_credit = true;
	}
	if (loader_of(counts)->settings->lost_updates && !counts->has_told_of_lost_updates) {
		session_say(counts->session, MESSAGE_PROBLEM, LOST_UPDATES_NOTE);
		counts->has_told_of_lost_updates = true;
	}
}

void stack_counts_expire(struct stack_counts *counts)
{
	uint64_t now = clock_now();
	u64_vec over = { 0 };

	map_foreach(entry, &counts->stacks) {
		struct counted_stack *known = entry->pointer;
		/* One more tick, for a hit that was being counted, and for the kept calls. */
		bool was_over = known->was_over;

		known->was_over = !known->is_on_the_way && is_over(counts, known, now);
		if (was_over && known->was_over)
			vec_push(&over, entry->key);
	}
	vec_foreach(key, &over)
		forget(counts, *key);
	vec_free(&over);
}

void stack_counts_reset(struct stack_counts *counts)
{
	counts->is_resetting = true;
	stack_counts_collect(counts);
	counts->is_resetting = false;
}

static const struct counted_stack *find_resolved(const struct stack_counts *counts, uint64_t key)
{
	const struct counted_stack *known = map_pointer(&counts->stacks, key);

	return known && !known->is_on_the_way && known->as.is_in_scope ? known : NULL;
}

uint32_t stack_counts_stack_of(struct stack_counts *counts, uint64_t key)
{
	const struct counted_stack *known = find_resolved(counts, key);

	return known ? stack_of(counts, known) : 0;
}

uint32_t stack_counts_task_of(struct stack_counts *counts, uint64_t key)
{
	const struct counted_stack *known = find_resolved(counts, key);

	return known ? task_of(counts, known) : 0;
}

void stack_counts_keep(struct stack_counts *counts, uint64_t key)
{
	struct counted_stack *known = map_pointer(&counts->stacks, key);

	if (known)
		known->kept_until = clock_now() + KEEPING_TIME;
}

void stack_counts_locate_interrupts(struct stack_counts *counts)
{
	const struct symbol_table *table = &counts->session->resolver.kernel.symbols.table;
	const struct symbol *start = symbol_table_find_name(table, "__irqentry_text_start"),
			    *end = symbol_table_find_name(table, "__irqentry_text_end");

	if (!start || !end)
		return;
	loader_of(counts)->settings->interrupt_entries = start->start;
	loader_of(counts)->settings->interrupt_entries_size = end->start - start->start;
}

void stack_counts_free(struct stack_counts *counts)
{
	map_foreach(entry, &counts->stacks)
		free_counted(entry->pointer);
	map_free(&counts->stacks);
	map_foreach(entry, &counts->owners)
		stack_counts_discard(counts, (uint32_t)entry->key);
	map_free_pointers(&counts->owners);
}
