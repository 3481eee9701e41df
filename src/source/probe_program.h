/* The BPF program behind all probes. Attaching and reading may happen on different threads. */
#pragma once

#include "base/error.h"
#include "base/map.h"
#include "source/record.h"

/* Receives libbpf's warnings, on any thread. */
typedef void bpf_log_handler(void *context, const char *line);
void probe_program_set_log(bpf_log_handler *handle, void *context);

/* Counts hits on `cpus`, or on all if that is empty. */
struct probe_program *probe_program_load(const u32_vec *cpus, struct error *error);
void probe_program_unload(struct probe_program *program);
/* A quick look at what is missing, which loads nothing. */
bool probe_program_check(struct error *error);

/*
 * Counts under `probe` each time that `pid`, or anyone if that is 0, reaches an offset of an open
 * file. If the process has exited, returns NULL with an empty message.
 */
struct bpf_link *probe_program_attach(struct probe_program *program, uint32_t probe, int fd,
				      uint64_t offset, uint32_t pid, struct error *error);
void probe_program_detach(struct bpf_link *link);

/* Readable when there are new stacks. */
int probe_program_fd(const struct probe_program *program);
/* The drain function of a record_feed whose source is the program. */
void probe_program_drain(void *source, record_vec *records);
/* Hits since the start, by stack key; or by probe id, for those whose stack found no room. */
struct map probe_program_counts(const struct probe_program *program);
void probe_program_forget(struct probe_program *program, uint64_t key);
bool probe_key_is_stack(uint64_t key);
