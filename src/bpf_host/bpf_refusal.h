/* Why a BPF object could not be loaded. */
#pragma once

#include "base/error.h"

#include <bpf/libbpf.h>

/* A quick look at whether this user may load anything. `what` is plural, such as "probes". */
bool bpf_loader_check(const char *what, struct error *error);
/*
 * Call this before a load; it forgets why the last one failed. Without descriptors, libbpf takes
 * its tests of the kernel to have failed, blames the kernel, and remembers that.
 */
bool bpf_check_descriptors(const struct bpf_object *object, struct error *error);
/* Whether the kernel counts maps as locked memory, and we cannot lift the limit on that. */
bool bpf_lacks_locked_memory(void);
/* Takes each line of libbpf's warnings, to find in them why the verifier refuses a program. */
void bpf_note_warning(const char *line);
/* `cause` is the errno of the load. */
void bpf_explain_refusal(struct error *error, int cause);
