#include "base/file_identity.h"

#include "base/clock.h"
#include "base/descriptors.h"
#include "base/file.h"
#include "base/foreign_file.h"
#include "base/map.h"

#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/statfs.h>
#include <unistd.h>

#define BCACHEFS_MAGIC 0xca451a4eU
/* Of an entry of /proc/PID/pagemap. */
#define PAGEMAP_IS_PRESENT (UINT64_C(1) << 63)
#define PAGE_FRAME_MASK ((UINT64_C(1) << 55) - 1)

static uint32_t type_of(int fd)
{
	struct statfs system;

	return fstatfs(fd, &system) ? 0 : (uint32_t)system.f_type;
}

enum numbering file_numbering(int fd)
{
	switch (type_of(fd)) {
	case BTRFS_SUPER_MAGIC:
	case BCACHEFS_MAGIC:
		return NUMBERS_BY_SUBVOLUME;
	case OVERLAYFS_SUPER_MAGIC:
		return NUMBERS_OF_LAYERS;
	default:
		return NUMBERS_ARE_UNIQUE;
	}
}

uint32_t file_generation(int fd)
{
	/* The request is declared with a long, and fills in an int. */
	uint32_t answer[2] = { 0 };

	return type_of(fd) == BTRFS_SUPER_MAGIC && !ioctl(fd, FS_IOC_GETVERSION, answer) ? answer[0]
											 : 0;
}

bool file_numbers_match(uint64_t inode, uint64_t other)
{
	return (uint32_t)inode == (uint32_t)other;
}

uint64_t file_version_key(const struct stat *status)
{
	return hash_mix(hash_mix(file_inode_key(status), (uint64_t)status->st_size),
			hash_mix(timespec_ns(status->st_mtim), timespec_ns(status->st_ctim)));
}

uint64_t file_likeness_key(const struct stat *status)
{
	return hash_mix(hash_mix((uint32_t)status->st_ino, (uint64_t)status->st_size),
			timespec_ns(status->st_mtim));
}

/* Where the file's first page lies in memory. 0 if unknown, as it is without CAP_SYS_ADMIN. */
static uint64_t first_page_frame(int pagemap, int fd)
{
	/* It is never touched, since the file may shrink. */
	void *page = mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_POPULATE, fd, 0);
	uint64_t entry = 0;

	if (page == MAP_FAILED)
		return 0;

	uintptr_t number = (uintptr_t)page / (uintptr_t)getpagesize();
	ssize_t got = pread(pagemap, &entry, sizeof(entry), (off_t)(number * sizeof(entry)));
	munmap(page, 1);
	return got == sizeof(entry) && entry & PAGEMAP_IS_PRESENT ? entry & PAGE_FRAME_MASK : 0;
}

/* Nothing tells which inode lies below an overlay, but one inode has one page cache. */
static bool share_pages(int fd, int other, bool if_unknown)
{
	int pagemap = descriptor_noted(open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC));
	uint64_t before = first_page_frame(pagemap, fd), theirs = first_page_frame(pagemap, other);
	/* The kernel may move the page meanwhile. */
	uint64_t after = first_page_frame(pagemap, fd);

	file_close(&pagemap);
	return before && theirs && after ? theirs == before || theirs == after : if_unknown;
}

bool file_is_same(int fd, int other)
{
	struct stat ours, theirs;

	if (!foreign_stat(fd, "", &ours) || !foreign_stat(other, "", &theirs) ||
	    ours.st_size != theirs.st_size)
		return false;
	if (file_version_key(&ours) == file_version_key(&theirs))
		return true;
	return (file_numbering(fd) == NUMBERS_OF_LAYERS ||
		file_numbering(other) == NUMBERS_OF_LAYERS) &&
	       share_pages(fd, other,
			   file_looks_same(&ours, &theirs) &&
				   timespec_ns(ours.st_ctim) == timespec_ns(theirs.st_ctim));
}
