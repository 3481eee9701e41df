#include "format/import/perf_data/perf_order.h"

#define MOST_WAITING_BYTES ((size_t)512 << 20)

struct ordered_record {
	uint64_t time, serial;
	struct record *record;
};

static int by_time(const void *left, const void *right)
{
	const struct ordered_record *a = left, *b = right;

	return COMPARE(a->time, b->time) ?: COMPARE(a->serial, b->serial);
}

/* Those up to `time`, and at least `least` of the oldest. */
static void hand_on(struct perf_order *order, uint64_t time, size_t least)
{
	vec_sort(&order->waiting, by_time);

	size_t count = MAX(vec_count_up_to(&order->waiting, time, time), least);
	for (size_t i = 0; i < count; i++) {
		order->bytes -= order->waiting.items[i].record->size;
		order->take(order->context, order->waiting.items[i].record);
	}
	vec_erase(&order->waiting, 0, count);
}

void perf_order_add(struct perf_order *order, struct record *record)
{
	/* perf has made it up, about what was there before it started; or the file has no times. */
	if (!record->time) {
		order->take(order->context, record);
		return;
	}
	order->latest = MAX(order->latest, record->time);
	order->bytes += record->size;
	vec_push(&order->waiting, { record->time, order->serial++, record });
	if (order->bytes > MOST_WAITING_BYTES) {
		order->has_overflowed = true;
		hand_on(order, 0, order->waiting.count / 2);
	}
}

/* No CPU can still have a record that is older than the round before the last. */
void perf_order_end_round(struct perf_order *order)
{
	hand_on(order, order->latest_of_last_round, 0);
	order->latest_of_last_round = order->latest;
}

void perf_order_finish(struct perf_order *order)
{
	hand_on(order, UINT64_MAX, 0);
	vec_free(&order->waiting);
}
