/* Collects the kernel's records of slow calls, and emits each once its stacks have come. */
#pragma once

#include "session/stack_counts.h"
#include "symbols/dwarf/signature.h"

/* A probed function with `slow=`. */
struct slow_subject {
	uint32_t probe; /* its id in the event stream */
	const struct signature *signature;
	enum argument_form key_form;
};

/* Start with the first group set and the rest zero. */
struct slow_calls {
	struct session *session;
	void *owner;
	/* Fails if the probe with this serial has gone. */
	bool (*find_subject)(void *owner, uint32_t serial, struct slow_subject *subject);

	struct ring_buffer *ring;
	struct map calls; /* that are slow, or have sent parts ahead */
	uint64_t last_look;
};

/* Once the programs are loaded. It may be called again. */
bool slow_calls_open(struct slow_calls *slow, struct error *error);
void slow_calls_free(struct slow_calls *slow);
/* Emits the calls that have ended, and those that are still running as they stand. */
void slow_calls_flush(struct slow_calls *slow);
/* The probe is about to stop counting, so this is the last that is seen of its open calls. */
void slow_calls_let_go(struct slow_calls *slow, uint32_t serial);
