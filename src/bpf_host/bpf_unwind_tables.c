#include "bpf_host/bpf_unwind_tables.h"

#include "base/descriptors.h"
#include "base/file.h"

#include <errno.h>
#include <unistd.h>

typedef VEC(struct table_block) block_vec;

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
	};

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
static void upload(struct bpf_unwind_tables *tables, const struct bpf_loader *loader, uint64_t key,
		   const struct object_file *file)
{
	block_vec blocks = file ? make_blocks(file) : (block_vec){ 0 };
	uint64_t table = TABLE_BLOCKS(tables->used_blocks, blocks.count);
	bool fits = blocks.count <= TABLE_MAX_BLOCKS - tables->used_blocks;

	for (size_t i = 0; fits && i < blocks.count; i++, tables->used_blocks++)
		fits = bpf_map_set(loader->maps.table_blocks, &tables->used_blocks,
				   &blocks.items[i], BPF_ANY);
	if (!fits || !bpf_map_set(loader->maps.tables, &key, &table, BPF_ANY))
		tables->is_full = true;
	vec_free(&blocks);
}

void bpf_unwind_tables_add(struct bpf_unwind_tables *tables, const struct bpf_loader *loader,
			   int fd, const struct debug_search *search)
{
	uint64_t key = bpf_loader_identify(loader, fd);

	tables->is_full |= tables->files.count >= TABLE_MAX_FILES;
	if (!key || map_find(&tables->files, key) || tables->files.count >= TABLE_MAX_FILES)
		return;

	struct object_file *file = object_file_open(fd, search, OBJECT_SAME_BUILD);
	int held = file || errno != EMFILE ? descriptor_copy(fd) : -1;

	/* With no table, stacks are copied. With an empty one they would be walked wrongly. */
	if (held >= 0) {
		map_insert(&tables->files, key)->value = (uint64_t)held;
		upload(tables, loader, key, file);
	}
	object_file_close(file);
}

void bpf_unwind_tables_add_vdso(struct bpf_unwind_tables *tables, const struct bpf_loader *loader)
{
	int fd = object_file_copy_vdso();
	struct object_file *vdso = object_file_open(
		fd, &(struct debug_search){ VDSO_PATH, .root = -1 }, OBJECT_SAME_BUILD);

	upload(tables, loader, TABLE_VDSO_KEY, vdso);
	object_file_close(vdso);
	file_close(&fd);
}

void bpf_unwind_tables_free(struct bpf_unwind_tables *tables)
{
	map_foreach(entry, &tables->files)
		file_close(&(int){ (int)entry->value });
	map_free(&tables->files);
}
