#include "resolve/runtime/v8/v8_build.h"

#include "symbols/arch/arch.h"
#include "symbols/elf/elf_file.h"
#include "symbols/elf/runtime_exports.h"

struct exported {
	Elf *elf;
	struct runtime_exports exports;
};

static bool read_number(const struct exported *file, const char *symbol, int32_t *value)
{
	uint64_t address = runtime_exports_find(&file->exports, symbol);
	GElf_Phdr segment;

	for (int i = 0; address && elf_file_next_segment(file->elf, PT_LOAD, &i, &segment);) {
		uint64_t into = address - segment.p_vaddr;

		if (into >= segment.p_memsz)
			continue;

		/* Zeros take no room in the file. */
		struct cursor bytes =
			into < segment.p_filesz
				? elf_file_bytes(file->elf, segment.p_offset + into, sizeof(*value))
				: cursor_over(NULL, 0);
		*value = (int32_t)cursor_u32(&bytes);
		return into >= segment.p_filesz || !bytes.failed;
	}
	return false;
}

static bool find_constant(void *context, const char *name, int32_t *value)
{
	char *symbol = xasprintf("v8dbg_%s", name);
	bool is_found = read_number(context, symbol, value);

	free(symbol);
	return is_found;
}

static char *examine(struct v8_build *build, struct exported *file, int fd)
{
	struct v8_constants constants = { find_constant, .context = file };
	struct elf_section symbols;

	if (ARCH_ELF_MACHINE != EM_X86_64)
		return xstrdup("functop reads V8 only on x86-64");
	if (!read_number(file, "_ZN2v88internal7Version6major_E", &constants.major) ||
	    !read_number(file, "_ZN2v88internal7Version6minor_E", &constants.minor))
		return xstrdup("it does not export the version of its V8");

	char *problem = v8_layout_find(&constants, &build->layout);
	if (!problem && !v8_builtins_read(&build->builtins, file->elf, fd))
		problem = xstrdup("the tables of V8's builtins were not found in it");
	build->is_stripped = !elf_file_find_section(file->elf, ".symtab", &symbols);
	return problem;
}

struct v8_build v8_build_read(int fd)
{
	struct v8_build build = { 0 };
	struct exported file = { .elf = elf_file_open(fd) };
	GElf_Ehdr header;

	if (file.elf && gelf_getehdr(file.elf, &header) && header.e_machine == ARCH_ELF_MACHINE &&
	    gelf_getclass(file.elf) == ELFCLASS64)
		file.exports = runtime_exports_read(file.elf);
	build.has_v8 = file.exports.kind == RUNTIME_V8;
	if (build.has_v8)
		build.problem = examine(&build, &file, fd);
	runtime_exports_free(&file.exports);
	elf_end(file.elf);
	return build;
}

void v8_build_free(struct v8_build *build)
{
	v8_builtins_free(&build->builtins);
	free(build->problem);
}
