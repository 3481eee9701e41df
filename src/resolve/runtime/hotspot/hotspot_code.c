#include "resolve/runtime/hotspot/hotspot_code.h"

#include <sys/param.h>

/* Most of it is not worth clearing. */
void hotspot_route_start(struct hotspot_route *route, const struct hotspot_code *code)
{
	route->code = code;
	route->window_start = route->window_end = route->jump_count = 0;
}

bool hotspot_route_fetch(struct hotspot_route *route, uint64_t address,
			 struct x86_instruction *instruction)
{
	const struct hotspot_code *code = route->code;

	if (!hotspot_code_has(code, address))
		return false;
	if (address < route->window_start ||
	    MIN(address + X86_LONGEST_INSTRUCTION, code->end) > route->window_end) {
		size_t size = MIN(code->end - address, HOTSPOT_WINDOW_SIZE);

		route->window_start = route->window_end = address;
		if (!code->read(code->context, address, route->window, size))
			return false;
		route->window_end += size;
	}
	return x86_instruction_decode(cursor_over(route->window + (address - route->window_start),
						  route->window_end - address),
				      instruction);
}

bool hotspot_route_jump(struct hotspot_route *route, uint64_t target)
{
	for (unsigned i = 0; i < route->jump_count; i++)
		if (route->jumps[i] == target)
			return false;
	if (route->jump_count == HOTSPOT_MOST_JUMPS)
		return false;
	route->jumps[route->jump_count++] = target;
	return true;
}
