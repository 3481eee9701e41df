/* The rows of VIEW_ANNOTATION for a function in a script. A line has the samples of its calls too.
 */
#pragma once

#include "base/text.h"
#include "model/catalog.h"
#include "model/snapshot.h"

/* Without `lines`, which are those of the whole file, only the lines with samples get rows. */
void script_view_build(const text_list *lines, const char *note, const struct function *function,
		       const struct profile *profile, struct snapshot *snapshot);
/* The tasks that have samples in the function. */
task_vec script_view_tasks(const struct profile *profile, const struct function *function);
