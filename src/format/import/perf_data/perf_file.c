/* The layout is in perf's Documentation/perf.data-file-format.txt. */
#include "format/import/perf_data/perf_file.h"

#include "format/import/file_events.h"

#define MAGIC UINT64_C(0x32454c4946524550) /* PERFILE2, on a little-endian machine */
#define DAMAGED "a record is damaged"
#define CUT_SHORT "it is cut short"

enum {
	PIPE_HEADER_SIZE = 16,
	FILE_HEADER_SIZE = 104,
	FEATURE_COUNT = 256,
	LARGEST_SECTION = 256 << 20,
	UNPACKED_AT_ONCE = 256 << 10,
};

struct section {
	uint64_t offset, size;
};

struct file_header {
	uint64_t entry_size;
	struct section events, records;
	uint64_t features[FEATURE_COUNT / 64];
};

static struct cursor peek(const struct perf_file *file, size_t size)
{
	return cursor_in_order(input_peek(file->input, size), file->is_big_endian);
}

/* Empty unless all of it is there. It lasts until the input is used again. */
static struct cursor read_section(const struct perf_file *file, struct section section)
{
	struct input *input = file->input;

	if (section.size > LARGEST_SECTION || section.offset > input->size ||
	    section.size > input->size - section.offset)
		return cursor_over(NULL, 0);
	input_seek(input, section.offset);

	struct cursor bytes = peek(file, section.size);
	return cursor_part(&bytes, section.size);
}

static struct section take_section(struct cursor *bytes)
{
	uint64_t offset = cursor_u64(bytes);

	return (struct section){ offset, cursor_u64(bytes) };
}

static bool read_file_header(const struct perf_file *file, struct file_header *header)
{
	struct cursor bytes = peek(file, FILE_HEADER_SIZE);

	cursor_take(&bytes, PIPE_HEADER_SIZE);
	header->entry_size = cursor_u64(&bytes);
	header->events = take_section(&bytes);
	header->records = take_section(&bytes);
	take_section(&bytes); /* no longer used */
	for (size_t i = 0; i < ARRAY_SIZE(header->features); i++)
		header->features[i] = cursor_u64(&bytes);
	/* They are longs, whose size the file does not give. But perf always names the host. */
	if (file->is_big_endian && !(header->features[0] >> FEATURE_HOST & 1))
		for (size_t i = 0; i < ARRAY_SIZE(header->features); i++)
			header->features[i] = header->features[i] << 32 | header->features[i] >> 32;
	return !bytes.failed;
}

/* Each entry is an event's attributes, and where its ids are. */
static bool read_events(struct perf_file *file, const struct file_header *header)
{
	struct cursor stored = read_section(file, header->events);
	size_t size = cursor_left(&stored);

	if (!size || header->entry_size <= sizeof(struct section) || size % header->entry_size)
		return false;

	void *copy = xmemdup(stored.at, size);
	for (struct cursor entries = cursor_in_order(cursor_over(copy, size), file->is_big_endian);
	     cursor_left(&entries) && !file->input->is_refused;) {
		struct cursor attr =
			cursor_part(&entries, header->entry_size - sizeof(struct section));

		if (!perf_header_add_event(&file->header, attr,
					   read_section(file, take_section(&entries))))
			input_refuse(file->input, TOO_MANY_EVENTS);
	}
	free(copy);
	return true;
}

/* A table of those that are there follows the records. */
static void read_features(struct perf_file *file, const struct file_header *header)
{
	struct section entry = { file->end, sizeof(entry) };

	for (size_t feature = 0; feature < FEATURE_COUNT; feature++) {
		if (!(header->features[feature / 64] >> feature % 64 & 1))
			continue;
		if (perf_header_uses_feature(feature)) {
			struct cursor place = read_section(file, entry);
			struct section section = take_section(&place);
			struct cursor bytes = read_section(file, section);

			if (place.failed || cursor_left(&bytes) != section.size)
				file->is_unfinished = true;
			else
				perf_header_add_feature(&file->header, feature, bytes);
		}
		entry.offset += sizeof(entry);
	}
}

bool perf_file_recognises(struct cursor start)
{
	uint64_t magic = cursor_u64(&start);

	return magic == MAGIC || magic == __builtin_bswap64(MAGIC);
}

bool perf_file_open(struct perf_file *file, struct error *error)
{
	struct input *input = file->input;
	struct cursor start = input_peek(input, PIPE_HEADER_SIZE);
	struct file_header header = { 0 };

	file->end = UINT64_MAX;
	file->is_big_endian = start.is_big_endian = cursor_u64(&start) != MAGIC;
	if (cursor_u64(&start) == PIPE_HEADER_SIZE) {
		input_skip(input, PIPE_HEADER_SIZE);
		return true;
	}
	if (!input_make_seekable(input, error))
		return false;
	if (!read_file_header(file, &header) || !read_events(file, &header))
		return error_set(
			error,
			"%s is cut short or damaged in its header, so nothing in it can be read",
			input->name);
	/* perf fills in the size when it ends. */
	file->is_unfinished = !header.records.size;
	if (header.records.size &&
	    !__builtin_add_overflow(header.records.offset, header.records.size, &file->end))
		read_features(file, &header);
	input_seek(input, header.records.offset);
	return true;
}

static struct perf_event_header take_header(struct cursor *bytes)
{
	struct perf_event_header header = { .type = cursor_u32(bytes) };

	header.misc = cursor_u16(bytes);
	header.size = cursor_u16(bytes);
	return header;
}

