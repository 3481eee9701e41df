/*
 * Finds the caller of code that is stopped at any instruction. HotSpot describes a frame only at
 * its calls, so this follows the code on from there, tracking copies between registers and the
 * stack, until it returns or comes to a place where the frame is known.
 */
#pragma once

#include "resolve/runtime/hotspot/hotspot_origin.h"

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

struct hotspot_outlook {
	struct hotspot_rule rule; /* in the interpreter, RULE_WHOLE_FRAME comes without values */
	struct hotspot_origin origin;
};

struct hotspot_outlook hotspot_lookahead(const struct hotspot_code *code, uint64_t address);
/* For a frame of `size` bytes, from the register `base` up to the return address. */
struct hotspot_rule hotspot_rule_of_frame(enum x86_register base, uint32_t size);
