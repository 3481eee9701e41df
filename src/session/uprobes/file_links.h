/* The links that keep probes on one file. A change makes new ones before it retires the old. */
#pragma once

#include "base/map.h"
#include "bpf_host/link_closing.h"

/*
 * A probe for one process misses what its children do before they get their own. A wide one, for
 * every process, does not; but it slows whoever else runs that code.
 */
struct file_links {
	struct uprobe_places places;
	struct uprobe_places dropped; /* taken out of those; it has no file */
	bool is_wide;
	struct map links; /* struct probe_link by pid; 0 is the wide one */
};

struct link_change {
	const struct loaded_program *program;
	uint16_t round;
	u32_vec pids;
	u32_vec with_new_leader; /* the kernel still looks for their old main threads */
	struct map dropped_sites;
	bool restores_sites; /* all that were dropped before */
	bool must_be_wide, must_choose, must_narrow;

	probe_link_vec retired; /* still attached, for the caller to close */
	struct error failure;	/* or empty */
};

/* It takes long. */
void file_links_change(struct file_links *file, struct link_change *change);
/* Hands over all its links. */
void file_links_retire(struct file_links *file, probe_link_vec *retired);
