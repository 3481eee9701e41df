#include "annotate/listing_maker.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/units.h"
#include "symbols/arch/disassembly.h"
#include "symbols/demangle.h"
#include "symbols/dwarf/debug_info.h"

#include <sys/stat.h>
#include <unistd.h>

enum {
	LONGEST_FUNCTION = 1 << 20,
	LARGEST_SOURCE = 64 << 20, /* of all of a function's files together */
	MOST_SOURCE_LINES = 1 << 20,
	TAB_STOP = 4,
	/* A kernel moves by a multiple of the first at each boot, and a module by one of the
	 * second. */
	KERNEL_ALIGNMENT = 2 << 20,
	MODULE_ALIGNMENT = 4096,
};

struct maker {
	struct listing listing;
	const struct symbol_paths *where;
	const struct annotated_file *code;
	const struct object_file *file, *names; /* the second may be a download */
	struct debug_info *dwarf;
	struct map files; /* one more than the index, by path */
	size_t source_bytes;
	bool lacks_room; /* for a source file, and a note says so */
};

static const char *keep(struct listing *listing, const char *text)
{
	char *clean = text_sanitize(text);
	const char *kept = arena_text(&listing->arena, clean);

	free(clean);
	return kept;
}

PRINTF_LIKE(2, 3) static void add_note(struct listing *listing, const char *format, ...)
{
	char *text = FORMATTED(format);

	text_append(&listing->note, "%s%s", listing->note.count ? "; " : "", keep(listing, text));
	free(text);
}

static char *expand_tabs(const char *line)
{
	text_buffer wide = { 0 };

	for (; *line && !(*line == '\r' && !line[1]); line++) {
		do
			vec_push(&wide, (char)(*line == '\t' || *line == '\f' ? ' ' : *line));
		while (*line == '\t' && wide.count % TAB_STOP);
	}
	vec_push(&wide, '\0');

	char *clean = text_sanitize(wide.items);
	vec_free(&wide);
	return clean;
}

/* Whoever makes a program chooses its source paths, and must not have root show a secret. */
static bool may_show(const struct annotated_file *code, const struct stat *source)
{
	return source->st_mode & S_IROTH || source->st_uid == code->owner || !code->owner ||
	       code->owner == geteuid();
}

static bool has_room_for(struct maker *maker, const char *path, const struct stat *source)
{
	if ((size_t)source->st_size < LARGEST_SOURCE - maker->source_bytes)
		return true;
	if (!maker->lacks_room)
		add_note(&maker->listing,
			 "no source from %s: at most %d MiB are read for one function", path,
			 LARGEST_SOURCE >> 20);
	maker->lacks_room = true;
	return false;
}

static bool read_source(struct maker *maker, const char *path, bool is_given, text_list *lines)
{
	int fd = file_open_regular(AT_FDCWD, "%s", path);
	struct stat status;
	char *text = NULL;

	if (fd >= 0 && !fstat(fd, &status) && status.st_size &&
	    (is_given || may_show(maker->code, &status)) && has_room_for(maker, path, &status)) {
		/* No more than that, though it may be growing. */
		text = xcalloc((size_t)status.st_size + 1, 1);
		maker->source_bytes += (size_t)MAX(read(fd, text, (size_t)status.st_size), 0);
	}
	for (char *rest = text, *line; (line = text_next_line(&rest));) {
		if (lines->count == MOST_SOURCE_LINES) {
			add_note(&maker->listing, "the text of %s is shown only up to line %s",
				 path, units_count(MOST_SOURCE_LINES).text);
			break;
		}
		vec_push(lines, expand_tabs(line));
	}
	if (text && !maker->listing.files.count &&
	    timespec_ns(status.st_mtim) > timespec_ns(maker->file->status.st_mtim) + SECOND)
		add_note(&maker->listing,
			 "%s is newer than the program, so its lines may have moved", path);
	free(text);
	file_close(&fd);
	return lines->count;
}

/* In a folder that was given, ever less of the path is tried: the tree may have been built
 * anywhere. */
