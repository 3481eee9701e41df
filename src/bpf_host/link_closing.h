/* Takes many links out at once. Each waits for several of the kernel's grace periods. */
#pragma once

#include "bpf_host/uprobe_link.h"

typedef VEC(struct probe_link) probe_link_vec;

/* Frees the list. Returns the CPU time of the threads that have helped. */
uint64_t probe_links_detach(probe_link_vec *links);
