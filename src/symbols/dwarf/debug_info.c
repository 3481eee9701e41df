#include "symbols/dwarf/debug_info.h"

#include "base/file.h"
#include "base/foreign_file.h"
#include "base/map.h"
#include "symbols/demangle.h"
#include "symbols/elf/debug_file.h"
#include "symbols/elf/elf_file.h"

#include <dwarf.h>
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

/* The depth of a scope that stands for all that is nested too deeply. */
enum {
	TOO_DEEP = MOST_INLINED_NAMES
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
	Elf *elf, *shared_elf;
	Dwarf *dwarf, *shared;
	char *folder; /* of the file; relative paths in it start there */
	text_list ended_sections;
	int own_shared_fd;
	bool is_trusted;	  /* its owner is root, or the user */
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

static void index_units(struct debug_info *info)
{
	Dwarf_Die die;

	for (Dwarf_CU *unit = NULL;
	     !dwarf_get_units(info->dwarf, unit, &unit, NULL, NULL, &die, NULL);)
		add_ranges(&info->units, &die, 0);
	index_scopes(&info->units);
}

static bool holds_text(const char *section)
{
	return strstr(section, "debug_info") || strstr(section, "debug_types") ||
	       strstr(section, "debug_line_str") ||
	       (strstr(section, "debug_str") && !strstr(section, "offsets"));
}

/* libdw 0.188 reads on past a section whose last string has no end, so it gets a copy with one. */
static Dwarf *begin_dwarf(struct debug_info *info, Elf *elf)
{
	Dwarf *dwarf = elf ? dwarf_begin_elf(elf, DWARF_C_READ, NULL) : NULL;

	for (struct elf_section section = { 0 }; dwarf && elf_file_next_section(elf, &section);) {
		Elf_Data *data =
			holds_text(section.name) ? elf_getdata(section.handle, NULL) : NULL;

		if (data && data->d_buf && data->d_size &&
		    ((const char *)data->d_buf)[data->d_size - 1]) {
			data->d_buf =
				memcpy(xcalloc(data->d_size + 1, 1), data->d_buf, data->d_size);
			vec_push(&info->ended_sections, data->d_buf);
		}
	}
	return dwarf;
}

static void examine_file(struct debug_info *info, int fd)
{
	char link[32], path[PATH_MAX] = "";
	uint64_t user = geteuid();
	struct stat status;

	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	if (readlink(link, path, sizeof(path) - 1) < 0)
		path[0] = '\0';
	info->folder = xstrndup(path, (size_t)(text_basename(path) - path));
	if (!user)
		text_to_number(getenv("SUDO_UID") ?: "0", UINT32_MAX, &user);
	info->is_trusted = !fstat(fd, &status) && (!status.st_uid || status.st_uid == user);
}

static int open_named(const struct debug_info *info, const char *folder, const char *name)
{
	if (*name == '/')
		return file_open_regular(AT_FDCWD, "%s", name);
	return file_open_regular(AT_FDCWD, "%s%s/%s", *folder == '/' ? "" : info->folder, folder,
				 name);
}

static void add_shared(struct debug_info *info, int fd)
{
	if (info->shared)
		return;
	elf_end(info->shared_elf);
	info->shared_elf = elf_file_open_for_dwarf(fd);
	info->shared = begin_dwarf(info, info->shared_elf);
	if (info->shared)
		dwarf_setalt(info->dwarf, info->shared);
}

/*
 * Left to itself, libdw would open whatever the file names as its shared DWARF, even a FIFO. So
 * there are no units to look into until that has been found here.
 */
struct debug_info *debug_info_open(int fd, int shared_fd)
{
	struct debug_info *info = NEW(struct debug_info);
	struct elf_section link;
	const char *path;

	info->own_shared_fd = -1;
	info->elf = elf_file_open_for_dwarf(fd);
	info->dwarf = begin_dwarf(info, info->elf);
	if (!info->dwarf) {
		debug_info_close(info);
		return NULL;
	}
	examine_file(info, fd);

