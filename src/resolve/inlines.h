/* Adds inlined functions to locations, in the background, once somebody wants to see them. */
#pragma once

#include "resolve/context.h"
#include "symbols/dwarf/debug_info.h"

/* A location, and the real function that it is in. */
struct code_site {
	uint32_t location, image, function;
	uint64_t address;
};

typedef VEC(struct code_site) code_site_vec;

/* The DWARF of one file. */
struct dwarf_source {
	const char *path; /* of the program, for messages */
	int fd;
	int shared_fd;	/* its own, or -1; see debug_info_add_shared() */
	uint64_t slide; /* from its addresses to those of the sites */
	code_site_vec waiting;
	bool is_busy;

	/* These belong to the DWARF worker. */
	struct debug_info *info;
	bool is_opened;
};

/* Takes a copy of the descriptor. */
NEVER_NULL struct dwarf_source *dwarf_source_create(int fd, uint64_t slide);
void dwarf_source_destroy(struct dwarf_source *source);
/* On the DWARF worker only. NULL if there is no source, or no DWARF in it. */
struct debug_info *dwarf_source_info(struct dwarf_source *source);

/* Names the site after its function alone, and queues it if there is a source. */
void inlines_name_site(const struct resolve_context *context, struct dwarf_source *source,
		       struct code_site *site);
/* Starts work on the queued sites. Takes NULL. */
void inlines_resolve(const struct resolve_context *context, struct dwarf_source *source);
