/* Everything that the screen shows besides the snapshot, and what a pane has to provide. */
#pragma once

#include "ui/events.h"
#include "ui/flame_layout.h"
#include "ui/prompt.h"
#include "ui/table.h"

/* In the order of their keys, from 1. */
enum pane_id {
	PANE_SYMBOLS,
	PANE_GRAPH,
	PANE_PROBES,
	PANE_FLAME,
	PANE_PROCESSES,
	PANE_LOG,
	PANE_COUNT
};

/* A step of drilling in. */
struct crumb {
	const struct function *function;
	struct page page;
	enum pane_id origin;
	/* For code: a callee that the profile does not know, in the image of `function`. */
	uint64_t target;
	char *name;
	enum code_form form; /* that the cursor was placed in */
};

struct ui;

/* A short list to choose from. */
struct picker {
	text_list choices;
	size_t choice;
	/* Returns an action to carry out, or ACTION_NONE. */
	enum action (*take)(struct ui *ui, size_t choice);
	uint64_t overloads_seen;
};

/* An answer that the engine may yet refuse. The next key forgets it. */
struct pending_answer {
	struct prompt prompt;
	enum pane_id origin;
	const struct table *probe_table;
};

struct ui {
	struct engine *engine;
	struct engine_view *view; /* never NULL while keys are handled */
	struct ui_events *events;
	struct query query, sent_query;
	uint64_t awaited; /* the command whose effect the next key should see */

	enum pane_id focus, top_pane;
	struct area areas[PANE_COUNT];
	bool flips_layout; /* see ui_shows_one_pane() */
	bool shows_help, shows_histogram, wants_to_quit;
	int help_top;
	struct prompt prompt;
	struct picker picker;
	struct pending_answer answered;
	uint64_t refusals_seen;
	char *search;
	char *zoom_label; /* of the chosen process or thread */
	char *notice;	  /* until the next key */
	bool notice_is_problem;

	struct page pages[VIEW_COUNT]; /* each is made when it is first wanted */
	enum view grouping;	       /* of the symbols pane */
	bool shows_calls;	   /* the graph pane has single calls: the slowest, or the latest */
	uint32_t wanted_slow_root; /* a function whose slowest call is to be opened */
	const struct table *probe_table; /* NULL for the stacks */
	char *edited_probe;
	char *last_roots; /* of the kernel's graph, before the flat tracer took its place */
	VEC(struct crumb) trail;
	uint64_t stretch; /* the length of time that [ and ] step by */
	struct page processes;
	struct flame flame;
};

/* Only `name`, `page` and `footer` must be set. A table may have some of this for itself. */
struct pane {
	const char *name;
	struct page *(*page)(struct ui *ui);
	/* Adds to the title. */
	void (*describe)(struct ui *ui, text_buffer *title);
	/* What to say instead of an empty table, or NULL. */
	const char *(*empty_text)(struct ui *ui);
	/* The same in a few words, for the title of a pane that is not in use; else NULL. */
	const char *(*idle_hint)(struct ui *ui);
	/* Returns whether it has dealt with the action. */
	bool (*act)(struct ui *ui, enum action action);
	/* After each new snapshot. */
	void (*update)(struct ui *ui);
	/* Instead of the page's own. */
	void (*draw)(struct ui *ui, struct area area);
	const struct tree_node *(*selected)(struct ui *ui);
	void (*select)(struct ui *ui, uint32_t node);
	void (*click)(struct ui *ui, int x, int y);
	/* What the footer calls an action here; NULL if it would do nothing. */
	const char *(*label)(struct ui *ui, enum action action, const char *usual);
	/* The keys to offer for the selected row, most useful first, ending in ACTION_NONE. */
	const enum action *footer;
};

extern const struct pane symbols_pane, graph_pane, probes_pane, flame_pane, processes_pane,
	log_pane;
extern const struct pane *const panes[PANE_COUNT];
extern const struct table relatives_table, code_table, processes_table, threads_table, waits_table;
extern const struct table slow_calls_table, slow_call_table, slow_sum_table;

struct page *ui_page_of(struct ui *ui, const struct table *table);
/* That of the pane in focus. */
struct page *ui_page(struct ui *ui);
/* Both may be NULL. */
const struct tree_node *ui_selected(struct ui *ui);
const struct function *ui_selected_function(struct ui *ui);
/* NULL outside the probes pane. */
const struct probe *ui_selected_probe(struct ui *ui);
/* Goes to their list. */
void ui_show_slow_calls(struct ui *ui);
/* For a row of the kind SLOW_ROW_WAKER. */
void draw_waker(struct line *line, const struct part_figures *part);
const struct status *ui_status(const struct ui *ui, enum source source);
/* It is a diff, and not a comparison of two moments. */
bool ui_is_of_two_files(const struct ui *ui);
/* The snapshot does not yet show what the last key asked for. */
bool ui_is_updating(const struct ui *ui);
/* A short screen starts so. A tall one starts with the graph and the probes below the rest. */
bool ui_shows_one_pane(const struct ui *ui);
/* What the symbols pane starts with: the functions, or the causes of waits. */
enum view ui_first_grouping(const struct ui *ui);
bool ui_is_zoomed(const struct ui *ui);
void ui_focus(struct ui *ui, enum pane_id pane);
PRINTF_LIKE(3, 4) void ui_notify(struct ui *ui, bool is_problem, const char *format, ...);
/* Adds what the samples have been zoomed to. */
void title_add_zoom(struct ui *ui, text_buffer *title);
/* Why a pane of samples is empty. */
const char *ui_no_samples_text(struct ui *ui);
/* Whether the graph pane has the flat tracer's counts. */
bool ui_counts_functions(const struct ui *ui);

#define NO_CALLS_IN_DIFF "A diff compares totals. To see single calls, open one of its files."
