#include "resolve/runtime/v8/v8_builtins.h"

#include "symbols/elf/elf_file.h"

#include <unistd.h>

#define FIRST_BUILTIN "DeoptimizationEntry_Eager"

enum {
	FEWEST_BUILTINS = 1000,
	MOST_BUILTINS = 4096,
	LARGEST_BUILTIN = 1 << 17,
	LARGEST_CODE = 16 << 20,
	LONGEST_NAME = 128,
	/* Each is followed by at least one trap, and the next is aligned. */
	CODE_ALIGNMENT = 32,
	LONGEST_PADDING = 64,
	TRAP = 0xcc,
	/* This many in a row tell their table or their code from anything else. */
	TELLING_BUILTINS = 12,
	LARGEST_PLACE = 32,

	CHUNK = 1 << 20,
	CHUNK_OVERLAP = 64 << 10, /* what a search may look at from one spot */
	MOST_FALSE_FINDS = 8,
};

struct file {
	Elf *elf;
	int fd;
};

/* The start of an entry in V8's table of where each builtin is. */
struct place {
	uint32_t offset, size;
};

typedef VEC(struct place) place_vec;

/* An entry in its table of what each is. */
struct metadata {
	uint64_t name;
	uint32_t kind, unused[3];
};

/* Returns the first match that starts in `size` bytes, or NULL. The overlap follows them. */
typedef const uint8_t *matcher(const uint8_t *bytes, size_t size, const void *wanted);

/* Fills up with zeros at the end of the file. */
static void read_offset(const struct file *file, uint64_t offset, void *into, size_t size)
{
	ssize_t got = pread(file->fd, into, size, (off_t)offset);

	got = MAX(got, 0);
	memset((uint8_t *)into + got, 0, size - (size_t)got);
}

static uint64_t offset_of(const struct file *file, uint64_t address)
{
	GElf_Phdr segment;

	for (int i = 0; elf_file_next_segment(file->elf, PT_LOAD, &i, &segment);)
		if (address - segment.p_vaddr < segment.p_filesz)
			return address - segment.p_vaddr + segment.p_offset;
	return INT64_MAX;
}

static void read_address(const struct file *file, uint64_t address, void *into, size_t size)
{
	read_offset(file, offset_of(file, address), into, size);
}

/* The first address from `from` on that matches, or 0. Sections are too large to read whole. */
static uint64_t search(const struct file *file, const char *name, uint64_t from, matcher *match,
		       const void *wanted)
{
	struct elf_section section;
	uint64_t found = 0;

	if (!elf_file_find_section(file->elf, name, &section) || section.header.sh_size > INT32_MAX)
		return 0;

	const GElf_Shdr *header = &section.header;
	uint8_t *chunk = xmalloc(CHUNK + CHUNK_OVERLAP);
	for (uint64_t at = MAX(from, header->sh_addr) - header->sh_addr;
	     !found && at < header->sh_size; at += CHUNK) {
		read_offset(file, header->sh_offset + at, chunk, CHUNK + CHUNK_OVERLAP);

		const uint8_t *spot = match(chunk, MIN(header->sh_size - at, CHUNK), wanted);
		found = spot ? header->sh_addr + at + (uint64_t)(spot - chunk) : 0;
	}
	free(chunk);
	return found;
}

static const uint8_t *match_bytes(const uint8_t *bytes, size_t size, const void *wanted)
{
	const struct cursor *pattern = wanted;

	return memmem(bytes, size + cursor_left(pattern) - 1, pattern->at, cursor_left(pattern));
}

static uint64_t search_bytes(const struct file *file, const char *section, uint64_t from,
			     const void *bytes, size_t size)
{
	struct cursor pattern = cursor_over(bytes, size);

	return search(file, section, from, match_bytes, &pattern);
}

static struct place place_at(const uint8_t *bytes)
{
	struct place place;

	memcpy(&place, bytes, sizeof(place));
	return place;
}

/* How many entries of that length describe code that is laid end to end. */
static size_t count_places(const uint8_t *table, size_t stride, size_t most)
{
	size_t count = 0;

	for (uint32_t end = 0; count < most; count++) {
		struct place place = place_at(table + count * stride);

		if (place.offset % CODE_ALIGNMENT || !place.size || place.size > LARGEST_BUILTIN ||
		    place.offset - end > (count ? LONGEST_PADDING : 0))
			break;
		end = place.offset + place.size;
	}
	return count;
}

