/* The BPF object that is built into functop: its maps, and its programs as they are needed. */
#pragma once

#include "base/error.h"
#include "base/vec.h"
#include "bpf/shared_events.h"

/* Defines NAME and NAME_end around a file, which the assembler finds in the build directory. */
#define EMBED_BPF_OBJECT(name, path)                                                               \
	__asm__(".pushsection .rodata\n"                                                           \
		".balign 8\n" #name ": .incbin \"" path "\"\n" #name "_end:\n"                     \
		".popsection");                                                                    \
	extern const char name[] __attribute__((visibility("hidden")));                            \
	extern const char name##_end[] __attribute__((visibility("hidden")))

/* Once loaded, any thread may use the maps. Only one at a time may ask for programs. */
struct bpf_loader {
	VEC(struct bpf_object *) objects; /* the first owns the maps; then one for each program */
	struct bpf_object *maps, *graph_maps;
	int identify;
	bool has_multi_links;

	/* Shared with the kernel. */
	struct count_settings *settings;
	struct event_settings *events;
	struct probe_state *probes;
	struct probe_site *sites;
	struct probe_call_ring *call_rings;
	struct graph_log *slow_calls; /* once the graph's program is loaded */
};

/* Receives libbpf's warnings, on any thread. Set one, or NULL, before anything is loaded. */
typedef void bpf_log_handler(void *context, const char *line);
void bpf_loader_set_log(bpf_log_handler *handle, void *context);

/* A quick look at whether this user may load anything. `what` is plural, such as "probes". */
bool bpf_loader_check(const char *what, struct error *error);
struct bpf_loader *bpf_loader_open(struct error *error);
void bpf_loader_close(struct bpf_loader *loader);

int bpf_loader_map(const struct bpf_loader *loader, const char *name);
/* The only way to write to a map, so that no failure goes unnoticed. Sets errno. */
__attribute__((warn_unused_result)) bool bpf_map_set(int map, const void *key, const void *value,
						     uint64_t flags);
/* Loads the program, unless that has been done. */
struct bpf_program *bpf_loader_program(struct bpf_loader *loader, const char *name,
				       struct error *error);
/* The key by which the programs know the file, or 0. */
uint64_t bpf_loader_identify(const struct bpf_loader *loader, int fd);
/* Copies a shared record that starts with a sequence number. Fails while a program is writing it.
 */
bool bpf_copy_if_settled(void *copy, const void *shared, size_t size);
