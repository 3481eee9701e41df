#include "symbols/dwarf/debug_info.h"

#include "base/foreign_file.h"
#include "base/map.h"
#include "symbols/demangle.h"
#include "symbols/dwarf/abbreviations.h"
#include "symbols/dwarf/split_units.h"
#include "symbols/elf/debug_file.h"

#include <dwarf.h>

/* The depth of a scope that stands for all that is nested too deeply. */
enum {
	TOO_DEEP = MOST_INLINED_NAMES
};

enum {
	MOST_TYPE_ALIASES = 64
};

/* An address range of a compilation unit or of an inlined call. */
struct scope {
	uint64_t low, high;
	uint64_t reach; /* the highest `high` of this scope and those before it */
	unsigned depth;
	Dwarf_Die die;
};

typedef VEC(struct scope) scope_vec;

struct debug_info {
	struct dwarf_file file, shared;
	char *path; /* of the first */
	struct debug_search search;
	struct split_units split;
	struct error problem;	  /* why some or all units are missing; or empty */
	scope_vec units;	  /* our own index, since .debug_aranges is often missing */
	struct map inlined_calls; /* scope_vec by unit, filled on first use */
};

static void add_ranges(scope_vec *scopes, Dwarf_Die *die, unsigned depth)
{
	Dwarf_Addr base, low, high;

	/* The linker leaves discarded code at address 0. */
	for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &low, &high)) > 0;)
		if (low && low < high)
			vec_push(scopes, { low, high, .depth = depth, .die = *die });
}

static int compare_starts(const void *left, const void *right)
{
	const struct scope *a = left, *b = right;

	return COMPARE(a->low, b->low);
}

static int compare_depths(const void *left, const void *right)
{
	const struct scope *a = left, *b = right;

	return COMPARE(a->depth, b->depth);
}

static void index_scopes(scope_vec *scopes)
{
	uint64_t reach = 0;

	vec_sort(scopes, compare_starts);
	vec_foreach(scope, scopes)
		scope->reach = reach = MAX(reach, scope->high);
}

/* The scopes that hold `address`, outermost first. */
static scope_vec find_scopes(const scope_vec *scopes, uint64_t address)
{
	scope_vec found = { 0 };

	for (size_t i = vec_count_up_to(scopes, low, address);
	     i-- && scopes->items[i].reach > address;)
		if (scopes->items[i].high > address)
			vec_push(&found, scopes->items[i]);
	vec_sort(&found, compare_depths);
	return found;
}

static bool index_units(struct debug_info *info, struct error *error)
{
	Dwarf_CU *unit = NULL;
	Dwarf_Die die;
	int status;

	while (!(status = dwarf_get_units(info->file.dwarf, unit, &unit, NULL, NULL, &die, NULL)))
		add_ranges(&info->units, &die, 0);
	index_scopes(&info->units);
	return status > 0 || dwarf_file_refused(error);
}

/* Left to itself, libdw would open whatever the file names as its shared DWARF, even a FIFO. */
static bool add_shared(struct debug_info *info, int fd, int shared_fd)
{
	int own = shared_fd < 0 ? debug_file_find_shared(info->file.elf, fd, &info->search,
							 &info->problem)
				: -1;
	struct error cause;

	if (shared_fd < 0 && own < 0)
		return false;

	bool is_read =
		dwarf_file_read(&info->shared, MAX(shared_fd, own), info->file.use, &cause) &&
		dwarf_file_begin_shared(&info->shared, &cause);
	foreign_close(&own);
	if (!is_read)
		return error_set(&info->problem, "the shared DWARF file of %s %s",
				 info->search.path, cause.message);
	dwarf_setalt(info->file.dwarf, info->shared.dwarf);
	return true;
}

static bool read_units(struct debug_info *info, int fd, int shared_fd, enum dwarf_use use,
		       struct error *error)
{
	return dwarf_file_read(&info->file, fd, use, error) &&
	       abbreviations_adapt(&info->file, error) && dwarf_file_begin(&info->file, error) &&
	       (!debug_file_needs_shared(info->file.elf) || add_shared(info, fd, shared_fd)) &&
	       index_units(info, error);
}

