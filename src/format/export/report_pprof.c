/* pprof's profile.proto, gzipped. */
#include "format/export/report_stacks.h"
#include "format/export/source_lines.h"
#include "format/pprof_fields.h"
#include "format/varint.h"
#include "model/change.h"

#include <zlib.h>

struct pprof {
	const struct report *report;
	struct source_lines lines;
	byte_vec profile; /* repeated fields may be interleaved, so each is added when needed */
	struct map strings, mappings, functions, locations;
	struct running_count run, old_run;
	bool has_periods; /* what the samples stand for is a second value */
};

static void put_number(byte_vec *message, unsigned field, uint64_t value)
{
	put_varint(message, field << 3 | WIRE_NUMBER);
	put_varint(message, value);
}

static void put_bytes(byte_vec *message, unsigned field, const void *bytes, size_t size)
{
	put_varint(message, field << 3 | WIRE_BYTES);
	put_varint(message, size);
	vec_append(message, bytes, size);
}

/* Frees `inner`. */
static void put_message(byte_vec *message, unsigned field, byte_vec *inner)
{
	put_bytes(message, field, inner->items, inner->count);
	vec_free(inner);
}

/* Ids count from 1. Returns whether this one is new. */
static bool intern(struct map *ids, uint64_t key, uint64_t *id)
{
	struct map_entry *entry = map_insert(ids, key);
	bool is_new = !entry->value;

	*id = entry->value = is_new ? ids->count : entry->value;
	return is_new;
}

static uint64_t string_index(struct pprof *pprof, const char *text)
{
	uint64_t id;

	if (intern(&pprof->strings, hash_text(0, text), &id))
		put_bytes(&pprof->profile, PROFILE_STRING, text, strlen(text));
	return id - 1;
}

static void put_pair(struct pprof *pprof, byte_vec *message, unsigned field, const char *key,
		     const char *text)
{
	byte_vec pair = { 0 };

	put_number(&pair, PAIR_KEY, string_index(pprof, key));
	put_number(&pair, PAIR_TEXT, string_index(pprof, text));
	put_message(message, field, &pair);
}

static uint64_t mapping_id(struct pprof *pprof, const struct image *image)
{
	byte_vec mapping = { 0 };
	uint64_t id;

	if (!intern(&pprof->mappings, image->id, &id))
		return id;
	put_number(&mapping, MAPPING_ID, id);
	put_number(&mapping, MAPPING_FILE,
		   string_index(pprof, *image->path ? image->path : image->name));
	put_number(&mapping, MAPPING_BUILD_ID, string_index(pprof, image->build_id));
	put_number(&mapping, MAPPING_HAS_FUNCTIONS, true);
	put_number(&mapping, MAPPING_HAS_FILES, true);
	put_number(&mapping, MAPPING_HAS_LINES, true);
	put_number(&mapping, MAPPING_HAS_INLINE_FRAMES, true);
	put_message(&pprof->profile, PROFILE_MAPPING, &mapping);
	return id;
}

/* It has no system name: pprof would take that as a mangled one, and shorten the name. */
static uint64_t function_id(struct pprof *pprof, const struct function *function, const char *file)
{
	byte_vec code = { 0 };
	uint64_t id;

	if (!intern(&pprof->functions, hash_text(function->id, file), &id))
		return id;

	char *clean = text_sanitize(file);
	put_number(&code, FUNCTION_ID, id);
	put_number(&code, FUNCTION_NAME, string_index(pprof, function->name));
	put_number(&code, FUNCTION_FILE, string_index(pprof, clean));
	put_number(&code, FUNCTION_FIRST_LINE, function->first_line);
	put_message(&pprof->profile, PROFILE_FUNCTION, &code);
	free(clean);
	return id;
}

/* Of a real function and the `count` - 1 that are inlined into it. */
static uint64_t location_id(struct pprof *pprof, const struct tree_node *const *frames,
			    size_t count)
{
	/* Only there does a row stand for one address. */
	uint64_t address = pprof->report->view->view == VIEW_STACKS ? frames[0]->address : 0;
	byte_vec location = { 0 };
	uint64_t key = address, id;

	for (size_t i = 0; i < count; i++)
		key = hash_mix(key, pair_key(frames[i]->line, frames[i]->function->id));
	if (!intern(&pprof->locations, key, &id))
		return id;
	put_number(&location, LOCATION_ID, id);
	if (*frames[0]->function->image->name)
		put_number(&location, LOCATION_MAPPING,
			   mapping_id(pprof, frames[0]->function->image));

	source_place_vec places =
		address ? source_lines_find(&pprof->lines, frames[0]->function, address)
			: (source_place_vec){ 0 };
	while (count--) {
		const struct function *function = frames[count]->function;
		const struct source_place *place =
			count < places.count ? &places.items[count] : NULL;
		byte_vec line = { 0 };

		put_number(&line, LINE_FUNCTION,
			   function_id(pprof, function, place ? place->file : function->file));
		put_number(&line, LINE_NUMBER,
			   place ? (uint32_t)MAX(place->line, 0) : tree_source_line(frames[count]));
		put_message(&location, LOCATION_LINE, &line);
	}
	source_places_free(&places);
	put_message(&pprof->profile, PROFILE_LOCATION, &location);
	return id;
}

