#include "annotate/image_code.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/foreign_file.h"
#include "symbols/arch/arch.h"
#include "symbols/elf/debuginfod.h"
#include "symbols/elf/elf_symbols.h"

#include <errno.h>
#include <sys/stat.h>
#include <sys/utsname.h>

/* Takes over `fd`. A file of another build is refused, and is the error unless an earlier one was.
 */
static bool try_file(struct image_code *code, int fd, const char *path, const char *symfs,
		     struct error *error)
{
	const char *wanted = code->image->build_id;
	Elf *elf = elf_file_open(fd);
	char *found = elf ? elf_file_build_id(elf) : NULL;
	struct elf_section text = { 0 };
	bool has_code =
		!elf_file_next_section(elf, &text) || elf_file_find_section(elf, ".text", &text);
	struct stat status;
	GElf_Ehdr header;

	if (elf && *wanted && (!found || strcmp(found, wanted) != 0)) {
		if (!error->message[0])
			error_format(error, false,
				     "%s is another build than the one that was profiled: its "
				     "build id is %s, not %s",
				     path, found ?: "missing", wanted);
	} else if (elf && has_code && gelf_getehdr(elf, &header) && !fstat(fd, &status)) {
		code->binary = binary_open(
			fd, &(struct debug_search){ .path = *code->image->path ? code->image->path
									       : path,
						    .root = -1,
						    .symfs = symfs });
		code->machine = header.e_machine;
		code->modified = timespec_ns(status.st_mtim);
		code->owner = status.st_uid;
		text_replace(&code->path, path);
	}
	free(found);
	elf_end(elf);
	file_close(&fd);
	return code->binary;
}

static text_list candidate_paths(const struct image *image, const char *symfs)
{
	const char *id = image->build_id, *home = getenv("HOME");
	bool has_id = strlen(id) > 2 && !id[strspn(id, "0123456789abcdef")];
	text_list paths = { 0 };

	if (symfs) {
		vec_push(&paths, xasprintf("%s%s", symfs, image->path));
		vec_push(&paths, xasprintf("%s/%s", symfs, image->name));
	}
	if (symfs && has_id) {
		vec_push(&paths, xasprintf("%s/.build-id/%.2s/%s", symfs, id, id + 2));
		vec_push(&paths, xasprintf("%s/.build-id/%.2s/%s.debug", symfs, id, id + 2));
	}
	text_list_add(&paths, image->path);
	if (has_id) {
		vec_push(&paths, xasprintf("/usr/lib/.build-id/%.2s/%s", id, id + 2));
		vec_push(&paths, xasprintf("/usr/lib/debug/.build-id/%.2s/%s", id, id + 2));
	}
	/* The caches of perf and of debuginfod. */
	if (has_id && home) {
		vec_push(&paths, xasprintf("%s/.debug/.build-id/%.2s/%s/elf", home, id, id + 2));
		vec_push(&paths, xasprintf("%s/.cache/debuginfod_client/%s/executable", home, id));
	}
	return paths;
}

static bool find_file(struct image_code *code, int known, const char *symfs, struct error *error)
{
	const struct image *image = code->image;
	text_list paths = candidate_paths(image, symfs);

	if (known >= 0)
		try_file(code, fcntl(known, F_DUPFD_CLOEXEC, 0), image->path, symfs, error);
	else if (!strcmp(image->path, VDSO_PATH))
		try_file(code, binary_copy_vdso(), "this machine's vDSO", symfs, error);
	vec_foreach(path, &paths)
		if (!code->binary)
			try_file(code, file_open_regular(AT_FDCWD, "%s", *path), *path, symfs,
				 error);
	text_list_free(&paths);
	code->is_unverified = known < 0 && !*image->build_id;
	if (code->binary)
		return true;
	if (!error->message[0])
		error_format(error, false, "%s%s%s is not on this machine%s%s", image->path,
			     *image->build_id ? " with build id " : "", image->build_id,
			     symfs ? ", nor in " : "", symfs ?: "");

	struct error cause = *error;
	return error_set(error, "%s; give --symfs a folder that has the right file", cause.message);
}

static void open_dwarf(struct image_code *code, int known)
{
	const struct binary *binary = code->binary;
	int fd = known >= 0 ? known : binary->has_dwarf ? binary->fd : binary->debug_fd;
	struct download_progress progress = { 0 };
	struct error ignored;

	if (fd >= 0)
		code->dwarf_fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	else if (binary->build_id && debuginfod_is_wanted() && code->may_download)
		code->dwarf_fd = debuginfod_fetch(binary->build_id, &progress, &ignored);
	elf_symbols_load(&code->symbols, binary, binary->has_dwarf ? -1 : code->dwarf_fd);
	code->info = debug_info_open(code->dwarf_fd);
	if (code->info)
		debug_info_add_shared(code->info, binary->shared_fd);
}

