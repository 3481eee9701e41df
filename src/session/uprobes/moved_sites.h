/* Finds the sites that cannot fire, because a process has moved their code out of its file. */
#pragma once

#include "resolve/process_table.h"
#include "session/uprobes/site_list.h"

struct placed_site {
	const void *attachment;
	uint64_t file; /* its file_likeness_key() */
	uint64_t offset;
	uint32_t probe;
};

/* A zeroed one has no sites. */
struct moved_sites {
	VEC(struct placed_site) sites;
	struct map files;  /* that have had any */
	struct map probes; /* those with a site that was moved, to a process that has done so */
};

void moved_sites_add(struct moved_sites *moved, const void *attachment, const site_list *sites);
void moved_sites_remove(struct moved_sites *moved, const void *attachment);
/* Returns a process that has moved code of a probe which was not in `probes` yet; or 0. */
uint32_t moved_sites_look(struct moved_sites *moved, struct process_table *table);
void moved_sites_free(struct moved_sites *moved);
