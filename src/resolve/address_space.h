/*
 * The code that a process has mapped. Copied on change while shared, so a fork costs nothing and
 * a sample that has to wait keeps the mappings of its own moment.
 */
#pragma once

#include "resolve/mapped_file.h"

struct code_region {
	uint64_t start, end, offset;
	struct mapped_file *file; /* NULL for anonymous memory */
	bool is_for_uprobes; /* the page in which the kernel steps through a probed instruction */
	bool is_program;     /* known to be of the program itself, which is never unloaded */
	bool is_moved;	     /* the memory is a copy of the file's code; see moved_code.h */
};

typedef VEC(struct code_region) code_region_vec;

/* NULL is an empty address space. */
struct address_space {
	unsigned references;
	code_region_vec regions; /* sorted, and never overlapping */
};

/* The part between two addresses, with no reference of its own. It may end before it starts. */
struct code_region code_region_part(struct code_region region, uint64_t from, uint64_t to);

struct address_space *address_space_share(struct address_space *space);
void address_space_release(struct address_space *space);
/* Replaces whatever the region overlaps, and takes over the reference to its file. */
void address_space_map(struct address_space **space, struct code_region region);
const struct code_region *address_space_find(const struct address_space *space, uint64_t address);
