/*
 * A timed tree of user calls, from probes on call instructions and on what follows them. A frame is
 * known by its place on the stack and its return address. So no thread has a shadow stack that a
 * throw, a longjmp or a swapcontext could put out of step.
 */
#pragma once

#include "probe.h"

enum {
	LOG_TRIES = 4,
	SLOT_TRIES = 4,
	NO_SLOT = GRAPH_MAX_ROOTS * GRAPH_SLOW_SLOTS,
	NOT_SLOW,
	NO_STEP = GRAPH_MAX_STEPS,
};

/* A function that runs in a frame. After a tail call there are several. */
struct graph_level {
	__u64 path;
	__u64 identity; /* as in struct graph_site, or the address that an indirect call went to */
	__u64 start, stolen_at_start, child_time;
	__u32 step;
};

struct graph_frame {
	struct tenant tenant;
	__u64 return_address, thread;
	__u64 root; /* the key of the root's frame */
	__u64 root_start;
	__u64 child; /* the key of the frame of the call that is under way, or 0 */
	__u32 child_call, log;
	__u32 depth;	   /* of its first level */
	__u32 level_count; /* 0 for a call of the root that is too deep to be counted */
	__u32 is_root, has_lost_track, has_too_many_levels;
	struct graph_level levels[GRAPH_MAX_TAIL_CALLS];
};

GROWING_MAP(graph_frames, PROBE_MAX_OPEN_CALLS, __u64, struct graph_frame);
MAP(graph_logs, ARRAY, GRAPH_MAX_LOGS, __u32, struct graph_log, 0);
MAP(graph_slowest, ARRAY, GRAPH_MAX_ROOTS *GRAPH_SLOW_SLOTS, __u32, struct graph_log,
    BPF_F_MMAPABLE);

/* What a hit knows of its thread. It holds no pointers, so that global functions can take it. */
struct graph_moment {
	__u64 now, stolen, wall_time;
	__u64 thread, keys;
	__u64 stack_top; /* in Go, which moves its stacks; else 0 */
	__u32 probe, tid;
};

static __always_inline __u64 key_of_frame(__u64 thread, __u64 keys, __u64 stack_top, __u64 address)
{
	return mix(keys, stack_top ? mix(thread, stack_top - address) : address);
}

static __always_inline __u64 frame_key(const struct graph_moment *moment, __u64 address)
{
	return key_of_frame(moment->thread, moment->keys, moment->stack_top, address);
}

static __always_inline struct graph_frame *frame_at(__u64 key, __u64 return_address)
{
	struct graph_frame *frame = bpf_map_lookup_elem(&graph_frames, &key);

	return frame && frame->return_address == return_address ? frame : NULL;
}

static __always_inline struct graph_level *level_of(struct graph_frame *frame, __u32 index)
{
	return &frame->levels[bounded(index, GRAPH_MAX_TAIL_CALLS)];
}

/* NULL if another call has taken it over. */
static __always_inline struct graph_log *owned_log(__u32 index, __u64 root)
{
	struct graph_log *log = element(&graph_logs, index);

	return log && log->owner == root ? log : NULL;
}

static __always_inline struct graph_log *log_of(const struct graph_frame *frame)
{
	return owned_log(frame->log, frame->root);
}

/* A log stays taken if its call never returns, so the oldest of a few is as good as a free one. */
__noinline __u32 take_log(__u64 owner, __u64 wall_time)
{
	__u64 oldest = ~0ULL;
	__u32 chosen = 0;

	for (__u64 try = 0; try < LOG_TRIES && oldest; try++) {
		__u32 index = mix(owner, try) % GRAPH_MAX_LOGS;
		const struct graph_log *rival = element(&graph_logs, index);
		__u64 since = rival && rival->owner && rival->owner != owner ? rival->time : 0;

		chosen = since < oldest ? index : chosen;
		oldest = since < oldest ? since : oldest;
	}

	struct graph_log *log = element(&graph_logs, chosen);
	if (log) {
		log->owner = owner;
		log->time = wall_time;
		log->step_count = log->is_partial = 0;
	}
	return chosen;
}

