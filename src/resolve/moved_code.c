#include "resolve/moved_code.h"

#include "base/foreign_file.h"
#include "linux/process_memory.h"

#include <elf.h>
#include <unistd.h>

enum {
	/* Between two segments of a file that is aligned for huge pages. */
	LARGEST_GAP = 4 << 20,
	MOST_SEGMENTS = 64,
	PIECE_SIZE = 256,
	PIECES = 8,
};

/* A mapping of a file, or one that may hold a copy. */
struct listed_mapping {
	struct code_mapping mapping;
	bool may_be_copy;
};

struct search {
	struct map *cache;
	struct mapper mapper;
	VEC(struct listed_mapping) listed;
	struct map counts; /* of mappings, by device and inode */
	code_region_vec found;
};

struct segments {
	Elf64_Phdr items[MOST_SEGMENTS];
	size_t count;
};

bool moved_code_may_be_in(const struct code_mapping *mapping)
{
	const char *path = mapping->path;

	if (mapping->is_data)
		return false;
	if (path[0] == '[')
		return text_starts_with(path, "[anon");
	return !mapping_has_file(mapping) || text_starts_with(path, MEMFD_PREFIX) ||
	       strstr(path, "/libhugetlbfs.tmp.");
}

/* Breakpoints and relocations change a few bytes, and zeros may be yet to be filled in. */
bool moved_code_differs(const struct code_region *region, uint32_t tid)
{
	uint64_t step = (region->end - region->start) / PIECES;
	uint8_t copies[PIECES][PIECE_SIZE] = { 0 }; /* they stay so where they cannot be read */
	struct memory_piece pieces[PIECES];
	size_t compared = 0, equal = 0;

	if (region->file->fd < 0)
		return false;
	for (size_t i = 0; i < PIECES; i++)
		pieces[i] = (struct memory_piece){ region->start + i * step, copies[i],
						   .size = PIECE_SIZE };
	process_memory_gather(&(struct process_memory){ .pid = tid }, pieces, PIECES);
	for (size_t i = 0; i < PIECES; i++) {
		uint8_t original[PIECE_SIZE];

		if (!foreign_read(region->file->fd, original, sizeof(original),
				  region->offset + i * step))
			break;
		for (size_t at = 0; at < PIECE_SIZE; at++) {
			compared += copies[i][at] != 0;
			equal += copies[i][at] && copies[i][at] == original[at];
		}
	}
	return 4 * equal < 3 * compared;
}

static void read_segments(int fd, struct segments *segments)
{
	Elf64_Ehdr header;

	segments->count = 0;
	if (fd >= 0 && foreign_read(fd, &header, sizeof(header), 0) &&
	    !memcmp(header.e_ident, ELFMAG, SELFMAG) && header.e_ident[EI_CLASS] == ELFCLASS64 &&
	    header.e_phnum && header.e_phnum <= MOST_SEGMENTS &&
	    foreign_read(fd, segments->items, header.e_phnum * sizeof(Elf64_Phdr), header.e_phoff))
		segments->count = header.e_phnum;
}

static uint64_t page_start(uint64_t address)
{
	return address & -(uint64_t)getpagesize();
}

static uint64_t page_end(uint64_t address)
{
	return page_start(address + (uint64_t)getpagesize() - 1);
}

/*
 * The segment that `neighbour` maps, or NULL. Segments may share a page of the file, so it also has
 * to be of the right kind, and on the right side of the code.
 */
static const Elf64_Phdr *segment_of(const struct segments *segments,
				    const struct code_mapping *neighbour, const Elf64_Phdr *code,
				    bool is_above)
{
	for (const Elf64_Phdr *each = is_above ? code : segments->items;
	     each < (is_above ? segments->items + segments->count : code + 1); each++)
		if (each->p_type == PT_LOAD && !(each->p_flags & PF_X) == neighbour->is_data &&
		    neighbour->offset >= page_start(each->p_offset) &&
		    neighbour->offset < each->p_offset + each->p_filesz)
			return each;
	return NULL;
}

