#include "symbols/dwarf/split_units.h"

#include "base/file.h"
#include "symbols/dwarf/split_link.h"

#include <dwarf.h>

/* Any number of skeletons may name one file, and each gets a copy. */
enum {
	MOST_COPIES = 64,
	COPIED_IN_ANY_CASE = 64 << 20,
};

struct dwarf_package {
	struct dwarf_file file;
	struct stat status;
	struct error problem; /* empty if it has been read */
};

struct split_unit {
	struct split_link link;
	char *problem; /* NULL if it is linked */
};

struct packaged_type {
	struct split_parts parts;
	struct dwarf_file file;
	Dwarf_Die die; /* zero if it was not found */
};

struct unit_search {
	struct split_units *units;
	struct skeleton skeleton;
	struct split_link *link;
};

/* Counts the parts as copied, if there is room. */
static bool may_copy(struct split_units *units, const struct split_parts *parts,
		     const struct stat *source)
{
	uint64_t *copied = &map_insert(&units->copied, file_inode_key(source))->value;

	if (*copied >= COPIED_IN_ANY_CASE + MOST_COPIES * (uint64_t)source->st_blocks * S_BLKSIZE)
		return false;
	*copied += split_parts_size(parts);
	return true;
}

/* Frees the parts. */
static bool link_parts(const struct unit_search *search, struct split_parts *parts,
		       const struct stat *source, struct error *why_not)
{
	bool is_linked =
		may_copy(search->units, parts, source)
			? split_link_open(search->link, &search->skeleton, parts, why_not)
			: error_set(why_not, "is shared by too many units to read them all");

	split_parts_free(parts);
	return is_linked;
}

static bool take_file(void *owner, int fd, struct error *why_not)
{
	struct split_parts parts;
	struct dwarf_file file;
	struct stat status = { 0 };
	bool is_read = dwarf_file_read(&file, fd, DWARF_FOR_ALL, why_not);

	fstat(fd, &status);
	if (is_read)
		split_parts_of_file(&parts, &file);
	dwarf_file_close(&file);
	return is_read && link_parts(owner, &parts, &status, why_not);
}

static bool take_from_package(const struct unit_search *search, struct dwarf_package *package,
			      struct error *why_not)
{
	struct split_parts parts;

	if (package->problem.message[0])
		return error_set(why_not, "%s", package->problem.message);
	/* GNU's dwp takes DWARF 5 without complaint, and drops its units. */
	if (search->skeleton.version >= 5 && split_parts_package_version(&package->file) == 2)
		return error_set(why_not, "is a package for DWARF 4, but the program has DWARF 5; "
					  "make it with llvm-dwp");
	if (!split_parts_of_package(&parts, &package->file, "cu_index", search->skeleton.id,
				    search->skeleton.offset_size))
		return error_set(why_not, "does not hold this build's %s",
				 text_basename(search->skeleton.name));
	search->units->last_package = package;
	return link_parts(search, &parts, &package->status, why_not);
}

static void read_package(struct dwarf_package *package, int fd)
{
	if (dwarf_file_read(&package->file, fd, DWARF_FOR_ALL, &package->problem) &&
	    !dwarf_file_bytes(&package->file, "cu_index").at)
		error_format(&package->problem, false, "has no index of its units");
	if (package->problem.message[0])
		dwarf_file_close(&package->file);
	else
		elf_cntl(package->file.elf, ELF_C_FDDONE);
}

static bool take_package(void *owner, int fd, struct error *why_not)
{
	const struct unit_search *search = owner;
	struct stat status = { 0 };

	fstat(fd, &status);

	struct map_entry *known = map_insert(&search->units->packages, file_inode_key(&status));
	if (!known->pointer) {
		struct dwarf_package *package = known->pointer = NEW(struct dwarf_package);

		package->status = status;
		read_package(package, fd);
	}
	return take_from_package(search, known->pointer, why_not);
}

/* Frees the name. */
static void add_beside_both(text_list *paths, const struct split_units *units, char *name)
{
	debug_places_add(paths, units->search->path, name);
	debug_places_add(paths, units->path, name);
	free(name);
}

static text_list package_paths(const struct split_units *units)
{
	const char *program = units->search->path, *own = text_basename(units->path);
	size_t stem = strlen(own) - (text_ends_with(own, ".debug") ? strlen(".debug") : 0);
	text_list paths = { 0 };

	add_beside_both(&paths, units, xasprintf("%s.dwp", text_basename(program)));
	add_beside_both(&paths, units, xasprintf("%s.dwp", own));
	add_beside_both(&paths, units, xasprintf("%.*s.dwp", (int)stem, own));
	if (*program == '/')
		vec_push(&paths, xasprintf(DEBUG_DIRECTORY "%s.dwp", program));
	return paths;
}

static char *path_as_built(const struct skeleton *skeleton)
{
	return *skeleton->name == '/' || !skeleton->folder
		       ? xstrdup(skeleton->name)
		       : xasprintf("%s/%s", skeleton->folder, skeleton->name);
}

