#include "resolve/mapped_file.h"

#include "base/bounded_call.h"
#include "base/clock.h"
#include "base/descriptors.h"
#include "base/file.h"
#include "base/foreign_file.h"
#include "symbols/object_file.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <sys/statfs.h>

#define DELETED_MARK " (deleted)"

static bool is_vdso(const struct code_mapping *mapping)
{
	return !strcmp(mapping->path, VDSO_PATH);
}

bool mapping_has_file(const struct code_mapping *mapping)
{
	static const char *const anonymous[] = { "//", "/dev/zero", "/anon_hugepage", "/SYSV" };

	for (size_t i = 0; i < ARRAY_SIZE(anonymous); i++)
		if (text_starts_with(mapping->path, anonymous[i]) &&
		    !text_starts_with(mapping->path, "//toolong"))
			return false;
	/* A 32-bit process has another vDSO than ours, and maps it low. */
	return mapping->path[0] == '/' || (is_vdso(mapping) && mapping->start > UINT32_MAX);
}

char *mapping_path(const struct code_mapping *mapping)
{
	const char *path = mapping->path;

	return xstrndup(path,
			strlen(path) -
				(text_ends_with(path, DELETED_MARK) ? strlen(DELETED_MARK) : 0));
}

/* These file systems give stat() another device than they give a mapping. */
static bool has_virtual_devices(int fd)
{
	struct statfs system;

	return !fstatfs(fd, &system) &&
	       (system.f_type == OVERLAYFS_SUPER_MAGIC || system.f_type == BTRFS_SUPER_MAGIC);
}

/* Inode numbers are reused, and a file that nobody runs any more can be overwritten. */
static bool changed_since(const struct stat *status, uint64_t time)
{
	uint64_t now = clock_read(CLOCK_REALTIME), changed = timespec_ns(status->st_ctim);

	return time && changed > now - (clock_now() - time) && changed <= now;
}

/* Returns `fd` if it is the mapped file; else closes it. `time` is 0 where it cannot have changed.
 */
static int verify(int fd, const struct code_mapping *mapping, uint64_t time)
{
	struct stat status;

	if (fd >= 0 && (fstat(fd, &status) || status.st_ino != mapping->inode ||
			(status.st_dev != mapping->device && !has_virtual_devices(fd)) ||
			changed_since(&status, time))) {
		file_close(&fd);
		errno = ESTALE;
	}
	return fd;
}

/* As `tid` sees the path, or as we do if that is 0. */
static int open_by_path(const struct code_mapping *mapping, uint32_t tid, uint64_t time)
{
	char root_path[32];

	snprintf(root_path, sizeof(root_path), "/proc/%u/root", tid);

	int root = descriptor_noted(open(tid ? root_path : "/", O_PATH | O_DIRECTORY | O_CLOEXEC));
	int fd =
		root < 0 ? -1 : verify(file_open_regular(root, "%s", mapping->path), mapping, time);
	file_close(&root);
	return fd;
}

struct opening {
	struct bounded_call base;
	struct code_mapping mapping;
	struct mapper mapper;
	char path[PATH_MAX];

	int fd, root;
	struct stat status;
	const char *problem;
};

/* Opens a link in /proc only if it leads to the file: another's file system may not answer. */
static int open_link(struct opening *opening, const char *name)
{
	struct stat status;
	char link[96];

	snprintf(link, sizeof(link), "/proc/%u/%s", opening->mapper.tid, name);
	opening->base.cause = CAUSE_TASK(opening->mapper.tid);

	bool is_same =
		foreign_stat(AT_FDCWD, link, &status) && status.st_ino == opening->mapping.inode;
	opening->base.cause = CAUSE_DEVICE(opening->mapping.device);
	return is_same ? verify(file_open_regular(AT_FDCWD, "%s", link), &opening->mapping, 0) : -1;
}

