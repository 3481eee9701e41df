/* Walks a user stack by the unwind tables. */
#pragma once

#include "jit_hotspot.h"
#include "jit_v8.h"
#include "mappings.h"
#include "trails.h"

enum {
	RULE_CACHE_BITS = 14,
	BLOCK_SEARCH_STEPS = 17,
	ENTERED_MAPPINGS = 8,
	MOST_WALKS = 1024,
	WALK_TRIES = 32,
	STEPS_AT_ONCE = 32,
};

/* `check` is the key xor the rule, so that a half-written entry matches nothing. */
struct cached_rule {
	__u64 check, rule;
};

MAP(tables, HASH, TABLE_MAX_FILES, __u64, __u64, 0);
GROWING_MAP(table_blocks, TABLE_MAX_BLOCKS, __u32, struct table_block);
MAP(rule_cache, ARRAY, 1 << RULE_CACHE_BITS, __u32, struct cached_rule, 0);

struct kernel_frames {
	__u64 frames[COUNTS_KERNEL_FRAMES];
};

/* Too large for a program's stack. A hit takes one from a pool, and may be preempted with it. */
struct walk {
	__u64 is_taken;
	__u32 index, depth;
	__u64 python; /* its handle in python_pool.h */
	const struct pt_regs *user_registers;
	struct registers at;
	struct mapping code; /* the last that it entered */
	__u64 hash, kernel_hash;
	__u64 label;   /* that the stack is counted under: see enum probe_label */
	__u32 outcome; /* enum new_stack_user_part */
	__u32 space;   /* the key of its known mappings, or 0 to remember none */
	__u64 version; /* of the mappings; while it holds, later walks keep `entered` */
	__u64 entered_count;
	struct mapping entered[ENTERED_MAPPINGS];
	__u64 jit_key; /* of its process; 0 until it is needed */
	struct jit_step jit;
	struct trail_place trail;
	struct stack_window window;
	struct pt_regs saved; /* a copy of the user registers, for a hit in the kernel */
	__u64 function;	      /* one that has just been entered comes before the frames; or 0 */
	__u64 frames[COUNTS_USER_FRAMES];
	struct kernel_frames kernel;
};

MAP(walks, ARRAY, MOST_WALKS, __u32, struct walk, 0);

__noinline __u32 search_table(__u32 first, __u32 count, __u32 offset)
{
	for (__u64 step = 0; step < BLOCK_SEARCH_STEPS && count > 1; step++) {
		const struct table_block *middle = element(&table_blocks, first + count / 2);

		if (middle && middle->offsets[0] <= offset) {
			first += count / 2;
			count -= count / 2;
		} else {
			count /= 2;
		}
	}
	return first;
}

__noinline __u64 search_block(__u32 number, __u32 offset)
{
	const struct table_block *block = element(&table_blocks, number);
	__u32 row = 0;

	if (!block || offset < block->offsets[0])
		return 0;
	for (__u64 step = TABLE_BLOCK_ROWS / 2; step; step /= 2)
		if (block->offsets[(row + step) % TABLE_BLOCK_ROWS] <= offset)
			row += step;
	return block->rules[row % TABLE_BLOCK_ROWS].bits;
}

static __always_inline __u64 find_rule(__u64 table, __u32 offset)
{
	__u64 key = TABLE_BLOCKS(table >> 32, offset);
	struct cached_rule *cached =
		element(&rule_cache, (key * 0x9e3779b97f4a7c15) >> (64 - RULE_CACHE_BITS));

	if (!cached || !(__u32)table)
		return 0;

	__u64 rule = *(volatile __u64 *)&cached->rule;
	if ((cached->check ^ rule) != key) {
		rule = search_block(search_table(table >> 32, (__u32)table, offset), offset);
		*cached = (struct cached_rule){ key ^ rule, rule };
	}
	return rule;
}

enum arrival {
	FOUND_CODE,
	FOUND_NO_CODE,
	FOUND_NO_TABLE
};

/* Stacks go back and forth between a program and its libraries. */
VERIFIED_ONCE int reenter_mapping(struct walk *walk, __u64 address)
{
	for (__u64 i = 0; walk && i < ENTERED_MAPPINGS && i < walk->entered_count; i++) {
		if (address - walk->entered[i].start < walk->entered[i].size) {
			walk->code = walk->entered[i];
			walk->hash = mix(walk->hash, walk->code.file);
			return true;
		}
	}
	return false;
}

