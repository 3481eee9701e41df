/* Adds inlined functions to locations, in the background, once somebody wants to see them. */
#pragma once

#include "resolve/context.h"
#include "symbols/object_file.h"

/* A location, and the real function that it is in. */
struct code_site {
	uint32_t location, image, function;
	uint64_t address;
};

typedef VEC(struct code_site) code_site_vec;

/* The sites of one file that are still to be looked up. A zeroed one has no DWARF. */
struct inline_queue {
	struct object_file *file;
	uint64_t slide; /* from its addresses to those of the sites */
	code_site_vec waiting;
	bool is_busy;
	bool has_told_problem; /* once for each file is enough */
};

/* Names the site after its function alone, and adds it to the queue, which may be NULL. */
void inlines_name_site(const struct resolve_context *context, struct inline_queue *queue,
		       struct code_site *site);
/* Code of no image, where `note` says why. It is defined once, and kept in `*location`. */
uint32_t inlines_nameless_site(const struct resolve_context *context, uint32_t *location,
			       const char *name, const char *note);
/* Starts work on the queued sites. */
void inlines_resolve(const struct resolve_context *context, struct inline_queue *queue);
