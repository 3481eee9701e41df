#include "sources/user_graph/user_graph.h"

#include "base/clock.h"
#include "base/units.h"
#include "sources/ftrace/trace_status.h"

enum {
	DEFAULT_DEPTH = 1
};

static struct core *core_of(const struct user_graph *graph)
{
	return graph->context.counts->core;
}

static void gather_notes(const struct user_tree *tree, text_list *notes)
{
	const struct probe_state *state =
		tree->slicer.first_probe ? slicer_probe(&tree->slicer, 0) : NULL;

	vec_foreach(note, &tree->notes)
		notes_add(notes, "%s", *note);
	map_foreach(late, &tree->paths.late)
		if (tree->has_started && !tree->has_changed_shape &&
		    ((const struct callee *)late->key)->makes_calls)
			notes_add(notes, "below an indirect call, counting begins once its target "
					 "has been seen");
	if (tree->has_missed_calls)
		notes_add(notes,
			  "a new process ran before it could be probed, so calls may be missing");
	if (state && state->jumped_out)
		notes_add(notes, "%s ends in an indirect jump, and is timed only up to there",
			  tree->paths.root->name);
	if (state && state->moved_calls)
		notes_add(notes, "some calls ended in another thread than they began in, so they "
				 "are counted but not timed");
}

static void publish(struct user_graph *graph, uint64_t time)
{
	struct status status = { SOURCE_TRACING, graph->failure ? STATE_FAILED : STATE_OFF,
				 .generation = graph->context.generation };
	text_buffer summary = { 0 };
	text_list notes = { 0 };

	vec_foreach(each, &graph->trees) {
		const struct user_tree *tree = *each;

		status.state = !tree->has_started && status.state != STATE_RUNNING ? STATE_STARTING
										   : STATE_RUNNING;
		if (tree->title)
			text_append(&summary, "%s%s (%s probe%s)", summary.count ? ", " : "",
				    tree->paths.root->name, units_count(tree->site_count).text,
				    units_plural(tree->site_count));
		status.flags |= (tree->has_missed_calls ? STATUS_LOSSY : 0) |
				(tree->was_suspended ? STATUS_INTERRUPTED : 0) |
				(tree->slicer.has_sliced ? STATUS_SLICED : 0);
		gather_notes(tree, &notes);
	}
	if (graph->trees.count && graph->tracing->settings.threshold)
		notes_add(&notes, "the threshold holds for kernel roots only");
	if (graph->trees.count && graph->context.is_paused)
		status.state = STATE_PAUSED;

	char *problem = text_list_join(&notes, "; ");
	status.summary = summary.items ?: "";
	status.problem = graph->failure && !graph->trees.count ? graph->failure : problem;
	tracing_set_companion(graph->tracing, &status, time);
	free(problem);
	text_list_free(&notes);
	vec_free(&summary);
}

void user_graph_forget_counts(struct user_graph *graph)
{
	vec_foreach(tree, &graph->trees) {
		user_paths_forget_slow_calls(&(*tree)->paths);
		(*tree)->has_missed_calls = (*tree)->was_suspended = false;
		slicer_forget(&(*tree)->slicer);
	}
}

/* The tree that asks for it has slowest calls that are new already. */
static void new_generation(struct tree_context *context, uint64_t since)
{
	struct user_graph *graph = (struct user_graph *)context;

	context->generation++;
	tracing_forget_counts(graph->tracing);
	vec_foreach(tree, &graph->trees)
		memset((*tree)->paths.slow_sequences, 0, sizeof((*tree)->paths.slow_sequences));
	publish(graph, since);
}

void user_graph_init(struct user_graph *graph, struct stack_counts *counts, struct tracing *tracing)
{
	*graph = (struct user_graph){ { counts, DEFAULT_DEPTH, .new_generation = new_generation },
				      .tracing = tracing };
}

static void remove_tree(struct user_graph *graph, size_t index)
{
	struct user_tree *tree = graph->trees.items[index];
	bool had_counts = tree->has_started;

	vec_erase(&graph->trees, index, 1);
	user_tree_release(tree);
	if (had_counts)
		new_generation(&graph->context, core_now(core_of(graph)));
}

/* The first tree before `end` with this title; or `end`. */
static size_t find_tree(const struct user_graph *graph, const char *title, size_t end)
{
	size_t index = 0;

	while (index < end && strcmp(graph->trees.items[index]->title ?: "", title) != 0)
		index++;
	return index;
}

static void add_root(struct user_graph *graph, const char *text)
{
	struct probe_spec spec;
	struct error error;

	if (!probe_spec_parse(&spec, text, &error)) {
		probe_spec_free(&spec);
		core_refuse(core_of(graph), &error);
		return;
	}
	text_replace(&graph->failure, NULL);
	if (!core_of(graph)->is_starting)
		tracing_request(graph->tracing, SETTING_TRACING, "on");
	vec_push(&graph->trees, user_tree_create(&graph->context, spec));
}

