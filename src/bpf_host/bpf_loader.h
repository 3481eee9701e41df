/* The BPF object that is built into functop: its maps, and its programs as they are needed. */
#pragma once

#include "base/error.h"
#include "bpf/shared_slow.h"
#include "bpf_host/bpf_maps.h"
#include "bpf_host/bpf_refusal.h"
#include "bpf_host/loaded_program.h"
#include "bpf_host/python_maps.h"

enum program_id {
	PROGRAM_IDENTIFY,
	PROGRAM_PROBE_USER,
	PROGRAM_PROBE_KERNEL,
	PROGRAM_GRAPH_USER,
	PROGRAM_COUNT_ALLOCATION,
	PROGRAM_FOLLOW_ALLOCATION,
	PROGRAM_COUNT_TRACEPOINT,
	PROGRAM_COUNT_SYSCALL,
	PROGRAM_COUNT_SOFTWARE,
	PROGRAM_WAIT_AT_SWITCH,
	PROGRAM_WAIT_AT_WAKING,
	PROGRAM_FIND_WAITS,
	PROGRAM_SLOW_AT_SWITCH,
	PROGRAM_SLOW_AT_WAKING,
	PROGRAM_SLOW_AT_TICK,
	PROGRAM_COUNT
};

/* Once loaded, any thread may use the maps. Only one at a time may ask for programs. */
struct bpf_loader {
	struct functop_bpf *copies[PROGRAM_COUNT]; /* PROGRAM_IDENTIFY's made the maps */
	int scope_settings, newcomers;		   /* the filter's maps, which it borrows */
	const struct python_maps *python;	   /* borrowed too */
	struct loaded_program programs[PROGRAM_COUNT];
	int kernel_types; /* see btf_excerpt.h; or -1 */
	bool is_legacy;	  /* the kernel is older than 6.1: see bpf/build.h */
	bool has_multi_links;
	uint32_t most_open_calls, most_table_blocks;
	struct map_descriptors {
		int new_stacks, counts, buckets, waits, tables, table_blocks;
		int wakings, probe_keys, slow_records, slow_ring, jit_programs;
		int held_blocks; /* once the program that follows allocations is loaded */
	} maps;

	/* Shared with the kernel. */
	struct count_settings *settings;
	struct event_settings *events;
	struct slow_settings *slow;
	struct probe_state *probes;
	struct probe_site *sites;
	struct probe_call_ring *call_rings;
	struct graph_log *slow_calls; /* once the graph's program is loaded */
};

/* Receives libbpf's warnings, on any thread. Set one, or NULL, before anything is loaded. */
typedef void bpf_log_handler(void *context, const char *line);
void bpf_loader_set_log(bpf_log_handler *handle, void *context);

struct bpf_loader *bpf_loader_open(int scope_settings, int newcomers, struct python_maps *python,
				   struct error *error);
void bpf_loader_close(struct bpf_loader *loader);

/* Loads the program, unless that has been done. */
const struct loaded_program *bpf_loader_program(struct bpf_loader *loader, enum program_id id,
						struct error *error);
/*
 * Loads a program for the entry or the exit of one function of the kernel, and tries it out. NULL
 * if the kernel cannot make a trampoline for that.
 */
struct loaded_program *bpf_loader_trampoline(const struct bpf_loader *loader, const char *function,
					     bool is_exit);
/* Takes NULL too. */
/* Before Linux 5.13 such a program can be attached only once, so this loads it again. */
bool bpf_trampoline_renew(const struct bpf_loader *loader, const struct loaded_program *program,
			  const char *function, bool is_exit);
void bpf_trampoline_free(struct loaded_program *program);
/* The maps whose values begin with a struct tenant; NULL after the last. */
const struct bpf_map *bpf_loader_tenant_map(const struct bpf_loader *loader, size_t index);
/* How often the program has been skipped, since another was running on that CPU. */
uint64_t bpf_program_misses(const struct loaded_program *program);
/* The key by which the programs know the file, or 0. */
uint64_t bpf_loader_identify(const struct bpf_loader *loader, int fd);
