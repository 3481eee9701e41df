#include "format/import/proc_profile_file.h"

#include "base/text.h"
#include "base/units.h"
#include "model/snapshot.h"

#include <inttypes.h>

#define PADDING_PREFIX "__pfx_"

struct text_symbol {
	uint64_t start, size; /* from _stext */
	uint64_t first_byte;  /* lower than the start if padding comes before it */
	const char *name;
};

struct proc_profile_decoder {
	struct emitter *emitter;
	const struct kernel_map *map;
	VEC(struct text_symbol) functions;
	struct map stacks; /* by bucket */
	char summary[64];
};

static bool is_step(uint32_t word)
{
	return word && !(word & (word - 1));
}

static bool recognises(struct cursor start)
{
	return is_step(cursor_u32(&start));
}

static bool fits(const struct proc_profile_file *profile, uint32_t step,
		 const struct kernel_map *map)
{
	uint64_t expected = map->text_size / step;

	return expected <= (uint64_t)profile->bucket_count + 1 &&
	       profile->bucket_count <= expected + 1;
}

/* A power of two is one in either order. The size of the code decides, or else the smaller step. */
static void settle_byte_order(struct proc_profile_file *profile, const struct kernel_map *map)
{
	uint32_t swapped = __builtin_bswap32(profile->step);

	if (fits(profile, swapped, map) != fits(profile, profile->step, map)
		    ? !fits(profile, swapped, map)
		    : swapped > profile->step)
		return;
	profile->step = swapped;
	vec_foreach(bucket, &profile->buckets)
		bucket->ticks = __builtin_bswap32(bucket->ticks);
}

static bool check_size(const struct proc_profile_file *profile, const char *name,
		       const struct kernel_map *map, struct error *error)
{
	uint64_t covered = (uint64_t)profile->bucket_count * profile->step;

	*error = (struct error){ 0 };
	if (!map->text_size || fits(profile, profile->step, map))
		return true;
	error_format(error, false, "%s covers %s bytes of code, but the kernel of %s has %s; %s",
		     name, units_count(covered).text, map->path, units_count(map->text_size).text,
		     covered < map->text_size
			     ? "the copy is cut short, or the map is of another kernel"
			     : "if the map is of another kernel, the names are wrong");
	return covered > map->text_size;
}

bool proc_profile_file_read(struct proc_profile_file *profile, struct input *input,
			    const struct kernel_map *map, struct error *error)
{
	struct cursor words;

	*profile = (struct proc_profile_file){ 0 };
	input_read(input, &profile->step, sizeof(profile->step));
	while (words = input_peek(input, sizeof(uint32_t)),
	       cursor_left(&words) >= sizeof(uint32_t) && profile->bucket_count < INT32_MAX) {
		size_t count = cursor_left(&words) / sizeof(uint32_t);

		for (size_t i = 0; i < count; i++, profile->bucket_count++) {
			uint32_t ticks = cursor_u32(&words);

			if (ticks)
				vec_push(&profile->buckets, { profile->bucket_count, ticks });
		}
		input_skip(input, count * sizeof(uint32_t));
	}
	if (input->problem) {
		(void)input_fail(input, error);
	} else if (cursor_left(&words) || !profile->bucket_count || !is_step(profile->step)) {
		error_format(error, false,
			     "%s starts like /proc/profile, but is not a whole number of counters; "
			     "copy it again, as binary",
			     input->name);
	} else {
		settle_byte_order(profile, map);
		if (check_size(profile, input->name, map, error))
			return true;
	}
	vec_free(&profile->buckets);
	return false;
}

static bool is_code(const struct map_symbol *symbol)
{
	return strchr("TtWw", symbol->type);
}

static void print_classic_row(FILE *out, uint32_t ticks, const char *name, uint64_t size)
{
	char *clean = text_sanitize(name);

	fprintf(out, "%6u %-40s %8.4f\n", ticks, clean, units_ratio(ticks, size));
	free(clean);
}

