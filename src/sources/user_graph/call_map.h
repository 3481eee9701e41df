/* The calls that user functions make, found by disassembly as a tree asks for them. */
#pragma once

#include "session/uprobes/site_list.h"

/* A function as the tree names it. It never changes. */
struct callee {
	char *name;
	const struct object_file *file; /* NULL for code that is in no file */
	uint64_t address;
	VEC(struct function_body *) bodies; /* several for an ifunc, clones or versions */
	bool makes_calls;
	char *system_call; /* a pattern for the kernel function that it calls, or NULL */
};

/* One instruction that calls. It never changes. */
struct call_site {
	uint32_t number; /* from 1 */
	const struct operation *operation;
	const struct operation *after; /* where its return is seen, or NULL */
	const struct callee *callee;   /* NULL if the call is indirect */
	struct place target;	       /* if it is */
	char *line;		       /* such as "server.c:120", or "" */
};

struct function_body {
	struct function_code code;
	uint64_t identity;
	bool has_listed_calls;
	VEC(const struct call_site *) calls;
	size_t unseen_calls; /* that take no probe */
	size_t late_returns; /* that are seen only after an instruction that may be slow */
	char *line_problem;  /* why the DWARF with their lines cannot be read, or NULL */
};

/* Start with `scope_files` set and the rest zero. It belongs to one thread at a time. */
struct call_map {
	struct scope_files scope_files;
	struct map bodies, callees;
	VEC(struct call_site *) calls; /* by number - 1 */
};

void call_map_free(struct call_map *map);
const struct callee *call_map_of_target(struct call_map *map, const struct probe_target *target);
/* What an indirect call has reached. `file` is NULL for code that is in none. */
const struct callee *call_map_at(struct call_map *map, struct object_file *file, uint64_t address);
/* Fills in the body's calls. Returns why they cannot be probed, or NULL. */
const char *call_map_list_calls(struct call_map *map, struct function_body *body);
/* Adds the sites of a body whose calls have been listed, for probe 0. */
void call_map_add_sites(site_list *sites, const struct function_body *body);
/* Adds the entries and exits of a root. */
bool call_map_add_root(site_list *sites, struct call_map *map, const struct callee *root,
		       text_list *notes, struct error *error);
