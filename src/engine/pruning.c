#include "engine/pruning.h"

#include "base/clock.h"

#include <malloc.h>

#define TRIM_INTERVAL (30 * SECOND)

static void prune(struct live *live, struct history *history)
{
	const struct catalog *catalog = &live->session->profile->catalog;
	size_t stacks = catalog->stacks.count, tasks = catalog->tasks.count;
	struct renumbering renumbering;

	pruner_start(&live->pruner, &renumbering, live->session->profile, &live->session->emitter);
	if (history)
		history_renumber(history, &renumbering);
	resolver_renumber(&live->session->resolver, &renumbering);
	stack_counts_renumber(&live->counts, &renumbering);
	pruner_end(&live->pruner, &renumbering);
	session_say(live->session, MESSAGE_DEBUG,
		    "what was seldom seen is now in " OTHER_NAME
		    ": %zu stacks are left of %zu, and %zu threads of %zu",
		    catalog->stacks.count - 1, stacks - 1, catalog->tasks.count - 1, tasks - 1);
}

void pruning_update(struct live *live, struct history *history, bool is_patient)
{
	if (!live->session->pins_ids &&
	    pruner_is_due(&live->pruner, live->session->profile, is_patient))
		prune(live, history);
	/* Else each thread's heap stays as large as its largest burst. */
	if (live->last_tick >= live->last_trim + TRIM_INTERVAL) {
		malloc_trim(0);
		live->last_trim = live->last_tick;
	}
}
