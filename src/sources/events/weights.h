/* Exact weights by task and stack, on their way from the BPF programs into the event stream. */
#pragma once

#include "model/renumbering.h"
#include "session/core.h"

/* Start with `core` set and the rest zero. */
struct weights {
	struct core *core;
	struct map unreported; /* struct sample by (task, stack) */
};

/* `task` is 0 where it is not known. */
void weights_add(struct weights *weights, uint32_t task, uint32_t stack, uint64_t weight,
		 uint64_t calls);
/* Emits them, multiplied by `factor`. */
void weights_flush(struct weights *weights, uint64_t time, double factor);
void weights_renumber(struct weights *weights, struct renumbering *renumbering);
void weights_forget(struct weights *weights);
