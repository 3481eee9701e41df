/* The instructions of one function, and where among them a probe may go. */
#pragma once

#include "symbols/arch/operation.h"
#include "symbols/object_symbols.h"

struct function_code {
	struct object_file *file;
	uint64_t entry;
	struct code_span spans[2]; /* the function, and the part that was split off as cold */
	operation_vec operations;  /* of both, by address */
	/* Why its instruction boundaries are not certain, or NULL. The entry's always is. */
	const char *doubt;
};

/* `entry` is where it starts, or any instruction of it. */
struct function_code function_code_read(struct object_file *file, uint64_t entry);
void function_code_free(struct function_code *code);

bool function_code_holds(const struct function_code *code, uint64_t address);
/* The instruction that starts at `address`, or NULL. */
const struct operation *function_code_at(const struct function_code *code, uint64_t address);
/* Whether the function's frame is gone, or not there yet, so that a jump may be a tail call. */
bool function_code_is_frameless_at(const struct function_code *code, uint64_t address);
/* Whether any of its direct jumps goes to `address`. */
bool function_code_jumps_to(const struct function_code *code, uint64_t address);

struct entry_site {
	const struct operation *operation; /* NULL if there is no place for a probe */
	uint32_t frame_size;		   /* how far the stack pointer has moved by then */
	bool is_in_loop;		   /* one call may come by more than once */
	bool is_late;
};

/*
 * Neither of these goes past an instruction that may take long, unless no probe fits up to there.
 * Then they set `is_late`.
 */

/* The cheapest instruction that every call runs first, with the `needed` registers unchanged. */
struct entry_site function_code_entry(const struct function_code *code, uint32_t needed);
/* The cheapest instruction that is sure to run soon after `start`. NULL if there is none. */
const struct operation *function_code_cheapest_from(const struct function_code *code,
						    const struct operation *start, bool *is_late);
