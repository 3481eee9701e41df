/* The files that `open` and `report` read, each taken through to every view and format. */
#include "targets.h"

#include "base/file.h"
#include "format/export/exporters.h"
#include "format/import/ftrace_text.h"
#include "format/import/importers.h"
#include "format/import/proc_profile_file.h"
#include "format/recording/event_codec.h"
#include "model/diff.h"
#include "model/profile.h"
#include "symbols/kernel_symbols.h"
#include "symbols/symbol_paths.h"

#include <sys/mman.h>
#include <unistd.h>

extern const struct importer recording_importer, ftrace_importer, perf_script_importer,
	folded_importer, perf_data_importer, pprof_importer;

struct fuzz_file fuzz_file_of(struct cursor bytes)
{
	struct fuzz_file file = { .fd = memfd_create("input", MFD_CLOEXEC) };

	require(file.fd >= 0 && file_write_all(file.fd, bytes.at, cursor_left(&bytes)));
	snprintf(file.path, sizeof(file.path), "/proc/self/fd/%d", file.fd);
	return file;
}

/* It keeps nothing, since a report of a deep stack can be many times as large as its file. */
static ssize_t check_output(void *format, const char *bytes, size_t size)
{
	require(((const struct exporter *)format)->is_binary ||
		(!memchr(bytes, '\033', size) && !memchr(bytes, 0, size)));
	return (ssize_t)size;
}

static void write_report(const struct snapshot *snapshot, const struct report_view *view,
			 const struct exporter *format)
{
	struct report report = { fopencookie((void *)format, "w",
					     (cookie_io_functions_t){ .write = check_output }),
				 snapshot, .view = view };

	format->write(&report);
	fclose(report.out);
}

/* One format an input, so that each takes little time. */
static void report_every_view(const struct profile *profile, size_t choice)
{
	static const char *const formats[] = { "text", "json",	"csv",	  "folded",
					       "svg",  "pprof", "firefox" };
	const struct exporter *format = exporter_named(formats[choice % ARRAY_SIZE(formats)]);
	struct query query = { VIEW_BIT(VIEW_COUNT) - 1, .cumulative = choice % 5,
			       .inverted = choice % 6 == 1, .focus = 1 };
	struct snapshot *snapshot = snapshot_build(profile, &query);
	text_list names = report_view_names();
	struct error error;

	for (size_t i = 0; i < names.count; i++) {
		const struct report_view *view = report_view_named(names.items[i]);

		if (view->view != VIEW_ANNOTATION &&
		    (snapshot->focus || view->view != VIEW_RELATIVES) &&
		    (!i || !tree_is_empty(&snapshot->views[view->view])) &&
		    report_view_in(format, view, &error) == view &&
		    (!snapshot->before || report_check_diff(format, view, &error)))
			write_report(snapshot, view, format);
	}
	text_list_free(&names);
	snapshot_free(snapshot);
}

static void report_diff(const struct profile *profile, size_t choice)
{
	text_list notes = { 0 };
	struct profile *diff = diff_profiles(profile, profile, &notes);

	report_every_view(diff, choice);
	profile_destroy(diff);
	text_list_free(&notes);
}

/* With no importer, as whatever it turns out to be. */
static void import_as(const struct importer *importer, struct cursor bytes,
		      const struct kernel_map *map)
{
	/* So that the paths in an input lead to no file. */
	static const struct symbol_paths paths = { .symfs = "/nonexistent" };
	struct fuzz_file file = fuzz_file_of(bytes);
	size_t size = cursor_left(&bytes);
	struct import import;
	struct error error;

	if (import_open(&import, file.path, &error)) {
		struct profile *profile = profile_create();

		import.map = map;
		import.paths = &paths;
		if ((importer ? import.importer == importer : !import.importer->needs_kernel_map) &&
		    import_run(&import, profile_apply, profile, &error))
			(size % 11 ? report_every_view : report_diff)(profile, size);
		profile_destroy(profile);
		import_close(&import);
	}
	close(file.fd);
}

void fuzz_recording(struct cursor bytes)
{
	import_as(&recording_importer, bytes, NULL);
}

/* What is inside a recording's blocks, which their checksums keep from the target above. */
void fuzz_events(struct cursor bytes)
{
	struct profile *profile = profile_create();
	struct event_codec codec = { 0 };
	size_t size = cursor_left(&bytes);
	struct event event;

	while (cursor_left(&bytes)) {
		enum decode_result result = event_decode(&codec, &bytes, &event);

		if (result == DECODE_FAILED)
			break;
		if (result == DECODED_EVENT)
			profile_apply(profile, &event);
	}
	report_every_view(profile, size);
	event_codec_free(&codec);
	profile_destroy(profile);
}

static void check_record(UNUSED void *context, struct trace_record *record,
			 UNUSED const struct trace_names *names)
{
	require(record->kind <= TRACE_GAP);
}

