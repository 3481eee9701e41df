/* Field names and types here are a promise to scripts: add to them, never change them. */
#include "format/export/report_changes.h"

#include "format/export/probe_fields.h"
#include "present/diff_columns.h"

bool report_text_changes(const struct report *report, const struct tree_node *node)
{
	const struct snapshot *snapshot = report->snapshot;

	if (!snapshot->before)
		return false;

	struct diff_columns columns = diff_columns_of(snapshot, report->view->view);
	for (const struct diff_column *column = columns.items; column->title; column++)
		fprintf(report->out, " %*s", column->width,
			node ? diff_column_figure(column, snapshot, report->view->view, node).text
			     : column->title);
	return true;
}

/* As `old_NAME_rate`, `NAME_rate` and `NAME_rate_change`. */
static void put_rates(json_object *row, const struct report *report, const char *name,
		      struct change change)
{
	char key[32];

	if (!change_has_rates(report->snapshot, report->view->view))
		return;
	snprintf(key, sizeof(key), "old_%s_rate", name);
	put_fraction(row, key, change.before);
	put_fraction(row, key + strlen("old_"), change.after);
	snprintf(key, sizeof(key), "%s_rate_change", name);
	put_fraction(row, key, change_size(change));
}

static void put_sample_changes(json_object *row, const struct report *report,
			       const struct tree_node *node, const struct tree_node *old)
{
	const struct snapshot *snapshot = report->snapshot;
	struct change self = change_of_row(snapshot, report->view->view, node, ROW_SELF),
		      total = change_of_row(snapshot, report->view->view, node, ROW_TOTAL);

	put_number(row, "old_self", snapshot_count(snapshot->before, old->self));
	put_number(row, "old_total", snapshot_count(snapshot->before, old->total));
	put_fraction(row, "self_change",
		     change_size(change_of_share(snapshot, old->self, node->self)));
	put_fraction(row, "total_change",
		     change_size(change_of_share(snapshot, old->total, node->total)));
	put_flag(row, "self_is_noise", self.is_noise);
	put_flag(row, "total_is_noise", total.is_noise);
	put_rates(row, report, "self", self);
	put_rates(row, report, "total", total);
}

void put_changes(json_object *row, const struct report *report, const struct tree_node *node)
{
	const struct tree_node *old = node->old ?: &(const struct tree_node){ 0 };
	enum view view = report->view->view;
	const struct timing *timing = row_timing(view, node->old);

	if (!report->snapshot->before)
		return;
	if (VIEW_BIT(view) & SAMPLE_VIEWS) {
		put_sample_changes(row, report, node, old);
		return;
	}
	put_number(row, "old_calls", old->calls);
	put_flag(row, "old_estimated", old->flags & COUNT_ESTIMATED);
	put_flag(row, "old_partial", old->flags & COUNT_PARTIAL);
	put_rates(row, report, "calls", change_of_row(report->snapshot, view, node, ROW_CALLS));
	if (view == VIEW_GRAPH) {
		put_number(row, "old_self_ns", old->self);
		put_rates(row, report, "total",
			  change_of_row(report->snapshot, view, node, ROW_TOTAL));
	} else if (view != VIEW_FUNCTIONS) {
		put_probe_sum(row, "old_sum", &node->probe->probe,
			      old->probe ? old->probe->totals.sum : 0);
	}
	if (view != VIEW_GRAPH && !timing->calls)
		return;
	put_number(row, "old_total_ns", timing->total);
	put_number(row, "old_avg_ns", timing_average(timing));
	put_number(row, "old_p99_ns", timing_percentile(timing, 99));
	put_number(row, "old_max_ns", timing->max);
}

void put_diff_meta(json_object *meta, const struct report *report)
{
	const struct snapshot *snapshot = report->snapshot, *before = snapshot->before;

	if (!before)
		return;
	put_number(meta, "old_samples", snapshot_count(before, before->samples));
	put_number(meta, "old_duration_ns", before->span);
	if (report->view->source == SOURCE_SAMPLING &&
	    change_has_rates(snapshot, report->view->view))
		put_text(meta, "rate_unit",
			 snapshot_is_of_cpu_time(snapshot)	 ? "ns"
			 : report_unit(report) == REPORT_SAMPLES ? "events"
								 : report_unit_name(report));
}

#define CALL_COLUMNS                                                                               \
	"old_calls old_estimated old_partial old_calls_rate calls_rate calls_rate_change "
#define TIME_COLUMNS "old_total_ns old_avg_ns old_p99_ns old_max_ns "
#define TOTAL_RATE_COLUMNS "old_total_rate total_rate total_rate_change"

const char *report_change_columns(const struct report *report, bool first)
{
	enum view view = report->view->view;

	if (!report->snapshot->before)
		return "";
	if (VIEW_BIT(view) & SAMPLE_VIEWS)
		return first ? "old_self old_total self_change total_change"
			     : "self_is_noise total_is_noise old_self_rate self_rate "
			       "self_rate_change " TOTAL_RATE_COLUMNS;
	return first		    ? ""
	       : view == VIEW_GRAPH ? CALL_COLUMNS TIME_COLUMNS "old_self_ns " TOTAL_RATE_COLUMNS
	       : view == VIEW_FUNCTIONS ? CALL_COLUMNS
					: CALL_COLUMNS TIME_COLUMNS "old_sum";
}
