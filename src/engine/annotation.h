/* The instructions of one function, each with its samples. */
#pragma once

#include "engine/stacks.h"
#include "symbols/disassembly.h"

/* A zeroed one is empty. */
struct annotation {
	uint32_t function; /* the one that the listing is of, or is being made for */
	bool is_busy, has_changed;
	instruction_vec instructions;
	text_list source_lines; /* for each instruction, or empty */
};

/* Starts disassembling the function, unless that has been done. */
void annotation_prepare(struct annotation *annotation, struct stacks *stacks,
			const struct function *function);
/* Fills in VIEW_ANNOTATION. Without a listing it has just the addresses that were sampled. */
void annotation_build_view(const struct annotation *annotation, const struct profile *profile,
			   struct snapshot *snapshot);
void annotation_free(struct annotation *annotation);