VERIFIED_ONCE int enter_mapping(struct walk *walk, __u64 address)
{
	if (!walk)
		return FOUND_NO_CODE;

	long failure = recall_mapping(&walk->code, walk->space, address);
	if (failure == -ENOENT || (!failure && !(walk->code.flags & VM_EXEC)))
		return FOUND_NO_CODE;

	const __u64 *table = bpf_map_lookup_elem(&tables, &(__u64){ walk->code.file });
	/* Someone is changing the mappings, or this file's table has not come yet. */
	if (failure || (walk->code.file && !table))
		return FOUND_NO_TABLE;
	walk->code.table = table ? *table : 0;
	walk->hash = mix(walk->hash, walk->code.file);
	walk->entered[walk->entered_count++ % ENTERED_MAPPINGS] = walk->code;
	return FOUND_CODE;
}

__noinline int step_by_runtime(__u32 index)
{
	struct walk *walk = element(&walks, index);
	const struct jit_program *program =
		walk ? bpf_map_lookup_elem(&jit_programs, &walk->jit_key) : NULL;

	if (!program)
		return JIT_NOT_ITS_OWN;
	if (program->kind == JIT_NOT_READY || !walk->at.is_past)
		return JIT_NEEDS_COPY;

	struct jit_step *step = &walk->jit;
	step->words[0] = step->words[1] = step->words[2] = step->identity = 0;
	step->ip = walk->at.ip;
	step->sp = walk->at.sp;
	step->fp = walk->at.fp;
	step->address = step->ip - 1;
	return program->kind == JIT_HOTSPOT ? step_hotspot(step, &walk->window, &program->hotspot)
					    : step_v8(step, &walk->window, &program->v8);
}

static __always_inline void keep_word(struct walk *walk, __u64 word)
{
	walk->frames[walk->depth++ % COUNTS_USER_FRAMES] = word;
	walk->hash = mix(walk->hash, word);
}

/* Keeps the frame of a step that a runtime has taken, with its words. Returns whether to go on. */
__noinline int keep_runtime_frame(__u32 index, int result)
{
	struct walk *walk = element(&walks, index);

	if (!walk)
		return false;
	if (result == JIT_NEEDS_COPY)
		walk->outcome = USER_STACK_COPY;
	if (result == JIT_NEEDS_COPY || walk->depth + JIT_MOST_WORDS >= COUNTS_USER_FRAMES)
		return false;

	const struct jit_step *step = &walk->jit;
	__u64 count = step->words[1] || step->words[2] ? JIT_MOST_WORDS : 1;
	keep_word(walk, step->address | count << JIT_WORD_COUNT_SHIFT);
	for (__u64 i = 0; i < JIT_MOST_WORDS && i < count; i++)
		keep_word(walk, step->words[i]);
	walk->hash = mix(walk->hash, step->identity);
	walk->at.ip = result == JIT_STEPPED && step->sp > walk->at.sp ? step->ip : 0;
	walk->at.sp = step->sp;
	walk->at.fp = step->fp;
	return walk->at.ip != 0;
}

/*
 * Keeps the frame, and moves on to its caller; at the end `ip` becomes 0. Unless it `may_guess`, it
 * returns false for code that has no rule.
 */
VERIFIED_ONCE int leave_frame(struct walk *walk, int arrival, int may_guess)
{
	if (!walk)
		return true;

	__u64 address = walk->at.ip - walk->at.is_past;
	union table_rule rule = { .kind = arrival == FOUND_NO_TABLE ? RULE_NEEDS_COPY
								    : RULE_OPAQUE };
	bool goes_on = false;

	if (arrival == FOUND_CODE)
		rule.bits = find_rule(walk->code.table, (__u32)(address - walk->code.bias));
	walk->trail.rule = rule;
	walk->trail.frame_fp = walk->at.fp;
	if (rule.kind == RULE_UNKNOWN && !may_guess)
		return false;
	if (rule.kind == RULE_END) {
		walk->outcome = USER_FRAMES_WHOLE;
	} else if (rule.kind == RULE_NEEDS_COPY) {
		walk->outcome = USER_STACK_COPY;
	} else if (rule.kind == RULE_SIGNAL) {
		/* A handler returns to the very start of its trampoline. */
		address = walk->at.ip;
		goes_on = step_over_signal(&walk->at);
	} else if (rule.kind != RULE_OPAQUE) {
		goes_on = step_by_rule(&walk->at, rule, &walk->window);
	}
	if (!goes_on)
		walk->at.ip = 0;
	keep_word(walk, arrival == FOUND_NO_CODE ? 0 : address);
	return true;
}

