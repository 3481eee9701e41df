/* What `by=` has read, as text. */
#pragma once

#include "session/stack_counts.h"

#define UNREADABLE_NAME "[unreadable]"

/* `form` says what kind of number it is, if it is one. The caller frees it. */
NEVER_NULL char *probe_key_text(const struct probe_key *key, enum argument_form form,
				bool *is_number);
/* The stack with a frame for the label on top. */
uint32_t probe_key_emit(struct session *session, uint32_t stack, uint64_t label,
			enum argument_form form);
/* Makes room for as many keys again, for the probe with this serial. */
void probe_keys_forget(const struct bpf_loader *loader, uint32_t serial);
