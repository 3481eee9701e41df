#include "sources/events/wakings.h"

#include "model/thread_states.h"

#define WAKER_LIFETIME (10 * SECOND)
/* For a stack that waits for its file to be read. */
#define PATIENCE (10 * SECOND)

struct reported {
	struct waking_count count;
	uint64_t held_since; /* it has had news, and no stack for them; or 0 */
};

struct flushing {
	struct wakings *wakings;
	uint64_t time;
	double factor;
	VEC(struct waking_key) stale;
};

static const struct bpf_loader *loader_of(const struct wakings *wakings)
{
	return wakings->session->programs->loader;
}

void wakings_start(struct wakings *wakings, struct session *session)
{
	*wakings = (struct wakings){ session,
				     stack_counts_add_owner(
					     session->counts,
					     (struct count_owner){ .is_of_wakers = true,
								   .lifetime = WAKER_LIFETIME }),
				     .lost = session->programs->loader->events->lost_wakings };
	stack_counts_locate_interrupts(session->counts);
}

static void note_stale(void *context, const void *key, UNUSED const void *value)
{
	vec_push(&((struct flushing *)context)->stale, *(const struct waking_key *)key);
}

static void delete_stale(struct flushing *flushing)
{
	struct wakings *wakings = flushing->wakings;

	vec_foreach(key, &flushing->stale) {
		bpf_map_delete_elem(loader_of(wakings)->maps.wakings, key);
		free(map_pointer(&wakings->reported, hash_mix(key->stack, key->waker)));
		map_remove(&wakings->reported, hash_mix(key->stack, key->waker));
	}
	vec_free(&flushing->stale);
}

void wakings_end(struct wakings *wakings)
{
	struct flushing flushing = { .wakings = wakings };

	if (!wakings->session)
		return;
	bpf_map_visit(loader_of(wakings)->maps.wakings, sizeof(struct waking_key),
		      sizeof(struct waking_count), note_stale, &flushing);
	delete_stale(&flushing);
	map_free_pointers(&wakings->reported);
	stack_counts_remove_owner(wakings->session->counts, wakings->serial);
	*wakings = (struct wakings){ 0 };
}

static void emit_news(const struct flushing *flushing, struct waking waking,
		      const struct waking_count *now, const struct waking_count *before)
{
	struct emitter *emitter = &flushing->wakings->session->emitter;

	waking.stack = thread_state_emit(emitter, waking.stack, (enum thread_state)now->kind);
	waking.time = scale_count(now->time - before->time, flushing->factor);
	waking.calls = scale_count(now->calls - before->calls, flushing->factor);
	emit(emitter, (struct event){ EVENT_WAKING, flushing->time, .waking = waking });
}

static void read_waking(void *context, const void *raw_key, const void *value)
{
	struct flushing *flushing = context;
	struct wakings *wakings = flushing->wakings;
	struct stack_counts *counts = wakings->session->counts;
	const struct waking_key *key = raw_key;
	const struct waking_count *count = value;
	struct map_entry *entry = map_insert(&wakings->reported, hash_mix(key->stack, key->waker));
	struct reported *reported = entry->pointer ?: (entry->pointer = NEW(struct reported));
	struct waking waking = { stack_counts_task_of(counts, key->stack),
				 stack_counts_stack_of(counts, key->stack),
				 stack_counts_task_of(counts, key->waker),
				 .waker_stack = stack_counts_stack_of(counts, key->waker) };
	bool has_news =
		count->calls != reported->count.calls || count->time != reported->count.time;

	if (waking.stack && waking.waker_stack) {
		if (has_news)
			emit_news(flushing, waking, count, &reported->count);
		*reported = (struct reported){ .count = *count };
		return;
	}
	if (has_news) {
		reported->held_since = reported->held_since ?: clock_now();
		stack_counts_keep(counts, key->stack);
		stack_counts_keep(counts, key->waker);
	}
	if (has_news && clock_now() < reported->held_since + PATIENCE)
		return;
	wakings->has_losses |= has_news;
	note_stale(flushing, key, value);
}

void wakings_flush(struct wakings *wakings, uint64_t time, double factor)
{
	struct flushing flushing = { wakings, time, .factor = factor };

	if (!wakings->session)
		return;
	bpf_map_visit(loader_of(wakings)->maps.wakings, sizeof(struct waking_key),
		      sizeof(struct waking_count), read_waking, &flushing);
	delete_stale(&flushing);
	wakings->has_losses |= loader_of(wakings)->events->lost_wakings != wakings->lost;
	wakings->lost = loader_of(wakings)->events->lost_wakings;
}
