/*
 * Counts the calls of allocators and the bytes that they are asked for. Only entries are probed.
 */
#pragma once

#include "probe.h"
#include "shared_events.h"

/* More than any address space, so the call fails. */
#define ABSURD_SIZE (1ULL << 47)

/* The allocator that a thread entered last. */
struct last_allocation {
	struct tenant tenant;
	__u64 ip, frame, return_address, size;
	__u32 site;
	__u32 first_site; /* of the call that was counted */
};

GROWING_MAP(last_allocations, PROBE_MAX_CLAIMS, __u64, struct last_allocation);

/* One allocator hands a request on to another by a call or by a jump: new to malloc, say. */
VERIFIED_ONCE int is_handed_on(__u64 thread, struct last_allocation *now)
{
	struct last_allocation *last = find_or_add(&last_allocations, &thread);
	const struct probe_site *outer = last ? element(&sites, last->site) : NULL;
	const struct probe_site *inner = now ? element(&sites, now->site) : NULL;

	/* A new entry has site 0, which is no allocator. In doubt, nothing may count twice. */
	if (!inner || !outer)
		return !lose_update();

	bool is_called = is_within(outer->own_code, last->ip, now->return_address - 1);
	bool is_jumped_to =
		outer->roles & ROLE_MAY_PASS_ON && inner->roles & ROLE_MAY_BE_PASSED_TO &&
		now->frame == last->frame && now->return_address == last->return_address &&
		now->size >= last->size && now->site != last->site && now->site != last->first_site;
	if (is_called || is_jumped_to)
		now->first_site = last->first_site;
	*last = *now;
	return is_called || is_jumped_to;
}

VERIFIED_ONCE __u64 requested_size(__u64 registers, const struct probe_site *site)
{
	__u64 size = 0, count = 1;

	if (!site)
		return 0;
	read_operand(registers, &site->arguments[ALLOCATOR_SIZE], &size);
	read_operand(registers, &site->arguments[ALLOCATOR_COUNT], &count);

	/* Roughly, since the exact product may overflow. */
	bool is_absurd = size >= ABSURD_SIZE || count >= ABSURD_SIZE ||
			 (size >> 16) * (count >> 16) >= ABSURD_SIZE >> 32 ||
			 size * count >= ABSURD_SIZE;
	return is_absurd ? 0 : size * count;
}

/* At an allocator's entry, with the visit's frame and return address set. */
static __noinline bool is_asked_again(const struct visit *visit, __u64 ip, __u64 size)
{
	struct last_allocation now = { { visit->hit.tid },    ip,   visit->frame,
				       visit->return_address, size, visit->hit.site_index,
				       visit->hit.site_index };

	return is_handed_on(mix(visit->hit.process, visit->hit.tid), &now);
}

static __always_inline void find_frame(struct visit *visit, const struct pt_regs *context)
{
	visit->frame = SP_OF(context) + visit->site->frame_size;
	was_read(visit, read_return_address(&visit->return_address, context, visit->frame));
}

static __always_inline struct stack_count *count_of_request(struct visit *visit,
							    struct pt_regs *context)
{
	return count_of_stack(&visit->hit,
			      walk_from_site(context, visit->site, visit->return_address), context,
			      IN_USER_CODE, true);
}

USER_PROBE
int count_allocation(struct pt_regs *context)
{
	struct visit visit = { 0 };

	if (!admit(&visit, context))
		return 0;
	start_clock(&visit, context);
	find_frame(&visit, context);

	__u64 size = requested_size(address_of(context), visit.site);
	struct stack_count *count = is_asked_again(&visit, IP_OF(context), size)
					    ? NULL
					    : count_of_request(&visit, context);
	if (count) {
		add_to(&count->sum, size);
		add_to(&count->hits, 1);
	}
	charge(&visit);
	return 0;
}