/* Locks a slot whose call is not among the slowest any more. Returns it, NO_SLOT or NOT_SLOW. */
__noinline __u32 lock_slow_slot(__u32 first, __u32 serial, __u64 duration)
{
	__u64 shortest = ~0ULL, sequence = 0;
	__u32 chosen = NO_SLOT, settled = 0, slower = 0;

	for (__u64 i = 0; i < GRAPH_SLOW_SLOTS; i++) {
		const volatile struct graph_log *rival = element(&graph_slowest, first + i);
		__u64 seen = rival ? rival->sequence : 1;

		if (!rival || seen % 2)
			continue;

		__u64 length = rival->owner == serial ? rival->steps[0].duration : 0;
		settled++;
		if (length >= duration && ++slower == GRAPH_KEPT_CALLS)
			return NOT_SLOW;
		if (length < shortest) {
			shortest = length;
			sequence = seen;
			chosen = first + i;
		}
	}

	struct graph_log *kept = element(&graph_slowest, chosen);
	if (!kept || settled < GRAPH_KEPT_CALLS ||
	    !try_swap(&kept->sequence, sequence, sequence + 1))
		return NO_SLOT;
	return chosen;
}

__noinline __u32 take_slow_slot(__u32 probe_index, __u64 duration)
{
	struct probe_state *probe = element(&probes, probe_index);
	__u32 slot = NO_SLOT;

	for (__u64 try = 0; probe && try < SLOT_TRIES && slot == NO_SLOT; try++)
		slot = lock_slow_slot((probe->slow_calls - 1) * GRAPH_SLOW_SLOTS, probe->serial,
				      duration);
	if (probe && slot == NO_SLOT)
		raise_to(&probe->longest_unkept, duration);
	return slot;
}

/* A root whose log another call has taken over is kept without the calls below it. */
VERIFIED_ONCE int keep_slow_call(const struct graph_frame *frame, const struct graph_moment *moment,
				 __u32 slot, __u64 duration, __u64 below)
{
	const struct probe_state *probe = moment ? element(&probes, moment->probe) : NULL;
	struct graph_log *kept = element(&graph_slowest, slot);

	if (!frame || !probe || !kept)
		return 0;

	const struct graph_log *log = log_of(frame);
	if (log)
		bpf_probe_read_kernel(&kept->owner, sizeof(*kept) - sizeof(kept->sequence),
				      &log->owner);
	/* That may have happened during the copy, too. */
	if (!log || !log_of(frame) || kept->steps[0].duration != duration) {
		const struct graph_level *root = &frame->levels[0];

		kept->steps[0] = (struct graph_step){ root->path, 0, duration,
						      duration - below - root->child_time };
		kept->time = root->start + root->stolen_at_start;
		kept->step_count = kept->is_partial = 1;
	}
	kept->owner = probe->serial;
	kept->tid = moment->tid;
	kept->cpu = bpf_get_smp_processor_id();
	bpf_get_current_comm(kept->comm, sizeof(kept->comm));
	hand_back(&kept->sequence, kept->sequence + 1);
	return 0;
}

static __always_inline void count_time(struct stack_count *count, __u64 path, __u64 duration,
				       __u64 self, __u64 overhead)
{
	add_to(&count->sum, self);
	count_duration(count, path, duration, overhead);
}

/* Returns whether there is such a step, and it is still of the root whose frame has that key. */
__noinline int count_step(__u32 log_index, __u64 root, __u64 index)
{
	const struct graph_log *log = owned_log(log_index, root);

	if (!log || index >= log->step_count)
		return false;

	const struct graph_step *step = &log->steps[bounded(index, GRAPH_MAX_STEPS)];
	__u64 path = step->path;
	struct stack_count *count = bpf_map_lookup_elem(&counts, &path);
	if (count)
		add_to(&count->hits, 1);
	else
		lose_update();
	if (count && step->is_timed)
		count_time(count, path, step->duration, step->self, step->overhead);
	return true;
}

/*
 * Returns whether a call of the root counts. Under a threshold it must be slow, and only then are
 * the calls below it counted, from its log.
 */
__noinline int accept_root(__u32 log_index, __u64 root, __u32 probe_index, __u64 duration)
{
	struct probe_state *probe = element(&probes, probe_index);

	if (!probe || duration < probe->least_root_time)
		return false;
	if (!probe->least_root_time)
		return true;
	for (__u64 index = 1; index < GRAPH_MAX_STEPS; index++)
		if (!count_step(log_index, root, index))
			break;

	const struct graph_log *log = owned_log(log_index, root);
	if (!log || (log->is_partial && log->step_count == GRAPH_MAX_STEPS))
		add_to(&probe->unlogged_roots, 1);
	return true;
}

