#include "sources/user_graph/user_graph.h"

#include "base/units.h"
#include "sources/ftrace/ftrace.h"
#include "sources/user_graph/user_tree.h"

enum {
	DEFAULT_DEPTH = 1,
	/* The others have marks of their own. */
	LOSSY_DOUBTS = ~(DOUBT_ESTIMATED | DOUBT_TOO_LOW | DOUBT_SUSPENDED),
};

struct user_graph {
	struct tree_context context; /* first, so that a tree leads back here */
	struct tracing *tracing;
	struct graph_settings settings; /* as of the last update */
	VEC(struct user_tree *) trees;
	bool was_used;
	char *failure; /* why the last root could not be had, if that is the machine's fault */
};

static void gather_notes(const struct user_tree *tree, text_list *notes)
{
	const struct probe_state *state =
		tree->set.probe_count ? probe_set_state(&tree->set, 0) : NULL;
	char *shed = tree->paths.shed.count ? user_paths_describe_shed(&tree->paths) : NULL;

	if (shed)
		vec_push(notes, shed);
	vec_foreach(note, &tree->notes)
		notes_add(notes, "%s", *note);
	map_foreach(late, &tree->paths.late)
		if (tree->set.has_started && !tree->set.is_reshaping &&
		    ((const struct callee *)late->key)->makes_calls)
			notes_add(notes, "below a call through a pointer, counting begins once its "
					 "target has been seen");
	probe_set_explain(&tree->set, notes);
	if (tree->set.doubts & DOUBT_LATE)
		notes_add(notes,
			  "a new process ran before it could be probed, so calls may be missing");
	if (tree->set.doubts & DOUBT_MOVED)
		notes_add(notes, MOVED_NOTE);
	if (state && state->jumped_out)
		notes_add(
			notes,
			"%s ends in a jump that cannot be followed, and is timed only up to there",
			tree->paths.root->name);
	if (state && state->moved_calls)
		notes_add(notes, "some calls ended in another thread than they began in, so they "
				 "are counted but not timed");
	if (state && state->unfollowed_tail_calls)
		notes_add(notes,
			  "after %d tail calls in a row, further ones count as their caller's own "
			  "time",
			  GRAPH_MAX_TAIL_CALLS - 1);
	if (tree->paths.lacks_callees)
		notes_add(
			notes,
			"under a threshold only the first %d calls below %s are counted each time, "
			"and none if too many run at once; > marks the rows that may lack some",
			GRAPH_MAX_STEPS - 1, tree->paths.root->name);
	if (tree->paths.is_too_deep)
		notes_add(notes, "calls more than %d levels deep count as their caller's own time",
			  GRAPH_MAX_DEPTH);
	if (state && state->longest_unkept &&
	    user_paths_would_keep(&tree->paths, state->longest_unkept))
		notes_add(notes,
			  "a call of %s that took %s is missing from the slowest, since too many "
			  "ended at once",
			  tree->paths.root->name, units_duration(state->longest_unkept).text);
}

static void publish(struct user_graph *graph, uint64_t time)
{
	struct status status = { SOURCE_TRACING, graph->failure ? STATE_FAILED : STATE_OFF,
				 .generation = graph->context.generation };
	text_buffer summary = { 0 };
	text_list notes = { 0 };

	vec_foreach(each, &graph->trees) {
		const struct user_tree *tree = *each;
		size_t sites = tree->site_count -
			       (tree->paths.shed.count ? shedding_count(&tree->shedding) : 0);

		status.state = !tree->set.has_started && status.state != STATE_RUNNING
				       ? STATE_STARTING
				       : STATE_RUNNING;
		if (tree->title)
			text_append_item(&summary, "%s (%s probe%s%s%s)", tree->paths.root->name,
					 units_count(sites).text, units_plural(sites),
					 tree->threshold ? ", at least " : "",
					 tree->threshold ? units_duration(tree->threshold).text
							 : "");
		status.flags |= (tree->set.doubts & (uint32_t)LOSSY_DOUBTS ? STATUS_LOSSY : 0) |
				(tree->set.doubts & DOUBT_TOO_LOW ? STATUS_TOO_LOW : 0) |
				(tree->set.doubts & DOUBT_SUSPENDED ? STATUS_INTERRUPTED : 0) |
				(tree->set.doubts & DOUBT_ESTIMATED ? STATUS_SLICED : 0);
		gather_notes(tree, &notes);
	}
	if (graph->trees.count && graph->settings.has_kernel_settings &&
	    !graph->settings.has_kernel_roots)
		notes_add(&notes, "filters and the switches for interrupts, sleep and narrowing "
				  "apply only to kernel functions");
	if (graph->trees.count && (!graph->settings.is_on || graph->context.session->is_suspended))
		status.state = STATE_PAUSED;

	char *problem = text_list_join(&notes, "; ");
	status.summary = summary.items ?: "";
	status.problem = graph->failure && !graph->trees.count ? graph->failure : problem;
	ftrace_share_status(graph->tracing, &status, time);
	free(problem);
	text_list_free(&notes);
	vec_free(&summary);
}

static void reset(void *self)
{
	struct user_graph *graph = self;

	vec_foreach(tree, &graph->trees) {
		user_paths_forget_slow_calls(&(*tree)->paths);
		if ((*tree)->set.probe_count) {
			struct probe_state *state = probe_set_state(&(*tree)->set, 0);

			state->longest_unkept = state->unlogged_roots = 0;
		}
		(*tree)->paths.lacks_callees = false;
		user_paths_forget_shedding(&(*tree)->paths);
		probe_set_forget(&(*tree)->set);
	}
}