static int find_file(struct opening *opening)
{
	const struct code_mapping *mapping = &opening->mapping;
	const struct mapper *mapper = &opening->mapper;
	char range[64];

	/* map_files takes privilege and the exact range; exe serves the program, even if deleted.
	 */
	snprintf(range, sizeof(range), "map_files/%" PRIx64 "-%" PRIx64, mapping->start,
		 mapping->end);

	int fd = open_link(opening, range);
	if (fd < 0)
		fd = open_link(opening, "exe");
	if (fd < 0)
		fd = open_by_path(mapping, mapper->tid, mapper->time);
	if (fd < 0 && mapper->parent)
		fd = open_by_path(mapping, mapper->parent, mapper->time);
	if (fd < 0)
		fd = open_by_path(mapping, 0, mapper->time);

	if (errno == EACCES || errno == EPERM)
		opening->problem = "you may not read this file; run as root";
	else if (errno == EMFILE || errno == ENFILE || errno == ENOMEM || errno == EIO)
		opening->problem = descriptors_strerror(errno);
	else
		opening->problem =
			"this file was deleted or replaced before it could be read; root can "
			"read it while its process lives";
	return fd;
}

static void open_file(void *argument)
{
	struct opening *opening = argument;
	const struct mapper *mapper = &opening->mapper;

	opening->mapping.path = opening->path;
	opening->problem = "the vDSO could not be copied";
	opening->fd = is_vdso(&opening->mapping) ? object_file_copy_vdso() : find_file(opening);
	if (opening->fd < 0)
		return;
	fstat(opening->fd, &opening->status);
	opening->root = procfs_open_foreign_root(mapper->tid);
	if (opening->root < 0 && mapper->parent && !procfs_is_alive(mapper->tid))
		opening->root = procfs_open_foreign_root(mapper->parent);
}

static void close_file(void *argument)
{
	struct opening *opening = argument;

	file_close(&opening->fd);
	file_close(&opening->root);
}

static void try_opening(struct opening *opening, const struct mapper *mapper)
{
	opening->base = (struct bounded_call){ open_file, close_file, CAUSE_TASK(mapper->tid) };
	opening->mapper = *mapper;
	text_copy(opening->path, opening->mapping.path);
	if (bounded_call_is_stuck_on(CAUSE_DEVICE(opening->mapping.device)) ||
	    !bounded_call_run(&opening->base, sizeof(*opening)))
		opening->problem = NOT_ANSWERING;
}

bool mapped_file_changed(const struct mapped_file *file)
{
	struct stat now;

	return file->fd >= 0 &&
	       (!foreign_stat(file->fd, "", &now) || now.st_size != file->opened_as.st_size ||
		timespec_ns(now.st_mtim) != timespec_ns(file->opened_as.st_mtim));
}

struct mapped_file *mapped_file_get(struct map *cache, const struct code_mapping *mapping,
				    const struct mapper *mapper)
{
	/* While we hold a file open, no other can have its inode. */
	uint64_t key = mapper ? hash_mix(mapping->device, mapping->inode)
			      : hash_text(hash_text(0, mapping->path), mapping->build_id ?: "");
	struct mapped_file *file = map_pointer(cache, key);

	if (!file || (mapper && (file->fd < 0 || mapped_file_changed(file)))) {
		struct opening opening = {
			.mapping = *mapping, .fd = -1, .root = -1, .problem = ""
		};

		if (mapper)
			try_opening(&opening, mapper);
		file = map_insert(cache, key)->pointer = NEW(struct mapped_file);
		*file = (struct mapped_file){
			0,
			cache,
			key,
			mapping_path(mapping),
			opening.fd,
			opening.root,
			opening.status,
			opening.problem,
			.build_id = mapper ? NULL : xstrdup(mapping->build_id ?: "")
		};
	}
	file->references++;
	return file;
}

void mapped_file_release(struct mapped_file *file)
{
	if (!file || --file->references)
		return;
	if (map_pointer(file->cache, file->key) == file)
		map_remove(file->cache, file->key);
	foreign_close(&file->fd);
	file_close(&file->root);
	free(file->build_id);
	free(file->path);
	free(file);
}
