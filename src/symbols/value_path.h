/* Follows a path such as "->header.length" through types, whether DWARF or BTF describes them. */
#pragma once

#include "base/error.h"
#include "symbols/dwarf/signature.h"

enum {
	MOST_PATH_LOADS = 8
};

struct type_facts {
	enum {
		TYPE_PLAIN, /* a number, or whatever else has no parts */
		TYPE_POINTER,
		TYPE_ARRAY,
		TYPE_STRUCTURE,
	} shape;
	enum value_kind kind;
	uint64_t size; /* 0 if it is not known */
	const char *name;
};

struct member_place {
	uint64_t bit_offset;
	uint64_t bit_size; /* of a bit-field; else 0 */
};

/* At one type. Each way of describing types has this at the start of its own. */
struct type_cursor {
	struct type_facts (*describe)(struct type_cursor *cursor);
	/* Moves on to what a pointer points to, or to an array's element. Fails if that is void. */
	bool (*enter)(struct type_cursor *cursor);
	/* Moves on to a member. If there is none of that name, `others` gets the names there are.
	 */
	bool (*enter_member)(struct type_cursor *cursor, const char *name,
			     struct member_place *place, text_list *others);
};

/* From a value: each offset is added before a load, and the next one at the end. */
struct value_path {
	int32_t offsets[MOST_PATH_LOADS + 1];
	uint8_t loads;
	uint8_t size;		     /* of the last load */
	uint8_t first_bit, bit_size; /* of the value in that */
	enum value_kind kind;
	uint64_t array_size; /* if it ends at the address of an array of characters; else 0 */
};

/* `start` names the value that the cursor is at, for errors. */
bool value_path_follow(struct value_path *found, struct type_cursor *cursor, const char *start,
		       const char *path, struct error *error);
