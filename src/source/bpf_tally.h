/* Reads what the BPF programs have counted, and tells them whom to count. */
#pragma once

#include "source/bpf_loader.h"
#include "source/record.h"

struct bpf_tally {
	struct ring_buffer *new_stacks;
	record_vec *drain_into;
	int ring, counts, buckets, members, outsiders;
};

/* Counts on `cpus`, or on all if that is empty. */
struct bpf_tally *bpf_tally_open(const struct bpf_loader *loader, const u32_vec *cpus,
				 struct error *error);
void bpf_tally_close(struct bpf_tally *tally);
/* The drain function of a record_feed whose source is the tally. */
void bpf_tally_drain(void *source, record_vec *records);
/* `bytes` are a struct pt_regs, and then those of the stack. */
void bpf_tally_decode_copy(struct sample_record *sample, const uint8_t *bytes, size_t size);

typedef void bpf_entry_handler(void *context, const void *key, const void *value);
/* Goes through a hash map, many entries to a system call. */
void bpf_map_visit(int map, size_t key_size, size_t value_size, bpf_entry_handler *handle,
		   void *context);
