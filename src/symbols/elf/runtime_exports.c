#include "symbols/elf/runtime_exports.h"

#include "symbols/elf/elf_file.h"

static const struct {
	enum runtime_kind kind;
	const char *sign;	 /* a symbol that it always exports */
	const char *prefixes[3]; /* of those that are kept */
	const char *locals[4];	 /* the same, for those that stripping removes */
} runtimes[] = {
	{ RUNTIME_PYTHON, PYTHON_LOOP_NAME, .prefixes = { 0 } },
	{ RUNTIME_HOTSPOT,
	  "gHotSpotVMStructs",
	  { "gHotSpotVM" },
	  { "_ZN12StubCodeDesc5_listE", "_ZN12StubRoutines19_cont_returnBarrierE",
	    "_ZN14NMethodSweeper11_traversalsE" } },
	{ RUNTIME_V8, "v8dbg_SmiTag", .prefixes = { "v8dbg_", "_ZN2v88internal7Version" } },
};

static void keep_symbols(Elf *elf, const char *table, const char *const *prefixes,
			 struct map *addresses)
{
	struct elf_section section;
	Elf_Data *data = *prefixes && elf_file_find_section(elf, table, &section)
				 ? elf_getdata(section.handle, NULL)
				 : NULL;
	GElf_Sym symbol;

	for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
		const char *name = elf_strptr(elf, section.header.sh_link, symbol.st_name);

		for (size_t j = 0; name && symbol.st_shndx != SHN_UNDEF && prefixes[j]; j++)
			if (text_starts_with(name, prefixes[j]))
				map_insert(addresses, hash_text(0, name))->value = symbol.st_value;
	}
}

struct runtime_exports runtime_exports_read(Elf *elf)
{
	struct runtime_exports exports = { 0 };
	struct elf_section section;

	/* A program that embeds Python need not export it. Before 3.10 there is no such section. */
	if (elf_file_find_section(elf, ".PyRuntime", &section))
		return (struct runtime_exports){ .kind = RUNTIME_PYTHON };

	struct cursor names = elf_file_find_section(elf, ".dynstr", &section)
				      ? elf_file_section_bytes(&section)
				      : cursor_over(NULL, 0);
	for (size_t i = 0; cursor_left(&names) && !exports.kind && i < ARRAY_SIZE(runtimes); i++) {
		if (memmem(names.at, cursor_left(&names), runtimes[i].sign,
			   strlen(runtimes[i].sign) + 1)) {
			exports.kind = runtimes[i].kind;
			keep_symbols(elf, ".dynsym", runtimes[i].prefixes, &exports.addresses);
			keep_symbols(elf, ".symtab", runtimes[i].locals, &exports.addresses);
		}
	}
	return exports;
}

uint64_t runtime_exports_find(const struct runtime_exports *exports, const char *name)
{
	return map_value(&exports->addresses, hash_text(0, name));
}

void runtime_exports_free(struct runtime_exports *exports)
{
	map_free(&exports->addresses);
}