/* An entry's other fields vary with the version. Returns its length, or 0. */
static size_t find_stride(const uint8_t *table)
{
	for (size_t stride = 3 * sizeof(uint32_t); stride <= LARGEST_PLACE;
	     stride += sizeof(uint32_t))
		if (count_places(table, stride, TELLING_BUILTINS) == TELLING_BUILTINS)
			return stride;
	return 0;
}

static const uint8_t *match_places(const uint8_t *bytes, size_t size,
				   __attribute__((unused)) const void *wanted)
{
	for (size_t at = 0; at < size; at += sizeof(uint32_t)) {
		struct place first = place_at(bytes + at);

		/* It saves and restores every register, which takes some hundred bytes. */
		if (!first.offset && first.size > 256 && first.size < 4096 &&
		    find_stride(bytes + at))
			return bytes + at;
	}
	return NULL;
}

static place_vec read_places(const struct file *file)
{
	uint8_t *table = xmalloc(MOST_BUILTINS * LARGEST_PLACE);
	place_vec places = { 0 };
	uint64_t address = 0;

	for (int i = 0;
	     i < MOST_FALSE_FINDS && !places.count &&
	     (address = search(file, ".rodata", address + sizeof(uint32_t), match_places, NULL));
	     i++) {
		read_address(file, address, table, MOST_BUILTINS * LARGEST_PLACE);

		size_t stride = find_stride(table);
		size_t count = stride ? count_places(table, stride, MOST_BUILTINS) : 0;
		for (size_t j = 0; count >= FEWEST_BUILTINS && j < count; j++)
			vec_push(&places, place_at(table + j * stride));
	}
	free(table);
	return places;
}

static bool fits_places(const uint8_t *code, const struct place *places, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (code[places[i].offset + places[i].size] != TRAP)
			return false;
	return code[places[0].offset] != TRAP && code[places[1].offset] != TRAP;
}

static const uint8_t *match_code(const uint8_t *bytes, size_t size, const void *wanted)
{
	const place_vec *places = wanted;
	size_t count = 0;

	while (count < places->count &&
	       places->items[count].offset + places->items[count].size < CHUNK_OVERLAP)
		count++;
	for (size_t at = 0; count >= TELLING_BUILTINS && at < size; at += CODE_ALIGNMENT)
		if (fits_places(bytes + at, places->items, count))
			return bytes + at;
	return NULL;
}

static bool read_code(struct v8_builtins *builtins, const struct file *file,
		      const place_vec *places)
{
	size_t size = (size_t)vec_last(places)->offset + vec_last(places)->size + 1;

	builtins->address = size < LARGEST_CODE ? search(file, ".text", 0, match_code, places) : 0;
	if (!builtins->address)
		return false;
	builtins->file_offset = offset_of(file, builtins->address);
	vec_extend(&builtins->code, size);
	read_offset(file, builtins->file_offset, builtins->code.items, size);
	return true;
}

static char *read_name(const struct file *file, uint64_t address)
{
	char name[LONGEST_NAME];

	read_address(file, address, name, sizeof(name));
	return xstrndup(name, sizeof(name));
}

/* Whether its next entries have kinds too. Other tables start with the same name. */
static bool is_metadata(const struct file *file, uint64_t address)
{
	struct metadata entries[TELLING_BUILTINS];

	read_address(file, address, entries, sizeof(entries));
	for (size_t i = 0; i < ARRAY_SIZE(entries); i++)
		if (!entries[i].name || entries[i].kind > 15)
			return false;
	return entries[0].kind == entries[1].kind;
}

static uint64_t find_metadata(const struct file *file)
{
	static const char *const sections[] = { ".data.rel.ro", ".rodata" };
	uint64_t name = 0;

	for (int i = 0;
	     i < MOST_FALSE_FINDS &&
	     (name = search_bytes(file, ".rodata", name + 1, FIRST_BUILTIN, sizeof(FIRST_BUILTIN)));
	     i++) {
		for (size_t j = 0; j < ARRAY_SIZE(sections); j++) {
			uint64_t table = 0;

			for (int k = 0; k < MOST_FALSE_FINDS &&
					(table = search_bytes(file, sections[j], table + 1, &name,
							      sizeof(name)));
			     k++)
				if (is_metadata(file, table))
					return table;
		}
	}
	return 0;
}

