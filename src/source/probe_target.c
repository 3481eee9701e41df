#include "source/probe_target.h"

#include "base/suggest.h"
#include "source/procfs.h"
#include "symbols/arch.h"
#include "symbols/demangle.h"
#include "symbols/elf_symbols.h"

#include <inttypes.h>

struct match {
	const struct code_file *file;
	struct binary *binary;
	char *name;
	uint64_t address;
	bool is_exact, is_resolver;
};

struct lookup {
	const char *wanted;
	struct suggestions near;
	VEC(struct match) matches;
	VEC(struct binary *) binaries;
	bool some_are_stripped;
};

const char *probe_spec_split(const char *spec, char **image)
{
	const char *colon = spec + strcspn(spec, ":(<");
	bool has_image = colon[0] == ':' && (colon[1] != ':' || colon == spec);

	*image = has_image && colon != spec ? xstrndup(spec, (size_t)(colon - spec)) : NULL;
	return *image ? colon + 1 : spec;
}

/* `method` and `Class::method` both name `ns::Class::method(int) const`. */
static bool names_loosely(const char *wanted, const char *name)
{
	size_t length = strlen(wanted);

	if (strstr(name, "[clone .cold") || strstr(name, "[clone .part"))
		return false;
	for (const char *at = name; (at = strstr(at, wanted)); at++) {
		bool starts = at == name || (at - name > 2 && at[-1] == ':' && at[-2] == ':' &&
					     !memchr(name, '<', (size_t)(at - name)));

		if (starts && (!at[length] || (at[length] == '(' && !strstr(at + length, ")::"))))
			return true;
	}
	return false;
}

/* An unnamed function is shown, and may be asked for, as IMAGE+0xADDRESS. */
static void match_address(struct lookup *lookup, struct match match)
{
	const char *plus = strstr(lookup->wanted, "+0x");
	char *end;

	match.address = plus ? strtoull(plus + 1, &end, 16) : 0;

	const struct unwind_range *range =
		unwind_table_find_range(&match.binary->unwind, match.address);
	if (plus && !*end && range && range->start == match.address &&
	    !strncmp(lookup->wanted, text_basename(match.file->path),
		     (size_t)(plus - lookup->wanted))) {
		match.name =
			xasprintf("%s+0x%" PRIx64, text_basename(match.file->path), match.address);
		vec_push(&lookup->matches, match);
	}
}

static void search_file(struct lookup *lookup, const struct code_file *file, const char *symfs)
{
	struct match match = {
		file, .binary = binary_open(file->fd,
					    &(struct debug_search){ file->path, file->root, symfs })
	};
	struct symbol_table table = { 0 };

	if (!match.binary)
		return;
	vec_push(&lookup->binaries, match.binary);
	lookup->some_are_stripped |=
		!elf_symbols_load(&table, match.binary, match.binary->debug_fd) && file->is_program;
	match_address(lookup, match);
	vec_foreach(symbol, &table.symbols) {
		if (symbol->kind == SYMBOL_STUB)
			continue;
		match.name = demangle(symbol_name(&table, symbol));
		match.address = symbol->start;
		match.is_resolver = symbol->kind == SYMBOL_RESOLVER;
		match.is_exact = !strcmp(match.name, lookup->wanted) ||
				 !strcmp(symbol_name(&table, symbol), lookup->wanted);
		if (match.is_exact || names_loosely(lookup->wanted, match.name)) {
			vec_push(&lookup->matches, match);
		} else {
			suggest_consider(&lookup->near, match.name);
			free(match.name);
		}
	}
	symbol_table_free(&table);
}

static bool is_dynamic_linker(const struct match *match)
{
	return text_starts_with(text_basename(match->file->path), "ld-");
}

/* Exact names beat loose ones; the dynamic linker's private copies of libc's functions come last.
 */
static int preference(const struct match *match)
{
	return 2 * match->is_exact + !is_dynamic_linker(match);
}

static void keep_preferred(struct lookup *lookup)
{
	size_t kept = 0;
	int best = 0;

	vec_foreach(match, &lookup->matches)
		best = MAX(best, preference(match));
	vec_foreach(match, &lookup->matches) {
		const struct match *last = kept ? &lookup->matches.items[kept - 1] : NULL;

		if (preference(match) == best &&
		    !(last && last->binary == match->binary && last->address == match->address))
			lookup->matches.items[kept++] = *match;
		else
			free(match->name);
	}
	lookup->matches.count = kept;
}

