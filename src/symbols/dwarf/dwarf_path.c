#include "symbols/dwarf/dwarf_path.h"

#include <dwarf.h>

/* Of base classes and nameless members in one structure, and of namespaces in one unit. */
enum {
	MOST_NESTED = 256
};

struct dwarf_cursor {
	struct type_cursor cursor;
	struct debug_info *info;
	Dwarf_Die type;
	/* An array of several dimensions has no type for its rows, so these stand for one. */
	bool is_at_row;
	Dwarf_Die dimension;
};

/* A structure, or a part of one whose members count as its own. */
struct nested {
	Dwarf_Die die;
	uint64_t bit_offset;
};

typedef VEC(struct nested) nested_vec;

static bool number_of(Dwarf_Die *die, unsigned attribute, Dwarf_Word *number)
{
	Dwarf_Attribute value;

	return !dwarf_formudata(dwarf_attr_integrate(die, attribute, &value), number);
}

static bool is_structure(Dwarf_Die *type)
{
	int tag = dwarf_tag(type);

	return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

/* Counts the definitions of that name in a unit, by whether their sizes differ from the last. */
static size_t count_definitions(Dwarf_Die *unit, const char *name, Dwarf_Die *found, size_t count)
{
	nested_vec scopes = { 0 };
	Dwarf_Die child;

	vec_push(&scopes, { .die = *unit });
	for (size_t i = 0; i < MIN(scopes.count, MOST_NESTED); i++) {
		for (int done = dwarf_child(&scopes.items[i].die, &child); !done;
		     done = dwarf_siblingof(&child, &child)) {
			if (dwarf_tag(&child) == DW_TAG_namespace)
				vec_push(&scopes, { .die = child });
			if (!is_structure(&child) || dwarf_hasattr(&child, DW_AT_declaration) ||
			    strcmp(dwarf_diename(&child) ?: "", name) != 0)
				continue;
			count += !count || dwarf_bytesize(&child) != dwarf_bytesize(found);
			*found = child;
		}
	}
	vec_free(&scopes);
	return count;
}

/* A unit that only passes a pointer on has only the name of its structure. Namesakes stay so. */
static void complete(Dwarf_Die *type)
{
	const char *name = dwarf_diename(type);
	Dwarf_Die unit, found = { 0 };
	size_t count = 0;

	if (!name || !is_structure(type) || !dwarf_hasattr(type, DW_AT_declaration))
		return;
	for (Dwarf_CU *at = NULL;
	     !dwarf_get_units(dwarf_cu_getdwarf(type->cu), at, &at, NULL, NULL, &unit, NULL);)
		count = count_definitions(&unit, name, &found, count);
	if (count == 1)
		*type = found;
}

/* From this dimension of the cursor's array on. 0 if it is not known. */
static uint64_t row_size(const struct dwarf_cursor *cursor)
{
	Dwarf_Die array = cursor->type, dimension = cursor->dimension, element;
	Dwarf_Word size = 0, count;

	if (!debug_info_type_of(cursor->info, &array, &element) ||
	    dwarf_aggregate_size(&element, &size))
		return 0;
	do {
		if (!number_of(&dimension, DW_AT_count, &count))
			count = number_of(&dimension, DW_AT_upper_bound, &count) ? count + 1 : 0;
		if (__builtin_mul_overflow(size, count, &size))
			return 0;
	} while (!dwarf_siblingof(&dimension, &dimension));
	return size;
}

static struct type_facts describe(struct type_cursor *base)
{
	struct dwarf_cursor *cursor = (struct dwarf_cursor *)base;
	struct type_facts facts = { .kind = signature_dwarf_kind(cursor->info, &cursor->type),
				    .name = dwarf_diename(&cursor->type) ?: "this structure" };
	Dwarf_Word size = 0;

	dwarf_aggregate_size(&cursor->type, &size);
	facts.size = cursor->is_at_row ? row_size(cursor) : size;
	if (facts.kind == VALUE_POINTER || facts.kind == VALUE_TEXT) {
		facts.shape = TYPE_POINTER;
		facts.size = sizeof(void *);
	} else if (is_structure(&cursor->type)) {
		facts.shape = TYPE_STRUCTURE;
	} else if (dwarf_tag(&cursor->type) == DW_TAG_array_type) {
		facts.shape = TYPE_ARRAY;
	}
	return facts;
}

static bool enter(struct type_cursor *base)
{
	struct dwarf_cursor *cursor = (struct dwarf_cursor *)base;

	cursor->is_at_row =
		dwarf_tag(&cursor->type) == DW_TAG_array_type &&
		(cursor->is_at_row || !dwarf_child(&cursor->type, &cursor->dimension)) &&
		!dwarf_siblingof(&cursor->dimension, &cursor->dimension);
	if (cursor->is_at_row)
		return true;
	if (!debug_info_type_of(cursor->info, &cursor->type, &cursor->type))
		return false;
	complete(&cursor->type);
	return true;
}

/* Fails for a virtual base class, whose place differs from one object to the next. */
static bool place_member(Dwarf_Die *member, struct member_place *place)
{
	Dwarf_Word bytes = 0, bits = 0, bit_size = 0, unit_size = 0;
	Dwarf_Attribute attribute;
	Dwarf_Sword from_top;
	Dwarf_Op *steps;
	size_t count;

	if (dwarf_attr(member, DW_AT_data_member_location, &attribute)) {
		if (dwarf_getlocation(&attribute, &steps, &count) || count != 1 ||
		    steps->atom != DW_OP_plus_uconst)
			return false;
		bytes = steps->number;
	}
	number_of(member, DW_AT_bit_size, &bit_size);
	/* Before DWARF 5, bits may count from the top of a unit of storage. */
	if (!number_of(member, DW_AT_data_bit_offset, &bits) &&
	    !dwarf_formsdata(dwarf_attr(member, DW_AT_bit_offset, &attribute), &from_top) &&
	    number_of(member, DW_AT_byte_size, &unit_size))
		bits = 8 * unit_size - (Dwarf_Word)from_top - bit_size;
	*place = (struct member_place){ 8 * bytes + bits, bit_size };
	return true;
}

static bool is_part(Dwarf_Die *child)
{
	return dwarf_tag(child) == DW_TAG_inheritance ||
	       (dwarf_tag(child) == DW_TAG_member && !dwarf_hasattr(child, DW_AT_declaration));
}

static bool enter_member(struct type_cursor *base, const char *name, struct member_place *place,
			 text_list *others)
{
	struct dwarf_cursor *cursor = (struct dwarf_cursor *)base;
	nested_vec parts = { 0 };
	Dwarf_Die child, type;
	bool is_found = false;

	vec_push(&parts, { .die = cursor->type });
	for (size_t i = 0; !is_found && i < MIN(parts.count, MOST_NESTED); i++) {
		for (int done = dwarf_child(&parts.items[i].die, &child); !done && !is_found;
		     done = dwarf_siblingof(&child, &child)) {
			const char *own = dwarf_diename(&child);

			if (!is_part(&child) || !place_member(&child, place) ||
			    !debug_info_type_of(cursor->info, &child, &type))
				continue;
			place->bit_offset += parts.items[i].bit_offset;
			is_found = own && !strcmp(own, name);
			if (!own || is_found)
				complete(&type);
			if (is_found)
				cursor->type = type;
			else if (own)
				vec_push(others, text_sanitize(own));
			else
				vec_push(&parts, { type, place->bit_offset });
		}
	}
	vec_free(&parts);
	return is_found;
}

bool dwarf_path_follow(struct value_path *found, struct object_file *file, uint64_t entry,
		       size_t parameter, const char *start, const char *path, struct error *error)
{
	struct dwarf_cursor cursor = { { describe, enter, enter_member },
				       .info = object_file_borrow_dwarf(file) };
	bool is_followed =
		signature_dwarf_parameter(cursor.info, entry, parameter, &cursor.type) &&
				debug_info_type_of(cursor.info, &cursor.type, &cursor.type)
			? value_path_follow(found, &cursor.cursor, start, path, error)
			: error_reject(error, "the debug information has no type for %s", start);

	object_file_return_dwarf(file, cursor.info);
	return is_followed;
}
