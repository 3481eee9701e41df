/* Finds the very build of a profile's image on this machine, and reads its code, names and lines.
 */
#pragma once

#include "model/event.h"
#include "symbols/dwarf/debug_info.h"
#include "symbols/elf/binary.h"
#include "symbols/symbol_paths.h"

struct image_code {
	const struct image *image;
	struct binary *binary; /* NULL for a kernel without --vmlinux */
	struct binary *memory; /* the running kernel's, or NULL */
	uint64_t memory_slide; /* from the addresses of `symbols` to those in it */
	struct symbol_table symbols;
	struct debug_info *info; /* NULL without DWARF */
	int dwarf_fd;
	unsigned machine;
	char *path;
	uint64_t modified;  /* nanoseconds since 1970 */
	uid_t owner;	    /* -1 for a container's file, whose owner means nothing here */
	bool is_unverified; /* the profile has no build id to check it by */
	bool may_download;
};

/* What a live session has open, which is right whatever has become of the path. -1 for none. */
struct open_code {
	int fd, dwarf_fd;
	bool is_foreign; /* from a container */
};

/* `release` is that of the kernel that the profile was taken on. */
struct image_code *image_code_open(const struct image *image, struct open_code known,
				   const char *release, const struct symbol_paths *where,
				   bool may_download, struct error *error);
void image_code_close(struct image_code *code);
bool image_code_read(const struct image_code *code, uint64_t address, void *bytes, size_t size);