/* The kernel's graph has no other way to know whose calls are meant. */
static void cross_into_kernel(struct user_graph *graph, const char *roots)
{
	u32_vec pids = { 0 };

	vec_foreach(tree, &graph->trees)
		vec_foreach(pid, &(*tree)->paths.pids)
			if (!u32_vec_has(&pids, *pid) && procfs_is_alive(*pid))
				vec_push(&pids, *pid);
	tracing_request(graph->tracing, SETTING_ROOTS, roots);
	tracing_confine(graph->tracing, pids);
}

void user_graph_request(struct user_graph *graph, enum setting setting, const char *text)
{
	size_t index = find_tree(graph, text, graph->trees.count);
	uint64_t path = 0;

	if (setting == SETTING_USER_ROOT) {
		add_root(graph, text);
	} else if (setting == SETTING_CROSSING) {
		cross_into_kernel(graph, text);
	} else if (setting != SETTING_UNROOT) {
		text_to_number(text, UINT32_MAX, &path);
		vec_foreach(tree, &graph->trees)
			user_tree_fold(*tree, (uint32_t)path, setting == SETTING_UNFOLD);
	} else if (index < graph->trees.count) {
		remove_tree(graph, index);
	} else {
		core_say(core_of(graph), MESSAGE_PROBLEM, "'%s' is no root of the graph", text);
	}
}

char *user_graph_describe(const struct user_graph *graph)
{
	text_buffer list = { 0 };

	vec_foreach(tree, &graph->trees)
		if ((*tree)->title)
			text_append(&list, "%s\n", (*tree)->title);
	return text_finish(&list);
}

void user_graph_replace_scope(struct user_graph *graph)
{
	vec_foreach(tree, &graph->trees)
		vec_foreach(batch, &(*tree)->batches)
			hooks_replace_scope((*batch)->hooks);
}

void user_graph_add_process(struct user_graph *graph)
{
	vec_foreach(tree, &graph->trees)
		vec_foreach(batch, &(*tree)->batches)
			(*tree)->has_missed_calls |= hooks_add_process((*batch)->hooks);
}

static void drop_failed_trees(struct user_graph *graph)
{
	for (size_t i = graph->trees.count; i--;) {
		const struct user_tree *tree = graph->trees.items[i];

		if (tree->failure.message[0]) {
			core_refuse(core_of(graph), &tree->failure);
			if (!tree->failure.bad_request)
				text_replace(&graph->failure, tree->failure.message);
			remove_tree(graph, i);
		} else if (tree->title && find_tree(graph, tree->title, i) < i) {
			core_say(core_of(graph), MESSAGE_INFO, "%s is a root already", tree->title);
			remove_tree(graph, i);
		}
	}
}

uint64_t user_graph_update(struct user_graph *graph, double budget)
{
	const struct trace_settings *settings = &graph->tracing->settings;
	struct tree_context *context = &graph->context, before = *context;
	uint64_t now = clock_now(), deadline = NEVER;

	if (!graph->trees.count && !context->generation && !graph->failure &&
	    !graph->tracing->companion.state)
		return NEVER;
	if (graph->kernel_generation != graph->tracing->generation)
		user_graph_forget_counts(graph);
	graph->kernel_generation = graph->tracing->generation;
	context->depth = !settings->has_depth
				 ? DEFAULT_DEPTH
				 : MIN(settings->depth ?: GRAPH_MAX_DEPTH, GRAPH_MAX_DEPTH);
	context->share = budget / (double)MAX(graph->trees.count, 1);
	context->is_paused = !settings->on || graph->tracing->suspended_since;
	vec_foreach(each, &graph->trees) {
		struct user_tree *tree = *each;
		bool has_work =
			!tree->is_planning && (tree->needs_plan || tree->paths.new_links.count);

		tree->was_suspended |= graph->tracing->suspended_since && settings->on;
		/* The first plan waits for the settings that came with the root. */
		if ((tree->batches.count && context->is_paused != before.is_paused) ||
		    (has_work ? !graph->tracing->proposed
			      : now >= slicer_deadline(&tree->slicer) ||
					context->depth != before.depth ||
					context->share != before.share))
			user_tree_steer(tree);
		deadline = MIN(deadline, slicer_deadline(&tree->slicer));
	}
	drop_failed_trees(graph);
	publish(graph, core_now(core_of(graph)));
	return deadline;
}

uint64_t user_graph_report(struct user_graph *graph, uint64_t time)
{
	uint64_t cost = 0;

	vec_foreach(tree, &graph->trees) {
		user_tree_steer(*tree);
		cost += slicer_report(&(*tree)->slicer, time);
	}
	return cost;
}

void user_graph_stop(struct user_graph *graph)
{
	vec_foreach(tree, &graph->trees)
		user_tree_stop(*tree);
}

void user_graph_free(struct user_graph *graph)
{
	vec_foreach(tree, &graph->trees)
		user_tree_release(*tree);
	vec_free(&graph->trees);
	free(graph->failure);
}
