/* From a function's name, as a person would write it, to the code that it stands for. */
#pragma once

#include "model/probe_spec.h"
#include "session/uprobes/scope_files.h"

enum {
	MOST_GLOB_MATCHES = 256
};

struct target_entry {
	struct object_file *file; /* NULL in the kernel */
	uint64_t address;
	char *symbol;
	bool is_chosen_by_ifunc;
	char *operands;	    /* of a static probe; else NULL */
	uint64_t semaphore; /* as in struct static_probe */
};

/* Clones, symbol versions, an ifunc's choices and static namesakes are entries of one target. */
struct probe_target {
	char *name;
	char *module; /* in the kernel: "" or a module's name; else NULL */
	bool is_named_by_user;
	VEC(struct target_entry) entries;
};

typedef VEC(struct probe_target) probe_target_vec;

/*
 * Finds one target, or those of a glob. They last as long as its files. If the name stands for
 * several functions it fails, and `choices`, unless it is NULL, gets a spec for each.
 */
bool probe_targets_find(probe_target_vec *targets, struct scope_files *scope_files,
			const struct probe_spec *spec, text_list *choices, struct error *error);
/* The function that the dynamic linker would bind to a symbol. It has no entries if there is none.
 */
struct probe_target probe_target_of_import(struct scope_files *scope_files, const char *name);
/* The name of its file, or "kernel". */
const char *probe_target_image(const struct probe_target *target);
void probe_target_free(struct probe_target *target);
void probe_targets_free(probe_target_vec *targets);
