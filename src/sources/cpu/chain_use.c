#include "sources/cpu/chain_use.h"

enum {
	TRIAL_SAMPLES = 1000,
	/* Fewer, on average, add under a tenth to the cost of a sample. */
	COSTLY_LINKS = 10,
};

enum chain_use chain_use_review(enum chain_use use, const struct stack_needs *needs,
				const struct perf_event_attr *attr)
{
	if (stack_need_is_common(needs, needs->chain))
		return use == CHAIN_OFF ? CHAIN_FOR_GOOD : use;
	/* A precise sample needs the first link, and a new sampler starts its period afresh. */
	if (use != CHAIN_ON_TRIAL || attr->precise_ip || !attr->freq)
		return use;
	return needs->samples >= TRIAL_SAMPLES && needs->links > COSTLY_LINKS * needs->samples
		       ? CHAIN_OFF
		       : use;
}