static text_list file_paths(const struct split_units *units, const struct skeleton *skeleton)
{
	text_list paths = { 0 };

	add_beside_both(&paths, units, path_as_built(skeleton));
	add_beside_both(&paths, units, xstrdup(skeleton->name));
	add_beside_both(&paths, units, xstrdup(text_basename(skeleton->name)));
	return paths;
}

static bool find_unit(struct unit_search *search, struct error *miss)
{
	const struct split_units *units = search->units;

	if (units->last_package &&
	    take_from_package(search, units->last_package, &(struct error){ 0 }))
		return true;

	text_list paths = package_paths(units);
	if (debug_places_try(&paths, units->search, (struct debug_taker){ take_package, search },
			     miss))
		return true;
	paths = file_paths(units, &search->skeleton);
	return debug_places_try(&paths, units->search, (struct debug_taker){ take_file, search },
				miss);
}

/* An object file lets go of its root once no process uses it. */
static bool has_lost_root(const struct debug_search *search)
{
	struct stat status;

	return search->root >= 0 && !fstat(search->root, &status) && !S_ISDIR(status.st_mode);
}

static char *describe_miss(const struct unit_search *search, const struct error *miss)
{
	const struct debug_search *where = search->units->search;

	if (miss->message[0])
		return xasprintf("the split DWARF file %s", miss->message);

	char *path = path_as_built(&search->skeleton);
	char *text = xasprintf(
		"the split DWARF file %s was not found, nor was %s.dwp%s; put one of "
		"them %sin a folder given to --symfs",
		path, text_basename(where->path),
		has_lost_root(where) ? ", and the program's container can no longer be searched"
				     : "",
		has_lost_root(where) ? "" : "beside the program, or ");
	free(path);
	return text;
}

const char *split_units_complete(struct split_units *units, Dwarf_Die *unit)
{
	struct split_unit *split = map_pointer(&units->units, dwarf_dieoffset(unit));

	if (!split) {
		struct unit_search search = { .units = units };
		struct error miss = { 0 };

		if (!skeleton_read(&search.skeleton, units->file, unit))
			return NULL;
		split = NEW(struct split_unit);
		map_insert(&units->units, dwarf_dieoffset(unit))->pointer = split;
		search.link = &split->link;
		if (!find_unit(&search, &miss))
			split->problem = describe_miss(&search, &miss);
	}
	if (!split->problem)
		*unit = split->link.unit;
	return split->problem;
}

static void open_type(struct packaged_type *type, Dwarf_Half version)
{
	uint64_t signature;
	Dwarf_Off next, offset;

	if (!dwarf_file_begin_with(&type->file, type->parts.sections, PART_COUNT))
		return;
	if (version >= 5)
		dwarf_get_units(type->file.dwarf, NULL, &(Dwarf_CU *){ NULL }, NULL, NULL, NULL,
				&type->die);
	else if (!dwarf_next_unit(type->file.dwarf, 0, &next, NULL, NULL, NULL, NULL, NULL,
				  &signature, &offset) &&
		 !dwarf_offdie_types(type->file.dwarf, offset, &type->die))
		type->die = (Dwarf_Die){ 0 };
}

bool split_units_find_type(struct split_units *units, const Dwarf_Attribute *link, Dwarf_Die *type)
{
	const struct dwarf_package *package = units->last_package;
	Dwarf_Half version;
	uint8_t offset_size;
	uint64_t signature;

	if (!package || link->form != DW_FORM_ref_sig8 ||
	    dwarf_cu_info(link->cu, &version, NULL, NULL, NULL, NULL, NULL, &offset_size))
		return false;
	/* libdw has no function that gives the value of this form. */
	memcpy(&signature, link->valp, sizeof(signature));

	struct map_entry *known = map_insert(&units->types, signature);
	struct packaged_type *found = known->pointer;
	if (!found) {
		found = known->pointer = NEW(struct packaged_type);
		if (split_parts_of_package(&found->parts, &package->file, "tu_index", signature,
					   offset_size) &&
		    may_copy(units, &found->parts, &package->status))
			open_type(found, version);
		else
			split_parts_free(&found->parts);
	}
	*type = found->die;
	return type->addr;
}

void split_units_free(struct split_units *units)
{
	map_foreach(entry, &units->types) {
		struct packaged_type *type = entry->pointer;

		dwarf_file_close(&type->file);
		split_parts_free(&type->parts);
	}
	map_foreach(entry, &units->units) {
		struct split_unit *split = entry->pointer;

		split_link_close(&split->link);
		free(split->problem);
	}
	map_foreach(entry, &units->packages)
		dwarf_file_close(&((struct dwarf_package *)entry->pointer)->file);
	map_free_pointers(&units->types);
	map_free_pointers(&units->units);
	map_free_pointers(&units->packages);
	map_free(&units->copied);
}
