#include "sources/user_graph/shedding.h"

#define ROOT_ROLES (ROLE_ENTRY | ROLE_RETURN | ROLE_JUMP_OUT)
/* What is left may take this much of the share, so that the next burst finds room. */
#define HEADROOM 0.5
/* Several threads may spend more than the time that passes. */
#define LEAST_OF_THE_SPAN (1.0 / 8)

struct site_heat {
	struct probe_site *site;
	uint32_t lost_roles;
	uint64_t hits;
	double recent; /* its traps' time since the last look */
	double heat;   /* what it has cost lately */
	bool is_dropped;
};

void shedding_look(struct shedding *shedding, const tree_batch_vec *batches, uint64_t elapsed,
		   uint64_t cost)
{
	double kept = MAX(1 - (double)elapsed / BUDGET_WINDOW, 0), traps = 0;
	double counted = MIN((double)BUDGET_WINDOW / (double)MAX(elapsed, 1), 1);

	vec_foreach(batch, batches)
		for (size_t i = 0; i < batch->site_count; i++) {
			struct probe_site *site = attachment_site(batch->attachment, i);
			struct map_entry *entry = map_insert(&shedding->sites, (uintptr_t)site);
			uint64_t hits = __atomic_load_n(&site->hits, __ATOMIC_RELAXED);
			struct site_heat *heat = entry->pointer =
				entry->pointer ?: NEW(struct site_heat);

			heat->site = site;
			heat->recent = (double)(hits - heat->hits) * site->trap_cost;
			heat->hits = hits;
			traps += heat->recent;
		}
	map_foreach(entry, &shedding->sites) {
		struct site_heat *heat = entry->pointer;

		heat->heat =
			kept * heat->heat + counted * (double)cost * heat->recent / MAX(traps, 1);
	}
	shedding->span = kept * shedding->span + counted * (double)elapsed;
}

static int hottest_first(const void *left, const void *right)
{
	const struct site_heat *const *a = left, *const *b = right;

	return COMPARE((*b)->heat, (*a)->heat);
}

/* The target gets on faster without the probes that go, so the others are hit more often. */
static double affordable(const struct shedding *shedding, double share, double given_up)
{
	return share * MAX(shedding->span - given_up, LEAST_OF_THE_SPAN * shedding->span);
}

static bool is_shed(const struct map *shed, uint32_t call)
{
	return !call || map_find(shed, call);
}

/* No more calls begin from now on. Those that are open can still end, until the links are changed.
 */
static void drop_sites(struct shedding *shedding, const struct tree_batch *batch,
		       const struct map *shed)
{
	u32_vec dropped = { 0 };

	for (uint32_t i = 0; i < batch->site_count; i++) {
		struct probe_site *site = attachment_site(batch->attachment, i);
		struct site_heat *heat = map_pointer(&shedding->sites, (uintptr_t)site);

		if (heat->is_dropped || !is_shed(shed, site->graph.call))
			continue;
		heat->lost_roles |= site->roles & (ROLE_CALL | ROLE_TAIL_CALL);
		site->roles &= ~heat->lost_roles;
		heat->is_dropped =
			!(site->roles & ROOT_ROLES) && is_shed(shed, site->graph.ended_call);
		if (heat->is_dropped)
			vec_push(&dropped, i);
	}
	attachment_drop_sites(batch->attachment, &dropped);
	vec_free(&dropped);
}

bool shedding_relieve(struct shedding *shedding, const tree_batch_vec *batches, double share,
		      struct map *shed)
{
	VEC(const struct site_heat *) callees = { 0 };
	double of_root = 0, of_callees = 0, given_up = 0;

	map_foreach(entry, &shedding->sites) {
		const struct site_heat *heat = entry->pointer;
		bool is_of_root = heat->site->roles & ROOT_ROLES;

		*(is_of_root ? &of_root : heat->is_dropped ? &given_up : &of_callees) += heat->heat;
		if (!is_of_root && !heat->is_dropped && heat->heat > 0)
			vec_push(&callees, heat);
	}

	bool root_fits = of_callees + given_up > 0 &&
			 of_root <= affordable(shedding, share, given_up + of_callees);
	vec_sort(&callees, hottest_first);
	vec_foreach(each, &callees) {
		const struct graph_site *site = &(*each)->site->graph;

		if (!root_fits ||
		    of_callees <= HEADROOM * (affordable(shedding, share, given_up) - of_root))
			break;
		map_insert(shed, site->call ?: site->ended_call);
		map_insert(shed, site->ended_call ?: site->call);
		of_callees -= (*each)->heat;
		given_up += (*each)->heat;
	}
	vec_foreach(batch, batches)
		drop_sites(shedding, batch, shed);
	vec_free(&callees);
	return root_fits;
}

void shedding_restore(struct shedding *shedding, const tree_batch_vec *batches)
{
	map_foreach(entry, &shedding->sites) {
		struct site_heat *heat = entry->pointer;

		heat->site->roles |= heat->lost_roles;
		heat->lost_roles = 0;
		heat->is_dropped = false;
	}
	vec_foreach(batch, batches)
		attachment_restore_sites(batch->attachment);
}

size_t shedding_count(const struct shedding *shedding)
{
	size_t count = 0;

	map_foreach(entry, &shedding->sites)
		count += ((const struct site_heat *)entry->pointer)->is_dropped;
	return count;
}

void shedding_forget(struct shedding *shedding, const struct tree_batch *batch)
{
	for (size_t i = 0; i < batch->site_count; i++) {
		uintptr_t site = (uintptr_t)attachment_site(batch->attachment, i);

		free(map_pointer(&shedding->sites, site));
		map_remove(&shedding->sites, site);
	}
}

void shedding_free(struct shedding *shedding)
{
	map_free_pointers(&shedding->sites);
}
