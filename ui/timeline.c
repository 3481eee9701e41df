#include "ui/timeline.h"

#include "base/clock.h"

static const uint64_t lengths[] = { 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600 };

static uint64_t length_of(const struct timeline *timeline)
{
	return timeline->end - timeline->start;
}

bool timeline_can_step(const struct ui *ui)
{
	return length_of(&ui->view->timeline) > SECOND;
}

/* The live window; but a short profile takes several steps, and a long one not too many. */
static uint64_t first_length(const struct timeline *timeline)
{
	enum {
		FEWEST_STEPS = 5,
		MOST_STEPS = 120
	};
	uint64_t seconds = length_of(timeline) / SECOND;
	size_t i = 0;

	while (i + 1 < ARRAY_SIZE(lengths) &&
	       (lengths[i] < WINDOW_SECONDS ? lengths[i + 1] * FEWEST_STEPS <= seconds
					    : lengths[i] * MOST_STEPS < seconds))
		i++;
	return lengths[i] * SECOND;
}

/* Stretches lie on whole seconds, as the history does. */
static void choose(struct ui *ui, uint64_t from, uint64_t length)
{
	const struct timeline *timeline = &ui->view->timeline;
	bool is_file = ui->view->feed == FEED_FILE;
	uint64_t end = (timeline->end + (is_file ? SECOND / 2 : 0)) / SECOND * SECOND;

	ui->stretch = length;
	ui->query.from = MAX(MIN(from, end - MIN(length, end)), timeline->start) / SECOND * SECOND;
	ui->query.to = ui->query.from + length;
	/* The last bit of a file is too short to stand alone. */
	if (is_file && ui->query.to >= end)
		ui->query.to = MAX(ui->query.to, timeline->end);
}

static void step(struct ui *ui, bool backwards)
{
	const struct timeline *timeline = &ui->view->timeline;
	struct query *query = &ui->query;
	bool is_file = ui->view->feed == FEED_FILE;
	uint64_t length = query->to ? ui->stretch : first_length(timeline);

	if (!query->to && backwards)
		choose(ui, is_file ? NEVER : timeline->end - MIN(2 * length, timeline->end),
		       length);
	else if (!query->to && is_file)
		choose(ui, 0, length);
	else if (!query->to)
		ui_notify(ui, false, "this is the present; [ goes back");
	else if (backwards && query->from <= timeline->start)
		ui_notify(ui, false,
			  timeline->start > timeline->since ? "only the last ten minutes are kept"
							    : "this is the start");
	else if (backwards)
		choose(ui, query->from - MIN(length, query->from), length);
	else if (query->to + (is_file ? 1 : SECOND) <= timeline->end)
		choose(ui, query->to, length);
	else if (is_file)
		ui_notify(ui, false, "this is the end; Esc shows all of the time");
	else
		query->from = query->to = 0;
}

static void resize(struct ui *ui, bool is_longer)
{
	const struct query *query = &ui->query;
	uint64_t length = ui->stretch;
	size_t i = 0;

	while (lengths[i] * SECOND < length)
		i++;
	if (is_longer ? i + 1 < ARRAY_SIZE(lengths) && length < length_of(&ui->view->timeline)
		      : i > 0)
		choose(ui, query->from, lengths[is_longer ? i + 1 : i - 1] * SECOND);
}

bool timeline_act(struct ui *ui, enum action action)
{
	bool is_step = action == ACTION_EARLIER || action == ACTION_LATER;

	if (!is_step && action != ACTION_SHORTER && action != ACTION_LONGER)
		return false;
	if (!timeline_can_step(ui))
		ui_notify(ui, false,
			  ui->view->feed == FEED_FILE
				  ? "this has no times, or is too short to step through"
				  : "there is no past to go back to yet");
	else if (is_step || !ui->query.to)
		step(ui, action != ACTION_LATER);
	else
		resize(ui, action == ACTION_LONGER);
	return true;
}

void timeline_draw(const struct ui *ui, struct line line)
{
	const struct timeline *timeline = &ui->view->timeline;
	const struct snapshot *snapshot = ui->view->snapshot;
	char *ending = xasprintf(" %s s  [ ] step  { } length  Esc %s",
				 units_seconds(timeline->end, 0).text,
				 ui->view->feed == FEED_FILE ? "all" : "now");
	float tallest = 0;

	line_print(&line, STYLE_DIM, " %s s ", units_seconds(timeline->start, 0).text);
	for (size_t point = 0; point < TIMELINE_POINTS; point++)
		tallest = MAX(tallest, timeline->peaks[point]);

	size_t width = (size_t)MAX(line.end - line.x - text_columns(ending) - 1, 0);
	for (size_t column = 0; column < width; column++) {
		uint64_t each = length_of(timeline) / width, from = timeline->start + each * column;
		size_t point = column * TIMELINE_POINTS / width;
		float peak = 0;

		do
			peak = MAX(peak, timeline->peaks[point]);
		while (++point < (column + 1) * TIMELINE_POINTS / width);
		line_put(&line,
			 from < snapshot->time && from + each > snapshot->time - snapshot->span
				 ? STYLE_SELECTED
				 : STYLE_HOT,
			 terminal_level(peak, tallest));
	}
	line_put(&line, STYLE_DIM, ending);
	free(ending);
}
