#include "symbols/object_file.h"

#include "base/clock.h"
#include "base/descriptors.h"
#include "base/file.h"
#include "base/foreign_file.h"
#include "base/map.h"
#include "symbols/arch/arch.h"
#include "symbols/dwarf/debug_info.h"
#include "symbols/elf/elf_unwind.h"
#include "symbols/elf/fingerprint.h"

#include <errno.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

/* By both keys of each. The lock also guards their references, and is never held over a read. */
static struct map open_files;
static pthread_mutex_t open_files_lock = PTHREAD_MUTEX_INITIALIZER;

struct object_file *object_file_of_dwarf(const char *path, int debug_fd, int shared_fd)
{
	struct object_file *file = NEW(struct object_file);

	*file = (struct object_file){ xstrdup(path),
				      -1,
				      debug_fd,
				      shared_fd,
				      .root = -1,
				      .symbols_lock = PTHREAD_MUTEX_INITIALIZER,
				      .has_dwarf = debug_fd >= 0,
				      .references = 1 };
	return file;
}

/* A stripped copy has the build id of its original, and some builds all get the same one. */
static void identify(struct object_file *file, Elf *elf, int fd)
{
	const struct stat *status = &file->status;
	uint64_t key = hash_text((uint64_t)status->st_size, text_basename(file->path));

	file->build_id = elf_file_build_id(elf);
	key = hash_mix(hash_text(key, file->build_id ?: ""), elf_fingerprint(elf, fd));
	file->inode_key = hash_mix(hash_mix(hash_mix(key, status->st_dev), status->st_ino),
				   timespec_ns(status->st_mtim));
	file->build_key = file->build_id ? key : file->inode_key;
}

static void stop_sharing(const struct object_file *file, uint64_t key)
{
	if (map_pointer(&open_files, key) == file)
		map_remove(&open_files, key);
}

/* Its readers on other threads go on undisturbed, since the number stays the same. */
static void take_hold_again(struct object_file *known, const struct object_file *file, int fd,
			    int root)
{
	if (file->inode_key != known->inode_key)
		stop_sharing(known, known->inode_key);
	known->is_let_go = dup3(fd, known->fd, O_CLOEXEC) < 0;
	known->copied_sizes[0] = 0;
	if (known->root >= 0 && root >= 0)
		dup3(root, known->root, O_CLOEXEC);
}

/* A new reference to an open file that matches; or else `file` itself, if that has been loaded. */
static struct object_file *share(struct object_file *file, int fd, int root,
				 enum object_match match)
{
	pthread_mutex_lock(&open_files_lock);

	struct object_file *known = map_pointer(
		&open_files, match == OBJECT_SAME_INODE ? file->inode_key : file->build_key);
	if (known) {
		known->references++;
		if (known->is_let_go)
			take_hold_again(known, file, fd, root);
	} else if (file->fd >= 0) {
		known = map_insert(&open_files, file->inode_key)->pointer = file;
		if (!map_find(&open_files, file->build_key))
			map_insert(&open_files, file->build_key)->pointer = file;
	}
	pthread_mutex_unlock(&open_files_lock);
	return known;
}

/* Split units are sought only when they are needed. They cannot do without .debug_addr. */
static void find_other_dwarf(struct object_file *file, Elf *debug,
			     const struct debug_search *search)
{
	struct elf_section section;

	text_replace(&file->symfs, search->symfs);
	if (elf_file_find_section(debug, ".debug_addr", &section) ||
	    elf_file_find_section(debug, ".zdebug_addr", &section))
		file->root = descriptor_copy(search->root);
	if (debug_file_needs_shared(debug))
		file->shared_fd = debug_file_find_shared(debug, object_file_dwarf_fd(file), search,
							 &(struct error){ 0 });
}

