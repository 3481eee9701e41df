/* A list of sites, attached to the scope or not as its owner wishes. The slow part is a worker's.
 */
#pragma once

#include "session/stack_counts.h"
#include "session/uprobes/site_list.h"

struct hooks_owner {
	void *context;
	/* After each change of attachments. `failure` may be NULL. */
	void (*changed)(void *context, const struct error *failure);
};

struct hooks_plan {
	const site_list *sites;
	enum program_id program; /* for user code */
	uint32_t first_probe;	 /* that the sites count their probes from */
	bool is_wide; /* see struct attached_file; otherwise only where that harms nobody */
};

/* They start detached. NULL if there is no room for the sites. */
struct hooks *hooks_create(struct stack_counts *counts, const struct hooks_plan *plan,
			   struct hooks_owner owner);
/* Detaches and frees them, in the background. The owner hears no more. Takes NULL. */
void hooks_release(struct hooks *hooks);

void hooks_want(struct hooks *hooks, bool attached);
bool hooks_are_attached(const struct hooks *hooks);
size_t hooks_site_count(const struct hooks *hooks);
void hooks_replace_scope(struct hooks *hooks);
/* A process has joined the scope. Returns whether it may have run the sites unseen. */
bool hooks_add_process(struct hooks *hooks);
/* Now and then: notices outsiders, and main threads that have gone. Returns as above. */
bool hooks_update(struct hooks *hooks);
/* The CPU time that the kernel's traps have taken since the last call. */
uint64_t hooks_take_cost(struct hooks *hooks);
