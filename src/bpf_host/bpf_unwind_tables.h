/* Hands unwind tables to the walker in BPF. */
#pragma once

#include "base/map.h"
#include "bpf_host/bpf_loader.h"
#include "symbols/object_file.h"

/* A zeroed one has no tables. */
struct bpf_unwind_tables {
	struct map files;  /* struct held_file by key */
	struct map places; /* of the tables, by their files' versions. They outlast the files */
	uint32_t used_blocks;
	bool is_full;
};

/* Does nothing for a file that it has already. */
void bpf_unwind_tables_add(struct bpf_unwind_tables *tables, const struct bpf_loader *loader,
			   int fd, const struct debug_search *search);
void bpf_unwind_tables_add_vdso(struct bpf_unwind_tables *tables, const struct bpf_loader *loader);
/* Closes the files for which `must_go` is true. Until one is added again, its stacks are copied. */
void bpf_unwind_tables_let_go(struct bpf_unwind_tables *tables, const struct bpf_loader *loader,
			      bool (*must_go)(void *context, const struct stat *status),
			      void *context);
void bpf_unwind_tables_free(struct bpf_unwind_tables *tables);
