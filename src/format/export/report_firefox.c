/*
 * The Firefox Profiler's processed format. speedscope reads only a much older one of Firefox's, so
 * the same file also has the three keys of speedscope's own. Each viewer ignores the other's.
 */
#include "base/clock.h"
#include "format/export/report_fields.h"
#include "format/export/tracks.h"

#include <inttypes.h>

enum {
	/* The first in which threads share their stacks. The profiler upgrades it as it loads. */
	PROCESSED_VERSION = 60,
	GECKO_VERSION = 32,
	NAMED_RESOURCE = 1,
};

enum category {
	CATEGORY_OTHER,
	CATEGORY_NATIVE,
	CATEGORY_KERNEL,
	CATEGORY_RUNTIME,
};

#define CATEGORY(name, colour)                                                                     \
	"{\"name\":\"" name "\",\"color\":\"" colour "\",\"subcategories\":[\"Other\"]}"
#define CATEGORIES                                                                                 \
	CATEGORY("Other", "grey")                                                                  \
	"," CATEGORY("Native", "yellow") "," CATEGORY("Kernel", "orange") "," CATEGORY("Runtime",  \
										       "green")

/* Prints `"key":[...],` where the rest prints entry `i`. */
#define PRINT_COLUMN(out, key, count, ...)                                                         \
	do {                                                                                       \
		fputs("\"" key "\":[", out);                                                       \
		for (size_t i = 0; i < (count); i++) {                                             \
			fputs(i ? "," : "", out);                                                  \
			__VA_ARGS__;                                                               \
		}                                                                                  \
		fputs("],", out);                                                                  \
	} while (0)

/* Values in the order in which they were first met. */
struct table {
	VEC(const void *) values;
	struct map indexes; /* from 1 */
};

/* The catalog has one copy of each string, so its address will do. */
static size_t index_in(struct table *table, const void *value)
{
	struct map_entry *known = map_insert(&table->indexes, (uintptr_t)value);

	if (!known->value) {
		vec_push(&table->values, value);
		known->value = table->values.count;
	}
	return known->value - 1;
}

static void table_free(struct table *table)
{
	vec_free(&table->values);
	map_free(&table->indexes);
}

static void print_text(FILE *out, const char *text)
{
	json_object *string = json_object_new_string(text);

	fputs(report_json_text(string), out);
	json_object_put(string);
}

static void print_text_field(FILE *out, const char *key, const char *text)
{
	fprintf(out, "\"%s\":", key);
	print_text(out, text);
	fputc(',', out);
}

static void print_or_null(FILE *out, bool is_known, size_t number)
{
	fprintf(out, is_known ? "%zu" : "null", number);
}

static void end_table(FILE *out, size_t length)
{
	fprintf(out, "\"length\":%zu},\n", length);
}

static enum category category_of(const struct function *function)
{
	enum image_kind kind = function->image->kind;

	if (function->flags & FUNCTION_MARKER)
		return CATEGORY_OTHER;
	return kind == IMAGE_KERNEL			   ? CATEGORY_KERNEL
	       : kind == IMAGE_SCRIPT || kind == IMAGE_JIT ? CATEGORY_RUNTIME
							   : CATEGORY_NATIVE;
}

static void print_notes(const struct tracks *tracks)
{
	const struct report *report = tracks->report;
	text_list notes = report_warnings(report);
	FILE *out = report->out;

	vec_foreach(note, &report->notes)
		text_list_add(&notes, *note);
	if (!tracks->has_times)
		text_list_add(&notes,
			      "These are sums, laid end to end: the timeline does not say when.");
	fputs("\"extra\":[{", out);
	PRINT_COLUMN(out, "entries", notes.count, {
		fputc('{', out);
		print_text_field(out, "value", notes.items[i]);
		fputs("\"label\":\"Note\",\"format\":\"string\"}", out);
	});
	fputs("\"label\":\"functop\"}],", out);
	text_list_free(&notes);
}

static void print_meta(const struct tracks *tracks)
{
	const struct snapshot *snapshot = tracks->report->snapshot;
	const char *scope = snapshot->statuses[SOURCE_SCOPE].summary;
	FILE *out = tracks->report->out;

	fputs("\"meta\":{", out);
	print_text_field(out, "product", *scope ? scope : "functop");
	print_text_field(out, "oscpu", snapshot->session.kernel);
	print_text_field(out, "abi", snapshot->session.machine);
	print_notes(tracks);
	fprintf(out,
		"\"importedFrom\":\"functop\",\"interval\":%.9g,\"startTime\":%" PRIu64
		",\"processType\":0,\"stackwalk\":1,\"version\":%d,\"preprocessedProfileVersion\":%"
		"d,"
		"\"symbolicated\":true,\"symbolicationNotSupported\":true,\"usesOnlyOneStackType\":"
		"%s,"
		"\"sourceCodeIsNotOnSearchfox\":true,\"markerSchema\":[],\"categories\":"
		"[" CATEGORIES "]},\n",
		tracks->interval, snapshot->session.started / MILLISECOND, GECKO_VERSION,
		PROCESSED_VERSION, snapshot->has_scripts ? "false" : "true");
}

