#include "symbols/dwarf/split_link.h"

#include "base/descriptors.h"
#include "base/file.h"
#include "symbols/dwarf/abbreviations.h"

#include <dwarf.h>
#include <errno.h>
#include <sys/mman.h>

static Dwarf_Attribute *either(Dwarf_Die *unit, unsigned standard, unsigned gnu,
			       Dwarf_Attribute *value)
{
	return dwarf_attr(unit, standard, value) ?: dwarf_attr(unit, gnu, value);
}

bool skeleton_read(struct skeleton *skeleton, const struct dwarf_file *file, Dwarf_Die *unit)
{
	Dwarf_Attribute value;

	*skeleton = (struct skeleton){ .name = dwarf_formstring(either(
					       unit, DW_AT_dwo_name, DW_AT_GNU_dwo_name, &value)) };
	if (!skeleton->name ||
	    dwarf_cu_info(unit->cu, &skeleton->version, NULL, NULL, NULL, &skeleton->id,
			  &skeleton->address_size, &skeleton->offset_size))
		return false;
	if (skeleton->version < 5)
		dwarf_formudata(dwarf_attr(unit, SKELETON_ID_ATTRIBUTE, &value), &skeleton->id);
	skeleton->folder = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &value));
	dwarf_formaddr(dwarf_attr(unit, DW_AT_low_pc, &value), &skeleton->base_address);
	dwarf_formudata(either(unit, DW_AT_addr_base, DW_AT_GNU_addr_base, &value),
			&skeleton->addresses_base);
	dwarf_formudata(either(unit, DW_AT_rnglists_base, DW_AT_GNU_ranges_base, &value),
			&skeleton->ranges_base);
	skeleton->addresses = dwarf_file_bytes(file, "addr");
	skeleton->ranges = dwarf_file_bytes(file, skeleton->version < 5 ? "ranges" : "rnglists");
	return true;
}

static void put_number(byte_vec *bytes, uint64_t number, size_t size)
{
	vec_append(bytes, &number, MIN(size, sizeof(number)));
}

static void put_uleb(byte_vec *bytes, unsigned number)
{
	for (; number > 0x7f; number >>= 7)
		vec_push(bytes, (uint8_t)(number | 0x80));
	vec_push(bytes, (uint8_t)number);
}

static void put_attribute(struct split_link *link, unsigned name, unsigned form, const void *value,
			  size_t size)
{
	put_uleb(&link->abbreviations, name);
	put_uleb(&link->abbreviations, form);
	vec_append(&link->info, value, size);
}

static void put_constant(struct split_link *link, unsigned name, uint64_t value)
{
	put_attribute(link, name, DW_FORM_data8, &value, sizeof(value));
}

static void put_header(byte_vec *info, const struct skeleton *skeleton)
{
	put_number(info, 0, sizeof(uint32_t)); /* the length, once it is known */
	if (skeleton->version < 5) {
		put_number(info, 4, sizeof(uint16_t));
		put_number(info, 0, sizeof(uint32_t)); /* where its abbreviations are */
		vec_push(info, skeleton->address_size);
		return;
	}
	put_number(info, 5, sizeof(uint16_t));
	vec_push(info, DW_UT_skeleton);
	vec_push(info, skeleton->address_size);
	put_number(info, 0, sizeof(uint32_t));
	put_number(info, skeleton->id, sizeof(skeleton->id));
}

static void write_skeleton(struct split_link *link, const struct skeleton *skeleton,
			   const char *path)
{
	const unsigned code = 1;
	bool is_gnu = skeleton->version < 5;

	put_header(&link->info, skeleton);
	put_uleb(&link->info, code);
	put_uleb(&link->abbreviations, code);
	put_uleb(&link->abbreviations, is_gnu ? DW_TAG_compile_unit : DW_TAG_skeleton_unit);
	vec_push(&link->abbreviations, DW_CHILDREN_no);
	if (is_gnu)
		put_constant(link, DW_AT_GNU_dwo_id, skeleton->id);
	put_constant(link, is_gnu ? DW_AT_GNU_addr_base : DW_AT_addr_base,
		     skeleton->addresses_base);
	put_constant(link, is_gnu ? DW_AT_GNU_ranges_base : DW_AT_rnglists_base,
		     skeleton->ranges_base);
	put_attribute(link, DW_AT_low_pc, DW_FORM_addr, &skeleton->base_address,
		      MIN(skeleton->address_size, sizeof(skeleton->base_address)));
	put_attribute(link, is_gnu ? DW_AT_GNU_dwo_name : DW_AT_dwo_name, DW_FORM_string, path,
		      strlen(path) + 1);
	put_number(&link->abbreviations, 0, 3); /* ends the attributes, and then the table */

	uint32_t length = (uint32_t)(link->info.count - sizeof(length));
	memcpy(link->info.items, &length, sizeof(length));
}

