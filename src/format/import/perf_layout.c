#include "format/import/perf_layout.h"

#include "format/import/perf_line.h"

/* A tab, and sixteen digits. */
enum {
	CHAIN_ADDRESS_END = 24
};

static bool is_heading(const char *line, size_t address_end)
{
	char *copy = xstrdup(line);
	struct perf_heading heading = perf_line_heading(copy);
	/* A name like dd, a thread's id or the address of the data before the frame. */
	bool result =
		heading.is_sure ||
		(heading.has_wide_frame &&
		 heading.frame.name > copy + address_end + strspn(line + address_end, " ") + 1);

	free(copy);
	return result;
}

static bool is_bare_frame(const char *line)
{
	size_t end = strspn(line, "0123456789abcdef");

	return end && line[end] == ' ' && !is_heading(line, end) && !perf_line_is_trailer(line);
}

bool perf_layout_is_frame(const struct perf_layout *layout, const char *line)
{
	size_t end = perf_line_address_end(line);

	if (layout->lacks_indentation)
		return is_bare_frame(line);
	if (layout->address_end || !end)
		return end && end == layout->address_end;
	return (line[end] || !layout->has_names) && !is_heading(line, end);
}

/* It neither starts a sample nor is a frame. */
static bool is_aside(const char *line)
{
	return perf_line_is_trailer(line) || perf_line_is_source(line) ||
	       perf_line_continues_record(line) || strstr(line, "PERF_RECORD_");
}

static void survey_frames(struct perf_layout *layout, const struct lines *lines)
{
	bool agree = true, has_chains = false;

	vec_foreach(line, &lines->ahead)
		has_chains |= lines->has_tabs && perf_line_address_end(*line) == CHAIN_ADDRESS_END;
	vec_foreach(line, &lines->ahead) {
		size_t end = perf_line_address_end(*line);

		if (!end || is_heading(*line, end))
			continue;
		layout->has_names |= (*line)[end] != '\0';
		if (end < CHAIN_ADDRESS_END) {
			/* It may be a heading's column, unless it is indented like a frame. */
			agree &= strspn(*line, " ") < CHAIN_ADDRESS_END - 16 || end == 16 ||
				 !(*line)[end] || perf_line_is_trailer(*line);
			continue;
		}
		/* The address of the data, after the blank column of -F +flags. */
		if (end >= CHAIN_ADDRESS_END + 16 && has_chains)
			continue;
		agree &= !layout->address_end || layout->address_end == end;
		layout->address_end = end;
	}
	layout->address_end = agree ? layout->address_end : 0;
}

static void survey_headings(struct perf_layout *layout, const struct lines *lines)
{
	size_t timed = 0, untimed = 0, framed = 0, bare = 0;
	uint64_t last = 0;
	bool starts_at_zero = false;

	vec_foreach(line, &lines->ahead) {
		char *copy = xstrdup(*line);
		struct perf_heading heading = perf_line_heading(copy);

		if (heading.is_sure && !heading.record && **line != '#' &&
		    !perf_layout_is_frame(layout, *line) && !is_aside(*line))
			layout->has_sure_headings |=
				heading.has_time || heading.pid || heading.has_period;
		untimed += heading.is_sure && !heading.has_time && !heading.record &&
			   !is_aside(*line) && **line != '#';
		bare += is_bare_frame(*line);
		if ((heading.is_sure && heading.has_frame && *heading.frame.name) ||
		    perf_layout_is_frame(layout, *line))
			framed++;
		if (heading.has_time) {
			starts_at_zero |= !timed++ && !heading.time;
			layout->has_time_steps |=
				starts_at_zero && !heading.record && heading.time < last;
			last = heading.record ? last : heading.time;
		}
		free(copy);
	}
	layout->has_times = timed > untimed;
	layout->lacks_indentation = layout->has_sure_headings && bare > framed;
}

static void survey_titles(struct perf_layout *layout, const struct lines *lines)
{
	size_t last = 0;

	for (size_t i = 0; i < lines->ahead.count; i++) {
		const char *line = lines->ahead.items[i];
		char *copy = xstrdup(line);
		struct perf_heading heading = perf_line_heading(copy);
		bool is_frame = perf_layout_is_frame(layout, line),
		     has_frame = heading.has_wide_frame && *heading.frame.name;

		free(copy);
		if (is_frame || has_frame) {
			layout->titles = is_frame ? last : i;
			return;
		}
		last = *line ? i : last;
	}
}

static void survey_gaps(struct perf_layout *layout, const struct lines *lines)
{
	size_t gap = 0, least = SIZE_MAX, most = 0, frames = 0;
	bool has_others = false;

	vec_foreach(line, &lines->ahead) {
		if (!**line) {
			gap++;
			continue;
		}

		bool is_frame = perf_layout_is_frame(layout, *line);
		if (frames) {
			least = MIN(least, gap);
			most = MAX(most, gap);
		}
		has_others |= frames && !is_frame && !is_aside(*line);
		frames += is_frame;
		gap = 0;
	}
	layout->spacing = least == 1 && most != 1;
	layout->is_flat = !layout->has_sure_headings && !has_others && most <= 1 &&
			  (least >= most) && layout->address_end != CHAIN_ADDRESS_END;
}

struct perf_layout perf_layout_survey(const struct lines *lines)
{
	struct perf_layout layout = { 0 };

	survey_frames(&layout, lines);
	survey_headings(&layout, lines);
	survey_titles(&layout, lines);
	survey_gaps(&layout, lines);
	return layout;
}
