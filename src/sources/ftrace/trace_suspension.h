/* Takes all hooks out while functop is stopped, as by Ctrl-Z. Not for the model thread to call. */
#pragma once

#include "sources/ftrace/tracing.h"

/* Returns when tracefs is as it was found and every BPF program is detached. */
void tracing_suspend(struct tracing *tracing);
/* Tracing goes on, and its counts are marked as too low. */
void tracing_resume(struct tracing *tracing);