static void find_source(struct maker *maker, const char *path, text_list *lines)
{
	const struct symbol_paths *where = maker->where;
	bool stays_below = !strstr(path, "../");
	text_list paths = { 0 };

	vec_foreach(folder, &where->source_folders)
		for (const char *tail = path; tail; tail = strchr(tail, '/'))
			vec_push(&paths, xasprintf("%s/%s", *folder, tail += strspn(tail, "/")));
	if (where->symfs)
		vec_push(&paths, xasprintf("%s/%s", where->symfs, path));
	text_list_add(&paths, path);
	vec_foreach(candidate, &paths)
		if (read_source(maker, *candidate, candidate != vec_last(&paths) && stays_below,
				lines))
			break;
	text_list_free(&paths);
	if (lines->count || maker->listing.files.count || maker->lacks_room)
		return;

	char *folders = text_list_join(&where->source_folders, ", ");
	add_note(&maker->listing, "no source: sought at %s%s%s%s%s; --source-dir says where it is",
		 path, *folders ? ", below " : "", folders, where->symfs ? ", below " : "",
		 where->symfs ?: "");
	free(folders);
}

static uint32_t file_index(struct maker *maker, const char *path)
{
	struct map_entry *known = map_insert(&maker->files, hash_text(0, path));

	if (!known->value) {
		struct listing_file file = { .path = keep(&maker->listing, path) };

		find_source(maker, path, &file.lines);
		vec_push(&maker->listing.files, file);
		known->value = maker->listing.files.count;
	}
	return (uint32_t)known->value - 1;
}

static void add_places(struct maker *maker, struct listing_instruction *instruction)
{
	source_place_vec found = maker->dwarf
					 ? debug_info_places(maker->dwarf, instruction->address)
					 : (source_place_vec){ 0 };
	struct listing_place *places =
		arena_alloc(&maker->listing.arena, (found.count + 1) * sizeof(*places));

	instruction->places = places;
	vec_foreach(place, &found) {
		places[instruction->place_count++] =
			(struct listing_place){ keep(&maker->listing, place->function ?: ""),
						file_index(maker, place->file),
						(uint32_t)MAX(place->line, 0) };
		free(place->function);
		free(place->file);
	}
	vec_free(&found);
}

/* The name of the function that holds an address, or NULL. */
static const char *function_around(struct maker *maker, uint64_t address, struct code_span *span)
{
	*span = object_file_span(maker->names, address);

	char *name = span->size ? object_file_name(maker->names, address) : NULL;
	const char *kept = name ? keep(&maker->listing, name) : NULL;
	free(name);
	return kept;
}

static void add_instruction(struct maker *maker, const struct instruction *decoded)
{
	struct listing *listing = &maker->listing;
	struct listing_instruction instruction = { decoded->address, decoded->target,
						   .text = keep(listing, decoded->text),
						   .target_name = "" };
	struct code_span callee;

	if (decoded->target && decoded->target - listing->start < listing->size) {
		instruction.flow = FLOW_JUMP;
	} else if (decoded->target) {
		const char *name = function_around(maker, decoded->target, &callee);

		instruction.flow = name ? FLOW_CALL : FLOW_ONWARD;
		instruction.target_name = name ?: "";
		instruction.target = name ? callee.start : decoded->target;
	}
	add_places(maker, &instruction);
	vec_push(&listing->instructions, instruction);
}

/* perf writes C++ names without their parameters. */
static bool has_name(const char *symbol, const char *name)
{
	if (!text_starts_with(symbol, "_Z") && !text_starts_with(symbol, "_R"))
		return !strcmp(symbol, name);

	char *plain = demangle(symbol);
	bool matches = !strcmp(symbol, name) ||
		       (text_starts_with(plain, name) && strchr("(", plain[strlen(name)]));
	free(plain);
	return matches;
}

static uint64_t alignment_of(const struct image *image)
{
	return strcmp(image->name, "[kernel]") != 0 ? MODULE_ALIGNMENT : KERNEL_ALIGNMENT;
}

/* Several functions can have one name. An address that has been seen tells which it is. */
static uint64_t find_by_name(struct maker *maker, const struct listing_request *request)
{
	const struct symbol_table *symbols = &maker->names->symbols;
	const struct function *function = request->function;
	bool is_relative = function->flags & FUNCTION_RELATIVE;
	uint64_t found = 0;

	vec_foreach(symbol, &symbols->symbols) {
		uint64_t offset = is_relative ? request->known_address
					      : (request->known_address - symbol->start) %
							alignment_of(function->image);

		if ((request->known_address && offset >= symbol->size) ||
		    !has_name(symbol_name(symbols, symbol), function->name))
			continue;
		if (found && found != symbol->start) {
			add_note(&maker->listing,
				 "%s has several functions of this name, and this is the first",
				 maker->code->path);
			break;
		}
		found = symbol->start;
	}
	return found;
}

