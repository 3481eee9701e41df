/* From a probe's spec to its sites, and to what is read at each. */
#pragma once

#include "session/uprobes/site_list.h"
#include "symbols/dwarf/signature.h"

/* One function of the probe. Its index is the `probe` of its sites. */
struct planned_function {
	const struct probe_target *target;
	struct signature signature; /* of its first entry */
	uint32_t measures;	    /* enum probe_measure */
	text_list notes;
	bool is_partial; /* some calls are known to escape it */
};

/* A zeroed one is empty. It lasts as long as the scope_files that it was made from. */
struct probe_plan {
	probe_target_vec targets;
	VEC(struct planned_function) functions;
	site_list sites;
	const struct loaded_program *program; /* NULL until it is loaded */
};

/* See probe_targets_find() for `choices`. */
bool probe_plan_make(struct probe_plan *plan, struct scope_files *scope_files,
		     const struct probe_spec *spec, text_list *choices, struct error *error);
void probe_plan_free(struct probe_plan *plan);
