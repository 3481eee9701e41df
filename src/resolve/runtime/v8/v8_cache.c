#include "resolve/runtime/v8/v8_cache.h"

#include "base/clock.h"

/* Past this too, all is forgotten. */
enum {
	MOST_MISSES = 1 << 14
};

#define LONGEST_UNCHECKED (SECOND / 2)
#define CALM_AFTER (5 * SECOND)
#define MISS_LASTS (60 * SECOND)

enum {
	PAGE = 4096
};

static void free_cached(struct v8_cache *cache, struct v8_cached *cached)
{
	cache->bytes -= v8_code_bytes(&cached->code);
	v8_code_free(&cached->code);
	free(cached);
}

static void forget_all(struct v8_cache *cache)
{
	map_foreach(entry, &cache->bytecodes)
		free_cached(cache, entry->pointer);
	vec_foreach(entry, &cache->machine)
		free_cached(cache, entry->cached);
	map_free(&cache->bytecodes);
	vec_free(&cache->machine);
	map_free(&cache->misses);
	v8_functions_forget(&cache->functions);
}

static void make_room(struct v8_cache *cache)
{
	bool is_full = cache->bytes + v8_functions_bytes(&cache->functions) > V8_LARGEST_CACHE;

	cache->has_been_full |= is_full;
	if (is_full || cache->misses.count > MOST_MISSES)
		forget_all(cache);
}

/* The one that changes least often from frame to frame. */
static uint64_t best_lead(const struct v8_frame *frame)
{
	return frame->leads.shared ?: frame->leads.feedback ?: frame->leads.closure;
}

/* Bytecode does not point back to its function, and a dead function still points to its place. */
static bool has_other_owner(struct v8_cache *cache, struct v8_cached *cached,
			    const struct v8_frame *frame)
{
	struct v8_heap *heap = &cache->functions.heap;
	const struct v8_code *code = &cached->code;
	uint64_t lead = best_lead(frame);
	struct v8_object shared;

	if (!code->bytecode || !lead || lead == cached->last_lead || lead == code->shared)
		return false;
	cached->last_lead = lead;
	if (code->shared && v8_closure_shared(heap, frame->leads.closure) == code->shared)
		return false;

	uint64_t owner = v8_code_find_owner(heap, code->bytecode, frame->leads, &shared);
	return owner && owner != code->shared;
}

static bool is_replacing_scripts(const struct v8_cache *cache, const struct v8_frame *frame)
{
	return cache->last_replacement && frame->time < cache->last_replacement + CALM_AFTER;
}

/* Other code would have to have taken its place, and its closure's too, in a part of its age. */
static bool is_recent_enough(const struct v8_cache *cache, const struct v8_cached *cached,
			     const struct v8_frame *frame)
{
	uint64_t age = cached->until - MIN(cached->since, cached->until);
	uint64_t time = cached->code.is_incomplete ? frame->wanted_at : frame->time;

	return time <= cached->until ||
	       (!frame->script_mark && time < cached->until + MIN(age / 8, LONGEST_UNCHECKED) &&
		best_lead(frame) && best_lead(frame) == cached->last_lead &&
		!is_replacing_scripts(cache, frame));
}

/* Of code that has gone. Long after it was last seen, other code may have come and gone too. */
static bool was_still_there(const struct v8_cache *cache, const struct v8_cached *cached,
			    const struct v8_frame *frame)
{
	return !is_replacing_scripts(cache, frame) &&
	       (frame->time < cached->until + 2 * LONGEST_UNCHECKED ||
		(best_lead(frame) && best_lead(frame) == cached->last_lead));
}

static bool still_holds(struct v8_cache *cache, struct v8_cached *cached,
			const struct v8_frame *frame)
{
	if (!is_recent_enough(cache, cached, frame)) {
		uint64_t now = clock_now();
		enum v8_code_state state = v8_code_check(&cached->code, &cache->functions.heap);

		if (state == V8_VACATED)
			return was_still_there(cache, cached, frame);
		if (state == V8_CHANGED || cached->code.is_incomplete)
			return false;
		cached->until = now;
		if (!cached->code.bytecode)
			cached->last_lead = best_lead(frame);
	}
	return !has_other_owner(cache, cached, frame);
}

/* Takes over the code, whose reading began at `began`. */
static struct v8_cached *keep(struct v8_cache *cache, const struct v8_code *code, uint64_t began,
			      const struct v8_frame *frame)
{
	struct v8_cached cached = { clock_now(), began, .last_lead = best_lead(frame),
				    .code = *code };

	cache->bytes += v8_code_bytes(code);
	return xmemdup(&cached, sizeof(cached));
}

/*
 * A program that keeps making and dropping scripts puts the objects of the next where those of the
 * last were, all alike. Then a frame's pointers agree with each other, and yet mean other code.
 */
