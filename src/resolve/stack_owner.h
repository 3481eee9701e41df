/* Whose a stack is: its task, and the mappings and runtimes that its process had then. */
#pragma once

#include "resolve/resolver_state.h"

/* Fills in `pending` from its record. Returns false for a sample that has come already. */
bool stack_owner_find(struct resolver *resolver, struct pending_stack *pending);
/* A runtime knows the whole of a thread's name, of which the kernel keeps 15 bytes. */
void stack_owner_rename(struct resolver *resolver, struct pending_stack *pending, const char *name);
