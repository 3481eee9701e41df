/* A report as the tables that viewers in a browser want: shared stacks, and samples for each
 * thread. */
#pragma once

#include "format/export/report.h"
#include "model/catalog.h"
#include "model/stack_index.h"

struct track_entry {
	uint32_t stack;	     /* an id in `stacks`; 0 for none */
	double time, weight; /* milliseconds; and those, bytes or a count */
};

struct track {
	const char *name;
	const struct task *task; /* NULL if the view has no threads */
	VEC(struct track_entry) entries;
	double weight; /* of them all */
};

struct tracks {
	const struct report *report;
	function_vec functions;
	struct stack_index stacks; /* whose locations are indexes of those */
	VEC(struct track) tracks;
	double interval; /* between two samples, in milliseconds */
	bool has_times;	 /* or else the entries are laid end to end */

	struct map function_indexes, track_indexes; /* from 1 */
};

struct tracks tracks_of(const struct report *report);
void tracks_free(struct tracks *tracks);
