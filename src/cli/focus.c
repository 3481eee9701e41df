#include "cli/focus.h"

#include "base/suggest.h"
#include "cli/cli.h"
#include "model/views.h"

struct candidate {
	const struct function *function;
	bool is_shown;
	uint64_t samples;
};

typedef VEC(struct candidate) candidate_vec;

static bool is_meant(const struct function *function, const char *name)
{
	char line[16];

	if (text_starts_with(function->name, name) && strchr("(", function->name[strlen(name)]))
		return true;
	snprintf(line, sizeof(line), ":%u", function->first_line);
	return function->first_line && text_starts_with(name, function->name) &&
	       !strcmp(name + strlen(function->name), line);
}

static uint64_t samples_through(const struct profile *profile, const struct function *function)
{
	struct snapshot *snapshot = snapshot_build(
		profile, &(struct query){ VIEW_BIT(VIEW_RELATIVES), true, .focus = function->id });
	const struct tree *tree = &snapshot->views[VIEW_RELATIVES];
	const struct tree_node *top = tree_is_empty(tree) ? NULL : tree_at(tree, 1);
	uint64_t samples = top ? top->total + (top->old ? top->old->total : 0) : 0;

	snapshot_free(snapshot);
	return samples;
}

static int compare_candidates(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	if (a->is_shown != b->is_shown)
		return COMPARE(b->is_shown, a->is_shown);
	return COMPARE(b->samples, a->samples) ?: COMPARE(a->function->id, b->function->id);
}

static void tell_of_namesakes(const candidate_vec *candidates, const char *name)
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
	struct suggestions near = { .wanted = name };
	candidate_vec candidates = { 0 };

	vec_foreach(each, &profile->catalog.functions) {
		const struct function *function = *each;
		bool is_shown = function && view_shows(&query->zoom, function);

		if (!function || function->original ||
		    (!is_shown && query->views & VIEW_BIT(VIEW_ANNOTATION)))
			continue;
		suggest_consider(&near, function->name);

		uint64_t samples =
			is_meant(function, name) ? samples_through(profile, function) : 0;
		if (samples)
			vec_push(&candidates, { function, is_shown, samples });
	}
	if (!candidates.count)
		return error_reject(error, "no sample has '%s' in its stack%s", name,
				    suggest_phrase(&near));
	vec_sort(&candidates, compare_candidates);
	query->focus = candidates.items[0].function->id;
	tell_of_namesakes(&candidates, name);
	vec_free(&candidates);
	return true;
}
