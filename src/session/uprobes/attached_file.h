/* The probes in one file, attached to the processes of a scope. */
#pragma once

#include "base/map.h"
#include "bpf_host/uprobe_link.h"

/*
 * A probe for one process misses what its children do before they get their own. A wide one, for
 * every process, does not; but it slows whoever else runs that code.
 */
struct attached_file {
	struct uprobe_places places;
	bool is_wide;
	struct map links; /* struct probe_link by pid; 0 is the wide one */
};

/* Whether no process but `pids` has the file mapped. */
bool attached_file_is_private(const struct attached_file *file, const u32_vec *pids);
/* Attaches what is missing for `pids`. A process that has exited is no failure. */
bool attached_file_attach(struct attached_file *file, const struct bpf_program *program,
			  const u32_vec *pids, struct error *error);
/* Detaches all that is not needed for `pids`, or everything if that is NULL. */
void attached_file_prune(struct attached_file *file, const u32_vec *pids);
/* Detaches what is set for that one process. */
void attached_file_drop(struct attached_file *file, uint32_t pid);
/* It must be detached. */
void attached_file_free(struct attached_file *file);
