#include "sources/probes/kernel_signature.h"

#include "base/descriptors.h"

#include <bpf/btf.h>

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

struct signature kernel_signature_of(const char *module, const char *symbol)
{
	/* libbpf would report a shortage as a kernel without types. */
	struct btf *base = descriptors_are_spare(1) ? btf__load_vmlinux_btf() : NULL;
	struct btf *split = base && *module ? btf__load_module_btf(module, base) : NULL;
	const struct btf *btf = split ?: base;
	int id = btf ? btf__find_by_name_kind(btf, symbol, BTF_KIND_FUNC) : -1;
	struct signature signature =
		id > 0 ? read_prototype(btf, btf__type_by_id(
						     btf, btf__type_by_id(btf, (uint32_t)id)->type))
		       : signature_guess(false);

	/* A clone may take other arguments than its source gives it. */
	vec_foreach(parameter, &signature.parameters)
		parameter->has_place &= !symbol[clone_base_length(symbol)];
	btf__free(split);
	btf__free(base);
	return signature;
}
