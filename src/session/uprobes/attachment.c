#include "session/uprobes/attachment.h"

#include "base/descriptors.h"
#include "base/file.h"
#include "base/foreign_file.h"
#include "session/uprobes/file_links.h"

/* A kprobe on a function's entry is a call, not a trap. */
enum {
	KPROBE_COST = 100
};

/* The start waits for every job, and a program that keeps forking would keep them coming. */
enum {
	MOST_ROUNDS_AT_START = 2
};

struct kernel_site {
	char *function;
	struct loaded_program *trampoline; /* or NULL */
};

struct attachment {
	struct session *session;
	attachment_handler *changed;
	void *owner;
	const struct loaded_program *program;
	uint32_t first_site, site_count;
	VEC(struct kernel_site) kernel_sites; /* one for each site, or none */
	bool is_always_wide, is_awaited, outlasts_rests;

	bool is_wanted, is_attached, is_released;
	bool is_busy, is_stale;
	bool has_chosen_widths, must_narrow;
	bool has_wide_files, has_narrow_files;
	bool has_late_process;	   /* it joined while a job ran, which did not know of it */
	bool owes_round;	   /* for processes that joined during the start */
	struct map leader_changes; /* of each member that has had any, as of the last job */
	uint16_t round;
	size_t closing_count; /* of jobs that take links out */
	uint64_t outsider_hits, hooking_cost;
	uint64_t misses_before; /* of the kernel's program and links, as last seen */
	bool has_missed;
	struct map dropped_sites; /* that the next job takes out */
	bool must_restore, is_restoring;

	/* These belong to the job while there is one. */
	VEC(struct file_links) files;
	struct probe_link kernel_link;
};

struct attachment_job {
	struct attachment *attachment; /* of which it uses the files, and what never changes */
	struct link_change change;
};

struct closing_job {
	probe_link_vec links;
	uint64_t helpers_time;
};

struct probe_site *attachment_site(const struct attachment *attachment, size_t index)
{
	return &attachment->session->programs->loader->sites[attachment->first_site + index];
}

static struct probe_state *probe_of(const struct attachment *attachment, size_t index)
{
	return &attachment->session->programs->loader
			->probes[attachment_site(attachment, index)->probe];
}

/* The kernel tells a process by its main thread's address space, which goes when that exits. */
static bool is_headless(uint32_t pid)
{
	struct task_status status;

	return procfs_status(pid, &status) && status.is_zombie && procfs_is_alive(pid);
}

static void mark_overlap(const struct attachment *attachment, uint32_t newest_round)
{
	for (size_t i = 0; i < attachment->site_count; i++)
		attachment_site(attachment, i)->newest_round = newest_round;
}

static bool attach_kernel_site(struct attachment *attachment, uint32_t index, struct error *error)
{
	const struct kernel_site *site = &attachment->kernel_sites.items[index];
	struct probe_link *link = &attachment->kernel_link;
	bool is_return = attachment_site(attachment, index)->roles & ROLE_RETURN;
	uint32_t number = attachment->first_site + index;

	if (!site->trampoline)
		return kprobe_link_attach(link, attachment->program, site->function, is_return,
					  number, error);
	return trampoline_link_attach(link, site->trampoline, site->function, number, error) ||
	       (bpf_trampoline_renew(attachment->session->programs->loader, site->trampoline,
				     site->function, is_return) &&
		trampoline_link_attach(link, site->trampoline, site->function, number, error));
}

static void attach_kernel(struct attachment_job *job)
{
	struct error failure;

	/* The latest probe runs first, and an entry's must see the return address as it was. */
	for (uint32_t i = (uint32_t)job->attachment->kernel_sites.count; i--;)
		if (!attach_kernel_site(job->attachment, i, &failure))
			job->change.failure = failure;
}

static void run_job(void *data)
{
	struct attachment_job *job = data;
	struct attachment *attachment = job->attachment;

	vec_foreach(pid, &job->change.pids)
		job->change.must_be_wide |= is_headless(*pid);
	vec_foreach(file, &attachment->files)
		file_links_change(file, &job->change);
	if (!attachment->kernel_link.singles.count)
		attach_kernel(job);
}

