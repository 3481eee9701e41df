/*
 * Most hits come by a stack that has been walked before. A walk by plain rules depends only on
 * where it starts, on the mappings, and on the words that it reads. So it leaves a trail of where
 * those lie. A later hit that starts at the same place, and finds the same words there, has the
 * same stack.
 */
#pragma once

#include "kernel.h"

enum {
	TRAIL_BITS = 11,
	NO_TRAIL = 1 << TRAIL_BITS,
	TRAIL_SLOTS = 224,
	MOST_SLOTS_AT_ONCE = 32,
	SLOTS_AT_ONCE = IS_LEGACY ? 16 : MOST_SLOTS_AT_ONCE,
	MOST_LEGS = 48, /* of so many slots, or of fewer where the window has to move */
	NOT_ON_STACK = 0xffff,
};

/* `check` takes in all the rest, so a trail that is half written matches nothing. */
struct trail {
	__u64 key, check;
	__u64 hash; /* of the stack */
	__u32 count;
	__u32 needs_fp;				       /* the register, as it was at the start */
	__u16 slots[TRAIL_SLOTS + MOST_SLOTS_AT_ONCE]; /* in words above the stack pointer */
};

MAP(trails, ARRAY, NO_TRAIL, __u32, struct trail, 0);

/* A walk's place on the trail that it lays or follows. */
struct trail_place {
	__u64 key, check, count;
	__u64 sp, fp;  /* at the start */
	__u32 index;   /* or NO_TRAIL */
	__u32 fp_slot; /* that the present frame pointer has come from, or NOT_ON_STACK */
	bool needs_fp;
	union table_rule rule; /* of the last step */
	__u64 frame_fp;	       /* before it */
};

/* Cheaper than mix(), which the last check still goes through. */
static __always_inline __u64 trail_check(__u64 check, __u64 slot, __u64 word)
{
	check = (check ^ code_address(word)) * 0xd6e8feb86659fd93;
	return (check ^ check >> 32) + slot;
}

static __always_inline void trail_rewind(struct trail_place *place)
{
	place->check = place->key;
	place->count = 0;
	place->needs_fp = false;
	place->fp_slot = NOT_ON_STACK;
}

/* `mappings` changes whenever they may have; if it is 0 there is no trail. */
static __always_inline void trail_begin(struct trail_place *place, const struct registers *at,
					__u64 mappings)
{
	place->key = mix(trail_check(mappings, other_registers(at), at->sp), at->ip);
	place->index = mappings ? place->key >> (64 - TRAIL_BITS) : NO_TRAIL;
	place->sp = at->sp;
	place->fp = at->fp;
	trail_rewind(place);
}

/* Gives the trail up if the address has no slot. */
static __always_inline __u32 slot_at(struct trail_place *place, __u64 address)
{
	if (address % 8 || (address - place->sp) / 8 >= NOT_ON_STACK)
		place->index = NO_TRAIL;
	return (__u16)((address - place->sp) / 8);
}

static __always_inline void trail_add(struct trail_place *place, __u32 slot, __u64 word)
{
	struct trail *trail = element(&trails, place->index);
	__u64 count = place->count;

	barrier_var(count);
	if (!trail || count >= TRAIL_SLOTS) {
		place->index = NO_TRAIL;
		return;
	}
	trail->slots[count] = (__u16)slot;
	place->count++;
	place->check = trail_check(place->check, slot, word);
}

/* `at` is where the step has led. The frame pointer matters only where a rule has used it. */
static __always_inline void trail_take_step(struct trail_place *place, const struct registers *at)
{
	union table_rule rule = place->rule;

	if (rule.kind == RULE_END || place->index == NO_TRAIL)
		return;
	if (rule.kind == RULE_FROM_FP && place->fp_slot == NOT_ON_STACK)
		place->needs_fp = true;
	else if (rule.kind == RULE_FROM_FP)
		trail_add(place, place->fp_slot, place->frame_fp);
	/* In an epilogue the slot is below the frame, and the step has not read it. */
	else if ((rule.kind != RULE_FROM_SP && rule.kind != RULE_PLT) ||
		 rule.fp_offset < -(__s64)rule.cfa_offset)
		place->index = NO_TRAIL;
	if (rule.fp_offset)
		place->fp_slot = slot_at(place, at->sp + (__u64)rule.fp_offset);
	if (rule.return_offset)
		trail_add(place, slot_at(place, at->sp + (__u64)rule.return_offset), at->ip);
}

static __always_inline __u64 last_check(const struct trail_place *place, bool needs_fp, __u64 hash)
{
	return mix(needs_fp ? trail_check(place->check, NOT_ON_STACK, place->fp) : place->check,
		   hash);
}

/* For a walk that has come to the outermost frame. */
static __always_inline void trail_end(const struct trail_place *place, __u64 hash)
{
	struct trail *trail = element(&trails, place->index);

	if (!trail)
		return;
	trail->key = place->key;
	trail->check = last_check(place, place->needs_fp, hash);
	trail->hash = hash;
	trail->count = (__u32)place->count;
	trail->needs_fp = place->needs_fp;
}

/*
 * Reads the next few words, as far as one window has them. Returns whether there are more. Its loop
 * has no branch but its exits, or an old verifier would take seconds.
 */
static __always_inline bool trail_follow_some(struct trail_place *place,
					      struct stack_window *window)
{
	const struct trail *trail = element(&trails, place->index);
	__u64 first = place->count;

	barrier_var(first);
	if (!trail || first >= TRAIL_SLOTS)
		return false;

	const __u16 *slots = &trail->slots[first];
	__u64 address = place->sp + sizeof(__u64) * slots[0];
	if (address - window->start >= window->size && !move_window(window, address))
		return false;

	__u64 origin = place->sp - window->start, size = window->size;
	__u64 check = place->check, left = trail->count - first, done = 0;
	for (; done < SLOTS_AT_ONCE && done < left; done++) {
		__u64 slot = slots[done], offset = origin + sizeof(__u64) * slot;

		if (offset >= size)
			break;
		check = trail_check(check, slot,
				    window->words[bounded(offset / 8, WINDOW_SIZE / 8)]);
	}
	place->check = check;
	place->count = first + done;
	return done < left;
}
