/* The probes and their sites, and one hit of a site while it is dealt with. */
#pragma once

#include "meter.h"

struct open_call {
	struct tenant tenant;
	__u64 start, stolen, thread, trap_cost;
	__u64 return_address, stack, call_serial;
	__u64 slow_key; /* of its struct slow_record, or 0 */
};

MAP(probes, ARRAY, PROBE_MAX_PROBES, __u32, struct probe_state, BPF_F_MMAPABLE);
MAP(sites, ARRAY, PROBE_MAX_SITES, __u32, struct probe_site, BPF_F_MMAPABLE);
GROWING_MAP(open_calls, PROBE_MAX_OPEN_CALLS, __u64, struct open_call);

struct visit {
	struct hit hit;
	struct probe_site *site;
	struct probe_state *probe;
	__u64 frame, return_address;
	__u64 thread;	 /* whose clock it is on */
	__u64 stack_top; /* in Go, which moves its stacks; else 0 */
	__u64 started;
};

static __always_inline struct tenant tenant_of(const struct visit *visit)
{
	return (struct tenant){ visit->hit.pid, visit->probe->epoch };
}

static __always_inline __u64 call_key(const struct visit *visit)
{
	return mix(mix(visit->hit.process, visit->frame),
		   (__u64)visit->probe->serial << 32 | visit->probe->epoch);
}

__noinline int charge_set(__u32 first_of_set, __u64 cost, int is_in_scope)
{
	struct probe_state *first = element(&probes, first_of_set);

	if (first)
		spend(&first->meter, 1, cost, is_in_scope);
	return 0;
}
