#include "base/text.h"
#include "format/event_codec.h"
#include "format/recording.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>
#include <zstd.h>

enum block_result {
	BLOCK_GOOD,
	BLOCK_LAST,
	BLOCK_MISSING,
	BLOCK_DAMAGED
};

struct reader {
	int fd, failure;
	uint64_t offset;
	event_handler *handle;
	void *context;
	ZSTD_DCtx *decompressor;
	struct event_codec codec;
	byte_vec packed, block;
};

/* Fewer than `size` bytes only at the end or on failure. */
static size_t read_bytes(struct reader *reader, void *bytes, size_t size)
{
	size_t done = 0;

	for (ssize_t got;
	     done < size && (got = read(reader->fd, (char *)bytes + done, size - done));) {
		if (got < 0 && errno != EINTR) {
			reader->failure = errno;
			break;
		}
		done += (size_t)MAX(got, 0);
	}
	reader->offset += done;
	return done;
}

static bool read_header(struct reader *reader, const char *name, struct error *error)
{
	char magic[RECORDING_MAGIC_SIZE + 1] = "";
	size_t got = read_bytes(reader, magic, RECORDING_MAGIC_SIZE);
	uint32_t version = 0;

	if (reader->failure)
		return error_set(error, "cannot read %s: %s", name, strerror(reader->failure));
	if (!got)
		return error_set(error, "%s is empty", name);
	if (strcmp(magic, RECORDING_MAGIC) != 0)
		return error_set(
			error,
			"%s is not a functop recording%s; make one with: functop record -o FILE",
			name, text_starts_with(magic, "PERFILE2") ? " but a perf.data file" : "");
	if (read_bytes(reader, &version, sizeof(version)) < sizeof(version) || !version)
		return error_set(error, "%s is damaged: its header has no version", name);
	return version <= RECORDING_VERSION ||
	       error_set(error,
			 "%s has format version %u, and this functop reads up to version %d; use a "
			 "newer functop",
			 name, version, RECORDING_VERSION);
}

static enum block_result replay_events(struct reader *reader, struct cursor bytes)
{
	struct event event;

	reader->codec.previous_time = 0;
	while (cursor_left(&bytes)) {
		enum decode_result result = event_decode(&reader->codec, &bytes, &event);

		if (result == DECODED_END)
			return BLOCK_LAST;
		if (result == DECODE_FAILED ||
		    (result == DECODED_EVENT && !reader->handle(reader->context, &event)))
			return BLOCK_DAMAGED;
	}
	return BLOCK_GOOD;
}

static enum block_result replay_block(struct reader *reader)
{
	uint32_t length;

	if (read_bytes(reader, &length, sizeof(length)) < sizeof(length))
		return BLOCK_MISSING;
	if (length > RECORDING_LARGEST_BLOCK)
		return BLOCK_DAMAGED;
	vec_reserve(&reader->packed, length);
	if (read_bytes(reader, reader->packed.items, length) < length)
		return BLOCK_MISSING;

	/* The values for "unknown" and "invalid" are huge too. */
	unsigned long long size = ZSTD_getFrameContentSize(reader->packed.items, length);
	if (size > RECORDING_LARGEST_BLOCK || !reader->decompressor)
		return BLOCK_DAMAGED;
	vec_reserve(&reader->block, size);
	if (ZSTD_decompressDCtx(reader->decompressor, reader->block.items, size,
				reader->packed.items, length) != size)
		return BLOCK_DAMAGED;
	return replay_events(reader, cursor_over(reader->block.items, size));
}

static enum replay_result replay_blocks(struct reader *reader, const char *name,
					struct error *error)
{
	uint64_t first = reader->offset, start;
	enum block_result result;
	char extra;

	do {
		start = reader->offset;
		result = replay_block(reader);
	} while (result == BLOCK_GOOD);

	const char *rest =
		start == first ? "nothing in it can be read" : "only what came before is shown";
	if (result == BLOCK_LAST && !read_bytes(reader, &extra, 1))
		return REPLAY_WHOLE;
	if (result == BLOCK_LAST)
		error_format(error, false,
			     "%s has more data after the end of its recording, which is not shown",
			     name);
	else if (reader->failure)
		error_format(error, false, "cannot read %s past byte %" PRIu64 ": %s; %s", name,
			     start, strerror(reader->failure), rest);
	else if (result == BLOCK_DAMAGED)
		error_format(error, false, "%s is damaged at byte %" PRIu64 "; %s", name, start,
			     rest);
	else
		error_format(error, false,
			     "%s is cut short at byte %" PRIu64
			     ", as when functop is killed or the disk is full; %s",
			     name, start, rest);
	return start == first && result != BLOCK_LAST ? REPLAY_FAILED : REPLAY_PART;
}

enum replay_result recording_replay(int fd, const char *name, event_handler *handle, void *context,
				    struct error *error)
{
	struct reader reader = { fd, .handle = handle, .context = context,
				 .decompressor = ZSTD_createDCtx() };
	enum replay_result result = read_header(&reader, name, error)
					    ? replay_blocks(&reader, name, error)
					    : REPLAY_FAILED;

	ZSTD_freeDCtx(reader.decompressor);
	vec_free(&reader.codec.numbers);
	vec_free(&reader.packed);
	vec_free(&reader.block);
	return result;
}
