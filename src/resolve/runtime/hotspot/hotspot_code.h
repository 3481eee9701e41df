/* A piece of a JVM's machine code, and a way to follow it that takes few reads. */
#pragma once

#include "symbols/arch/x86_instruction.h"

enum hotspot_code_kind {
	CODE_STUB,
	CODE_THROWER, /* a stub that passes an exception on */
	CODE_COMPILED,
	CODE_INTERPRETER,
	CODE_ADAPTER, /* it hands a call on, with the caller's sp in r13 */
};

struct hotspot_code {
	enum hotspot_code_kind kind;
	uint64_t start, end;
	uint32_t frame_size; /* in bytes; of compiled code, and of some stubs */
	void *context;
	bool (*read)(void *context, uint64_t address, void *into, size_t size);
	/* Of compiled code: the first place from `address` on that has a scope, or UINT64_MAX. */
	uint64_t (*next_described)(void *context, uint64_t address);
};

enum {
	HOTSPOT_MOST_JUMPS = 128,
	HOTSPOT_WINDOW_SIZE = 768,
};

struct hotspot_route {
	const struct hotspot_code *code;
	uint64_t jumps[HOTSPOT_MOST_JUMPS]; /* where it has jumped to */
	unsigned jump_count;
	uint64_t window_start, window_end;
	uint8_t window[HOTSPOT_WINDOW_SIZE];
};

static inline bool hotspot_code_has(const struct hotspot_code *code, uint64_t address)
{
	return address >= code->start && address < code->end;
}

void hotspot_route_start(struct hotspot_route *route, const struct hotspot_code *code);
bool hotspot_route_fetch(struct hotspot_route *route, uint64_t address,
			 struct x86_instruction *instruction);
/* Returns false if it has been there. */
bool hotspot_route_jump(struct hotspot_route *route, uint64_t target);