/* The tree that asks for it has slowest calls that are new already. */
static void new_generation(struct tree_context *context, uint64_t since)
{
	struct user_graph *graph = (struct user_graph *)context;

	context->generation++;
	ftrace_source.reset(graph->tracing);
	vec_foreach(tree, &graph->trees)
		memset((*tree)->paths.slow_sequences, 0, sizeof((*tree)->paths.slow_sequences));
	publish(graph, since);
}

static void *create(struct session *session)
{
	struct user_graph graph = { { session, DEFAULT_DEPTH, .new_generation = new_generation },
				    .tracing = session_source(session, &ftrace_source) };

	return xmemdup(&graph, sizeof(graph));
}

static void remove_tree(struct user_graph *graph, struct user_tree *tree)
{
	bool had_counts = tree->set.has_started;

	vec_remove(&graph->trees, tree);
	user_tree_release(tree);
	if (had_counts)
		new_generation(&graph->context, session_now(graph->context.session));
}

static struct user_tree *first_tree_titled(const struct user_graph *graph, const char *title)
{
	vec_foreach(tree, &graph->trees)
		if (!strcmp((*tree)->title ?: "", title))
			return *tree;
	return NULL;
}

static void add_root(struct user_graph *graph, const char *text)
{
	struct probe_spec spec;
	struct error error;

	if (!probe_spec_parse(&spec, text, &error)) {
		probe_spec_free(&spec);
		session_refuse(graph->context.session, &error);
		return;
	}
	text_replace(&graph->failure, NULL);
	if (!graph->context.session->is_starting)
		ftrace_switch_on(graph->tracing);
	graph->was_used = true;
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
	ftrace_trace_in(graph->tracing, roots, pids);
}

static void set(void *self, const struct request *request)
{
	struct user_graph *graph = self;
	struct user_tree *named = first_tree_titled(graph, request->text);

	if (request->setting == SETTING_USER_ROOT) {
		add_root(graph, request->text);
	} else if (request->setting == SETTING_CROSSING) {
		cross_into_kernel(graph, request->text);
	} else if (request->setting != SETTING_UNROOT) {
		vec_foreach(tree, &graph->trees)
			user_tree_expand(*tree, request->path, request->setting == SETTING_EXPAND);
	} else if (named) {
		remove_tree(graph, named);
	} else {
		session_say(graph->context.session, MESSAGE_PROBLEM,
			    "the graph does not start at '%s'", request->text);
	}
}

static void describe(const void *self, struct settings *settings)
{
	const struct user_graph *graph = self;

	vec_foreach(tree, &graph->trees)
		if ((*tree)->title)
			text_list_add(&settings->values[SETTING_USER_ROOT].items, (*tree)->title);
	if (graph->trees.count && !graph->settings.has_kernel_roots && !graph->settings.has_depth)
		text_replace(&settings->values[SETTING_DEPTH].text,
			     units_plain(DEFAULT_DEPTH).text);
}

static void complete(void *self, struct offers *offers)
{
	struct user_graph *graph = self;

	if (offers->completion.setting == SETTING_USER_ROOT)
		offer_user_functions(offers, graph->context.session);
	else if (offers->completion.setting == SETTING_CROSSING)
		ftrace_offer_roots(graph->tracing, offers);
}

static void drop_failed_trees(struct user_graph *graph)
{
	for (size_t i = graph->trees.count; i--;) {
		struct user_tree *tree = graph->trees.items[i];

		if (tree->failure.message[0]) {
			session_refuse(graph->context.session, &tree->failure);
			if (!tree->failure.bad_request)
				text_replace(&graph->failure, tree->failure.message);
			remove_tree(graph, tree);
		} else if (tree->title && first_tree_titled(graph, tree->title) != tree) {
			session_say(graph->context.session, MESSAGE_INFO,
				    "the calls below %s are being timed already", tree->title);
			remove_tree(graph, tree);
		}
	}
}

static uint64_t update(void *self)
{
	struct user_graph *graph = self;
	struct graph_settings settings = ftrace_graph_settings(graph->tracing);

	if (!graph->was_used)
		return NEVER;
	if (settings.generation != graph->settings.generation)
		reset(graph);
	graph->settings = settings;
	graph->context.depth = !settings.has_depth
				       ? DEFAULT_DEPTH
				       : MIN(settings.depth ?: GRAPH_MAX_DEPTH, GRAPH_MAX_DEPTH);
	graph->context.threshold = settings.threshold;
	drop_failed_trees(graph);
	vec_foreach(tree, &graph->trees) {
		(*tree)->set.is_paused = !settings.is_on;
		/* The first plan waits for the settings that came with the root. */
		if (!settings.are_changing)
			user_tree_update(*tree);
	}
	publish(graph, session_now(graph->context.session));
	return NEVER;
}

/* The last flush of a session is followed by no update. */
static void flush(void *self, uint64_t time)
{
	struct user_graph *graph = self;

	if (graph->trees.count)
		publish(graph, time);
}

static void destroy(void *self)
{
	struct user_graph *graph = self;

	vec_foreach(tree, &graph->trees)
		user_tree_release(*tree);
	vec_free(&graph->trees);
	free(graph->failure);
	free(graph);
}

const struct source_ops user_graph_source = {
	.settings = SETTING_BIT(SETTING_USER_ROOT) | SETTING_BIT(SETTING_UNROOT) |
		    SETTING_BIT(SETTING_EXPAND) | SETTING_BIT(SETTING_COLLAPSE) |
		    SETTING_BIT(SETTING_CROSSING),
	.create = create,
	.set = set,
	.describe = describe,
	.complete = complete,
	.update = update,
	.flush = flush,
	.reset = reset,
	.destroy = destroy,
};
