/* From the name of a static probe to its sites. */
#pragma once

#include "session/uprobes/probe_target.h"

/* As probe_targets_find(). Each site is an entry, and a target's name starts with "usdt:". */
bool static_targets_find(probe_target_vec *targets, struct scope_files *scope_files,
			 const struct probe_spec *spec, struct error *error);
/* The names of all that the scope has. Of the whole system, only programs are looked at. */
text_list static_targets_list(struct scope_files *scope_files);
