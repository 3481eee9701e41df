#include "sources/events/holdings.h"

#include "base/units.h"

#define SWEEP_INTERVAL (5 * SECOND)
enum {
	/* Where frees have been missed: of blocks, and of separate times at which a stack got some.
	 */
	LEAST_EVIDENCE = 3
};

struct holder {
	struct held_count count;
	struct held_count flushed;    /* as of the last flush */
	double all_bytes, all_blocks; /* that it has ever got, with those in rests */
	uint64_t shown_bytes, shown_blocks;
};

struct sweep_job {
	int blocks, counts;
	struct map presences; /* by the key of a stack: 1 if it has a count, else 2 */
	u64_vec orphans;
};

static void hold_key(void *context, uint64_t key, const struct held_count *count)
{
	struct map_entry *entry = map_insert(&((struct holdings *)context)->holders, key);
	struct holder *holder = entry->pointer ?: (entry->pointer = NEW(struct holder));

	holder->count = *count;
}

static void show(struct holdings *holdings, uint64_t key, uint64_t time, uint64_t bytes,
		 uint64_t blocks)
{
	struct stack_counts *counts = holdings->session->counts;
	struct holder *holder = map_pointer(&holdings->holders, key);
	struct holding change = { .bytes = bytes - holder->shown_bytes,
				  blocks - holder->shown_blocks };

	if ((!change.bytes && !change.blocks) ||
	    !(change.stack = stack_counts_stack_of(counts, key)))
		return;
	change.task = stack_counts_task_of(counts, key);
	emit(&holdings->session->emitter, (struct event){ EVENT_HOLDING, time, .holding = change });
	holder->shown_bytes = bytes;
	holder->shown_blocks = blocks;
}

/* Its process has gone, or has begun another program, and with that all its memory is free. */
static void forget_key(void *context, uint64_t key)
{
	struct holdings *holdings = context;
	struct holder *holder = map_pointer(&holdings->holders, key);

	if (!holder)
		return;
	show(holdings, key, session_now(holdings->session), 0, 0);
	holdings->has_orphans |= holder->count.blocks != holder->count.freed_blocks;
	map_remove(&holdings->holders, key);
	free(holder);
}

uint32_t holdings_start(struct holdings *holdings, struct session *session)
{
	/* An earlier count may have left its blocks. */
	*holdings = (struct holdings){ session, .has_orphans = true,
				       .next_sweep = clock_now() + SWEEP_INTERVAL };
	return stack_counts_add_owner(
		session->counts,
		(struct count_owner){ holdings, .is_by_thread = true, .skips_callee = true,
				      .forget_key = forget_key, .hold_key = hold_key });
}

void holdings_end(struct holdings *holdings, uint32_t serial)
{
	stack_counts_remove_owner(holdings->session->counts, serial);
	map_free_pointers(&holdings->holders);
	witnesses_free(&holdings->witnesses);
	*holdings = (struct holdings){ 0 };
}

static void judge_block(void *context, const void *key, const void *value)
{
	struct sweep_job *job = context;
	const struct held_block *block = value;
	struct map_entry *presence = map_insert(&job->presences, block->stack);
	struct stack_count count;

	presence->value = presence->value
				  ?: bpf_map_lookup_elem(job->counts, &block->stack, &count) ? 2
											     : 1;
	if (presence->value == 2)
		vec_push(&job->orphans, *(const uint64_t *)key);
}

/* A live process may have got the address again in the meantime. */
static void sweep(void *data)
{
	struct sweep_job *job = data;
	struct held_block block;

	bpf_map_visit(job->blocks, sizeof(uint64_t), sizeof(block), judge_block, job);
	vec_foreach(key, &job->orphans)
		if (!bpf_map_lookup_elem(job->blocks, key, &block) &&
		    map_value(&job->presences, block.stack) == 2)
			bpf_map_delete_elem(job->blocks, key);
	vec_free(&job->orphans);
	map_free(&job->presences);
}

static void start_sweep(struct holdings *holdings)
{
	struct session *session = holdings->session;
	const struct map_descriptors *maps = &session->programs->loader->maps;
	struct sweep_job job = { maps->held_blocks, .counts = maps->counts };

	if (!holdings->has_orphans || session->is_stopping || clock_now() < holdings->next_sweep)
		return;
	holdings->has_orphans = false;
	holdings->next_sweep = clock_now() + SWEEP_INTERVAL;
	jobs_submit(&session->jobs, &probe_queue,
		    (struct job_plan){ xmemdup(&job, sizeof(job)), .work = sweep });
}

/* It keeps getting blocks, and none that has outlasted a gap has been freed or handed out again. */
static bool looks_like_leak(const struct held_count *count)
{
	return !count->late_frees && count->watches >= LEAST_EVIDENCE &&
	       count->blocks >= count->freed_blocks + LEAST_EVIDENCE;
}

/* Of all that it has got, as large a share is still held as of what was followed. */
static uint64_t estimate_held(uint64_t got, uint64_t freed, double all)
{
	return got > freed ? scale_count(got - freed, all / (double)got) : 0;
}

static void tell_if_full(struct holdings *holdings, uint64_t blocks)
{
	if (holdings->was_full || blocks < MAX_HELD_BLOCKS - MAX_HELD_BLOCKS / 100 ||
	    !holdings->session->programs->loader->settings->lost_updates)
		return;
	holdings->was_full = true;
	session_say(holdings->session, MESSAGE_PROBLEM,
		    "only %s blocks can be followed at once, so newer ones are not counted",
		    units_count(MAX_HELD_BLOCKS).text);
}

void holdings_flush(struct holdings *holdings, uint64_t time, double factor, bool has_missed_frees)
{
	uint64_t followed = 0;

	map_foreach(entry, &holdings->holders) {
		struct holder *holder = entry->pointer;
		const struct held_count *count = &holder->count;

		holder->all_bytes += factor * (double)(count->bytes - holder->flushed.bytes);
		holder->all_blocks += factor * (double)(count->blocks - holder->flushed.blocks);
		holder->flushed = *count;
		followed += count->blocks - MIN(count->freed_blocks, count->blocks);
		if (count->blocks <= count->freed_blocks ||
		    (has_missed_frees &&
		     !(looks_like_leak(count) &&
		       witnesses_are_untouched(&holdings->witnesses, entry->key))))
			show(holdings, entry->key, time, 0, 0);
		else
			show(holdings, entry->key, time,
			     estimate_held(count->bytes, count->freed_bytes, holder->all_bytes),
			     estimate_held(count->blocks, count->freed_blocks, holder->all_blocks));
	}
	tell_if_full(holdings, followed);
	start_sweep(holdings);
}
