/* What a pane or a report wants to see. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* With the fields of struct tree_node that each one fills in, besides the label. */
enum view {
	VIEW_SYMBOLS,	/* function, self, total, calls, trend */
	VIEW_IMAGES,	/* image, self, total, trend */
	VIEW_PROCESSES, /* task, self, total, trend */
	VIEW_THREADS,	/* the same */
	VIEW_WAITS,	/* function, total, calls, trend: each cause, with its places below it */
	VIEW_STACKS,	/* a row a thread name, with function, self and total below it */
	VIEW_RELATIVES, /* a row for each enum branch of the focus, with the same below it */
	VIEW_GRAPH,	/* function, calls, total, self, rate, timing */
	VIEW_SLOWEST,	/* function, total, self, time, call */
	VIEW_FUNCTIONS, /* function, calls, rate; its callers below it */
	VIEW_EVENTS,	/* function, hit */
	VIEW_PROBES,	/* probe, calls, rate; the same for its stacks; then their frames */
	VIEW_PROBE_CALLERS, /* the same for a probe and the tree of its callers */
	VIEW_PROBED_CALLS,  /* time, probed_call; then its frames */
	VIEW_SLOW_CALLS,    /* slow, time, total: a row for each call */
	VIEW_SLOW_CALL,	 /* the same for the one that is open, with its causes, parts and frames */
	VIEW_SLOW_SUM,	 /* the same for all of each probe together */
	VIEW_WAKERS,	 /* slow, total, calls: a waiting stack and its waker, with their frames */
	VIEW_ANNOTATION, /* a line or an instruction a row: self, total, code */
	VIEW_LOG,	 /* time, level */
	VIEW_COUNT
};

#define VIEW_BIT(view) (1U << (view))
#define HOT_LIST_VIEWS                                                                             \
	(VIEW_BIT(VIEW_SYMBOLS) | VIEW_BIT(VIEW_IMAGES) | VIEW_BIT(VIEW_PROCESSES) |               \
	 VIEW_BIT(VIEW_THREADS))
/* Those whose rows are shares of all samples. */
#define SAMPLE_VIEWS                                                                               \
	(HOT_LIST_VIEWS | VIEW_BIT(VIEW_WAITS) | VIEW_BIT(VIEW_STACKS) | VIEW_BIT(VIEW_RELATIVES))
#define PROBE_TOTAL_VIEWS (VIEW_BIT(VIEW_PROBES) | VIEW_BIT(VIEW_PROBE_CALLERS))
/* Those that add things up, and so can be compared. */
#define DIFF_VIEWS                                                                                 \
	(SAMPLE_VIEWS | PROBE_TOTAL_VIEWS | VIEW_BIT(VIEW_GRAPH) | VIEW_BIT(VIEW_FUNCTIONS))

enum branch {
	BRANCH_NONE,
	BRANCH_CALLERS,
	BRANCH_CALLEES,
	BRANCH_WAKERS, /* its rows have `slow` */
};

enum sort_key {
	SORT_SELF,
	SORT_TOTAL,
	SORT_NAME,
	SORT_IMAGE,
	SORT_KEY_COUNT
};
enum graph_sort {
	GRAPH_BY_CALL_ORDER,
	GRAPH_BY_TOTAL,
	GRAPH_BY_MAX,
	GRAPH_BY_CALLS,
	GRAPH_SORT_COUNT
};

/*
 * Choosing a process or thread leaves other samples out, so shares are of its samples. Choosing
 * an image, or hiding kernel or user code, hides frames and leaves all shares as they are.
 */
struct zoom {
	uint32_t pid, tid;
	const char *image; /* by name or path */
	bool hide_kernel, hide_user;
	bool hide_native; /* all but scripts, whose functions get the self time of what they call */
	bool hide_idle;	  /* leaves out the threads that only wait for work, as a choice of threads
			     does */
};

enum code_form {
	CODE_BOTH,
	CODE_SOURCE,
	CODE_ASSEMBLY,
	CODE_FORM_COUNT
};

/* How finely VIEW_STACKS is cut, for a format that wants it otherwise than the screen. */
struct stack_detail {
	bool by_line;	    /* a row for each place in a function */
	bool by_thread;	    /* a top row for each thread, and the snapshot's `track` */
	size_t most_frames; /* if not 0: past so many, the narrowest count only in their callers */
};

struct query {
	uint32_t views; /* VIEW_BIT of each view to build */
	bool cumulative, frozen;
	enum sort_key sort;
	enum graph_sort graph_sort;
	struct zoom zoom;
	uint32_t focus; /* the function of VIEW_RELATIVES and VIEW_ANNOTATION */
	const char
		*focus_name; /* if not NULL, the engine finds the focus by this at each refresh */
	bool names_waits;    /* a wait's frame says what it waits for, in place of [sleeping] */
	bool checks_tracing; /* find out whether ftrace would work */
	bool inverted;	     /* VIEW_STACKS starts from the leaves */
	struct stack_detail detail;
	uint64_t from, to;		     /* a stretch of the past, unless `to` is 0 */
	uint64_t compared_from, compared_to; /* likewise: the one to show the change from */
	enum code_form code_form;
	uint64_t slow_call;   /* of VIEW_SLOW_CALL: the key of its row in VIEW_SLOW_CALLS */
	uint64_t code_target; /* if not 0: annotate the function here in the focus's image */
};
