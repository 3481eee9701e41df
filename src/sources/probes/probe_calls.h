/* Turns a call that BPF has kept for a probe into an event. */
#pragma once

#include "bpf/shared.h"
#include "model/emitter.h"
#include "symbols/dwarf/signature.h"

/* `event` comes with its probe and its stack. */
void probe_call_emit(struct emitter *emitter, struct probe_call *call, struct probed_call event,
		     const struct signature *signature);
