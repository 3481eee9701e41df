/* Symbol tables, the kernel's lists, perf maps, mangled names and damaged ELF files. */
#include "base/file.h"
#include "symbols/demangle.h"
#include "symbols/kernel_symbols.h"
#include "symbols/object_symbols.h"
#include "symbols/perf_map.h"
#include "unit.h"

#include <sys/mman.h>
#include <unistd.h>

static const char *name_at(const struct symbol_table *table, uint64_t address)
{
	const struct symbol *symbol = symbol_table_find(table, address);

	return symbol ? symbol_name(table, symbol) : "none";
}

static void add(struct symbol_table *table, struct symbol symbol, const char *name)
{
	symbol_table_add(table, symbol, name, strlen(name));
}

TEST(a_symbol_names_only_its_own_bytes)
{
	struct symbol_table table = { 0 };

	add(&table, (struct symbol){ .start = 120, .size = 10 }, "nested");
	add(&table, (struct symbol){ .start = 100, .size = 50, .rank = 2 }, "__alias");
	add(&table, (struct symbol){ .start = 100, .rank = 1 }, "outer");
	symbol_table_sort(&table);
	assert_string_equal(name_at(&table, 99), "none");
	assert_string_equal(name_at(&table, 100), "outer");
	assert_string_equal(name_at(&table, 129), "nested");
	assert_string_equal(name_at(&table, 149), "outer");
	assert_string_equal(name_at(&table, 150), "none");
	symbol_table_free(&table);
}

TEST(a_function_keeps_its_name_past_any_number_of_labels)
{
	struct symbol_table table = { 0 };

	add(&table, (struct symbol){ .start = 1000, .size = 500 }, "outer");
	add(&table, (struct symbol){ .start = 1000, .rank = 1 }, "__alias");
	for (uint64_t start = 1001; start < 1400; start++)
		add(&table, (struct symbol){ .start = start }, "label");
	symbol_table_sort(&table);
	for (uint64_t address = 1000; address < 1500; address++)
		assert_string_equal(name_at(&table, address), "outer");
	assert_string_equal(name_at(&table, 1500), "none");
	symbol_table_free(&table);
}

TEST(a_kernel_list_gives_its_functions_however_it_was_saved)
{
	static char text[] = "\xef\xbb\xbf"
			     "ffffffff81000000 T _stext\r\n"
			     "\n# a remark\n"
			     "0000000000000000 T hidden\n"
			     "ffffffff81000010 t $x\n"
			     "ffffffff81000014 t $d.12\n"
			     "ffffffff81000020 T __pfx_padded\n"
			     "  0xFFFFFFFF81000030\tW  weak \n"
			     "ffffffff81000040 D data\n"
			     "ffffffff81000050 T\n"
			     "ffffffffc0000000 t ovl_lookup\t[overlay]";
	FILE *lines = fmemopen(text, sizeof(text) - 1, "r");
	struct kernel_symbols kernel = { 0 };

	kernel_symbols_parse(&kernel, lines);
	fclose(lines);
	assert_int_equal(kernel.table.symbols.count, 3);
	assert_int_equal(symbol_table_find_name(&kernel.table, "_stext")->start,
			 0xffffffff81000000);
	assert_int_equal(symbol_table_find_name(&kernel.table, "weak")->start, 0xffffffff81000030);
	assert_int_equal(symbol_table_find_name(&kernel.table, "ovl_lookup")->module, 1);
	assert_string_equal(kernel.modules.items[0], "overlay");
	kernel_symbols_free(&kernel);
}

struct map_file {
	int fd;
	struct perf_map_position position;
	struct perf_map map;
};

static void write_and_read(struct map_file *file, const char *text)
{
	assert_true(file_write_all(file->fd, text, strlen(text)));

	jit_symbol_vec added = perf_map_read(file->fd, &file->position, SIZE_MAX);
	perf_map_update(&file->map, &added);
}

static const char *jit_name_at(const struct map_file *file, uint64_t address)
{
	const struct jit_symbol *symbol = perf_map_find(&file->map, address);

	return symbol ? symbol->name : "none";
}

static void close_map(struct map_file *file)
{
	perf_map_free(&file->map);
	close(file->fd);
}

TEST(a_perf_map_is_read_by_whole_lines_as_each_runtime_writes_them)
{
	struct map_file file = { .fd = memfd_create("map", MFD_CLOEXEC) };

	write_and_read(
		&file,
		"0x0000000000001000 0x0000000000000010 long Hot.crunch(int)\r\n"
		"nonsense\n\n3000 0 empty\nffffffffffffffff 2 wraps\n4000 10\n5000 -1 negative\n"
		"2000 A0 JS:*f /a b.");
	assert_int_equal(file.map.symbols.count, 1);
	assert_string_equal(jit_name_at(&file, 0x100f), "long Hot.crunch(int)");
	assert_string_equal(jit_name_at(&file, 0x1010), "none");
	write_and_read(&file, "js:1:2\n");
	assert_string_equal(jit_name_at(&file, 0x209f), "JS:*f /a b.js:1:2");
	close_map(&file);
}

