/*
 * Finds the caller of code that is stopped at any instruction. HotSpot describes a frame only at
 * its calls, so this follows the code on from there, tracking copies between registers and the
 * stack, until it returns or comes to a place where the frame is known.
 */
#pragma once

#include "symbols/arch/x86_instruction.h"

/* A register's present value plus `offset`, or what memory now holds there. */
struct hotspot_value {
	int32_t offset;
	uint16_t base; /* from X86_REGISTERS on, it stands for some value that is not known */
	bool is_loaded;
};

enum hotspot_rule_kind {
	RULE_NONE,
	RULE_WHOLE_FRAME,  /* it has the frame that it has at its calls */
	RULE_PART_FRAME,   /* it builds or leaves its frame, or has none */
	RULE_METHOD_ENTRY, /* the same in the interpreter, which has the Method in rbx */
};

/* Where the caller's registers are. */
struct hotspot_rule {
	enum hotspot_rule_kind kind;
	struct hotspot_value ip, sp, fp;
};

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

struct hotspot_outlook {
	struct hotspot_rule rule; /* in the interpreter, RULE_WHOLE_FRAME comes without values */
	uint64_t described;	  /* the place whose scope compiled code has, or UINT64_MAX */
	/* It is in a loop that has no scope. That place comes after it, and may be far off in the
	 * source. */
	bool is_in_bare_loop;
};

struct hotspot_outlook hotspot_lookahead(const struct hotspot_code *code, uint64_t address);
/* For a frame of `size` bytes, from the register `base` up to the return address. */
struct hotspot_rule hotspot_rule_of_frame(enum x86_register base, uint32_t size);
