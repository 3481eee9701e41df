#include "symbols/kernel_symbols.h"

#include "base/descriptors.h"
#include "base/file.h"
#include "symbols/elf/elf_symbols.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

enum {
	/* For code with no known end, such as a trampoline. */
	UNBOUNDED_SIZE = 4096,
	MAX_BPF_FUNCTIONS = 256,
};

static uint16_t module_number(struct kernel_symbols *kernel, const char *name)
{
	enum {
		RECENT_MODULES = 64
	};
	size_t count = kernel->modules.count;

	/* In the list a module's symbols come together, and a profile meets few modules. */
	for (size_t number = count; number && number + RECENT_MODULES > count; number--)
		if (!strcmp(kernel->modules.items[number - 1], name))
			return (uint16_t)number;
	if (count < UINT16_MAX)
		text_list_add(&kernel->modules, name);
	return (uint16_t)kernel->modules.count;
}

void kernel_symbols_insert(struct kernel_symbols *kernel, struct symbol symbol, const char *name,
			   const char *module)
{
	struct symbol_table *table = &kernel->table;
	size_t place = vec_count_up_to(&table->symbols, start, symbol.start),
	       count = table->symbols.count;

	symbol.module = module ? module_number(kernel, module) : 0;
	symbol_table_add(table, symbol, name, strlen(name));
	if (table->symbols.count > count) {
		symbol = table->symbols.items[--table->symbols.count];
		vec_insert(&table->symbols, place, symbol);
	}
}

static bool is_blank(char letter)
{
	return letter == ' ' || letter == '\t' || letter == '\r' || letter == '\n';
}

/* Ends the word in place. Most of a start's time goes on this list, so strtok() is too slow. */
static char *next_word(char **rest, size_t *length)
{
	char *word = *rest, *end;

	while (is_blank(*word))
		word++;
	for (end = word; (unsigned char)*end > ' ' || (*end && !is_blank(*end));)
		end++;
	*length = (size_t)(end - word);
	*rest = end + (*end != '\0');
	*end = '\0';
	return word;
}

static void parse_line(struct kernel_symbols *kernel, char *rest)
{
	static const char padding[] = "__pfx_"; /* before a function */
	size_t length, name_length;
	const char *number = next_word(&rest, &length), *type = next_word(&rest, &length);

	if (length != 1 || !strchr("tTwW", *type))
		return;

	const char *name = next_word(&rest, &name_length);
	if (!name_length || !strncmp(name, padding, strlen(padding)) ||
	    symbol_is_mapping_mark(name))
		return;

	char *end, *module = next_word(&rest, &length);
	struct symbol symbol = { .start = strtoull(number, &end, 16) };
	if (!symbol.start || *end)
		return;
	symbol.module = *module == '[' ? module_number(kernel, strsep(&module, "]") + 1) : 0;
	/* Among aliases the first stays first, which is also the name that ftrace uses. */
	symbol_table_add(&kernel->table, symbol, name, name_length);
}

void kernel_symbols_parse(struct kernel_symbols *kernel, FILE *lines)
{
	static const char byte_order_mark[] = "\xef\xbb\xbf";
	size_t capacity = 0, mark_length = strlen(byte_order_mark);
	char *line = NULL;

	while (getline(&line, &capacity, lines) > 0)
		parse_line(kernel,
			   line + (strncmp(line, byte_order_mark, mark_length) ? 0 : mark_length));
	free(line);
}

static FILE *open_lines(const char *path)
{
	FILE *lines = fopen(path, "re");

	descriptor_noted(lines ? fileno(lines) : -1);
	return lines;
}

static bool parse_file(struct kernel_symbols *kernel, const char *path)
{
	FILE *lines = open_lines(path);
	/* stdio would read /proc a kilobyte at a time. */
	char buffer[4096];

	if (!lines)
		return false;
	setvbuf(lines, buffer, _IOFBF, sizeof(buffer));
	kernel_symbols_parse(kernel, lines);
	fclose(lines);
	return true;
}

/* By the hash of its name: where each module's memory ends. */
static void add_modules(struct map *owners)
{
	char *text = file_read(AT_FDCWD, "/proc/modules"), *rest = text;

	for (char *line; (line = text_next_line(&rest));) {
		size_t name_length = strcspn(line, " ");
		const char *address = strstr(line, " 0x");
		char *name = xstrndup(line, name_length);

		if (address)
			map_insert(owners, hash_text(0, name))->value =
				strtoull(address, NULL, 16) +
				strtoull(line + name_length, NULL, 10);
		free(name);
	}
	free(text);
}

