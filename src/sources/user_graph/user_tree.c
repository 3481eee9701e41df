#include "sources/user_graph/user_tree.h"

#include "base/descriptors.h"
#include "bpf_host/uprobe_link.h"

#define NO_ROOM "there is no room for more probes; collapse a row or remove a probe first"

struct tree_job {
	struct bpf_worker *worker;
	struct call_map *map;
	struct tree_request request;
	struct tree_plan plan;
	const struct loaded_program *program; /* NULL unless all has gone well */
	struct error error;
};

static void destroy(struct user_tree *tree)
{
	bpf_programs_release_slots(tree->context->session->programs, SLOT_SLOW_CALLS,
				   tree->paths.slow_calls, 1);
	user_paths_free(&tree->paths);
	shedding_free(&tree->shedding);
	vec_foreach(batch, &tree->batches)
		map_free(&batch->bodies);
	vec_free(&tree->batches);
	vec_free(&tree->links);
	vec_free(&tree->opened);
	text_list_free(&tree->notes);
	call_map_free(&tree->map);
	probe_spec_free(&tree->spec);
	free(tree->title);
	free(tree);
}

static void start_generation(struct user_tree *tree)
{
	tree->starts_a_generation = false;
	tree->context->new_generation(tree->context, tree->restarted_at);
}

static void flush(void *owner, uint64_t time, double factor)
{
	struct user_tree *tree = owner;

	if (tree->set.is_reshaping || !tree->paths.serial)
		return;
	if (tree->starts_a_generation && tree->paths.has_news)
		start_generation(tree);
	tree->paths.lacks_callees = probe_set_state(&tree->set, 0)->unlogged_roots;
	user_paths_flush(&tree->paths, time, factor);
	probe_set_doubt(&tree->set, tree->paths.new_doubts);
	tree->paths.new_doubts = 0;
}

static void restart_counts(void *owner)
{
	struct user_tree *tree = owner;
	struct probe_state *state = probe_set_state(&tree->set, 0);
	bool has_new_threshold = tree->threshold != tree->context->threshold;

	tree->starts_a_generation = tree->set.has_started;
	tree->set.has_started = true;
	tree->paths.is_shedding_over = false;
	tree->restarted_at = session_now(tree->set.session);
	state->depth = tree->paths.depth;
	state->least_root_time = tree->threshold = tree->context->threshold;
	state->unfollowed_tail_calls = state->longest_unkept = state->unlogged_roots = 0;
	state->serial = user_paths_restart(&tree->paths);
	/* The old counts would pass for those of slow calls, of which none may come for long. */
	if (tree->starts_a_generation && has_new_threshold)
		start_generation(tree);
	if (!state->serial)
		error_format(&tree->failure, false,
			     "the table of counts is full; remove a probe first");
}

static void attached(void *owner, const struct error *failure, bool was_awaited)
{
	struct user_tree *tree = owner;

	if (failure && !was_awaited)
		session_say(tree->set.session, MESSAGE_PROBLEM,
			    "some calls are not being probed: %s", failure->message);
	else if (failure)
		tree->failure = *failure;
	if (!tree->failure.message[0])
		probe_set_steer(&tree->set);
}

static bool economise(void *owner, uint64_t elapsed, uint64_t cost)
{
	struct user_tree *tree = owner;
	const struct allowance *allowance = &tree->set.account.allowance;

	if (allowance->share <= 0 || tree->paths.is_shedding_over || tree->set.is_reshaping)
		return false;
	shedding_look(&tree->shedding, &tree->batches, elapsed, cost);
	if (!allowance->resting)
		return false;
	if (!shedding_relieve(&tree->shedding, &tree->batches, allowance->share,
			      &tree->paths.shed)) {
		/* The root cannot be exact, so the slices may as well show the whole tree. */
		if (tree->paths.shed.count)
			shedding_restore(&tree->shedding, &tree->batches);
		tree->paths.is_shedding_over = true;
		return false;
	}
	tree->shed_at_limit = tree->set.session->budget.limit;
	return true;
}

