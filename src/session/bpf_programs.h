/* What all BPF programs share: their maps, and in those the scope's unwind tables. */
#pragma once

#include "base/clock.h"
#include "bpf_host/bpf_unwind_tables.h"
#include "bpf_host/count_maps.h"
#include "session/scope_watch.h"
#include "session/uprobes/scope_files.h"
#include "symbols/arch/operation.h"

/* For planning and loading; and for attaching probes, which must not wait behind those. */
extern const struct job_queue probe_queue, hooking_queue;

/* Belongs to the jobs of probe_queue. */
struct bpf_worker {
	const struct session_config *config;
	const struct roster *roster; /* for its filter, which never changes */
	struct python_maps *python;
	struct bpf_loader *loader;
	struct count_maps *maps;
	struct bpf_unwind_tables tables;
	uint64_t trap_costs[FIT_NONE]; /* set once, by the job that loads the first uprobe */
};

enum slot_kind {
	SLOT_SITE,
	SLOT_PROBE,
	SLOT_CALL_RING,
	SLOT_SLOW_CALLS,
	SLOT_KIND_COUNT
};

struct bpf_programs {
	struct session *session;
	struct bpf_worker worker;
	struct bpf_loader *loader;  /* NULL until bpf_programs_adopt() */
	struct map requested_files; /* the inode of each; 0 if it may have been let go of since */
	bool has_told_of_full_tables;
	uint32_t last_epoch;
	uint64_t next_eviction;
	size_t unhooking_turn;
	byte_vec slots[SLOT_KIND_COUNT];
};

void bpf_programs_init(struct bpf_programs *programs, struct session *session);
void bpf_programs_free(struct bpf_programs *programs);

/* Where the scope's files are. */
struct scope_files bpf_programs_scope_files(const struct bpf_programs *programs);
/* Loads a program, and the tables of the scope's files. NULL if it fails. */
const struct loaded_program *bpf_worker_load(struct bpf_worker *worker, enum program_id program,
					     struct scope_files *scope_files, struct error *error);
/* After a job in which that has succeeded. */
void bpf_programs_adopt(struct bpf_programs *programs);
/* Hands the file's unwind table to the kernel, in the background. */
void bpf_programs_add_file(struct bpf_programs *programs, const struct mapped_file *file);
/* Now and then: closes the files that the scope runs no more, so that they can be unmounted. */
void bpf_programs_let_go_of_files(struct bpf_programs *programs);

/* Taking out a link ends in a long wait, so there are several queues for that. */
const struct job_queue *bpf_programs_unhooking_queue(struct bpf_programs *programs);
/* Whether any of these queues has work. */
bool bpf_programs_are_busy(const struct bpf_programs *programs);
/* Now and then, while there are probes: see struct tenant. */
void bpf_programs_evict(struct bpf_programs *programs);

/* Finds `count` entries in a row in one of the shared arrays. Returns the first, or 0. */
uint32_t bpf_programs_take_slots(struct bpf_programs *programs, enum slot_kind kind, size_t count);
void bpf_programs_release_slots(struct bpf_programs *programs, enum slot_kind kind, uint32_t first,
				size_t count);
