#include "resolve/runtime/python/python_build.h"

#include "resolve/runtime/python/python_layout.h"
#include "symbols/arch/arch.h"
#include "symbols/elf/elf_file.h"

enum {
	LONGEST_LOOP = 1 << 20,
	/* Fewer may be other bytes that only look like jumps. */
	FEWEST_JUMPS_TO_COLD_CODE = 16,
};

enum wanted_symbol {
	LOOP,
	RUNTIME,
	CODE_TYPE,
	VERSION, /* from 3.11 */
	NEW_IN_3_10,
	NEW_IN_3_9,
	WANTED_COUNT
};

static const char *const wanted_names[WANTED_COUNT] = {
	[LOOP] = PYTHON_LOOP_NAME, [RUNTIME] = "_PyRuntime",	  [CODE_TYPE] = "PyCode_Type",
	[VERSION] = "Py_Version",  [NEW_IN_3_10] = "PyIter_Send", [NEW_IN_3_9] = "PyCMethod_New",
};

static void find_symbols(Elf *elf, uint32_t table_type, struct code_span found[WANTED_COUNT])
{
	for (struct elf_section section = { 0 }; elf_file_next_section(elf, &section);) {
		Elf_Data *data = section.header.sh_type == table_type
					 ? elf_getdata(section.handle, NULL)
					 : NULL;
		GElf_Sym symbol;

		for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
			const char *name = elf_strptr(elf, section.header.sh_link, symbol.st_name);

			for (size_t j = 0; name && symbol.st_shndx != SHN_UNDEF && j < WANTED_COUNT;
			     j++)
				if (!strcmp(name, wanted_names[j]))
					found[j] = (struct code_span){ symbol.st_value,
								       symbol.st_size };
		}
	}
}

/* Finds the segment whose part in the file holds an address. */
static bool find_segment(Elf *elf, uint64_t address, GElf_Phdr *segment)
{
	for (int index = 0; elf_file_next_segment(elf, PT_LOAD, &index, segment);)
		if (address - segment->p_vaddr < segment->p_filesz)
			return true;
	return false;
}

static struct cursor bytes_at(Elf *elf, uint64_t address, uint64_t size)
{
	GElf_Phdr segment;

	return find_segment(elf, address, &segment)
		       ? elf_file_bytes(elf, address - segment.p_vaddr + segment.p_offset, size)
		       : cursor_over(NULL, 0);
}

/* The ends of the code and of the data are as load_elf_binary() in the kernel has them. */
static void measure_image(struct python_build *build, Elf *elf, bool is_program)
{
	uint64_t start = UINT64_MAX, end = 0, code_end = 0, data_end = 0;
	GElf_Phdr segment;

	build->code_start = UINT64_MAX;
	for (int index = 0; elf_file_next_segment(elf, PT_LOAD, &index, &segment);) {
		start = MIN(start, segment.p_vaddr);
		end = MAX(end, segment.p_vaddr + segment.p_memsz);
		data_end = MAX(data_end, segment.p_vaddr + segment.p_filesz);
		if (segment.p_flags & PF_X) {
			build->code_start = MIN(build->code_start, segment.p_vaddr);
			code_end = MAX(code_end, segment.p_vaddr + segment.p_filesz);
		}
	}
	build->image = (struct code_span){ start, end - MIN(start, end) };
	build->file_key =
		is_program ? python_key_of_file(build->code_start, code_end, data_end) : 0;
}

static int lowest_first(const void *left, const void *right)
{
	return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* In a stripped file that part has no name. But most conditional jumps out of a function go there.
 */
static uint64_t find_cold_part(Elf *elf, struct code_span loop, const GElf_Phdr *segment)
{
	struct cursor code = bytes_at(elf, loop.start, MIN(loop.size, LONGEST_LOOP));
	u64_vec targets = { 0 };

	for (size_t at = 0; at + FAR_CONDITIONAL_JUMP_SIZE <= cursor_left(&code); at++) {
		uint64_t target = arch_far_conditional_target(code.at + at, loop.start + at);

		if (target && !span_holds(loop, target) &&
		    target - segment->p_vaddr < segment->p_filesz)
			vec_push(&targets, target);
	}
	vec_sort(&targets, lowest_first);

	uint64_t middle =
		targets.count >= FEWEST_JUMPS_TO_COLD_CODE ? targets.items[targets.count / 2] : 0;
	vec_free(&targets);
	return middle;
}

static void find_version(struct python_build *build, Elf *elf,
			 const struct code_span found[WANTED_COUNT])
{
	struct cursor version = bytes_at(elf, found[VERSION].start, sizeof(uint32_t));

	build->major = 3;
	build->minor = found[NEW_IN_3_10].start ? 10 : found[NEW_IN_3_9].start ? 9 : 0;
	if (found[VERSION].start) {
		cursor_u16(&version); /* the release */
		build->minor = cursor_u8(&version);
		build->major = cursor_u8(&version);
	}
}

static void examine(struct python_build *build, Elf *elf, bool is_fixed)
{
	struct code_span found[WANTED_COUNT] = { 0 };
	GElf_Phdr code;

	find_symbols(elf, SHT_DYNSYM, found);
	/* A program that embeds Python need not export it. */
	if (!found[LOOP].start || !found[RUNTIME].start)
		find_symbols(elf, SHT_SYMTAB, found);
	if (!found[LOOP].start || !find_segment(elf, found[LOOP].start, &code))
		return;
	find_version(build, elf, found);
	build->runtime = found[RUNTIME].start;
	build->code_type = found[CODE_TYPE].start;
	measure_image(
		build, elf,
		is_fixed || elf_file_next_segment(elf, PT_INTERP, &(int){ 0 }, &(GElf_Phdr){ 0 }));
	build->loop = found[LOOP];
	build->loop_offset = build->loop.start - code.p_vaddr + code.p_offset;
	build->in_cold_loop = find_cold_part(elf, build->loop, &code);
	build->has_layout =
		build->major == 3 && build->runtime && build->code_type &&
		python_layout_find(build->minor,
				   bytes_at(elf, build->runtime, PYTHON_DEBUG_OFFSETS_SIZE),
				   &build->layout);
}

struct python_build python_build_read(int fd)
{
	struct python_build build = { 0 };
	Elf *elf = elf_file_open(fd);
	GElf_Ehdr header;

	if (elf && gelf_getehdr(elf, &header) && header.e_machine == ARCH_ELF_MACHINE &&
	    gelf_getclass(elf) == ELFCLASS64)
		examine(&build, elf, header.e_type == ET_EXEC);
	elf_end(elf);
	return build;
}
