/* From a probe's spec to its sites. */
#pragma once

#include "sources/probes/planned_function.h"

enum site_side {
	SIDE_USER,
	SIDE_KERNEL,
	SIDE_COUNT
};

/* A zeroed one is empty. It lasts as long as the scope_files that it was made from. */
struct probe_plan {
	probe_target_vec targets, ends; /* the second has the point of `until=` */
	VEC(struct planned_function) functions;
	site_list sites[SIDE_COUNT];
	const struct loaded_program *programs[SIDE_COUNT]; /* NULL until they are loaded */
};

/* See probe_targets_find() for `choices`. */
bool probe_plan_make(struct probe_plan *plan, struct scope_files *scope_files,
		     const struct probe_spec *spec, text_list *choices, struct error *error);
void probe_plan_free(struct probe_plan *plan);
