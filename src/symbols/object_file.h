/*
 * A program or library, and all that is read from it. Whoever opens a build that is open already
 * shares it, on any thread. Nobody waits for what another thread is reading, since that one may be
 * stuck: both read, and the first result is kept.
 */
#pragma once

#include "symbols/elf/debug_file.h"
#include "symbols/elf/runtime_exports.h"
#include "symbols/elf/symbol_table.h"
#include "symbols/unwind/unwind_table.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/stat.h>

#define VDSO_PATH "[vdso]"

struct segment {
	uint64_t offset, address, size;
	bool is_code;
};

struct object_file {
	char *path; /* as the process of its first opener sees it */
	int fd;
	int debug_fd;	/* a separate debug file, or -1 */
	int shared_fd;	/* the DWARF that dwz moved out of either, or -1 */
	int root;	/* its container's, if split DWARF may be there; or -1 */
	char *symfs;	/* may be NULL */
	char *build_id; /* may be NULL */
	struct stat status;
	unsigned machine;
	bool is_native;	 /* of this machine's architecture and word size */
	bool is_foreign; /* found under another root than ours */
	bool is_vdso, is_libc, has_code, may_stall;
	VEC(struct segment) segments;
	struct unwind_table unwind;
	struct runtime_exports runtime;

	/* Fixed once `has_symbols` is set, and not to be looked at before; see object_symbols.h. */
	struct symbol_table symbols;
	bool has_all_symbols, is_go;
	atomic_bool has_symbols;
	pthread_mutex_t symbols_lock;

	atomic_bool has_dwarf;
	_Atomic(struct debug_info *) idle_dwarf;
	/* The same file with a server's symbols and DWARF, or NULL. It borrows all else. */
	_Atomic(struct object_file *) downloaded;
	byte_vec far_targets; /* a bit for each byte of code; for the thread that places probes */

	uint64_t build_key, inode_key;
	unsigned references;
	atomic_bool is_let_go;		  /* until it is opened again */
	_Atomic uint64_t copied_sizes[3]; /* for each descriptor */
};

enum object_match {
	OBJECT_SAME_BUILD,   /* any copy will do */
	OBJECT_SAME_INODE,   /* for a probe, which is set in one copy */
	OBJECT_ALREADY_OPEN, /* any copy, and none is read anew */
};

/* Leaves `fd` to the caller. NULL with errno, which is ENOEXEC unless it is an ELF file. */
struct object_file *object_file_open(int fd, const struct debug_search *search,
				     enum object_match match);
/* An unshared one that has nothing but DWARF. It takes over the descriptors. */
NEVER_NULL struct object_file *object_file_of_dwarf(const char *path, int debug_fd, int shared_fd);
void object_file_close(struct object_file *file);
/*
 * So that their file system can be unmounted, swaps its descriptors for copies in memory, or for
 * empty files if `*room` is too small. It takes from that. Fails while it has another user.
 */
bool object_file_let_go(struct object_file *file, uint64_t *room);

/* NULL if the byte at this offset is not loaded. */
const struct segment *object_file_segment_at(const struct object_file *file, uint64_t offset);
/* The address that the byte at a file offset was linked for, and the reverse. */
bool object_file_address_of(const struct object_file *file, uint64_t offset, uint64_t *address);
bool object_file_offset_of(const struct object_file *file, uint64_t address, uint64_t *offset);
bool object_file_read(const struct object_file *file, uint64_t address, void *bytes, size_t size);

/* The DWARF for this thread alone, until it is given back; or NULL, which may be given back too. */
struct debug_info *object_file_borrow_dwarf(struct object_file *file);
/* The same for the names of inlined functions alone, which is less to read. */
struct debug_info *object_file_borrow_inlines(struct object_file *file);
void object_file_return_dwarf(struct object_file *file, struct debug_info *info);

/* `file` may be NULL. */
static inline enum runtime_kind object_file_runtime(const struct object_file *file)
{
	return file ? file->runtime.kind : RUNTIME_NONE;
}

static inline int object_file_dwarf_fd(const struct object_file *file)
{
	return file->debug_fd < 0 ? file->fd : file->debug_fd;
}

/* A copy of our own vDSO, which is that of every native process, as a descriptor; or -1. */
int object_file_copy_vdso(void);
