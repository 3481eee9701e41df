#include "present/probe_figures.h"

#include "base/clock.h"
#include "present/summary.h"

#include <inttypes.h>

enum {
	RESULTS_IN_A_LINE = 3
};

static struct figure signed_count(uint64_t value, bool is_signed)
{
	bool is_negative = is_signed && (int64_t)value < 0;

	return units_marked(is_negative ? "-" : "", units_count(is_negative ? -value : value));
}

static const char *mark_of(const struct probe_figures *figures)
{
	return summary_estimate_mark(figures->totals.flags | figures->probe.flags);
}

static const char *mark_of_sum(const struct probe_figures *figures)
{
	return figures->probe.flags & COUNT_WRAPPED ? "?" : mark_of(figures);
}

static struct figure real_figure(double scaled)
{
	struct figure figure;

	snprintf(figure.text, sizeof(figure.text), "%.3f", scaled / REAL_SUM_SCALE);
	return figure;
}

struct figure probe_figure_sum(const struct probe_figures *figures)
{
	uint32_t measures = figures->probe.measures;

	if (measures & MEASURE_REAL_SUM)
		return units_marked(mark_of_sum(figures),
				    real_figure((double)(int64_t)figures->totals.sum));
	if (!(measures & MEASURE_SUM))
		return (struct figure){ "" };
	return units_marked(mark_of_sum(figures),
			    signed_count(figures->totals.sum, measures & MEASURE_SUM_IS_SIGNED));
}

struct figure probe_figure_sum_rate(const struct probe_figures *figures)
{
	bool is_negative = figures->sum_rate < 0;

	if (figures->probe.measures & MEASURE_REAL_SUM)
		return units_marked(mark_of_sum(figures), real_figure(figures->sum_rate));
	if (!(figures->probe.measures & MEASURE_SUM))
		return (struct figure){ "" };
	return units_marked(
		mark_of_sum(figures),
		units_marked(is_negative ? "-" : "",
			     units_rate(is_negative ? -figures->sum_rate : figures->sum_rate)));
}

void value_bucket_range(uint64_t value, bool is_signed, uint64_t exact_below, uint64_t range[2])
{
	bool is_negative = is_signed && (int64_t)value < 0;
	uint64_t magnitude = is_negative ? -value : value;
	uint64_t spread = magnitude < MAX(exact_below, 1) || (is_negative && magnitude >> 63)
				  ? 0
				  : magnitude - 1;

	range[0] = is_negative ? value - spread : value;
	range[1] = is_negative ? value : value + spread;
}

bucket_vec value_buckets_in_order(const bucket_vec *buckets, bool is_signed)
{
	size_t positive =
		is_signed ? vec_count_up_to(buckets, value, (uint64_t)INT64_MAX) : buckets->count;
	bucket_vec ordered = { 0 };

	for (size_t i = 0; i < buckets->count; i++)
		vec_push(&ordered, buckets->items[(positive + i) % buckets->count]);
	return ordered;
}

/* Large powers of two are easier to read as such. */
static struct histogram_bar bar_of(const struct bucket *bucket, bool is_signed,
				   uint64_t exact_below)
{
	struct histogram_bar bar = { .marker = "", .calls = bucket->calls };
	bool is_negative = is_signed && (int64_t)bucket->value < 0;
	uint64_t range[2];

	value_bucket_range(bucket->value, is_signed, exact_below, range);

	struct figure lowest = signed_count(range[0], is_signed);
	bar.highest = signed_count(range[1], is_signed);
	if (range[1] - range[0] >= UINT32_MAX) {
		uint64_t bit = (uint64_t)__builtin_ctzll(bucket->value);

		lowest = units_marked(is_negative ? "-2^" : "2^", units_plain(bit + is_negative));
		bar.highest =
			units_marked(is_negative ? "-2^" : "2^", units_plain(bit + !is_negative));
	}
	if (range[0] == range[1])
		text_copy(bar.label, lowest.text);
	else
		snprintf(bar.label, sizeof(bar.label), "%s to %s", lowest.text, bar.highest.text);
	return bar;
}

