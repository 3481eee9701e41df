#include "symbols/recorded_kernel.h"

#include "symbols/elf/debug_places.h"

#define PAGE_START(address) ((address) & ~UINT64_C(4095))

static bool is_running(const struct recorded_kernel *kernel)
{
	char *ours = kernel_build_id();
	bool is_same = ours && kernel->build_id ? !strcmp(ours, kernel->build_id)
						: kernel->is_of_this_machine;

	free(ours);
	return is_same && kernel_addresses_visible();
}

/* Frees the paths. */
static bool read_first(struct kernel_symbols *list, text_list *paths, bool are_lists,
		       const char *build_id)
{
	vec_foreach(path, paths) {
		struct error unused;

		if (list->table.symbols.count)
			break;
		if (are_lists)
			kernel_symbols_read_list(list, *path, &unused);
		else
			kernel_symbols_read_vmlinux(&list->table, *path, build_id, "", &unused);
	}
	text_list_free(paths);
	return list->table.symbols.count;
}

/* A list comes first, since it has the modules too. */
static void search(struct kernel_symbols *list, const struct recorded_kernel *kernel,
		   const char *symfs)
{
	static const char *const around_release[][2] = { { "/boot/vmlinux-", "" },
							 { DEBUG_DIRECTORY "/boot/vmlinux-", "" },
							 { DEBUG_DIRECTORY "/lib/modules/",
							   "/vmlinux" } };
	const char *id = kernel->build_id;
	text_list paths = { 0 };

	if (is_running(kernel))
		text_list_add(&paths, KALLSYMS);
	debug_places_add_cached(&paths, symfs, id ?: "", "/kallsyms");
	if (symfs)
		vec_push(&paths, xasprintf("%s" KALLSYMS, symfs));
	if (read_first(list, &paths, true, id))
		return;
	debug_places_add_cached(&paths, symfs, id ?: "", "/elf");
	if (symfs)
		vec_push(&paths, xasprintf("%s/vmlinux", symfs));
	for (size_t i = 0; kernel->release && i < ARRAY_SIZE(around_release); i++) {
		char *path = xasprintf("%s%s%s", around_release[i][0], kernel->release,
				       around_release[i][1]);

		if (symfs)
			vec_push(&paths, xasprintf("%s%s", symfs, path));
		/* Many builds have one release. */
		if (id)
			text_list_add(&paths, path);
		free(path);
	}
	read_first(list, &paths, false, id);
}

/*
 * The list may be of another boot. A module's code starts on a page, so that tells how far it has
 * moved. BPF programs are left out: the file has its own records of them.
 */
static void move_modules(struct kernel_symbols *list, const struct recorded_kernel *kernel)
{
	struct map lowest = { 0 }, places = { 0 };
	size_t kept = 0;

	vec_foreach(module, &kernel->modules) {
		map_insert(&places, hash_text(0, module->name))->value = PAGE_START(module->start);
		map_insert(&list->owners, hash_text(0, module->name))->value = module->end;
	}
	vec_foreach(symbol, &list->table.symbols) {
		struct map_entry *first = map_insert(&lowest, symbol->module);

		first->value = MIN(first->value ?: UINT64_MAX, PAGE_START(symbol->start));
	}
	vec_foreach(symbol, &list->table.symbols) {
		uint64_t owner = kernel_owner_of(list, symbol);

		symbol->start += symbol->module ? map_value(&places, owner) -
							  map_value(&lowest, symbol->module)
						: list->slide;
		if (!symbol->module || symbol->start < map_value(&list->owners, owner))
			list->table.symbols.items[kept++] = *symbol;
	}
	list->table.symbols.count = kept;
	map_free(&lowest);
	map_free(&places);
}

bool recorded_kernel_load(struct kernel_symbols *symbols, const struct recorded_kernel *kernel,
			  const struct symbol_paths *paths, struct error *error)
{
	const struct kernel_symbol_files *files = &paths->kernel_files;
	const char *named = files->vmlinux ?: files->map;

	if (!named)
		search(symbols, kernel, paths->symfs);
	else if (!(files->vmlinux
			   ? kernel_symbols_read_vmlinux(&symbols->table, named, kernel->build_id,
							 "the kernel that was profiled", error)
			   : kernel_symbols_read_list(symbols, named, error)))
		return false;

	const struct symbol *anchor =
		kernel->anchor_address ? symbol_table_find_name(&symbols->table, kernel->anchor)
				       : NULL;
	if (kernel->anchor_address && !anchor) {
		kernel_symbols_free(symbols);
		return !named ||
		       error_reject(error,
				    "%s has no symbol %s, by which the profile says where the "
				    "kernel ran",
				    named, kernel->anchor);
	}
	symbols->slide = anchor ? kernel->anchor_address - anchor->start : 0;
	move_modules(symbols, kernel);
	kernel_symbols_finish(symbols);
	return true;
}

const char *recorded_kernel_module_at(const struct recorded_kernel *kernel, uint64_t address)
{
	vec_foreach(module, &kernel->modules)
		if (address >= module->start && address < module->end)
			return module->name;
	return "";
}

void recorded_kernel_free(struct recorded_kernel *kernel)
{
	vec_foreach(module, &kernel->modules)
		free(module->name);
	vec_free(&kernel->modules);
	free(kernel->build_id);
	free(kernel->release);
	free(kernel->anchor);
}
