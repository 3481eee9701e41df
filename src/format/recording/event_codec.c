#include "format/recording/event_codec.h"

#include "format/varint.h"

enum field_type {
	FIELD_NONE,
	FIELD_U32,
	FIELD_U64,
	FIELD_TEXT,
	FIELD_NUMBERS
};

struct field {
	uint8_t type, offset;
};

#define FIELD_TYPE(value)                                                                          \
	_Generic(value, uint32_t: FIELD_U32, uint64_t: FIELD_U64, const char *: FIELD_TEXT, struct numbers: FIELD_NUMBERS)
#define F(member)                                                                                  \
	{                                                                                          \
		FIELD_TYPE(((struct event *)0)->member), offsetof(struct event, member)            \
	}

enum {
	MAX_FIELDS = 17
};

#define CALL_FIELDS(call)                                                                          \
	F(call.probe), F(call.stack), F(call.pid), F(call.tid), F(call.flags), F(call.serial),     \
		F(call.duration), F(call.result), F(call.comm), F(call.names), F(call.texts),      \
		F(call.arguments)

/* This table is the file format. A new field goes at the end of its row. */
static const struct field layouts[EVENT_KIND_LIMIT][MAX_FIELDS] = {
	[EVENT_SESSION] = { F(session.started), F(session.host), F(session.kernel),
			    F(session.machine) },
	[EVENT_IMAGE] = { F(image.id), F(image.kind), F(image.name), F(image.path),
			  F(image.build_id), F(image.language) },
	[EVENT_FUNCTION] = { F(function.id), F(function.image_id), F(function.flags),
			     F(function.address), F(function.name), F(function.note),
			     F(function.size), F(function.first_line), F(function.last_line),
			     F(function.file) },
	[EVENT_LOCATION] = { F(location.id), F(location.image_id), F(location.address),
			     F(location.functions), F(location.lines) },
	[EVENT_STACK] = { F(stack.id), F(stack.parent), F(stack.location), F(stack.flags) },
	[EVENT_TASK] = { F(task.id), F(task.pid), F(task.tid), F(task.birth), F(task.flags),
			 F(task.comm), F(task.process_comm), F(task.cgroup), F(task.command) },
	[EVENT_SAMPLE] = { F(sample.task), F(sample.stack), F(sample.weight), F(sample.repeats),
			   F(sample.calls) },
	[EVENT_LOSS] = { F(loss.kind), F(loss.count) },
	[EVENT_TICK] = { F(tick.own_cpu), F(tick.tracing_cpu), F(tick.idle_cpu), F(tick.all_cpu),
			 F(tick.scope_cpu), F(tick.added_cpu) },
	[EVENT_STATUS] = { F(status.source), F(status.state), F(status.flags), F(status.generation),
			   F(status.summary), F(status.problem), F(status.code_size),
			   F(status.unit), F(status.event), F(status.unwatched_children) },
	[EVENT_MESSAGE] = { F(message.level), F(message.text) },
	[EVENT_CALL_PATH] = { F(call_path.id), F(call_path.parent), F(call_path.function) },
	[EVENT_PATH_TIMING] = { F(path_timing.path), F(path_timing.flags), F(path_timing.calls),
				F(path_timing.total), F(path_timing.self), F(path_timing.max),
				F(path_timing.histogram), F(path_timing.entries),
				F(path_timing.overhead), F(path_timing.lines),
				F(path_timing.system_call), F(path_timing.longest_rough),
				F(path_timing.order) },
	[EVENT_KEPT_CALL] = { F(kept_call.tid), F(kept_call.cpu), F(kept_call.flags),
			      F(kept_call.comm), F(kept_call.steps) },
	[EVENT_FUNCTION_CALLS] = { F(function_calls.function), F(function_calls.caller),
				   F(function_calls.flags), F(function_calls.calls) },
	[EVENT_FUNCTION_HIT] = { F(function_hit.function), F(function_hit.caller),
				 F(function_hit.tid), F(function_hit.cpu),
				 F(function_hit.kernel_time), F(function_hit.comm),
				 F(function_hit.context) },
	[EVENT_PROBE] = { F(probe.id), F(probe.function), F(probe.state), F(probe.flags),
			  F(probe.note), F(probe.spec), F(probe.measures), F(probe.sum_name),
			  F(probe.hist_name), F(probe.key_name), F(probe.threshold),
			  F(probe.unexplained) },
	[EVENT_PROBE_HITS] = { F(probe_hits.probe), F(probe_hits.stack), F(probe_hits.calls),
			       F(probe_hits.flags), F(probe_hits.sum), F(probe_hits.finished),
			       F(probe_hits.total_time), F(probe_hits.longest_time),
			       F(probe_hits.durations), F(probe_hits.values), F(probe_hits.results),
			       F(probe_hits.overhead), F(probe_hits.longest_rough) },
	[EVENT_PROBED_CALL] = { CALL_FIELDS(probed_call) },
	[EVENT_EXPLAINED_CALL] = { CALL_FIELDS(explained.call), F(explained.age), F(explained.key),
				   F(explained.parts), F(explained.summed) },
	[EVENT_WAKING] = { F(waking.task), F(waking.stack), F(waking.waker_task),
			   F(waking.waker_stack), F(waking.time), F(waking.calls) },
	[EVENT_HOLDING] = { F(holding.task), F(holding.stack), F(holding.bytes),
			    F(holding.blocks) },
	[EVENT_TRIGGER] = { F(trigger.condition), F(trigger.reason), F(trigger.time),
			    F(trigger.trouble_from), F(trigger.trouble_to) },
};