/* Adds what the copies hold of `code`, which is a whole segment at the place where it was loaded.
 */
static void add_overlaps(struct search *search, const struct listed_mapping *copies, size_t count,
			 struct code_region code)
{
	for (size_t i = 0; i < count; i++) {
		struct code_region part =
			code_region_part(code, copies[i].mapping.start, copies[i].mapping.end);

		if (part.start >= part.end || moved_code_differs(&part, search->mapper.tid))
			continue;
		part.file->references++;
		vec_push(&search->found, part);
	}
}

/* What is left of a file says where the rest of it was loaded. */
static void ask_neighbour(struct search *search, const struct listed_mapping *copies, size_t count,
			  const struct code_mapping *neighbour)
{
	bool is_above = neighbour->start > copies->mapping.start;
	uint64_t gap = is_above ? neighbour->start - copies[count - 1].mapping.end
				: copies->mapping.start - neighbour->end;
	struct segments segments;

	/* A library that is loaded from a memfd is in its own file. */
	for (size_t i = 0; i < count; i++)
		if (mapping_numbers_key(&copies[i].mapping) == mapping_numbers_key(neighbour))
			return;
	/* A file that is mapped once is someone's data, and is left alone. */
	if (gap > LARGEST_GAP || map_value(&search->counts, mapping_numbers_key(neighbour)) < 2)
		return;

	struct mapped_file *file = mapped_file_get(search->cache, neighbour, &search->mapper);
	read_segments(file->fd, &segments);
	for (const Elf64_Phdr *code = segments.items; code < segments.items + segments.count;
	     code++) {
		const Elf64_Phdr *own = code->p_type == PT_LOAD && code->p_flags & PF_X
						? segment_of(&segments, neighbour, code, is_above)
						: NULL;
		if (!own)
			continue;

		uint64_t start = neighbour->start - neighbour->offset +
				 (own->p_offset - own->p_vaddr) + code->p_vaddr;
		add_overlaps(
			search, copies, count,
			(struct code_region){ page_start(start), page_end(start + code->p_filesz),
					      page_start(code->p_offset), file, .is_moved = true });
	}
	mapped_file_release(file);
}

static void list_mapping(void *context, const struct code_mapping *mapping)
{
	struct search *search = context;
	struct listed_mapping listed = { *mapping, moved_code_may_be_in(mapping) };

	if (!listed.may_be_copy && (mapping->path[0] != '/' || !mapping_has_file(mapping)))
		return;
	listed.mapping.path = xstrdup(mapping->path);
	map_insert(&search->counts, mapping_numbers_key(mapping))->value++;
	vec_push(&search->listed, listed);
}

code_region_vec moved_code_find(struct map *cache, uint32_t pid, uint32_t parent)
{
	struct search search = { cache, .mapper = { .parent = parent } };

	procfs_code_and_data(pid, list_mapping, &search, &search.mapper.tid);

	const struct listed_mapping *listed = search.listed.items;
	for (size_t first = 0, end = 0; first < search.listed.count; first = ++end) {
		size_t found = search.found.count;

		while (end < search.listed.count && listed[end].may_be_copy)
			end++;
		if (end > first && first)
			ask_neighbour(&search, listed + first, end - first,
				      &listed[first - 1].mapping);
		if (end > first && end < search.listed.count && search.found.count == found)
			ask_neighbour(&search, listed + first, end - first, &listed[end].mapping);
	}
	vec_foreach(each, &search.listed)
		free((char *)each->mapping.path);
	vec_free(&search.listed);
	map_free(&search.counts);
	return search.found;
}

void moved_code_free(code_region_vec *regions)
{
	vec_foreach(region, regions)
		mapped_file_release(region->file);
	vec_free(regions);
}
