/* Hands unwind tables to the walker in BPF. */
#pragma once

#include "base/map.h"
#include "bpf_host/bpf_loader.h"
#include "symbols/object_file.h"

/* A zeroed one has no tables. */
struct bpf_unwind_tables {
	struct map files; /* by key: a descriptor, which keeps the inode from being used again */
	uint32_t used_blocks;
	bool is_full;
};

/* Does nothing for a file that it has already. */
void bpf_unwind_tables_add(struct bpf_unwind_tables *tables, const struct bpf_loader *loader,
			   int fd, const struct debug_search *search);
void bpf_unwind_tables_add_vdso(struct bpf_unwind_tables *tables, const struct bpf_loader *loader);
void bpf_unwind_tables_free(struct bpf_unwind_tables *tables);
