#include "bpf_host/btf_excerpt.h"

#include "base/file.h"
#include "base/map.h"
#include "base/vec.h"

#include <sys/mman.h>

struct excerpt {
	u32_vec old_ids; /* by the new id, less one */
	struct map new_ids;
};

static uint32_t include(struct excerpt *excerpt, uint32_t old_id)
{
	struct map_entry *known = map_insert(&excerpt->new_ids, old_id);

	if (old_id && !known->value) {
		vec_push(&excerpt->old_ids, old_id);
		known->value = excerpt->old_ids.count;
	}
	return (uint32_t)known->value;
}

/* Three underscores end the part of a name that counts. 0 for all but named structures. */
static uint64_t key_of(const struct btf *btf, uint32_t id)
{
	const struct btf_type *type = btf__type_by_id(btf, id);

	if (!btf_is_struct(type) || !type->name_off)
		return 0;

	const char *name = btf__name_by_offset(btf, type->name_off);
	char *stem = xstrndup(name, (size_t)((strstr(name, "___") ?: strchr(name, '\0')) - name));
	uint64_t key = hash_text(0, stem);

	free(stem);
	return key;
}

/* What a pointer points to does not matter, and would bring in nearly every type. */
static void include_parts(struct excerpt *excerpt, struct btf_type *type)
{
	if (btf_is_ptr(type)) {
		type->type = 0;
	} else if (btf_is_typedef(type) || btf_is_mod(type)) {
		type->type = include(excerpt, type->type);
	} else if (btf_is_array(type)) {
		btf_array(type)->type = include(excerpt, btf_array(type)->type);
		btf_array(type)->index_type = include(excerpt, btf_array(type)->index_type);
	} else if (btf_is_composite(type)) {
		for (size_t i = 0; i < btf_vlen(type); i++)
			btf_members(type)[i].type = include(excerpt, btf_members(type)[i].type);
	}
}

static bool copy_types(struct btf *copy, const struct btf *kernel, const struct btf *ours)
{
	struct excerpt excerpt = { 0 };
	struct map names = { 0 };
	int added = 0;

	for (uint32_t id = 1; id < btf__type_cnt(ours); id++)
		map_insert(&names, key_of(ours, id));
	for (uint32_t id = 1, count = btf__type_cnt(kernel); id < count; id++) {
		uint64_t key = key_of(kernel, id);

		if (key && map_find(&names, key))
			include(&excerpt, id);
	}
	for (size_t i = 0; added >= 0 && i < excerpt.old_ids.count; i++) {
		added = btf__add_type(copy, kernel,
				      btf__type_by_id(kernel, excerpt.old_ids.items[i]));
		if (added > 0)
			include_parts(&excerpt,
				      (struct btf_type *)btf__type_by_id(copy, (uint32_t)added));
	}
	map_free(&names);
	map_free(&excerpt.new_ids);
	vec_free(&excerpt.old_ids);
	return added > 0;
}

int btf_excerpt_make(const struct btf *ours)
{
	struct btf *kernel = btf__load_vmlinux_btf(), *copy = btf__new_empty();
	uint32_t size = 0;
	const void *bytes = kernel && copy && copy_types(copy, kernel, ours)
				    ? btf__raw_data(copy, &size)
				    : NULL;
	int fd = bytes ? memfd_create("kernel-types", MFD_CLOEXEC) : -1;

	if (fd >= 0 && !file_write_all(fd, bytes, size))
		file_close(&fd);
	btf__free(copy);
	btf__free(kernel);
	return fd;
}