TEST(jit_names_that_are_cut_say_so_and_stay_apart)
{
	struct map_file file = { .fd = memfd_create("map", MFD_CLOEXEC) };
	char *text = xasprintf("10 1 %02000d\n20 1 %02000d\n30 1 %01024d\n", 1, 2, 3);

	write_and_read(&file, text);
	assert_true(text_starts_with(jit_name_at(&file, 0x10) + 1023, "0... ["));
	assert_string_not_equal(jit_name_at(&file, 0x10), jit_name_at(&file, 0x20));
	assert_string_equal(jit_name_at(&file, 0x30) + 1023, "3");
	free(text);
	close_map(&file);
}

TEST(newer_jit_code_replaces_all_that_it_overlaps)
{
	struct map_file file = { .fd = memfd_create("map", MFD_CLOEXEC) };

	write_and_read(&file, "150 10 oldest\n100 100 older\n110 10 newest\n200 10 neighbour\n");
	assert_string_equal(jit_name_at(&file, 0x100), "none");
	assert_string_equal(jit_name_at(&file, 0x110), "newest");
	assert_string_equal(jit_name_at(&file, 0x150), "none");
	write_and_read(&file, "110 10 again\n");
	assert_string_equal(jit_name_at(&file, 0x110), "again");
	assert_string_equal(jit_name_at(&file, 0x200), "neighbour");
	close_map(&file);
}

TEST(a_perf_map_that_is_written_anew_is_read_from_its_start)
{
	struct map_file file = { .fd = memfd_create("map", MFD_CLOEXEC) };

	write_and_read(&file, "100 10 first\n");
	lseek(file.fd, 0, SEEK_SET);
	write_and_read(&file, "200 10 added\n100 10 first\n");
	assert_string_equal(jit_name_at(&file, 0x200), "added");
	close_map(&file);
}

TEST(names_are_demangled)
{
	static const char *const names[][2] = {
		{ "_ZN5words7Counter3addEl", "words::Counter::add(long)" },
		{ "_Z3addii@plt", "add(int, int)@plt" },
		{ "_Z3addi.cold", "add(int) [clone .cold]" },
		{ "_ZN5tally5count17h0123456789abcdefE", "tally::count" },
		{ "_RNvCs1234_5tally5count", "tally::count" },
		{ "_Zbroken", "_Zbroken" },
		{ "main.(*counter).inner", "main.(*counter).inner" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		char *plain = demangle(names[i][0]);

		assert_string_equal(plain, names[i][1]);
		free(plain);
	}
}

/* Returns how many symbols it has. */
static size_t load_elf(const char *bytes, size_t size)
{
	int fd = memfd_create("elf", MFD_CLOEXEC);

	assert_true(file_write_all(fd, bytes, size));

	struct object_file *file =
		object_file_examine(fd, &(struct debug_search){ VDSO_PATH, .root = -1 });
	size_t count = file ? file->symbols.symbols.count : 0;
	for (size_t i = 1; i < count; i++)
		assert_true(file->symbols.symbols.items[i - 1].start <=
			    file->symbols.symbols.items[i].start);
	object_file_close(file);
	close(fd);
	return count;
}

TEST(an_elf_file_may_be_damaged_anywhere)
{
	int fd = object_file_copy_vdso();
	size_t size = 0;

	if (fd < 0)
		skip();
	lseek(fd, 0, SEEK_SET);

	char *bytes = file_read_rest(fd, &size);
	assert_true(load_elf(bytes, size) > 0);
	assert_int_equal(load_elf(bytes, sizeof(Elf64_Ehdr)), 0);
	for (size_t at = 0; at < size; at++) {
		bytes[at] = (char)~bytes[at];
		load_elf(bytes, size);
		bytes[at] = (char)~bytes[at];
	}
	free(bytes);
	close(fd);
}

static struct object_file *open_object(int fd, enum object_match match)
{
	return object_file_open(fd, &(struct debug_search){ VDSO_PATH, .root = -1 }, match);
}

TEST(copies_of_a_build_share_one_object_file_unless_the_inode_matters)
{
	int first = object_file_copy_vdso(), second = object_file_copy_vdso();
	struct object_file *file = open_object(first, OBJECT_SAME_BUILD);

	if (!file || !file->build_id)
		skip();

	struct object_file *opened[] = { open_object(second, OBJECT_SAME_BUILD),
					 open_object(second, OBJECT_ALREADY_OPEN),
					 open_object(first, OBJECT_SAME_INODE),
					 open_object(second, OBJECT_SAME_INODE) };
	for (size_t i = 0; i < ARRAY_SIZE(opened); i++) {
		assert_non_null(opened[i]);
		assert_int_equal(opened[i] == file, i + 1 < ARRAY_SIZE(opened));
		object_file_close(opened[i]);
	}
	object_file_close(file);
	assert_null(open_object(first, OBJECT_ALREADY_OPEN));
	close(first);
	close(second);
}

TEST(dwarf_that_is_lent_out_is_not_waited_for_and_is_kept_for_the_next)
{
	int fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
	struct object_file *file = object_file_of_dwarf("unit", fd, -1);
	struct debug_info *first = object_file_borrow_dwarf(file);

	if (!first) {
		object_file_close(file);
		skip();
	}

	struct debug_info *second = object_file_borrow_dwarf(file);
	assert_non_null(second);
	assert_ptr_not_equal(second, first);
	object_file_return_dwarf(file, first);
	assert_ptr_equal(object_file_borrow_dwarf(file), first);
	object_file_return_dwarf(file, first);
	object_file_return_dwarf(file, second);
	object_file_close(file);
}
