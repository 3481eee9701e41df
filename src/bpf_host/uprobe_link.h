/* Attaches a BPF program to instructions. The kernel undoes it when we exit, in whatever way. */
#pragma once

#include "base/error.h"
#include "base/vec.h"
#include "bpf_host/loaded_program.h"

/* BPF_TRACE_UPROBE_MULTI, of Linux 6.6, which older headers and libbpf lack. */
enum {
	UPROBE_MULTI_ATTACH_TYPE = 48
};

#define SHARED_KERNEL_NAME "the kernel has several functions named %s, and probes none"

/* Both offsets are in the file. The kernel raises a semaphore for as long as the probe is set. */
struct uprobe_place {
	uint64_t offset, semaphore; /* the second may be 0 */
	uint32_t site;
};

struct uprobe_places {
	int fd;
	VEC(struct uprobe_place) list;
	uint16_t round; /* of the links that are made next: see struct probe_site */
};

/* Closes the file too. */
void uprobe_places_free(struct uprobe_places *places);

/* A zeroed one is detached. */
struct probe_link {
	int multi_fd;	  /* plus one */
	VEC(int) singles; /* a descriptor for each place */
};

bool bpf_program_is_uprobe(const struct bpf_program *program);
bool uprobe_check(struct error *error);
bool kprobe_check(struct error *error);
/* Whether one link can hold many places, which then take one wait to remove rather than one each.
 */
bool uprobe_link_can_be_multi(void);

/* For `pid`, or for anyone if that is 0. If the process has exited, fails with an empty message. */
bool uprobe_link_attach(struct probe_link *link, const struct loaded_program *program,
			const struct uprobe_places *places, uint32_t pid, struct error *error);
bool kprobe_link_attach(struct probe_link *link, const struct loaded_program *program,
			const char *function, bool is_return, uint32_t site, struct error *error);
/* For a program that has been loaded for the entry or the exit of one function. */
bool trampoline_link_attach(struct probe_link *link, const struct loaded_program *program,
			    const char *function, uint32_t site, struct error *error);
/* The hits that its kprobes have missed, which Linux tells from 6.7 on. */
uint64_t kprobe_link_misses(const struct probe_link *link);
void probe_link_detach(struct probe_link *link);
