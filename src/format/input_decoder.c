#include "format/input_decoder.h"

#define ZLIB_CONST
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
	uint8_t *out, *end;
};

struct input_decoder {
	bool (*step)(struct input_decoder *decoder, struct step *step);
	bool is_whole, is_too_large;
	bool is_big_endian;
	z_stream gzip;
	lzma_stream xz;
	ZSTD_DCtx *zstd;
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

static uint32_t next_unit(const struct input_decoder *decoder, struct cursor *in)
{
	uint16_t unit = (uint16_t)cursor_number(in, sizeof(unit));

	return decoder->is_big_endian ? __builtin_bswap16(unit) : unit;
}

/* It is what `>` writes in Windows PowerShell. */
static bool step_utf16(struct input_decoder *decoder, struct step *step)
{
	static const uint8_t leads[] = { 0, 0xc0, 0xe0, 0xf0 };

	for (struct cursor in = step->in; step->end - step->out >= 4; step->in = in) {
		uint32_t code = next_unit(decoder, &in);

		if ((code & 0xfc00) == 0xd800)
			code = 0x10000 + ((code & 0x3ff) << 10 | (next_unit(decoder, &in) & 0x3ff));
		if (in.failed)
			break;

		int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
		*step->out++ = (uint8_t)(leads[more] | code >> 6 * more);
		while (more--)
			*step->out++ = (uint8_t)(0x80 | (code >> 6 * more & 0x3f));
	}
	decoder->is_whole = !cursor_left(&step->in);
	return true;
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
		decoder->is_big_endian = start.at[0] == 0xfe;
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
	free(decoder);
}

enum decoder_result input_decoder_run(struct input_decoder *decoder, byte_vec *supply,
				      byte_vec *plain)
{
	if (decoder->is_whole && !supply->count)
		return DECODER_WHOLE;
	vec_reserve(plain, plain->count + ROOM);

	uint8_t *out = plain->items + plain->count;
	struct step step = { cursor_over(supply->items, supply->count), out, out + ROOM };
	bool is_sound = decoder->step(decoder, &step);
	size_t taken = supply->count - cursor_left(&step.in);

	plain->count += (size_t)(step.out - out);
	vec_erase(supply, 0, taken);
	if (decoder->is_too_large)
		return DECODER_TOO_LARGE;
	return !is_sound		  ? DECODER_DAMAGED
	       : taken || step.out != out ? DECODER_GOING
					  : DECODER_HUNGRY;
}
