/* A BPF program that the kernel has accepted. */
#pragma once

#include "bpf_host/cookie_relay.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

struct loaded_program {
	const struct bpf_program *code; /* NULL for one in a trampoline */
	int fd;
	int own_site;		   /* of one in a trampoline: the map that tells it its site */
	struct cookie_relay relay; /* for the probes of the legacy build */
	const __u64 *own_misses;   /* if it can run inside a lock of ours */
};
