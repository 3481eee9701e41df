#include "format/input.h"

#include "base/file.h"
#include "format/input_decoder.h"

#include <errno.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
	CHUNK_SIZE = 64 * 1024,
	/* Real traces unpack to less than a hundred times their size. */
	LARGEST_RATIO = 500,
	UNPACKED_AT_ANY_RATIO = 128 << 20,
};

bool input_open(struct input *input, const char *path, struct error *error)
{
	bool is_standard = !strcmp(path, "-");
	struct stat status;

	*input = (struct input){ is_standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
					     : open(path, O_RDONLY | O_CLOEXEC),
				 .name = is_standard ? "standard input" : path };
	if (input->fd < 0 || fstat(input->fd, &status)) {
		file_close(&input->fd);
		return error_set(error, "cannot open %s: %s", path, strerror(errno));
	}
	input->is_stream = !S_ISREG(status.st_mode);
	input->size = input->is_stream ? 0 : (uint64_t)status.st_size;
	return true;
}

void input_close(struct input *input)
{
	input_decoder_destroy(input->decoder);
	input->decoder = NULL;
	vec_free(&input->encoded);
	vec_free(&input->buffer);
	file_close(&input->fd);
}

/* Adds to `bytes`, unless the file has ended. */
static bool fetch(struct input *input, byte_vec *bytes)
{
	ssize_t got;

	vec_reserve(bytes, bytes->count + CHUNK_SIZE);
	do {
		if (input->before_read && !input->before_read(input->context, input)) {
			input->problem = "reading was stopped";
			return false;
		}
		got = read(input->fd, bytes->items + bytes->count, CHUNK_SIZE);
	} while (got < 0 &&
		 (errno == EINTR ||
		  (errno == EAGAIN && poll(&(struct pollfd){ input->fd, POLLIN, 0 }, 1, -1))));
	if (got < 0)
		input->problem = strerror(errno);
	bytes->count += (size_t)MAX(got, 0);
	input->fetched += (size_t)MAX(got, 0);
	return got > 0;
}

void input_refuse(struct input *input, const char *problem)
{
	if (!input->is_refused)
		input->problem = problem;
	input->is_refused = input->has_ended = true;
}

bool input_count_unpacked(struct input *input, uint64_t size)
{
	input->unpacked += size;
	if (input->unpacked > UNPACKED_AT_ANY_RATIO + LARGEST_RATIO * input->fetched)
		input_refuse(input,
			     "it unpacks to over 500 times its size, which no real profile does");
	return !input->is_refused;
}

static bool refill(struct input *input)
{
	size_t before = input->buffer.count;

	if (!input->decoder)
		return fetch(input, &input->buffer);

	enum decoder_result result =
		input_decoder_run(input->decoder, &input->encoded, &input->buffer);
	if (!input_count_unpacked(input, input->buffer.count - before))
		return false;
	if (result == DECODER_DAMAGED)
		input->problem = "its compression is damaged";
	if (result == DECODER_TOO_LARGE)
		input->problem = "it takes too much memory to unpack; unpack it yourself first";
	if (result != DECODER_HUNGRY && result != DECODER_WHOLE)
		return result == DECODER_GOING;
	if (fetch(input, &input->encoded))
		return true;
	if (result == DECODER_HUNGRY && !input->problem)
		input->problem = "it is cut short";
	return false;
}

struct cursor input_peek(struct input *input, size_t size)
{
	while (input->buffer.count - input->consumed < size && !input->has_ended) {
		vec_erase(&input->buffer, 0, input->consumed);
		input->consumed = 0;
		input->has_ended = !refill(input);
	}
	return cursor_over(input->buffer.items ? input->buffer.items + input->consumed : NULL,
			   input->buffer.count - input->consumed);
}

void input_skip(struct input *input, size_t size)
{
	input->consumed += size;
	input->offset += size;
}

size_t input_read(struct input *input, void *bytes, size_t size)
{
	struct cursor next = input_peek(input, size);

	size = MIN(size, cursor_left(&next));
	if (size)
		memcpy(bytes, next.at, size);
	input_skip(input, size);
	return size;
}

bool input_would_wait(const struct input *input)
{
	return input->is_stream && !input->has_ended &&
	       !poll(&(struct pollfd){ input->fd, POLLIN, 0 }, 1, 0);
}

bool input_has_prefix(struct input *input, const void *bytes, size_t size)
{
	struct cursor next = input_peek(input, size);

	return next.at && cursor_left(&next) >= size && !memcmp(next.at, bytes, size);
}

void input_detect_encoding(struct input *input)
{
	struct cursor start = input_peek(input, DECODER_MAGIC_SIZE);

	if (input->decoder || !(input->decoder = input_decoder_create(start)))
		return;
	vec_append(&input->encoded, start.at, cursor_left(&start));
	input->buffer.count = input->consumed = 0;
	input->has_ended = false;
}
