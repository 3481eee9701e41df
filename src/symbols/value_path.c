#include "symbols/value_path.h"

#include "base/suggest.h"

#include <inttypes.h>

enum {
	MOST_NAMED_FIELDS = 12
};

struct walk {
	struct value_path *found;
	struct type_cursor *cursor;
	text_buffer so_far; /* as it is written */
	bool is_in_memory;  /* it has the address of the value, and not the value */
	struct member_place member;
	struct error *error;
};

static bool load(struct walk *walk, uint64_t size)
{
	if (walk->found->loads == MOST_PATH_LOADS)
		return error_reject(walk->error, "%s goes through more than %d pointers",
				    walk->so_far.items, MOST_PATH_LOADS);
	walk->found->loads++;
	walk->found->size = (uint8_t)size;
	return true;
}

static bool add_offset(struct walk *walk, uint64_t count, uint64_t size)
{
	int32_t *offset = &walk->found->offsets[walk->found->loads], added;

	return (!__builtin_mul_overflow(count, size, &added) &&
		!__builtin_add_overflow(*offset, added, offset)) ||
	       error_reject(walk->error, "what follows %s is more than 2 GiB from its start",
			    walk->so_far.items);
}

static bool go_through_pointer(struct walk *walk)
{
	if (walk->is_in_memory && !load(walk, sizeof(void *)))
		return false;
	walk->is_in_memory = true;
	return walk->cursor->enter(walk->cursor) ||
	       error_reject(walk->error, "%s points to void, so it has no parts",
			    walk->so_far.items);
}

static bool refuse_member(const struct walk *walk, struct type_facts type, const char *name,
			  text_list *others)
{
	struct suggestions near = { .wanted = name };
	text_buffer names = { 0 };

	vec_foreach(other, others) {
		suggest_consider(&near, *other);
		if (other - others->items < MOST_NAMED_FIELDS)
			text_append_item(&names, "%s", *other);
	}
	if (!type.size && !others->count)
		error_format(walk->error, true,
			     "the debug information names %s, but does not have its fields",
			     type.name);
	else if (near.count)
		error_format(walk->error, true, "%s has no field '%s'%s", walk->so_far.items, name,
			     suggest_phrase(&near));
	else
		error_format(walk->error, true, "%s has no field '%s'; it has %s%s",
			     walk->so_far.items, name, names.items ?: "none",
			     others->count > MOST_NAMED_FIELDS ? " and more" : "");
	vec_free(&names);
	return false;
}

/* As in a debugger, . and -> both do for a pointer and for a structure. */
static bool take_member(struct walk *walk, const char *name)
{
	struct type_cursor *cursor = walk->cursor;
	text_list others = { 0 };

	if (cursor->describe(cursor).shape == TYPE_POINTER && !go_through_pointer(walk))
		return false;

	struct type_facts type = cursor->describe(cursor);
	if (type.shape != TYPE_STRUCTURE)
		return error_reject(
			walk->error,
			"%s is not a structure or a pointer to one, so it has no field '%s'",
			walk->so_far.items, name);
	if (!walk->is_in_memory)
		return error_reject(
			walk->error,
			"%s is a structure that is passed by value, and a probe reads fields only "
			"through a pointer",
			walk->so_far.items);

	bool is_found = cursor->enter_member(cursor, name, &walk->member, &others) ||
			refuse_member(walk, type, name, &others);
	text_list_free(&others);
	return is_found && add_offset(walk, walk->member.bit_offset / 8, 1);
}

static bool take_element(struct walk *walk, uint64_t index)
{
	struct type_cursor *cursor = walk->cursor;
	struct type_facts whole = cursor->describe(cursor);

	walk->member = (struct member_place){ 0 };
	if (whole.shape == TYPE_POINTER && !go_through_pointer(walk))
		return false;
	if (whole.shape != TYPE_POINTER &&
	    (whole.shape != TYPE_ARRAY || !walk->is_in_memory || !cursor->enter(cursor)))
		return error_reject(walk->error, "%s is neither a pointer nor an array",
				    walk->so_far.items);

	uint64_t size = cursor->describe(cursor).size;
	if (index && !size)
		return error_reject(walk->error, "the size of what %s points to is not known",
				    walk->so_far.items);
	/* An array of one element or none, at the end of a structure, may be longer than it says.
	 */
	if (whole.shape == TYPE_ARRAY && size && whole.size > size && index >= whole.size / size)
		return error_reject(walk->error, "%s has %" PRIu64 " elements, counted from [0]",
				    walk->so_far.items, whole.size / size);
	return add_offset(walk, index, size);
}

static bool finish(struct walk *walk)
{
	struct value_path *found = walk->found;
	struct type_facts type = walk->cursor->describe(walk->cursor);

	if (type.shape == TYPE_ARRAY && walk->cursor->enter(walk->cursor) &&
	    walk->cursor->describe(walk->cursor).size == 1) {
		found->kind = VALUE_TEXT;
		/* One at the end of a structure may be longer than it says. */
		found->array_size = type.size > 1 ? type.size : UINT64_MAX;
		return true;
	}
	if (type.shape == TYPE_STRUCTURE || type.shape == TYPE_ARRAY)
		return error_reject(walk->error, "%s is %s; go on to one of its %s",
				    walk->so_far.items,
				    type.shape == TYPE_ARRAY ? "an array" : "a structure",
				    type.shape == TYPE_ARRAY ? "elements, as with [0]" : "fields");

	uint64_t first_bit = walk->member.bit_offset % 8,
		 bit_size = walk->member.bit_size ?: 8 * type.size;
	if (type.kind == VALUE_OTHER || !bit_size || bit_size > 64 || first_bit + bit_size > 64)
		return error_reject(walk->error, "%s is not a number or pointer of up to 64 bits",
				    walk->so_far.items);
	found->kind = type.kind;
	found->first_bit = (uint8_t)first_bit;
	found->bit_size = (uint8_t)bit_size;
	return load(walk, (first_bit + bit_size + 7) / 8);
}

bool value_path_follow(struct value_path *found, struct type_cursor *cursor, const char *start,
		       const char *path, struct error *error)
{
	struct walk walk = { found, cursor, .error = error };
	bool is_valid = true;

	*found = (struct value_path){ 0 };
	text_append(&walk.so_far, "%s", start);
	while (is_valid && *path) {
		size_t mark = *path == '-' ? 2 : 1, length = strcspn(path + mark, "-.[");
		char *word = xstrndup(path + mark, length);

		is_valid = *path == '[' ? take_element(&walk, strtoull(word, NULL, 10))
					: take_member(&walk, word);
		text_append(&walk.so_far, "%.*s", (int)(mark + length), path);
		path += mark + length;
		free(word);
	}
	is_valid = is_valid && finish(&walk);
	vec_free(&walk.so_far);
	return is_valid;
}
