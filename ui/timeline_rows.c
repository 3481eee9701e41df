#include "ui/timeline_rows.h"

enum {
	LEGEND_WIDTH = 25 /* beside the marks */
};

/* The columns that stand for the time. */
struct scale {
	const struct timeline *timeline;
	int left;
	size_t width;
};

static bool has_trigger(const struct ui *ui)
{
	const struct trigger *trigger = &ui->view->snapshot->trigger;
	const struct timeline *timeline = &ui->view->timeline;

	return *trigger->condition && timeline->end > timeline->start &&
	       trigger->time >= timeline->start && trigger->time <= timeline->end;
}

int timeline_rows_height(const struct ui *ui)
{
	return has_trigger(ui) || ui->query.compared_to ? 2 : ui->query.to ? 1 : 0;
}

static bool covers(const struct scale *scale, size_t column, const struct snapshot *snapshot)
{
	uint64_t each = (scale->timeline->end - scale->timeline->start) / scale->width,
		 from = scale->timeline->start + each * column;

	return snapshot && snapshot->is_stretch && from < snapshot->time &&
	       from + each > snapshot->time - snapshot->span;
}

static struct scale draw_bars(const struct ui *ui, struct line line)
{
	const struct timeline *timeline = &ui->view->timeline;
	char *ending = xasprintf(" %s s%*s", units_seconds(timeline->end, 0).text,
				 timeline_rows_height(ui) > 1 ? LEGEND_WIDTH : 0, "");
	float tallest = 0;

	line_print(&line, STYLE_DIM, " %s s ", units_seconds(timeline->start, 0).text);
	for (size_t point = 0; point < TIMELINE_POINTS; point++)
		tallest = MAX(tallest, timeline->peaks[point]);

	struct scale scale = { timeline, line.x,
			       (size_t)MAX(line.end - line.x - text_columns(ending) - 1, 0) };
	for (size_t column = 0; column < scale.width; column++) {
		size_t point = column * TIMELINE_POINTS / scale.width;
		float peak = 0;

		do
			peak = MAX(peak, timeline->peaks[point]);
		while (++point < (column + 1) * TIMELINE_POINTS / scale.width);
		line_put(&line,
			 covers(&scale, column, ui->view->snapshot) ? STYLE_SELECTED : STYLE_HOT,
			 terminal_level(peak, tallest));
	}
	line_put(&line, STYLE_DIM, ending);
	free(ending);
	return scale;
}

/* In letters, so that the two stretches are told apart without colour. */
static void draw_marks(const struct ui *ui, const struct scale *scale, struct line line)
{
	const struct snapshot *snapshot = ui->view->snapshot;
	const struct timeline *timeline = scale->timeline;
	size_t trigger =
		has_trigger(ui) ? MIN((size_t)(units_ratio(snapshot->trigger.time - timeline->start,
							   timeline->end - timeline->start) *
					       (double)scale->width),
				      scale->width - 1)
				: SIZE_MAX;

	line_fill(&line, STYLE_PLAIN, " ", scale->left);
	for (size_t column = 0; column < scale->width; column++) {
		if (column == trigger)
			line_put(&line, STYLE_WARNING, "^");
		else if (snapshot->before && covers(scale, column, snapshot))
			line_put(&line, STYLE_ACCENT, "a");
		else
			line_put(&line, STYLE_PLAIN,
				 covers(scale, column, snapshot->before) ? "b" : " ");
	}
	if (has_trigger(ui))
		line_put(&line, STYLE_DIM, "  ^ trigger");
	if (ui->query.compared_to)
		line_put(&line, STYLE_DIM, "  b BEFORE  a AFTER");
}

void timeline_rows_draw(const struct ui *ui, struct area area)
{
	if (area.height < 1)
		return;

	struct scale scale = draw_bars(ui, line_in(area, 0));
	if (area.height > 1)
		draw_marks(ui, &scale, line_in(area, 1));
}
