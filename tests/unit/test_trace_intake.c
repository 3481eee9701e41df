/* The limits of a live graph, at their real sizes, from the kernel's text to the rows. */
#include "base/clock.h"
#include "engine_bench.h"
#include "model/snapshot.h"
#include "sources/ftrace/trace_intake.h"

struct graph {
	struct engine_bench bench;
	struct session session;
	struct trace_intake *intake;
	struct snapshot *snapshot;
	char *gaps;
};

static struct graph *start(bool narrows)
{
	static const struct session_config config;
	struct graph *graph = NEW(struct graph);
	struct trace_settings settings = trace_settings_default();

	engine_bench_start(&graph->bench);
	graph->session.config = &config;
	graph->session.emitter = graph->bench.emitter;
	graph->bench.context.emitter = &graph->session.emitter;
	graph->session.resolver.kernel.context = &graph->bench.context;
	assert_true(trace_settings_set(&settings, SETTING_ROOTS, "root", &(struct error){ 0 }));
	settings.narrow = narrows;
	graph->intake = trace_intake_create(&graph->session, &settings);
	trace_intake_begin(graph->intake, &(struct trace_layout){ 0 });
	trace_settings_free(&settings);
	return graph;
}

/* A call or a closing brace takes `microseconds`, and an opening one has none. */
static void say(struct graph *graph, unsigned tid, int depth, const char *call,
		unsigned microseconds)
{
	char *duration = microseconds ? xasprintf("%u.000 us", microseconds) : xstrdup("");
	char *line = xasprintf("100.000000 | 0) job-%u | %s |  %*s%s\n", tid, duration, 2 * depth,
			       "", call);

	ftrace_text_add(&graph->intake->text, line, strlen(line));
	free(line);
	free(duration);
}

static void look(struct graph *graph)
{
	trace_intake_flush(graph->intake, 1, 1);
	graph->gaps = trace_intake_describe_gaps(graph->intake);
	graph->snapshot = snapshot_build(
		graph->bench.profile, &(struct query){ VIEW_BIT(VIEW_GRAPH), .cumulative = true });
}

static void expect_row(const struct graph *graph, const char *name, uint64_t calls, uint32_t flags)
{
	size_t found = 0;

	vec_foreach(node, &graph->snapshot->views[VIEW_GRAPH].nodes) {
		if (!node->label || strcmp(node->label, name) != 0)
			continue;
		assert_int_equal(node->calls, calls);
		assert_int_equal(node->flags, flags);
		found++;
	}
	assert_int_equal(found, 1);
}

/* A reset leaves nothing to tell of. */
static void finish(struct graph *graph)
{
	trace_intake_reset(graph->intake);
	free(graph->gaps);
	graph->gaps = trace_intake_describe_gaps(graph->intake);
	assert_string_equal(graph->gaps, "");
	free(graph->gaps);
	snapshot_free(graph->snapshot);
	trace_intake_destroy(graph->intake);
	kernel_names_free(&graph->session.resolver.kernel);
	emitter_free(&graph->session.emitter);
	engine_bench_finish(&graph->bench);
	free(graph);
}

TEST(a_call_with_too_many_callees_marks_its_whole_tree)
{
	struct graph *graph = start(false);

	for (unsigned callees = 0; callees <= MOST_CALL_STEPS; callees += MOST_CALL_STEPS) {
		say(graph, 1, 0, "root() {", 0);
		for (unsigned i = 0; i < callees; i++)
			say(graph, 1, 1, "often();", 1);
		say(graph, 1, 1, "last();", 1);
		say(graph, 1, 0, "}", 1000000);
	}
	look(graph);
	expect_row(graph, "root", 2, COUNT_PARTIAL);
	expect_row(graph, "often", MOST_CALL_STEPS - 1, COUNT_PARTIAL);
	expect_row(graph, "last", 1, COUNT_PARTIAL);
	assert_non_null(strstr(graph->gaps, "a call of root made over 200,000 calls"));
	finish(graph);
}

TEST(a_call_that_is_too_deep_is_dropped_once)
{
	struct graph *graph = start(false);

	for (int frames = MOST_CALL_FRAMES + 1; frames >= MOST_CALL_FRAMES; frames--) {
		for (int depth = 0; depth < frames; depth++)
			say(graph, 1, depth, depth ? "deeper() {" : "root() {", 0);
		for (int depth = frames; depth--;)
			say(graph, 1, depth, depth ? "}" : "} /* root */", 1);
	}
	look(graph);
	expect_row(graph, "root", 1, 0);
	assert_int_equal(graph->snapshot->losses[LOSS_CALLS], 1);
	finish(graph);
}

TEST(too_many_open_calls_are_dropped_once_and_told_of)
{
	struct graph *graph = start(false);
	const unsigned threads = MOST_OPEN_CALLS + 11;

	for (unsigned tid = 1; tid <= threads; tid++)
		say(graph, tid, 0, "root() {", 0);
	for (unsigned tid = 1; tid <= threads; tid++)
		say(graph, tid, 0, "} /* root */", 1);
	look(graph);
	assert_int_equal(tree_at(&graph->snapshot->views[VIEW_GRAPH], 1)->calls, 10);
	assert_int_equal(graph->snapshot->losses[LOSS_CALLS], threads - 10);
	assert_non_null(strstr(graph->gaps, "over 65,536 threads"));
	finish(graph);
}

TEST(a_root_whose_callees_were_never_learned_is_marked)
{
	struct graph *graph = start(true);

	say(graph, 1, 0, "root();", 50);
	look(graph);
	expect_row(graph, "root", 1, COUNT_PARTIAL);
	assert_non_null(strstr(graph->gaps, "root ran before its callees were known"));
	finish(graph);
}

TEST(slow_calls_that_known_callees_do_not_explain_are_told_of_and_counted_exactly)
{
	struct graph *graph = start(true);
	struct narrowing *narrowing = &graph->intake->narrowing;

	narrowing_widened(narrowing, 0);
	say(graph, 1, 0, "root();", 5);
	narrowing_update(narrowing, 101 * SECOND, 0, 0);
	narrowing_narrowed(narrowing, 0);
	say(graph, 1, 0, "root();", 5000);
	say(graph, 1, 0, "root();", 5000);
	look(graph);
	expect_row(graph, "root", 3, 0);
	assert_non_null(strstr(graph->gaps, "root had slow calls that its known callees do not"));
	finish(graph);
}
