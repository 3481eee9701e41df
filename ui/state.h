/* Everything that the screen shows besides the snapshot, and what a pane has to provide. */
#pragma once

#include "ui/events.h"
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

/* One of the values of an enum that a key goes round. The first may have no name. */
struct choice {
	const char *name;
	unsigned next;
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

struct flame_box {
	uint32_t node;
	int row, x, width;
};

struct flame {
	uint64_t cursor_key, zoom_key;
	uint64_t cursor_name;	     /* a hash of its label */
	VEC(struct flame_box) boxes; /* parents first, and left to right */
	int top;
	struct area area;
};

struct ui {
	struct engine *engine;
	struct engine_view *view; /* never NULL while keys are handled */
	struct ui_events *events;
	struct query query, sent_query;
	uint64_t awaited; /* the command whose effect the next key should see */

	enum pane_id focus, top_pane;
	struct area areas[PANE_COUNT];
	bool is_maximised, shows_help, shows_histogram, wants_to_quit;
	int help_top;
	struct prompt prompt;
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
	size_t choice; /* in the picker */
	uint64_t choices_seen;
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
	/* Only in the behaviour of a table: what the footer calls an action there. */
	const char *(*label)(struct ui *ui, enum action action, const char *usual);
	/* The keys to offer for the selected row, most useful first, ending in ACTION_NONE. */
	const enum action *footer;
};

extern const struct pane symbols_pane, graph_pane, probes_pane, flame_pane, processes_pane,
	log_pane;
extern const struct pane *const panes[PANE_COUNT];
extern const struct choice symbol_sorts[SORT_KEY_COUNT];
extern const struct table relatives_table, code_table, processes_table;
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
void ui_focus(struct ui *ui, enum pane_id pane);
PRINTF_LIKE(3, 4) void ui_notify(struct ui *ui, bool is_problem, const char *format, ...);
/* Adds what the samples have been zoomed to. */
void title_add_zoom(struct ui *ui, text_buffer *title);
/* Why a pane of samples is empty. */
const char *ui_no_samples_text(struct ui *ui);

#define NO_CALLS_IN_DIFF "A diff compares totals. To see single calls, open one of its files."
