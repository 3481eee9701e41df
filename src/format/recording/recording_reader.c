#include "format/import/import.h"
#include "format/recording/event_codec.h"
#include "format/recording/recording.h"

#include <inttypes.h>
#include <zstd.h>

enum block_result {
	BLOCK_GOOD,
	BLOCK_LAST,
	BLOCK_MISSING,
	BLOCK_DAMAGED
};

struct reader {
	struct input *input;
	const struct emitter *emitter;
	ZSTD_DCtx *decompressor;
	struct event_codec codec;
	byte_vec packed, block;
};

static bool recognises(struct cursor start)
{
	return !memcmp(start.at, RECORDING_MAGIC, MIN(cursor_left(&start), RECORDING_MAGIC_SIZE));
}

static bool read_header(struct input *input, struct error *error)
{
	char magic[RECORDING_MAGIC_SIZE];
	uint32_t version = 0;

	if (input_read(input, magic, sizeof(magic)) < sizeof(magic) ||
	    input_read(input, &version, sizeof(version)) < sizeof(version))
		return error_set(error,
				 "%s is cut short inside its header; nothing in it can be read",
				 input->name);
	if (!version)
		return error_set(error, "%s is damaged: its header has no version", input->name);
	return version <= RECORDING_VERSION ||
	       error_set(error,
			 "%s has format version %u, and this functop reads up to version %d; use a "
			 "newer functop",
			 input->name, version, RECORDING_VERSION);
}

/* Here, and only here, a record gets the fields that an earlier functop did not write. */
static bool pass_on(const struct reader *reader, struct event event)
{
	char name[128];

	/* Before the event had a field, it was the first word of the summary. */
	if (event.kind == EVENT_STATUS && event.status.source == SOURCE_SAMPLING &&
	    !*event.status.event) {
		text_copy(name, event.status.summary);
		name[strcspn(name, " ,")] = '\0';
		event.status.event = name;
	}
	return reader->emitter->handle(reader->emitter->context, &event);
}

static enum block_result replay_events(struct reader *reader, struct cursor bytes)
{
	struct event event;

	reader->codec.previous_time = 0;
	while (cursor_left(&bytes)) {
		enum decode_result result = event_decode(&reader->codec, &bytes, &event);

		if (result == DECODED_END)
			return BLOCK_LAST;
		if (result == DECODE_FAILED || (result == DECODED_EVENT && !pass_on(reader, event)))
			return BLOCK_DAMAGED;
	}
	return BLOCK_GOOD;
}

static enum block_result replay_block(struct reader *reader)
{
	uint32_t length;

	if (input_read(reader->input, &length, sizeof(length)) < sizeof(length))
		return BLOCK_MISSING;
	if (length > RECORDING_LARGEST_BLOCK)
		return BLOCK_DAMAGED;
	vec_reserve(&reader->packed, length);
	if (input_read(reader->input, reader->packed.items, length) < length)
		return BLOCK_MISSING;

	/* The values for "unknown" and "invalid" are huge too. */
	unsigned long long size = ZSTD_getFrameContentSize(reader->packed.items, length);
	if (size > RECORDING_LARGEST_BLOCK || !reader->decompressor ||
	    !input_count_unpacked(reader->input, size))
		return BLOCK_DAMAGED;
	vec_reserve(&reader->block, size);
	if (ZSTD_decompressDCtx(reader->decompressor, reader->block.items, size,
				reader->packed.items, length) != size)
		return BLOCK_DAMAGED;
	return replay_events(reader, cursor_over(reader->block.items, size));
}

static bool replay_blocks(struct reader *reader, struct import *import, struct error *error)
{
	const char *name = reader->input->name;
	uint64_t first = reader->input->offset, start;
	enum block_result result;
	char extra;

	do {
		start = reader->input->offset;
		result = replay_block(reader);
	} while (result == BLOCK_GOOD);

	const char *rest =
		start == first ? "nothing in it can be read" : "only what came before is shown";
	if (result == BLOCK_LAST && !input_read(reader->input, &extra, 1))
		return true;
	if (result == BLOCK_LAST)
		error_format(error, false,
			     "%s has more data after the end of its recording, which is not shown",
			     name);
	else if (reader->input->problem)
		error_format(error, false, "cannot read %s past byte %" PRIu64 ": %s; %s", name,
			     start, reader->input->problem, rest);
	else if (result == BLOCK_DAMAGED)
		error_format(error, false, "%s is damaged at byte %" PRIu64 "; %s", name, start,
			     rest);
	else
		error_format(error, false,
			     "%s is cut short at byte %" PRIu64
			     ", as when functop is killed or out of memory, or the %s; %s",
			     name, start,
			     reader->input->is_stream ? "connection breaks" : "disk is full", rest);
	if (start == first && result != BLOCK_LAST)
		return false;
	import_note(import, "%s", error->message);
	return true;
}

static bool read_recording(struct import *import, struct error *error)
{
	struct reader reader = { &import->input, &import->emitter,
				 .decompressor = ZSTD_createDCtx() };
	bool was_read = read_header(&import->input, error) && replay_blocks(&reader, import, error);

	ZSTD_freeDCtx(reader.decompressor);
	event_codec_free(&reader.codec);
	vec_free(&reader.packed);
	vec_free(&reader.block);
	return was_read;
}

const struct importer recording_importer = { "a functop recording",   recognises,
					     .read = read_recording,  .has_our_names = true,
					     .can_be_followed = true, .keeps_time = true };
