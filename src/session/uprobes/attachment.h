/* A list of sites, attached to the scope or not, as is wanted. The slow part is a worker's. */
#pragma once

#include "session/bpf_programs.h"
#include "session/uprobes/site_list.h"

struct attachment_plan {
	const site_list *sites; /* all in user code, or all in the kernel */
	const struct loaded_program *program;
	bool is_wide;	     /* set in every process; otherwise only where that harms nobody */
	bool is_awaited;     /* else counting may go on while it is first attached */
	bool outlasts_rests; /* see struct probe_set */
};

/* Each time that it has been attached anew, until the session stops. `failure` may be NULL. */
typedef void attachment_handler(void *owner, const struct error *failure, bool was_awaited);

/* Its sites count their probes from `first_probe`. NULL if there is no room for them. */
struct attachment *attachment_create(struct session *session, const struct attachment_plan *plan,
				     uint32_t first_probe, attachment_handler *changed,
				     void *owner);
/* Detaches and frees it, in the background. The owner hears no more. */
void attachment_release(struct attachment *attachment);

void attachment_want(struct attachment *attachment, bool attached);
/* Whether it is attached, or counting need not wait for it. */
bool attachment_is_ready(const struct attachment *attachment);
bool attachment_outlasts_rests(const struct attachment *attachment);
void attachment_replace_scope(struct attachment *attachment);
/* A process has joined the scope. Returns whether it may have run the sites unseen. */
bool attachment_add_process(struct attachment *attachment);
/* Now and then: notices outsiders, and main threads that have gone. Returns as above. */
bool attachment_update(struct attachment *attachment);
/* These two are since their last call: the CPU time of attaching and detaching; and whether the
 * kernel has skipped hits of its own functions. */
uint64_t attachment_take_hooking_cost(struct attachment *attachment);
bool attachment_take_misses(struct attachment *attachment);

/* In the order of the plan. It is shared with the kernel. */
struct probe_site *attachment_site(const struct attachment *attachment, size_t index);
/* Takes these sites out. No hit of the others is missed meanwhile. */
void attachment_drop_sites(struct attachment *attachment, const u32_vec *indexes);
/* Puts them all back, when it is next wanted. Until then it is not ready. */
void attachment_restore_sites(struct attachment *attachment);