static void destroy(struct attachment *attachment)
{
	bpf_programs_release_slots(attachment->session->programs, SLOT_SITE, attachment->first_site,
				   attachment->site_count);
	vec_foreach(file, &attachment->files) {
		map_free(&file->links);
		foreign_close(&file->places.fd);
		uprobe_places_free(&file->places);
		uprobe_places_free(&file->dropped);
	}
	vec_free(&attachment->files);
	vec_foreach(site, &attachment->kernel_sites) {
		free(site->function);
		bpf_trampoline_free(site->trampoline);
	}
	vec_free(&attachment->kernel_sites);
	map_free(&attachment->leader_changes);
	map_free(&attachment->dropped_sites);
	free(attachment);
}

static void start_job(struct attachment *attachment);

/* Returns false if it has been destroyed. */
static bool go_on(struct attachment *attachment)
{
	if (!attachment->is_busy && !attachment->closing_count)
		mark_overlap(attachment, 0);
	start_job(attachment);
	if (!attachment->is_released || attachment->is_busy || attachment->closing_count)
		return true;
	destroy(attachment);
	return false;
}

static void close_batch(void *data)
{
	struct closing_job *job = data;

	job->helpers_time = probe_links_detach(&job->links);
}

static void finish_closing(void *owner, void *data)
{
	struct attachment *attachment = owner;

	attachment->hooking_cost += ((const struct closing_job *)data)->helpers_time;
	attachment->closing_count--;
	go_on(attachment);
}

static void start_closing(struct attachment *attachment, struct closing_job job)
{
	struct session *session = attachment->session;

	attachment->closing_count++;
	jobs_submit(&session->jobs, bpf_programs_unhooking_queue(session->programs),
		    (struct job_plan){ xmemdup(&job, sizeof(job)), close_batch, attachment,
				       finish_closing, .cpu_time = &attachment->hooking_cost });
}

/* The kernel removes single places one after another, so those gain nothing from a batch. */
static void close_links(struct attachment *attachment, probe_link_vec *links)
{
	struct closing_job batch = { 0 };

	vec_foreach(link, links) {
		if (link->multi_fd) {
			vec_push(&batch.links, *link);
			continue;
		}

		struct closing_job alone = { 0 };
		vec_push(&alone.links, *link);
		start_closing(attachment, alone);
	}
	if (batch.links.count)
		start_closing(attachment, batch);
	vec_free(links);
}

static void finish_job(void *owner, void *data)
{
	struct attachment *attachment = owner;
	struct link_change *change = &((struct attachment_job *)data)->change;
	bool was_awaited = attachment->is_awaited;

	vec_free(&change->pids);
	vec_free(&change->with_new_leader);
	map_free(&change->dropped_sites);
	close_links(attachment, &change->retired);
	attachment->is_busy = attachment->is_restoring = false;
	attachment->is_awaited = attachment->is_attached = true;
	attachment->has_wide_files = attachment->has_narrow_files = false;
	vec_foreach(file, &attachment->files)
		*(file->is_wide ? &attachment->has_wide_files : &attachment->has_narrow_files) =
			true;
	if (go_on(attachment) && !attachment->is_released && !attachment->session->is_stopping)
		attachment->changed(attachment->owner,
				    change->failure.message[0] ? &change->failure : NULL,
				    was_awaited);
}

static const struct process *process_of(const struct attachment *attachment, uint64_t pid)
{
	return map_pointer(&attachment->session->resolver.processes.processes, pid);
}

static bool has_new_leader(const struct attachment *attachment, const struct process *process)
{
	return process->leader_changes != map_value(&attachment->leader_changes, process->pid);
}

static u32_vec take_new_leaders(struct attachment *attachment)
{
	struct map changes = { 0 };
	u32_vec pids = { 0 };

	map_foreach(member, &attachment->session->watch->roster.members) {
		const struct process *process = process_of(attachment, member->key);

		if (process && has_new_leader(attachment, process))
			vec_push(&pids, process->pid);
		if (process && process->leader_changes)
			map_insert(&changes, process->pid)->value = process->leader_changes;
	}
	map_free(&attachment->leader_changes);
	attachment->leader_changes = changes;
	return pids;
}

