#include "annotate/listing.h"

#include "annotate/jump_arrows.h"
#include "annotate/script_view.h"
#include "model/snapshot.h"
#include "model/views.h"
#include "present/summary.h"

enum {
	/* Lines with no code between two that have some are shown, up to this many. */
	LONGEST_GAP = 40,
	LONGEST_SIGNATURE = 3,
};

struct builder {
	const struct listing *listing;
	struct snapshot *snapshot;
	struct tree *tree;
	const struct image *image;
	struct map namesakes; /* the profile's functions, by name */
	uint64_t *samples;    /* by instruction */
	VEC(struct code_row *) rows;
};

const char *listing_keep(struct listing *listing, const char *text)
{
	char *clean = text_sanitize(text);
	const char *kept = arena_text(&listing->arena, clean);

	free(clean);
	return kept;
}

void listing_add_note(struct listing *listing, const char *format, ...)
{
	char *text = FORMATTED(format);

	text_append(&listing->note, "%s%s", listing->note.count ? "; " : "",
		    listing_keep(listing, text));
	free(text);
}

void listing_free(struct listing *listing)
{
	vec_foreach(file, &listing->files)
		text_list_free(&file->lines);
	vec_free(&listing->files);
	vec_free(&listing->instructions);
	vec_free(&listing->note);
	arena_free(&listing->arena);
	*listing = (struct listing){ 0 };
}

const struct function *listing_subject(const struct profile *profile,
				       const struct function *function)
{
	const struct catalog *catalog = &profile->catalog;
	const struct function *best = function;
	struct map hosts = { 0 };

	if (!(function->flags & FUNCTION_INLINED) || function_has_lines(function))
		return function;
	vec_foreach(location, &catalog->locations)
		for (size_t i = 1; i < location->functions.count; i++)
			if (location->functions.items[i] == function->id)
				map_insert(&hosts, location->functions.items[0])->value = 1;
	map_foreach(entry, &profile->counts.total.counters[COUNTER_SAMPLE_WEIGHT]) {
		struct numbers functions = catalog_frame(catalog, pair_low(entry->key))->functions;

		for (size_t i = 1; i < functions.count; i++)
			if (functions.items[i] == function->id)
				map_insert(&hosts, functions.items[0])->value += entry->value;
	}
	map_foreach(host, &hosts)
		if (host->value > map_value(&hosts, best->id))
			best = catalog->functions.items[host->key];
	map_free(&hosts);
	return best;
}

uint64_t listing_known_address(const struct profile *profile, const struct function *function)
{
	vec_foreach(location, &profile->catalog.locations)
		if (location->functions.count && location->functions.items[0] == function->id)
			return location->address;
	return 0;
}

/* Those of the listing's own image go before any other. */
static void index_namesakes(struct builder *builder, const struct catalog *catalog)
{
	for (size_t id = 1; id < catalog->functions.count; id++) {
		const struct function *function = catalog->functions.items[id];

		if (function->flags & (FUNCTION_INLINED | FUNCTION_MARKER))
			continue;

		struct map_entry *entry =
			map_insert(&builder->namesakes, hash_text(0, function->name));
		if (!entry->pointer || function->image == builder->image)
			entry->pointer = (void *)function;
	}
}

static const struct function *function_at(const struct builder *builder, uint64_t address,
					  const char *name)
{
	/* A stub stands for the function that it leads to, in whichever library. */
	char *plain =
		xstrndup(name, strlen(name) - (text_ends_with(name, "@plt") ? strlen("@plt") : 0));
	const struct function *function = map_pointer(&builder->namesakes, hash_text(0, plain));
	bool is_stub = strcmp(plain, name) != 0;

	free(plain);
	if (!function || is_stub)
		return function && function->image != builder->image ? function : NULL;
	return function->image == builder->image &&
			       (!function->address || function->flags & FUNCTION_RELATIVE ||
				function->address == address)
		       ? function
		       : NULL;
}

static struct code_row *code_of(struct builder *builder, uint32_t row)
{
	struct tree_node *node = tree_at(builder->tree, row);

	if (!node->code) {
		node->code = arena_copy(
			&builder->snapshot->arena,
			&(struct code_row){ .file = "", .inlined = "", .target_name = "" },
			sizeof(struct code_row));
		vec_push(&builder->rows, node->code);
	}
	return node->code;
}