/* 0 for no time; else one more than the difference from the last time, with its sign in bit 0. */
static uint64_t pack_time(struct event_codec *codec, uint64_t time)
{
	uint64_t previous = codec->previous_time;

	if (!time)
		return 0;
	codec->previous_time = time;
	return 1 + (time >= previous ? (time - previous) << 1 : (previous - time) << 1 | 1);
}

static uint64_t unpack_time(struct event_codec *codec, uint64_t packed)
{
	if (!packed--)
		return 0;
	codec->previous_time += packed & 1 ? -(packed >> 1) : packed >> 1;
	return codec->previous_time;
}

static void put_field(byte_vec *bytes, enum field_type type, const void *value)
{
	const struct numbers *numbers = value;
	const char *const *text = value;

	if (type == FIELD_U32) {
		put_varint(bytes, *(const uint32_t *)value);
	} else if (type == FIELD_U64) {
		put_varint(bytes, *(const uint64_t *)value);
	} else if (type == FIELD_TEXT) {
		vec_append(bytes, *text, strlen(*text) + 1);
	} else {
		put_varint(bytes, numbers->count);
		for (size_t i = 0; i < numbers->count; i++)
			put_varint(bytes, numbers->items[i]);
	}
}

void event_encode(struct event_codec *codec, const struct event *event, byte_vec *bytes)
{
	put_varint(bytes, event->kind);
	put_varint(bytes, pack_time(codec, event->time));

	size_t start = bytes->count;
	for (const struct field *field = layouts[event->kind]; field->type; field++)
		put_field(bytes, field->type, (const char *)event + field->offset);

	/* The length goes before the fields. */
	for (size_t length = bytes->count - start, more = 1; more; length >>= 7) {
		more = length >> 7;
		vec_insert(bytes, start++, (uint8_t)((length & 0x7f) | (more ? 0x80 : 0)));
	}
}

void event_encode_end(byte_vec *bytes)
{
	static const uint8_t end[] = { RECORD_KIND_END, 0, 0 };

	vec_append(bytes, end, sizeof(end));
}

/* A field that the record is too short for is zero or empty: an older version wrote it. */
static void get_field(u64_vec *list, struct cursor *body, enum field_type type, void *value)
{
	bool present = cursor_left(body);

	if (type == FIELD_TEXT) {
		*(const char **)value = present ? cursor_text(body) : "";
		return;
	}

	uint64_t number = present ? cursor_uleb(body) : 0;
	if (type == FIELD_U32) {
		body->failed |= number > UINT32_MAX;
		*(uint32_t *)value = (uint32_t)number;
	} else if (type == FIELD_U64) {
		*(uint64_t *)value = number;
	} else {
		for (list->count = 0; list->count < number && !body->failed;)
			vec_push(list, cursor_uleb(body));
		*(struct numbers *)value = (struct numbers){ list->items, list->count };
	}
}

enum decode_result event_decode(struct event_codec *codec, struct cursor *bytes,
				struct event *event)
{
	uint64_t kind = cursor_uleb(bytes), time = unpack_time(codec, cursor_uleb(bytes)),
		 length = cursor_uleb(bytes);
	const uint8_t *fields = cursor_take(bytes, length);

	if (!fields)
		return DECODE_FAILED;
	if (kind == RECORD_KIND_END)
		return DECODED_END;
	if (kind >= EVENT_KIND_LIMIT)
		return DECODED_UNKNOWN;

	struct cursor body = cursor_over(fields, length);
	*event = (struct event){ .kind = (enum event_kind)kind, .time = time };
	u64_vec *list = codec->lists;
	for (const struct field *field = layouts[kind]; field->type; field++) {
		get_field(list, &body, field->type, (char *)event + field->offset);
		list += field->type == FIELD_NUMBERS;
	}
	return body.failed ? DECODE_FAILED : DECODED_EVENT;
}

void event_codec_free(struct event_codec *codec)
{
	for (size_t i = 0; i < ARRAY_SIZE(codec->lists); i++)
		vec_free(&codec->lists[i]);
}