struct debug_info *debug_info_open(int fd, int shared_fd, enum dwarf_use use,
				   const struct debug_search *search)
{
	struct debug_info *info = NEW(struct debug_info);
	struct error cause = { 0 };

	info->path = debug_places_path_of(fd);
	info->search = *search;
	info->split = (struct split_units){ &info->file, info->path, .search = &info->search };
	if (read_units(info, fd, shared_fd, use, &cause))
		return info;
	if (!elf_file_has_dwarf(info->file.elf)) {
		debug_info_close(info);
		return NULL;
	}
	if (cause.message[0])
		error_format(&info->problem, false, "%s %s",
			     text_starts_with(info->path, "/memfd:") ? search->path : info->path,
			     cause.message);
	return info;
}

bool debug_info_serves(const struct debug_info *info, enum dwarf_use use)
{
	return info->file.use == DWARF_FOR_ALL || info->file.use == use;
}

void debug_info_close(struct debug_info *info)
{
	if (!info)
		return;
	map_foreach(entry, &info->inlined_calls)
		vec_free((scope_vec *)entry->pointer);
	map_free_pointers(&info->inlined_calls);
	vec_free(&info->units);
	split_units_free(&info->split);
	dwarf_file_close(&info->file);
	dwarf_file_close(&info->shared);
	free(info->path);
	free(info);
}

/* As it is in the file itself, which keeps the lines of a split unit. */
static bool find_unit(const struct debug_info *info, uint64_t address, Dwarf_Die *unit)
{
	scope_vec units = find_scopes(&info->units, address);
	bool found = units.count;

	if (found)
		*unit = units.items[0].die;
	vec_free(&units);
	return found;
}

bool debug_info_unit(struct debug_info *info, uint64_t address, Dwarf_Die *unit)
{
	return find_unit(info, address, unit) && !split_units_complete(&info->split, unit);
}

const char *debug_info_line_problem(const struct debug_info *info, uint64_t address)
{
	return info->problem.message[0] && !find_unit(info, address, &(Dwarf_Die){ 0 })
		       ? info->problem.message
		       : NULL;
}

const char *debug_info_problem(struct debug_info *info, uint64_t address)
{
	Dwarf_Die unit;

	return find_unit(info, address, &unit) ? split_units_complete(&info->split, &unit)
					       : debug_info_line_problem(info, address);
}

static bool is_alias(Dwarf_Die *type)
{
	int tag = dwarf_tag(type);

	return tag == DW_TAG_typedef || tag == DW_TAG_const_type || tag == DW_TAG_volatile_type ||
	       tag == DW_TAG_restrict_type || tag == DW_TAG_atomic_type ||
	       tag == DW_TAG_immutable_type || tag == DW_TAG_packed_type ||
	       tag == DW_TAG_shared_type;
}

/* As dwarf_peel_type(), which reaches neither into a package nor past the stub of a type unit. */
bool debug_info_type_of(struct debug_info *info, Dwarf_Die *die, Dwarf_Die *type)
{
	Dwarf_Attribute value;
	Dwarf_Attribute *link = dwarf_attr_integrate(die, DW_AT_type, &value);

	for (int hops = 0; link && hops < MOST_TYPE_ALIASES; hops++) {
		if (!dwarf_formref_die(link, type) &&
		    !split_units_find_type(&info->split, link, type))
			return false;
		link = dwarf_attr(type, DW_AT_signature, &value);
		if (!link && is_alias(type))
			link = dwarf_attr_integrate(type, DW_AT_type, &value);
		else if (!link)
			return true;
	}
	return false;
}

static void collect_inlined_calls(scope_vec *calls, Dwarf_Die *unit)
{
	Dwarf_Die path[TOO_DEEP + 1];

	if (dwarf_child(unit, &path[0]))
		return;
	for (unsigned depth = 0;;) {
		if (depth == TOO_DEEP || dwarf_tag(&path[depth]) == DW_TAG_inlined_subroutine)
			add_ranges(calls, &path[depth], depth);
		if (depth < TOO_DEEP && !dwarf_child(&path[depth], &path[depth + 1])) {
			depth++;
			continue;
		}
		while (dwarf_siblingof(&path[depth], &path[depth]))
			if (!depth--)
				return;
	}
}

