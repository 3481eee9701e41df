#include "resolve/runtime/hotspot/hotspot_origin.h"

enum {
	LONGEST_WAY = 2048, /* in instructions: twice round an unrolled loop */
	FARTHEST_POLL = 32, /* in bytes, from the end of its loop */
};

struct way {
	uint64_t place;		       /* the first with a scope that it comes to, or UINT64_MAX */
	uint64_t loop_start, loop_end; /* of the first loop without one that it has gone round */
};

/*
 * A scope describes the code before it. But what follows a jump in memory may be any other part of
 * the method, and the end of a loop belongs with its start. A way out that passes no scope takes
 * the first in memory, which is as a rule that of a trap for its own checks.
 */
static struct way find_way(struct hotspot_route *route, uint64_t address)
{
	const struct hotspot_code *code = route->code;
	uint64_t first = code->next_described(code->context, address + 1);
	struct way way = { .place = first };
	struct x86_instruction at;

	route->jump_count = 0;
	for (unsigned i = 0; i < LONGEST_WAY && address < way.place; i++) {
		if (!hotspot_route_fetch(route, address, &at) || at.opcode == X86_RETURN ||
		    at.opcode == X86_HALT)
			return (struct way){ first, way.loop_start, way.loop_end };
		address += at.size;

		uint64_t target = address + (uint64_t)at.immediate;
		bool always_jumps = x86_instruction_is_jump(&at);
		if (address >= way.place ||
		    !(always_jumps || (x86_instruction_is_branch(&at) && target < address)))
			continue;
		if (hotspot_code_has(code, target) && hotspot_route_jump(route, target)) {
			way.place = code->next_described(code->context, (address = target) + 1);
			continue;
		}
		if (hotspot_code_has(code, target) && !way.loop_end)
			way = (struct way){ way.place, target, address };
		if (always_jumps)
			return (struct way){ first, way.loop_start, way.loop_end };
	}
	return way;
}

/*
 * For a collector with short pauses, C2 puts a loop inside another that polls now and then. If that
 * has only one round, just its poll is left. Any other poll is that of another loop.
 */
static bool ends_at_own_poll(struct hotspot_route *route, struct way way)
{
	struct x86_instruction at;

	if (!hotspot_route_fetch(route, way.place, &at) || at.opcode != X86_TEST || !at.is_memory)
		return false;

	struct way onward = find_way(route, way.place);
	if (onward.loop_start < way.loop_end && onward.loop_end > way.loop_start)
		return true;
	return way.place - way.loop_end <= FARTHEST_POLL &&
	       (way.place < onward.loop_start || way.place >= onward.loop_end);
}

struct hotspot_origin hotspot_origin_find(struct hotspot_route *route, uint64_t address)
{
	struct way way = find_way(route, address);
	bool is_in_loop = address >= way.loop_start && address < way.loop_end;

	return (struct hotspot_origin){ way.place, is_in_loop && !ends_at_own_poll(route, way) };
}
