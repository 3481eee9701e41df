/*
 * One kind of perf event over a whole scope: a ring a CPU, and the events that feed them.
 * One thread may drain a set while another changes its events.
 */
#pragma once

#include "base/error.h"
#include "base/map.h"
#include "linux/perf_open.h"

/* One CPU's ring buffer, which any number of events write to. */
struct perf_ring {
	int fd;
	uint32_t cpu;
	struct perf_event_mmap_page *control;
	size_t size; /* of the data, a power of two */

	/* With `has_frames`: the event through which BPF writes them, just before their sample. */
	int frames_fd;
	uint64_t frames_id;
	struct perf_frames frames; /* whose sample has not come yet */
};

struct perf_set {
	struct perf_event_attr attr;
	uint32_t serial;
	VEC(struct perf_ring) rings;
	const struct stack_roots *roots; /* or NULL */

	int program; /* in BPF: it drops each sample for which it returns 0; or 0 */
	bool is_by_task, is_filtered, has_frames;
	uint32_t frames_slot; /* see bpf_host/frame_programs.h */
	VEC(int) events;
	struct map threads; /* those with events of their own, and the first of these */
	uint64_t lost_by_closed;

	/* Samples outside this time are dropped, so that one set can take over from another
	 * exactly. */
	_Atomic uint64_t valid_from, valid_until;

	/* A ring announces a loss only with its next record, so the events are asked too. */
	_Atomic uint64_t lost_by_events, records_since_asking;
	_Atomic uint64_t all_records;
	_Atomic bool was_full, was_ever_full;
	uint64_t lost_by_rings, lost_reported;
};

/* Takes smaller rings if `ring_size` cannot be locked. `urgent`: wake the reader for every record.
 */
struct perf_set *perf_set_create(struct perf_event_attr attr, const u32_vec *cpus, size_t ring_size,
				 bool urgent, struct error *error);
void perf_set_destroy(struct perf_set *set);

/* Opens an event on each ring for a BPF program to write to; see struct perf_ring. */
bool perf_set_add_frames(struct perf_set *set, struct error *error);
/* Watches everything on the set's CPUs, or only a cgroup if its directory is given. */
bool perf_set_watch_cpus(struct perf_set *set, const char *cgroup, struct error *error);
/* Watches all threads and later children, at once or from its next exec. It may have exited. */
bool perf_set_watch_process(struct perf_set *set, uint32_t pid, bool from_exec,
			    struct error *error);
/* Closes the events whose thread and all its descendants have exited. */
void perf_set_prune(struct perf_set *set);
void perf_set_switch(struct perf_set *set, bool is_on);
/* By how much its timers have counted more than they ran. That grows each time that one is stopped.
 */
uint64_t perf_set_timer_excess(const struct perf_set *set);
/* For how long its events should have run, and have. A set by task must be on every CPU. */
struct perf_values perf_set_times(const struct perf_set *set);

void perf_set_drain(struct perf_set *set, record_vec *records);
/* For the next drain to report. It does nothing until that is worth a call for each event. */
void perf_set_ask_for_losses(struct perf_set *set);
/* Asks for losses in any case, and drains. */
void perf_set_drain_last(struct perf_set *set, record_vec *records);
