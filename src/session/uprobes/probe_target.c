#include "session/uprobes/probe_target.h"

#include "base/suggest.h"
#include "symbols/arch/function_code.h"
#include "symbols/demangle.h"
#include "symbols/dwarf/signature.h"
#include "symbols/kernel_symbols.h"

#include <fnmatch.h>

enum closeness {
	MATCH_NONE,
	MATCH_LOOSE,
	MATCH_BUT_FOR_PARAMETERS,
	MATCH_EXACT,
};

struct lookup {
	const char *wanted;
	char *word; /* that the symbol of any match has in it */
	bool is_glob;
	int best; /* the rank of the targets */
	probe_target_vec targets;
	bool met_cold_part, met_stripped_program, met_hidden_kernel;
};

/* Spaces are a matter of taste: `f(char *)` is `f(char*)`. Returns the rest of `name`, or NULL. */
static const char *skip_prefix(const char *name, const char *prefix)
{
	for (; *prefix; prefix++) {
		if (*prefix == ' ')
			continue;
		name += strspn(name, " ");
		if (*name++ != *prefix)
			return NULL;
	}
	return name;
}

/* Whether only template arguments, an ABI tag, parameters and qualifiers are left. */
static bool ends_name(const char *rest)
{
	int depth = 0;

	if (*rest && !strchr("(<[ ", *rest))
		return false;
	for (; *rest; rest++) {
		depth += (*rest == '(' || *rest == '<' || *rest == '[') -
			 (*rest == ')' || *rest == '>' || *rest == ']');
		if (!depth && (*rest == ':' || *rest == '.'))
			return false;
	}
	return true;
}

/* `method` and `Class::method` both name `ns::Class::method(int) const`; `work` names `main.work`.
 */
static enum closeness closeness_of(const struct lookup *lookup, const char *name)
{
	int depth = 0;

	if (lookup->is_glob) {
		char *bare = xstrndup(name, strcspn(name + 1, "(") + 1);
		bool matches =
			!fnmatch(lookup->wanted, name, 0) || !fnmatch(lookup->wanted, bare, 0);

		free(bare);
		return matches ? MATCH_EXACT : MATCH_NONE;
	}
	for (const char *at = name; *at; at++) {
		const char *rest = !depth && (at == name || strchr(":. /", at[-1]))
					   ? skip_prefix(at, lookup->wanted)
					   : NULL;

		if (rest && ends_name(rest))
			return at != name ? MATCH_LOOSE
			       : *rest	  ? MATCH_BUT_FOR_PARAMETERS
					  : MATCH_EXACT;
		depth += (*at == '(' || *at == '<') - (*at == ')' || *at == '>');
		depth = MAX(depth, 0);
	}
	return MATCH_NONE;
}

static char *last_word(const char *name)
{
	static const char letters[] =
		"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
	size_t end = strcspn(name, "(<["), start = end;

	while (start && strchr(letters, name[start - 1]))
		start--;
	/* Mangling spells these in its own way. */
	if (strstr(name, "operator") || text_starts_with(name, "std::"))
		start = end;
	return xstrndup(name + start, end - start);
}

static void add_entry(struct probe_target *target, struct target_entry entry, const char *symbol)
{
	vec_foreach(known, &target->entries)
		if (known->file == entry.file && known->address == entry.address)
			return;
	entry.symbol = xstrdup(symbol);
	vec_push(&target->entries, entry);
}

/* A resolver returns one of the functions whose addresses it has in its code. */
static void add_symbol(struct probe_target *target, struct object_file *file,
		       const struct symbol *symbol, const char *name)
{
	if (symbol->kind != SYMBOL_RESOLVER) {
		add_entry(target, (struct target_entry){ file, .address = symbol->start }, name);
		return;
	}

	struct function_code resolver = function_code_read(file, symbol->start);
	vec_foreach(operation, &resolver.operations) {
		uint64_t address = operation->mentioned;

		if (address && address != symbol->start &&
		    object_file_span(file, address).start == address)
			add_entry(
				target,
				(struct target_entry){ file, address, .is_chosen_by_ifunc = true },
				name);
	}
	function_code_free(&resolver);
}