static bool locate(struct maker *maker, const struct listing_request *request)
{
	const struct function *function = request->function;
	struct listing *listing = &maker->listing;
	bool is_relative = function->flags & FUNCTION_RELATIVE,
	     is_kernel = function->image->kind == IMAGE_KERNEL;
	uint64_t address = request->target
				   ?: is_relative || is_kernel || !function->address
				      ? find_by_name(maker, request)
				      : function->address;
	struct code_span span = { 0 };

	listing->name = address ? function_around(maker, address, &span) : NULL;
	listing->start = span.start;
	listing->size = span.size;
	listing->base = is_relative ? 0 : listing->start;
	listing->mask = is_relative || !is_kernel ? UINT64_MAX
			: listing->size > alignment_of(function->image)
				? KERNEL_ALIGNMENT - 1
				: alignment_of(function->image) - 1;
	return listing->name;
}

static void list_code(struct maker *maker)
{
	struct listing *listing = &maker->listing;
	const struct annotated_file *code = maker->code;
	uint8_t *bytes = xmalloc(listing->size);
	bool was_read =
		(code->memory && object_file_read(code->memory, listing->start + code->memory_slide,
						  bytes, listing->size)) ||
		(code->file && object_file_read(code->file, listing->start, bytes, listing->size));
	instruction_vec decoded =
		was_read ? disassemble(maker->file->machine, bytes, listing->size, listing->start)
			 : (instruction_vec){ 0 };

	vec_foreach(instruction, &decoded) {
		add_instruction(maker, instruction);
		free(instruction->text);
	}

	const char *problem =
		maker->dwarf ? debug_info_problem(maker->dwarf, listing->start) : NULL;
	if (!decoded.count)
		add_note(listing,
			 was_read ? "%s is for a processor whose code functop cannot disassemble"
				  : "cannot read this code from %s",
			 code->path);
	else if (problem)
		add_note(listing, "%s: %s",
			 listing->files.count ? "inlined calls may be missing" : "no source",
			 problem);
	else if (!listing->files.count && code->image->kind == IMAGE_KERNEL)
		add_note(listing,
			 "no source: %s has no line numbers for this function; give --vmlinux the "
			 "kernel from its debug package",
			 code->path);
	else if (!listing->files.count)
		add_note(listing,
			 "no source: %s has no line numbers for this function; build it with -g, "
			 "or install its debug file",
			 code->path);
	if (decoded.count && code->is_unverified)
		add_note(listing, "the profile has no build id, so %s is taken on trust",
			 code->path);
	vec_free(&decoded);
	free(bytes);
}

static void list_function(struct maker *maker, const struct listing_request *request)
{
	struct object_file *file = maker->code->file ?: maker->code->memory;

	if (request->may_download && object_file_wants_download(file))
		object_file_download(file, &(struct download_progress){ 0 }, &(struct error){ 0 });

	struct object_file *names = object_file_best_names(file);
	maker->file = file;
	maker->names = names;
	maker->dwarf = object_file_borrow_dwarf(names);
	if (!locate(maker, request))
		add_note(&maker->listing, "cannot tell where %s starts and ends in %s",
			 request->function->name, maker->code->path);
	else if (maker->listing.size > LONGEST_FUNCTION)
		add_note(&maker->listing, "%s has over %d MiB of code, which is too much to list",
			 maker->listing.name, LONGEST_FUNCTION >> 20);
	else
		list_code(maker);
	object_file_return_dwarf(names, maker->dwarf);
}

struct listing listing_make(const struct listing_request *request, const struct symbol_paths *where,
			    struct annotated_file *cache)
{
	const struct function *function = request->function;
	struct maker maker = { .where = where, .code = cache };
	struct error error = { .message = "this row is not a function with code of its own" };

	if (!(function->flags & (FUNCTION_MARKER | FUNCTION_INLINED)) &&
	    annotated_file_open(cache, function->image, request->sampled, request->release, where,
				&error))
		list_function(&maker, request);
	else
		add_note(&maker.listing, "%s", error.message);
	if (!maker.listing.instructions.count)
		maker.listing.name = NULL;
	map_free(&maker.files);
	return maker.listing;
}
