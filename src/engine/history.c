#include "engine/history.h"

#include "base/clock.h"
#include "base/fatal.h"
#include "format/recording/event_codec.h"
#include "model/replay.h"

#include <zstd.h>

enum {
	/* Stacks that never repeat do not shrink when summed. The profile then dwarfs its history.
	 */
	FEWEST_SLICES = 16,
	MOST_SLICES = 8192,
	LARGEST_OPEN_SLICE = 4 << 20,
	COMPRESSION_LEVEL = 1,
	/* One small slice a second would find the compressor out of the caches each time. */
	COMPRESSION_BATCH = 512 << 10,
};

/* Old slices are summed up in batches, since each time all of the past is counted again. */
#define AGING_BATCH (60 * SECOND)

/* It starts with the statuses, so that it can be read alone. */
struct slice {
	uint64_t start, end;
	uint64_t earliest, latest; /* events can run ahead of the clock, or arrive late */
	uint64_t samples, calls;
	byte_vec bytes;
	size_t plain_size; /* 0 until it is compressed */
	bool is_summed;
	struct event_codec codec;
};

struct history {
	struct profile *profile;
	uint64_t keeps, since;
	size_t cap, size, open_limit;
	VEC(struct slice) slices;
	size_t plain_bytes; /* in the last slices, which wait to be compressed together */
	struct slice open;
	struct slice held_before; /* the start. No stretch has gained that */
	bool has_been_full;
	ZSTD_CCtx *compressor;
};

/* Where events go while a slice is read. */
struct recount {
	struct profile *profile;
	struct moment *moment;
	uint64_t from, to;
};

static bool add_to_slice(void *context, const struct event *event)
{
	struct slice *slice = context;

	event_encode(&slice->codec, event, &slice->bytes);
	if (event->kind == EVENT_STATUS)
		return true;
	slice->earliest = MIN(slice->earliest, event->time);
	slice->latest = MAX(slice->latest, event->time);
	if (event->kind == EVENT_SAMPLE)
		slice->samples += event->sample.calls ?: 1 + event->sample.repeats;
	else if (event->kind == EVENT_HOLDING)
		slice->calls += (uint64_t)MAX((int64_t)event->holding.blocks, 0);
	else if (event->kind == EVENT_PATH_TIMING)
		slice->calls += event->path_timing.calls;
	else if (event->kind == EVENT_FUNCTION_CALLS)
		slice->calls += event->function_calls.calls;
	else if (event->kind == EVENT_PROBE_HITS)
		slice->calls += event->probe_hits.calls;
	return true;
}

static struct slice start_slice(uint64_t start, const struct status statuses[SOURCE_COUNT])
{
	struct slice slice = { start, start, .earliest = NEVER };

	for (size_t source = 0; source < SOURCE_COUNT; source++)
		add_to_slice(&slice,
			     &(struct event){ EVENT_STATUS, start, .status = statuses[source] });
	return slice;
}

static size_t size_of(const struct slice *slice)
{
	return slice->bytes.count + sizeof(*slice);
}

/* Adds it to the history's size. */
static void compress_slice(struct history *history, struct slice *slice)
{
	size_t room = ZSTD_compressBound(slice->bytes.count);
	uint8_t *packed = xmalloc(room);
	size_t size = history->compressor ? ZSTD_compressCCtx(history->compressor, packed, room,
							      slice->bytes.items,
							      slice->bytes.count, COMPRESSION_LEVEL)
					  : 0;

	if (size && !ZSTD_isError(size)) {
		slice->plain_size = slice->bytes.count;
		vec_free(&slice->bytes);
		slice->bytes = (byte_vec){ xmemdup(packed, size), size, size };
	}
	history->size += size_of(slice);
	free(packed);
}

static void read_slice(const struct slice *slice, event_handler *handle, void *context)
{
	uint8_t *plain = slice->plain_size ? xmalloc(slice->plain_size) : NULL;
	struct cursor bytes = plain ? cursor_over(plain, slice->plain_size)
				    : cursor_over(slice->bytes.items, slice->bytes.count);
	struct event_codec codec = { 0 };
	struct event event;

	if (plain && ZSTD_decompress(plain, slice->plain_size, slice->bytes.items,
				     slice->bytes.count) != slice->plain_size)
		fatal_out_of_memory(); /* nothing else can go wrong with our own bytes */
	while (cursor_left(&bytes) && event_decode(&codec, &bytes, &event) == DECODED_EVENT)
		handle(context, &event);
	event_codec_free(&codec);
	free(plain);
}

static bool recount_event(void *context, const struct event *event)
{
	const struct recount *recount = context;

	if (event->kind == EVENT_STATUS
		    ? event->time < recount->to
		    : (event->time > recount->from || !recount->from) && event->time <= recount->to)
		moment_apply(recount->moment, recount->profile, event);
	return true;
}