/* Each function has one frame, with the same index. */
static void print_frames(FILE *out, const struct tracks *tracks)
{
	const u64_vec *stacks = &tracks->stacks.keys;
	size_t count = tracks->functions.count;

	fputs("\"stackTable\":{", out);
	PRINT_COLUMN(out, "frame", stacks->count, fprintf(out, "%u", pair_low(stacks->items[i])));
	PRINT_COLUMN(
		out, "prefix", stacks->count,
		print_or_null(out, pair_high(stacks->items[i]), pair_high(stacks->items[i]) - 1));
	end_table(out, stacks->count);
	fputs("\"frameTable\":{", out);
	PRINT_COLUMN(out, "func", count, fprintf(out, "%zu", i));
	PRINT_COLUMN(out, "category", count,
		     fprintf(out, "%u", category_of(tracks->functions.items[i])));
	PRINT_COLUMN(out, "subcategory", count, fputc('0', out));
	PRINT_COLUMN(out, "inlineDepth", count,
		     fputc(function_is_inlined(tracks->functions.items[i]) ? '1' : '0', out));
	PRINT_COLUMN(out, "address", count, fputs("-1", out));
	PRINT_COLUMN(out, "innerWindowID", count, fputc('0', out));
	PRINT_COLUMN(out, "nativeSymbol", count, fputs("null", out));
	PRINT_COLUMN(out, "line", count, fputs("null", out));
	PRINT_COLUMN(out, "column", count, fputs("null", out));
	end_table(out, count);
}

static void print_functions(FILE *out, const function_vec *functions)
{
	const struct function *const *each = functions->items;
	struct table strings = { 0 }, images = { 0 }, files = { 0 };
	size_t count = functions->count;

	fputs("\"funcTable\":{", out);
	PRINT_COLUMN(out, "name", count, fprintf(out, "%zu", index_in(&strings, each[i]->name)));
	PRINT_COLUMN(out, "isJS", count,
		     fputs(function_is_in_script(each[i]) ? "true" : "false", out));
	PRINT_COLUMN(out, "relevantForJS", count, fputs("false", out));
	PRINT_COLUMN(out, "resource", count,
		     fprintf(out, "%zd",
			     *each[i]->image->name
				     ? (ssize_t)index_in(&images, each[i]->image->name)
				     : -1));
	PRINT_COLUMN(out, "source", count,
		     print_or_null(out, *each[i]->file,
				   *each[i]->file ? index_in(&files, each[i]->file) : 0));
	PRINT_COLUMN(out, "lineNumber", count,
		     print_or_null(out, each[i]->first_line, each[i]->first_line));
	PRINT_COLUMN(out, "columnNumber", count, fputs("null", out));
	end_table(out, count);

	count = images.values.count;
	fputs("\"resourceTable\":{", out);
	PRINT_COLUMN(out, "name", count,
		     fprintf(out, "%zu", index_in(&strings, images.values.items[i])));
	PRINT_COLUMN(out, "type", count, fprintf(out, "%d", NAMED_RESOURCE));
	PRINT_COLUMN(out, "lib", count, fputs("null", out));
	PRINT_COLUMN(out, "host", count, fputs("null", out));
	end_table(out, count);

	count = files.values.count;
	fputs("\"sources\":{", out);
	PRINT_COLUMN(out, "filename", count,
		     fprintf(out, "%zu", index_in(&strings, files.values.items[i])));
	PRINT_COLUMN(out, "uuid", count, fputs("null", out));
	end_table(out, count);
	PRINT_COLUMN(out, "stringArray", strings.values.count,
		     print_text(out, strings.values.items[i]));
	table_free(&strings);
	table_free(&images);
	table_free(&files);
}