const char *probe_target_image(const struct probe_target *target)
{
	return target->module	       ? "kernel"
	       : target->entries.count ? text_basename(target->entries.items[0].file->path)
				       : "";
}

/* NULL if better matches have been found. Builds of one library share a target. */
static struct probe_target *target_for(struct lookup *lookup, const struct object_file *file,
				       const char *name, enum closeness closeness)
{
	const char *image = file ? text_basename(file->path) : "kernel";
	/* The dynamic linker has private copies of some of libc's functions. */
	int rank = 2 * (int)closeness + !text_starts_with(image, "ld-");

	if (rank < lookup->best)
		return NULL;
	if (rank > lookup->best)
		probe_targets_free(&lookup->targets);
	lookup->best = rank;
	vec_foreach(target, &lookup->targets)
		if (!strcmp(target->name, name) &&
		    (!target->entries.count || !strcmp(probe_target_image(target), image)))
			return target;
	if (lookup->targets.count > MOST_GLOB_MATCHES)
		return NULL;
	vec_push(&lookup->targets, { .name = xstrdup(name) });
	return vec_last(&lookup->targets);
}

static struct probe_target *match_symbol(struct lookup *lookup, const struct object_file *file,
					 const char *symbol)
{
	char *base = xstrndup(symbol, clone_base_length(symbol)), *name = demangle(base);
	enum closeness closeness =
		!strcmp(base, lookup->wanted) ? MATCH_EXACT : closeness_of(lookup, name);
	struct probe_target *target = NULL;

	/* A clone may also be asked for by its own name. */
	if (!closeness && symbol[strlen(base)] && !lookup->is_glob) {
		free(name);
		name = demangle(symbol);
		if (!strcmp(name, lookup->wanted) || !strcmp(symbol, lookup->wanted))
			closeness = MATCH_EXACT;
	}
	if (closeness && strstr(symbol + strlen(base), ".cold"))
		lookup->met_cold_part = true;
	else if (closeness)
		target = target_for(lookup, file, name, closeness);
	free(base);
	free(name);
	return target;
}

/* An unnamed function is shown, and may be asked for, as IMAGE+0xADDRESS. */
static void match_address(struct lookup *lookup, struct object_file *file)
{
	const char *plus = strstr(lookup->wanted, "+0x");
	char *end = NULL;
	uint64_t address = plus ? strtoull(plus + 1, &end, 16) : 0;

	if (!address || *end || object_file_span(file, address).start != address ||
	    strncmp(lookup->wanted, text_basename(file->path), (size_t)(plus - lookup->wanted)) !=
		    0)
		return;

	char *name = object_file_name(file, address);
	struct probe_target *target = target_for(lookup, file, name, MATCH_EXACT);
	if (target)
		add_entry(target, (struct target_entry){ file, .address = address }, name);
	free(name);
}

static void search_file(struct lookup *lookup, struct object_file *file)
{
	uint64_t matched = 0;

	match_address(lookup, file);
	vec_foreach(symbol, &file->symbols.symbols) {
		const char *name = symbol_name(&file->symbols, symbol);
		/* Under a glob, a function with several names is still one function. */
		struct probe_target *target =
			symbol->kind != SYMBOL_STUB && strstr(name, lookup->word) &&
					!(lookup->is_glob && symbol->start == matched)
				? match_symbol(lookup, file, name)
				: NULL;

		if (!target)
			continue;
		matched = symbol->start;
		add_symbol(target, file, symbol, name);
	}
}

static void search_kernel(struct lookup *lookup, struct suggestions *near)
{
	struct kernel_symbols kernel = { 0 };
	struct error unused;

	kernel_symbols_load(&kernel, &(struct kernel_symbol_files){ 0 }, &unused);
	lookup->met_hidden_kernel = kernel.hidden;
	vec_foreach(symbol, &kernel.table.symbols) {
		const char *name = symbol_name(&kernel.table, symbol);
		struct probe_target *target =
			strstr(name, lookup->word) && !text_starts_with(name, "__pfx_")
				? match_symbol(lookup, NULL, name)
				: NULL;

		if (near && !lookup->targets.count)
			suggest_consider(near, name);
		if (!target)
			continue;
		text_replace(&target->module,
			     symbol->module ? kernel.modules.items[symbol->module - 1] : "");
		add_entry(target, (struct target_entry){ .address = symbol->start }, name);
	}
	kernel_symbols_free(&kernel);
}

