/* A BPF program that the kernel has accepted. */
#pragma once

#include "bpf_host/cookie_relay.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

struct loaded_program {
	const struct bpf_program *code;
	int fd;
	struct cookie_relay relay; /* for the probes of the legacy build */
	const __u64 *own_misses;   /* if it can run inside a lock of ours */
};
