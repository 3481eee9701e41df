#include "sources/probes/kernel_signature.h"

#include "base/descriptors.h"

#include <bpf/btf.h>

enum {
	MOST_NESTED = 256 /* nameless members of one structure */
};

struct kernel_types {
	struct btf *base, *split;
	const struct btf *btf; /* NULL if there is none */
};

struct btf_cursor {
	struct type_cursor cursor;
	const struct btf *btf;
	uint32_t id;
};

/* Without typedefs and qualifiers. Void, which libbpf refuses to resolve, is type 0. */
static const struct btf_type *plain_type(const struct btf *btf, uint32_t id)
{
	return btf__type_by_id(btf, (uint32_t)MAX(btf__resolve_type(btf, id), 0));
}

static struct parameter describe(const struct btf *btf, uint32_t id)
{
	const struct btf_type *type = plain_type(btf, id);

	if (btf_is_ptr(type)) {
		const char *target =
			btf__name_by_offset(btf, plain_type(btf, type->type)->name_off);

		return (struct parameter){ .kind = strcmp(target, "char") ? VALUE_POINTER
									  : VALUE_TEXT,
					   .size = sizeof(void *) };
	}
	if (btf_is_void(type) || type->size > sizeof(uint64_t) ||
	    !(btf_is_int(type) || btf_is_any_enum(type)))
		return (struct parameter){ .kind = btf_is_void(type) ? VALUE_NONE : VALUE_OTHER };

	bool is_signed =
		btf_is_int(type) ? btf_int_encoding(type) & BTF_INT_SIGNED : btf_kflag(type);
	return (struct parameter){ .kind = is_signed ? VALUE_SIGNED : VALUE_UNSIGNED,
				   .size = (uint8_t)type->size };
}

static struct signature read_prototype(const struct btf *btf, const struct btf_type *prototype)
{
	const struct btf_type *result = plain_type(btf, prototype->type);
	struct signature signature = { SIGNATURE_FROM_TYPES,
				       .result = describe(btf, prototype->type) };

	if (btf_is_composite(result))
		signature.result_pointer = result_pointer_for(result->size, true);

	struct argument_places places = argument_places_start(signature.result_pointer, false);
	for (size_t i = 0; i < btf_vlen(prototype) && btf_params(prototype)[i].type; i++) {
		const struct btf_param *declared = &btf_params(prototype)[i];
		struct parameter parameter = describe(btf, declared->type);

		text_copy(parameter.name, btf__name_by_offset(btf, declared->name_off));
		argument_places_assign(&places, &parameter);
		vec_push(&signature.parameters, parameter);
	}
	return signature;
}

static struct kernel_types open_types(const char *module)
{
	/* libbpf would report a shortage as a kernel without types. */
	struct btf *base = descriptors_are_spare(1) ? btf__load_vmlinux_btf() : NULL;
	struct btf *split = base && *module ? btf__load_module_btf(module, base) : NULL;

	return (struct kernel_types){ base, split, split ?: base };
}

static void close_types(const struct kernel_types *types)
{
	btf__free(types->split);
	btf__free(types->base);
}

/* NULL if it is not described. */
static const struct btf_type *prototype_of(const struct btf *btf, const char *symbol)
{
	int id = btf ? btf__find_by_name_kind(btf, symbol, BTF_KIND_FUNC) : -1;

	return id > 0 ? btf__type_by_id(btf, btf__type_by_id(btf, (uint32_t)id)->type) : NULL;
}

struct signature kernel_signature_of(const char *module, const char *symbol)
{
	struct kernel_types types = open_types(module);
	const struct btf_type *prototype = prototype_of(types.btf, symbol);
	struct signature signature =
		prototype ? read_prototype(types.btf, prototype) : signature_guess(false);

	/* A clone may take other arguments than its source gives it. */
	vec_foreach(parameter, &signature.parameters)
		parameter->has_place &= !symbol[clone_base_length(symbol)];
	close_types(&types);
	return signature;
}

static struct type_facts describe_type(struct type_cursor *base)
{
	const struct btf_cursor *cursor = (struct btf_cursor *)base;
	const struct btf_type *type = plain_type(cursor->btf, cursor->id);

	return (struct type_facts){ btf_is_ptr(type)				 ? TYPE_POINTER
				    : btf_is_array(type)			 ? TYPE_ARRAY
				    : btf_is_composite(type) || btf_is_fwd(type) ? TYPE_STRUCTURE
										 : TYPE_PLAIN,
				    describe(cursor->btf, cursor->id).kind,
				    (uint64_t)MAX(btf__resolve_size(cursor->btf, cursor->id), 0),
				    btf__name_by_offset(cursor->btf, type->name_off) };
}

static bool enter(struct type_cursor *base)
{
	struct btf_cursor *cursor = (struct btf_cursor *)base;
	const struct btf_type *type = plain_type(cursor->btf, cursor->id);

	cursor->id = btf_is_array(type) ? btf_array(type)->type : type->type;
	return !btf_is_void(plain_type(cursor->btf, cursor->id));
}

static bool enter_member(struct type_cursor *base, const char *name, struct member_place *place,
			 text_list *others)
{
	struct btf_cursor *cursor = (struct btf_cursor *)base;
	struct {
		uint32_t id, bit_offset;
	} parts[MOST_NESTED] = { { .id = cursor->id } };

	for (size_t i = 0, count = 1; i < count; i++) {
		const struct btf_type *type = plain_type(cursor->btf, parts[i].id);

		for (uint32_t j = 0; btf_is_composite(type) && j < btf_vlen(type); j++) {
			const struct btf_member *member = &btf_members(type)[j];
			const char *own = btf__name_by_offset(cursor->btf, member->name_off);
			uint32_t bit_offset = parts[i].bit_offset + btf_member_bit_offset(type, j);

			if (!strcmp(own, name)) {
				*place = (struct member_place){ bit_offset,
								btf_member_bitfield_size(type, j) };
				cursor->id = member->type;
				return true;
			}
			if (*own)
				text_list_add(others, own);
			else if (count < ARRAY_SIZE(parts))
				parts[count++] = (typeof(*parts)){ member->type, bit_offset };
		}
	}
	return false;
}

bool kernel_path_follow(struct value_path *found, const char *module, const char *symbol,
			size_t parameter, const char *start, const char *path, struct error *error)
{
	struct kernel_types types = open_types(module);
	const struct btf_type *prototype = prototype_of(types.btf, symbol);
	struct btf_cursor cursor = { { describe_type, enter, enter_member }, .btf = types.btf };

	if (prototype && parameter < btf_vlen(prototype))
		cursor.id = btf_params(prototype)[parameter].type;

	bool is_followed =
		cursor.id ? value_path_follow(found, &cursor.cursor, start, path, error)
			  : error_reject(error, "the kernel's BTF has no type for %s", start);
	close_types(&types);
	return is_followed;
}

bool kernel_has_structure(const char *name)
{
	struct kernel_types types = open_types("");
	bool has_it = types.btf && btf__find_by_name_kind(types.btf, name, BTF_KIND_STRUCT) > 0;

	close_types(&types);
	return has_it;
}
