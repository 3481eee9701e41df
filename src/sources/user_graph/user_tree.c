#include "sources/user_graph/user_tree.h"

#include "bpf_host/uprobe_link.h"

#define NO_ROOM "there is no room for more probes; fold or remove something first"

struct tree_job {
	struct core_job job;
	struct user_tree *tree;
	struct file_search search;
	struct tree_request request;
	struct tree_plan plan;
	bool is_for_the_user; /* as opposed to following an indirect call */
	bool has_failed;
	struct error error;
};

static struct core *core_of(const struct user_tree *tree)
{
	return tree->context->counts->core;
}

static void release_batch(struct tree_batch *batch)
{
	hooks_release(batch->hooks);
	map_free(&batch->bodies);
	free(batch);
}

static void release_batches(struct user_tree *tree)
{
	vec_foreach(batch, &tree->batches)
		release_batch(*batch);
	vec_free(&tree->batches);
}

static void destroy(struct user_tree *tree)
{
	struct stack_counts *counts = tree->context->counts;

	stack_counts_release_slots(counts, SLOT_PROBE, tree->slicer.first_probe, 1);
	stack_counts_release_slots(counts, SLOT_SLOW_CALLS, tree->paths.slow_calls, 1);
	user_paths_free(&tree->paths);
	vec_free(&tree->links);
	vec_free(&tree->opened);
	text_list_free(&tree->notes);
	call_map_free(&tree->map);
	probe_spec_free(&tree->spec);
	free(tree->title);
	free(tree);
}

static void flush(void *context, uint64_t time, double factor)
{
	struct user_tree *tree = context;

	if (tree->has_changed_shape || !tree->paths.serial)
		return;
	if (tree->starts_a_generation && tree->paths.has_news) {
		tree->starts_a_generation = false;
		tree->context->new_generation(tree->context, tree->restarted_at);
	}
	user_paths_flush(&tree->paths, time, factor);
}

static void restart_counts(struct user_tree *tree)
{
	struct probe_state *state = slicer_probe(&tree->slicer, 0);

	tree->starts_a_generation = tree->has_started;
	tree->has_started = true;
	tree->restarted_at = core_now(core_of(tree));
	tree->has_changed_shape = false;
	state->depth = tree->paths.depth;
	state->serial = user_paths_restart(&tree->paths);
	if (!state->serial)
		error_format(&tree->failure, false,
			     "the table of counts is full; remove a probe first");
}

static void batch_changed(void *context, const struct error *failure)
{
	struct tree_batch *batch = context;

	if (failure && !batch->is_needed)
		core_say(core_of(batch->tree), MESSAGE_PROBLEM,
			 "some calls are not being probed: %s", failure->message);
	else if (failure)
		batch->tree->failure = *failure;
	batch->is_needed = true;
	user_tree_steer(batch->tree);
}

static bool take_slots(struct user_tree *tree)
{
	struct stack_counts *counts = tree->context->counts;

	if (!tree->slicer.first_probe) {
		stack_counts_adopt(counts);
		tree->slicer.first_probe = stack_counts_take_slots(counts, SLOT_PROBE, 1);
		tree->slicer.probe_count = tree->slicer.first_probe > 0;
		tree->paths.slow_calls = stack_counts_take_slots(counts, SLOT_SLOW_CALLS, 1);
		if (tree->slicer.first_probe)
			*slicer_probe(&tree->slicer, 0) =
				(struct probe_state){ .slow_calls = tree->paths.slow_calls };
	}
	return tree->slicer.first_probe && tree->paths.slow_calls;
}

static bool add_batch(struct user_tree *tree, struct tree_plan *plan, bool has_root, bool is_needed)
{
	struct tree_batch *batch = NEW(struct tree_batch);

	*batch = (struct tree_batch){ tree, .bodies = plan->bodies, .is_needed = is_needed };
	plan->bodies = (struct map){ 0 };
	batch->hooks = hooks_create(tree->context->counts,
				    &(struct hooks_plan){ &plan->sites, PROGRAM_GRAPH_USER,
							  .first_probe = tree->slicer.first_probe },
				    (struct hooks_owner){ batch, batch_changed });
	if (!batch->hooks) {
		release_batch(batch);
		return false;
	}
	vec_insert(&tree->batches, has_root ? 0 : tree->batches.count, batch);
	return true;
}

