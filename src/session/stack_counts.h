/*
 * Counts that BPF programs keep by stack. It holds what is new of them until their owner flushes
 * it, so that no owner ever keeps the id of a stack or a task, which a pruning would change.
 */
#pragma once

#include "model/renumbering.h"
#include "session/bpf_programs.h"

#define LOST_UPDATES_NOTE                                                                          \
	"updates of functop's tables in the kernel were lost, so calls may be missing and times "  \
	"inexact"

struct count_owner {
	void *context;
	/* Emits `hits`, which have no probe. Where there was no room the stack is [not stored]. */
	void (*emit)(void *context, uint64_t time, uint32_t task, struct probe_hits hits);
	bool is_by_thread; /* else `task` is 0. If it is timed too, it counts waits */
	bool is_timed;	   /* so a count changes again when its call finishes */
	bool has_clock;	   /* its times leave out those of all probes */
	bool sum_is_signed;

	/* What its stacks are like. */
	bool is_in_tracepoint, is_of_wakers;
	bool skips_callee;     /* they leave out the function that was entered */
	uint64_t kernel_entry; /* they are taken in a trampoline of the function at this address */
	uint64_t lifetime;     /* if not 0: a key goes once it has not been used for so long */
	/* May be NULL. Returns the stack with the frame that the label stands for. */
	uint32_t (*add_label)(void *context, uint32_t stack, uint64_t label);

	/* Instead of `emit`, for an owner that keeps its own accounts by key. All may be NULL. */
	void (*learn_key)(void *context, const struct record *record);
	void (*count_key)(void *context, uint64_t key, const struct probe_hits *news);
	void (*forget_key)(void *context, uint64_t key);
	/* For keys that have a struct held_count. They last while they hold anything. */
	void (*hold_key)(void *context, uint64_t key, const struct held_count *count);

	struct map unreported; /* not the owner's to set: struct probe_totals by (task, stack) */
};

/* Start with `session` set and the rest zero. */
struct stack_counts {
	struct session *session;
	struct map owners;    /* by serial */
	struct map stacks;    /* struct counted_stack by key */
	uint64_t waits_until; /* open waits count up to this time; 0 if there are none */
	uint64_t collected_at;
	uint32_t last_serial;
	bool has_told_of_lost_updates, is_resetting;
};

void stack_counts_free(struct stack_counts *counts);

/* Returns the serial that the owner's hits must carry; 0 if there is no room for another. */
uint32_t stack_counts_add_owner(struct stack_counts *counts, struct count_owner owner);
void stack_counts_remove_owner(struct stack_counts *counts, uint32_t serial);

void stack_counts_renumber(struct stack_counts *counts, struct renumbering *renumbering);
void stack_counts_replace_scope(struct stack_counts *counts);
/* Tells a counted stack's record what its owner knows of it, before it is resolved. */
void stack_counts_prepare(struct session *session, struct record *record);
/* For a stack_observer. */
void stack_counts_learn_stack(void *context, const struct record *record, uint32_t task,
			      uint32_t stack);
bool stack_counts_still_sleeps(void *context, const struct record *record);
void stack_counts_note_file(void *context, const struct mapped_file *file, bool is_needed);

/* Reads what has been counted since the last call. */
void stack_counts_collect(struct stack_counts *counts);
/* Once a tick, just after they were collected: forgets the stacks that can get no more hits. */
void stack_counts_expire(struct stack_counts *counts);
/* Collects, and drops the counts so far of every stack that is still on the way. */
void stack_counts_reset(struct stack_counts *counts);
/* Has the owner emit what has been collected for it, multiplied by `factor`. */
void stack_counts_flush(struct stack_counts *counts, uint32_t serial, uint64_t time, double factor);
void stack_counts_discard(struct stack_counts *counts, uint32_t serial);
/* For an event that is emitted at once: the stack of a key that is in the scope; else 0. */
uint32_t stack_counts_stack_of(struct stack_counts *counts, uint64_t key);
/* The same for its task. */
uint32_t stack_counts_task_of(struct stack_counts *counts, uint64_t key);
/* What stands for a stack for which there was no room. */
uint32_t stack_counts_unstored(struct stack_counts *counts);
/* Keeps a key from being forgotten for a few seconds, since something else still refers to it. */
void stack_counts_keep(struct stack_counts *counts, uint64_t key);
/* Lets the programs tell a waker that is an interrupt. The kernel's names must have been loaded. */
void stack_counts_locate_interrupts(struct stack_counts *counts);
