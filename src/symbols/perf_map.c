#include "symbols/perf_map.h"

#include "base/map.h"

#include <ctype.h>
#include <unistd.h>

enum {
	CHUNK_SIZE = 256 * 1024,
	MOST_AT_ONCE = 256 << 20,
	MOST_SYMBOLS_AT_ONCE = 1 << 20,
	LONGEST_NAME = 1024,
	FINGERPRINT_SIZE = 1024
};

/* Names that differ only past the limit must not become one. */
static char *shorten(const char *name)
{
	return strlen(name) <= LONGEST_NAME ? xstrdup(name)
					    : xasprintf("%.*s... [%08x]", LONGEST_NAME, name,
							(uint32_t)hash_text(0, name));
}

static void parse_line(char *line, jit_symbol_vec *symbols)
{
	struct jit_symbol symbol;
	char *end;

	line += text_starts_with(line, "\xef\xbb\xbf") ? 3 : 0;
	symbol.start = strtoull(line, &end, 16);
	if (end == line || !isblank((uint8_t)*end))
		return;
	symbol.size = strtoull(end, &end, 16);
	if (!symbol.size || symbol.start + symbol.size < symbol.start || !isblank((uint8_t)*end))
		return;
	end = text_trim(end);
	if (*end) {
		symbol.name = shorten(end);
		vec_push(symbols, symbol);
	}
}

static uint64_t fingerprint_before(int fd, uint64_t offset)
{
	char text[FINGERPRINT_SIZE + 1] = "";
	size_t size = MIN(offset, FINGERPRINT_SIZE);

	return pread(fd, text, size, (off_t)(offset - size)) == (ssize_t)size ? hash_text(0, text)
									      : 0;
}

jit_symbol_vec perf_map_read(int fd, struct perf_map_position *position, size_t room)
{
	uint64_t *offset = &position->offset;
	jit_symbol_vec symbols = { 0 };
	char *chunk = xmalloc(CHUNK_SIZE);

	/* Java writes the whole file again each time that it is asked to. */
	if (fingerprint_before(fd, *offset) != position->fingerprint)
		*offset = 0;
	position->is_behind = true;
	for (uint64_t limit = *offset + MOST_AT_ONCE;
	     *offset < limit && symbols.count < MIN(room, MOST_SYMBOLS_AT_ONCE);) {
		uint64_t left = position->end ? position->end - *offset : UINT64_MAX;
		ssize_t got = pread(fd, chunk, MIN(left, (uint64_t)CHUNK_SIZE), (off_t)*offset);
		char *line = chunk;

		for (char *end; got > 0 && (end = memchr(line, '\n', (size_t)(chunk + got - line)));
		     line = end + 1) {
			*end = '\0';
			parse_line(line, &symbols);
		}
		/* A last line without its end is still being written. */
		if (line == chunk && got < CHUNK_SIZE) {
			position->is_behind = false;
			break;
		}
		*offset += line == chunk ? CHUNK_SIZE : (uint64_t)(line - chunk);
	}
	position->fingerprint = fingerprint_before(fd, *offset);
	free(chunk);
	return symbols;
}

struct aged_symbol {
	struct jit_symbol symbol;
	size_t serial;
	bool is_replaced;
};

/* The newest first among those that start together. */
static int compare_starts(const void *left, const void *right)
{
	const struct aged_symbol *a = left, *b = right;

	return a->symbol.start != b->symbol.start ? COMPARE(a->symbol.start, b->symbol.start)
						  : COMPARE(b->serial, a->serial);
}

static uint64_t end_of(const struct aged_symbol *aged)
{
	return aged->symbol.start + aged->symbol.size;
}

void perf_map_update(struct perf_map *map, jit_symbol_vec *added)
{
	VEC(struct aged_symbol) all = { 0 };
	VEC(struct aged_symbol *) open = { 0 }; /* earlier ones that reach the present address */

	vec_append(&map->symbols, added->items, added->count);
	vec_free(added);
	vec_foreach(symbol, &map->symbols)
		vec_push(&all, { *symbol, all.count, false });
	vec_sort(&all, compare_starts);
	/* Code that has been replaced has still replaced what was there before it. */
	vec_foreach(next, &all) {
		bool is_covered = false;
		size_t kept = 0;

		vec_foreach(each, &open) {
			struct aged_symbol *earlier = *each;
			bool is_newer = earlier->serial > next->serial;

			if (end_of(earlier) <= next->symbol.start)
				continue;
			(is_newer ? next : earlier)->is_replaced = true;
			is_covered |= is_newer && end_of(earlier) >= end_of(next);
			if (is_newer || end_of(earlier) > end_of(next))
				open.items[kept++] = earlier;
		}
		open.count = kept;
		if (!is_covered)
			vec_push(&open, next);
	}
	map->symbols.count = 0;
	vec_foreach(aged, &all) {
		if (aged->is_replaced)
			free(aged->symbol.name);
		else
			vec_push(&map->symbols, aged->symbol);
	}
	vec_free(&open);
	vec_free(&all);
}

const struct jit_symbol *perf_map_find(const struct perf_map *map, uint64_t address)
{
	size_t after = vec_count_up_to(&map->symbols, start, address);
	const struct jit_symbol *symbol = after ? &map->symbols.items[after - 1] : NULL;

	return symbol && address - symbol->start < symbol->size ? symbol : NULL;
}

void perf_map_free(struct perf_map *map)
{
	vec_foreach(symbol, &map->symbols)
		free(symbol->name);
	vec_free(&map->symbols);
}
