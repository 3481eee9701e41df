#include "session/uprobes/site_list.h"

#include "symbols/arch/arch.h"

/* How many functions a call is followed into by jumps. */
enum {
	MOST_FOLLOWED = 48
};

struct exit_search {
	site_list *sites;
	uint32_t probe;
	struct scope_files *scope_files;
	text_list *notes;
	VEC(struct function_code) functions;
};

void notes_add(text_list *notes, const char *format, ...)
{
	char *note = FORMATTED(format);

	if (!text_list_has(notes, note))
		text_list_add(notes, note);
	free(note);
}

struct probe_site *site_list_at(site_list *sites, uint32_t probe, struct object_file *file,
				const struct operation *operation)
{
	vec_foreach(site, sites)
		if (site->address == operation->address && site->file == file &&
		    site->settings.probe == probe)
			return &site->settings;
	vec_push(sites,
		 { file, operation->address, NULL, operation->fit, .settings.probe = probe });
	return &vec_last(sites)->settings;
}

struct probe_span site_span(uint64_t site, struct code_span span)
{
	return (struct probe_span){ (int32_t)(span.start - site), (uint32_t)span.size };
}

struct probe_operand site_operand(struct place place, uint32_t frame_size)
{
	return (struct probe_operand){
		.offset = (int32_t)(place.offset + (place.base == REGISTER_SP ? frame_size : 0)),
		.base = operation_register_offset(place.base),
		.index = operation_register_offset(place.index),
		.scale = place.scale,
		.size = sizeof(uint64_t),
		.is_in_memory = place.is_in_memory,
	};
}

void site_watch_target(struct probe_site *site, const struct function_code *code,
		       const struct operation *operation, struct place target)
{
	site->jump_target = site_operand(target, 0);
	for (size_t i = 0; i < ARRAY_SIZE(code->spans); i++)
		site->own_code[i] = site_span(operation->address, code->spans[i]);
}

/* Returns whether the exits of the code at `address` will be probed. */
static bool follow(struct exit_search *search, struct object_file *file, uint64_t address)
{
	vec_foreach(known, &search->functions)
		if (known->file == file && function_code_holds(known, address))
			return true;
	if (search->functions.count == MOST_FOLLOWED)
		return false;

	struct function_code code = function_code_read(file, address);
	if (code.doubt)
		function_code_free(&code);
	else
		vec_push(&search->functions, code);
	return !code.doubt;
}

static bool follow_jump(struct exit_search *search, struct object_file *file,
			const struct operation *jump)
{
	char *import = object_file_import(file, jump->target ?: jump->mentioned);

	if (!import)
		return jump->target && follow(search, file, jump->target);

	struct probe_target target = probe_target_of_import(search->scope_files, import);
	bool is_followed = target.entries.count;
	vec_foreach(entry, &target.entries)
		is_followed &= follow(search, entry->file, entry->address);
	probe_target_free(&target);
	free(import);
	return is_followed;
}

static void add_exit(struct exit_search *search, const struct function_code *code,
		     const struct operation *operation)
{
	if (operation->fit == FIT_NONE || operation->flow == OP_BRANCH) {
		notes_add(search->notes, "one of its exits cannot be probed, so calls that leave "
					 "there count as unfinished");
		return;
	}

	struct probe_site *site = site_list_at(search->sites, search->probe, code->file, operation);
	site->roles |= (operation->flow == OP_RETURN ? ROLE_RETURN : ROLE_JUMP_OUT) |
		       (code->file->is_go ? ROLE_GO : 0);
	if (operation->flow != OP_RETURN && !operation->target && !site->jump_target.size)
		site_watch_target(site, code, operation, operation->target_place);
}

static void add_exits_of(struct exit_search *search, struct function_code code)
{
	vec_foreach(operation, &code.operations) {
		bool leaves = operation_is_branch(operation) &&
			      !function_code_holds(&code, operation->target) &&
			      (operation->target ||
			       function_code_is_frameless_at(&code, operation->address));

		if (operation->flow == OP_RETURN ||
		    (leaves && !follow_jump(search, code.file, operation)))
			add_exit(search, &code, operation);
	}
}

bool site_list_add_exits(site_list *sites, uint32_t probe, struct scope_files *scope_files,
			 const struct function_code *code, text_list *notes, struct error *error)
{
	struct exit_search search = { sites, probe, scope_files, .notes = notes };

	if (code->doubt || !follow(&search, code->file, code->entry)) {
		char *name = object_file_name(code->file, code->entry);

		error_format(error, true,
			     "%s cannot be timed: %s, and a probe in the wrong place would harm it",
			     name, code->doubt ?: "it cannot be read");
		free(name);
		return false;
	}
	for (size_t i = 0; i < search.functions.count; i++)
		add_exits_of(&search, search.functions.items[i]);
	vec_foreach(function, &search.functions)
		function_code_free(function);
	vec_free(&search.functions);
	return true;
}