static uint32_t deepest_row(const struct user_tree *tree, uint32_t depth)
{
	vec_foreach(path, &tree->opened)
		depth = MAX(
			depth,
			((const struct user_row *)map_pointer(&tree->paths.rows, *path))->depth +
				1);
	return MIN(depth, GRAPH_MAX_DEPTH);
}

static void adopt_knowledge(struct user_tree *tree, struct tree_job *job)
{
	struct user_paths *paths = &tree->paths;
	const struct callee *root = paths->root = job->plan.root;

	if (!tree->title) {
		char *title = xasprintf("%s:%s", text_basename(root->file->path), root->name);

		tree->title = text_sanitize(title);
		free(title);
	}
	vec_append(&paths->calls, tree->map.calls.items + paths->calls.count,
		   tree->map.calls.count - paths->calls.count);
	map_foreach(callee, &job->plan.expanded)
		if (!map_find(&paths->expanded, callee->key))
			map_insert(&paths->late, callee->key);
	if (job->is_for_the_user)
		map_free(&paths->expanded);
	map_foreach(callee, &job->plan.expanded)
		map_insert(&paths->expanded, callee->key);
	paths->depth = deepest_row(tree, job->request.depth);
	text_list_free(&tree->notes);
	tree->notes = text_list_copy(&job->plan.notes);
}

static void adopt_plan(struct user_tree *tree, struct tree_job *job)
{
	struct tree_plan *plan = &job->plan;
	bool has_root = !tree->batches.count || u32_vec_has(&plan->stale_batches, 0);
	uint32_t old_depth = tree->paths.depth;

	adopt_knowledge(tree, job);
	/* It has named the last indirect calls, and its batches are gone. */
	if (tree->is_stopped)
		return;
	tree->has_changed_shape |=
		job->is_for_the_user &&
		(plan->sites.count || plan->stale_batches.count || tree->paths.depth != old_depth);
	for (size_t i = plan->stale_batches.count; i--;) {
		release_batch(tree->batches.items[plan->stale_batches.items[i]]);
		vec_erase(&tree->batches, plan->stale_batches.items[i], 1);
	}

	bool has_room = take_slots(tree) && (!plan->sites.count ||
					     add_batch(tree, plan, has_root, job->is_for_the_user));
	if (!has_room && job->is_for_the_user)
		error_format(&tree->failure, false, NO_ROOM);
	else if (!has_room)
		notes_add(&tree->notes, NO_ROOM);
	tree->site_count = 0;
	vec_foreach(batch, &tree->batches)
		tree->site_count += hooks_site_count((*batch)->hooks);
}

static void keep_links(struct user_tree *tree, call_link_vec *links)
{
	vec_foreach(link, links) {
		bool is_known = !link->callee;

		code_file_close(&link->file);
		user_paths_name(&tree->paths, link);
		vec_foreach(known, &tree->links)
			is_known |= known->call == link->call && known->callee == link->callee;
		if (!is_known)
			vec_push(&tree->links, *link);
	}
	vec_free(links);
}

static void make_plan(void *argument)
{
	struct tree_job *job = argument;
	struct user_tree *tree = job->tree;

	scope_files_search(&tree->map.scope_files, job->search);
	job->has_failed =
		!tree_plan_make(&job->plan, &tree->map, &job->request, &job->error) ||
		(job->is_for_the_user &&
		 (!uprobe_check(&job->error) || !bpf_loader_check("user graphs", &job->error) ||
		  !stack_counts_load(tree->context->counts, PROGRAM_GRAPH_USER,
				     &tree->map.scope_files, &job->error)));
}

static void finish_plan(void *argument)
{
	struct tree_job *job = argument;
	struct user_tree *tree = job->tree;

	tree->is_planning = false;
	keep_links(tree, &job->request.links);
	if (job->has_failed)
		tree->failure = job->error;
	else if (!tree->is_released)
		adopt_plan(tree, job);
	map_free(&job->request.opened);
	vec_foreach(batch, &job->request.batches)
		map_free(batch);
	vec_free(&job->request.batches);
	tree_plan_free(&job->plan);
	if (tree->is_released)
		destroy(tree);
	else
		user_tree_steer(tree);
}

