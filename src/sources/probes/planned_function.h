#pragma once

#include "model/event.h"
#include "session/uprobes/site_list.h"
#include "symbols/dwarf/signature.h"

/* One function or static probe of a probe. Its index is the `probe` of its sites. */
struct planned_function {
	const struct probe_target *target;
	struct signature signature;  /* of its first entry */
	uint32_t measures;	     /* enum probe_measure */
	uint64_t limit;		     /* as in struct probe_state */
	enum argument_form key_form; /* of what `by=` reads */
	text_list notes;
	bool is_partial;	/* some calls are known to escape it */
	uint64_t trampoline_of; /* the function's address, if it is probed by fentry; else 0 */
};
