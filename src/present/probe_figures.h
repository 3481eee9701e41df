/* What the rows of the probes' views show, and its wording on screen and in text reports. */
#pragma once

#include "base/units.h"
#include "model/probe_totals.h"
#include "present/histogram.h"

struct call_argument {
	const char *name, *text;
	enum argument_form form;
	uint64_t value;
};

struct call_figures {
	uint64_t time, duration, result;
	uint32_t measures, flags; /* enum probe_measure, enum call_flag */
	uint32_t pid, tid;
	const char *comm;
	const struct call_argument *arguments;
	size_t argument_count;
	const struct call_figures *earlier; /* with the same stack */
};

struct probe_figures {
	struct probe probe;
	struct probe_totals totals;
	double sum_rate;
	const struct call_figures *latest; /* of a stack; may be NULL */
};

/* Each is empty where the probe does not measure that. */
struct figure probe_figure_sum(const struct probe_figures *figures);
struct figure probe_figure_sum_rate(const struct probe_figures *figures);
struct figure probe_figure_average(const struct probe_figures *figures);
struct figure probe_figure_p99(const struct probe_figures *figures);
struct figure probe_figure_max(const struct probe_figures *figures);
/* Such as "+ 12 over 10.0 us, 2 unfinished, returns 0 (9), -1 (1)", or "". The caller frees it. */
NEVER_NULL char *probe_figure_outcomes(const struct probe_figures *figures);
/* Of the argument, the durations and the results, as far as they are measured. */
histogram_vec probe_figure_histograms(const struct probe_figures *figures);

/* Such as `add(n=99, name="x") = 0 in 6.1 us`. The caller frees it. */
NEVER_NULL char *call_figure_text(const struct call_figures *call, const char *function);
/* The lowest and highest value of a bucket. */
void value_bucket_range(uint64_t value, bool is_signed, uint64_t exact_below, uint64_t range[2]);
/* Copies the buckets, negative ones first. */
value_bucket_vec value_buckets_in_order(const value_bucket_vec *buckets, bool is_signed);