static void start_plan(struct user_tree *tree)
{
	struct tree_job *job = NEW(struct tree_job);
	struct tree_request *request = &job->request;

	*job = (struct tree_job){ .tree = tree,
				  .search = stack_counts_scope_files(tree->context->counts).search,
				  .request = { &tree->spec, tree->context->depth,
					       .only_adds = !tree->needs_plan,
					       .links = tree->paths.new_links },
				  .plan.root = tree->paths.root,
				  .is_for_the_user = tree->needs_plan };
	tree->paths.new_links = (call_link_vec){ 0 };
	vec_append(&request->links, tree->links.items, tree->links.count);
	vec_foreach(path, &tree->opened)
		map_insert(&request->opened, (uintptr_t)((const struct user_row *)map_pointer(
								 &tree->paths.rows, *path))
						     ->callee);
	vec_foreach(batch, &tree->batches)
		vec_push(&request->batches, map_copy(&(*batch)->bodies));
	tree->planned_depth = request->depth;
	tree->needs_plan = false;
	tree->is_planning = true;
	core_submit(core_of(tree), WORKER_PROBES, job, make_plan, finish_plan);
}

void user_tree_steer(struct user_tree *tree)
{
	const struct tree_context *context = tree->context;
	bool is_off = context->is_paused || tree->is_stopped ||
		      (tree->has_started && context->counts->sampling->has_ended);
	bool is_attached = tree->batches.count;
	uint64_t cost = 0;

	if (tree->failure.message[0])
		return;
	tree->needs_plan |= tree->planned_depth != context->depth;
	if (!tree->is_planning && (tree->needs_plan || tree->paths.new_links.count))
		start_plan(tree);
	if (!tree->slicer.first_probe)
		return;
	vec_foreach(batch, &tree->batches)
		cost += hooks_take_cost((*batch)->hooks);

	bool is_wanted = slicer_charge(&tree->slicer, cost, context->share, is_off);
	vec_foreach(batch, &tree->batches) {
		hooks_want((*batch)->hooks, is_wanted);
		is_attached &= !(*batch)->is_needed || hooks_are_attached((*batch)->hooks);
		tree->has_missed_calls |= hooks_update((*batch)->hooks);
	}
	/* What it takes to change the probes is no rest, and is not made up for. */
	slicer_switch(&tree->slicer, is_attached && !tree->has_changed_shape,
		      is_off || tree->has_changed_shape);
	if (tree->has_changed_shape && is_attached) {
		restart_counts(tree);
		slicer_switch(&tree->slicer, true, is_off);
	}
}

struct user_tree *user_tree_create(struct tree_context *context, struct probe_spec spec)
{
	struct user_tree *tree = NEW(struct user_tree);

	*tree = (struct user_tree){ context, spec,
				    .slicer = { context->counts, .flush = flush, .context = tree },
				    .paths.counts = context->counts, .needs_plan = true };
	return tree;
}

static bool is_at_or_below(const struct user_tree *tree, uint32_t path, uint32_t ancestor)
{
	while (path && path != ancestor)
		path = ((const struct user_row *)map_pointer(&tree->paths.rows, path))->parent;
	return path;
}

void user_tree_fold(struct user_tree *tree, uint32_t path, bool is_unfolded)
{
	size_t before = tree->opened.count;

	if (!map_find(&tree->paths.rows, path))
		return;
	if (is_unfolded && !u32_vec_has(&tree->opened, path))
		vec_push(&tree->opened, path);
	for (size_t i = tree->opened.count; !is_unfolded && i--;)
		if (is_at_or_below(tree, tree->opened.items[i], path))
			vec_erase(&tree->opened, i, 1);
	tree->needs_plan |= tree->opened.count != before;
	user_tree_steer(tree);
}

void user_tree_stop(struct user_tree *tree)
{
	tree->is_stopped = true;
	user_tree_steer(tree);
	release_batches(tree);
}

void user_tree_release(struct user_tree *tree)
{
	release_batches(tree);
	tree->is_released = true;
	if (!tree->is_planning)
		destroy(tree);
}