static bool holds_unit(const struct split_parts *parts, uint64_t id, struct error *error)
{
	struct made_elf made = elf_make(parts->sections, PART_COUNT);
	Dwarf *dwarf = dwarf_begin_elf(made.elf, DWARF_C_READ, NULL);
	Dwarf_CU *unit = NULL;
	uint64_t other = 0;
	uint8_t type;
	int status;

	while (!(status = dwarf_get_units(dwarf, unit, &unit, NULL, &type, NULL, NULL)))
		if (type == DW_UT_split_compile &&
		    !dwarf_cu_info(unit, NULL, NULL, NULL, NULL, &other, NULL, NULL) && other == id)
			break;
	if (status < 0)
		dwarf_file_refused(error);
	else if (status)
		error_format(error, false, other ? "is from another build" : "has no split DWARF");
	dwarf_end(dwarf);
	made_elf_free(&made);
	return !status;
}

static bool link_to_copy(struct split_link *link, const struct skeleton *skeleton, int fd,
			 struct error *error)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	write_skeleton(link, skeleton, path);

	const struct made_section sections[] = {
		{ ".debug_info", cursor_over(link->info.items, link->info.count) },
		{ ".debug_abbrev",
		  cursor_over(link->abbreviations.items, link->abbreviations.count) },
		{ ".debug_addr", skeleton->addresses },
		{ skeleton->version < 5 ? ".debug_ranges" : ".debug_rnglists", skeleton->ranges },
	};
	link->elf = elf_make(sections, ARRAY_SIZE(sections));
	link->dwarf = dwarf_begin_elf(link->elf.elf, DWARF_C_READ, NULL);
	if (!dwarf_get_units(link->dwarf, NULL, &(Dwarf_CU *){ NULL }, NULL, NULL, NULL,
			     &link->unit) &&
	    link->unit.addr)
		return true;
	return descriptors_are_spare(1) ? dwarf_file_refused(error)
					: error_set(error, "cannot be read: " OUT_OF_DESCRIPTORS);
}

/* With -flto, GCC's functions refer to their names in the program, by offsets that stay at 0. */
static bool has_origins(Dwarf_Die *unit, struct error *error)
{
	Dwarf_Attribute link;
	Dwarf_Die child, origin;

	for (int done = dwarf_child(unit, &child); !done; done = dwarf_siblingof(&child, &child))
		if (dwarf_formref_die(dwarf_attr(&child, DW_AT_abstract_origin, &link), &origin))
			return dwarf_dieoffset(&origin) ||
			       error_set(
				       error,
				       "has empty references where its names should be; GCC writes "
				       "those if it is given both -flto and -gsplit-dwarf");
	return true;
}

bool split_link_open(struct split_link *link, const struct skeleton *skeleton,
		     const struct split_parts *parts, struct error *error)
{
	*link = (struct split_link){ 0 };
	if (!cursor_left(&parts->sections[PART_INFO].bytes) ||
	    !cursor_left(&parts->sections[PART_ABBREV].bytes))
		return error_set(error, "has no split DWARF");
	if (!holds_unit(parts, skeleton->id, error))
		return false;

	int fd = descriptor_noted(memfd_create("split-dwarf", MFD_CLOEXEC));
	bool is_linked = fd >= 0 && elf_make_file(fd, parts->sections, PART_COUNT)
				 ? link_to_copy(link, skeleton, fd, error)
				 : error_set(error, "cannot be copied into memory: %s",
					     descriptors_strerror(errno));
	file_close(&fd);
	is_linked = is_linked && has_origins(&link->unit, error);
	if (!is_linked)
		split_link_close(link);
	return is_linked;
}

void split_link_close(struct split_link *link)
{
	dwarf_end(link->dwarf);
	made_elf_free(&link->elf);
	vec_free(&link->info);
	vec_free(&link->abbreviations);
	*link = (struct split_link){ 0 };
}
