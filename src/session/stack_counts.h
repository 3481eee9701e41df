/*
 * Counts that BPF programs keep by stack. Loads the programs' maps, keeps the scope and its unwind
 * tables in them, and hands what is new to whoever owns each count.
 */
#pragma once

#include "bpf_host/bpf_unwind_tables.h"
#include "bpf_host/count_maps.h"
#include "session/uprobes/scope_files.h"
#include "sources/cpu/sampling.h"
#include "symbols/arch/operation.h"

struct count_owner {
	void *context;
	/* `news` has no probe. Its stack is [not stored], and `task` 0, where there was no room. */
	void (*count)(void *context, uint32_t task, const struct probe_hits *news);
	bool is_timed;	/* so a count changes again when its call finishes */
	bool has_clock; /* its times leave out those of all probes */

	/* Instead of `count`, for an owner whose keys stand for something other than stacks. */
	void (*learn_key)(void *context, const struct record *record);
	void (*count_key)(void *context, uint64_t key, const struct probe_hits *news);
	void (*forget_key)(void *context, uint64_t key);
};

enum slot_kind {
	SLOT_SITE,
	SLOT_PROBE,
	SLOT_CALL_RING,
	SLOT_SLOW_CALLS,
	SLOT_KIND_COUNT
};

struct stack_counts {
	struct core *core;
	struct sampling *sampling;
	/* Both NULL until stack_counts_adopt(). */
	struct bpf_loader *loader;
	struct count_maps *maps;
	uint64_t trap_costs[FIT_NONE]; /* set once, by the job that loads the first uprobe */

	struct map owners; /* struct count_owner by serial */
	struct map stacks; /* struct counted_stack by key */
	struct map thread_owners, members, requested_files;
	uint64_t waits_until; /* open waits count up to this time; 0 if there are none */
	uint64_t collected_at;
	uint32_t last_serial;
	byte_vec slots[SLOT_KIND_COUNT];
	bool has_told_of_full_tables, has_told_of_lost_updates;

	struct {
		struct bpf_loader *loader;
		struct count_maps *maps;
		struct bpf_unwind_tables tables;
	} worker; /* belongs to WORKER_PROBES */
};

void stack_counts_init(struct stack_counts *counts, struct core *core, struct sampling *sampling);
void stack_counts_free(struct stack_counts *counts);

/* Where the scope's files are. */
struct scope_files stack_counts_scope_files(const struct stack_counts *counts);
/* On WORKER_PROBES: loads a program, and the tables of the scope's files. */
bool stack_counts_load(struct stack_counts *counts, enum program_id program,
		       struct scope_files *scope_files, struct error *error);
/* After a job in which stack_counts_load() has succeeded. */
void stack_counts_adopt(struct stack_counts *counts);

/* Returns the serial that the owner's hits must carry; 0 if there is no room for another. */
uint32_t stack_counts_add_owner(struct stack_counts *counts, struct count_owner owner);
/* The same for counts that are kept by thread. If they are timed, they are waits. */
uint32_t stack_counts_add_thread_owner(struct stack_counts *counts, struct count_owner owner);
void stack_counts_remove_owner(struct stack_counts *counts, uint32_t serial);
/* Finds `count` entries in a row in one of the shared arrays. Returns the first, or 0. */
uint32_t stack_counts_take_slots(struct stack_counts *counts, enum slot_kind kind, size_t count);
void stack_counts_release_slots(struct stack_counts *counts, enum slot_kind kind, uint32_t first,
				size_t count);

void stack_counts_renumber(struct stack_counts *counts, struct renumbering *renumbering);
void stack_counts_replace_scope(struct stack_counts *counts);
void stack_counts_add_member(struct stack_counts *counts, uint32_t pid);
/* For a stack_observer. */
void stack_counts_learn_stack(void *context, const struct record *record, uint32_t task,
			      uint32_t stack);
void stack_counts_note_file(void *context, const struct mapped_file *file, bool is_needed);

/* Tells the owners what has been counted since the last call. */
void stack_counts_collect(struct stack_counts *counts);
/* The stack of a key that is in the scope, in the event stream; else 0. */
uint32_t stack_counts_stack_of(struct stack_counts *counts, uint64_t key);
