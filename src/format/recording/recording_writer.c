#include "base/clock.h"
#include "base/fatal.h"
#include "base/file.h"
#include "format/recording/event_codec.h"
#include "format/recording/recording.h"

#include <errno.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

enum {
	FULL_BLOCK = 1 << 20,
	COMPRESSION_LEVEL = 3,
	LARGEST_BACKLOG = 64 << 20
};

/* The thread that writes also keeps tracing within its budget, so it cannot wait for long. */
#define PIPE_PATIENCE (50 * MILLISECOND)

struct recording_writer {
	int fd, failure;
	bool must_empty_file, is_pipe, has_rescuer;
	ZSTD_CCtx *compressor;
	struct event_codec codec;
	byte_vec block, output;
	size_t whole_events; /* the bytes of `block` up to the end of one */
};

struct recording_writer *recording_writer_create(int fd, bool replaces)
{
	struct recording_writer *writer = NEW(struct recording_writer);
	uint32_t version = RECORDING_VERSION;
	struct stat status;

	writer->fd = fd;
	writer->must_empty_file = replaces;
	writer->is_pipe =
		!fstat(fd, &status) && (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode));
	writer->compressor = ZSTD_createCCtx();
	if (writer->compressor) {
		ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_compressionLevel,
				       COMPRESSION_LEVEL);
		ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_checksumFlag, 1);
	} else {
		writer->failure = ENOMEM;
	}
	vec_append(&writer->output, RECORDING_MAGIC, RECORDING_MAGIC_SIZE);
	vec_append(&writer->output, &version, sizeof(version));
	return writer;
}

/* Returns how much was taken in time. */
static size_t send_bytes(struct recording_writer *writer, const uint8_t *bytes, size_t count,
			 uint64_t patience)
{
	uint64_t deadline = clock_now() + patience;
	size_t sent = 0;

	/* The descriptor is shared, so it has to stay blocking. A ready pipe takes PIPE_BUF at
	 * once. */
	while (!writer->failure && sent < count &&
	       poll(&(struct pollfd){ writer->fd, POLLOUT, 0 }, 1, clock_poll_timeout(deadline)) >
		       0) {
		size_t size = MIN(count - sent, writer->is_pipe ? PIPE_BUF : SIZE_MAX);

		if (file_write_all(writer->fd, bytes + sent, size))
			sent += size;
		else
			writer->failure = errno;
	}
	return sent;
}

static void send_output(struct recording_writer *writer, uint64_t patience)
{
	byte_vec *output = &writer->output;
	size_t sent = send_bytes(writer, output->items, output->count, patience);

	vec_erase(output, 0, sent);
	if (!writer->failure && output->count > LARGEST_BACKLOG)
		writer->failure = ENOBUFS;
}

/* Empties the file that is to be replaced. Returns whether writing can go on. */
static bool make_way(struct recording_writer *writer)
{
	if (writer->must_empty_file && !writer->failure) {
		if (ftruncate(writer->fd, 0))
			writer->failure = errno;
		else
			fchmod(writer->fd, 0600);
		writer->must_empty_file = false;
	}
	return !writer->failure;
}

static void write_block(struct recording_writer *writer)
{
	size_t room = ZSTD_compressBound(writer->block.count);
	byte_vec *output = &writer->output;
	uint32_t length;

	vec_reserve(output, output->count + sizeof(length) + room);

	size_t size =
		ZSTD_compress2(writer->compressor, output->items + output->count + sizeof(length),
			       room, writer->block.items, writer->block.count);
	if (ZSTD_isError(size)) {
		writer->failure = ENOMEM;
		return;
	}
	length = (uint32_t)size;
	memcpy(output->items + output->count, &length, sizeof(length));
	output->count += sizeof(length) + size;
	if (writer->fd >= 0)
		send_output(writer, PIPE_PATIENCE);
}

void recording_write(struct recording_writer *writer, const struct event *event)
{
	fatal_hold();
	event_encode(&writer->codec, event, &writer->block);
	writer->whole_events = writer->block.count;
	fatal_release();
	if (writer->block.count >= FULL_BLOCK)
		recording_flush(writer);
}

int recording_flush(struct recording_writer *writer)
{
	fatal_hold();
	if (writer->block.count && make_way(writer))
		write_block(writer);
	writer->block.count = writer->whole_events = 0;
	writer->codec.previous_time = 0;
	fatal_release();
	return writer->failure;
}

static bool send_whole(struct recording_writer *writer, const void *bytes, size_t count)
{
	return send_bytes(writer, bytes, count, SECOND) == count;
}

/* To compress takes memory, so this is a frame of raw blocks; see RFC 8878. */
static void rescue_events(void *context)
{
	enum {
		ONE_SEGMENT_WITH_SIZE = 0xa0,
		BLOCK_HEADER_SIZE = 3
	};
	struct recording_writer *writer = context;
	const uint32_t size = (uint32_t)writer->whole_events;
	struct __attribute__((packed)) {
		uint32_t length, magic;
		uint8_t descriptor;
		uint32_t size;
	} header = { (uint32_t)(sizeof(header) - sizeof(header.length)) + size +
			     BLOCK_HEADER_SIZE * howmany(size, ZSTD_BLOCKSIZE_MAX),
		     ZSTD_MAGICNUMBER, ONE_SEGMENT_WITH_SIZE, size };
	bool goes_on = make_way(writer) &&
		       send_whole(writer, writer->output.items, writer->output.count) && size &&
		       send_whole(writer, &header, sizeof(header));

	for (uint32_t at = 0; goes_on && at < size; at += ZSTD_BLOCKSIZE_MAX) {
		uint32_t part = MIN(size - at, ZSTD_BLOCKSIZE_MAX);
		uint32_t size_and_is_last = part << 3 | (at + part == size);

		goes_on = send_whole(writer, &size_and_is_last, BLOCK_HEADER_SIZE) &&
			  send_whole(writer, writer->block.items + at, part);
	}
}

void recording_keep_if_fatal(struct recording_writer *writer)
{
	writer->has_rescuer = true;
	fatal_set_rescuer(RESCUE_RECORDING, rescue_events, writer);
}

static void write_end(struct recording_writer *writer)
{
	fatal_hold();
	event_encode_end(&writer->block);
	fatal_release();
	recording_flush(writer);
}

int recording_finish(struct recording_writer *writer, int interrupt)
{
	write_end(writer);
	for (size_t left; !writer->failure && (left = writer->output.count);) {
		fatal_hold();
		send_output(writer, SECOND);
		fatal_release();
		if (!writer->failure && writer->output.count == left &&
		    poll(&(struct pollfd){ interrupt, POLLIN, 0 }, 1, 0) > 0)
			writer->failure = EINTR;
	}

	int failure = writer->failure;
	recording_abandon(writer);
	return failure;
}

void recording_abandon(struct recording_writer *writer)
{
	if (writer->has_rescuer)
		fatal_set_rescuer(RESCUE_RECORDING, NULL, NULL);
	ZSTD_freeCCtx(writer->compressor);
	vec_free(&writer->block);
	vec_free(&writer->output);
	free(writer);
}

struct recording_writer *recording_start_in_memory(void)
{
	return recording_writer_create(-1, false);
}

byte_vec recording_finish_in_memory(struct recording_writer *writer)
{
	write_end(writer);
	if (writer->failure)
		fatal_out_of_memory(); /* nothing else can go wrong without a descriptor */

	byte_vec bytes = writer->output;
	writer->output = (byte_vec){ 0 };
	recording_abandon(writer);
	return bytes;
}

bool recording_take(void *writer, const struct event *event)
{
	recording_write(writer, event);
	return true;
}
