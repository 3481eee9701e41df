/* An executable or library, as far as unwinding needs it. Read-only once open. */
#pragma once

#include "symbols/elf/debug_file.h"
#include "symbols/unwind/unwind_table.h"

#define VDSO_PATH "[vdso]"

struct segment {
	uint64_t offset, address, size;
	bool is_code;
};

struct binary {
	int fd;
	int debug_fd;	/* a separate debug file, or -1 */
	int shared_fd;	/* the DWARF that dwz moved out of either, or -1 */
	char *build_id; /* may be NULL */
	bool is_native; /* of this machine's architecture and word size */
	bool is_vdso, is_libc, has_dwarf, may_stall;
	bool is_python; /* CPython, whose perf trampolines keep no frame pointer */
	VEC(struct segment) segments;
	struct unwind_table unwind;
};

/* NULL unless `fd` is an ELF file. The binary has its own copy of the descriptor. */
struct binary *binary_open(int fd, const struct debug_search *search);
void binary_close(struct binary *binary);
/* The address that the byte at a file offset was linked for, and the reverse. */
bool binary_address_of(const struct binary *binary, uint64_t offset, uint64_t *address);
bool binary_offset_of(const struct binary *binary, uint64_t address, uint64_t *offset);
bool binary_read(const struct binary *binary, uint64_t address, void *bytes, size_t size);
/* A copy of our own vDSO, which is that of every native process, as a descriptor; or -1. */
int binary_copy_vdso(void);
