#include "bpf_host/bpf_unwind_tables.h"

#include "base/descriptors.h"
#include "base/file.h"
#include "base/file_identity.h"
#include "base/foreign_file.h"

#include <errno.h>
#include <unistd.h>

typedef VEC(struct table_block) block_vec;

struct held_file {
	int fd; /* it keeps the inode, and so the key, from being used again */
	struct stat status;
};

static union table_rule convert(struct unwind_row row)
{
	static const uint8_t kinds[] = {
		[UNWIND_NONE] = RULE_UNKNOWN,
		[UNWIND_FROM_SP] = RULE_FROM_SP,
		[UNWIND_FROM_FP] = RULE_FROM_FP,
		[UNWIND_PLT] = RULE_PLT,
		[UNWIND_END] = RULE_END,
		[UNWIND_SIGNAL] = RULE_SIGNAL,
		[UNWIND_COMPLEX] = RULE_NEEDS_COPY,
		[UNWIND_OPAQUE] = RULE_OPAQUE,
		[UNWIND_SWITCH] = RULE_OPAQUE,
	};

	if (row.rule == UNWIND_SWITCH && row.has_frame_pointer)
		return (union table_rule){ .kind = RULE_SWITCH };
	return (union table_rule){ { row.cfa_offset, kinds[row.rule] & 0xfU, row.fp_offset,
				     row.return_offset } };
}

/* The walker knows offsets in the file, which it gets from the kernel's own mappings. */
static block_vec make_blocks(const struct object_file *file)
{
	block_vec blocks = { 0 };
	uint64_t offset, previous = 0;
	size_t count = 0;

	vec_foreach(row, &file->unwind.rows) {
		uint64_t address = file->unwind.base + row->offset;
		/* The row that closes the last function lies just past its segment. */
		bool is_past = !object_file_offset_of(file, address, &offset);

		if ((is_past && !object_file_offset_of(file, address - 1, &offset)) ||
		    (offset += is_past) < previous || offset >= UINT32_MAX)
			continue;
		if (count % TABLE_BLOCK_ROWS == 0) {
			vec_extend(&blocks, blocks.count + 1);
			memset(vec_last(&blocks)->offsets, 0xff, sizeof(blocks.items->offsets));
		}
		vec_last(&blocks)->offsets[count % TABLE_BLOCK_ROWS] = (uint32_t)offset;
		vec_last(&blocks)->rules[count++ % TABLE_BLOCK_ROWS] = convert(*row);
		previous = offset;
	}
	return blocks;
}

/* Without a file the table is empty, and the walker follows frame pointers. */
static void upload(struct bpf_unwind_tables *tables, const struct bpf_loader *loader,
		   uint64_t version, const struct object_file *file)
{
	block_vec blocks = file ? make_blocks(file) : (block_vec){ 0 };
	uint64_t place = TABLE_BLOCKS(tables->used_blocks, blocks.count);
	bool fits = blocks.count <= loader->most_table_blocks - tables->used_blocks;

	for (size_t i = 0; fits && i < blocks.count; i++, tables->used_blocks++)
		fits = bpf_map_set(loader->maps.table_blocks, &tables->used_blocks,
				   &blocks.items[i], BPF_ANY);
	if (fits)
		map_insert(&tables->places, version)->value = place;
	vec_free(&blocks);
}

static void announce(struct bpf_unwind_tables *tables, const struct bpf_loader *loader,
		     uint64_t key, uint64_t version)
{
	const struct map_entry *place = map_find(&tables->places, version);

	if (!place || !bpf_map_set(loader->maps.tables, &key, &place->value, BPF_ANY))
		tables->is_full = true;
}

void bpf_unwind_tables_add(struct bpf_unwind_tables *tables, const struct bpf_loader *loader,
			   int fd, const struct debug_search *search)
{
	uint64_t key = bpf_loader_identify(loader, fd);
	struct held_file held;

	tables->is_full |= tables->files.count >= TABLE_MAX_FILES;
	if (!key || map_find(&tables->files, key) || tables->files.count >= TABLE_MAX_FILES ||
	    !foreign_stat(fd, "", &held.status))
		return;

	uint64_t version = file_version_key(&held.status);
	if (!map_find(&tables->places, version)) {
		struct object_file *file = object_file_open(fd, search, OBJECT_SAME_BUILD);

		/* With no table, stacks are copied. An empty one would mislead the walker. */
		if (!file && errno == EMFILE)
			return;
		upload(tables, loader, version, file);
		object_file_close(file);
	}
	if ((held.fd = descriptor_copy(fd)) < 0)
		return;
	map_insert(&tables->files, key)->pointer = xmemdup(&held, sizeof(held));
	announce(tables, loader, key, version);
}

void bpf_unwind_tables_add_vdso(struct bpf_unwind_tables *tables, const struct bpf_loader *loader)
{
	int fd = object_file_copy_vdso();
	struct object_file *vdso = object_file_open(
		fd, &(struct debug_search){ VDSO_PATH, .root = -1 }, OBJECT_SAME_BUILD);

	upload(tables, loader, TABLE_VDSO_KEY, vdso);
	announce(tables, loader, TABLE_VDSO_KEY, TABLE_VDSO_KEY);
	object_file_close(vdso);
	file_close(&fd);
}

void bpf_unwind_tables_let_go(struct bpf_unwind_tables *tables, const struct bpf_loader *loader,
			      bool (*must_go)(void *context, const struct stat *status),
			      void *context)
{
	struct map files = map_copy(&tables->files);

	map_foreach(entry, &files) {
		struct held_file *held = entry->pointer;

		if (!must_go(context, &held->status))
			continue;
		bpf_map_delete_elem(loader->maps.tables, &entry->key);
		foreign_close(&held->fd);
		map_remove(&tables->files, entry->key);
		free(held);
	}
	map_free(&files);
}

void bpf_unwind_tables_free(struct bpf_unwind_tables *tables)
{
	map_foreach(entry, &tables->files)
		file_close(&((struct held_file *)entry->pointer)->fd);
	map_free_pointers(&tables->files);
	map_free(&tables->places);
}