static void set_place(struct builder *builder, struct code_row *code,
		      const struct listing_place *place)
{
	code->file = arena_text(&builder->snapshot->arena,
				builder->listing->files.items[place->file].path);
	code->line = place->line;
	code->inlined = arena_text(&builder->snapshot->arena, place->function);
}

static uint64_t place_key(const struct listing_place *place)
{
	return hash_text(pair_key(place->file, place->line), place->function);
}

static uint32_t source_row(struct builder *builder, uint32_t parent, uint64_t id,
			   const struct listing_place *place)
{
	const text_list *lines = &builder->listing->files.items[place->file].lines;
	uint32_t row = tree_child(builder->tree, parent, id);

	if (tree_at(builder->tree, row)->code)
		return row;
	code_of(builder, row)->is_source = true;
	set_place(builder, code_of(builder, row), place);
	if (place->line && place->line <= lines->count)
		tree_at(builder->tree, row)->label =
			arena_text(&builder->snapshot->arena, lines->items[place->line - 1]);
	return row;
}

static void add_instruction(struct builder *builder, const struct listing_instruction *instruction,
			    uint64_t samples)
{
	uint32_t row = tree_child(builder->tree, 0, instruction->address);
	struct tree_node *node = tree_at(builder->tree, row);
	struct code_row *code = code_of(builder, row);

	node->label = arena_text(&builder->snapshot->arena, instruction->text);
	node->self = node->total = samples;
	code->address = instruction->address;
	code->flow = instruction->flow;
	code->target = instruction->target;
	code->target_name = arena_text(&builder->snapshot->arena, instruction->target_name);
	if (code->flow == FLOW_CALL)
		code->callee = function_at(builder, code->target, code->target_name);
	if (instruction->places && instruction->place_count)
		set_place(builder, code, &instruction->places[instruction->place_count - 1]);
}

/* In order of address; a line comes again wherever the compiler has put more of it. */
static void build_assembly(struct builder *builder, bool with_source)
{
	uint64_t last_place = 0;
	uint32_t line_row = 0;

	vec_foreach(instruction, &builder->listing->instructions) {
		const struct listing_place *place =
			with_source && instruction->places && instruction->place_count
				? &instruction->places[instruction->place_count - 1]
				: NULL;
		uint64_t samples =
			builder->samples[instruction - builder->listing->instructions.items];

		if (place && place_key(place) != last_place)
			line_row = source_row(builder, 0, ~instruction->address, place);
		last_place = place ? place_key(place) : 0;
		if (place)
			tree_at(builder->tree, line_row)->total += samples;
		add_instruction(builder, instruction, samples);
	}
	jump_arrows_draw(builder->rows.items, builder->rows.count);
	tree_sort(builder->tree, NULL);
}

static int by_place(const struct tree_node *a, const struct tree_node *b)
{
	int order =
		strcmp(a->code->inlined, b->code->inlined) ?: strcmp(a->code->file, b->code->file);

	return order ?: COMPARE(a->code->line, b->code->line);
}

/* The code of a function starts at its brace, and its name is a little above. */
static uint32_t signature_line(const text_list *lines, uint32_t line)
{
	for (uint32_t first = line;
	     first && line <= lines->count && line - first <= LONGEST_SIGNATURE; first--)
		if (!strchr(" {", lines->items[first - 1][0]))
			return first;
	return line;
}

static void add_lines_between(struct builder *builder)
{
	struct map used = { 0 };
	struct listing_place entry = builder->listing->instructions.items[0].places[0];

	vec_foreach(instruction, &builder->listing->instructions)
		if (instruction->place_count)
			map_insert(&used, pair_key(instruction->places[0].file,
						   instruction->places[0].line));
	map_insert(&used, pair_key(entry.file,
				   signature_line(&builder->listing->files.items[entry.file].lines,
						  entry.line)));
	map_foreach(each, &used) {
		struct listing_place place = { "", pair_high(each->key), pair_low(each->key) };
		uint32_t gap = 1;

		while (gap <= LONGEST_GAP && !map_find(&used, each->key + gap))
			gap++;
		for (uint32_t count = gap > LONGEST_GAP ? 1 : gap; place.line && count--;
		     place.line++)
			source_row(builder, 0, place_key(&place), &place);
	}
	map_free(&used);
}

