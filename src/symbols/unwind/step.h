/* One step up a stack: from a frame's registers to its caller's. */
#pragma once

#include "symbols/arch/user_stack.h"
#include "symbols/object_file.h"

#define REGISTER_BIT(number) (UINT64_C(1) << (number))
#define ALL_REGISTERS (REGISTER_BIT(REGISTER_COUNT) - 1)
#define SIMPLE_REGISTERS                                                                           \
	(REGISTER_BIT(REGISTER_IP) | REGISTER_BIT(REGISTER_SP) | REGISTER_BIT(REGISTER_FP))

enum {
	FRAME_WORDS = 3
};

struct frame {
	uint64_t registers[REGISTER_COUNT];
	uint64_t known; /* a bit a register */
};

enum step_result {
	STEP_DONE,
	STEP_AT_END,
	STEP_NEEDS_REGISTER,
	STEP_OUT_OF_BYTES,
	STEP_FAILED,
	STEP_MUST_WAIT, /* for a file to be loaded */
	STEP_DECLINED,	/* by a runtime: the frame is not its own */
};

struct code_place {
	const struct object_file *file; /* NULL for code with no readable file */
	uint64_t address;		/* as linked */
};

/* What a walk has found out about a frame, besides its address. */
struct frame_facts {
	uint64_t sp;		     /* 0 if it is not known */
	uint64_t words[FRAME_WORDS]; /* from the frame, for its runtime to name it by */
	bool is_at_call;	     /* so its address is one less than a return address */
};

/* A frame that is offered to a language runtime, which knows how its own code uses the stack. */
struct runtime_step {
	const struct user_stack *stack;
	struct code_place place;
	uint64_t address; /* the runtime may correct it */
	struct frame_facts *facts;
	struct frame *frame;
};

static inline bool frame_knows(const struct frame *frame, unsigned number)
{
	return frame->known & REGISTER_BIT(number);
}

/* Makes it the caller's. */
static inline enum step_result frame_return_to(struct frame *frame, uint64_t ip, uint64_t sp,
					       uint64_t fp)
{
	frame->registers[REGISTER_IP] = arch_code_address(ip);
	frame->registers[REGISTER_SP] = sp;
	frame->registers[REGISTER_FP] = fp;
	frame->known = SIMPLE_REGISTERS;
	return STEP_DONE;
}
