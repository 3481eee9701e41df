#include "base/clock.h"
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
	bool must_empty_file, is_pipe;
	ZSTD_CCtx *compressor;
	struct event_codec codec;
	byte_vec block, output;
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

void recording_write(struct recording_writer *writer, const struct event *event)
{
	event_encode(&writer->codec, event, &writer->block);
	if (writer->block.count >= FULL_BLOCK)
		recording_flush(writer);
}

static int send_output(struct recording_writer *writer, uint64_t patience)
{
	byte_vec *output = &writer->output;
	uint64_t deadline = clock_now() + patience;
	size_t sent = 0;

	/* The descriptor is shared, so it has to stay blocking. A ready pipe takes PIPE_BUF at
	 * once. */
	while (sent < output->count && poll(&(struct pollfd){ writer->fd, POLLOUT, 0 }, 1,
					    clock_poll_timeout(deadline)) > 0) {
		size_t size = MIN(output->count - sent, writer->is_pipe ? PIPE_BUF : SIZE_MAX);

		if (!file_write_all(writer->fd, output->items + sent, size))
			return errno;
		sent += size;
	}
	vec_erase(output, 0, sent);
	return output->count > LARGEST_BACKLOG ? ENOBUFS : 0;
}

static int write_block(struct recording_writer *writer)
{
	size_t room = ZSTD_compressBound(writer->block.count);
	byte_vec *output = &writer->output;
	uint32_t length;

	if (writer->must_empty_file) {
		if (ftruncate(writer->fd, 0))
			return errno;
		fchmod(writer->fd, 0600);
		writer->must_empty_file = false;
	}
	vec_reserve(output, output->count + sizeof(length) + room);

	size_t size =
		ZSTD_compress2(writer->compressor, output->items + output->count + sizeof(length),
			       room, writer->block.items, writer->block.count);
	if (ZSTD_isError(size))
		return ENOMEM;
	length = (uint32_t)size;
	memcpy(output->items + output->count, &length, sizeof(length));
	output->count += sizeof(length) + size;
	return send_output(writer, PIPE_PATIENCE);
}

int recording_flush(struct recording_writer *writer)
{
	if (!writer->block.count)
		return writer->failure;
	if (!writer->failure)
		writer->failure = write_block(writer);
	writer->block.count = 0;
	writer->codec.previous_time = 0;
	return writer->failure;
}

int recording_finish(struct recording_writer *writer, int interrupt)
{
	event_encode_end(&writer->block);

	int failure = recording_flush(writer);
	for (size_t left; !failure && (left = writer->output.count);) {
		failure = send_output(writer, SECOND);
		if (!failure && writer->output.count == left &&
		    poll(&(struct pollfd){ interrupt, POLLIN, 0 }, 1, 0) > 0)
			failure = EINTR;
	}
	recording_abandon(writer);
	return failure;
}

void recording_abandon(struct recording_writer *writer)
{
	ZSTD_freeCCtx(writer->compressor);
	vec_free(&writer->block);
	vec_free(&writer->output);
	free(writer);
}
