#include "cli/focus.h"

#include "base/suggest.h"
#include "cli/cli.h"
#include "model/focus.h"

static void tell_of_namesakes(const focus_candidate_vec *candidates, const char *name)
{
	const struct function *chosen = candidates->items[0].function;
	size_t count = 0;

	/* An inlined copy is the same function to the user. */
	vec_foreach(each, candidates)
		count += each->is_shown == candidates->items[0].is_shown &&
			 function_is_inlined(each->function) == function_is_inlined(chosen);
	if (count > 1 && chosen->first_line)
		cli_say("%zu functions are named '%s'. This is the busiest, at line %u of %s; "
			"choose another with --image or as '%s:LINE'",
			count, name, chosen->first_line, chosen->image->name, chosen->name);
	else if (count > 1)
		cli_say("%zu functions are named '%s'. This is the busiest, %s of %s", count, name,
			chosen->name, chosen->image->name);
}

bool focus_find(const struct profile *profile, struct query *query, const char *name,
		struct error *error)
{
	focus_candidate_vec candidates = focus_candidates(profile, query, name);
	struct suggestions near = { .wanted = name };

	if (candidates.count) {
		query->focus = candidates.items[0].function->id;
		tell_of_namesakes(&candidates, name);
		vec_free(&candidates);
		return true;
	}
	vec_foreach(function, &profile->catalog.functions)
		if (focus_is_possible(query, *function))
			suggest_consider(&near, (*function)->name);
	return error_reject(error, "no sample has '%s' in its stack%s", name,
			    suggest_phrase(&near));
}
