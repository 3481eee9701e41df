/* The rows of the probes' views, as the screen and the text reports word them. */
#pragma once

#include "base/units.h"
#include "model/snapshot.h"
#include "present/histogram.h"

/* Each is empty where the probe does not measure that. */
struct figure probe_figure_sum(const struct probe_figures *figures);
struct figure probe_figure_sum_rate(const struct probe_figures *figures);
/* Such as "+ 12 over 10.0 us, 2 unfinished, returns 0 (9), -1 (1)", or "". The caller frees it. */
NEVER_NULL char *probe_figure_outcomes(const struct probe_figures *figures);
/* Of the argument, the durations and the results, as far as they are measured. */
histogram_vec probe_figure_histograms(const struct probe_figures *figures);

/* Such as `add(n=99, name="x") = 0 in 6.1 us`. The caller frees it. */
NEVER_NULL char *call_figure_text(const struct call_figures *call, const char *function);
/* The same, without its time. */
NEVER_NULL char *call_figure_signature(const struct call_figures *call, const char *function);
/* Of one whose form is ARGUMENT_DOUBLE or ARGUMENT_FLOAT. */
double call_argument_real(const struct call_argument *argument);
/* Without its list of types, if it ends in one. */
int function_name_length(const char *function);
/* The lowest and highest value of a bucket. */
void value_bucket_range(uint64_t value, bool is_signed, uint64_t exact_below, uint64_t range[2]);
/* Copies the buckets, negative ones first. */
bucket_vec value_buckets_in_order(const bucket_vec *buckets, bool is_signed);
/* The outcomes for the screen. Each sentence ends in a space. The caller frees it. */
NEVER_NULL char *probe_figure_sentences(const struct probe_figures *figures);
/* Why VIEW_PROBED_CALLS is empty. */
const char *probe_figure_why_no_calls(const struct snapshot *snapshot);
