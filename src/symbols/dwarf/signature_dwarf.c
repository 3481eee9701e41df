/* DWARF names the parameters. Unoptimised code places them only after its prologue has run. */
#include "symbols/arch/arch.h"
#include "symbols/dwarf/debug_info.h"
#include "symbols/dwarf/signature.h"

#include <dwarf.h>

enum {
	MOST_MEMBERS_LOOKED_AT = 64
};

struct function_search {
	uint64_t entry;
	Dwarf_Die function;
	bool is_found;
};

static int consider_function(Dwarf_Die *function, void *argument)
{
	struct function_search *search = argument;

	if (dwarf_haspc(function, search->entry) <= 0)
		return DWARF_CB_OK;
	search->function = *function;
	search->is_found = true;
	return DWARF_CB_ABORT;
}

static bool follow(Dwarf_Die *die, unsigned attribute, Dwarf_Die *result)
{
	Dwarf_Attribute value;

	return dwarf_formref_die(dwarf_attr_integrate(die, attribute, &value), result);
}

static Dwarf_Word number_of(Dwarf_Die *die, unsigned attribute)
{
	Dwarf_Attribute value;
	Dwarf_Word number = 0;

	dwarf_formudata(dwarf_attr_integrate(die, attribute, &value), &number);
	return number;
}

enum value_kind signature_dwarf_kind(struct debug_info *info, Dwarf_Die *type)
{
	Dwarf_Word encoding = number_of(type, DW_AT_encoding);
	Dwarf_Die inner;

	switch (dwarf_tag(type)) {
	case DW_TAG_pointer_type:
		return debug_info_type_of(info, type, &inner) && dwarf_diename(&inner) &&
				       !strcmp(dwarf_diename(&inner), "char")
			       ? VALUE_TEXT
			       : VALUE_POINTER;
	case DW_TAG_reference_type:
	case DW_TAG_rvalue_reference_type:
		return VALUE_POINTER;
	case DW_TAG_enumeration_type:
		if (debug_info_type_of(info, type, &inner))
			encoding = number_of(&inner, DW_AT_encoding);
		return encoding == DW_ATE_unsigned ? VALUE_UNSIGNED : VALUE_SIGNED;
	case DW_TAG_base_type:
		if (encoding == DW_ATE_float || encoding == DW_ATE_complex_float)
			return encoding == DW_ATE_float ? VALUE_FLOAT : VALUE_OTHER;
		return encoding == DW_ATE_signed || encoding == DW_ATE_signed_char ? VALUE_SIGNED
										   : VALUE_UNSIGNED;
	default:
		return VALUE_OTHER;
	}
}

static bool has_lost_type(Dwarf_Die *die)
{
	Dwarf_Die type;

	return dwarf_hasattr_integrate(die, DW_AT_type) &&
	       (!follow(die, DW_AT_type, &type) || dwarf_peel_type(&type, &type) != 1);
}

static struct parameter describe(struct debug_info *info, Dwarf_Die *die, Dwarf_Word *size)
{
	struct parameter parameter = { 0 };
	Dwarf_Die type;

	*size = 0;
	text_copy(parameter.name, dwarf_diename(die) ?: "");
	if (!debug_info_type_of(info, die, &type)) {
		/* A type that cannot be found is not void. */
		parameter.kind = has_lost_type(die) ? VALUE_OTHER : VALUE_NONE;
		return parameter;
	}
	parameter.kind = signature_dwarf_kind(info, &type);
	if (parameter.kind == VALUE_POINTER || parameter.kind == VALUE_TEXT)
		*size = sizeof(void *);
	else
		dwarf_aggregate_size(&type, size);
	if (!*size || *size > sizeof(uint64_t))
		parameter.kind = VALUE_OTHER;
	parameter.size = (uint8_t)MIN(*size, sizeof(uint64_t));
	return parameter;
}

static bool has_frame_base_at_cfa(Dwarf_Die *function)
{
	Dwarf_Attribute base;
	Dwarf_Op *steps;
	size_t count;

	return !dwarf_getlocation(dwarf_attr(function, DW_AT_frame_base, &base), &steps, &count) &&
	       count == 1 && steps->atom == DW_OP_call_frame_cfa;
}

/* A single location may hold only after the prologue, so it is believed only if it is the last
 * word. */
