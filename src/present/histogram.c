#include "present/histogram.h"

#include "present/summary.h"

struct histogram histogram_of_timing(char *title, const struct timing *timing)
{
	struct histogram histogram = { .mark = summary_count_mark(timing->flags) };
	timing_bar_vec bars = timing_bars(timing);

	histogram.title = title;
	vec_foreach(bar, &bars) {
		struct histogram_bar row = { "", units_duration(bar->limit),
					     timing_marker(bar->limit), bar->calls };

		snprintf(row.label, sizeof(row.label), "%7s - %7s", units_duration(bar->above).text,
			 row.highest.text);
		vec_push(&histogram.bars, row);
	}
	vec_free(&bars);
	return histogram;
}

void histogram_fit(struct histogram *histogram, size_t rows)
{
	/* Empty bars go first. Their labels show the gaps that they leave. */
	for (size_t i = 0; i < histogram->bars.count && histogram->bars.count > rows;)
		if (histogram->bars.items[i].calls)
			i++;
		else
			vec_erase(&histogram->bars, i, 1);

	size_t merged = histogram->bars.count - MIN(MAX(rows, 1), histogram->bars.count);

	if (!merged)
		return;

	struct histogram_bar *kept = &histogram->bars.items[merged];
	snprintf(kept->label, sizeof(kept->label), "up to %s", kept->highest.text);
	kept->marker = histogram->bars.items[0].marker;
	for (size_t i = 0; i < merged; i++)
		kept->calls += histogram->bars.items[i].calls;
	vec_erase(&histogram->bars, 0, merged);
}

int histogram_label_width(const struct histogram *histogram)
{
	size_t width = 0;

	vec_foreach(bar, &histogram->bars)
		width = MAX(width, strlen(bar->label));
	return (int)width;
}

int histogram_bar_length(const struct histogram *histogram, const struct histogram_bar *bar,
			 int width)
{
	uint64_t tallest = 1;

	vec_foreach(other, &histogram->bars)
		tallest = MAX(tallest, other->calls);

	double length = (double)bar->calls / (double)tallest * width;
	return (int)length + (length > (int)length);
}

void histogram_free(struct histogram *histogram)
{
	vec_free(&histogram->bars);
	free(histogram->title);
}