/* By start address: its program's id and its size. None without the privilege to list them. */
static void add_bpf_functions(struct map *owners)
{
	for (uint32_t id = 0; !bpf_prog_get_next_id(id, &id);) {
		uint64_t starts[MAX_BPF_FUNCTIONS] = { 0 };
		uint32_t lengths[MAX_BPF_FUNCTIONS] = { 0 };
		struct bpf_prog_info info = {
			.nr_jited_ksyms = MAX_BPF_FUNCTIONS,
			.jited_ksyms = (uintptr_t)starts,
			.nr_jited_func_lens = MAX_BPF_FUNCTIONS,
			.jited_func_lens = (uintptr_t)lengths,
		};
		uint32_t size = sizeof(info);
		int fd = bpf_prog_get_fd_by_id(id);

		if (fd >= 0 && !bpf_obj_get_info_by_fd(fd, &info, &size))
			for (size_t i = 0; i < MIN(info.nr_jited_ksyms, MAX_BPF_FUNCTIONS); i++)
				map_insert(owners, starts[i])->value = pair_key(id, lengths[i]);
		file_close(&fd);
	}
}

static bool is_bpf(const struct kernel_symbols *kernel, const struct symbol *symbol)
{
	return symbol->module && !strcmp(kernel->modules.items[symbol->module - 1], "bpf");
}

uint64_t kernel_owner_of(const struct kernel_symbols *kernel, const struct symbol *symbol)
{
	if (!symbol->module)
		return 0;
	return is_bpf(kernel, symbol) ? symbol->start
				      : hash_text(0, kernel->modules.items[symbol->module - 1]);
}

bool kernel_owners_remain(const struct map *owners)
{
	struct map present = { 0 };
	bool remain = true;

	add_modules(&present);
	add_bpf_functions(&present);
	map_foreach(owner, owners)
		remain = remain && map_value(&present, owner->key) == owner->value;
	map_free(&present);
	return remain;
}

/* The list has no sizes. Without ends, code loaded later would take the name of what lies below. */
void kernel_symbols_finish(struct kernel_symbols *kernel)
{
	const struct symbol *next = NULL;

	symbol_table_sort(&kernel->table);
	for (size_t i = kernel->table.symbols.count; i--;) {
		struct symbol *symbol = &kernel->table.symbols.items[i];
		uint64_t owner = map_value(&kernel->owners, kernel_owner_of(kernel, symbol));
		uint64_t end = symbol->start + UNBOUNDED_SIZE;

		if (i + 1 < kernel->table.symbols.count && symbol[1].start != symbol->start)
			next = &symbol[1];
		if (symbol->size)
			continue;
		if (!symbol->module) {
			/* Leave out the gap after _etext. */
			if (next && !next->module &&
			    strcmp(symbol_name(&kernel->table, symbol), "_etext") != 0)
				end = next->start;
		} else if (is_bpf(kernel, symbol)) {
			end = owner ? symbol->start + pair_low(owner) : end;
		} else if (owner > symbol->start) {
			end = owner;
		}
		symbol->size = (uint32_t)MIN(MIN(end, next ? next->start : end) - symbol->start,
					     UINT32_MAX);
	}
}

bool kernel_symbols_read_vmlinux(struct symbol_table *table, const char *path, const char *build_id,
				 const char *whose, struct error *error)
{
	int fd = file_open_regular(AT_FDCWD, "%s", path);

	if (fd < 0)
		return error_reject(error, "cannot open %s: %s", path, strerror(errno));

	Elf *elf = elf_file_open(fd);
	char *theirs = elf ? elf_file_build_id(elf) : NULL;
	bool usable = false;

	if (!elf)
		error_format(error, true,
			     "%s is not an ELF file; --vmlinux needs the uncompressed kernel, not "
			     "vmlinuz",
			     path);
	else if (theirs && build_id && strcmp(theirs, build_id) != 0)
		error_format(error, true, "%s is not %s: its build id is %s, not %s", path, whose,
			     theirs, build_id);
	else if (!(usable = elf_symbols_add(table, elf)))
		error_format(error, true,
			     "%s has no symbols; use the one from the kernel's debug package",
			     path);
	free(theirs);
	elf_end(elf);
	file_close(&fd);
	return usable;
}

bool kernel_symbols_read_list(struct kernel_symbols *kernel, const char *path, struct error *error)
{
	if (!parse_file(kernel, path))
		return error_reject(error, "cannot open %s: %s", path, strerror(errno));
	return kernel->table.symbols.count ||
	       error_reject(error,
			    "%s lists no kernel functions; Debian's System.map is a stub, and the "
			    "real one is in the kernel's -dbg package",
			    path);
}

static bool read_own_vmlinux(const char *path, struct symbol_table *table, struct error *error)
{
	char *ours = kernel_build_id();
	bool usable = kernel_symbols_read_vmlinux(table, path, ours, "the running kernel", error);

	free(ours);
	return usable;
}