/* readprofile is one bucket out: each function gets the last of the one before, and not its own. */
void proc_profile_file_print(FILE *out, const struct proc_profile_file *profile,
			     const struct kernel_map *map)
{
	const struct map_symbol *first = &map->symbols.items[map->text_start], *present = first;
	size_t bucket = 0;
	uint32_t total = 0;

	for (const struct map_symbol *next = first + 1;
	     next <= vec_last(&map->symbols) && !kernel_map_is_text_end(present); next++) {
		uint32_t ticks = 0;

		if (!kernel_map_is_text_end(next) && !is_code(next)) {
			if (strchr("A?", next->type) &&
			    (!total || !strcmp(next->name, "__init_end")))
				continue;
			break;
		}
		for (; bucket < profile->buckets.count &&
		       (uint64_t)profile->buckets.items[bucket].index + 1 <
			       (next->address - first->address) / profile->step;
		     bucket++)
			ticks += profile->buckets.items[bucket].ticks;
		if (ticks && next->address != present->address)
			print_classic_row(out, ticks, present->name,
					  (uint32_t)(next->address - present->address));
		total += ticks;
		present = next;
	}

	bool has_unknown = profile->buckets.count &&
			   vec_last(&profile->buckets)->index + 1 == profile->bucket_count;
	fprintf(out, "%6u %s\n", has_unknown ? vec_last(&profile->buckets)->ticks : 0,
		PROC_PROFILE_UNKNOWN);
	print_classic_row(out, total, "total", present->address - first->address);
}

/* Names that the linker puts at the edges of sections, where a function may start too. */
static bool is_boundary(const char *name)
{
	return name[0] == '_' && (text_ends_with(name, "text") || strstr(name, "text_start") ||
				  strstr(name, "text_end") || text_starts_with(name, "__start_") ||
				  text_starts_with(name, "__stop_"));
}

static int by_address_then_order(const void *left, const void *right)
{
	const struct map_symbol *a = *(const struct map_symbol *const *)left,
				*b = *(const struct map_symbol *const *)right;

	return a->address != b->address ? COMPARE(a->address, b->address) : COMPARE(a, b);
}

/* Of aliases the first stands, as in the kernel's own backtraces. */
static void add_function(struct proc_profile_decoder *decoder, uint64_t start, const char *name)
{
	struct text_symbol *last = decoder->functions.count ? vec_last(&decoder->functions) : NULL;

	if (last && last->start == start)
		last->name = is_boundary(last->name) ? name : last->name;
	else if (last && text_starts_with(last->name, PADDING_PREFIX))
		*last = (struct text_symbol){ start, 0, last->first_byte, name };
	else
		vec_push(&decoder->functions, { start, 0, start, name });
}

struct proc_profile_decoder *proc_profile_decoder_create(struct emitter *emitter,
							 const struct kernel_map *map)
{
	struct proc_profile_decoder *decoder = NEW(struct proc_profile_decoder);
	uint64_t base = map->symbols.items[map->text_start].address,
		 end = map->text_size ?: UINT32_MAX;
	VEC(const struct map_symbol *) sorted = { 0 };

	decoder->emitter = emitter;
	decoder->map = map;
	/* $a, $d and $x only say where ARM's code and data start. */
	vec_foreach(symbol, &map->symbols)
		if (symbol->address >= base && symbol->address - base < end && is_code(symbol) &&
		    symbol->name[0] != '$')
			vec_push(&sorted, symbol);
	vec_sort(&sorted, by_address_then_order);
	vec_foreach(symbol, &sorted)
		add_function(decoder, (*symbol)->address - base, (*symbol)->name);
	for (size_t i = decoder->functions.count; i--; end = decoder->functions.items[i].first_byte)
		decoder->functions.items[i].size =
			end == UINT32_MAX ? 0 : end - decoder->functions.items[i].start;
	vec_free(&sorted);
	return decoder;
}

void proc_profile_decoder_destroy(struct proc_profile_decoder *decoder)
{
	if (!decoder)
		return;
	vec_free(&decoder->functions);
	map_free(&decoder->stacks);
	free(decoder);
}

struct status proc_profile_decoder_status(struct proc_profile_decoder *decoder,
					  const struct proc_profile_file *profile)
{
	snprintf(decoder->summary, sizeof(decoder->summary), "kernel ticks, step %" PRIu32,
		 profile->step);
	return (struct status){ SOURCE_SAMPLING,
				STATE_RUNNING,
				STATUS_PROC_PROFILE,
				.summary = decoder->summary,
				.code_size = decoder->map->text_size,
				.event = "kernel" };
}

