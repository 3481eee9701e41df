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
};

/* NULL is an empty address space. */
struct address_space {
	unsigned references;
	VEC(struct code_region) regions; /* sorted, and never overlapping */
};

struct address_space *address_space_share(struct address_space *space);
void address_space_release(struct address_space *space);
/* Replaces whatever the region overlaps, and takes over the reference to its file. */
void address_space_map(struct address_space **space, struct code_region region);
const struct code_region *address_space_find(const struct address_space *space, uint64_t address);
