#include "annotate/listing_maker.h"

#include "annotate/script_listing.h"
#include "base/clock.h"
#include "symbols/arch/disassembly.h"
#include "symbols/demangle.h"
#include "symbols/dwarf/debug_info.h"

enum {
	LONGEST_FUNCTION = 1 << 20,
	/* A kernel moves by a multiple of the first at each boot, and a module by one of the
	 * second. */
	KERNEL_ALIGNMENT = 2 << 20,
	MODULE_ALIGNMENT = 4096,
};

struct maker {
	struct listing listing;
	struct source_reader sources;
	const struct annotated_file *code;
	const struct object_file *file, *names; /* the second may be a download */
	struct debug_info *dwarf;
	struct map files; /* one more than the index, by path */
};

static uint32_t file_index(struct maker *maker, const char *path)
{
	struct map_entry *known = map_insert(&maker->files, hash_text(0, path));

	if (!known->value) {
		source_reader_add(&maker->sources, path);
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
		places[instruction->place_count++] = (struct listing_place){
			listing_keep(&maker->listing, place->function ?: ""),
			file_index(maker, place->file), (uint32_t)MAX(place->line, 0)
		};
	}
	source_places_free(&found);
}

/* The name of the function that holds an address, or NULL. */
static const char *function_around(struct maker *maker, uint64_t address, struct code_span *span)
{
	*span = object_file_span(maker->names, address);

	char *name = span->size ? object_file_name(maker->names, address) : NULL;
	const char *kept = name ? listing_keep(&maker->listing, name) : NULL;
	free(name);
	return kept;
}

static void add_instruction(struct maker *maker, const struct instruction *decoded)
{
	struct listing *listing = &maker->listing;
	struct listing_instruction instruction = { decoded->address, decoded->target,
						   .text = listing_keep(listing, decoded->text),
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
			listing_add_note(
				&maker->listing,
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
	struct error error = { 0 };
	instruction_vec decoded = was_read ? disassemble(maker->file->machine, bytes, listing->size,
							 listing->start, &error)
					   : (instruction_vec){ 0 };

	vec_foreach(instruction, &decoded) {
		add_instruction(maker, instruction);
		free(instruction->text);
	}

	const char *problem =
		maker->dwarf ? debug_info_problem(maker->dwarf, listing->start) : NULL;
	if (*error.message)
		listing_add_note(listing, "%s", error.message);
	else if (!decoded.count)
		listing_add_note(
			listing,
			was_read ? "%s is for a processor whose code functop cannot disassemble"
				 : "cannot read this code from %s",
			code->path);
	else if (problem)
		listing_add_note(listing, "%s: %s",
				 listing->files.count ? "inlined calls may be missing"
						      : "no source",
				 problem);
	else if (!listing->files.count && code->image->kind == IMAGE_KERNEL)
		listing_add_note(
			listing,
			"no source: %s has no line numbers for this function; give --vmlinux the "
			"kernel from its debug package",
			code->path);
	else if (!listing->files.count)
		listing_add_note(
			listing,
			"no source: %s has no line numbers for this function; build it with -g, "
			"or install its debug file",
			code->path);
	if (decoded.count && code->is_unverified)
		listing_add_note(listing,
				 "the profile has no build id, so %s may not be the file that ran",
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
	maker->sources.origin = (struct source_origin){ AT_FDCWD, maker->code->owner,
							.time = timespec_ns(file->status.st_mtim) };
	maker->file = file;
	maker->names = names;
	maker->dwarf = object_file_borrow_dwarf(names);
	if (!locate(maker, request))
		listing_add_note(&maker->listing, "cannot tell where %s starts and ends in %s",
				 request->function->name, maker->code->path);
	else if (maker->listing.size > LONGEST_FUNCTION)
		listing_add_note(&maker->listing,
				 "%s has over %d MiB of code, which is too much to list",
				 maker->listing.name, LONGEST_FUNCTION >> 20);
	else
		list_code(maker);
	object_file_return_dwarf(names, maker->dwarf);
}

struct listing listing_make(const struct listing_request *request, const struct symbol_paths *where,
			    struct annotated_file *cache)
{
	const struct function *function = request->function;
	struct maker maker = { .sources = { &maker.listing, where }, .code = cache };
	struct error error = { .message = "this row is not a function with code of its own" };

	if (function_has_lines(function))
		return script_listing_make(function, request->origin, where);
	if (!(function->flags & (FUNCTION_MARKER | FUNCTION_INLINED)) &&
	    annotated_file_open(cache, function->image, request->sampled, request->release, where,
				&error))
		list_function(&maker, request);
	else
		listing_add_note(&maker.listing, "%s", error.message);
	if (!maker.listing.instructions.count)
		maker.listing.name = NULL;
	map_free(&maker.files);
	return maker.listing;
}