static void load(struct object_file *file, Elf *elf, const GElf_Ehdr *header,
		 const struct debug_search *search)
{
	struct elf_section section = { 0 };
	GElf_Phdr segment;

	file->may_stall = foreign_may_stall(file->fd);
	file->machine = header->e_machine;
	file->is_native = file->machine == ARCH_ELF_MACHINE && gelf_getclass(elf) == ELFCLASS64 &&
			  header->e_ident[EI_DATA] == ELFDATA2LSB;
	file->is_foreign = search->root >= 0;
	file->is_vdso = !strcmp(file->path, VDSO_PATH);
	file->is_libc = strstr(file->path, "/libc.so.") || strstr(file->path, "/libc-2.");
	file->has_code = !elf_file_next_section(elf, &section) ||
			 elf_file_find_section(elf, ".text", &section);
	file->runtime = runtime_exports_read(elf);
	if (!elf_file_has_dwarf(elf))
		file->debug_fd = debug_file_find(elf, file->build_id, search);

	Elf *debug = elf_file_open(file->debug_fd);
	file->has_dwarf = elf_file_has_dwarf(debug ?: elf);
	find_other_dwarf(file, debug ?: elf, search);
	for (int index = 0; elf_file_next_segment(elf, PT_LOAD, &index, &segment);)
		vec_push(&file->segments, { segment.p_offset, segment.p_vaddr, segment.p_filesz,
					    segment.p_flags & PF_X });
	if (file->is_native && file->segments.count) {
		file->unwind.base = file->segments.items[0].address;
		elf_unwind_load(&file->unwind, elf, debug, file->is_vdso, header->e_entry);
	}
	elf_end(debug);
}

struct object_file *object_file_open(int fd, const struct debug_search *search,
				     enum object_match match)
{
	struct object_file *own = object_file_of_dwarf(search->path, -1, -1), *file = NULL;
	Elf *elf = elf_file_open(fd);
	int failure = ENOEXEC;
	GElf_Ehdr header;

	if (elf && gelf_getehdr(elf, &header) && !fstat(fd, &own->status)) {
		identify(own, elf, fd);
		file = share(own, fd, search->root, match);
		failure = match == OBJECT_ALREADY_OPEN ? ENOENT : EMFILE;
	}
	if (!file && failure == EMFILE && (own->fd = descriptor_copy(fd)) >= 0) {
		load(own, elf, &header, search);
		file = share(own, fd, search->root, match);
	}
	elf_end(elf);
	if (file != own)
		object_file_close(own);
	errno = failure;
	return file;
}

/* All but what a downloaded one borrows. */
static void destroy_names(struct object_file *file)
{
	if (!file)
		return;
	debug_info_close(file->idle_dwarf);
	symbol_table_free(&file->symbols);
	foreign_close(&file->debug_fd);
	foreign_close(&file->shared_fd);
	free(file->path);
	free(file);
}

static int copy_of(int fd, uint64_t size)
{
	int copy = memfd_create("copy", MFD_CLOEXEC);

	for (off_t at = 0; (uint64_t)at < size && sendfile(copy, fd, &at, size - (uint64_t)at) > 0;)
		;
	return copy;
}

static bool is_alone(const struct object_file *file)
{
	pthread_mutex_lock(&open_files_lock);
	bool alone = file->references == 1;
	pthread_mutex_unlock(&open_files_lock);
	return alone;
}

/* The lock is held for the swap alone, since reading or closing the file may get stuck. */
static bool swap_for_copy(struct object_file *file, size_t index, int fd, uint64_t size)
{
	int copy = copy_of(fd, size), original = fcntl(fd, F_DUPFD_CLOEXEC, 0);

	pthread_mutex_lock(&open_files_lock);
	bool is_swapped = file->references == 1 && original >= 0 && dup3(copy, fd, O_CLOEXEC) >= 0;
	if (is_swapped) {
		file->is_let_go = true;
		file->copied_sizes[index] = size;
	}
	pthread_mutex_unlock(&open_files_lock);
	file_close(&copy);
	foreign_close(&original);
	return is_swapped;
}

/* Nothing is found below an empty file, and the number stays the same for those who have it. */
static void let_go_of_root(const struct object_file *file)
{
	int empty = file->root < 0 ? -1 : copy_of(file->root, 0);

	if (empty >= 0)
		dup3(empty, file->root, O_CLOEXEC);
	file_close(&empty);
}

