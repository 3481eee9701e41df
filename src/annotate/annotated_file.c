#include "annotate/annotated_file.h"

#include "base/descriptors.h"
#include "base/file.h"
#include "symbols/build_search.h"

#include <errno.h>
#include <sys/utsname.h>

static bool adopt_file(struct annotated_file *code, const struct build_search *search,
		       const struct object_file *sampled, struct error *error)
{
	if (!search->file)
		return *error = search->error, false;
	code->file = search->file;
	code->path = search->found_at;
	code->owner = sampled && sampled->is_foreign ? (uid_t)-1 : code->file->status.st_uid;
	code->is_unverified = !sampled && !*search->build_id;
	object_file_read_symbols(code->file);
	return true;
}

static bool open_file(struct annotated_file *code, const struct object_file *sampled,
		      const char *symfs, struct error *error)
{
	const struct image *image = code->image;
	struct build_search search = { image->path, image->name, image->build_id, .symfs = symfs };

	/* It is opened again, since it may have been overwritten. */
	if (sampled)
		build_search_try(&search, descriptor_copy(sampled->fd), image->path);
	else if (!strcmp(image->path, VDSO_PATH))
		build_search_try(&search, object_file_copy_vdso(), "this machine's vDSO");
	build_search_run(&search);
	return adopt_file(code, &search, sampled, error);
}

static bool open_vmlinux(struct annotated_file *code, const char *path, struct error *error)
{
	const struct image *image = code->image;
	struct build_search search = { image->path, image->name, image->build_id, .symfs = NULL };
	int fd = file_open_regular(AT_FDCWD, "%s", path);

	if (fd < 0)
		return error_set(error, "cannot open %s: %s", path, strerror(errno));
	if (!build_search_try(&search, fd, path) && !search.error.message[0])
		return error_set(error,
				 "%s is not an ELF file with code; --vmlinux needs the "
				 "uncompressed kernel, not vmlinuz",
				 path);
	return adopt_file(code, &search, NULL, error);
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
static bool open_memory(struct annotated_file *code, struct error *error)
{
	int fd = file_open_regular(AT_FDCWD, "/proc/kcore");
	struct kernel_symbols running = { 0 };

	if (fd < 0)
		return error_set(
			error,
			"cannot read the kernel's code from /proc/kcore: %s; %sgive --vmlinux",
			strerror(errno), errno == ENOENT ? "" : "run as root, or ");
	kernel_symbols_load(&running, &(struct kernel_symbol_files){ 0 }, error);

	const struct symbol *start = symbol_table_find_name(&running.table, "_stext");
	const struct symbol *linked =
		code->file ? symbol_table_find_name(&code->file->symbols, "_stext") : start;
	if (start && linked) {
		code->memory = object_file_open(fd, &(struct debug_search){ "", .root = -1 },
						OBJECT_SAME_INODE);
		code->memory_slide = start->start - linked->start;
	}
	if (code->memory && !code->file) {
		object_file_give_symbols(code->memory, &running.table, true);
		code->path = xstrdup("/proc/kcore");
	}
	kernel_symbols_free(&running);
	file_close(&fd);
	return code->memory ||
	       error_set(error, "cannot find the kernel's code, since " KERNEL_HIDDEN_ADVICE
				"; or give --vmlinux");
}

static bool open_kernel(struct annotated_file *code, const char *release, const char *vmlinux,
			struct error *error)
{
	bool is_module = strcmp(code->image->name, "[kernel]") != 0;

	if (vmlinux && !is_module && !open_vmlinux(code, vmlinux, error))
		return false;
	if (is_running_kernel(code->image, release))
		return open_memory(code, error) || code->file;
	return code->file ||
	       error_set(error, is_module ? "the code of a module can be read only on the kernel "
					    "that it was profiled on"
					  : "the profile is not known to be of the running kernel; "
					    "give --vmlinux the kernel that it is of");
}

bool annotated_file_open(struct annotated_file *code, const struct image *image,
			 const struct object_file *sampled, const char *release,
			 const struct symbol_paths *where, struct error *error)
{
	if (code->image == image && code->path)
		return true;
	annotated_file_close(code);
	code->image = image;
	if (image->kind == IMAGE_KERNEL)
		return open_kernel(code, release, where->kernel_files.vmlinux, error);
	if (image->kind == IMAGE_FILE)
		return open_file(code, sampled, where->symfs, error);
	return error_set(error, image->kind == IMAGE_JIT
					? "code that is compiled at run time is in no file"
					: "the profile does not say which file this is from");
}

void annotated_file_close(struct annotated_file *code)
{
	object_file_close(code->file);
	object_file_close(code->memory);
	free(code->path);
	*code = (struct annotated_file){ 0 };
}
