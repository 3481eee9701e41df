#include "symbols/unwind/unwind_table.h"

static uint64_t range_end(const struct unwind_range *range)
{
	return range->start + range->size;
}

bool unwind_table_begin_entry(struct unwind_table *table, struct unwind_range range)
{
	uint64_t first_free =
		table->ranges.count ? range_end(vec_last(&table->ranges)) : table->base;

	if (!range.size || range.start < first_free ||
	    range.start - table->base > UINT32_MAX - range.size || range_end(&range) < range.start)
		return false;
	vec_push(&table->ranges, range);

	/* The last row always closes the last range. */
	if (table->rows.count && vec_last(&table->rows)->offset == range.start - table->base)
		table->rows.count--;
	vec_push(&table->rows, { .offset = (uint32_t)(range.start - table->base) });
	vec_push(&table->rows, { .offset = (uint32_t)(range_end(&range) - table->base) });
	return true;
}

static bool same_rule(const struct unwind_row *a, const struct unwind_row *b)
{
	return a->rule == b->rule && a->cfa_offset == b->cfa_offset &&
	       a->has_frame_pointer == b->has_frame_pointer && a->fp_offset == b->fp_offset &&
	       a->return_offset == b->return_offset;
}

void unwind_table_add_row(struct unwind_table *table, uint64_t address, struct unwind_row row)
{
	struct unwind_row *previous = vec_last(&table->rows) - 1;

	if (address < table->base + previous->offset ||
	    address >= range_end(vec_last(&table->ranges)))
		return;
	row.offset = (uint32_t)(address - table->base);
	if (row.offset == previous->offset)
		*previous = row;
	else if (!same_rule(previous, &row))
		vec_insert(&table->rows, table->rows.count - 1, row);
}

static void copy_entry(struct unwind_table *copy, const struct unwind_table *table,
		       const struct unwind_range *range)
{
	if (!unwind_table_begin_entry(copy, *range))
		return;
	for (size_t i = vec_count_up_to(&table->rows, offset, range->start - table->base) - 1;
	     table->base + table->rows.items[i].offset < range_end(range); i++)
		unwind_table_add_row(copy, table->base + table->rows.items[i].offset,
				     table->rows.items[i]);
}

static bool overlaps(const struct unwind_table *table, const struct unwind_range *range)
{
	return unwind_table_find_range(table, range->start) ||
	       unwind_table_next_start(table, range->start) < range_end(range);
}

void unwind_table_merge(struct unwind_table *table, struct unwind_table *layer)
{
	struct unwind_table merged = { .base = table->base,
				       .eh_frame_address = table->eh_frame_address };
	size_t kept = 0;

	vec_foreach(range, &layer->ranges) {
		if (overlaps(table, range))
			continue;
		for (; kept < table->ranges.count && table->ranges.items[kept].start < range->start;
		     kept++)
			copy_entry(&merged, table, &table->ranges.items[kept]);
		copy_entry(&merged, layer, range);
	}
	unwind_table_free(layer);
	if (!merged.ranges.count)
		return;
	for (; kept < table->ranges.count; kept++)
		copy_entry(&merged, table, &table->ranges.items[kept]);
	unwind_table_free(table);
	*table = merged;
}

void unwind_table_free(struct unwind_table *table)
{
	vec_free(&table->rows);
	vec_free(&table->ranges);
}

struct unwind_row unwind_table_find(const struct unwind_table *table, uint64_t address)
{
	size_t after = vec_count_up_to(&table->rows, offset, address - table->base);

	return after ? table->rows.items[after - 1] : (struct unwind_row){ 0 };
}

const struct unwind_range *unwind_table_find_range(const struct unwind_table *table,
						   uint64_t address)
{
	size_t after = vec_count_up_to(&table->ranges, start, address);

	return after && address < range_end(&table->ranges.items[after - 1])
		       ? &table->ranges.items[after - 1]
		       : NULL;
}

uint64_t unwind_table_next_start(const struct unwind_table *table, uint64_t address)
{
	size_t next = vec_count_up_to(&table->ranges, start, address);

	return next < table->ranges.count ? table->ranges.items[next].start : UINT64_MAX;
}
