/* The code of one function, and the rows of VIEW_ANNOTATION that are made from it. */
#pragma once

#include "base/arena.h"
#include "base/text.h"
#include "model/event.h"

struct profile;
struct snapshot;

enum code_flow {
	FLOW_ONWARD,
	FLOW_JUMP, /* within the function */
	FLOW_CALL, /* or a jump to another function */
};

struct listing_file {
	const char *path;
	text_list lines; /* empty if it was not found */
};

struct listing_place {
	const char *function; /* "" for the real one; else it is inlined at the place before */
	uint32_t file, line;
};

struct listing_instruction {
	uint64_t address, target;
	enum code_flow flow;
	const char *text, *target_name;
	const struct listing_place *places; /* outermost first */
	size_t place_count;
};

/* A zeroed one is empty. Its strings are sanitised, and in its arena. */
struct listing {
	struct arena arena;
	const char *name; /* NULL if there is no code, and then the note says why */
	text_buffer note;
	uint64_t start, size;
	/* A sampled address is at this offset from `start`: (address - base) & mask. */
	uint64_t base, mask;
	VEC(struct listing_instruction) instructions;
	VEC(struct listing_file) files;
};

enum {
	JUMP_LANES = 5
};

/* What a row of VIEW_ANNOTATION has besides its label, which is the line or the instruction. */
struct code_row {
	bool is_source;
	uint64_t address; /* of an instruction */
	const char *file; /* "" if unknown */
	uint32_t line;
	const char *inlined; /* the function that the code was inlined from, or "" */
	enum code_flow flow;
	uint64_t target;
	const char *target_name;
	const struct function *callee; /* if the profile knows the target */
	/* The jumps that pass this row, drawn with | / \ + - and >. */
	char arrows[JUMP_LANES + 2];
};

void listing_free(struct listing *listing);
/* The real function that holds most of the samples of an inlined one; any other is its own. */
const struct function *listing_subject(const struct profile *profile,
				       const struct function *function);
/* An address that has been seen in the function, or 0. */
uint64_t listing_known_address(const struct profile *profile, const struct function *function);
/*
 * Fills in VIEW_ANNOTATION with the samples of `subject`, or of the listing's namesake if that is
 * NULL. With no code in the listing, the rows are just the addresses that were sampled.
 */
void listing_build_view(const struct listing *listing, const struct function *subject,
			const struct profile *profile, struct snapshot *snapshot);
/* The row with the most samples that is not hotter than `after`, which may be 0; or 0. */
uint32_t listing_next_hottest(const struct snapshot *snapshot, uint32_t after);
