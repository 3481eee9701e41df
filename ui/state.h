/* Everything that the screen shows besides the snapshot, and what a pane has to provide. */
#pragma once

#include "ui/prompt.h"
#include "ui/table.h"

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
	/* For code: a callee that the profile does not know, in the image of `function`; or 0 and
	 * NULL. */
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
	VEC(struct flame_box) boxes; /* parents first, and left to right */
	int top;
	struct area area;
};

struct ui {
	struct engine *engine;
	struct engine_view *view; /* never NULL while keys are handled */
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

	struct page pages[VIEW_COUNT];
	enum view grouping;	   /* of the symbols pane */
	bool shows_calls;	   /* the graph pane has single calls: the slowest, or the latest */
	uint32_t wanted_slow_root; /* a function whose slowest call is to be opened */
	size_t probe_page;
	char *edited_probe;
	size_t choice; /* in the picker */
	uint64_t choices_seen;
	VEC(struct crumb) trail;
	uint64_t stretch; /* the length of time that [ and ] step by */
	struct page processes;
	struct flame flame;
};

/* Only `name`, `init` and `page` must be set. */
struct pane {
	const char *name;
	void (*init)(struct ui *ui);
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
	/* The keys to offer for the selected row, most useful first, ending in ACTION_NONE. */
	const enum action *footer;
};

/* What a page does differently from the pane that it is in. */
struct page_behaviour {
	void (*draw)(struct ui *ui, struct area area);
	void (*update)(struct ui *ui);
	bool (*act)(struct ui *ui, enum action action);
	const char *(*label)(struct ui *ui, enum action action, const char *usual);
	const enum action *footer;
};

extern const struct pane symbols_pane, graph_pane, probes_pane, flame_pane, processes_pane,
	log_pane;
extern const struct pane *const panes[PANE_COUNT];
extern const struct table relatives_table, code_table, processes_table;

struct page *ui_page(struct ui *ui);
/* Both may be NULL. */
const struct tree_node *ui_selected(struct ui *ui);
const struct function *ui_selected_function(struct ui *ui);
/* NULL outside the probes pane. */
const struct probe *ui_selected_probe(struct ui *ui);
const struct status *ui_status(const struct ui *ui, enum source source);
/* The snapshot does not yet show what the last key asked for. */
bool ui_is_updating(const struct ui *ui);
void ui_focus(struct ui *ui, enum pane_id pane);
PRINTF_LIKE(3, 4) void ui_notify(struct ui *ui, bool is_problem, const char *format, ...);
/* Adds a remark to a pane's title. */
PRINTF_LIKE(2, 3) void title_add(text_buffer *title, const char *format, ...);
/* Adds what the samples have been zoomed to. */
void title_add_zoom(const struct ui *ui, text_buffer *title);
/* Why a pane of samples is empty. */
const char *ui_no_samples_text(struct ui *ui);