/* The old side of a diff is negative and has a label, as `pprof -diff_base` makes it. */
static void put_side(struct pprof *pprof, const struct report_stack *stack, bool is_old)
{
	const struct tree_node *const *frames = stack->frames.items;
	const struct snapshot *now = pprof->report->snapshot, *side = is_old ? now->before : now;
	uint64_t amount = is_old ? stack->old.self : stack->weight.self,
		 sign = is_old ? UINT64_MAX : 1;
	byte_vec sample = { 0 }, locations = { 0 }, values = { 0 };

	if (!amount)
		return;
	if (is_old)
		put_pair(pprof, &sample, SAMPLE_LABEL, "pprof::base", "true");
	for (size_t end = stack->frames.count, first = end; first--;) {
		if (!frames[first]->function)
			put_pair(pprof, &sample, SAMPLE_LABEL, "comm", frames[first]->label);
		else if (frames[first]->function->flags & FUNCTION_INLINED && first &&
			 frames[first - 1]->function)
			continue;
		else
			put_varint(&locations, location_id(pprof, frames + first, end - first));
		end = first;
	}
	put_varint(&values, sign * running_count_add(is_old ? &pprof->old_run : &pprof->run,
						     pprof->report, side, amount));
	if (pprof->has_periods)
		put_varint(&values,
			   sign * scale_count(amount, side->sample_weight / (double)side->grain));
	put_message(&sample, SAMPLE_LOCATION, &locations);
	put_message(&sample, SAMPLE_VALUE, &values);
	put_message(&pprof->profile, PROFILE_SAMPLE, &sample);
}

static void put_sample(void *context, const struct report_stack *stack)
{
	put_side(context, stack, false);
	put_side(context, stack, true);
}

static void put_sample_types(struct pprof *pprof)
{
	const struct snapshot *snapshot = pprof->report->snapshot;
	const char *event = snapshot->statuses[SOURCE_SAMPLING].event,
		   *name = report_unit_name(pprof->report), *unit = "count";
	enum report_unit kind = report_unit(pprof->report);
	bool is_cpu_time = snapshot_is_of_cpu_time(snapshot);

	if (kind == REPORT_NS) {
		name = pprof->report->view->unit || snapshot->unit == UNIT_NS ? "time" : "cpu";
		unit = "nanoseconds";
	} else if (kind == REPORT_BYTES) {
		name = text_ends_with(event, "_space") ? event : "alloc_space";
		unit = "bytes";
	} else if (kind == REPORT_COUNT) {
		name = event;
	}
	put_pair(pprof, &pprof->profile, PROFILE_SAMPLE_TYPE, name, unit);
	if (kind != REPORT_SAMPLES || snapshot->unit != UNIT_SAMPLES ||
	    snapshot->sample_weight <= 1 ||
	    (snapshot->before && !change_has_rates(snapshot, pprof->report->view->view)) ||
	    !(is_cpu_time || text_starts_with(event, "cycles") || snapshot->grain > 1))
		return;
	name = is_cpu_time ? "cpu" : text_starts_with(event, "cycles") ? "cycles" : event;
	unit = is_cpu_time ? "nanoseconds" : "count";
	pprof->has_periods = true;
	put_pair(pprof, &pprof->profile, PROFILE_SAMPLE_TYPE, name, unit);
	put_pair(pprof, &pprof->profile, PROFILE_PERIOD_TYPE, name, unit);
	put_number(&pprof->profile, PROFILE_PERIOD, scale_count(1, snapshot->sample_weight));
}

static void write_gzip(FILE *out, byte_vec *bytes)
{
	enum {
		GZIP_WINDOW = 16 + MAX_WBITS,
		MEMORY_LEVEL = 8
	};
	z_stream stream = { .next_in = bytes->items, .avail_in = (uInt)bytes->count };
	int result = deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW,
				  MEMORY_LEVEL, Z_DEFAULT_STRATEGY);

	while (result == Z_OK) {
		uint8_t chunk[BUFSIZ];

		stream.next_out = chunk;
		stream.avail_out = sizeof(chunk);
		result = deflate(&stream, Z_FINISH);
		fwrite(chunk, 1, sizeof(chunk) - stream.avail_out, out);
	}
	deflateEnd(&stream);
}

static void write_pprof(const struct report *report)
{
	const struct snapshot *snapshot = report->snapshot;
	struct pprof pprof = { report, .lines.paths = report->paths };

	string_index(&pprof, "");
	put_sample_types(&pprof);
	if (snapshot->session.started)
		put_number(&pprof.profile, PROFILE_TIME,
			   snapshot->session.started + snapshot->time - snapshot->span);
	put_number(&pprof.profile, PROFILE_DURATION, snapshot->span);
	text_list warnings = report_warnings(report);
	vec_foreach(warning, &warnings)
		put_number(&pprof.profile, PROFILE_COMMENT, string_index(&pprof, *warning));
	text_list_free(&warnings);
	vec_foreach(note, &report->notes)
		put_number(&pprof.profile, PROFILE_COMMENT, string_index(&pprof, *note));
	/* pprof takes the first mapping for the program, so that goes before any library. */
	for (uint32_t row = 0; !pprof.mappings.count && (row = report_next_row(report, row));) {
		const struct image *image = tree_at(report_tree(report), row)->image;

		if (image && image->kind == IMAGE_FILE && !strstr(image->name, ".so"))
			mapping_id(&pprof, image);
	}
	report_each_stack(report, put_sample, &pprof);
	write_gzip(report->out, &pprof.profile);
	source_lines_free(&pprof.lines);
	vec_free(&pprof.profile);
	map_free(&pprof.strings);
	map_free(&pprof.mappings);
	map_free(&pprof.functions);
	map_free(&pprof.locations);
}

const struct exporter pprof_exporter = { "pprof",
					 { ".pprof", ".pb.gz" },
					 .write = write_pprof,
					 .detail.by_line = true,
					 .is_of_stacks = true,
					 .is_root_first = true,
					 .is_binary = true };
