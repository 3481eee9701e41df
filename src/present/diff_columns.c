#include "present/diff_columns.h"

#include "present/probe_figures.h"
#include "present/summary.h"
#include "present/weight.h"

#include <math.h>

enum {
	FIGURE_WIDTH = 10,
	SHARE_WIDTH = 6,
	CHANGE_MARKS = sizeof("(+)") - 1,
};

/* How a number is written. */
struct form {
	enum weight_unit unit;
	bool is_share, is_rate;
};

static struct form form_of(const struct snapshot *snapshot, enum view view, enum row_figure figure)
{
	bool is_rate = figure != ROW_AVERAGE && change_has_rates(snapshot, view);

	if (VIEW_BIT(view) & SAMPLE_VIEWS)
		return (struct form){ snapshot_is_of_cpu_time(snapshot) ? UNIT_NS : snapshot->unit,
				      change_has_only_shares(snapshot, view), is_rate };
	return (struct form){ figure == ROW_CALLS ? UNIT_HITS : UNIT_NS, .is_rate = is_rate };
}

static struct figure write_amount(struct form form, double amount)
{
	struct figure figure = { "<0.1%" };

	if (form.is_share && (amount >= 0.0005 || amount <= 0))
		snprintf(figure.text, sizeof(figure.text), "%.1f%%", 100 * amount);
	if (form.is_share)
		return figure;
	if (amount <= 0)
		return (struct figure){ "0" };

	struct figure plain = form.is_rate && form.unit != UNIT_NS && form.unit != UNIT_BYTES
				      ? units_rate(amount)
				      : weight_amount(form.unit, scale_count(1, amount));
	snprintf(figure.text, sizeof(figure.text), "%.28s%s", plain.text, form.is_rate ? "/s" : "");
	return figure;
}

static struct figure write_cell(struct form form, struct change change, enum diff_cell cell)
{
	double size = change_size(change);
	struct figure figure;

	if (cell != CELL_CHANGE)
		return write_amount(form, cell == CELL_BEFORE ? change.before : change.after);
	if (fabs(size) <= (form.is_share ? 0.0005 : 1e-9 * change.after))
		return write_amount(form, 0);
	snprintf(figure.text, sizeof(figure.text), change.is_noise ? "(%c%.28s)" : "%c%.28s",
		 size > 0 ? '+' : '-', write_amount(form, fabs(size)).text);
	return figure;
}

struct figure diff_figure(const struct snapshot *snapshot, enum view view, enum row_figure figure,
			  struct change change, enum diff_cell cell)
{
	return write_cell(form_of(snapshot, view, figure), change, cell);
}

char *diff_phrase(const struct snapshot *snapshot, enum view view, enum row_figure figure,
		  struct change change)
{
	bool is_noise = change.is_noise;

	change.is_noise = false;
	return xasprintf("was %s, now %s: %s%s",
			 diff_figure(snapshot, view, figure, change, CELL_BEFORE).text,
			 diff_figure(snapshot, view, figure, change, CELL_AFTER).text,
			 diff_figure(snapshot, view, figure, change, CELL_CHANGE).text,
			 is_noise ? ", within noise" : "");
}

struct figure diff_column_figure(const struct diff_column *column, const struct snapshot *snapshot,
				 enum view view, const struct tree_node *node)
{
	const struct tree_node *side = column->cell == CELL_BEFORE ? node->old : node;
	bool is_missing = column->cell == CELL_BEFORE && !node->old;
	uint32_t flags = (column->cell != CELL_BEFORE ? node->flags : 0) |
			 (column->cell != CELL_AFTER && node->old ? node->old->flags : 0);
	bool has_old_average = row_timing(view, node->old)->calls,
	     has_average = row_timing(view, node)->calls;