static bool stop(struct perf_file *file, const char *problem)
{
	file->problem = file->input->problem ?: problem;
	return false;
}

/* Some are followed by data that their size leaves out. */
static void skip_attachment(struct perf_file *file, uint64_t size)
{
	input_skip(file->input, file->taken);
	file->taken = 0;
	for (struct cursor next; size && (next = input_peek(file->input, 1), cursor_left(&next));) {
		size_t step = MIN(size, cursor_left(&next));

		input_skip(file->input, step);
		size -= step;
	}
	if (size)
		stop(file, CUT_SHORT);
}

static bool next_stored(struct perf_file *file, struct perf_event_header *header,
			struct cursor *body)
{
	struct input *input = file->input;

	input_skip(input, file->taken);
	file->taken = 0;
	if (input->offset >= file->end)
		return false;

	struct cursor bytes = peek(file, sizeof(*header));
	if (!cursor_left(&bytes))
		return stop(file, file->end == UINT64_MAX ? NULL : CUT_SHORT);
	*header = take_header(&bytes);
	if (bytes.failed || header->size < sizeof(*header))
		return stop(file, bytes.failed ? CUT_SHORT : DAMAGED);
	bytes = peek(file, header->size);
	cursor_take(&bytes, sizeof(*header));
	*body = cursor_part(&bytes, header->size - sizeof(*header));
	if (bytes.failed)
		return stop(file, CUT_SHORT);
	file->taken = header->size;
	return true;
}

static void unpack_more(struct perf_file *file)
{
	byte_vec *bytes = &file->unpacked.bytes;

	vec_erase(bytes, 0, file->unpacked.consumed);
	file->unpacked.consumed = 0;
	vec_reserve(bytes, bytes->count + UNPACKED_AT_ONCE);

	ZSTD_outBuffer out = { bytes->items + bytes->count, UNPACKED_AT_ONCE, 0 };
	if (!(file->unpacker = file->unpacker ?: ZSTD_createDCtx()) ||
	    ZSTD_isError(ZSTD_decompressStream(file->unpacker, &out, &file->packed)) ||
	    !input_count_unpacked(file->input, out.pos))
		stop(file, "its compression is damaged");
	bytes->count += out.pos;
	file->may_unpack_more = file->packed.pos < file->packed.size || out.pos == out.size;
}

/* All compressed records are one stream, which is cut anywhere. */
static bool next_unpacked(struct perf_file *file, struct perf_event_header *header,
			  struct cursor *body)
{
	for (; !file->problem; unpack_more(file)) {
		struct cursor bytes =
			cursor_in_order(input_buffer_rest(&file->unpacked), file->is_big_endian);

		*header = take_header(&bytes);
		if (!bytes.failed &&
		    (header->size < sizeof(*header) || header->type >= TOOL_RECORD_EVENT))
			return stop(file, DAMAGED);
		*body = cursor_part(&bytes, header->size - sizeof(*header));
		if (!bytes.failed) {
			file->unpacked.consumed += header->size;
			return true;
		}
		if (!file->may_unpack_more)
			break;
	}
	return false;
}

static void start_unpacking(struct perf_file *file, struct cursor bytes)
{
	file->packed = (ZSTD_inBuffer){ bytes.at, cursor_left(&bytes), 0 };
	file->may_unpack_more = true;
}

static void add_event(struct perf_file *file, struct cursor body)
{
	struct cursor start = body;
	uint32_t size = (cursor_u32(&start), cursor_u32(&start));
	struct cursor attr = cursor_part(&body, size ?: PERF_ATTR_SIZE_VER0);

	if (body.failed)
		stop(file, DAMAGED);
	else if (!perf_header_add_event(&file->header, attr, body))
		input_refuse(file->input, TOO_MANY_EVENTS);
}

/* Returns whether there is nothing more to do with it. */
static bool take_own_record(struct perf_file *file, struct perf_event_header header,
			    struct cursor body)
{
	uint64_t number;

	switch (header.type) {
	case TOOL_RECORD_EVENT:
		add_event(file, body);
		return true;
	case TOOL_RECORD_BUILD_ID:
		perf_header_add_build_id(&file->header, header.misc, body);
		return true;
	case TOOL_RECORD_EVENT_UPDATE:
		perf_header_add_update(&file->header, body);
		return true;
	case TOOL_RECORD_FEATURE:
		number = cursor_u64(&body);
		perf_header_add_feature(&file->header, number, body);
		return true;
	case TOOL_RECORD_COMPRESSED:
		start_unpacking(file, body);
		return true;
	case TOOL_RECORD_COMPRESSED_PADDED:
		number = cursor_u64(&body);
		start_unpacking(file, cursor_part(&body, number));
		return true;
	case TOOL_RECORD_TRACING_DATA:
		skip_attachment(file, cursor_u32(&body));
		return true;
	case TOOL_RECORD_HARDWARE_TRACE:
		skip_attachment(file, cursor_u64(&body));
		return false;
	default:
		return false;
	}
}

bool perf_file_next(struct perf_file *file, struct perf_event_header *header, struct cursor *body)
{
	while (!next_unpacked(file, header, body)) {
		if (file->problem || file->input->is_refused || !next_stored(file, header, body))
			return false;
		if (!take_own_record(file, *header, *body))
			break;
	}
	return !file->input->is_refused;
}

void perf_file_free(struct perf_file *file)
{
	perf_header_free(&file->header);
	ZSTD_freeDCtx(file->unpacker);
	vec_free(&file->unpacked.bytes);
}