	char *shared_id = debug_file_shared_id(info->elf, &path);
	if (shared_id)
		info->own_shared_fd = elf_file_keep_if_build(open_named(info, "", path), shared_id);
	add_shared(info, info->own_shared_fd);
	add_shared(info, shared_fd);
	if (info->shared || !elf_file_find_section(info->elf, ".gnu_debugaltlink", &link))
		index_units(info);
	free(shared_id);
	return info;
}

void debug_info_close(struct debug_info *info)
{
	if (!info)
		return;
	map_foreach(entry, &info->inlined_calls)
		vec_free((scope_vec *)entry->pointer);
	map_free_pointers(&info->inlined_calls);
	vec_free(&info->units);
	dwarf_end(info->dwarf);
	dwarf_end(info->shared);
	elf_end(info->elf);
	elf_end(info->shared_elf);
	text_list_free(&info->ended_sections);
	foreign_close(&info->own_shared_fd);
	free(info->folder);
	free(info);
}

bool debug_info_unit(const struct debug_info *info, uint64_t address, Dwarf_Die *unit)
{
	scope_vec units = find_scopes(&info->units, address);
	bool found = units.count;

	if (found)
		*unit = units.items[0].die;
	vec_free(&units);
	return found;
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

static bool is_elf_or_absent(const struct debug_info *info, const char *folder, const char *name)
{
	int fd = open_named(info, folder, name);
	bool is_absent = fd < 0 && errno == ENOENT;
	Elf *elf = elf_file_open(fd);
	bool is_elf = elf;

	elf_end(elf);
	file_close(&fd);
	return is_absent || is_elf;
}

/*
 * libdw opens a .dwo file by itself, and maps it. Another user could swap it for a FIFO after any
 * check, or shrink it, so theirs are left alone.
 */
static bool may_read_split(const struct debug_info *info, Dwarf_Die *unit)
{
	Dwarf_Attribute value;
	const char *folder = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &value)) ?: "";
	const char *name =
		dwarf_formstring(dwarf_attr(unit, DW_AT_dwo_name, &value)
					 ?: dwarf_attr(unit, DW_AT_GNU_dwo_name, &value));

	return name && info->is_trusted && is_elf_or_absent(info, "", name) &&
	       is_elf_or_absent(info, folder, name);
}

/* With -gsplit-dwarf a unit is a stub, and libdw finds the rest in a .dwo file. */
static Dwarf_Die *whole_unit(const struct debug_info *info, Dwarf_Die *unit, Dwarf_Die *split)
{
	uint8_t type;

	return may_read_split(info, unit) &&
			       !dwarf_cu_info(unit->cu, NULL, &type, NULL, split, NULL, NULL,
					      NULL) &&
			       type == DW_UT_skeleton && split->addr
		       ? split
		       : unit;
}

static scope_vec find_inlined_calls(struct debug_info *info, Dwarf_Die *unit, uint64_t address)
{
	struct map_entry *calls = map_insert(&info->inlined_calls, dwarf_dieoffset(unit));

	if (!calls->pointer) {
		calls->pointer = NEW(scope_vec);
		collect_inlined_calls(calls->pointer, whole_unit(info, unit, &(Dwarf_Die){ 0 }));
		index_scopes(calls->pointer);
	}
	return find_scopes(calls->pointer, address);
}

struct inlined_names debug_info_inlined(struct debug_info *info, uint64_t address)
{
	struct inlined_names inlined = { 0 };
	Dwarf_Die unit;

	if (!debug_info_unit(info, address, &unit))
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
	Dwarf_Line *row =
		debug_info_unit(info, address, &unit) ? dwarf_getsrc_die(&unit, address) : NULL;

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

	if (!file || !debug_info_unit(info, address, &unit))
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
