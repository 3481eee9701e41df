#include "ui/histogram.h"

#include "base/units.h"

int histogram_draw(struct histogram *histogram, const char *remark, struct area area, int rows)
{
	if (rows < 2)
		return 0;
	histogram_fit(histogram, (size_t)rows - 1);
	rows = (int)histogram->bars.count + 1;
	area = (struct area){ area.top + area.height - rows, rows, area.width };

	struct line line = line_in(area, 0);
	line_print(&line, STYLE_STRONG, " %s  ", histogram->title);
	line_put(&line, STYLE_DIM, remark);
	vec_foreach(bar, &histogram->bars) {
		line = line_in(area, (int)(bar - histogram->bars.items) + 1);
		line_print(&line, STYLE_WARNING, " %1s", bar->marker);
		line_print(&line, STYLE_PLAIN, " %*s %10s  ", histogram_label_width(histogram),
			   bar->label, units_marked(histogram->mark, units_count(bar->calls)).text);
		line_fill(&line, STYLE_HOT, terminal_glyphs()->bar,
			  line.x + histogram_bar_length(histogram, bar, line.end - line.x - 1));
	}
	return rows;
}