/* Ends the frame's last level. Returns how long that ran. */
VERIFIED_ONCE __u64 end_level(__u64 key, const struct graph_moment *moment, __u64 below,
			      int has_returned)
{
	struct graph_frame *frame = bpf_map_lookup_elem(&graph_frames, &key);
	struct probe_state *probe = moment ? element(&probes, moment->probe) : NULL;

	if (!frame || !probe || !frame->level_count)
		return below;

	const struct graph_level *level = level_of(frame, --frame->level_count);
	struct graph_log *log = log_of(frame);
	bool has_moved = frame->thread != moment->thread;
	__u64 inner = level->child_time + below, elapsed = moment->now - level->start;
	/* The traps' cost is an estimate, and every call takes some time of its own. */
	__u64 duration = !has_moved && (__s64)elapsed > (__s64)inner ? elapsed : inner + 1;
	__u64 overhead = moment->stolen - level->stolen_at_start;
	__u32 step = level->step;

	probe->moved_calls += has_moved;
	if (log && step < GRAPH_MAX_STEPS) {
		struct graph_step *logged = &log->steps[bounded(step, GRAPH_MAX_STEPS)];

		logged->duration = duration;
		logged->self = duration - inner;
		logged->overhead = overhead >> 32 ? ~0U : (__u32)overhead;
		logged->is_timed = has_returned && !has_moved;
		log->is_partial |= has_moved || frame->child || frame->has_too_many_levels;
	}
	if (!has_returned || has_moved)
		return duration;

	/* Under a threshold only a slow root is counted here; accept_root() counts the rest. */
	__u64 threshold = probe->least_root_time;
	if (threshold && (!frame->is_root || frame->level_count || duration < threshold))
		return duration;

	struct stack_count *count = bpf_map_lookup_elem(&counts, &level->path);
	if (!count)
		return duration;
	if (threshold)
		add_to(&count->hits, 1);
	count_time(count, level->path, duration, duration - inner, overhead);
	return duration;
}

/* Returns how long the frame stood. */
VERIFIED_ONCE __u64 end_frame(__u64 key, const struct graph_moment *moment, int has_returned)
{
	const struct graph_frame *frame = bpf_map_lookup_elem(&graph_frames, &key);
	__u64 duration = 0, below = 0;

	for (__u64 level = 0; frame && frame->level_count && level < GRAPH_MAX_TAIL_CALLS;
	     level++) {
		below = duration;
		duration = end_level(key, moment, below, has_returned);
	}
	if (frame && frame->is_root && moment && frame->thread == moment->thread &&
	    accept_root(frame->log, frame->root, moment->probe, duration))
		keep_slow_call(frame, moment, take_slow_slot(moment->probe, duration), duration,
			       below);

	struct graph_log *log = frame && frame->is_root ? log_of(frame) : NULL;
	if (log)
		log->owner = 0;
	delete_entry(&graph_frames, &key);
	return duration;
}

/* Returns false if there is no room for the path; then the call is only counted as lost. */
static __noinline bool count_path(struct visit *visit, __u64 parent, __u32 call, __u64 target)
{
	struct hit *hit = &visit->hit;

	hit->key = mix(mix(mix(mix(hit->process, hit->probe_serial), parent), call), target) |
		   COUNTS_STACK_KEY;

	struct stack_count *count = bpf_map_lookup_elem(&counts, &hit->key);
	struct new_stack_record *record =
		count ? NULL : begin_record(hit, NULL, false, sizeof(target));
	if (record) {
		record->parent = parent;
		record->call = call;
		record->user_size = sizeof(target);
		*(__u64 *)user_part_of(record, false) = target;
		finish_record(hit, NULL, record);
		count = bpf_map_lookup_elem(&counts, &hit->key);
	}
	count = count ?: count_of_last_resort(hit);
	if (count && !(visit->probe->least_root_time && hit->key & COUNTS_STACK_KEY))
		add_to(&count->hits, 1);
	return hit->key & COUNTS_STACK_KEY;
}