static void print_thread(const struct report *report, const struct track *track)
{
	const struct task *task = track->task ?: &(struct task){ .process_comm = track->name };
	const struct track_entry *entries = track->entries.items;
	enum report_unit unit = report_unit(report);
	size_t count = track->entries.count;
	FILE *out = report->out;

	fputs("\n{\"samples\":{", out);
	print_text_field(out, "weightType",
			 unit == REPORT_NS	? "tracing-ms"
			 : unit == REPORT_BYTES ? "bytes"
						: "samples");
	PRINT_COLUMN(out, "stack", count,
		     print_or_null(out, entries[i].stack, entries[i].stack - 1));
	PRINT_COLUMN(out, "time", count, fprintf(out, "%.3f", entries[i].time));
	PRINT_COLUMN(out, "weight", count, fprintf(out, "%.15g", entries[i].weight));
	end_table(out, count);
	print_text_field(out, "name", track->name);
	print_text_field(out, "processName", task->process_comm);
	fprintf(out,
		"\"pid\":\"%u\",\"tid\":%u,\"isMainThread\":%s,\"processType\":\"default\","
		"\"processStartupTime\":0,\"processShutdownTime\":null,\"registerTime\":0,"
		"\"unregisterTime\":null,\"pausedRanges\":[],\"markers\":{\"data\":[],\"name\":[],"
		"\"startTime\":[],\"endTime\":[],\"phase\":[],\"category\":[],\"length\":0}}",
		task->pid, task->tid, task->pid == task->tid ? "true" : "false");
}

static void print_speedscope_frame(FILE *out, const struct function *function)
{
	fputc('{', out);
	if (*function->file || *function->image->name)
		print_text_field(out, "file",
				 *function->file ? function->file : function->image->name);
	if (function->first_line)
		fprintf(out, "\"line\":%u,", function->first_line);
	fputs("\"name\":", out);
	print_text(out, function->name);
	fputc('}', out);
}

static void print_speedscope_stack(FILE *out, const struct stack_index *stacks, uint32_t stack)
{
	u32_vec frames = { 0 };

	for (; stack; stack = pair_high(stacks->keys.items[stack - 1]))
		vec_push(&frames, pair_low(stacks->keys.items[stack - 1]));
	fputc('[', out);
	for (size_t i = frames.count; i--;)
		fprintf(out, i ? "%u," : "%u", frames.items[i]);
	fputc(']', out);
	vec_free(&frames);
}

/* It spells out each stack, so a run of samples with one stack is one. */
static void print_speedscope_thread(const struct tracks *tracks, const struct track *track)
{
	enum report_unit unit = report_unit(tracks->report);
	char *name = track->task ? xasprintf("%s %u", track->name, track->task->tid)
				 : xstrdup(track->name);
	VEC(struct track_entry) runs = { 0 };
	FILE *out = tracks->report->out;

	vec_foreach(entry, &track->entries) {
		if (runs.count && vec_last(&runs)->stack == entry->stack)
			vec_last(&runs)->weight += entry->weight;
		else
			vec_push(&runs, *entry);
	}
	fputs("\n{", out);
	print_text_field(out, "name", name);
	print_text_field(out, "unit",
			 unit == REPORT_NS	? "milliseconds"
			 : unit == REPORT_BYTES ? "bytes"
						: "none");
	PRINT_COLUMN(out, "samples", runs.count,
		     print_speedscope_stack(out, &tracks->stacks, runs.items[i].stack));
	PRINT_COLUMN(out, "weights", runs.count, fprintf(out, "%.15g", runs.items[i].weight));
	fprintf(out, "\"type\":\"sampled\",\"startValue\":0,\"endValue\":%.15g}", track->weight);
	vec_free(&runs);
	free(name);
}

static void write_firefox(const struct report *report)
{
	struct tracks tracks = tracks_of(report);
	FILE *out = report->out;

	fputc('{', out);
	print_meta(&tracks);
	fputs("\"libs\":[],\"shared\":{", out);
	PRINT_COLUMN(out, "frames", tracks.functions.count,
		     print_speedscope_frame(out, tracks.functions.items[i]));
	print_frames(out, &tracks);
	print_functions(out, &tracks.functions);
	fputs("\"nativeSymbols\":{\"libIndex\":[],\"address\":[],\"name\":[],\"functionSize\":[],"
	      "\"length\":0}},",
	      out);
	PRINT_COLUMN(out, "threads", tracks.tracks.count,
		     print_thread(report, &tracks.tracks.items[i]));
	PRINT_COLUMN(out, "profiles", tracks.tracks.count,
		     print_speedscope_thread(&tracks, &tracks.tracks.items[i]));
	fputs("\n\"$schema\":\"https://www.speedscope.app/file-format-schema.json\"}\n", out);
	tracks_free(&tracks);
}

const struct exporter firefox_exporter = { "firefox",
					   { ".firefox.json" },
					   .write = write_firefox,
					   .detail.by_thread = true,
					   .is_of_stacks = true,
					   .is_root_first = true };
