/*
 * The BPF code that the kernel has announced among the samples. Unlike its list of symbols, this
 * tells what was at an address when a sample was taken.
 */
#pragma once

#include "linux/record.h"

struct announcement {
	uint64_t start, end;
	char *name;
	uint64_t serial;
	/* Samples that are on their way may still need it. */
	bool is_expiring;
};

/* A zeroed one is empty. */
struct announced_code {
	VEC(struct announcement) by_start;
};

/* Told of addresses whose names no longer hold. */
struct code_listener {
	void *context;
	void (*forget)(void *context, uint64_t start, uint64_t end);
};

void announced_code_apply(struct announced_code *all, const struct bpf_code *code, uint64_t serial,
			  struct code_listener listener);
/* NULL if there is none. */
const struct announcement *announced_code_find(const struct announced_code *all, uint64_t address);
void announced_code_expire_before(struct announced_code *all, uint64_t serial);
void announced_code_drop_expiring(struct announced_code *all, struct code_listener listener);
void announced_code_free(struct announced_code *all);
