#include "sources/user_graph/tree_plan.h"

#include "base/units.h"

/* Each has a second site for its return. */
enum {
	MOST_PROBED_CALLS = 1500
};

struct reached {
	const struct callee *callee;
	uint32_t depth;
};

struct tree_search {
	struct call_map *map;
	const struct tree_request *request;
	struct tree_plan *plan;
	VEC(struct reached) queue;
	struct map seen;
	size_t call_count;
};

static bool find_root(struct tree_plan *plan, struct call_map *map, const struct probe_spec *spec,
		      struct error *error)
{
	probe_target_vec targets = { 0 };

	if (*spec->clauses || probe_spec_is_glob(spec) || probe_spec_is_static(spec))
		return error_reject(error, "a program's graph starts at one function; give it "
					   "without a pattern or clauses");
	if (probe_targets_find(&targets, &map->scope_files, spec, NULL, error)) {
		targets.items->is_named_by_user = true;
		if (targets.items->module)
			error_format(error, true, "%s is in the kernel; name it without an image",
				     spec->function);
		else
			plan->root = call_map_of_target(map, targets.items);
	}
	probe_targets_free(&targets);
	return plan->root;
}

static void name_link(struct call_map *map, struct call_link *link)
{
	struct object_file *file =
		link->file.fd >= 0
			? scope_files_open(&map->scope_files,
					   scope_files_add(&map->scope_files, &link->file))
			: NULL;
	uint64_t address = 0;

	if (file && !object_file_address_of(file, link->offset, &address))
		file = NULL;
	link->callee = call_map_at(map, file, address);
}

static void reach(struct tree_search *search, const struct callee *callee, uint32_t depth)
{
	if (!map_insert(&search->seen, (uintptr_t)callee)->value++)
		vec_push(&search->queue, { callee, depth });
}

static void expand_body(struct tree_search *search, struct function_body *body,
			struct reached owner)
{
	const char *doubt = call_map_list_calls(search->map, body);

	if (doubt) {
		notes_add(&search->plan->notes, "the calls of %s are not probed: %s",
			  owner.callee->name, doubt);
		return;
	}
	if (body->unseen_calls)
		notes_add(&search->plan->notes, "%zu call%s in %s cannot be timed",
			  body->unseen_calls, units_plural(body->unseen_calls), owner.callee->name);
	if (body->late_returns)
		notes_add(
			&search->plan->notes,
			"%zu call%s in %s may seem too slow, since the next instruction counts too",
			body->late_returns, units_plural(body->late_returns), owner.callee->name);
	if (body->line_problem)
		notes_add(&search->plan->notes, "some calls have no source lines: %s",
			  body->line_problem);
	search->call_count += body->calls.count;
	map_insert(&search->plan->bodies, (uintptr_t)body)->pointer = body;
	vec_foreach(call, &body->calls) {
		if ((*call)->callee)
			reach(search, (*call)->callee, owner.depth + 1);
		vec_foreach(link, &search->request->links)
			if (link->call == (*call)->number)
				reach(search, link->callee, owner.depth + 1);
	}
}

/* Breadth first, so that each function is met at its least depth. */
static void search_tree(struct tree_search *search)
{
	reach(search, search->plan->root, 0);
	for (size_t i = 0; i < search->queue.count; i++) {
		struct reached next = search->queue.items[i];

		if (next.depth >= search->request->depth &&
		    !map_find(&search->request->opened, (uintptr_t)next.callee))
			continue;
		if (search->call_count > MOST_PROBED_CALLS) {
			notes_add(&search->plan->notes,
				  "only the first %d calls are timed; start at a function further "
				  "down, or lower the depth",
				  MOST_PROBED_CALLS);
			return;
		}
		map_insert(&search->plan->expanded, (uintptr_t)next.callee);
		vec_foreach(body, &next.callee->bodies)
			expand_body(search, *body, next);
	}
}

/* A batch is attached as a whole, so one with a body too many goes, and the rest of it comes again.
 */
static void keep_batches(struct tree_plan *plan, const struct tree_request *request)
{
	for (uint32_t i = 0; i < request->batches->count; i++) {
		const struct map *batch = &request->batches->items[i].bodies;
		bool is_wanted = true;

		map_foreach(body, batch)
			is_wanted &=
				!request->is_for_the_user || map_find(&plan->bodies, body->key);
		if (!is_wanted)
			vec_push(&plan->stale_batches, i);
		else
			map_foreach(body, batch)
				map_remove(&plan->bodies, body->key);
	}
	plan->has_root = !request->batches->count || u32_vec_has(&plan->stale_batches, 0);
}

bool tree_plan_make(struct tree_plan *plan, struct call_map *map, struct tree_request *request,
		    struct error *error)
{
	struct tree_search search = { map, request, .plan = plan };

	if (!plan->root && !find_root(plan, map, request->spec, error))
		return false;
	vec_foreach(link, &request->links)
		if (!link->callee)
			name_link(map, link);
	search_tree(&search);
	keep_batches(plan, request);
	vec_free(&search.queue);
	map_free(&search.seen);

	site_list root_sites = { 0 };
	bool is_planned = call_map_add_root(plan->has_root ? &plan->sites : &root_sites, map,
					    plan->root, &plan->notes, error);
	map_foreach(body, &plan->bodies)
		call_map_add_sites(&plan->sites, body->pointer);
	vec_free(&root_sites);
	return is_planned;
}

void tree_plan_free(struct tree_plan *plan)
{
	map_free(&plan->expanded);
	map_free(&plan->bodies);
	vec_free(&plan->stale_batches);
	vec_free(&plan->sites);
	text_list_free(&plan->notes);
}