/* As in linking, a program's own function hides a library's. */
static void search_files(struct lookup *lookup, struct scope_files *scope_files,
			 const scope_file_vec *files)
{
	vec_foreach(listed, files) {
		bool is_program = (*listed)->file.is_program;

		if (lookup->targets.count && !is_program && listed[-1]->file.is_program)
			break;

		struct object_file *file = scope_files_open(scope_files, *listed);
		if (!file)
			continue;
		lookup->met_stripped_program |= is_program && !file->has_all_symbols;
		search_file(lookup, file);
	}
}

/* Types can be spelt in many ways, so offer the overloads as the mangler spells them. */
static void suggest_overloads(const struct lookup *lookup, const scope_file_vec *files,
			      text_buffer *advice)
{
	char *bare = xstrndup(lookup->wanted, strcspn(lookup->wanted, "("));
	struct lookup again = { bare, .word = lookup->word };

	vec_foreach(listed, files)
		if (*bare && strcmp(bare, lookup->wanted) != 0 && (*listed)->examined)
			search_file(&again, (*listed)->examined);
	vec_foreach(target, &again.targets)
		text_append(advice, "%s'%s'", advice->count ? ", " : "; there is ", target->name);
	probe_targets_free(&again.targets);
	free(bare);
}

static bool refuse_unknown(const struct lookup *lookup, const scope_file_vec *files,
			   struct suggestions *near, const char *where, struct error *error)
{
	if (lookup->met_cold_part)
		return error_reject(error,
				    "%s is a part of a function, and is never called; name the "
				    "function itself",
				    lookup->wanted);

	bool has_runtime = false;
	vec_foreach(listed, files) {
		const struct object_file *file = (*listed)->examined;

		if (!file)
			continue;
		has_runtime |= object_file_runtime(file);
		vec_foreach(symbol, &file->symbols.symbols) {
			char *name = demangle(symbol_name(&file->symbols, symbol));

			if (!strchr(lookup->wanted, '('))
				name[strcspn(name, "(")] = '\0';
			if (symbol->kind != SYMBOL_STUB)
				suggest_consider(near, name);
			free(name);
		}
	}

	text_buffer advice = { 0 };
	suggest_overloads(lookup, files, &advice);
	if (!advice.count)
		text_append(&advice, "%s", suggest_phrase(near));
	if (!advice.count && has_runtime)
		text_append(&advice, "; only machine code can be probed or timed, not a function "
				     "of Python, Java or JavaScript");
	if (!advice.count && lookup->met_stripped_program)
		text_append(&advice, "; the program is stripped, so install its debug symbols");
	error_format(error, true, "no function %s'%s' in %s%s", lookup->is_glob ? "matches " : "",
		     lookup->wanted, where, advice.items);
	vec_free(&advice);
	return false;
}

static bool refuse_several(const struct lookup *lookup, const struct probe_spec *spec,
			   text_list *choices, struct error *error)
{
	text_buffer listed = { 0 };
	bool is_one_image = true;

	vec_foreach(target, &lookup->targets)
		is_one_image &= !strcmp(probe_target_image(target),
					probe_target_image(lookup->targets.items));
	vec_foreach(target, &lookup->targets) {
		const char *image = is_one_image ? spec->image : probe_target_image(target);
		char *choice = xasprintf("%s%s%s", image ?: "", image ? ":" : "", target->name);

		text_append_item(&listed, "'%s'", choice);
		if (choices)
			vec_push(choices, text_format_sanitized("%s%s", choice, spec->clauses));
		free(choice);
	}
	error_format(error, true, "'%s' names %zu functions; choose one of %s", lookup->wanted,
		     lookup->targets.count, listed.items);
	vec_free(&listed);
	return false;
}