static uint64_t count_program_misses(const struct attachment *attachment)
{
	uint64_t misses = 0;

	vec_foreach(site, &attachment->kernel_sites)
		misses += bpf_program_misses(site->trampoline ?: attachment->program);
	return misses;
}

static void look_for_misses(struct attachment *attachment)
{
	if (attachment->is_busy || !attachment->kernel_link.singles.count)
		return;

	uint64_t misses =
		count_program_misses(attachment) + kprobe_link_misses(&attachment->kernel_link);
	attachment->has_missed |= misses > attachment->misses_before;
	attachment->misses_before = misses;
}

static void detach(struct attachment *attachment)
{
	probe_link_vec retired = { 0 };

	look_for_misses(attachment);
	vec_foreach(file, &attachment->files)
		file_links_retire(file, &retired);
	if (attachment->kernel_link.singles.count)
		vec_push(&retired, attachment->kernel_link);
	attachment->kernel_link = (struct probe_link){ 0 };
	attachment->is_attached = false;
	close_links(attachment, &retired);
}

static void start_job(struct attachment *attachment)
{
	const struct scope_watch *watch = attachment->session->watch;

	if (!attachment->is_busy && attachment->is_attached && !attachment->is_wanted)
		detach(attachment);
	if (attachment->is_busy || attachment->closing_count || !attachment->is_wanted ||
	    (attachment->is_attached && !attachment->is_stale))
		return;
	attachment->round = attachment->round % UINT16_MAX + 1;
	if (attachment->is_attached && attachment->files.count)
		mark_overlap(attachment, attachment->round);
	if (!attachment->is_attached)
		attachment->misses_before = count_program_misses(attachment);

	struct attachment_job job = { attachment,
				      { .program = attachment->program,
					.round = attachment->round,
					.pids = scope_watch_members(watch),
					.with_new_leader = take_new_leaders(attachment),
					.dropped_sites = attachment->dropped_sites,
					.restores_sites = attachment->must_restore,
					.must_be_wide = attachment->is_always_wide ||
							watch->scope.kind == SCOPE_SYSTEM,
					.must_choose = !attachment->has_chosen_widths,
					.must_narrow = attachment->must_narrow } };
	attachment->dropped_sites = (struct map){ 0 };
	attachment->is_restoring = attachment->must_restore;
	attachment->must_restore = false;
	attachment->has_chosen_widths = attachment->is_busy = true;
	attachment->is_stale = attachment->owes_round = false;
	jobs_submit(&attachment->session->jobs, &hooking_queue,
		    (struct job_plan){ xmemdup(&job, sizeof(job)), run_job, attachment, finish_job,
				       .cpu_time = &attachment->hooking_cost });
}

static void add_file(struct attachment *attachment, const site_list *sites,
		     const struct object_file *file)
{
	struct uprobe_places places = { .fd = descriptor_copy(file->fd) };

	for (uint32_t i = 0; i < sites->count; i++) {
		const struct planned_site *site = &sites->items[i];
		struct uprobe_place place = { .site = attachment->first_site + i };

		if (site->file != file ||
		    !object_file_offset_of(file, site->address, &place.offset))
			continue;
		if (site->semaphore)
			object_file_offset_of(file, site->semaphore, &place.semaphore);
		vec_push(&places.list, place);
	}
	vec_push(&attachment->files, { places, .dropped.fd = -1 });
}

struct attachment *attachment_create(struct session *session, const struct attachment_plan *plan,
				     uint32_t first_probe, attachment_handler *changed, void *owner)
{
	uint32_t first_site =
		bpf_programs_take_slots(session->programs, SLOT_SITE, plan->sites->count);
	struct map files = { 0 };

	if (!first_site)
		return NULL;

	struct attachment *attachment = NEW(struct attachment);
	*attachment = (struct attachment){ session,
					   changed,
					   owner,
					   plan->program,
					   first_site,
					   (uint32_t)plan->sites->count,
					   .is_always_wide = plan->is_wide,
					   .is_awaited = plan->is_awaited,
					   .outlasts_rests = plan->outlasts_rests };
	vec_foreach(site, plan->sites) {
		struct probe_site *shared =
			attachment_site(attachment, (size_t)(site - plan->sites->items));

		*shared = site->settings;
		shared->probe += first_probe;
		shared->trap_cost =
			site->file ? (uint32_t)session->programs->worker.trap_costs[site->fit]
				   : KPROBE_COST;
		if (!site->file)
			vec_push(&attachment->kernel_sites,
				 { xstrdup(site->kernel_function), site->trampoline });
		else if (!map_insert(&files, (uintptr_t)site->file)->value++)
			add_file(attachment, plan->sites, site->file);
		site->trampoline = NULL;
	}
	map_free(&files);
	return attachment;
}