VERIFIED_ONCE int begin_level(__u64 key, const struct graph_moment *moment, __u64 path,
			      __u64 identity)
{
	struct graph_frame *frame = bpf_map_lookup_elem(&graph_frames, &key);

	if (!frame || !moment)
		return 0;

	struct graph_log *log = log_of(frame);
	__u32 step = log ? log->step_count : NO_STEP;
	*level_of(frame, frame->level_count++) =
		(struct graph_level){ path, identity, moment->now, moment->stolen, 0, step };
	if (log && step < GRAPH_MAX_STEPS) {
		log->steps[bounded(step, GRAPH_MAX_STEPS)] =
			(struct graph_step){ path, moment->now - frame->root_start };
		log->step_count++;
	} else if (log) {
		log->is_partial = true;
	}
	return 0;
}

static __always_inline struct graph_frame *begin_frame(__u64 key, const struct visit *visit,
						       __u64 return_address)
{
	int failure = try_set(&graph_frames, &key, zeros, BPF_ANY);
	struct graph_frame *frame = failure ? NULL : bpf_map_lookup_elem(&graph_frames, &key);

	if (frame) {
		frame->tenant = tenant_of(visit);
		frame->return_address = return_address;
		frame->thread = visit->thread;
	} else {
		lose_open_call(visit, failure);
	}
	return frame;
}

enum search_result {
	SEARCH_GOES_ON,
	SEARCH_FOUND,
	SEARCH_ENDED
};

/* Walks a few steps towards a frame of the graph. The last three are as in struct graph_moment. */
__noinline int seek_frame(__u32 walk_index, __u64 thread, __u64 keys, __u64 stack_top)
{
	const struct walk *walk = element(&walks, walk_index);

	for (__u64 step = 0; step < STEPS_AT_ONCE; step++) {
		if (!walk || !walk_frame(walk_index))
			return SEARCH_ENDED;
		if (frame_at(key_of_frame(thread, keys, stack_top, walk->at.sp), walk->at.ip))
			return SEARCH_FOUND;
	}
	return SEARCH_GOES_ON;
}

/* Whether a call of the root comes from below another, through code that is not probed. */
static __always_inline bool is_nested(const struct visit *visit, const struct pt_regs *user,
				      const struct graph_moment *moment)
{
	struct walk *walk = take_walk(false);

	if (!walk)
		return !lose_update();
	walk->at =
		(struct registers){ visit->return_address, visit->frame, registers_of(user).fp, 1 };

	enum search_result result = SEARCH_GOES_ON;
	for (__u64 step = 0; step < COUNTS_USER_FRAMES && result == SEARCH_GOES_ON;
	     step += STEPS_AT_ONCE)
		result = seek_frame(walk->index, moment->thread, moment->keys, moment->stack_top);
	release_walk(walk);
	return result == SEARCH_FOUND;
}

struct graph_visit {
	struct visit visit;
	struct graph_moment moment;
	__u64 key, ip, target;
};

static __always_inline void enter_root(struct graph_visit *at, const struct pt_regs *user)
{
	struct visit *visit = &at->visit;
	struct graph_frame *frame = frame_at(at->key, visit->return_address);

	/* The call has been counted where it was made, or this is a jump back to the start. */
	if (frame && frame->level_count &&
	    (!frame->is_root || visit->site->roles & ROLE_MAY_BE_PASSED_TO))
		return;

	frame = begin_frame(at->key, visit, visit->return_address);
	if (!frame || is_nested(visit, user, &at->moment) || !count_path(visit, 0, 0, 0))
		return;
	frame->is_root = true;
	frame->root = at->key;
	frame->root_start = at->moment.now;
	frame->log = take_log(at->key, at->moment.wall_time);
	begin_level(at->key, &at->moment, visit->hit.key, visit->site->graph.identity);
}

/* The frame may by now belong to a function that its own jumped to, unseen. */
static __always_inline bool runs_in(struct graph_frame *frame, const struct graph_visit *at)
{
	const struct graph_site *site = &at->visit.site->graph;
	__u64 identity = level_of(frame, frame->level_count - 1)->identity;

	return frame->level_count && !frame->has_lost_track &&
	       (!identity || identity == site->identity || identity == at->ip + (__u64)site->entry);
}

/* A call that comes back by another way than its return has been left by a throw or a longjmp. */
static __always_inline void end_child(struct graph_frame *frame, const struct graph_visit *at)
{
	__u64 duration = end_frame(frame->child, &at->moment,
				   frame->child_call == at->visit.site->graph.ended_call);

	level_of(frame, frame->level_count - 1)->child_time += duration;
	frame->child = 0;
}

