/* An instruction, as far as placing probes needs to know it. Each processor has an operation_*.c.
 */
#pragma once

#include "base/error.h"
#include "base/vec.h"
#include "symbols/arch/arch.h"

enum {
	NO_REGISTER = 0xff,
	LONGEST_OPERATION = 15,
};

/* base + index * scale + offset, or what memory holds there. Registers have DWARF's numbers. */
struct place {
	int64_t offset;
	uint8_t base, index, scale;
	bool is_in_memory;
};

static inline struct place place_in_register(uint8_t number)
{
	return (struct place){ .base = number, .index = NO_REGISTER };
}

enum flow {
	OP_PLAIN,
	OP_CALL,
	OP_JUMP,
	OP_BRANCH, /* may jump, or go on */
	OP_RETURN,
	OP_SYSTEM_CALL,
	OP_TRAP,
};

/* How the kernel runs an instruction that a probe has displaced. */
enum probe_fit {
	FIT_EMULATED,
	FIT_STEPPED, /* with a second trap, which costs several times as much */
	FIT_NONE,    /* it refuses to, or may get it wrong */
};

/* Whether a probe may be moved past an instruction without leaving time out. */
enum pace {
	PACE_UNKNOWN, /* it may repeat, wait, or fault on memory */
	PACE_BRIEF,   /* it touches nothing but registers and the stack */
	PACE_BRIEF_WITH_FRAME_POINTER,
};

/* Of a plain access to memory at a fixed distance from a register. */
static inline enum pace pace_through(uint8_t base)
{
	return base == REGISTER_SP   ? PACE_BRIEF
	       : base == REGISTER_FP ? PACE_BRIEF_WITH_FRAME_POINTER
				     : PACE_UNKNOWN;
}

struct operation {
	uint64_t address;
	uint64_t target;	   /* of a direct call or jump; else 0 */
	struct place target_place; /* of an indirect one */
	uint64_t mentioned;	   /* an address that it computes or reads; else 0 */
	uint32_t written;	   /* a bit for each register that it may change */
	uint32_t used;		   /* and for some of those whose values it surely needs */
	uint8_t size;
	uint8_t flow; /* enum flow */
	uint8_t fit;  /* enum probe_fit */
	uint8_t pace; /* enum pace */
	bool saves_register;
	bool loads_constant; /* which is `mentioned` */
};

typedef VEC(struct operation) operation_vec;

/* If this fails, no bytes are instructions. */
bool operations_prepare(struct error *error);
/* Adds the instructions of `code`. Returns false if it stopped at bytes that are none. */
bool operations_decode(operation_vec *operations, const uint8_t *code, size_t size,
		       uint64_t address);
/* Where `code` would jump or call to from afar, if an instruction started there; or 0. */
uint64_t operation_far_target(const uint8_t *code, size_t size, uint64_t address);

/* The registers that carry integers and pointers, ending in NO_REGISTER. */
const uint8_t *operation_argument_registers(bool is_go);
/* Where the kernel saves a register in struct pt_regs. */
uint8_t operation_register_offset(uint8_t number);
/* Puts SAVED_REGISTERS_SIZE bytes of a struct pt_regs into DWARF's order. */
void operation_read_saved(const uint8_t *saved, uint64_t registers[REGISTER_COUNT]);

enum {
	RESULT_REGISTER = 0,
};

/* Functions of our own that do nothing, by enum probe_fit, for measuring what a trap costs. */
extern void (*const operation_samples[FIT_NONE])(void);

static inline bool operation_is_branch(const struct operation *operation)
{
	return operation->flow == OP_JUMP || operation->flow == OP_BRANCH;
}

static inline uint64_t operation_end(const struct operation *operation)
{
	return operation->address + operation->size;
}
