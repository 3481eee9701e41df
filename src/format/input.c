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
	/* In bytes as stored; see look_for_bomb(). */
	ALWAYS_SCOUTED = 256 << 10,
	MOST_SCOUTED = 16 << 20,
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

static void forget_bytes(struct input *input)
{
	for (; input->encodings; input->encodings--)
		input_decoder_destroy(input->decoders[input->encodings - 1]);
	for (size_t i = 0; i < ARRAY_SIZE(input->buffers); i++) {
		vec_free(&input->buffers[i].bytes);
		input->buffers[i].consumed = 0;
	}
	input->has_ended = input->is_refused;
}

void input_close(struct input *input)
{
	forget_bytes(input);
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

static void check_ratio(struct input *input, uint64_t unpacked)
{
	if (unpacked > UNPACKED_AT_ANY_RATIO + LARGEST_RATIO * input->fetched)
		input_refuse(input,
			     "it unpacks to over 500 times its size, which no real profile does");
}

bool input_count_unpacked(struct input *input, uint64_t size)
{
	check_ratio(input, input->unpacked += size);
	return !input->is_refused;
}

/* Adds to one of the buffers, unless the file has ended. */
/* NOLINTNEXTLINE(misc-no-recursion): once for each of the few encodings */
static bool refill(struct input *input, size_t level)
{
	struct input_buffer *buffer = &input->buffers[level];

	vec_erase(&buffer->bytes, 0, buffer->consumed);
	buffer->consumed = 0;
	if (!level)
		return fetch(input, &buffer->bytes);

	struct input_decoder *decoder = input->decoders[level - 1];
	struct cursor supply = input_buffer_rest(&buffer[-1]);
	size_t before = buffer->bytes.count;
	enum decoder_result result = input_decoder_run(decoder, &supply, &buffer->bytes);

	buffer[-1].consumed = buffer[-1].bytes.count - cursor_left(&supply);
	if (!input_count_unpacked(input, buffer->bytes.count - before))
		return false;
	if (result == DECODER_FAILED)
		input->problem = input_decoder_problem(decoder);
	if (result == DECODER_FAILED || result == DECODER_GOING)
		return result == DECODER_GOING;
	if (refill(input, level - 1))
		return true;
	if (result == DECODER_HUNGRY && !input->problem)
		input->problem = "it is cut short";
	return false;
}

struct cursor input_peek(struct input *input, size_t size)
{
	const struct input_buffer *buffer = &input->buffers[input->encodings];

	while (buffer->bytes.count - buffer->consumed < size && !input->has_ended)
		input->has_ended = !refill(input, input->encodings);
	return input_buffer_rest(buffer);
}

void input_skip(struct input *input, size_t size)
{
	input->buffers[input->encodings].consumed += size;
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

/*
 * Unpacks the start of the file and throws that away, for as long as it may be a bomb. That is many
 * times quicker than to parse it on the way to the limit.
 */
static void look_for_bomb(struct input *input)
{
	byte_vec *stored = &input->buffers[0].bytes, plain = { 0 };
	struct input_decoder *scout = input_decoder_create(input_buffer_rest(&input->buffers[0]));
	uint64_t unpacked = 0;

	for (size_t used = 0; !input->is_refused; plain.count = 0) {
		struct cursor supply = cursor_over(stored->items + used, stored->count - used);
		enum decoder_result result = input_decoder_run(scout, &supply, &plain);
		bool is_suspect = used < ALWAYS_SCOUTED || unpacked > used * (LARGEST_RATIO / 2);

		used = stored->count - cursor_left(&supply);
		check_ratio(input, unpacked += plain.count);
		if (result != DECODER_GOING &&
		    (result == DECODER_FAILED || !is_suspect || used > MOST_SCOUTED ||
		     input_would_wait(input) || !fetch(input, stored)))
			break;
	}
	vec_free(&plain);
	input_decoder_destroy(scout);
}

void input_detect_encoding(struct input *input)
{
	while (input->encodings < MOST_ENCODINGS && !input->is_refused) {
		struct input_decoder *decoder =
			input_decoder_create(input_peek(input, DECODER_MAGIC_SIZE));

		if (!decoder)
			return;
		input->decoders[input->encodings++] = decoder;
		input->has_ended = false;
		if (input->encodings == 1)
			look_for_bomb(input);
	}
}

bool input_make_seekable(struct input *input, struct error *error)
{
	if (!input->is_stream && !input->encodings)
		return true;

	const char *folder = getenv("TMPDIR") ?: "/var/tmp";
	char *path = xasprintf("%s/functop-XXXXXX", folder);
	int copy = mkostemp(path, O_CLOEXEC);
	bool is_copied = copy >= 0 && !unlink(path);

	free(path);
	for (struct cursor next; is_copied && (next = input_peek(input, 1), cursor_left(&next));
	     input_skip(input, cursor_left(&next)))
		is_copied = file_write_all(copy, next.at, cursor_left(&next));
	if (!is_copied) {
		file_close(&copy);
		return error_set(
			error,
			"%s has to be copied before it can be read, and cannot be written to "
			"%s: %s; set TMPDIR to another folder",
			input->name, folder, strerror(errno));
	}
	file_close(&input->fd);
	input->fd = copy;
	input->size = input->offset;
	input_seek(input, 0);
	return true;
}

void input_seek(struct input *input, uint64_t offset)
{
	forget_bytes(input);
	input->offset = input->fetched = MIN(offset, input->size);
	lseek(input->fd, (off_t)input->offset, SEEK_SET);
}
