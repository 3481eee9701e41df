#include "resolve/mapped_file.h"

#include "base/bounded_call.h"
#include "base/clock.h"
#include "base/descriptors.h"
#include "base/file.h"
#include "base/file_identity.h"
#include "base/foreign_file.h"
#include "symbols/object_file.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/sysmacros.h>
#include <unistd.h>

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

static size_t unmarked_length(const char *path)
{
	return strlen(path) - (text_ends_with(path, DELETED_MARK) ? strlen(DELETED_MARK) : 0);
}

char *mapping_path(const struct code_mapping *mapping)
{
	return xstrndup(mapping->path, unmarked_length(mapping->path));
}

/* A path starts at the root of whoever asks, or at that of an overlay's layer. */
static bool paths_end_alike(const char *path, const char *other)
{
	size_t length = unmarked_length(path), other_length = unmarked_length(other);
	size_t common = MIN(length, other_length);

	return common && !memcmp(path + length - common, other + other_length - common, common);
}

/* Inode numbers are reused, and a file that nobody runs any more can be overwritten. */
static bool changed_since(const struct stat *status, uint64_t time)
{
	uint64_t now = clock_read(CLOCK_REALTIME), changed = timespec_ns(status->st_ctim);

	return time && changed > now - (clock_now() - time) && changed <= now;
}

struct opening {
	struct bounded_call base;
	struct code_mapping mapping;
	struct mapper mapper;
	char path[PATH_MAX];
	uint64_t known_version; /* of the file that last had these numbers, or 0 */
	bool must_not_guess;

	int fd, root;
	struct stat status;
	uint32_t generation;
	bool may_share_numbers, is_known;
	const char *problem;
};

/* How a file was found. */
enum lead {
	LEAD_LINK,	   /* in /proc, with the mapping's path or just after it was listed */
	LEAD_RENAMED_LINK, /* or it leads to a later file in the same place */
	LEAD_OWN_PATH,	   /* as its process sees that */
	LEAD_OTHER_PATH,
};

static bool is_the_mapped_file(struct opening *opening, int fd, enum lead lead)
{
	const struct code_mapping *mapping = &opening->mapping;
	const struct stat *status = &opening->status;
	enum numbering numbering = file_numbering(fd);
	bool has_changed = changed_since(status, opening->mapper.time);

	opening->generation = numbering == NUMBERS_BY_SUBVOLUME ? file_generation(fd) : 0;
	opening->may_share_numbers = numbering == NUMBERS_BY_SUBVOLUME ||
				     (numbering == NUMBERS_OF_LAYERS && !major(mapping->device));
	if ((has_changed && lead != LEAD_LINK && lead != LEAD_RENAMED_LINK) ||
	    (opening->may_share_numbers && lead == LEAD_RENAMED_LINK))
		return false;
	switch (numbering) {
	case NUMBERS_BY_SUBVOLUME:
		return status->st_ino == mapping->inode &&
		       major(status->st_dev) == major(mapping->device) &&
		       (!mapping->generation || !opening->generation ||
			mapping->generation == opening->generation);
	case NUMBERS_OF_LAYERS:
		/* A file that has been copied up keeps the number of its original, but only in
		 * stat(). */
		return file_numbers_match(status->st_ino, mapping->inode) ||
		       (!has_changed &&
			(lead == LEAD_LINK || (lead == LEAD_OWN_PATH && opening->mapper.time)));
	default:
		return status->st_ino == mapping->inode && status->st_dev == mapping->device;
	}
}

/* Returns `fd` if it is the mapped file; else closes it. */
static int verify(struct opening *opening, int fd, enum lead lead)
{
	if (fd >= 0 && (fstat(fd, &opening->status) || !is_the_mapped_file(opening, fd, lead))) {
		file_close(&fd);
		errno = ESTALE;
	}
	return fd;
}

/* As `tid` sees the path, or as we do if that is 0. */
static int open_by_path(struct opening *opening, uint32_t tid)
{
	char root_path[32];

	snprintf(root_path, sizeof(root_path), "/proc/%u/root", tid);

	int root = descriptor_noted(open(tid ? root_path : "/", O_PATH | O_DIRECTORY | O_CLOEXEC));
	int fd = root < 0 ? -1 : file_open_regular(root, "%s", opening->path);
	file_close(&root);
	return verify(opening, fd, tid == opening->mapper.tid ? LEAD_OWN_PATH : LEAD_OTHER_PATH);
}

