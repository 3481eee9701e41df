/*
 * Which file is which. A device and an inode number do not always tell: btrfs repeats the numbers
 * in each subvolume, and each overlayfs mount gives the files of its layers a device of its own.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

enum numbering {
	NUMBERS_ARE_UNIQUE,
	NUMBERS_BY_SUBVOLUME, /* a mapping has the device of the whole file system */
	NUMBERS_OF_LAYERS,    /* a mapping may have those of the overlay, or of the file below it */
};

/* Asks the file system, which may not answer. */
enum numbering file_numbering(int fd);
/* On btrfs, which change created the inode; a snapshot keeps that. Elsewhere 0. */
uint32_t file_generation(int fd);
/* overlayfs may put the number of a layer in the high bits. */
bool file_numbers_match(uint64_t inode, uint64_t other);
/* A key for a map. It differs between files, and after any change to one, even of its name. */
uint64_t file_version_key(const struct stat *status);
/* The same for one file through any mount; but also for a file and its snapshot. */
uint64_t file_likeness_key(const struct stat *status);
/* Whether they are one file to the kernel, so that a uprobe in one is in the other. It may read. */
bool file_is_same(int fd, int other);

static inline bool file_looks_same(const struct stat *status, const struct stat *other)
{
	return file_likeness_key(status) == file_likeness_key(other);
}