void attachment_release(struct attachment *attachment)
{
	/* Probe 0 counts nothing, and the owner's own may be given to someone else at once. */
	for (size_t i = 0; i < attachment->site_count; i++)
		attachment_site(attachment, i)->probe = 0;
	attachment->is_released = true;
	attachment->is_wanted = false;
	go_on(attachment);
}

void attachment_want(struct attachment *attachment, bool attached)
{
	attachment->is_wanted = attached;
	start_job(attachment);
}

bool attachment_is_ready(const struct attachment *attachment)
{
	return !attachment->is_awaited || (attachment->is_attached && attachment->is_wanted &&
					   !attachment->must_restore && !attachment->is_restoring);
}

bool attachment_outlasts_rests(const struct attachment *attachment)
{
	return attachment->outlasts_rests;
}

static void refresh(struct attachment *attachment)
{
	attachment->is_stale = true;
	start_job(attachment);
}

void attachment_drop_sites(struct attachment *attachment, const u32_vec *indexes)
{
	vec_foreach(index, indexes)
		map_insert(&attachment->dropped_sites, attachment->first_site + *index);
	if (indexes->count)
		refresh(attachment);
}

void attachment_restore_sites(struct attachment *attachment)
{
	map_free(&attachment->dropped_sites);
	attachment->must_restore = attachment->is_stale = true;
}

void attachment_replace_scope(struct attachment *attachment)
{
	attachment->has_chosen_widths = attachment->must_narrow = false;
	refresh(attachment);
}

bool attachment_add_process(struct attachment *attachment)
{
	attachment->has_late_process |= attachment->is_busy && attachment->is_attached;
	if (attachment->session->is_starting && attachment->round >= MOST_ROUNDS_AT_START)
		attachment->owes_round = true;
	else if (attachment->has_narrow_files || attachment->is_busy)
		refresh(attachment);
	return attachment->has_narrow_files && attachment->is_attached;
}

static bool has_lost_a_leader(const struct attachment *attachment)
{
	map_foreach(member, &attachment->session->watch->roster.members) {
		const struct process *process = process_of(attachment, member->key);

		if (process && (has_new_leader(attachment, process) ||
				(process->leader_exited && is_headless(process->pid))))
			return true;
	}
	return false;
}

bool attachment_update(struct attachment *attachment)
{
	bool has_gap = attachment->has_late_process && attachment->has_narrow_files;
	uint64_t outsider_hits = 0;

	if (attachment->is_busy || !attachment->is_attached)
		return has_gap;
	attachment->has_late_process = false;
	if (attachment->has_narrow_files &&
	    ((attachment->owes_round && !attachment->session->is_starting) ||
	     has_lost_a_leader(attachment))) {
		refresh(attachment);
		return true;
	}
	for (size_t i = 0; i < attachment->site_count; i++)
		outsider_hits += probe_of(attachment, i)->outsider_hits;
	if (outsider_hits > attachment->outsider_hits && attachment->has_wide_files &&
	    !attachment->must_narrow) {
		attachment->must_narrow = true;
		refresh(attachment);
	}
	attachment->outsider_hits = outsider_hits;
	return has_gap;
}

uint64_t attachment_take_hooking_cost(struct attachment *attachment)
{
	uint64_t cost = attachment->hooking_cost;

	attachment->hooking_cost = 0;
	return cost;
}

bool attachment_take_misses(struct attachment *attachment)
{
	look_for_misses(attachment);

	bool has_missed = attachment->has_missed;
	attachment->has_missed = false;
	return has_missed;
}