	/* A frame of a probe's stack. */
	if (VIEW_BIT(view) & PROBE_TOTAL_VIEWS && !node->probe)
		return (struct figure){ "" };
	if (column->is_sum)
		return is_missing ? (struct figure){ "0" } : probe_figure_sum(side->probe);
	if (column->is_share)
		return write_cell((struct form){ .is_share = true },
				  change_of_share(snapshot,
						  row_figure(view, node->old, column->figure),
						  row_figure(view, node, column->figure)),
				  column->cell);
	if (column->figure == ROW_AVERAGE && column->cell != CELL_CHANGE)
		return summary_durations(row_timing(view, side), "-").average;
	if (column->figure == ROW_AVERAGE && !(has_old_average && has_average))
		return (struct figure){ "-" };
	return units_marked(
		column->cell == CELL_CHANGE ? summary_count_mark(flags & COUNT_ESTIMATED)
					    : summary_count_mark(flags),
		diff_figure(snapshot, view, column->figure,
			    change_of_row(snapshot, view, node, column->figure), column->cell));
}

/* Before and after, and with a third title the change. */
static struct diff_column *add_columns(struct diff_column *next, const char *const titles[3],
				       struct diff_column column)
{
	for (column.cell = CELL_BEFORE; column.cell <= CELL_CHANGE; column.cell++) {
		if (!(column.title = titles[column.cell]))
			continue;
		*next = column;
		next++->width =
			MAX(column.width + (column.cell == CELL_CHANGE ? CHANGE_MARKS - 1 : 0),
			    (int)strlen(column.title));
	}
	return next;
}

#define TITLES(...) ((const char *const[3]){ __VA_ARGS__ })

static void add_sample_columns(struct diff_column *next, const struct snapshot *snapshot,
			       enum view view)
{
	struct diff_column main = { .figure = change_main_figure(snapshot, view) };
	bool has_amounts = !change_has_only_shares(snapshot, view);

	main.width = has_amounts ? FIGURE_WIDTH : SHARE_WIDTH;
	next = add_columns(next, TITLES("BEFORE", "AFTER", "CHANGE"), main);
	if (has_amounts)
		next = add_columns(
			next, TITLES("OLD %", "NEW %", "CHANGE %"),
			(struct diff_column){
				.width = SHARE_WIDTH, 110, .figure = main.figure, true });
	if (main.figure == ROW_SELF)
		add_columns(next, TITLES([CELL_CHANGE] = "OF TOTAL"),
			    (struct diff_column){ .width = main.width, 140, .figure = ROW_TOTAL });
}

struct diff_columns diff_columns_of(const struct snapshot *snapshot, enum view view)
{
	enum row_figure main = change_main_figure(snapshot, view);
	bool is_of_probes = VIEW_BIT(view) & PROBE_TOTAL_VIEWS;
	struct diff_columns columns = { 0 };
	struct diff_column *next = columns.items;

	if (VIEW_BIT(view) & SAMPLE_VIEWS) {
		add_sample_columns(next, snapshot, view);
		return columns;
	}
	next = add_columns(next,
			   main == ROW_CALLS   ? TITLES("OLD CALLS", "NEW CALLS", "CHANGE")
			   : main == ROW_TOTAL ? TITLES("OLD TIME", "NEW TIME", "CHANGE")
					       : TITLES("OLD AVG", "NEW AVG", "CHANGE"),
			   (struct diff_column){ .width = FIGURE_WIDTH, .figure = main });
	if (main == ROW_TOTAL || (is_of_probes && snapshot->probe_measures & MEASURE_TIME))
		next = add_columns(next, TITLES("OLD AVG", "NEW AVG"),
				   (struct diff_column){ .width = 8, 80, .figure = ROW_AVERAGE });
	if (view == VIEW_GRAPH)
		add_columns(next, TITLES("OLD CALLS", "NEW CALLS"),
			    (struct diff_column){ .width = FIGURE_WIDTH,
						  main == ROW_TOTAL ? 110 : 80,
						  .figure = ROW_CALLS });
	if (is_of_probes && snapshot->probe_measures & MEASURE_SUM)
		add_columns(next, TITLES("OLD SUM", "NEW SUM"),
			    (struct diff_column){ .width = 14, 120, .is_sum = true });
	return columns;
}
