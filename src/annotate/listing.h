/* The code of one function, and the rows of VIEW_ANNOTATION that are made from it. */
#pragma once

#include "base/arena.h"
#include "base/text.h"
#include "model/rows.h"

struct profile;
struct snapshot;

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

/* A sanitised copy in its arena. */
const char *listing_keep(struct listing *listing, const char *text);
PRINTF_LIKE(2, 3) void listing_add_note(struct listing *listing, const char *format, ...);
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