static bool may_be_mistaken_for(const struct v8_cached *old, const struct v8_cached *new)
{
	return old->code.function.id && new->code.function.id &&
	       old->code.script_id != new->code.script_id && old->until + SECOND > new->since;
}

/* It frees the old one. That may be the same code, some part of which has moved. */
static void succeed(struct v8_cache *cache, struct v8_cached *old, struct v8_cached *new)
{
	if (old->code.start == new->code.start && old->code.identity == new->code.identity) {
		new->since = old->since;
		new->has_replaced = old->has_replaced;
	} else if (may_be_mistaken_for(old, new)) {
		new->has_replaced = true;
		cache->last_replacement = new->since;
	}
	free_cached(cache, old);
}

struct v8_cached *v8_cache_bytecode(struct v8_cache *cache, const struct v8_frame *frame)
{
	struct v8_cached *old = map_pointer(&cache->bytecodes, frame->bytecode);

	if (old && still_holds(cache, old, frame))
		return old;
	make_room(cache);

	struct v8_code code = { 0 };
	uint64_t began = clock_now();
	if (!v8_code_read_bytecode(&code, &cache->functions, frame->bytecode, frame->leads)) {
		v8_code_free(&code);
		return NULL;
	}

	struct map_entry *entry = map_insert(&cache->bytecodes, frame->bytecode);
	struct v8_cached *new = keep(cache, &code, began, frame);
	if (entry->pointer)
		succeed(cache, entry->pointer, new);
	return entry->pointer = new;
}

static void insert_machine_code(struct v8_cache *cache, struct v8_cached *new)
{
	uint64_t end = new->code.start + new->code.size;
	size_t index = vec_count_up_to(&cache->machine, start, end - 1);

	while (index && cache->machine.items[index - 1].end > new->code.start) {
		succeed(cache, cache->machine.items[--index].cached, new);
		vec_erase(&cache->machine, index, 1);
	}
	vec_insert(&cache->machine, index, (struct v8_machine_code){ new->code.start, end, new });
	cache->has_copied_builtins |= new->code.kind == V8_BUILTINS;
}

/*
 * A search that fails takes long. For a frame that has no function it will go on failing: that is
 * WebAssembly, or another compiler's code.
 */
static uint64_t miss_key(const struct v8_frame *frame)
{
	return best_lead(frame) ? frame->address : ~(frame->address / PAGE);
}

static bool is_mapped(struct v8_cache *cache, uint64_t address)
{
	return process_memory_number(&cache->functions.heap.memory, address, V8_WORD);
}

static struct v8_cached *read_machine_code(struct v8_cache *cache, const struct v8_frame *frame)
{
	struct v8_code code = { 0 };
	uint64_t began = clock_now();

	make_room(cache);
	if (!v8_code_read_machine(&code, &cache->functions, cache->builtins, frame->address,
				  frame->leads)) {
		v8_code_free(&code);

		bool will_last = !best_lead(frame) && is_mapped(cache, frame->address);
		map_insert(&cache->misses, miss_key(frame))->value =
			began + (will_last ? MISS_LASTS : 0);
		return NULL;
	}

	struct v8_cached *new = keep(cache, &code, began, frame);
	insert_machine_code(cache, new);
	return new;
}

struct v8_cached *v8_cache_machine_code(struct v8_cache *cache, const struct v8_frame *frame)
{
	size_t before = vec_count_up_to(&cache->machine, start, frame->address);
	const struct v8_machine_code *old = before ? &cache->machine.items[before - 1] : NULL;

	if (old && old->end > frame->address && still_holds(cache, old->cached, frame))
		return old->cached;
	if (cache->functions.heap.memory.failure ||
	    frame->wanted_at < map_value(&cache->misses, miss_key(frame)))
		return NULL;
	return read_machine_code(cache, frame);
}

bool v8_cache_confirm(struct v8_cache *cache, struct v8_cached *cached,
		      const struct v8_frame *frame)
{
	const struct v8_code *code = &cached->code;

	if (!code->function.id)
		return false;
	if (frame->script_mark && !code->is_debugged &&
	    frame->script_mark != v8_script_mark(code->script_id))
		return false;
	/* BPF has read both at the time, so neither is another's. */
	if (frame->time >= cached->since ||
	    (frame->script_mark && frame->leads.shared == code->shared))
		return true;
	if (cached->has_replaced)
		return false;
	if (frame->leads.shared != code->shared &&
	    (!code->bytecode || frame->bytecode != code->bytecode) &&
	    v8_closure_shared(&cache->functions.heap, frame->leads.closure) != code->shared)
		return false;
	cached->since = frame->time;
	return true;
}

void v8_cache_free(struct v8_cache *cache)
{
	forget_all(cache);
	v8_heap_free(&cache->functions.heap);
}
