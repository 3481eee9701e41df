#include "ui/timeline.h"

#include "base/clock.h"

static const uint64_t lengths[] = { 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600 };

static uint64_t whole_seconds(uint64_t time)
{
	return time - time % SECOND;
}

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
	uint64_t end = whole_seconds(timeline->end + (is_file ? SECOND / 2 : 0));

	ui->stretch = length;
	ui->query.from = whole_seconds(MAX(MIN(from, end - MIN(length, end)), timeline->start));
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
		choose(ui, query->to + SECOND - 1, length);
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

	while (i + 1 < ARRAY_SIZE(lengths) && lengths[i] * SECOND < length)
		i++;
	/* That of a trouble may lie between two. */
	if (is_longer && lengths[i] * SECOND > length)
		choose(ui, query->from, lengths[i] * SECOND);
	else if (is_longer ? i + 1 < ARRAY_SIZE(lengths) && length < length_of(&ui->view->timeline)
			   : i > 0)
		choose(ui, query->from, lengths[is_longer ? i + 1 : i - 1] * SECOND);
}

/* Returns false if there is no trigger, or it lies outside what has been read of the file. */
static bool show_trouble(struct ui *ui)
{
	const struct trigger *trigger = &ui->view->snapshot->trigger;
	const struct timeline *timeline = &ui->view->timeline;
	uint64_t from = MAX(trigger->trouble_from, timeline->start),
		 to = MIN(trigger->trouble_to, timeline->end);

	if (!*trigger->condition || from >= to || !timeline_can_step(ui))
		return false;
	/* The history widens it. After a stall, its edges need not lie on whole seconds. */
	ui->query.from = from;
	ui->query.to = to;
	ui->stretch = whole_seconds(to + SECOND - 1) - whole_seconds(from);
	return true;
}

/* Live and in the present, that is the sliding window. */
static uint64_t start_of_shown(const struct ui *ui)
{
	uint64_t end = whole_seconds(ui->view->timeline.end);

	return ui->query.to ? whole_seconds(ui->query.from)
			    : end - MIN(WINDOW_SECONDS * SECOND, end);
}

static uint64_t length_of_shown(const struct ui *ui)
{
	return ui->query.to ? ui->stretch : WINDOW_SECONDS * SECOND;
}

static uint64_t first_second(const struct ui *ui)
{
	return whole_seconds(ui->view->timeline.start);
}

/* The second before the trouble may have some of it, and is left out where it can be spared. */
static uint64_t end_of_calm(const struct ui *ui)
{
	uint64_t end = whole_seconds(ui->view->snapshot->trigger.trouble_from);

	return end > first_second(ui) + 2 * SECOND ? end - SECOND : end;
}

bool timeline_has_calm(const struct ui *ui)
{
	return *ui->view->snapshot->trigger.condition && end_of_calm(ui) > first_second(ui);
}

static void start_comparing(struct ui *ui)
{
	const struct trigger *trigger = &ui->view->snapshot->trigger;
	struct query *query = &ui->query;
	bool has_no_window = ui->view->feed == FEED_FILE || start_of_shown(ui) <= first_second(ui);

	if (!query->to && has_no_window && !show_trouble(ui))
		choose(ui, NEVER, first_length(&ui->view->timeline));

	uint64_t start = start_of_shown(ui), calm = MIN(end_of_calm(ui), start);
	uint64_t length = length_of_shown(ui);
	if (start <= first_second(ui) && *trigger->condition && !timeline_has_calm(ui)) {
		ui_notify(ui, false,
			  "the trouble began before this file did, so it has no calm time to "
			  "compare");
	} else if (start <= first_second(ui)) {
		ui_notify(ui, false,
			  "there is no time before this to compare it with; ] goes later");
	} else if (*trigger->condition && query->to > trigger->trouble_from &&
		   calm > first_second(ui)) {
		query->compared_from = first_second(ui);
		query->compared_to = calm;
	} else {
		query->compared_from = start - MIN(length, start - first_second(ui));
		query->compared_to = start;
	}
	/* Single calls have no like at another time. */
	if (query->compared_to && !(VIEW_BIT(ui_page(ui)->table->view) & DIFF_VIEWS) &&
	    ui_status(ui, SOURCE_SAMPLING)->state == STATE_RUNNING)
		ui_focus(ui, PANE_SYMBOLS);
}

/* It takes the length of the stretch that is shown. */
static void move_compared(struct ui *ui, bool backwards)
{
	struct query *query = &ui->query;
	uint64_t first = first_second(ui), end = whole_seconds(ui->view->timeline.end);
	uint64_t length = MIN(length_of_shown(ui), end - first);
	uint64_t from = backwards ? query->compared_to - MIN(2 * length, query->compared_to)
				  : MIN(query->compared_from + length, end - length);

	from = MAX(from, first);
	if (from == query->compared_from && from + length == query->compared_to)
		ui_notify(ui, false,
			  backwards ? "there is nothing earlier to compare with"
				    : "there is nothing later to compare with");
	query->compared_from = from;
	query->compared_to = from + length;
}

static void stop_comparing(struct ui *ui)
{
	ui->query.compared_from = ui->query.compared_to = 0;
}

bool timeline_act(struct ui *ui, enum action action)
{
	bool is_step = action == ACTION_EARLIER || action == ACTION_LATER;
	bool is_resizing = action == ACTION_SHORTER || action == ACTION_LONGER;

	if (!is_step && !is_resizing && action != ACTION_COMPARE &&
	    action != ACTION_COMPARED_EARLIER && action != ACTION_COMPARED_LATER)
		return false;
	if (action == ACTION_COMPARE && ui->query.compared_to)
		stop_comparing(ui);
	else if (!timeline_can_step(ui))
		ui_notify(ui, false,
			  ui->view->feed == FEED_FILE
				  ? "this file has no times, or is too short to step through"
				  : "there is no past to go back to yet");
	else if (is_step || (is_resizing && !ui->query.to))
		step(ui, action != ACTION_LATER);
	else if (is_resizing)
		resize(ui, action == ACTION_LONGER);
	else if (!ui->query.compared_to)
		start_comparing(ui);
	else
		move_compared(ui, action == ACTION_COMPARED_EARLIER);
	return true;
}

void timeline_follow(struct ui *ui, bool is_first_view)
{
	struct query *query = &ui->query;
	uint64_t last_reset = ui->view->timeline.since;

	if (query->to && query->to <= last_reset)
		query->from = query->to = 0;
	if (query->compared_to <= last_reset)
		stop_comparing(ui);
	if (is_first_view && ui->view->feed == FEED_FILE)
		show_trouble(ui);
}

bool timeline_go_back(struct ui *ui)
{
	if (ui->query.compared_to)
		stop_comparing(ui);
	else if (ui->query.to)
		ui->query.from = ui->query.to = 0;
	else
		return false;
	return true;
}
