/* pprof's profile.proto, gzipped. The numbers of its fields are in the enum below. */
#include "base/map.h"
#include "format/export/report_stacks.h"
#include "format/varint.h"

#include <zlib.h>

enum {
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLE,
	PROFILE_MAPPING,
	PROFILE_LOCATION,
	PROFILE_FUNCTION,
	PROFILE_STRING,
	PROFILE_TIME = 9,
	PROFILE_DURATION,
	PROFILE_PERIOD_TYPE,
	PROFILE_PERIOD,
	PROFILE_COMMENT,
	PAIR_KEY = 1, /* both a ValueType and a Label */
	PAIR_TEXT,
	SAMPLE_LOCATION = 1,
	SAMPLE_VALUE,
	SAMPLE_LABEL,
	MAPPING_ID = 1,
	MAPPING_FILE = 5,
	MAPPING_BUILD_ID,
	MAPPING_HAS_FUNCTIONS,
	MAPPING_HAS_INLINE_FRAMES = 10,
	LOCATION_ID = 1,
	LOCATION_MAPPING,
	LOCATION_LINE = 4,
	LINE_FUNCTION = 1,
	LINE_NUMBER,
	FUNCTION_ID = 1,
	FUNCTION_NAME,
	FUNCTION_FILE = 4,
	FUNCTION_FIRST_LINE
};

enum {
	WIRE_NUMBER = 0,
	WIRE_BYTES = 2
};

struct pprof {
	byte_vec profile; /* repeated fields may be interleaved, so each is added when needed */
	struct map strings, mappings, functions, locations;
	uint64_t period; /* what a sample stands for, as a second value; 0 for none */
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
	put_number(&mapping, MAPPING_HAS_INLINE_FRAMES, true);
	put_message(&pprof->profile, PROFILE_MAPPING, &mapping);
	return id;
}

/* It has no system name: pprof would take that as a mangled one, and shorten the name. */
static uint64_t function_id(struct pprof *pprof, const struct function *function)
{
	byte_vec code = { 0 };
	uint64_t id;

	if (!intern(&pprof->functions, function->id, &id))
		return id;
	put_number(&code, FUNCTION_ID, id);
	put_number(&code, FUNCTION_NAME, string_index(pprof, function->name));
	if (function_is_in_script(function)) {
		put_number(&code, FUNCTION_FILE, string_index(pprof, function->image->path));
		put_number(&code, FUNCTION_FIRST_LINE, function->first_line);
	}
	put_message(&pprof->profile, PROFILE_FUNCTION, &code);
	return id;
}

/* Of a real function and the `count` - 1 that are inlined into it. */
static uint64_t location_id(struct pprof *pprof, const struct tree_node *const *frames,
			    size_t count)
{
	byte_vec location = { 0 };
	uint64_t key = 0, id;

	for (size_t i = 0; i < count; i++)
		key = hash_mix(key, pair_key(frames[i]->line, frames[i]->function->id));
	if (!intern(&pprof->locations, key, &id))
		return id;
	put_number(&location, LOCATION_ID, id);
	if (*frames[0]->function->image->name)
		put_number(&location, LOCATION_MAPPING,
			   mapping_id(pprof, frames[0]->function->image));
	while (count--) {
		byte_vec line = { 0 };

		put_number(&line, LINE_FUNCTION, function_id(pprof, frames[count]->function));
		if (function_is_in_script(frames[count]->function))
			put_number(&line, LINE_NUMBER, tree_source_line(frames[count]));
		put_message(&location, LOCATION_LINE, &line);
	}
	put_message(&pprof->profile, PROFILE_LOCATION, &location);
	return id;
}

static void put_sample(void *context, const struct report_stack *stack)
{
	const struct tree_node *const *frames = stack->frames.items;
	struct pprof *pprof = context;
	byte_vec sample = { 0 }, locations = { 0 }, values = { 0 };

	if (!stack->self)
		return;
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
	put_varint(&values, stack->self);
	if (pprof->period)
		put_varint(&values, stack->self * pprof->period);
	put_message(&sample, SAMPLE_LOCATION, &locations);
	put_message(&sample, SAMPLE_VALUE, &values);
	put_message(&pprof->profile, PROFILE_SAMPLE, &sample);
}

static void put_sample_types(struct pprof *pprof, const struct report *report)
{
	static const struct {
		const char *event, *type, *unit;
	} periods[] = { { "cpu-clock", "cpu", "nanoseconds" },
			{ "task-clock", "cpu", "nanoseconds" },
			{ "cycles", "cycles", "count" } };
	enum report_unit unit = report_unit(report);

	if (unit == REPORT_NS)
		put_pair(pprof, &pprof->profile, PROFILE_SAMPLE_TYPE, "time", "nanoseconds");
	else if (unit == REPORT_BYTES)
		put_pair(pprof, &pprof->profile, PROFILE_SAMPLE_TYPE, "alloc_space", "bytes");
	else
		put_pair(pprof, &pprof->profile, PROFILE_SAMPLE_TYPE, report_unit_name(report),
			 "count");
	for (size_t i = 0; unit == REPORT_SAMPLES && i < ARRAY_SIZE(periods); i++) {
		/* A modifier, such as :u, may follow the name. */
		if (report->snapshot->sample_weight < 2 ||
		    !text_starts_with(report->snapshot->statuses[SOURCE_SAMPLING].event,
				      periods[i].event))
			continue;
		pprof->period = report->snapshot->sample_weight;
		put_pair(pprof, &pprof->profile, PROFILE_SAMPLE_TYPE, periods[i].type,
			 periods[i].unit);
		put_pair(pprof, &pprof->profile, PROFILE_PERIOD_TYPE, periods[i].type,
			 periods[i].unit);
		put_number(&pprof->profile, PROFILE_PERIOD, pprof->period);
	}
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
	struct pprof pprof = { 0 };

	string_index(&pprof, "");
	put_sample_types(&pprof, report);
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
	vec_free(&pprof.profile);
	map_free(&pprof.strings);
	map_free(&pprof.mappings);
	map_free(&pprof.functions);
	map_free(&pprof.locations);
}

const struct exporter pprof_exporter = { "pprof",
					 { ".pprof", ".pb.gz" },
					 .write = write_pprof,
					 .is_of_stacks = true,
					 .is_root_first = true,
					 .is_binary = true };
