/*
 * Counts that BPF programs keep by stack. Loads the programs' maps, keeps the scope and its unwind
 * tables in them, and hands what is new to whoever owns each count.
 */
#pragma once

#include "engine/sampling.h"
#include "source/bpf_tables.h"
#include "source/bpf_tally.h"
#include "source/file_shelf.h"
#include "symbols/operation.h"

struct tally_owner {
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

struct tallies {
	struct core *core;
	struct sampling *sampling;
	/* Both NULL until tallies_adopt(). */
	struct bpf_loader *loader;
	struct bpf_tally *tally;
	uint64_t trap_costs[FIT_NONE]; /* set once, by the job that loads the first uprobe */

	struct map owners; /* struct tally_owner by serial */
	struct map stacks; /* struct counted_stack by key */
	struct map thread_owners, members, requested_files;
	uint64_t waits_until; /* open waits count up to this time; 0 if there are none */
	uint64_t collected_at;
	uint32_t last_serial;
	byte_vec slots[SLOT_KIND_COUNT];
	bool has_told_of_full_tables;

	struct {
		struct bpf_loader *loader;
		struct bpf_tally *tally;
		struct bpf_tables tables;
	} worker; /* belongs to WORKER_PROBES */
};

void tallies_init(struct tallies *tallies, struct core *core, struct sampling *sampling);
void tallies_free(struct tallies *tallies);

/* Where the scope's files are. */
struct file_shelf tallies_shelf(const struct tallies *tallies);
/* On WORKER_PROBES: loads a program, and the tables of the shelf's files. */
bool tallies_load(struct tallies *tallies, const char *program, struct file_shelf *shelf,
		  struct error *error);
/* After a job in which tallies_load() has succeeded. */
void tallies_adopt(struct tallies *tallies);

/* Returns the serial that the owner's hits must carry; 0 if there is no room for another. */
uint32_t tallies_add_owner(struct tallies *tallies, struct tally_owner owner);
/* The same for counts that are kept by thread. If they are timed, they are waits. */
uint32_t tallies_add_thread_owner(struct tallies *tallies, struct tally_owner owner);
void tallies_remove_owner(struct tallies *tallies, uint32_t serial);
/* Finds `count` entries in a row in one of the shared arrays. Returns the first, or 0. */
uint32_t tallies_take_slots(struct tallies *tallies, enum slot_kind kind, size_t count);
void tallies_release_slots(struct tallies *tallies, enum slot_kind kind, uint32_t first,
			   size_t count);

void tallies_renumber(struct tallies *tallies, struct renumbering *renumbering);
void tallies_replace_scope(struct tallies *tallies);
void tallies_add_member(struct tallies *tallies, uint32_t pid);
/* For a stack_observer. */
void tallies_learn_stack(void *context, const struct record *record, uint32_t task, uint32_t stack);
void tallies_note_file(void *context, const struct mapped_file *file, bool is_needed);

/* Tells the owners what has been counted since the last call. */
void tallies_collect(struct tallies *tallies);
/* The stack of a key that is in the scope, in the event stream; else 0. */
uint32_t tallies_stack_of(struct tallies *tallies, uint64_t key);
