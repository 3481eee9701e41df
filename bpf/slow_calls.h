/* Keeps a record of each call that may turn out slow, and sends on only those that do. */
#pragma once

#include "kept_calls.h"
#include "shared_slow.h"

struct slow_settings slow;

/* A thread keeps its records, one for each level, from one call to the next. */
GROWING_MAP(slow_records, SLOW_MAX_CALLS / (IS_LEGACY ? 2 : 1), __u64, struct slow_record);
RING(slow_ring, SLOW_RING_SIZE);

static __always_inline __u64 slow_key_of(__u64 thread, __u64 level)
{
	return mix(thread, level) | 1;
}

/* Its end may be missed: when counting stops, or another call takes its frame. */
static __always_inline bool is_still_open(const struct slow_record *record)
{
	const struct probe_state *probe = element(&probes, record->probe);

	if (!record->start || record->progress > SLOW_UNFOLLOWED || !probe ||
	    probe->epoch != record->epoch)
		return false;

	const struct open_call *call =
		bpf_map_lookup_elem(&open_calls, &(__u64){ record->call_key });
	return call && call->start == record->start;
}

static __always_inline bool send_slow_record(struct slow_record *record)
{
	__u64 unused = SLOW_PARTS_AT_ONCE - (__u64)record->part_count;

	barrier_var(unused);
	return unused <= SLOW_PARTS_AT_ONCE &&
	       !LOCKING(bpf_ringbuf_output(&slow_ring, record,
					   sizeof(*record) - unused * sizeof(struct slow_part),
					   BPF_RB_NO_WAKEUP));
}

/* In a flood of calls that are barely slow, half of the ring is left for the slowest. */
static __always_inline bool is_worth_room(struct probe_state *probe, __u64 duration)
{
	bool is_longest = duration > probe->longest_explained;

	if (is_longest)
		probe->longest_explained = duration;
	return is_longest || bpf_ringbuf_query(&slow_ring, BPF_RB_AVAIL_DATA) < SLOW_RING_SIZE / 2;
}

/* A call that times out with a throw, or whose thread is killed, has been slow too. */
__noinline int leave_slow_record(__u64 key)
{
	struct slow_record *record = bpf_map_lookup_elem(&slow_records, &key);
	struct probe_state *probe = record ? element(&probes, record->probe) : NULL;

	if (!probe || record->progress != SLOW_OPEN)
		return 0;
	record->progress = SLOW_LEFT;
	record->ended_at = bpf_ktime_get_ns();

	__u64 duration = record->ended_at - record->start;
	if (probe->is_enabled && duration >= probe->threshold &&
	    !(is_worth_room(probe, duration) && send_slow_record(record)))
		add_to(&probe->unexplained_calls, 1);
	return 0;
}

/* Returns the key of a record that is free, or 0. `call` is the key of the call that is opening. */
__noinline __u64 take_slow_record(__u64 thread, __u64 call)
{
	for (__u64 level = 0; level < SLOW_MAX_LEVELS; level++) {
		__u64 key = slow_key_of(thread, level);
		struct slow_record *record = find_or_add(&slow_records, &key);

		if (!record)
			break;

		bool is_open = is_still_open(record);
		if (is_open && record->call_key != call)
			continue;
		if (is_open)
			leave_slow_record(key);
		record->start = 0;
		record->call_key = call;
		return key;
	}
	return 0;
}

/* All but its start, which comes once the call is open. `readings` may be NULL. */
static __always_inline void prepare_slow_record(struct slow_record *record,
						const struct visit *visit,
						const struct readings *readings, __u64 registers)
{
	__u8 *followed = &slow.followed[bounded((__u32)visit->thread, SLOW_FILTER_SIZE)];

	record->tenant.id = visit->stack_top ? visit->hit.pid : visit->hit.tid;
	record->progress = visit->stack_top ? SLOW_UNFOLLOWED : SLOW_OPEN;
	record->return_address = visit->return_address;
	record->frame = visit->return_address ? visit->frame : 0;
	record->probe = visit->site->probe;
	record->epoch = visit->probe->epoch;
	record->state = SLOW_RUNNING;
	record->since = record->sampled_at = record->ended_at = visit->started;
	record->spills = record->part_count = 0;
	record->running = record->sampled = record->woken_at = 0;
	record->key.form = KEY_NONE;
	if (readings && readings->key.form)
		bpf_probe_read_kernel(&record->key, sizeof(record->key), &readings->key);
	describe_call(&record->call, visit, registers);
	if (!*followed)
		*followed = true;
}

struct call_outcome {
	__u64 start, end, duration, result;
	__u32 ending, is_in_go;
};

VERIFIED_ONCE int end_slow_record(__u64 key, __u32 probe_index, const struct call_outcome *outcome)
{
	struct probe_state *probe = outcome ? element(&probes, probe_index) : NULL;
	struct slow_record *record = bpf_map_lookup_elem(&slow_records, &key);

	if (!probe)
		return 0;

	bool is_slow = outcome->duration >= probe->threshold, is_sent = false;
	if (record && record->start == outcome->start) {
		if (record->progress == SLOW_OPEN)
			record->ended_at = outcome->end;
		record->progress = SLOW_FINISHED;
		record->call.duration = outcome->duration;
		record->call.result = outcome->result;
		record->call.ending = outcome->ending;
		is_sent = is_slow && is_worth_room(probe, outcome->duration) &&
			  send_slow_record(record);
		record->start = 0;
		if (outcome->is_in_go)
			delete_entry(&slow_records, &key);
	}
	if (is_slow && !is_sent)
		add_to(&probe->unexplained_calls, 1);
	return 0;
}