static void read_place(struct parameter *parameter, Dwarf_Die *function, Dwarf_Die *die,
		       uint64_t entry)
{
	Dwarf_Attribute location;
	Dwarf_Sword constant;
	Dwarf_Op *steps;
	size_t count;

	if (!dwarf_formsdata(dwarf_attr(die, DW_AT_const_value, &location), &constant)) {
		parameter->place = (struct place){ constant, NO_REGISTER, .index = NO_REGISTER };
		parameter->has_place = constant == (int32_t)constant;
		return;
	}
	if (!dwarf_attr(die, DW_AT_location, &location) ||
	    dwarf_getlocation_addr(&location, entry, &steps, &count, 1) <= 0 || count != 1 ||
	    (parameter->has_place && dwarf_whatform(&location) == DW_FORM_exprloc))
		return;
	if (steps->atom >= DW_OP_reg0 && steps->atom < DW_OP_reg0 + REGISTER_IP)
		parameter->place = place_in_register((uint8_t)(steps->atom - DW_OP_reg0));
	else if (steps->atom == DW_OP_fbreg && (int64_t)steps->number >= 0 &&
		 has_frame_base_at_cfa(function))
		parameter->place = (struct place){ ENTRY_CFA_OFFSET + (int64_t)steps->number,
						   REGISTER_SP, NO_REGISTER, .is_in_memory = true };
	else
		return;
	parameter->has_place = true;
}

/* A compiled copy lists its parameters in any order, each pointing at the source's own. */
static bool find_copy(Dwarf_Die *function, Dwarf_Die *parameter, Dwarf_Die *copy)
{
	Dwarf_Die origin;

	for (int done = dwarf_child(function, copy); !done; done = dwarf_siblingof(copy, copy))
		if (copy->addr == parameter->addr ||
		    (follow(copy, DW_AT_abstract_origin, &origin) &&
		     origin.addr == parameter->addr))
			return true;
	return false;
}

static bool is_go_result(Dwarf_Die *parameter)
{
	Dwarf_Attribute attribute;
	bool flag = false;

	dwarf_formflag(dwarf_attr_integrate(parameter, DW_AT_variable_parameter, &attribute),
		       &flag);
	return flag;
}

/* GCC splits a function, and often inlines the part straight back into it. */
static int note_inlined_call(Dwarf_Die *call, void *argument)
{
	struct function_search *search = argument;
	Dwarf_Addr base, low, high;

	search->is_found = dwarf_ranges(call, 0, &base, &low, &high) > 0 &&
			   dwarf_haspc(&search->function, low) <= 0;
	return search->is_found ? DWARF_CB_ABORT : DWARF_CB_OK;
}

static bool is_inlined_elsewhere(Dwarf_Die *source, const Dwarf_Die *function)
{
	struct function_search search = { .function = *function };

	if (dwarf_func_inline(source) > 0)
		dwarf_func_inline_instances(source, note_inlined_call, &search);
	return search.is_found;
}