static const struct probe_set_ops set_ops = { flush, attached, .reshaped = restart_counts,
					      .economise = economise };

static bool take_slots(struct user_tree *tree)
{
	struct bpf_programs *programs = tree->set.session->programs;

	bpf_programs_adopt(programs);
	if (!tree->set.probe_count && probe_set_reserve(&tree->set, 1))
		probe_set_state(&tree->set, 0)->slow_calls = tree->paths.slow_calls =
			bpf_programs_take_slots(programs, SLOT_SLOW_CALLS, 1);
	return tree->paths.slow_calls;
}

static bool add_batch(struct user_tree *tree, struct tree_job *job)
{
	struct tree_plan *plan = &job->plan;
	struct attachment_plan wanted = { &plan->sites, job->program,
					  .is_awaited = job->request.is_for_the_user };
	struct tree_batch batch = { probe_set_attach(&tree->set, &wanted), plan->bodies,
				    plan->sites.count };

	if (!batch.attachment)
		return false;
	plan->bodies = (struct map){ 0 };
	vec_insert(&tree->batches, plan->has_root ? 0 : tree->batches.count, batch);
	tree->site_count += batch.site_count;
	return true;
}

static const struct user_row *row_at(const struct user_tree *tree, uint32_t path)
{
	return map_pointer(&tree->paths.rows, path);
}

static uint32_t deepest_row(const struct user_tree *tree, uint32_t depth)
{
	vec_foreach(path, &tree->opened)
		depth = MAX(depth, row_at(tree, *path)->depth + 1);
	return MIN(depth, GRAPH_MAX_DEPTH);
}