/* Frees the slices that it sums. */
static struct slice sum_slices(struct history *history, struct slice *first, size_t count)
{
	struct recount recount = { history->profile, moment_create(0), 0, NEVER };

	for (struct slice *slice = first; slice < first + count; slice++) {
		read_slice(slice, recount_event, &recount);
		vec_free(&slice->bytes);
	}

	struct slice sum = start_slice(first->start, recount.moment->statuses);
	sum.end = first[count - 1].end;
	sum.is_summed = true;
	replay_counts(&recount.moment->counts, MAX(sum.end, sum.start + 1), add_to_slice, &sum);
	moment_destroy(recount.moment);
	return sum;
}

static void merge_slices(struct history *history, size_t index, size_t count)
{
	struct slice *first = &history->slices.items[index];

	for (size_t i = 0; i < count; i++)
		history->size -= size_of(&first[i]);
	*first = sum_slices(history, first, count);
	compress_slice(history, first);
	vec_erase(&history->slices, index + 1, count - 1);
}

/* First single samples give way to sums for each second; then the finest neighbours are joined. */
static void coarsen(struct history *history)
{
	const struct slice *slices = history->slices.items;
	size_t finest = 0;

	history->has_been_full = true;
	for (size_t i = 0; i + 1 < history->slices.count; i++) {
		if (!slices[i].is_summed && history->slices.count <= MOST_SLICES) {
			merge_slices(history, i, 1);
			return;
		}
		if (slices[i + 1].end - slices[i].start <
		    slices[finest + 1].end - slices[finest].start)
			finest = i;
	}
	merge_slices(history, finest, 2);
}

static void compress_last_slices(struct history *history)
{
	for (size_t i = history->slices.count; i-- && !history->slices.items[i].plain_size;) {
		history->size -= size_of(&history->slices.items[i]);
		compress_slice(history, &history->slices.items[i]);
	}
	history->plain_bytes = 0;
}

static void seal(struct history *history)
{
	uint64_t now = history->open.end;

	vec_push(&history->slices, history->open);
	history->size += size_of(&history->open);
	history->plain_bytes += history->open.bytes.count;
	if (history->plain_bytes >= COMPRESSION_BATCH || history->size > history->cap)
		compress_last_slices(history);
	history->open = start_slice(now, history->profile->statuses);
	history->open_limit = LARGEST_OPEN_SLICE;

	size_t old = now > history->keeps
			     ? vec_count_up_to(&history->slices, end, now - history->keeps)
			     : 0;
	if (old > 1 &&
	    history->slices.items[old - 1].end - history->slices.items[0].end >= AGING_BATCH)
		merge_slices(history, 0, old);
	while (history->slices.count > MOST_SLICES ||
	       (history->size > history->cap && history->slices.count > FEWEST_SLICES))
		coarsen(history);
}

static void clear(struct history *history)
{
	vec_foreach(slice, &history->slices)
		vec_free(&slice->bytes);
	vec_free(&history->slices);
	vec_free(&history->open.bytes);
	vec_free(&history->held_before.bytes);
	history->size = 0;
}

static void follow_reset(struct history *history)
{
	if (history->open.bytes.count && history->since == history->profile->counts.since)
		return;
	clear(history);
	history->since = history->profile->counts.since;
	history->open = start_slice(history->since, history->profile->statuses);
	history->open_limit = LARGEST_OPEN_SLICE;
}

struct history *history_create(struct profile *profile, uint64_t keeps, size_t cap)
{
	struct history *history = NEW(struct history);

	*history = (struct history){ profile, keeps, .cap = cap, .compressor = ZSTD_createCCtx() };
	return history;
}

void history_destroy(struct history *history)
{
	if (!history)
		return;
	clear(history);
	ZSTD_freeCCtx(history->compressor);
	free(history);
}

void history_add(struct history *history, const struct event *event)
{
	struct slice *open = &history->open;

	follow_reset(history);
	if (event->kind != EVENT_STATUS &&
	    (!event_counts(event->kind) || event->time < history->since))
		return;
	add_to_slice(event->kind == EVENT_HOLDING && !event->time ? &history->held_before : open,
		     event);
	if (event->kind == EVENT_TICK && event->time > open->end) {
		open->end = event->time;
		if (open->end % SECOND == 0 || open->end - open->start >= SECOND)
			seal(history);
	} else if (open->bytes.count > history->open_limit) {
		*open = sum_slices(history, open, 1);
		history->open_limit = MAX(history->open_limit, 2 * open->bytes.count);
	}
}

/* The open slice counts as the last. */
static const struct slice *slice_at(const struct history *history, size_t index)
{
	return index < history->slices.count ? &history->slices.items[index] : &history->open;
}

struct moment *history_moment(struct history *history, uint64_t from, uint64_t to)
{
	follow_reset(history);