/* Takes one step, and keeps its frame. Returns whether there are more. */
__noinline int walk_frame(__u32 index)
{
	struct walk *walk = element(&walks, index);

	if (!walk || walk->depth >= COUNTS_USER_FRAMES)
		return false;

	__u64 address = walk->at.ip - walk->at.is_past;
	bool is_entered =
		address - walk->code.start < walk->code.size || reenter_mapping(walk, address);
	if (!leave_frame(walk, is_entered ? FOUND_CODE : enter_mapping(walk, address), false)) {
		walk->jit_key = walk->jit_key ?: current_jit_key();

		int result = step_by_runtime(index);
		if (result != JIT_NOT_ITS_OWN)
			return keep_runtime_frame(index, result);
		leave_frame(walk, FOUND_CODE, true);
	}
	return walk->at.ip != 0;
}

__noinline int extend_trail(__u32 index, int has_more)
{
	struct walk *walk = element(&walks, index);

	if (walk)
		trail_take_step(&walk->trail, &walk->at);
	return has_more;
}

/* In two loops, since the verifier follows each turn of a loop, but a function only once. */
__noinline int walk_some_frames(__u32 index)
{
	for (__u64 step = 0; step < STEPS_AT_ONCE; step++)
		if (!extend_trail(index, walk_frame(index)))
			return false;
	return true;
}

/* Each CPU tries its own first; they are apart, so as to share no cache line. */
__noinline __u32 take_walk_index(__u32 space)
{
	/* What comes from the known mappings may be out of date. */
	__u64 version = space ? 0 : version_of_mappings();

	for (__u64 try = 0; try < WALK_TRIES; try++) {
		__u32 index =
			(try ? bpf_get_prandom_u32() : bpf_get_smp_processor_id() * 3) % MOST_WALKS;
		struct walk *walk = element(&walks, index);

		if (!walk || !try_swap(&walk->is_taken, 0, 1))
			continue;
		if (!version || version != walk->version)
			walk->entered_count = 0;
		walk->version = version;
		walk->space = space;
		walk->window.size = 0;
		walk->trail.index = NO_TRAIL;
		walk->index = index;
		walk->function = walk->at.ip = walk->code.size = walk->hash = walk->depth = 0;
		walk->jit_key = walk->kernel_hash = 0;
		walk->user_registers = NULL;
		walk->label = LABEL_NONE;
		return index;
	}
	return MOST_WALKS;
}

/* NULL if all are taken. */
static __always_inline struct walk *take_walk(bool is_in_kernel)
{
	return element(&walks, take_walk_index(is_in_kernel ? current_space() : 0));
}

static __always_inline void release_walk(struct walk *walk)
{
	hand_back(&walk->is_taken, 0);
}

__noinline int follow_some_of_trail(__u32 index)
{
	struct walk *walk = element(&walks, index);

	return walk && trail_follow_some(&walk->trail, &walk->window);
}

/* The hash that a walk would give, if one has come this way before; else 0. */
__noinline __u64 follow_trail(__u32 index)
{
	struct walk *walk = element(&walks, index);

	if (!walk || !walk->at.ip)
		return 0;
	trail_begin(&walk->trail, &walk->at, walk->version ?: walk->space);

	const struct trail *trail = element(&trails, walk->trail.index);
	if (!trail || trail->key != walk->trail.key)
		return 0;
	for (__u64 leg = 0; leg < MOST_LEGS && follow_some_of_trail(index); leg++)
		;

	__u64 hash = *(const volatile __u64 *)&trail->hash;
	bool is_same = last_check(&walk->trail, trail->needs_fp, hash) == trail->check;
	trail_rewind(&walk->trail);
	return is_same ? hash : 0;
}

/* Keeps and hashes the frames. The last is 0 if the walk ran into something that is not code. */
static __always_inline void walk_stack(struct walk *walk)
{
	walk->outcome = walk->user_registers ? USER_FRAMES_CUT : USER_FRAMES_WHOLE;
	if (!walk->at.ip)
		return;
	for (__u64 step = 0; step < COUNTS_USER_FRAMES && walk_some_frames(walk->index);
	     step += STEPS_AT_ONCE)
		;
	if (walk->outcome == USER_FRAMES_WHOLE)
		trail_end(&walk->trail, walk->hash);
}