/* As a file, and as trace_pipe gives it. */
void fuzz_ftrace_text(struct cursor bytes)
{
	struct ftrace_text parser = { .handle = check_record };
	size_t half = cursor_left(&bytes) / 2;

	import_as(&ftrace_importer, bytes, NULL);
	ftrace_text_add(&parser, (const char *)bytes.at, half);
	ftrace_text_add(&parser, (const char *)bytes.at + half, cursor_left(&bytes) - half);
	ftrace_text_free(&parser);
}

void fuzz_perf_script(struct cursor bytes)
{
	import_as(&perf_script_importer, bytes, NULL);
}

void fuzz_folded(struct cursor bytes)
{
	import_as(&folded_importer, bytes, NULL);
}

void fuzz_perf_data(struct cursor bytes)
{
	import_as(&perf_data_importer, bytes, NULL);
}

void fuzz_pprof(struct cursor bytes)
{
	import_as(&pprof_importer, bytes, NULL);
}

/* The marks in a recipe. */
enum {
	REPEAT = 0xf8, /* before and after a part that is repeated */
	NUMBER,	       /* of this repetition */
	INDENT_MORE,   /* by two spaces with each */
	INDENT_LESS,
};

static void add_repetition(byte_vec *file, struct cursor part, size_t number, size_t count)
{
	for (const uint8_t *at = part.at; at < part.end; at++) {
		size_t depth = *at == INDENT_MORE ? number : count - 1 - number;
		char digits[24];

		if (*at == NUMBER)
			vec_append(file, digits, (size_t)sprintf(digits, "%zu", number));
		else if (*at == INDENT_MORE || *at == INDENT_LESS)
			for (size_t i = 0; i < 2 * depth; i++)
				vec_push(file, ' ');
		else
			vec_push(file, *at);
	}
}

/*
 * A fuzzer's inputs are too short to be deep or large, and no small change makes them so. Here the
 * input is a recipe for any kind of file: a number of repetitions, and then text with marks.
 */
void fuzz_stretched(struct cursor bytes)
{
	enum {
		LARGEST_FILE = 2 << 20
	};
	size_t count = cursor_u16(&bytes);
	byte_vec file = { 0 };

	for (bool repeats = false; cursor_left(&bytes); repeats = !repeats) {
		const uint8_t *end = memchr(bytes.at, REPEAT, cursor_left(&bytes)) ?: bytes.end;

		for (size_t i = 0; i < (repeats ? count : 1) && file.count < LARGEST_FILE; i++)
			add_repetition(&file, cursor_over(bytes.at, (size_t)(end - bytes.at)), i,
				       repeats ? count : 1);
		bytes.at = end + (end < bytes.end);
	}
	if (file.count)
		import_as(NULL, cursor_over(file.items, file.count), NULL);
	vec_free(&file);
}

static void read_counters(struct cursor counters, const struct kernel_map *map)
{
	struct fuzz_file file = fuzz_file_of(counters);
	struct proc_profile_file profile;
	struct error error;
	struct input input;

	import_as(&proc_profile_importer, counters, map);
	require(input_open(&input, file.path, &error));
	if (proc_profile_file_read(&profile, &input, map, &error)) {
		FILE *out = fopen("/dev/null", "we");

		require(out);
		proc_profile_file_print(out, &profile, map);
		fclose(out);
		vec_free(&profile.buckets);
	}
	input_close(&input);
	close(file.fd);
}

void fuzz_proc_profile(struct cursor bytes)
{
	const uint64_t start = UINT64_C(0xffffffff81000000);
	struct kernel_map map = { .path = "System.map" };
	struct error error;

	kernel_map_add(&map, start, 'T', "_stext");
	kernel_map_add(&map, start + 3, 't', "__pfx_first");
	kernel_map_add(&map, start + 19, 't', "first");
	kernel_map_add(&map, start + 19, 'W', "alias");
	kernel_map_add(&map, start + 40, 'T', "second");
	kernel_map_add(&map, start + 64, 'T', cursor_left(&bytes) % 8 ? "_etext" : "last");
	require(kernel_map_finish(&map, &error));
	read_counters(bytes, &map);
	kernel_map_free(&map);
}

/* Both readers of System.map and kallsyms: for a file of counters, and for the running kernel. */
void fuzz_symbol_map(struct cursor bytes)
{
	static const uint32_t counters[] = { 8, 1, 0, 2, 3, 0, 0, 4, 5 };
	struct fuzz_file file = fuzz_file_of(bytes);
	struct kernel_symbols kernel = { 0 };
	struct kernel_map map = { 0 };
	FILE *lines = fopen(file.path, "re");
	struct error error;

	if (kernel_map_read(&map, file.path, &error))
		read_counters(cursor_over(counters, sizeof(counters)), &map);
	kernel_map_free(&map);
	require(lines);
	kernel_symbols_parse(&kernel, lines);
	symbol_table_sort(&kernel.table);
	vec_foreach(symbol, &kernel.table.symbols)
		kernel_owner_of(&kernel, symbol);
	kernel_symbols_free(&kernel);
	fclose(lines);
	close(file.fd);
}
