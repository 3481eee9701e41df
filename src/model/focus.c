#include "model/focus.h"

#include "base/text.h"
#include "model/snapshot.h"
#include "model/views.h"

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
	const struct focus_candidate *a = left, *b = right;

	if (a->is_shown != b->is_shown)
		return COMPARE(b->is_shown, a->is_shown);
	return COMPARE(b->samples, a->samples) ?: COMPARE(a->function->id, b->function->id);
}

bool focus_is_possible(const struct query *query, const struct function *function)
{
	return function && !function->original &&
	       (!(query->views & VIEW_BIT(VIEW_ANNOTATION)) || view_shows(&query->zoom, function));
}

focus_candidate_vec focus_candidates(const struct profile *profile, const struct query *query,
				     const char *name)
{
	focus_candidate_vec candidates = { 0 };

	vec_foreach(function, &profile->catalog.functions) {
		uint64_t samples = focus_is_possible(query, *function) && is_meant(*function, name)
					   ? samples_through(profile, *function)
					   : 0;

		if (samples)
			vec_push(&candidates,
				 { *function, view_shows(&query->zoom, *function), samples });
	}
	vec_sort(&candidates, compare_candidates);
	return candidates;
}

uint32_t focus_busiest(const struct profile *profile, const struct query *query)
{
	focus_candidate_vec candidates = focus_candidates(profile, query, query->focus_name);
	uint32_t id = candidates.count ? candidates.items[0].function->id : 0;

	vec_free(&candidates);
	return id;
}
