#include "format/import/pprof_values.h"

#include "base/clock.h"

static const struct {
	const char *name;
	enum weight_unit unit;
	uint64_t scale;
} units[] = {
	{ "nanoseconds", UNIT_NS, 1 },
	{ "microseconds", UNIT_NS, MICROSECOND },
	{ "milliseconds", UNIT_NS, MILLISECOND },
	{ "seconds", UNIT_NS, SECOND },
	{ "bytes", UNIT_BYTES, 1 },
	{ "kilobytes", UNIT_BYTES, 1 << 10 },
	{ "megabytes", UNIT_BYTES, 1 << 20 },
};

/* An amount, and the type that counts what it is made of. */
static const char *const pairs[][2] = {
	{ "cpu", "samples" },
	{ "alloc_space", "alloc_objects" },
	{ "inuse_space", "inuse_objects" },
	{ "delay", "contentions" },
	{ "space", "objects" },
	{ "wall", "samples" },
};

static size_t find_type(const struct pprof_file *file, const char *name)
{
	for (size_t i = 0; i < file->types.count; i++)
		if (!strcmp(file->types.items[i].name, name))
			return i;
	return NO_VALUE;
}

static struct pprof_values measure(const struct pprof_file *file, size_t index)
{
	const struct pprof_type *type = &file->types.items[index];
	struct pprof_values values = { UNIT_ITEMS, index, NO_VALUE, .scale = 1 };

	for (size_t i = 0; i < ARRAY_SIZE(units); i++)
		if (!strcmp(type->unit, units[i].name))
			values = (struct pprof_values){ units[i].unit, index, NO_VALUE,
							.scale = units[i].scale };
	for (size_t i = 0; i < ARRAY_SIZE(pairs); i++)
		if (!strcmp(type->name, pairs[i][0]))
			values.count = find_type(file, pairs[i][1]);
	if (values.unit == UNIT_NS && !strcmp(type->name, "cpu")) {
		values.unit = UNIT_CPU_NS;
		values.period = !strcmp(file->period_type.unit, type->unit) ? file->period : 0;
	}
	if (!strcmp(type->name, "samples"))
		values = (struct pprof_values){ UNIT_SAMPLES, index, index, .scale = 1 };
	return values;
}

struct pprof_values pprof_values_choose(struct import *import, const struct pprof_file *file)
{
	struct file_events *events = &import->events;
	const char *wanted = events->wanted;
	size_t usual = find_type(file, file->default_type), shown = NO_VALUE;

	/* pprof takes the last, unless the file says otherwise. */
	events->wanted =
		wanted ?: file->types.items[usual == NO_VALUE ? file->types.count - 1 : usual].name;
	for (size_t i = 0; i < file->types.count; i++)
		if (file_events_add(events, file->types.items[i].name) == events->shown &&
		    events->shown)
			shown = i;
	events->wanted = wanted;
	if (shown == NO_VALUE)
		return (struct pprof_values){ .weight = NO_VALUE };

	struct pprof_values values = measure(file, shown);
	import_announce_event(
		import, "pprof",
		(struct status){ .flags = values.unit == UNIT_SAMPLES ? STATUS_NO_PERIODS : 0,
				 .unit = values.unit });
	return values;
}

bool pprof_values_weigh(const struct pprof_values *choice, const u64_vec *values,
			struct sample *sample)
{
	uint64_t weight = values->items[choice->weight];
	int64_t count = choice->count != NO_VALUE ? (int64_t)values->items[choice->count]
			: choice->period	  ? (int64_t)(weight / choice->period)
						  : 0;

	*sample = (struct sample){ .repeats = (uint64_t)MAX(count, 1) - 1 };
	if (choice->unit != UNIT_SAMPLES)
		sample->calls = (uint64_t)MAX(count, 0);
	return !__builtin_mul_overflow(weight, choice->scale, &sample->weight);
}
