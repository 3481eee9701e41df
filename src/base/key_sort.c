#include "base/key_sort.h"

enum {
	DIGIT_BITS = 8,
	DIGITS = 1 << DIGIT_BITS,
	FEW = 48,
};

static void insertion_sort(struct keyed *items, size_t count)
{
	for (size_t next = 1; next < count; next++) {
		struct keyed item = items[next];
		size_t place = next;

		for (; place && items[place - 1].key > item.key; place--)
			items[place] = items[place - 1];
		items[place] = item;
	}
}

static void distribute(const struct keyed *from, struct keyed *to, size_t count, unsigned shift)
{
	size_t places[DIGITS] = { 0 };

	for (size_t i = 0; i < count; i++)
		places[(from[i].key >> shift) % DIGITS]++;
	for (size_t digit = 0, start = 0; digit < DIGITS; digit++) {
		start += places[digit];
		places[digit] = start - places[digit];
	}
	for (size_t i = 0; i < count; i++)
		to[places[(from[i].key >> shift) % DIGITS]++] = from[i];
}

void key_sort(struct keyed *items, struct keyed *spare, size_t count)
{
	struct keyed *from = items;
	uint64_t differing = 0;

	if (count <= FEW) {
		insertion_sort(items, count);
		return;
	}
	for (size_t i = 1; i < count; i++)
		differing |= items[i].key ^ items[0].key;
	for (unsigned shift = 0; shift < 64; shift += DIGIT_BITS) {
		struct keyed *to = from == items ? spare : items;

		if ((differing >> shift) % DIGITS) {
			distribute(from, to, count, shift);
			from = to;
		}
	}
	if (from != items)
		memcpy(items, from, count * sizeof(*items));
}