static bool is_structure(Dwarf_Die *type)
{
	int tag = dwarf_tag(type);

	return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

/* A packed structure is returned in memory, however small. */
static bool has_unaligned_member(struct debug_info *info, const Dwarf_Die *structure)
{
	struct {
		Dwarf_Die type;
		Dwarf_Word offset;
	} parts[MOST_MEMBERS_LOOKED_AT] = { { *structure, 0 } };
	Dwarf_Die member, type;

	for (size_t i = 0, count = 1; i < count; i++) {
		if (dwarf_tag(&parts[i].type) == DW_TAG_array_type)
			debug_info_type_of(info, &parts[i].type, &parts[i].type);
		if (!is_structure(&parts[i].type)) {
			Dwarf_Word size = number_of(&parts[i].type, DW_AT_byte_size);

			if (size && signature_dwarf_kind(info, &parts[i].type) != VALUE_OTHER &&
			    parts[i].offset % size)
				return true;
			continue;
		}
		for (int done = dwarf_child(&parts[i].type, &member);
		     !done && count < ARRAY_SIZE(parts); done = dwarf_siblingof(&member, &member))
			if (dwarf_tag(&member) == DW_TAG_member &&
			    !dwarf_hasattr(&member, DW_AT_bit_size) &&
			    debug_info_type_of(info, &member, &type)) {
				parts[count].type = type;
				parts[count++].offset =
					parts[i].offset +
					number_of(&member, DW_AT_data_member_location);
			}
	}
	return false;
}

static enum result_pointer result_pointer_of(struct debug_info *info, Dwarf_Die *function,
					     Dwarf_Word size, const char *name)
{
	Dwarf_Die type;

	if (!RESULT_ADDRESS_IS_ARGUMENT)
		return RESULT_POINTER_NONE;
	if (!debug_info_type_of(info, function, &type))
		return RESULT_POINTER_POSSIBLE;

	enum result_pointer in_c = result_pointer_for(size, is_structure(&type));
	if (in_c != RESULT_POINTER_NONE)
		return in_c;
	/* Where a small class goes depends on its constructors, and Rust has its own rules. */
	if (text_starts_with(name, "_"))
		return RESULT_POINTER_POSSIBLE;
	return has_unaligned_member(info, &type) ? RESULT_POINTER_PRESENT : RESULT_POINTER_NONE;
}

static struct argument_places first_place(struct debug_info *info, struct signature *signature,
					  Dwarf_Die *function, const struct object_file *file,
					  const char *name)
{
	Dwarf_Word size;

	signature->result = describe(info, function, &size);
	if (signature->result.kind == VALUE_OTHER)
		signature->result_pointer = result_pointer_of(info, function, size, name);

	struct argument_places places =
		argument_places_start(signature->result_pointer, file->is_go);
	places.is_lost = name[clone_base_length(name)] ||
			 signature->result_pointer == RESULT_POINTER_POSSIBLE;
	return places;
}

/* Finds the compiled function, and the entry that describes it as the source does. */
static bool find_function(struct debug_info *info, struct function_search *search,
			  Dwarf_Die *source)
{
	Dwarf_Die unit;

	/* An assembler, and -g1, describe a function without its parameters. */
	if (!info || !debug_info_unit(info, search->entry, &unit) ||
	    dwarf_srclang(&unit) == DW_LANG_Mips_Assembler)
		return false;
	dwarf_getfuncs(&unit, consider_function, search, 0);
	*source = search->function;
	for (int hops = 0;
	     search->is_found && hops < 4 && dwarf_hasattr(source, DW_AT_abstract_origin); hops++)
		follow(source, DW_AT_abstract_origin, source);
	return search->is_found;
}

bool signature_dwarf_parameter(struct debug_info *info, uint64_t entry, size_t index,
			       Dwarf_Die *die)
{
	struct function_search search = { .entry = entry };
	Dwarf_Die source;

	if (!find_function(info, &search, &source))
		return false;
	for (int done = dwarf_child(&source, die); !done; done = dwarf_siblingof(die, die))
		if (dwarf_tag(die) == DW_TAG_formal_parameter && !is_go_result(die) && !index--)
			return true;
	return false;
}

bool signature_from_dwarf(struct signature *signature, const struct object_file *file,
			  struct debug_info *info, uint64_t entry)
{
	const struct symbol *symbol = symbol_table_find(&file->symbols, entry);
	struct function_search search = { .entry = entry };
	Dwarf_Die source, child, copy;
	Dwarf_Word size;

	if (!find_function(info, &search, &source))
		return false;

	struct signature found = { .source = SIGNATURE_FROM_TYPES };
	struct argument_places places =
		first_place(info, &found, &search.function, file,
			    symbol ? symbol_name(&file->symbols, symbol) : "");
	for (int done = dwarf_child(&source, &child); !done;
	     done = dwarf_siblingof(&child, &child)) {
		places.is_lost |= dwarf_tag(&child) == DW_TAG_GNU_formal_parameter_pack;
		if (dwarf_tag(&child) != DW_TAG_formal_parameter)
			continue;

		struct parameter parameter = describe(info, &child, &size);
		if (is_go_result(&child)) {
			found.result = found.result.kind ? found.result : parameter;
			continue;
		}
		argument_places_assign(&places, &parameter);
		if (find_copy(&search.function, &child, &copy))
			read_place(&parameter, &search.function, &copy, entry);
		vec_push(&found.parameters, parameter);
	}
	found.is_inlined_elsewhere = is_inlined_elsewhere(&source, &search.function);
	if (!found.parameters.count && !found.result.kind &&
	    !dwarf_hasattr_integrate(&source, DW_AT_prototyped) && !found.is_inlined_elsewhere)
		return false;
	*signature = found;
	return true;
}
