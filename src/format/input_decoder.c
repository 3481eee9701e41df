#include "format/input_decoder.h"

#define ZLIB_CONST
#include <errno.h>
#include <iconv.h>
#include <lzma.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

enum {
	ROOM = 64 * 1024,
	GZIP_WINDOW = 16 + MAX_WBITS,
	XZ_MEMORY = 256 << 20
};

/* Each step moves `in` and `out` on, and returns whether the data is sound. */
struct step {
	struct cursor in;
	uint8_t *out;
};

struct input_decoder {
	bool (*step)(struct input_decoder *decoder, struct step *step);
	bool is_whole, is_too_large;
	z_stream gzip;
	lzma_stream xz;
	ZSTD_DCtx *zstd;
	iconv_t text;
};

/* Files of all three kinds can be joined end to end. */
static bool step_gzip(struct input_decoder *decoder, struct step *step)
{
	z_stream *stream = &decoder->gzip;

	if (!stream->state	? inflateInit2(stream, GZIP_WINDOW)
	    : decoder->is_whole ? inflateReset(stream)
				: Z_OK)
		return false;
	stream->next_in = step->in.at;
	stream->avail_in = (uInt)cursor_left(&step->in);
	stream->next_out = step->out;
	stream->avail_out = ROOM;

	int result = inflate(stream, Z_NO_FLUSH);
	step->in.at = stream->next_in;
	step->out = stream->next_out;
	decoder->is_whole = result == Z_STREAM_END;
	return result == Z_OK || result == Z_STREAM_END || result == Z_BUF_ERROR;
}

static bool step_xz(struct input_decoder *decoder, struct step *step)
{
	lzma_stream *stream = &decoder->xz;

	if ((!stream->internal || decoder->is_whole) && lzma_stream_decoder(stream, XZ_MEMORY, 0))
		return false;
	stream->next_in = step->in.at;
	stream->avail_in = cursor_left(&step->in);
	stream->next_out = step->out;
	stream->avail_out = ROOM;

	lzma_ret result = lzma_code(stream, LZMA_RUN);
	step->in.at = stream->next_in;
	step->out = stream->next_out;
	decoder->is_whole = result == LZMA_STREAM_END;
	decoder->is_too_large = result == LZMA_MEMLIMIT_ERROR;
	return result == LZMA_OK || result == LZMA_STREAM_END || result == LZMA_BUF_ERROR;
}

static bool step_zstd(struct input_decoder *decoder, struct step *step)
{
	ZSTD_inBuffer in = { step->in.at, cursor_left(&step->in), 0 };
	ZSTD_outBuffer out = { step->out, ROOM, 0 };

	if (!decoder->zstd && !(decoder->zstd = ZSTD_createDCtx()))
		return false;

	size_t result = ZSTD_decompressStream(decoder->zstd, &out, &in);
	step->in.at += in.pos;
	step->out += out.pos;
	decoder->is_whole = !result;
	decoder->is_too_large =
		ZSTD_getErrorCode(result) == ZSTD_error_frameParameter_windowTooLarge;
	return !ZSTD_isError(result);
}

/* It is what `>` writes in Windows PowerShell. */
static bool step_utf16(struct input_decoder *decoder, struct step *step)
{
	size_t left = cursor_left(&step->in), room = ROOM;

	if (!decoder->text && (intptr_t)(decoder->text = iconv_open("UTF-8", "UTF-16")) == -1) {
		decoder->text = NULL;
		return false;
	}

	size_t result =
		iconv(decoder->text, (char **)&step->in.at, &left, (char **)&step->out, &room);
	decoder->is_whole = !left;
	return result != SIZE_MAX || errno != EILSEQ;
}

struct input_decoder *input_decoder_create(struct cursor start)
{
	static const struct {
		const char *magic;
		bool (*step)(struct input_decoder *decoder, struct step *step);
	} kinds[] = { { "\x1f\x8b\x08", step_gzip },
		      { "\3757zXZ", step_xz },
		      { "\x28\xb5\x2f\xfd", step_zstd },
		      { "\xff\xfe", step_utf16 },
		      { "\xfe\xff", step_utf16 } };

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		if (cursor_left(&start) < strlen(kinds[i].magic) ||
		    memcmp(start.at, kinds[i].magic, strlen(kinds[i].magic)) != 0)
			continue;

		struct input_decoder *decoder = NEW(struct input_decoder);
		decoder->step = kinds[i].step;
		return decoder;
	}
	return NULL;
}

void input_decoder_destroy(struct input_decoder *decoder)
{
	if (!decoder)
		return;
	inflateEnd(&decoder->gzip);
	lzma_end(&decoder->xz);
	ZSTD_freeDCtx(decoder->zstd);
	if (decoder->text)
		iconv_close(decoder->text);
	free(decoder);
}

enum decoder_result input_decoder_run(struct input_decoder *decoder, struct cursor *supply,
				      byte_vec *plain)
{
	if (decoder->is_whole && !cursor_left(supply))
		return DECODER_WHOLE;
	vec_reserve(plain, plain->count + ROOM);

	uint8_t *out = plain->items + plain->count;
	struct step step = { *supply, out };
	bool is_sound = decoder->step(decoder, &step);
	bool has_moved = step.in.at != supply->at || step.out != out;

	plain->count += (size_t)(step.out - out);
	*supply = step.in;
	return !is_sound ? DECODER_FAILED : has_moved ? DECODER_GOING : DECODER_HUNGRY;
}

const char *input_decoder_problem(const struct input_decoder *decoder)
{
	if (decoder->step == step_utf16)
		return decoder->text ? "it starts as UTF-16, but has bytes that are not"
				     : "it is in UTF-16, which this machine's C library cannot "
				       "convert; save it as UTF-8";
	return decoder->is_too_large
		       ? "it takes too much memory to unpack; unpack it yourself first"
		       : "its compression is damaged";
}
