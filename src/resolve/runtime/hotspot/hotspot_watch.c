#include "resolve/runtime/hotspot/hotspot_watch.h"

#include "base/clock.h"
#include "base/cursor.h"
#include "base/text.h"

#include <errno.h>

enum {
	MOST_COUNTER_BYTES = 1 << 20,
	FIRST_WITHOUT_SWEEPER = 20,
};

/* A copy of the counters that jstat shows. There are none with -XX:-UsePerfData. */
struct counters {
	const struct hotspot_tables *tables;
	uint64_t address;
	byte_vec bytes;
};

static uint64_t int_in(const struct counters *all, uint64_t entry, const char *field)
{
	return hotspot_field(all->bytes.items, all->bytes.count,
			     entry + hotspot_tables_find(all->tables, field), sizeof(int32_t));
}

static void add(struct hotspot_watch *watch, uint64_t address)
{
	if (address && watch->counter_count < HOTSPOT_MOST_COUNTERS)
		watch->counters[watch->counter_count++] = address;
}

/* Returns its address, or 0. */
static uint64_t find(const struct counters *all, const char *name)
{
	uint64_t entry = int_in(all, 0, "PerfDataPrologue::entry_offset");

	for (uint64_t length = 1; entry < all->bytes.count && length; entry += length) {
		uint64_t own_name = entry + int_in(all, entry, "PerfDataEntry::name_offset");

		if (own_name + strlen(name) < all->bytes.count &&
		    !memcmp(all->bytes.items + own_name, name, strlen(name) + 1))
			return all->address + entry +
			       int_in(all, entry, "PerfDataEntry::data_offset");
		length = int_in(all, entry, "PerfDataEntry::entry_length");
	}
	return 0;
}

static uint64_t static_pointer(const struct hotspot_tables *tables, struct process_memory *memory,
			       const char *name)
{
	return process_memory_number(memory, hotspot_tables_find(tables, name), sizeof(uint64_t));
}

static uint64_t value_of(const struct counters *all, const char *name)
{
	return hotspot_field(all->bytes.items, all->bytes.count, find(all, name) - all->address,
			     sizeof(uint64_t));
}

/*
 * The first stacks wait for libjvm to be loaded, so they are older than the first count. Classes
 * are unloaded only after a pause of these two kinds. Returns when the last one ended, or 0.
 */
static uint64_t last_major_pause(const struct counters *all)
{
	uint64_t full = value_of(all, "sun.gc.collector.1.lastExitTime");
	uint64_t concurrent = value_of(all, "sun.gc.collector.2.lastExitTime");
	/* Those count nanoseconds from a moment shortly before this one. */
	uint64_t start = (value_of(all, "sun.rt.createVmBeginTime") + 1) * MILLISECOND;
	uint64_t ended = start + MAX(full, concurrent), wall = clock_read(CLOCK_REALTIME);
	uint64_t ago = wall - MIN(ended, wall), now = clock_now();

	return full || concurrent ? now - MIN(ago, now) : 0;
}

/* These come many times a second, and free no code. ZGC and Shenandoah count others there. */
static bool is_first_collector_young(const struct counters *all)
{
	uint64_t name = find(all, "sun.gc.collector.0.name") - all->address;
	struct cursor text = cursor_over(all->bytes.items, all->bytes.count);

	cursor_take(&text, name);
	return text_ends_with(cursor_text(&text), " young collection pauses");
}

struct hotspot_watches hotspot_watches_find(const struct hotspot_tables *tables,
					    struct process_memory *memory, uint32_t version,
					    uint64_t sweeps)
{
	struct hotspot_watches watches = { 0 };
	struct counters all = { tables,
				.address = static_pointer(tables, memory, "PerfMemory::_start") };
	uint64_t size = static_pointer(tables, memory, "PerfMemory::_top") - all.address;

	vec_extend(&all.bytes, MIN(size, MOST_COUNTER_BYTES));
	process_memory_read(memory, all.address, all.bytes.items, all.bytes.count);
	/* Without a count of unloaded classes, any collection has to stand for that. */
	add(&watches.classes,
	    find(&all, "java.cls.unloadedClasses")
		    ?: static_pointer(tables, memory, "Universe::_collectedHeap") +
			       hotspot_tables_find(tables, "CollectedHeap::_total_collections"));
	hotspot_watch_calm_since(&watches.classes, memory, NEVER);
	/* Code that has been running is freed only after a pause, or a sweeper's look at stacks. */
	if (sweeps || version >= FIRST_WITHOUT_SWEEPER) {
		if (!is_first_collector_young(&all))
			add(&watches.code, find(&all, "sun.gc.collector.0.invocations"));
		add(&watches.code, find(&all, "sun.gc.collector.1.invocations"));
		add(&watches.code, find(&all, "sun.gc.collector.2.invocations"));
		add(&watches.code, watches.code.counter_count ? sweeps : 0);
	}
	/* They are read again, since they must not be older than the count. */
	if (watches.classes.sum &&
	    process_memory_read(memory, all.address, all.bytes.items, all.bytes.count))
		watches.classes.calm_since = last_major_pause(&all);
	vec_free(&all.bytes);
	return watches;
}

uint64_t hotspot_watch_calm_since(struct hotspot_watch *watch, struct process_memory *memory,
				  uint64_t time)
{
	if (!watch->counter_count)
		return NEVER;
	if (time <= watch->read_at)
		return watch->calm_since;

	struct memory_piece pieces[HOTSPOT_MOST_COUNTERS];
	uint32_t counts[HOTSPOT_MOST_COUNTERS] = { 0 }; /* the low half of each will do */
	uint64_t sum = 0, now = clock_now();

	for (unsigned i = 0; i < watch->counter_count; i++)
		pieces[i] = (struct memory_piece){ watch->counters[i], &counts[i],
						   .size = sizeof(*counts) };
	process_memory_gather(memory, pieces, watch->counter_count);
	if (memory->failure && memory->failure != ESRCH)
		return NEVER;
	for (unsigned i = 0; i < watch->counter_count; i++)
		sum += counts[i];
	if (!memory->failure && sum != watch->sum) {
		watch->sum = sum;
		watch->previous = watch->calm_since;
		watch->calm_since = watch->read_at ? clock_now() : 0;
	}
	watch->read_at = now;
	return watch->calm_since;
}
