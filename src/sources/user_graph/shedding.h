/* Over the budget, a tree gives up its hottest calls, so that the root and the rest stay exact. */
#pragma once

#include "session/uprobes/probe_set.h"
#include "sources/user_graph/tree_plan.h"

/* A zeroed one has seen nothing yet. */
struct shedding {
	struct map sites; /* struct site_heat, by the address of a struct probe_site */
	double span;	  /* the time that the heats stand for */
};

/* Notes which sites the last `cost` was spent on. */
void shedding_look(struct shedding *shedding, const tree_batch_vec *batches, uint64_t elapsed,
		   uint64_t cost);
/*
 * Takes out the hottest calls until the others fit in `share` of a CPU, and adds their numbers to
 * `shed`. Returns false, and takes out none, if the root alone costs more than that.
 */
bool shedding_relieve(struct shedding *shedding, const tree_batch_vec *batches, double share,
		      struct map *shed);
/* Probes every call again, from the next steering of the probe set. */
void shedding_restore(struct shedding *shedding, const tree_batch_vec *batches);
/* How many of the sites have been taken out. */
size_t shedding_count(const struct shedding *shedding);
/* Before the batch is detached. */
void shedding_forget(struct shedding *shedding, const struct tree_batch *batch);
void shedding_free(struct shedding *shedding);