/* A module has no build id in a profile, so it goes by the kernel's release. */
static bool is_running_kernel(const struct image *image, const char *release)
{
	char *running = kernel_build_id();
	struct utsname system = { 0 };

	uname(&system);

	bool same = running && *image->build_id ? !strcmp(running, image->build_id)
						: !strcmp(system.release, release);
	free(running);
	return same;
}

/* The kernel patches itself, so its memory is nearer the truth than its file. */
static bool open_memory(struct image_code *code, struct error *error)
{
	int fd = file_open_regular(AT_FDCWD, "/proc/kcore");
	struct kernel_symbols running = { 0 };

	if (fd < 0)
		return error_set(error,
				 "cannot read the kernel's code from /proc/kcore: %s; run as root, "
				 "or give --vmlinux",
				 strerror(errno));
	kernel_symbols_load(&running, &(struct kernel_symbol_files){ 0 }, error);

	const struct symbol *start = symbol_table_find_name(&running.table, "_stext"),
			    *linked = symbol_table_find_name(&code->symbols, "_stext");
	if (start && (linked || !code->binary))
		code->memory = binary_open(fd, &(struct debug_search){ .path = "", .root = -1 });
	if (start && linked)
		code->memory_slide = start->start - linked->start;
	if (!code->binary) {
		code->symbols = running.table;
		running.table = (struct symbol_table){ 0 };
		code->machine = ARCH_ELF_MACHINE;
		code->path = xstrdup("/proc/kcore");
	}
	kernel_symbols_free(&running);
	file_close(&fd);
	return code->memory ||
	       error_set(error, "cannot find the kernel's code, since " KERNEL_HIDDEN_ADVICE
				"; or give --vmlinux");
}

static bool open_kernel(struct image_code *code, const char *release, const char *vmlinux,
			struct error *error)
{
	bool is_module = strcmp(code->image->name, "[kernel]") != 0;

	if (vmlinux && !is_module) {
		int fd = file_open_regular(AT_FDCWD, "%s", vmlinux);

		if (fd < 0)
			return error_set(error, "cannot open %s: %s", vmlinux, strerror(errno));
		if (!try_file(code, fd, vmlinux, NULL, error))
			return error->message[0]
				       ? false
				       : error_set(error,
						   "%s is not an ELF file with code; --vmlinux "
						   "needs the uncompressed kernel, not vmlinuz",
						   vmlinux);
		code->is_unverified = !*code->image->build_id;
		open_dwarf(code, -1);
	}
	if (is_running_kernel(code->image, release))
		return open_memory(code, error) || code->binary;
	return code->binary ||
	       error_set(error, is_module ? "the code of a module can be read only on the kernel "
					    "that it was profiled on"
					  : "the profile is not known to be of the running kernel; "
					    "give --vmlinux the kernel that it is of");
}

struct image_code *image_code_open(const struct image *image, struct open_code known,
				   const char *release, const struct symbol_paths *where,
				   bool may_download, struct error *error)
{
	struct image_code *code = NEW(struct image_code);
	bool is_open = false;

	*error = (struct error){ 0 };
	code->image = image;
	code->dwarf_fd = -1;
	/* On a screen, nothing could call a download off. */
	code->may_download = may_download;
	if (image->kind == IMAGE_KERNEL)
		is_open = open_kernel(code, release, where->kernel_files.vmlinux, error);
	else if (image->kind != IMAGE_FILE)
		error_format(error, false,
			     image->kind == IMAGE_JIT
				     ? "code that is compiled at run time is in no file"
				     : "the profile does not say which file this is from");
	else if ((is_open = find_file(code, known.fd, where->symfs, error)))
		open_dwarf(code, known.dwarf_fd);
	if (known.is_foreign)
		code->owner = (uid_t)-1;
	if (is_open)
		return code;
	image_code_close(code);
	return NULL;
}

void image_code_close(struct image_code *code)
{
	if (!code)
		return;
	debug_info_close(code->info);
	foreign_close(&code->dwarf_fd);
	binary_close(code->binary);
	binary_close(code->memory);
	symbol_table_free(&code->symbols);
	free(code->path);
	free(code);
}

bool image_code_read(const struct image_code *code, uint64_t address, void *bytes, size_t size)
{
	return (code->memory &&
		binary_read(code->memory, address + code->memory_slide, bytes, size)) ||
	       (code->binary && binary_read(code->binary, address, bytes, size));
}