static const char *name_of(Dwarf_Die *die)
{
	static const unsigned attributes[] = { DW_AT_linkage_name, DW_AT_MIPS_linkage_name,
					       DW_AT_name };
	Dwarf_Attribute value;

	for (size_t i = 0; i < ARRAY_SIZE(attributes); i++) {
		const char *name =
			dwarf_formstring(dwarf_attr_integrate(die, attributes[i], &value));

		/* In C a linkage name is only an internal alias, such as glibc's __GI_ ones. */
		if (name && (attributes[i] == DW_AT_name || text_starts_with(name, "_Z") ||
			     text_starts_with(name, "_R")))
			return name;
	}
	return NULL;
}

static scope_vec find_inlined_calls(struct debug_info *info, Dwarf_Die *unit, uint64_t address)
{
	struct map_entry *calls = map_insert(&info->inlined_calls, dwarf_dieoffset(unit));

	if (!calls->pointer) {
		Dwarf_Die whole = *unit;

		/* Failing that, the skeleton may list them: clang's -fsplit-dwarf-inlining. */
		split_units_complete(&info->split, &whole);
		calls->pointer = NEW(scope_vec);
		collect_inlined_calls(calls->pointer, &whole);
		index_scopes(calls->pointer);
	}
	return find_scopes(calls->pointer, address);
}

struct inlined_names debug_info_inlined(struct debug_info *info, uint64_t address)
{
	struct inlined_names inlined = { 0 };
	Dwarf_Die unit;

	if (!find_unit(info, address, &unit))
		return inlined;

	scope_vec found = find_inlined_calls(info, &unit, address);
	for (size_t i = 0; i < found.count; i++) {
		const char *name = name_of(&found.items[i].die);

		inlined.is_cut = found.items[i].depth == TOO_DEEP;
		/* Identical functions that the linker merged each claim the address. */
		if (name && !inlined.is_cut &&
		    (!i || found.items[i].depth != found.items[i - 1].depth))
			vec_push(&inlined.names, demangle(name));
	}
	vec_free(&found);
	return inlined;
}

const char *debug_info_line(struct debug_info *info, uint64_t address, int *line)
{
	Dwarf_Die unit;
	Dwarf_Line *row = find_unit(info, address, &unit) ? dwarf_getsrc_die(&unit, address) : NULL;

	return row && !dwarf_lineno(row, line) ? dwarf_linesrc(row, NULL, NULL) : NULL;
}

static char *full_path(Dwarf_Die *unit, const char *file)
{
	Dwarf_Attribute value;
	const char *folder = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &value));

	return *file == '/' || !folder || text_starts_with(file, folder)
		       ? xstrdup(file)
		       : xasprintf("%s/%s", folder, file);
}

static struct source_place call_place(Dwarf_Die *unit, Dwarf_Die *call)
{
	Dwarf_Word file = 0, line = 0;
	Dwarf_Attribute value;
	Dwarf_Files *files;
	const char *name = NULL;

	if (!dwarf_formudata(dwarf_attr(call, DW_AT_call_file, &value), &file) &&
	    !dwarf_getsrcfiles(unit, &files, NULL))
		name = dwarf_filesrc(files, file, NULL, NULL);
	dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &value), &line);
	return (struct source_place){ NULL, name ? full_path(unit, name) : xstrdup(""), (int)line };
}

source_place_vec debug_info_places(struct debug_info *info, uint64_t address)
{
	source_place_vec places = { 0 };
	char *function = NULL;
	Dwarf_Die unit;
	int line;
	const char *file = debug_info_line(info, address, &line);

	if (!file || !find_unit(info, address, &unit))
		return places;

	scope_vec calls = find_inlined_calls(info, &unit, address);
	for (size_t i = 0; i < calls.count; i++) {
		if (i && calls.items[i].depth == calls.items[i - 1].depth)
			continue;
		vec_push(&places, call_place(&unit, &calls.items[i].die));
		vec_last(&places)->function = function;
		function = demangle(calls.items[i].depth == TOO_DEEP ? "[truncated]" : name_of(&calls.items[i].die) ?: "");
	}
	vec_push(&places, { function, full_path(&unit, file), line });
	vec_free(&calls);
	return places;
}

void source_places_free(source_place_vec *places)
{
	vec_foreach(place, places) {
		free(place->function);
		free(place->file);
	}
	vec_free(places);
}
