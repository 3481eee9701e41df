/* Events as bytes. doc/recording.md describes the result. */
#pragma once

#include "base/cursor.h"
#include "base/vec.h"
#include "model/event.h"

/* The kind of the record that closes a recording. It is no event. */
enum {
	RECORD_KIND_END = 0
};

/* Times are stored as differences. Start each block with a zeroed codec. */
struct event_codec {
	uint64_t previous_time;
	u64_vec lists[3]; /* behind the last event that was decoded; none has more */
};

enum decode_result {
	DECODED_EVENT,
	DECODED_UNKNOWN,
	DECODED_END,
	DECODE_FAILED
};

void event_encode(struct event_codec *codec, const struct event *event, byte_vec *bytes);
void event_encode_end(byte_vec *bytes);
/* The event points into the bytes and the codec. */
enum decode_result event_decode(struct event_codec *codec, struct cursor *bytes,
				struct event *event);
void event_codec_free(struct event_codec *codec);