/* Each line once. Below it are the lines that were inlined there and have samples. */
static void build_source(struct builder *builder)
{
	static const struct listing_place nowhere = { .function = "" };

	add_lines_between(builder);
	vec_foreach(instruction, &builder->listing->instructions) {
		uint64_t samples =
			builder->samples[instruction - builder->listing->instructions.items];
		uint32_t row = 0;

		for (size_t i = 0; samples && i < MAX(instruction->place_count, 1); i++) {
			const struct listing_place *place =
				instruction->place_count ? &instruction->places[i] : &nowhere;

			row = source_row(builder, row, place_key(place), place);
			tree_at(builder->tree, row)->total += samples;
			if (!place->line)
				tree_at(builder->tree, row)->label = "(code without a line number)";
		}
		if (row)
			tree_at(builder->tree, row)->self += samples;
	}
	tree_sort(builder->tree, by_place);
}

static int by_address(const struct tree_node *a, const struct tree_node *b)
{
	return COMPARE(a->code->address, b->code->address);
}

static void add_samples(struct builder *builder, uint64_t sampled, uint64_t count)
{
	const struct listing *listing = builder->listing;
	uint64_t offset = (sampled - listing->base) & listing->mask;

	builder->snapshot->code.samples += count;
	if (!listing->instructions.count) {
		uint32_t row = tree_child(builder->tree, 0, sampled);

		code_of(builder, row)->address = sampled;
		tree_at(builder->tree, row)->total = tree_at(builder->tree, row)->self += count;
	} else if (offset < listing->size) {
		builder->samples[vec_count_up_to(&listing->instructions, address,
						 listing->start + offset) -
				 1] += count;
	} else {
		builder->snapshot->code.outside += count;
	}
}

static bool has_source(const struct listing *listing)
{
	const struct listing_instruction *first = listing->instructions.items;

	return listing->instructions.count && first->place_count &&
	       listing->files.items[first->places[0].file].lines.count;
}

static void build_code(const struct listing *listing, const struct function *subject,
		       const struct profile *profile, struct snapshot *snapshot)
{
	struct builder builder = {
		listing, snapshot, &snapshot->views[VIEW_ANNOTATION], snapshot->focus->image,
		.samples = xcalloc(listing->instructions.count + 1, sizeof(uint64_t))
	};
	struct view_input input;

	index_namesakes(&builder, &profile->catalog);
	if (!subject && listing->name)
		subject = function_at(&builder, listing->start, listing->name);
	snapshot->code.name = arena_text(&snapshot->arena, subject ? subject->name : listing->name ?: snapshot->focus->name);
	snapshot->code.note = arena_text(&snapshot->arena, listing->note.items ?: "");
	if (snapshot->is_proc_profile && listing->name) {
		char *note = xasprintf("the kernel counts ticks in ranges of code, and each range "
				       "is shown at its first instruction%s%s",
				       listing->note.count ? "; " : "", snapshot->code.note);

		snapshot->code.note = arena_text(&snapshot->arena, note);
		free(note);
	}
	snapshot->code.has_source = has_source(listing);
	snapshot->code.form = has_source(listing) ? snapshot->query.code_form : CODE_ASSEMBLY;
	view_input_init(&input, profile, &snapshot->query);
	vec_foreach(group, view_samples(&input))
		if (subject && catalog_frame(&profile->catalog, group->stack)->functions.items[0] ==
				       subject->id)
			add_samples(&builder,
				    catalog_frame(&profile->catalog, group->stack)->address,
				    group->count);
	view_input_free(&input);

	if (!listing->instructions.count)
		tree_sort(builder.tree, by_address);
	else if (snapshot->code.form == CODE_SOURCE)
		build_source(&builder);
	else
		build_assembly(&builder, snapshot->code.form == CODE_BOTH);
	map_free(&builder.namesakes);
	vec_free(&builder.rows);
	free(builder.samples);
}

void listing_build_view(const struct listing *listing, const struct function *subject,
			const struct profile *profile, struct snapshot *snapshot)
{
	const struct tree *tree = &snapshot->views[VIEW_ANNOTATION];

	if (function_has_lines(subject))
		script_view_build(listing->files.count ? &listing->files.items[0].lines
						       : &(text_list){ 0 },
				  listing->note.items ?: "", subject, profile, snapshot);
	else
		build_code(listing, subject, profile, snapshot);
	for (uint32_t row = 1; row < tree->nodes.count; row++)
		snapshot->code.position_width =
			MAX(snapshot->code.position_width,
			    (int)strlen(summary_code_position(tree_at(tree, row)).text));
}
