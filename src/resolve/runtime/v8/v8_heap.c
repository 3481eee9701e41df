#include "resolve/runtime/v8/v8_heap.h"

enum {
	SMALLEST_PAGE = 4096,
	MOST_MAPS = 1 << 14,
};

uint64_t v8_field(const struct v8_object *object, int32_t offset)
{
	uint64_t word = 0;

	if (offset >= 0 && offset <= V8_OBJECT_HEAD - V8_WORD)
		memcpy(&word, object->bytes + offset, sizeof(word));
	return word;
}

/* The next page may not be there, if the object ends before it. */
static bool read_head(struct v8_heap *heap, uint64_t pointer, struct v8_object *object)
{
	*object = (struct v8_object){ v8_address(pointer), .type = V8_NO_TYPE };
	if (!v8_is_pointer(pointer))
		return false;

	size_t first = MIN(SMALLEST_PAGE - object->address % SMALLEST_PAGE, sizeof(object->bytes));
	struct memory_piece pieces[] = {
		{ object->address, object->bytes, .size = first },
		{ object->address + first, object->bytes + first,
		  .size = sizeof(object->bytes) - first },
	};
	process_memory_gather(&heap->memory, pieces, pieces[1].size ? 2 : 1);
	return pieces[0].is_read;
}

static int32_t type_in(const struct v8_heap *heap, const struct v8_object *map)
{
	return (uint16_t)v8_field(map, heap->layout->map_type);
}

/* The maps that matter here are read-only, and last as long as the process. */
int32_t v8_heap_type(struct v8_heap *heap, uint64_t map)
{
	const struct map_entry *known = map_find(&heap->types, map);
	struct v8_object object, of_maps;

	if (known)
		return (int32_t)known->value;
	if (!read_head(heap, map, &object) || !read_head(heap, v8_field(&object, 0), &of_maps) ||
	    type_in(heap, &of_maps) != heap->layout->types.map)
		return V8_NO_TYPE;
	if (heap->types.count >= MOST_MAPS)
		map_free(&heap->types);
	map_insert(&heap->types, map)->value = (uint64_t)type_in(heap, &object);
	return type_in(heap, &object);
}

int32_t v8_heap_read(struct v8_heap *heap, uint64_t pointer, struct v8_object *object)
{
	if (read_head(heap, pointer, object))
		object->type = v8_heap_type(heap, v8_field(object, 0));
	return object->type;
}

static int32_t length_of(const struct v8_heap *heap, const struct v8_object *array)
{
	uint64_t length = v8_field(array, heap->layout->array_length);

	return array->type != V8_NO_TYPE && v8_is_integer(length) ? MAX(v8_integer(length), 0) : 0;
}

uint64_t v8_heap_element(struct v8_heap *heap, const struct v8_object *array, int32_t index)
{
	if (index < 0 || index >= length_of(heap, array))
		return 0;

	uint64_t offset = (uint64_t)heap->layout->array_data + (uint64_t)index * V8_WORD;
	return offset <= V8_OBJECT_HEAD - V8_WORD
		       ? v8_field(array, (int32_t)offset)
		       : process_memory_number(&heap->memory, array->address + offset, V8_WORD);
}

byte_vec v8_heap_copy(struct v8_heap *heap, uint64_t address, size_t size)
{
	byte_vec bytes = { 0 };

	if (!size || size > LARGEST_MEMORY_READ)
		return bytes;
	bytes = (byte_vec){ xmalloc(size), size, size };
	if (!process_memory_read(&heap->memory, address, bytes.items, size))
		vec_free(&bytes);
	return bytes;
}

byte_vec v8_heap_bytes(struct v8_heap *heap, uint64_t pointer)
{
	const struct v8_layout *layout = heap->layout;
	struct v8_object array;
	int32_t type = v8_heap_read(heap, pointer, &array);
	byte_vec bytes = { 0 };

	if (type != layout->types.byte_array && type != layout->types.trusted_byte_array)
		return bytes;

	int32_t length = length_of(heap, &array);
	if (length > V8_OBJECT_HEAD - layout->array_data)
		return v8_heap_copy(heap, array.address + (uint64_t)layout->array_data,
				    (size_t)length);
	vec_append(&bytes, array.bytes + layout->array_data, (size_t)length);
	return bytes;
}

void v8_heap_free(struct v8_heap *heap)
{
	map_free(&heap->types);
}