static int by_calls(const void *left, const void *right)
{
	const struct bucket *a = left, *b = right;

	return a->calls != b->calls ? COMPARE(b->calls, a->calls) : COMPARE(a->value, b->value);
}

static void append_results(text_buffer *text, const struct probe_figures *figures, bool is_in_words)
{
	bool is_signed = figures->probe.measures & MEASURE_RESULT_IS_SIGNED;
	bucket_vec results = value_buckets_in_order(&figures->totals.results, is_signed);

	vec_sort(&results, by_calls);
	for (size_t i = 0; i < MIN(results.count, RESULTS_IN_A_LINE); i++) {
		text_append_item(text, "%s%s", i ? "" : "returns ",
				 bar_of(&results.items[i], is_signed, EXACT_RESULTS_BELOW).label);
		if (results.count > 1)
			text_append(text, " (%s%s%s%s)", mark_of(figures),
				    units_count(results.items[i].calls).text,
				    is_in_words ? " call" : "",
				    is_in_words ? units_plural(results.items[i].calls) : "");
	}
	if (results.count > RESULTS_IN_A_LINE)
		text_append(text, " and more");
	vec_free(&results);
}

/* None under a budget, where the end of each slice cuts calls short. */
static uint64_t notable_unfinished(const struct probe_figures *figures)
{
	return figures->probe.measures & MEASURE_TIME && !(figures->totals.flags & COUNT_ESTIMATED)
		       ? probe_totals_unfinished(&figures->totals)
		       : 0;
}

char *probe_figure_outcomes(const struct probe_figures *figures)
{
	uint64_t unfinished = notable_unfinished(figures);
	uint64_t counts[MARKER_COUNT], over = 10 * MICROSECOND;
	text_buffer text = { 0 };

	timing_count_markers(&figures->totals.timing, counts);
	for (size_t i = 0; i < MARKER_COUNT; i++, over *= 10)
		if (counts[i])
			text_append_item(&text, "%c %s%s over %s", TIMING_MARKERS[i],
					 mark_of(figures), units_count(counts[i]).text,
					 units_duration(over).text);
	if (unfinished)
		text_append_item(&text, "%s unfinished", units_count(unfinished).text);
	append_results(&text, figures, false);
	return text_finish(&text);
}

char *probe_figure_sentences(const struct probe_figures *figures)
{
	static const char *const limits[MARKER_COUNT] = { "10 us", "100 us", "1 ms",
							  "10 ms", "100 ms", "1 s" };
	const struct timing *timing = &figures->totals.timing;
	uint64_t unfinished = notable_unfinished(figures), over = 10 * MICROSECOND;
	text_buffer text = { 0 }, results = { 0 };

	for (size_t i = 0; i < MARKER_COUNT && *summary_calls_over(timing, over).text;
	     i++, over *= 10)
		text_append_item(&text, "%s%s over %s",
				 i ? "" : "Slow calls: ", summary_calls_over(timing, over).text,
				 limits[i]);
	text_append(&text, "%s", text.count ? ". " : "");
	if (unfinished)
		text_append(&text, "%s %s not finished. ", units_count(unfinished).text,
			    unfinished == 1 ? "call has" : "calls have");
	append_results(&results, figures, true);
	if (results.count)
		text_append(&text, "It %s. ", results.items);
	vec_free(&results);
	return text_finish(&text);
}

const char *probe_figure_why_no_calls(const struct snapshot *snapshot)
{
	return snapshot->has_probe_with_calls
		       ? "No call has been seen."
		       : "A plain probe only counts. To list its calls with their arguments, add a "
			 "clause to it, as in 'FUNCTION time'.";
}

static struct histogram histogram_of_values(char *title, const bucket_vec *buckets, bool is_signed,
					    uint64_t exact_below)
{
	bucket_vec ordered = value_buckets_in_order(buckets, is_signed);
	struct histogram histogram = { 0 };

	histogram.title = title;
	vec_foreach(bucket, &ordered)
		vec_push(&histogram.bars, bar_of(bucket, is_signed, exact_below));
	vec_free(&ordered);
	return histogram;
}