static __always_inline void begin_call(struct graph_frame *frame, struct graph_visit *at, __u64 sp)
{
	const struct probe_site *site = at->visit.site;
	__u64 key = site->roles & ROLE_TAIL_CALL ? at->key : frame_key(&at->moment, sp);
	bool is_wanted = frame && frame->depth + frame->level_count <= at->visit.probe->depth;

	if (is_wanted && key == at->key && frame->level_count >= GRAPH_MAX_TAIL_CALLS) {
		at->visit.probe->unfollowed_tail_calls++;
		frame->has_lost_track = frame->has_too_many_levels = true;
		return;
	}
	if (!is_wanted || !count_path(&at->visit, level_of(frame, frame->level_count - 1)->path,
				      site->graph.call, at->target)) {
		/* An earlier call from here may never have returned. */
		if (key != at->key)
			delete_entry(&graph_frames, &key);
		else if (frame)
			frame->has_lost_track = true;
		return;
	}
	if (key != at->key) {
		struct graph_frame *child = begin_frame(key, &at->visit, at->ip + site->graph.size);

		if (!child)
			return;
		child->root = frame->root;
		child->root_start = frame->root_start;
		child->log = frame->log;
		child->depth = frame->depth + frame->level_count;
		frame->child = key;
		frame->child_call = site->graph.call;
	}
	begin_level(key, &at->moment, at->visit.hit.key, at->target ?: site->graph.callee);
}

static __always_inline void set_moment(struct graph_visit *at, const struct pt_regs *context)
{
	struct graph_moment *moment = &at->moment;
	struct visit *visit = &at->visit;

	moment->probe = visit->site->probe;
	moment->tid = visit->hit.tid;
	moment->keys =
		mix(visit->hit.process, (__u64)visit->probe->serial << 32 | visit->probe->epoch);
	moment->stolen = start_clock(visit, context);
	moment->thread = visit->thread;
	moment->stack_top = visit->stack_top;
	moment->wall_time = visit->started;
	moment->now = moment->wall_time - moment->stolen;
}

USER_PROBE
int graph_user(struct pt_regs *context)
{
	struct graph_visit at = { .ip = IP_OF(context) };
	__u64 sp = SP_OF(context), fp = registers_of(context).fp;

	if (!admit(&at.visit, context))
		return 0;

	const struct probe_site *site = at.visit.site;
	read_needed(&at.visit, address_of(context), &site->jump_target, &at.target);
	at.visit.frame = (site->graph.is_from_fp ? fp : sp) + site->frame_size + ENTRY_CFA_OFFSET;
	was_read(&at.visit, read_return_address(&at.visit.return_address, context,
						at.visit.frame - ENTRY_CFA_OFFSET));
	if (site->graph.saved_return &&
	    read_user(&at.visit.return_address, at.visit.frame + (__u64)site->graph.saved_return))
		at.visit.return_address = code_address(at.visit.return_address);

	set_moment(&at, context);
	at.key = frame_key(&at.moment, at.visit.frame);
	if (site->roles & ROLE_ENTRY)
		enter_root(&at, context);

	bool stays = at.target && site->roles & (ROLE_TAIL_CALL | ROLE_JUMP_OUT) &&
		     is_within(site->own_code, at.ip, at.target);
	struct graph_frame *frame = frame_at(at.key, at.visit.return_address);
	struct graph_frame *running =
		frame && site->graph.identity && runs_in(frame, &at) ? frame : NULL;
	if (running && running->child)
		end_child(running, &at);
	if (site->roles & (ROLE_CALL | ROLE_TAIL_CALL) && !stays)
		begin_call(running, &at, SP_OF(context));
	if (site->roles & (ROLE_RETURN | ROLE_JUMP_OUT) && !stays && frame &&
	    (frame->is_root || !frame->level_count)) {
		if (site->roles & ROLE_JUMP_OUT) {
			at.visit.probe->jumped_out++;
			if (running && site->roles & ROLE_TAIL_CALL && frame->level_count > 1)
				end_level(at.key, &at.moment, 0, false);
		}
		end_frame(at.key, &at.moment, true);
	}
	charge(&at.visit);
	return 0;
}
