/* A file or a pipe, read in order. gzip, xz, zstd and UTF-16 are decoded on the way. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"
#include "base/vec.h"

/* Bytes, of which the first have been used. */
struct input_buffer {
	byte_vec bytes;
	size_t consumed;
};

static inline struct cursor input_buffer_rest(const struct input_buffer *buffer)
{
	return cursor_over(buffer->bytes.items ? buffer->bytes.items + buffer->consumed : NULL,
			   buffer->bytes.count - buffer->consumed);
}

enum {
	MOST_ENCODINGS = 2 /* UTF-16, and a compression around it */
};

struct input {
	int fd;
	const char *name;	/* for messages */
	bool is_stream;		/* not a regular file, so more may come at any time */
	uint64_t size, fetched; /* in bytes as stored; a stream has no size */
	uint64_t offset;	/* of the next decoded byte */
	const char *problem;	/* why it ended early, or NULL */
	bool is_refused;	/* the problem is that it has passed a limit */
	uint64_t unpacked;	/* bytes that have come out of compression */

	/* If set, called before each read(). It may wait for `fd`; false ends the input. */
	bool (*before_read)(void *context, const struct input *input);
	void *context;

	/* The first buffer has the bytes as stored. Each decoder makes the next from its own. */
	struct input_buffer buffers[MOST_ENCODINGS + 1];
	struct input_decoder *decoders[MOST_ENCODINGS];
	size_t encodings;
	bool has_ended;
};

/* "-" is standard input. The path must outlive the input. Nothing is read yet. */
bool input_open(struct input *input, const char *path, struct error *error);
void input_close(struct input *input);
/* What comes next, without consuming it: at least `size` bytes, unless the input ends first. */
struct cursor input_peek(struct input *input, size_t size);
/* At most as much as has been peeked at. */
void input_skip(struct input *input, size_t size);
/* Fewer than `size` bytes only at the end. */
size_t input_read(struct input *input, void *bytes, size_t size);
/* Whether reading on would wait for the writer. */
bool input_would_wait(const struct input *input);
/* Ends the input, since it has passed a limit. `problem` must last. */
void input_refuse(struct input *input, const char *problem);
#define input_fail(input, error)                                                                   \
	error_set(error, "cannot read %s: %s", (input)->name, (input)->problem)
/* Counts bytes that are unpacked from it. False, and refused, if it is a decompression bomb. */
bool input_count_unpacked(struct input *input, uint64_t size);
/* Looks at how the input starts, and from then on decodes it if it needs that. */
void input_detect_encoding(struct input *input);
/*
 * For a format that has its index at its end; nothing may have been skipped yet. A pipe or a
 * compressed file is first copied to a temporary one.
 */
bool input_make_seekable(struct input *input, struct error *error);
void input_seek(struct input *input, uint64_t offset);

#define input_starts_with(input, magic) input_has_prefix(input, magic, sizeof(magic) - 1)
bool input_has_prefix(struct input *input, const void *bytes, size_t size);