static bool check_targets(const struct lookup *lookup, struct error *error)
{
	if (lookup->targets.count > MOST_GLOB_MATCHES)
		return error_reject(error, "'%s' matches more than %d functions; narrow it",
				    lookup->wanted, MOST_GLOB_MATCHES);
	vec_foreach(target, &lookup->targets) {
		if (!target->entries.count)
			return error_reject(error,
					    "%s has a version for each kind of processor, and "
					    "those cannot be found; name the "
					    "function that the symbols pane shows",
					    target->name);
		vec_foreach(entry, &target->entries)
			if (entry->file && !entry->file->is_native)
				return error_reject(
					error,
					"%s is not 64-bit code for this machine, so its "
					"stacks cannot be walked",
					entry->file->path);
	}
	return true;
}

bool probe_targets_find(probe_target_vec *targets, struct scope_files *scope_files,
			const struct probe_spec *spec, text_list *choices, struct error *error)
{
	struct lookup lookup = { spec->function, .is_glob = probe_spec_is_glob(spec) };
	struct suggestions near = { .wanted = spec->function };
	bool is_kernel = spec->image && probe_image_is_kernel(spec->image);
	bool is_only_kernel = is_kernel || (!spec->image && scope_files->search.is_whole_system);
	const scope_file_vec *files =
		is_kernel ? &(scope_file_vec){ 0 } : scope_files_list(scope_files, spec->image);
	bool found = false;

	*targets = (probe_target_vec){ 0 };
	if (files->count && !operations_prepare(error))
		return false;
	lookup.word = lookup.is_glob ? xstrdup("") : last_word(spec->function);
	search_files(&lookup, scope_files, files);
	if (is_only_kernel || (!spec->image && !lookup.targets.count && !lookup.is_glob))
		search_kernel(&lookup, is_only_kernel ? &near : NULL);

	if (!lookup.targets.count && scope_files->unread.message[0])
		error_format(error, true, "cannot find '%s': %s", spec->function,
			     scope_files->unread.message);
	else if (!lookup.targets.count && is_only_kernel && lookup.met_hidden_kernel)
		error_format(error, true,
			     "cannot find '%s': the kernel hides its addresses; run as root, with "
			     "kernel.kptr_restrict below 2",
			     spec->function);
	else if (spec->image && !is_kernel && !files->count)
		error_format(error, true, "no program or library '%s' is in use; give its path",
			     spec->image);
	else if (!lookup.targets.count)
		refuse_unknown(&lookup, files, &near,
			       spec->image	? spec->image
			       : is_only_kernel ? "the kernel (for a user function, write "
						  "IMAGE:FUNCTION or choose processes with -p)"
						: "the program or its libraries",
			       error);
	else if (lookup.targets.count > 1 && !lookup.is_glob)
		refuse_several(&lookup, spec, choices, error);
	else
		found = check_targets(&lookup, error);
	*targets = lookup.targets;
	free(lookup.word);
	return found;
}

struct probe_target probe_target_of_import(struct scope_files *scope_files, const char *name)
{
	const scope_file_vec *files = scope_files_list(scope_files, NULL);
	struct probe_target target = { .name = demangle(name) };

	/* Only the process knows which library it took, so every candidate is an entry. */
	vec_foreach(listed, files) {
		struct object_file *file = scope_files_open(scope_files, *listed);

		if (!file || !file->is_native || text_starts_with(text_basename(file->path), "ld-"))
			continue;
		vec_foreach(symbol, &file->symbols.symbols)
			if (symbol->kind != SYMBOL_STUB &&
			    !strcmp(symbol_name(&file->symbols, symbol), name))
				add_symbol(&target, file, symbol, name);
	}
	return target;
}

void probe_target_free(struct probe_target *target)
{
	vec_foreach(entry, &target->entries) {
		free(entry->symbol);
		free(entry->operands);
	}
	vec_free(&target->entries);
	free(target->name);
	free(target->module);
}

void probe_targets_free(probe_target_vec *targets)
{
	vec_foreach(target, targets)
		probe_target_free(target);
	vec_free(targets);
}