static bool check_unambiguous(const struct lookup *lookup, struct error *error)
{
	text_list choices = { 0 };
	bool one_image = true;

	vec_foreach(match, &lookup->matches)
		one_image &= !strcmp(text_basename(match->file->path),
				     text_basename(lookup->matches.items[0].file->path));
	vec_foreach(match, &lookup->matches) {
		char *choice =
			xasprintf("'%s%s%s'", one_image ? "" : text_basename(match->file->path),
				  one_image ? "" : ":", match->name);

		if (!text_list_has(&choices, choice))
			text_list_add(&choices, choice);
		free(choice);
	}

	char *listed = text_list_join(&choices, ", ");
	bool is_one = choices.count == 1 ||
		      error_reject(error, "'%s' names %zu functions; choose one of %s",
				   lookup->wanted, choices.count, listed);
	free(listed);
	text_list_free(&choices);
	return is_one;
}

static bool add_site(struct probe_target *target, const struct match *match, struct error *error)
{
	struct probe_site site = { match->binary, .owns_binary = false };
	uint8_t first_byte;

	if (match->is_resolver)
		return error_reject(error,
				    "%s is an ifunc, which only picks another function when the "
				    "program starts; probe the one that the symbols pane shows",
				    match->name);
	if (strstr(match->name, ".cold"))
		return error_reject(
			error,
			"%s is a part of a function and is never called; probe the function itself",
			match->name);
	if (!match->binary->is_native)
		return error_reject(
			error,
			"%s is not 64-bit code for this machine, so its stacks cannot be walked",
			match->file->path);
	if (!binary_offset_of(match->binary, match->address, &site.offset) ||
	    !binary_read(match->binary, match->address, &first_byte, 1))
		return error_reject(error, "%s has no code in %s", match->name, match->file->path);
	if (!arch_is_safe_to_probe(first_byte))
		return error_reject(error,
				    "%s starts with a vector instruction, which the kernel may run "
				    "wrongly under a probe",
				    match->name);
	vec_push(&target->sites, site);
	return true;
}

static bool choose(struct probe_target *target, struct lookup *lookup, const char *image,
		   struct error *error)
{
	keep_preferred(lookup);
	if (!lookup->matches.count) {
		const char *near = suggest_phrase(&lookup->near);

		return error_reject(
			error, "no function '%s' in %s%s", lookup->wanted,
			image ? image : "the program or its libraries",
			*near || !lookup->some_are_stripped
				? near
				: "; the program is stripped, so install its debug symbols");
	}
	if (!check_unambiguous(lookup, error))
		return false;
	vec_foreach(match, &lookup->matches)
		if (!add_site(target, match, error))
			return false;
	target->name = xstrdup(lookup->matches.items[0].name);
	target->path = xstrdup(lookup->matches.items[0].file->path);
	target->address = lookup->matches.items[0].address;
	return true;
}

/* Each binary goes to the first site in it, or is closed. */
static void hand_over_binaries(struct probe_target *target, const struct lookup *lookup)
{
	vec_foreach(binary, &lookup->binaries) {
		size_t site = 0;

		while (site < target->sites.count && target->sites.items[site].binary != *binary)
			site++;
		if (site < target->sites.count)
			target->sites.items[site].owns_binary = true;
		else
			binary_close(*binary);
	}
}

static bool search_files(struct probe_target *target, const code_file_vec *files,
			 const char *function, const char *image, const char *symfs,
			 struct error *error)
{
	struct lookup lookup = { function, .near.wanted = function };

	/* As in linking, a program's own function hides a library's. */
	for (int programs = 1; programs >= 0 && !lookup.matches.count; programs--)
		vec_foreach(file, files)
			if (file->is_program == programs)
				search_file(&lookup, file, symfs);

	bool found = choose(target, &lookup, image, error);
	hand_over_binaries(target, &lookup);
	vec_foreach(match, &lookup.matches)
		free(match->name);
	vec_free(&lookup.matches);
	vec_free(&lookup.binaries);
	return found;
}

bool probe_target_find(struct probe_target *target, const char *spec,
		       const struct probe_search *search, struct error *error)
{
	char *image;
	const char *function = probe_spec_split(spec, &image);
	u32_vec everyone = search->is_whole_system && image ? procfs_processes() : (u32_vec){ 0 };
	code_file_vec files = code_files_find(search->is_whole_system ? &everyone : search->pids,
					      search->program, image);
	bool found = false;

	if (!*function)
		error_format(error, true,
			     "the probe '%s' names no function; write [IMAGE:]FUNCTION", spec);
	else if (search->is_whole_system && !image)
		error_format(error, true,
			     "say which file '%s' is in, as IMAGE:%s, or choose processes with -p",
			     function, function);
	else if (!files.count && image)
		error_format(error, true, "no program or library '%s' is in use; give its path",
			     image);
	else
		found = search_files(target, &files, function, image, search->symfs, error);
	code_files_free(&files);
	vec_free(&everyone);
	free(image);
	return found;
}

void probe_target_free(struct probe_target *target)
{
	vec_foreach(site, &target->sites)
		if (site->owns_binary)
			binary_close(site->binary);
	vec_free(&target->sites);
	free(target->name);
	free(target->path);
	*target = (struct probe_target){ 0 };
}
