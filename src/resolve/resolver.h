/* Turns a kernel's records, live or from a file, into tasks, stacks and samples in the event
 * stream. */
#pragma once

#include "model/renumbering.h"
#include "resolve/resolver_state.h"

void resolver_init(struct resolver *resolver, const struct resolve_context *context,
		   struct stack_observer observer);
void resolver_free(struct resolver *resolver);
/* Takes over any kind of record. */
void resolver_add(struct resolver *resolver, struct record *record);
/*
 * Resolves the stacks that need their process's memory, which are kept until then so that they can
 * be read in one go. Call it after each batch of records.
 */
void resolver_catch_up(struct resolver *resolver);
void resolver_renumber(struct resolver *resolver, struct renumbering *renumbering);
/* Starts the background work that improves names. `last`: there will be no more records. */
void resolver_update_names(struct resolver *resolver, bool last);
/* Starts only the search for inlined functions, if they are wanted. */
void resolver_update_inlines(struct resolver *resolver);
/* The same for the addresses so far, whether they are wanted or not. */
void resolver_find_inlines(struct resolver *resolver);
/* Whether work is under way that will give stacks or names. */
bool resolver_is_naming(const struct resolver *resolver);
