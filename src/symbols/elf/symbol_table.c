#include "symbols/elf/symbol_table.h"

#include "base/key_sort.h"

/* How far back a lookup goes, among all symbols and then among the crowded ones. */
enum {
	NESTING_REACH = 32
};

void symbol_table_add(struct symbol_table *table, struct symbol symbol, const char *name,
		      size_t length)
{
	if (table->names.count + length >= UINT32_MAX)
		return;
	symbol.name = (uint32_t)table->names.count;
	vec_append(&table->names, name, length);
	vec_push(&table->names, '\0');
	vec_push(&table->symbols, symbol);
}

static int compare_symbols(const void *left, const void *right)
{
	const struct symbol *a = left, *b = right;

	if (a->start != b->start)
		return COMPARE(a->start, b->start);
	return a->rank != b->rank ? COMPARE(a->rank, b->rank) : COMPARE(a->name, b->name);
}

static uint64_t start_of(const void *symbol, UNUSED const void *context)
{
	return ((const struct symbol *)symbol)->start;
}

static struct symbol *sorted_copy(const struct symbol *symbols, size_t count)
{
	struct symbol *copy = key_sorted_copy(symbols, count, sizeof(*copy), start_of, NULL);

	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && copy[end].start == copy[first].start)
			end++;
		if (end - first > 1)
			qsort(copy + first, end - first, sizeof(*copy), compare_symbols);
	}
	return copy;
}

/* The kernel lists its own symbols in order, and then those of modules and BPF programs. */
static void sort_tail(struct symbol *symbols, size_t ordered, size_t count)
{
	size_t left = count - ordered;
	struct symbol *tail = sorted_copy(symbols + ordered, left);

	while (left)
		symbols[--count] =
			ordered && compare_symbols(&symbols[ordered - 1], &tail[left - 1]) > 0
				? symbols[--ordered]
				: tail[--left];
	free(tail);
}

static void note_crowded(struct symbol_table *table)
{
	const struct symbol *symbols = table->symbols.items;

	table->crowded.count = 0;
	for (size_t i = 0; i + NESTING_REACH < table->symbols.count; i++)
		if (symbols[i + 1].start != symbols[i].start &&
		    symbols[i + NESTING_REACH].start - symbols[i].start < symbols[i].size)
			vec_push(&table->crowded, { symbols[i].start, symbols[i].size });
}

void symbol_table_sort(struct symbol_table *table)
{
	struct symbol *symbols = table->symbols.items;
	size_t count = table->symbols.count, ordered = 1;

	while (ordered < count && compare_symbols(&symbols[ordered - 1], &symbols[ordered]) <= 0)
		ordered++;
	if (ordered < count)
		sort_tail(symbols, ordered, count);

	for (size_t first = 0, end; first < count; first = end) {
		uint32_t size = 0;

		for (end = first; end < count && symbols[end].start == symbols[first].start; end++)
			size = MAX(size, symbols[end].size);
		for (size_t i = first; i < end; i++)
			symbols[i].size = size;
	}
	note_crowded(table);
}

void symbol_table_take(struct symbol_table *table, struct symbol_table *more)
{
	vec_foreach(symbol, &more->symbols)
		symbol_table_add(table, *symbol, symbol_name(more, symbol),
				 strlen(symbol_name(more, symbol)));
	symbol_table_free(more);
	symbol_table_sort(table);
}

uint64_t symbol_table_next_start(const struct symbol_table *table, uint64_t address)
{
	size_t next = vec_count_up_to(&table->symbols, start, address);

	return next < table->symbols.count ? table->symbols.items[next].start : UINT64_MAX;
}

static const struct symbol *find_near(const struct symbol_table *table, uint64_t address)
{
	const struct symbol *symbols = table->symbols.items;
	size_t index = vec_count_up_to(&table->symbols, start, address);

	for (size_t reach = MIN(index, NESTING_REACH); reach--;) {
		if (address - symbols[index - 1].start < symbols[index - 1].size) {
			while (index > 1 && symbols[index - 2].start == symbols[index - 1].start)
				index--;
			return &symbols[index - 1];
		}
		index--;
	}
	return NULL;
}

const struct symbol *symbol_table_find(const struct symbol_table *table, uint64_t address)
{
	const struct symbol *near = find_near(table, address);
	size_t index = near ? 0 : vec_count_up_to(&table->crowded, start, address);

	for (size_t reach = MIN(index, NESTING_REACH); reach--;) {
		const struct crowded_function *around = &table->crowded.items[--index];

		if (address - around->start < around->size)
			return find_near(table, around->start);
	}
	return near;
}

const struct symbol *symbol_table_find_name(const struct symbol_table *table, const char *name)
{
	vec_foreach(symbol, &table->symbols)
		if (!strcmp(symbol_name(table, symbol), name))
			return symbol;
	return NULL;
}

void symbol_table_free(struct symbol_table *table)
{
	vec_free(&table->symbols);
	vec_free(&table->names);
	vec_free(&table->crowded);
}

bool symbol_is_mapping_mark(const char *name)
{
	return name[0] == '$' && name[1] && strchr("adtx", name[1]) &&
	       (!name[2] || name[2] == '.' || text_starts_with(name, "$xrv"));
}
