#include "linux/perf_sample.h"

#include <sys/param.h>

/* Newer than the headers that functop may be built with. */
#define FORMAT_LOST (1U << 4)
#define BRANCH_HARDWARE_INDEX (1U << 17)
#define BRANCH_COUNTERS (1U << 19)

#define TRAILER_FIELDS                                                                             \
	(PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |             \
	 PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)
#define WORD sizeof(uint64_t)

static size_t count_bits(uint64_t bits)
{
	return (size_t)__builtin_popcountll(bits);
}

static uint64_t word_if(struct cursor *body, uint64_t is_there)
{
	return is_there ? cursor_u64(body) : 0;
}

static struct cursor take_items(struct cursor *body, uint64_t count, size_t size)
{
	return cursor_part(body, MIN(count, UINT32_MAX) * size);
}

static void parse_identity(struct cursor *body, uint64_t fields, struct perf_sample *sample)
{
	if (fields & PERF_SAMPLE_TID) {
		sample->pid = cursor_u32(body);
		sample->tid = cursor_u32(body);
	}
	sample->time = word_if(body, fields & PERF_SAMPLE_TIME);
	word_if(body, fields & PERF_SAMPLE_ADDR);
	sample->id = word_if(body, fields & PERF_SAMPLE_ID) ?: sample->id;
	word_if(body, fields & PERF_SAMPLE_STREAM_ID);
	if (fields & PERF_SAMPLE_CPU) {
		sample->cpu = cursor_u32(body);
		cursor_u32(body); /* reserved */
	}
}

static size_t counter_size(uint64_t format)
{
	return WORD * (1 + count_bits(format & (PERF_FORMAT_ID | FORMAT_LOST)));
}

static void parse_counters(struct cursor *body, uint64_t format, struct perf_sample *sample)
{
	size_t times = count_bits(
		format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
	uint64_t count = word_if(body, format & PERF_FORMAT_GROUP);

	take_items(body, times, WORD);
	if (format & PERF_FORMAT_GROUP)
		sample->counters = take_items(body, count, counter_size(format));
	else
		cursor_take(body, counter_size(format));
}

static void parse_branches(struct cursor *body, uint64_t kind, struct perf_sample *sample)
{
	uint64_t count = cursor_u64(body);

	word_if(body, kind & BRANCH_HARDWARE_INDEX);
	sample->branches = take_items(body, count, sizeof(struct perf_branch_entry));
	if (kind & BRANCH_COUNTERS)
		take_items(body, count, WORD);
}

static void parse_stack(struct cursor *body, struct perf_sample *sample)
{
	uint64_t room = cursor_u64(body);
	const uint8_t *bytes = room ? cursor_take(body, room) : NULL;
	uint64_t used = word_if(body, room);

	sample->stack = cursor_over(bytes, bytes ? MIN(used, room) : 0);
	sample->filled_the_copy = room && used >= room;
}

bool perf_sample_parse(struct cursor body, const struct perf_event_attr *attr,
		       struct perf_sample *sample)
{
	uint64_t fields = attr->sample_type;

	*sample = (struct perf_sample){ .id = word_if(&body, fields & PERF_SAMPLE_IDENTIFIER) };
	sample->ip = word_if(&body, fields & PERF_SAMPLE_IP);
	parse_identity(&body, fields, sample);
	sample->period = word_if(&body, fields & PERF_SAMPLE_PERIOD);
	if (fields & PERF_SAMPLE_READ)
		parse_counters(&body, attr->read_format, sample);
	if (fields & PERF_SAMPLE_CALLCHAIN)
		sample->chain = take_items(&body, cursor_u64(&body), WORD);
	if (fields & PERF_SAMPLE_RAW)
		cursor_take(&body, cursor_u32(&body));
	if (fields & PERF_SAMPLE_BRANCH_STACK)
		parse_branches(&body, attr->branch_sample_type, sample);
	if ((sample->abi = word_if(&body, fields & PERF_SAMPLE_REGS_USER)))
		sample->registers = take_items(&body, count_bits(attr->sample_regs_user), WORD);
	if (fields & PERF_SAMPLE_STACK_USER)
		parse_stack(&body, sample);
	return !body.failed;
}

bool perf_sample_cut_trailer(struct cursor *body, const struct perf_event_attr *attr,
			     struct perf_sample *sample)
{
	uint64_t fields = attr->sample_id_all ? attr->sample_type & TRAILER_FIELDS : 0;
	size_t size = WORD * count_bits(fields);

	*sample = (struct perf_sample){ 0 };
	if (cursor_left(body) < size)
		return false;
	if (size)
		body->end -= size;

	struct cursor trailer = cursor_in_order(cursor_over(body->end, size), body->is_big_endian);
	parse_identity(&trailer, fields, sample);
	sample->id = word_if(&trailer, fields & PERF_SAMPLE_IDENTIFIER) ?: sample->id;
	return true;
}

uint64_t perf_sample_find_id(struct cursor body, uint32_t type, const struct perf_event_attr *attr)
{
	uint64_t fields = attr->sample_type;
	struct perf_sample sample = { 0 };

	if (fields & PERF_SAMPLE_IDENTIFIER && type == PERF_RECORD_SAMPLE)
		return cursor_u64(&body);
	if (type != PERF_RECORD_SAMPLE) {
		perf_sample_cut_trailer(&body, attr, &sample);
		return sample.id;
	}
	word_if(&body, fields & PERF_SAMPLE_IP);
	parse_identity(&body, fields, &sample);
	return sample.id;
}

bool perf_sample_next_counter(struct cursor *counters, const struct perf_event_attr *attr,
			      uint64_t *id, uint64_t *value)
{
	*value = cursor_u64(counters);
	*id = word_if(counters, attr->read_format & PERF_FORMAT_ID);
	word_if(counters, attr->read_format & FORMAT_LOST);
	return !counters->failed;
}
