#include "model/probe_totals.h"

static void add_buckets(bucket_vec *buckets, struct numbers pairs)
{
	for (size_t i = 0; i + 1 < pairs.count; i += 2)
		buckets_add(buckets, pairs.items[i], pairs.items[i + 1]);
}

void probe_totals_add(struct probe_totals *totals, const struct probe_hits *more)
{
	totals->calls += more->calls;
	totals->sum += more->sum;
	totals->flags |= more->flags;
	timing_add(&totals->timing, &(struct path_timing){ .calls = more->finished,
							   .total = more->total_time,
							   .max = more->longest_time,
							   .overhead = more->overhead,
							   .longest_rough = more->longest_rough,
							   .histogram = more->durations });
	add_buckets(&totals->values, more->values);
	add_buckets(&totals->results, more->results);
}

struct probe_hits probe_totals_as_event(const struct probe_totals *totals, uint32_t probe,
					uint32_t stack)
{
	return (struct probe_hits){
		.probe = probe,
		.stack = stack,
		.calls = totals->calls,
		.flags = totals->flags,
		.sum = totals->sum,
		.finished = totals->timing.calls,
		.total_time = totals->timing.total,
		.longest_time = totals->timing.max,
		.durations = buckets_as_pairs(&totals->timing.buckets),
		.values = buckets_as_pairs(&totals->values),
		.results = buckets_as_pairs(&totals->results),
		.overhead = totals->timing.overhead,
		.longest_rough = totals->timing.longest_rough,
	};
}

void probe_totals_scale(struct probe_totals *totals, double factor, bool sum_is_signed)
{
	bool is_negative = sum_is_signed && (int64_t)totals->sum < 0;

	totals->calls = scale_count(totals->calls, factor);
	totals->sum =
		is_negative ? -scale_count(-totals->sum, factor) : scale_count(totals->sum, factor);
	totals->flags |= COUNT_ESTIMATED;
	timing_scale(&totals->timing, factor);
	vec_foreach(bucket, &totals->values)
		bucket->calls = scale_count(bucket->calls, factor);
	vec_foreach(bucket, &totals->results)
		bucket->calls = scale_count(bucket->calls, factor);
}

void probe_totals_free(struct probe_totals *totals)
{
	vec_free(&totals->timing.buckets);
	vec_free(&totals->values);
	vec_free(&totals->results);
}

struct probed_call probed_call_copy(const struct probed_call *call)
{
	struct probed_call copy = *call;

	copy.comm = xstrdup(call->comm);
	copy.names = xstrdup(call->names);
	copy.texts = xstrdup(call->texts);
	copy.arguments.items =
		xmemdup(call->arguments.items, call->arguments.count * sizeof(uint64_t));
	return copy;
}

void probed_call_free(struct probed_call *call)
{
	free((void *)call->comm);
	free((void *)call->names);
	free((void *)call->texts);
	free((void *)call->arguments.items);
}