	/* An open slice that no tick has reached has no length. */
	size_t last = history->slices.count -
		      (history->slices.count && history->open.end == history->open.start);
	size_t first = MIN(vec_count_up_to(&history->slices, end, from), last);
	size_t final = MAX(MIN(vec_count_up_to(&history->slices, end, to - 1), last), first);
	struct recount recount = { history->profile, NULL, slice_at(history, first)->start,
				   slice_at(history, final)->end };

	recount.moment = moment_create(recount.from);
	for (size_t i = 0; i <= history->slices.count; i++) {
		const struct slice *slice = slice_at(history, i);

		if ((first <= i && i <= final) ||
		    (slice->earliest <= recount.to && slice->latest > recount.from))
			read_slice(slice, recount_event, &recount);
	}
	recount.moment->counts.now = recount.to;
	return recount.moment;
}

void history_read(struct history *history, event_handler *handle, void *context)
{
	follow_reset(history);
	for (size_t i = 0; i <= history->slices.count; i++)
		read_slice(slice_at(history, i), handle, context);
	read_slice(&history->held_before, handle, context);
}

void history_replay(struct history *history, event_handler *handle, void *context)
{
	struct replay_shift shift = { history->profile->counts.since, handle, context };

	replay_definitions(history->profile, replay_shifted, &shift);
	history_read(history, replay_shifted, &shift);
	vec_foreach(line, &history->profile->log)
		replay_shifted(&shift, &(struct event){ EVENT_MESSAGE, line->time,
							.message = { line->level, line->text } });
}

uint64_t history_edge_before(const struct history *history, uint64_t time)
{
	return slice_at(history, vec_count_up_to(&history->slices, end, time))->start;
}

uint64_t history_edge_after(const struct history *history, uint64_t time)
{
	const struct slice *slice =
		slice_at(history, vec_count_up_to(&history->slices, end, time - 1));

	return slice->is_summed ? MAX(slice->end, time) : time;
}

void history_forget(struct history *history, uint64_t time)
{
	uint64_t edge = history_edge_before(history, time);
	size_t old = 0;

	for (; old < history->slices.count && history->slices.items[old].end <= edge &&
	       history->slices.items[old].latest <= edge;
	     old++) {
		history->size -= size_of(&history->slices.items[old]);
		vec_free(&history->slices.items[old].bytes);
	}
	vec_erase(&history->slices, 0, old);
}

bool history_has_been_full(const struct history *history)
{
	return history->has_been_full;
}

struct rewrite {
	struct renumbering *renumbering;
	struct event_codec codec;
	byte_vec bytes;
};

static bool rewrite_event(void *context, const struct event *original)
{
	struct rewrite *rewrite = context;
	struct event event = *original;

	renumber_event(rewrite->renumbering, &event);
	event_encode(&rewrite->codec, &event, &rewrite->bytes);
	return true;
}

/* Leaves it uncompressed. */
static void renumber_slice(struct slice *slice, struct renumbering *renumbering)
{
	struct rewrite rewrite = { .renumbering = renumbering };

	read_slice(slice, rewrite_event, &rewrite);
	vec_free(&slice->bytes);
	slice->bytes = rewrite.bytes;
	slice->codec = rewrite.codec;
	slice->plain_size = 0;
}

void history_renumber(struct history *history, struct renumbering *renumbering)
{
	follow_reset(history);
	history->size = 0;
	vec_foreach(slice, &history->slices) {
		renumber_slice(slice, renumbering);
		compress_slice(history, slice);
	}
	renumber_slice(&history->open, renumbering);
	renumber_slice(&history->held_before, renumbering);
}

struct timeline history_timeline(struct history *history)
{
	follow_reset(history);

	struct timeline timeline = { history->since, history->since, .end = history->open.end };
	bool has_samples = history->profile->counts.total.samples;

	/* All the past in one slice would squeeze the rest into a corner. */
	if (timeline.end - timeline.start > history->keeps)
		timeline.start = timeline.end - history->keeps;
	for (size_t point = 0; point < TIMELINE_POINTS && timeline.end > timeline.start; point++) {
		double length = (double)(timeline.end - timeline.start) / TIMELINE_POINTS;
		uint64_t from = timeline.start + (uint64_t)(length * (double)point),
			 to = from + (uint64_t)length;

		for (size_t i = vec_count_up_to(&history->slices, end, from);
		     i <= history->slices.count && slice_at(history, i)->start <= to; i++) {
			const struct slice *slice = slice_at(history, i);
			float rate = (float)(has_samples ? slice->samples : slice->calls) /
				     (float)MAX(slice->end - slice->start, SECOND / 4) *
				     (float)SECOND;

			timeline.peaks[point] = MAX(timeline.peaks[point], rate);
		}
	}
	return timeline;
}

size_t history_size(const struct history *history)
{
	return history->size;
}
