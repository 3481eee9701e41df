/*
 * Follows each block from the allocator that returns it to whatever frees it. The first probe of
 * the set takes new blocks on, and may rest. The second sees the frees, and goes on while it can.
 */
#pragma once

#include "allocations.h"

/* The request that a thread is waiting for an answer to. */
struct open_request {
	struct tenant tenant;
	__u64 frame; /* 0 if there is none */
	__u64 return_address, epoch;
	__u64 result_place; /* where the address will be put, unless it is returned */
	struct held_block wanted;
	__u64 old_address; /* of the block that stays if a realloc fails; or 0 */
	struct held_block old;
};

GROWING_MAP(open_requests, PROBE_MAX_CLAIMS, __u64, struct open_request);
/* Only this program has it, so on older kernels too it can have all its room. */
MAP(held_blocks, HASH, MAX_HELD_BLOCKS, __u64, struct held_block,
    IS_LEGACY ? 0 : BPF_F_NO_PREALLOC);

static __always_inline __u64 key_of_block(__u64 address)
{
	return mix(program_of(current_task()), address);
}

/* Takes it off its stack's count, if it is followed. Returns whether it was. */
VERIFIED_ONCE int release_block(__u64 address, __u64 watch, struct held_block *released)
{
	__u64 key = key_of_block(address);
	const struct held_block *block = released ? bpf_map_lookup_elem(&held_blocks, &key) : NULL;

	if (!block)
		return false;
	*released = *block;
	if (!delete_entry(&held_blocks, &key))
		return false;

	struct held_count *count = bpf_map_lookup_elem(&counts, &(__u64){ released->stack });
	if (count) {
		add_to(&count->freed_bytes, released->size);
		add_to(&count->freed_blocks, 1);
		if (released->watch != watch)
			add_to(&count->late_frees, 1);
	}
	return true;
}

/* An address that is handed out again has been freed, seen or not. */
VERIFIED_ONCE int hold_block(__u64 address, __u64 watch, const struct held_block *wanted)
{
	struct held_block block = { 0 };

	if (!wanted)
		return 0;
	release_block(address, watch, &block);
	block = (struct held_block){ wanted->stack, wanted->size, address, (__u32)watch,
				     wanted->pid };

	struct held_count *count = bpf_map_lookup_elem(&counts, &block.stack);
	if (!count || !set_or_lose(&held_blocks, &(__u64){ key_of_block(address) }, &block))
		return 0;
	add_to(&count->bytes, block.size);
	add_to(&count->blocks, 1);
	if (count->last_watch != watch) {
		count->last_watch = watch;
		add_to(&count->watches, 1);
	}
	return 0;
}

static __always_inline __u64 argument_of(const struct visit *visit, __u64 registers,
					 enum allocator_argument which)
{
	const struct probe_operand *operand = &visit->site->arguments[which];

	return operand->size ? register_at(registers, operand->base) : 0;
}

static __noinline void answer_request(const struct visit *visit, struct open_request *request,
				      __u64 registers, __u64 watch)
{
	__u64 address = register_at(registers, visit->site->result.base);

	request->frame = 0;
	/* Such an allocator returns an error number. */
	if (request->result_place &&
	    ((__u32)address || !read_user(&address, request->result_place)))
		return;
	if (address)
		hold_block(address, watch, &request->wanted);
	else if (request->old_address)
		hold_block(request->old_address, watch, &request->old);
}

/* Frees the old block, if the site has one. Returns whether this is a new request for memory. */
static __noinline bool begin_request(const struct visit *visit, struct open_request *request,
				     __u64 registers, __u64 ip, __u64 watch)
{
	__u64 old_address = argument_of(visit, registers, ALLOCATOR_OLD_BLOCK);
	struct held_block old = { 0 };

	if (!old_address || !release_block(old_address, watch, &old))
		old_address = 0;
	if (!request || !(visit->site->roles & ROLE_ENTRY))
		return false;

	__u64 size = requested_size(registers, visit->site);
	if (is_asked_again(visit, ip, size) && request->frame)
		return false;
	request->frame = 0;
	request->return_address = visit->return_address;
	request->result_place = argument_of(visit, registers, ALLOCATOR_RESULT_PLACE);
	request->wanted.size = size;
	request->wanted.pid = visit->hit.pid;
	/* With a size of 0, realloc frees the block and returns NULL. */
	request->old_address = argument_of(visit, registers, ALLOCATOR_SIZE) ? old_address : 0;
	request->old = old;
	return true;
}

/* The thread's, if the probe that takes new blocks on is counting. Sets the hit's serial. */
static __always_inline struct open_request *request_of(struct visit *visit)
{
	const struct probe_state *taker = element(&probes, visit->probe->first_of_set);

	if (!taker || !taker->is_enabled || !(visit->site->roles & (ROLE_ENTRY | ROLE_RETURN)))
		return NULL;

	struct open_request *request =
		find_or_add(&open_requests, &(__u64){ mix(visit->hit.process, visit->hit.tid) });
	if (!request) {
		lose_update();
		return NULL;
	}
	if (request->epoch != taker->epoch)
		request->frame = 0;
	request->tenant.id = visit->hit.tid;
	request->epoch = taker->epoch;
	visit->hit.probe_serial = taker->serial;
	return request;
}

static __always_inline __u64 present_watch(const struct visit *visit)
{
	const struct probe_state *watcher = element(&probes, visit->probe->first_of_set + 1);

	return watcher ? watcher->epoch : 0;
}

USER_PROBE
int follow_allocation(struct pt_regs *context)
{
	struct visit visit = { 0 };

	if (!admit(&visit, context))
		return 0;
	start_clock(&visit, context);

	struct open_request *request = request_of(&visit);
	if (request)
		find_frame(&visit, context);
	if (begin_request(&visit, request, address_of(context), IP_OF(context),
			  present_watch(&visit)) &&
	    request && count_of_request(&visit, context)) {
		request->wanted.stack = visit.hit.key;
		request->frame = visit.frame;
	}
	if (request && visit.site->roles & ROLE_RETURN && request->frame == visit.frame &&
	    request->return_address == visit.return_address)
		answer_request(&visit, request, address_of(context), present_watch(&visit));
	charge(&visit);
	return 0;
}
