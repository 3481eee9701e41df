#include "model/stack_index.h"
#include "unit.h"

/* Runs of new frames, from random parents and among few locations, so that many keys come again. */
TEST(a_stack_index_agrees_with_a_plain_table)
{
	struct stack_index index = { 0 };
	struct map plain = { 0 };

	for (uint64_t run = 1; run < 5000; run++) {
		uint64_t random = hash_mix(1, run);
		uint32_t parent = run % 4 ? (uint32_t)(random % (plain.count + 1)) : 0;

		for (unsigned depth = 0; depth < run % 9; depth++) {
			uint32_t location = (uint32_t)(hash_mix(random, depth) % 3);
			struct map_entry *known = map_insert(&plain, pair_key(parent, location));

			assert_int_equal(stack_index_find(&index, parent, location), known->value);
			if (!known->value) {
				known->value = stack_index_add(&index, parent, location);
				assert_int_equal(known->value, plain.count);
			}
			parent = (uint32_t)known->value;
		}
	}
	map_foreach(entry, &plain)
		assert_int_equal(
			stack_index_find(&index, pair_high(entry->key), pair_low(entry->key)),
			entry->value);
	assert_in_range(index.branches.count, 1000, plain.count / 2);
	stack_index_free(&index);
	map_free(&plain);
}