histogram_vec probe_figure_histograms(const struct probe_figures *figures)
{
	const struct probe_totals *totals = &figures->totals;
	const char *gaps = totals->flags & COUNT_UNBUCKETED ? " (some found no room)" : "";
	uint32_t measures = figures->probe.measures;
	histogram_vec histograms = { 0 };

	if (totals->values.count)
		vec_push(&histograms,
			 histogram_of_values(
				 xasprintf("Values of %s%s", figures->probe.hist_name, gaps),
				 &totals->values, measures & MEASURE_HIST_IS_SIGNED, 0));
	if (totals->timing.buckets.count)
		vec_push(&histograms,
			 histogram_of_timing(xasprintf("Durations%s", gaps), &totals->timing));
	if (totals->results.count)
		vec_push(&histograms,
			 histogram_of_values(xasprintf("Results%s", gaps), &totals->results,
					     measures & MEASURE_RESULT_IS_SIGNED,
					     EXACT_RESULTS_BELOW));
	vec_foreach(histogram, &histograms)
		histogram->mark = mark_of(figures);
	return histograms;
}

double call_argument_real(const struct call_argument *argument)
{
	union {
		uint64_t bits;
		double wide;
		float narrow;
	} value = { argument->value };

	return argument->form == ARGUMENT_FLOAT ? value.narrow : value.wide;
}

static void append_value(text_buffer *text, const struct call_argument *argument)
{
	switch (argument->form) {
	case ARGUMENT_SIGNED:
		text_append(text, "%" PRId64, (int64_t)argument->value);
		break;
	case ARGUMENT_UNSIGNED:
		text_append(text, "%" PRIu64, argument->value);
		break;
	case ARGUMENT_ADDRESS:
		text_append(text, "%#" PRIx64, argument->value);
		break;
	case ARGUMENT_TEXT:
	case ARGUMENT_CUT_TEXT:
		text_append(text, "\"%s\"%s", argument->text,
			    argument->form == ARGUMENT_TEXT ? "" : "...");
		break;
	case ARGUMENT_DOUBLE:
	case ARGUMENT_FLOAT:
		text_append(
			text, "%s",
			units_real(call_argument_real(argument), argument->form == ARGUMENT_FLOAT)
				.text);
		break;
	default:
		text_append(text, "?");
	}
}

int function_name_length(const char *function)
{
	const char *end = strrchr(function, ')');
	int depth = 0;

	for (const char *at = end && !strpbrk(end, ".:") ? end : function; at > function; at--)
		if (!(depth += (*at == ')') - (*at == '(')))
			return (int)(at - function);
	return (int)strlen(function);
}

char *call_figure_signature(const struct call_figures *call, const char *function)
{
	text_buffer text = { 0 };

	text_append(&text, "%.*s(", function_name_length(function), function);
	for (size_t i = 0; i < call->argument_count; i++) {
		text_append(&text, "%s%s=", i ? ", " : "", call->arguments[i].name);
		append_value(&text, &call->arguments[i]);
	}
	text_append(&text, ")");
	if (call->flags & CALL_RETURNED && call->measures & MEASURE_RESULT) {
		bool is_small = call->result + UINT32_MAX <= 2 * (uint64_t)UINT32_MAX;
		enum argument_form form = call->measures & MEASURE_RESULT_IS_SIGNED
						  ? ARGUMENT_SIGNED
						  : ARGUMENT_UNSIGNED;

		text_append(&text, " = ");
		append_value(&text,
			     &(struct call_argument){ "", "", is_small ? form : ARGUMENT_ADDRESS,
						      call->result });
	}
	return text_finish(&text);
}

char *call_figure_text(const struct call_figures *call, const char *function)
{
	char *signature = call_figure_signature(call, function);
	text_buffer text = { 0 };

	text_append(&text, "%s", signature);
	free(signature);
	if (call->flags & CALL_FINISHED)
		text_append(&text, " in %s", units_duration(call->duration).text);
	else if (call->measures & MEASURE_TIME)
		text_append(&text, " unfinished");
	return text_finish(&text);
}