static enum v8_role role_by_name(const char *name)
{
	if (strstr(name, "InterpreterEnterAt") || text_ends_with(name, "_ToBaseline"))
		return V8_RESUMER;
	return text_starts_with(name, "InterpreterEntryTrampoline") ||
			       !strcmp(name, "BaselineLeaveFrame")
		       ? V8_INTERPRETER
		       : V8_STUB;
}

/* The numbers of the kinds vary, so each is learnt from a builtin that is known to have it. */
static bool assign_roles(struct v8_builtins *builtins, const struct metadata *entries)
{
	const struct metadata *function = NULL, *handler = &entries[builtins->all.count - 1];

	for (size_t i = 0; i < builtins->all.count; i++)
		if (!strcmp(builtins->all.items[i].name, "ArrayForEach"))
			function = &entries[i];
	if (!function || !text_ends_with(vec_last(&builtins->all)->name, "Handler"))
		return false;
	for (size_t i = 0; i < builtins->all.count; i++) {
		struct v8_builtin *builtin = &builtins->all.items[i];

		builtin->role = entries[i].kind == handler->kind    ? V8_HANDLER
				: entries[i].kind == function->kind ? V8_FUNCTION
								    : role_by_name(builtin->name);
	}
	return true;
}

static bool read_names(struct v8_builtins *builtins, const struct file *file,
		       const place_vec *places)
{
	uint64_t table = find_metadata(file);

	if (!table)
		return false;

	struct metadata *entries = xcalloc(places->count, sizeof(*entries));
	read_address(file, table, entries, places->count * sizeof(*entries));
	for (size_t i = 0; i < places->count; i++)
		vec_push(&builtins->all,
			 { places->items[i].offset, .name = read_name(file, entries[i].name) });

	bool has_roles = assign_roles(builtins, entries);
	free(entries);
	return has_roles;
}

/* The list starts with four prefixes, and the debugger's breaks with none to three registers. */
static void read_bytecode_sizes(struct v8_bytecode_sizes *sizes, const struct file *file)
{
	static const uint8_t narrow[] = { 1, 1, 1, 1, 1, 2, 3, 4, 5 },
			     wide[] = { 1, 1, 1, 1, 1, 3, 5, 7, 9 };
	uint8_t table[sizeof(sizes->by_scale)];
	uint64_t address = 0;

	for (int i = 0;
	     i < MOST_FALSE_FINDS && !sizes->count &&
	     (address = search_bytes(file, ".rodata", address + 1, narrow, sizeof(narrow)));
	     i++) {
		read_address(file, address, table, sizeof(table));

		const uint8_t *next = memmem(table, UINT8_MAX + sizeof(wide), wide, sizeof(wide));
		sizes->count = next ? (unsigned)(next - table) : 0;
	}
	for (size_t scale = 0; sizes->count && scale < V8_OPERAND_SCALES; scale++)
		memcpy(sizes->by_scale[scale], table + scale * sizes->count, sizes->count);
}

bool v8_builtins_read(struct v8_builtins *builtins, Elf *elf, int fd)
{
	struct file file = { elf, fd };
	place_vec places = read_places(&file);
	bool is_read = places.count && read_names(builtins, &file, &places) &&
		       read_code(builtins, &file, &places);

	if (is_read)
		read_bytecode_sizes(&builtins->bytecode_sizes, &file);
	vec_free(&places);
	return is_read;
}

const struct v8_builtin *v8_builtins_find(const struct v8_builtins *builtins, uint64_t offset)
{
	return offset < builtins->code.count
		       ? &builtins->all.items[vec_count_up_to(&builtins->all, offset, offset) - 1]
		       : NULL;
}

void v8_builtins_free(struct v8_builtins *builtins)
{
	vec_foreach(builtin, &builtins->all)
		free(builtin->name);
	vec_free(&builtins->all);
	vec_free(&builtins->code);
}
