/* Reads what the BPF programs have counted, and tells them whom to count. */
#pragma once

#include "base/map.h"
#include "bpf_host/bpf_loader.h"
#include "linux/record.h"

struct count_maps {
	struct ring_buffer *new_stacks;
	record_vec *drain_into;
	struct map
		awaiting_frames; /* by key, copies of the stacks whose Python frames are to come */
};

/* Counts on `cpus`, or on all if that is empty. */
struct count_maps *count_maps_open(const struct bpf_loader *loader, const u32_vec *cpus,
				   struct error *error);
void count_maps_close(struct count_maps *maps);
/* The drain function of a record_feed whose source is a struct count_maps. */
void count_maps_drain(void *source, record_vec *records);
/* Whether a thread is still in the wait that it was found in. */
bool count_maps_still_waits(const struct bpf_loader *loader, uint64_t thread, uint64_t stack_key);
/* `bytes` are a struct pt_regs, and then those of the stack. */
void count_maps_decode_copy(struct sample_record *sample, const uint8_t *bytes, size_t size);