/* A bucket goes to the function that its first byte is in. */
static uint32_t define_stack(struct proc_profile_decoder *decoder,
			     const struct proc_profile_file *profile, uint32_t bucket)
{
	uint64_t offset = (uint64_t)bucket * profile->step;
	size_t found = vec_count_up_to(&decoder->functions, first_byte, offset);
	struct location location = {
		.image_id = emit_image(decoder->emitter,
				       (struct image){ .kind = IMAGE_KERNEL,
						       .name = "[kernel]",
						       .build_id = decoder->map->build_id }),
	};
	struct function function = {
		.image_id = location.image_id,
		.flags = FUNCTION_UNNAMED,
		.name = PROC_PROFILE_UNKNOWN,
		.note = "ticks outside the kernel's own code, mostly in modules"
	};

	if (found && bucket + 1 < profile->bucket_count &&
	    (!decoder->map->text_size || offset < decoder->map->text_size)) {
		const struct text_symbol *holder = &decoder->functions.items[found - 1];
		bool is_shared = holder != vec_last(&decoder->functions) &&
				 holder[1].start % profile->step &&
				 holder[1].start - holder[1].start % profile->step <
					 holder->start + holder->size;

		function = (struct function){
			.image_id = location.image_id,
			.flags = FUNCTION_RELATIVE,
			.address = holder->start,
			.name = holder->name,
			.size = (uint32_t)holder->size,
			.note = is_shared
					? "where functions share one of the kernel's counters, its "
					  "ticks go to the first; a smaller profile= is more exact"
					: NULL
		};
		location.address = offset - MIN(holder->start, offset);
	}

	uint64_t id = emit_function(decoder->emitter, function);
	location.functions = (struct numbers){ &id, 1 };
	return emit_stack(decoder->emitter, 0, emit_location(decoder->emitter, location));
}

static uint32_t ticks_at(const struct proc_profile_file *profile, uint32_t wanted)
{
	size_t found = vec_count_up_to(&profile->buckets, index, wanted);

	return found && profile->buckets.items[found - 1].index == wanted
		       ? profile->buckets.items[found - 1].ticks
		       : 0;
}

/* A counter that has wrapped round has still gone forward, and by less than half of its range. */
static bool has_gone_back(uint32_t before, uint32_t after)
{
	return after < before && after - before > INT32_MAX;
}

void proc_profile_decoder_emit(struct proc_profile_decoder *decoder, uint64_t time,
			       const struct proc_profile_file *before,
			       const struct proc_profile_file *after)
{
	uint32_t task = emit_task(decoder->emitter, UNKNOWN_THREAD);

	for (size_t i = 0; before && i < before->buckets.count; i++)
		if (has_gone_back(before->buckets.items[i].ticks,
				  ticks_at(after, before->buckets.items[i].index)))
			before = NULL;
	vec_foreach(bucket, &after->buckets) {
		uint32_t ticks = bucket->ticks - (before ? ticks_at(before, bucket->index) : 0);

		if (!ticks)
			continue;

		struct map_entry *known = map_insert(&decoder->stacks, bucket->index);
		if (!known->value)
			known->value = define_stack(decoder, after, bucket->index);
		emit(decoder->emitter, (struct event){ EVENT_SAMPLE, time,
						       .sample = { task, (uint32_t)known->value,
								   ticks, ticks - 1 } });
	}
}

static bool read_copy(struct import *import, struct error *error)
{
	struct proc_profile_file profile;

	if (!proc_profile_file_read(&profile, &import->input, import->map, error))
		return false;
	if (error->message[0])
		import_note(import, "%s", error->message);

	struct proc_profile_decoder *decoder =
		proc_profile_decoder_create(&import->emitter, import->map);
	import_announce(import, proc_profile_decoder_status(decoder, &profile));
	proc_profile_decoder_emit(decoder, 1, NULL, &profile);
	proc_profile_decoder_destroy(decoder);
	vec_free(&profile.buckets);
	return true;
}

const struct importer proc_profile_importer = { "a copy of " PROC_PROFILE_PATH, recognises,
						.read = read_copy, .needs_kernel_map = true };
