#include "resolve/runtime/v8/v8_strings.h"

#include "resolve/runtime/script_text.h"

enum {
	MOST_PARTS = 1 << 14, /* of a string that was joined from others */
	CHARACTERS_AT_ONCE = 1 << 16,
	LONGEST_TEXT = 1024,
	/* In the type of an external string that leaves it to its owner to know where it is. */
	UNCACHED = 1 << 4,
};

/* Up to `count` characters of a string, from `start` on. */
struct part {
	uint64_t string;
	size_t start, count;
};

struct reading {
	struct v8_heap *heap;
	v8_string_reader *take;
	void *context;
	VEC(struct part) parts; /* the last comes first */
	bool is_out_of_reach;
};

static bool read_head(struct v8_heap *heap, uint64_t pointer, struct v8_object *string,
		      size_t *length)
{
	int32_t type = v8_heap_read(heap, pointer, string);

	*length = (uint32_t)v8_field(string, heap->layout->string.length);
	return type != V8_NO_TYPE && type < heap->layout->types.first_nonstring;
}

static bool read_characters(const struct reading *reading, const struct v8_object *string,
			    uint64_t address, struct part part)
{
	bool is_wide = !(string->type & reading->heap->layout->string.one_byte);
	uint64_t into_head = address - string->address + (part.start << is_wide);

	if (into_head < V8_OBJECT_HEAD && part.count << is_wide <= V8_OBJECT_HEAD - into_head) {
		reading->take(reading->context, (struct v8_characters){ string->bytes + into_head,
									part.count, is_wide });
		return true;
	}
	for (size_t done = 0; done < part.count; done += CHARACTERS_AT_ONCE) {
		size_t count = MIN(part.count - done, CHARACTERS_AT_ONCE);
		byte_vec bytes =
			v8_heap_copy(reading->heap, address + ((part.start + done) << is_wide),
				     count << is_wide);

		if (!bytes.count)
			return false;
		reading->take(reading->context,
			      (struct v8_characters){ bytes.items, count, is_wide });
		vec_free(&bytes);
	}
	return true;
}

static bool split(struct reading *reading, const struct v8_object *string, struct part part)
{
	uint64_t first = v8_field(string, reading->heap->layout->string.first);
	uint64_t second = v8_field(string, reading->heap->layout->string.second);
	struct v8_object head;
	size_t length;

	if (!read_head(reading->heap, first, &head, &length))
		return false;

	size_t skipped = MIN(part.start, length), taken = MIN(part.count, length - skipped);
	if (taken < part.count)
		vec_push(&reading->parts, { second, part.start - skipped, part.count - taken });
	if (taken)
		vec_push(&reading->parts, { first, skipped, taken });
	return true;
}

/* Hands it over, or puts the parts that it is made of in its place. */
static bool read_part(struct reading *reading, struct part part)
{
	const typeof(reading->heap->layout->string) *layout = &reading->heap->layout->string;
	struct v8_object string;
	size_t length;

	bool is_string = read_head(reading->heap, part.string, &string, &length);
	reading->is_out_of_reach = is_string ? string.type & UNCACHED : string.type != V8_NO_TYPE;
	if (!is_string || reading->is_out_of_reach || part.start > length)
		return false;
	part.count = MIN(part.count, length - part.start);

	int32_t shape = string.type & layout->shape_mask;
	if (shape == layout->sequential)
		return read_characters(reading, &string,
				       string.address + (uint64_t)layout->characters, part);
	if (shape == layout->external)
		return read_characters(reading, &string, v8_field(&string, layout->external_data),
				       part);
	if (shape == layout->cons)
		return split(reading, &string, part);
	if (shape == layout->sliced)
		part.start += (uint32_t)v8_integer(v8_field(&string, layout->offset));
	part.string = v8_field(&string, shape == layout->sliced ? layout->parent : layout->actual);
	vec_push(&reading->parts, part);
	return shape == layout->sliced || shape == layout->thin;
}

enum v8_string_result v8_string_read(struct v8_heap *heap, uint64_t pointer, size_t most,
				     v8_string_reader *take, void *context)
{
	struct reading reading = { heap, take, .context = context };
	bool is_read = read_part(&reading, (struct part){ pointer, 0, most });

	for (int i = 0; is_read && reading.parts.count && i < MOST_PARTS; i++)
		is_read = read_part(&reading, reading.parts.items[--reading.parts.count]);
	reading.is_out_of_reach |= is_read && reading.parts.count;
	vec_free(&reading.parts);
	return reading.is_out_of_reach ? V8_STRING_OUT_OF_REACH
	       : is_read	       ? V8_STRING_READ
				       : V8_STRING_UNREADABLE;
}

static void collect(void *context, struct v8_characters characters)
{
	u32_vec *units = context;

	for (size_t i = 0; i < characters.count; i++)
		vec_push(units, v8_character(characters, i));
}

char *v8_string_text(struct v8_heap *heap, uint64_t pointer)
{
	u32_vec units = { 0 };
	char *text = NULL;

	if (v8_string_read(heap, pointer, LONGEST_TEXT + 1, collect, &units) == V8_STRING_READ)
		text = script_text(
			cursor_over(units.items, MIN(units.count, LONGEST_TEXT) * sizeof(uint32_t)),
			sizeof(uint32_t), units.count > LONGEST_TEXT);
	vec_free(&units);
	return text;
}