static bool read_map(const char *path, struct symbol_table *table, struct error *error)
{
	struct kernel_symbols map = { 0 };
	bool usable = kernel_symbols_read_list(&map, path, error);

	/* The modules in a saved list may have moved. */
	vec_foreach(symbol, &map.table.symbols)
		if (!symbol->module)
			symbol_table_add(table, *symbol, symbol_name(&map.table, symbol),
					 strlen(symbol_name(&map.table, symbol)));
	kernel_symbols_free(&map);
	return usable;
}

/* Whether some functions, spread over the kernel, are in `file` where they run. */
static bool has_same_layout(const struct kernel_symbols *kernel, const struct symbol_table *file)
{
	static const char *const landmarks[] = { "do_exit", "vfs_write", "schedule", "_etext" };

	for (size_t i = 0; i < ARRAY_SIZE(landmarks); i++) {
		const struct symbol *linked = symbol_table_find_name(file, landmarks[i]);
		const struct symbol *running = symbol_table_find_name(&kernel->table, landmarks[i]);

		if (linked && running && linked->start + kernel->slide != running->start)
			return false;
	}
	return true;
}

/* Puts the symbols of `file` in place of the kernel's own, moved to where the kernel runs. */
static bool substitute(struct kernel_symbols *kernel, struct symbol_table *file, const char *path,
		       struct error *error)
{
	const struct symbol *linked = symbol_table_find_name(file, "_stext");
	const struct symbol *running = symbol_table_find_name(&kernel->table, "_stext");
	size_t kept = 0;

	if (!linked)
		return error_reject(error, "%s has no _stext, so it is not a kernel's", path);
	if (!symbol_table_find_name(file, "_etext") &&
	    symbol_table_find_name(&kernel->table, "_etext"))
		return error_reject(error, "%s has no _etext, so it has been cut short", path);
	if (!running && !file_boot_options_have("nokaslr"))
		return error_reject(
			error, "cannot tell where the code of %s runs, since " KERNEL_HIDDEN_ADVICE,
			path);
	kernel->slide = running ? running->start - linked->start : 0;
	if (!has_same_layout(kernel, file))
		return error_reject(error,
				    "%s is not the running kernel's: its functions lie elsewhere "
				    "than in " KALLSYMS,
				    path);
	vec_foreach(symbol, &file->symbols)
		symbol->start += kernel->slide;
	vec_foreach(symbol, &kernel->table.symbols)
		if (symbol->module)
			kernel->table.symbols.items[kept++] = *symbol;
	kernel->table.symbols.count = kept;
	symbol_table_take(&kernel->table, file);
	return true;
}

bool kernel_symbols_load(struct kernel_symbols *kernel, const struct kernel_symbol_files *files,
			 struct error *error)
{
	const char *path = files->vmlinux ? files->vmlinux : files->map;
	struct symbol_table file = { 0 };

	kernel->hidden = !kernel_addresses_visible();
	if (!kernel->hidden) {
		/* These first: what changes between the two readings then shows as changed. */
		add_modules(&kernel->owners);
		add_bpf_functions(&kernel->owners);
		parse_file(kernel, KALLSYMS);
	}

	bool loaded =
		!path || ((files->vmlinux ? read_own_vmlinux : read_map)(path, &file, error) &&
			  substitute(kernel, &file, path, error));
	symbol_table_free(&file);
	kernel_symbols_finish(kernel);
	return loaded;
}

void kernel_symbols_free(struct kernel_symbols *kernel)
{
	symbol_table_free(&kernel->table);
	text_list_free(&kernel->modules);
	map_free(&kernel->owners);
}

char *kernel_build_id(void)
{
	int fd = open("/sys/kernel/notes", O_RDONLY | O_CLOEXEC);
	size_t size = 0;
	char *notes = fd < 0 ? NULL : file_read_rest(fd, &size);
	char *id = elf_notes_build_id(cursor_over(notes, size));

	free(notes);
	file_close(&fd);
	return id;
}

bool kernel_addresses_visible(void)
{
	FILE *lines = open_lines(KALLSYMS);
	bool visible = false;
	char line[1024];

	/* Per-CPU variables come first on older kernels, and have small addresses anyway. */
	while (lines && fgets(line, sizeof(line), lines)) {
		if (strstr(line, " T ") || strstr(line, " t ")) {
			visible = strtoull(line, NULL, 16);
			break;
		}
	}
	if (lines)
		fclose(lines);
	return visible;
}

bool kernel_is_interrupt_edge(const char *name)
{
	static const char *const prefixes[] = { "asm_sysvec_",
						"asm_common_interrupt",
						"irq_enter",
						"irq_exit",
						"__irq_exit",
						"irqentry_exit",
						"raw_irqentry_exit",
						"dynamic_irqentry_exit",
						"__hrtimer_rearm_deferred",
						"preempt_schedule_irq",
						"arm64_preempt_schedule_irq" };

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (text_starts_with(name, prefixes[i]))
			return true;
	return false;
}