static void adopt_knowledge(struct user_tree *tree, struct tree_job *job)
{
	struct user_paths *paths = &tree->paths;
	const struct callee *root = paths->root = job->plan.root;

	if (!tree->title)
		tree->title =
			text_format_sanitized("%s:%s", text_basename(root->file->path), root->name);
	vec_append(&paths->calls, tree->map.calls.items + paths->calls.count,
		   tree->map.calls.count - paths->calls.count);
	map_foreach(callee, &job->plan.expanded)
		if (!map_find(&paths->expanded, callee->key))
			map_insert(&paths->late, callee->key);
	if (job->request.is_for_the_user)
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
	uint32_t old_depth = tree->paths.depth;

	adopt_knowledge(tree, job);
	/* It has named the last indirect calls, and nothing more is to be probed. */
	if (tree->set.session->is_stopping)
		return;
	tree->set.is_reshaping |=
		job->request.is_for_the_user &&
		(plan->sites.count || plan->stale_batches.count || tree->paths.depth != old_depth);
	for (size_t i = plan->stale_batches.count; i--;) {
		struct tree_batch *stale = &tree->batches.items[plan->stale_batches.items[i]];

		shedding_forget(&tree->shedding, stale);
		probe_set_detach(&tree->set, stale->attachment);
		tree->site_count -= stale->site_count;
		map_free(&stale->bodies);
		vec_erase(&tree->batches, plan->stale_batches.items[i], 1);
	}

	bool has_room = take_slots(tree) && (!plan->sites.count || add_batch(tree, job));
	if (tree->set.probe_count && !tree->paths.slow_calls)
		error_format(&tree->failure, true,
			     "a graph has room for %d roots in user code; remove one first",
			     GRAPH_MAX_ROOTS);
	else if (!has_room && job->request.is_for_the_user)
		error_format(&tree->failure, true, NO_ROOM);
	else if (!has_room)
		notes_add(&tree->notes, NO_ROOM);
	if (!tree->failure.message[0])
		probe_set_steer(&tree->set);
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

static void make_plan(void *data)
{
	struct tree_job *job = data;
	unsigned shortages = descriptors_shortages();
	bool is_planned = tree_plan_make(&job->plan, job->map, &job->request, &job->error);

	if (!descriptors_sufficed(shortages, &job->error) || !is_planned)
		return;
	if (!job->request.is_for_the_user)
		job->program =
			bpf_loader_program(job->worker->loader, PROGRAM_GRAPH_USER, &job->error);
	else if (uprobe_check(&job->error) && bpf_loader_check("user graphs", &job->error))
		job->program = bpf_worker_load(job->worker, PROGRAM_GRAPH_USER,
					       &job->map->scope_files, &job->error);
}

static void finish_plan(void *owner, void *data)
{
	struct user_tree *tree = owner;
	struct tree_job *job = data;

	tree->is_planning = false;
	keep_links(tree, &job->request.links);
	if (!job->program)
		tree->failure = job->error;
	else if (!tree->is_released)
		adopt_plan(tree, job);
	map_free(&job->request.opened);
	tree_plan_free(&job->plan);
	if (tree->is_released)
		destroy(tree);
}

static void start_plan(struct user_tree *tree)
{
	struct session *session = tree->set.session;
	struct tree_job *job = NEW(struct tree_job);
	struct tree_request *request = &job->request;

	*job = (struct tree_job){
		.worker = &session->programs->worker,
		.map = &tree->map,
		.request = { &tree->spec, tree->context->depth, .is_for_the_user = tree->needs_plan,
			     .links = tree->paths.new_links, .batches = &tree->batches },
		.plan.root = tree->paths.root
	};
	tree->paths.new_links = (call_link_vec){ 0 };
	scope_files_search(&tree->map.scope_files,
			   bpf_programs_scope_files(session->programs).search);
	vec_append(&request->links, tree->links.items, tree->links.count);
	vec_foreach(path, &tree->opened)
		map_insert(&request->opened, (uintptr_t)row_at(tree, *path)->callee);
	tree->planned_depth = request->depth;
	tree->needs_plan = false;
	tree->is_planning = true;
	jobs_submit(&session->jobs, &probe_queue,
		    (struct job_plan){ job, make_plan, tree, .finish = finish_plan });
}

/* The counts start again, so that all rows cover the same calls. */
static void take_back_calls(struct user_tree *tree)
{
	double limit = tree->set.session->budget.limit;

	if (!tree->paths.shed.count ||
	    !(tree->needs_plan || limit <= 0 || limit > tree->shed_at_limit))
		return;
	shedding_restore(&tree->shedding, &tree->batches);
	tree->set.is_reshaping = true;
	probe_set_steer(&tree->set);
	map_free(&tree->paths.shed);
}

void user_tree_update(struct user_tree *tree)
{
	tree->needs_plan |= tree->planned_depth != tree->context->depth;
	take_back_calls(tree);
	if (tree->set.has_started && !tree->set.is_reshaping &&
	    tree->threshold != tree->context->threshold) {
		tree->set.is_reshaping = true;
		probe_set_steer(&tree->set);
	}
	if (!tree->is_planning && (tree->needs_plan || tree->paths.new_links.count))
		start_plan(tree);
}

struct user_tree *user_tree_create(struct tree_context *context, struct probe_spec spec)
{
	struct user_tree *tree = NEW(struct user_tree);

	*tree = (struct user_tree){ context, spec, .paths.session = context->session,
				    .needs_plan = true };
	probe_set_init(&tree->set, context->session, &set_ops, tree);
	return tree;
}

static bool is_at_or_below(const struct user_tree *tree, uint32_t path, uint32_t ancestor)
{
	while (path && path != ancestor)
		path = row_at(tree, path)->parent;
	return path;
}

void user_tree_expand(struct user_tree *tree, uint32_t path, bool is_expanded)
{
	size_t before = tree->opened.count;

	if (!row_at(tree, path))
		return;
	if (is_expanded && !u32_vec_has(&tree->opened, path))
		vec_push(&tree->opened, path);
	for (size_t i = tree->opened.count; !is_expanded && i--;)
		if (is_at_or_below(tree, tree->opened.items[i], path))
			vec_erase(&tree->opened, i, 1);
	tree->needs_plan |= tree->opened.count != before;
}

void user_tree_release(struct user_tree *tree)
{
	probe_set_free(&tree->set);
	tree->is_released = true;
	if (!tree->is_planning)
		destroy(tree);
}
