#include "sources/events/witnesses.h"

#include "bpf/shared_events.h"
#include "session/stack_counts.h"

#include <errno.h>
#include <sys/uio.h>

#define LOOK_INTERVAL (400 * MILLISECOND)
enum {
	MOST_OF_A_STACK = 64,
	LEAST_OF_A_STACK = 3,
	/* One in so many may have changed, since the request that leaks a block still uses it. */
	TOUCHED_SHARE = 8,
	WORDS_READ = 8,
	/* It waits for this many times as long as it has taken to look. */
	REST_FACTOR = 100,
};

struct witness {
	uint64_t stack, fingerprint;
	bool is_touched;
};

struct listed_block {
	uint64_t key;
	struct held_block block;
};

struct stack_tally {
	uint64_t blocks, compared, touched;
};

struct look_job {
	int held_blocks;
	struct map witnesses, untouched_stacks;
	VEC(struct listed_block) listed;
	struct map tallies; /* by the key of the stack */
	uint64_t cpu_time;
};

static void list_block(void *context, const void *key, const void *value)
{
	struct look_job *job = context;
	const struct held_block *block = value;
	struct map_entry *entry = map_insert(&job->tallies, block->stack);
	struct stack_tally *tally = entry->pointer ?: (entry->pointer = NEW(struct stack_tally));

	tally->blocks++;
	vec_push(&job->listed, { *(const uint64_t *)key, *block });
}

/* By its key, so that old and new blocks have the same chance, and the same ones come again. */
static bool is_chosen(uint64_t key, const struct stack_tally *tally)
{
	return tally->blocks >= LEAST_OF_A_STACK &&
	       hash_mix(0, key) / MOST_OF_A_STACK <= UINT64_MAX / tally->blocks;
}

/* Returns false if nothing can be learnt. A block that has been unmapped has a fingerprint too. */
static bool take_fingerprint(const struct held_block *block, uint64_t *fingerprint)
{
	uint64_t words[WORDS_READ] = { 0 };
	struct iovec ours = { words, MIN(block->size, sizeof(words)) },
		     theirs = { (void *)(uintptr_t)block->address, ours.iov_len };
	ssize_t size = process_vm_readv((pid_t)block->pid, &ours, 1, &theirs, 1, 0);

	if (size < 0 && errno != EFAULT)
		return false;
	*fingerprint = size < 0 ? 0 : 1;
	for (size_t i = 0; size > 0 && i < WORDS_READ; i++)
		*fingerprint = hash_mix(*fingerprint, words[i]);
	return true;
}

static struct witness *question(struct look_job *job, const struct listed_block *listed,
				struct stack_tally *tally)
{
	const struct witness *known = map_pointer(&job->witnesses, listed->key);
	bool is_known = known && known->stack == listed->block.stack;
	struct witness now = is_known ? *known : (struct witness){ .stack = listed->block.stack };

	if (!now.is_touched && take_fingerprint(&listed->block, &now.fingerprint))
		now.is_touched =
			!now.fingerprint || (is_known && now.fingerprint != known->fingerprint);
	tally->compared += is_known || now.is_touched;
	tally->touched += now.is_touched;
	return xmemdup(&now, sizeof(now));
}

static void look(void *data)
{
	struct look_job *job = data;
	uint64_t began = clock_read(CLOCK_THREAD_CPUTIME_ID);
	struct map witnesses = { 0 };

	bpf_map_visit(job->held_blocks, sizeof(uint64_t), sizeof(struct held_block), list_block,
		      job);
	vec_foreach(listed, &job->listed) {
		struct stack_tally *tally = map_pointer(&job->tallies, listed->block.stack);

		if (is_chosen(listed->key, tally) && !map_find(&witnesses, listed->key))
			map_insert(&witnesses, listed->key)->pointer = question(job, listed, tally);
	}
	map_foreach(entry, &job->tallies) {
		const struct stack_tally *tally = entry->pointer;

		if (tally->compared >= LEAST_OF_A_STACK &&
		    tally->touched * TOUCHED_SHARE <= tally->compared)
			map_insert(&job->untouched_stacks, entry->key);
	}
	vec_free(&job->listed);
	map_free_pointers(&job->tallies);
	map_free_pointers(&job->witnesses);
	job->witnesses = witnesses;
	job->cpu_time = clock_read(CLOCK_THREAD_CPUTIME_ID) - began;
}

static void finish_looking(void *owner, void *data)
{
	struct witnesses *witnesses = owner;
	struct look_job *job = data;
	struct witnesses found = { job->witnesses, job->untouched_stacks,
				   .next_look = clock_now() +
						MAX(LOOK_INTERVAL, REST_FACTOR * job->cpu_time) };

	/* After a reset it is of blocks that no longer count. */
	if (witnesses->job != job) {
		witnesses_free(&found);
		return;
	}
	witnesses_free(witnesses);
	*witnesses = found;
}

void witnesses_update(struct witnesses *witnesses, struct session *session)
{
	if (witnesses->job || clock_now() < witnesses->next_look || session->is_stopping ||
	    session->watch->has_ended)
		return;

	struct look_job *job = NEW(struct look_job);
	job->held_blocks = session->programs->loader->maps.held_blocks;
	job->witnesses = witnesses->blocks;
	witnesses->blocks = (struct map){ 0 };
	witnesses->job = job;
	jobs_submit(&session->jobs, &probe_queue,
		    (struct job_plan){ job, look, witnesses, .finish = finish_looking });
}

void witnesses_free(struct witnesses *witnesses)
{
	map_free_pointers(&witnesses->blocks);
	map_free(&witnesses->untouched_stacks);
	*witnesses = (struct witnesses){ 0 };
}