bool object_file_let_go(struct object_file *file, uint64_t *room)
{
	const int descriptors[] = { file->fd, file->debug_fd, file->shared_fd };
	struct stat status;

	if (!is_alone(file))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(descriptors); i++) {
		/* After it has been taken hold of again, the file may be another copy of the build.
		 */
		if (fstat(descriptors[i], &status) ||
		    (i ? status.st_dev != file->status.st_dev : file->is_let_go))
			continue;

		uint64_t size = (uint64_t)status.st_size <= *room ? (uint64_t)status.st_size : 0;
		if (!swap_for_copy(file, i, descriptors[i], size))
			return false;
		*room -= size;
	}
	let_go_of_root(file);
	return true;
}

void object_file_close(struct object_file *file)
{
	if (!file)
		return;
	pthread_mutex_lock(&open_files_lock);

	bool is_last = !--file->references;
	if (is_last) {
		stop_sharing(file, file->build_key);
		stop_sharing(file, file->inode_key);
	}
	pthread_mutex_unlock(&open_files_lock);
	if (!is_last)
		return;
	destroy_names(file->downloaded);
	free(file->build_id);
	free(file->symfs);
	file_close(&file->root);
	vec_free(&file->segments);
	vec_free(&file->far_targets);
	runtime_exports_free(&file->runtime);
	unwind_table_free(&file->unwind);
	foreign_close(&file->fd);
	destroy_names(file);
}

bool object_file_offset_of(const struct object_file *file, uint64_t address, uint64_t *offset)
{
	vec_foreach(segment, &file->segments) {
		if (address - segment->address < segment->size) {
			*offset = address - segment->address + segment->offset;
			return true;
		}
	}
	return false;
}

const struct segment *object_file_segment_at(const struct object_file *file, uint64_t offset)
{
	vec_foreach(segment, &file->segments)
		if (offset - segment->offset < segment->size)
			return segment;
	return NULL;
}

bool object_file_address_of(const struct object_file *file, uint64_t offset, uint64_t *address)
{
	const struct segment *segment = object_file_segment_at(file, offset);

	if (segment)
		*address = offset - segment->offset + segment->address;
	return segment;
}

bool object_file_read(const struct object_file *file, uint64_t address, void *bytes, size_t size)
{
	uint64_t offset;

	if (!object_file_offset_of(file, address, &offset))
		return false;
	return file->may_stall ? foreign_read(file->fd, bytes, size, offset)
			       : pread(file->fd, bytes, size, (off_t)offset) == (ssize_t)size;
}

static struct debug_info *borrow_dwarf(struct object_file *file, enum dwarf_use use)
{
	struct debug_info *info = atomic_exchange(&file->idle_dwarf, NULL);

	if (info && !debug_info_serves(info, use)) {
		debug_info_close(info);
		info = NULL;
	}
	if (!info && file->has_dwarf) {
		info = debug_info_open(
			object_file_dwarf_fd(file), file->shared_fd, use,
			&(struct debug_search){ file->path, file->root, file->symfs });
		file->has_dwarf = info != NULL;
	}
	return info;
}

struct debug_info *object_file_borrow_dwarf(struct object_file *file)
{
	return borrow_dwarf(file, DWARF_FOR_ALL);
}

struct debug_info *object_file_borrow_inlines(struct object_file *file)
{
	return borrow_dwarf(file, DWARF_FOR_INLINES);
}

void object_file_return_dwarf(struct object_file *file, struct debug_info *info)
{
	if (info)
		debug_info_close(atomic_exchange(&file->idle_dwarf, info));
}

int object_file_copy_vdso(void)
{
	const ElfW(Ehdr) *header = (const ElfW(Ehdr) *)getauxval(AT_SYSINFO_EHDR);
	int fd = header ? descriptor_noted(memfd_create("vdso", MFD_CLOEXEC)) : -1;

	/* The section headers come last. */
	if (fd >= 0 &&
	    !file_write_all(fd, header,
			    header->e_shoff + (size_t)header->e_shnum * header->e_shentsize))
		file_close(&fd);
	return fd;
}