/* Opens a link in /proc only if it leads to the file: another's file system may not answer. */
static int open_link(struct opening *opening, const char *name, bool is_current)
{
	char link[96], target[PATH_MAX] = "";
	struct stat status;

	snprintf(link, sizeof(link), "/proc/%u/%s", opening->mapper.tid, name);
	opening->base.cause = CAUSE_TASK(opening->mapper.tid);

	bool is_there = foreign_stat(AT_FDCWD, link, &status);
	bool has_path = is_there && readlink(link, target, sizeof(target) - 1) > 0 &&
			paths_end_alike(target, opening->path);
	opening->base.cause = CAUSE_DEVICE(opening->mapping.device);
	if (!has_path && !(is_there && file_numbers_match(status.st_ino, opening->mapping.inode)))
		return -1;
	return verify(opening, file_open_regular(AT_FDCWD, "%s", link),
		      has_path || is_current ? LEAD_LINK : LEAD_RENAMED_LINK);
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

	int fd = open_link(opening, range, !mapper->time);
	if (fd < 0)
		fd = open_link(opening, "exe", false);
	if (fd < 0)
		fd = open_by_path(opening, mapper->tid);
	if (fd < 0 && opening->must_not_guess && errno != EACCES && errno != EMFILE) {
		opening->problem = "two different files have this path and inode number, and the "
				   "process left before it could be seen which one it ran";
		return -1;
	}
	if (fd < 0 && mapper->parent && !opening->must_not_guess)
		fd = open_by_path(opening, mapper->parent);
	if (fd < 0 && !opening->must_not_guess)
		fd = open_by_path(opening, 0);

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

uint64_t mapping_numbers_key(const struct code_mapping *mapping)
{
	return hash_mix(mapping->device, mapping->inode);
}

static uint64_t version_of(const struct opening *opening)
{
	return hash_mix(mapping_numbers_key(&opening->mapping), file_version_key(&opening->status));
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
	if (is_vdso(&opening->mapping))
		fstat(opening->fd, &opening->status);
	opening->is_known = version_of(opening) == opening->known_version;
	if (opening->is_known) {
		file_close(&opening->fd);
		return;
	}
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
	opening->base =
		(struct bounded_call){ open_file, close_file, .cause = CAUSE_TASK(mapper->tid) };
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

static bool has_path_of(const struct mapped_file *file, const struct code_mapping *mapping)
{
	return strlen(file->path) == unmarked_length(mapping->path) &&
	       text_starts_with(mapping->path, file->path);
}

/* While we hold a file of a plain disk open, no other can have its numbers. */
static bool is_surely(const struct mapped_file *known, const struct code_mapping *mapping)
{
	/* A server may be exporting several subvolumes as one device. */
	return !known->may_share_numbers && (major(mapping->device) || has_path_of(known, mapping));
}

/* For a mapping whose own file is out of reach. */
static bool is_likely(const struct mapped_file *known, const struct code_mapping *mapping)
{
	return !known->has_double && has_path_of(known, mapping) &&
	       (!known->generation || !mapping->generation ||
		known->generation == mapping->generation);
}

static struct mapped_file *add_file(struct map *cache, uint64_t key, const struct opening *opening,
				    const struct code_mapping *mapping)
{
	struct mapped_file *file = NEW(struct mapped_file);

	*file = (struct mapped_file){ .cache = cache,
				      .key = key,
				      .version = opening->fd < 0 ? key : version_of(opening),
				      .path = mapping_path(mapping),
				      .fd = opening->fd,
				      .root = opening->root,
				      .opened_as = opening->status,
				      .generation = opening->generation,
				      .may_share_numbers = opening->may_share_numbers,
				      .problem = opening->problem };
	map_insert(cache, file->version)->pointer = file;
	return file;
}

static struct mapped_file *get_recorded(struct map *cache, const struct code_mapping *mapping)
{
	uint64_t key = hash_text(hash_text(0, mapping->path), mapping->build_id ?: "");
	struct mapped_file *file = map_pointer(cache, key);

	if (!file) {
		file = add_file(cache, key,
				&(struct opening){ .fd = -1,
						   .root = -1,
						   .status.st_ino = mapping->inode,
						   .problem = "" },
				mapping);
		file->build_id = xstrdup(mapping->build_id ?: "");
	}
	return file;
}

static struct mapped_file *get_live(struct map *cache, const struct code_mapping *mapping,
				    const struct mapper *mapper)
{
	uint64_t key = mapping_numbers_key(mapping);
	struct mapped_file *known = map_pointer(cache, key);

	if (known && (known->fd < 0 || mapped_file_changed(known)))
		known = NULL;
	if (known && is_surely(known, mapping))
		return known;

	bool has_same_path = known && has_path_of(known, mapping);
	struct opening opening = { .mapping = *mapping,
				   .known_version = known ? known->version : 0,
				   .must_not_guess = has_same_path && known->has_double,
				   .fd = -1,
				   .root = -1 };
	try_opening(&opening, mapper);
	if (known && opening.fd < 0 && (opening.is_known || is_likely(known, mapping)))
		return known;
	/* The cache keeps the one that can be read. */
	if (known && opening.fd < 0)
		return add_file(cache, hash_text(key, mapping->path), &opening, mapping);

	struct mapped_file *file = opening.fd < 0 ? NULL : map_pointer(cache, version_of(&opening));
	if (file) {
		foreign_close(&opening.fd);
		file_close(&opening.root);
	} else {
		file = add_file(cache, key, &opening, mapping);
	}
	if (has_same_path &&
	    (known->has_double || !file_looks_same(&known->opened_as, &file->opened_as)))
		known->has_double = file->has_double = true;
	return map_insert(cache, key)->pointer = file;
}

struct mapped_file *mapped_file_get(struct map *cache, const struct code_mapping *mapping,
				    const struct mapper *mapper)
{
	struct mapped_file *file =
		mapper ? get_live(cache, mapping, mapper) : get_recorded(cache, mapping);

	file->references++;
	return file;
}

static void leave_cache(const struct mapped_file *file, uint64_t key)
{
	if (map_pointer(file->cache, key) == file)
		map_remove(file->cache, key);
}

void mapped_file_release(struct mapped_file *file)
{
	if (!file || --file->references)
		return;
	leave_cache(file, file->key);
	leave_cache(file, file->version);
	foreign_close(&file->fd);
	file_close(&file->root);
	free(file->build_id);
	free(file->path);
	free(file);
}
