#include "session/uprobes/attachment.h"

#include "base/file.h"
#include "session/uprobes/attached_file.h"

/* A kprobe on a function's entry is a call, not a trap. */
enum {
	KPROBE_COST = 100
};

struct attached_site {
	uint64_t charged_hits;
	char *kernel_function;
};

struct attachment {
	struct session *session;
	struct attachment_owner owner;
	enum program_id program;
	uint32_t first_site;
	VEC(struct attached_site) sites;
	bool is_always_wide, is_awaited;

	bool is_wanted, is_attached, is_released;
	bool is_busy, is_stale;
	bool has_chosen_widths, must_narrow;
	bool has_wide_files, has_narrow_files;
	bool has_late_process;	   /* it joined while a job ran, which did not know of it */
	struct map leader_changes; /* of each member that has had any, as of the last job */
	uint64_t outsider_hits;

	/* These belong to the job while there is one. */
	VEC(struct attached_file) files;
	struct probe_link kernel_link;
};

struct attachment_job {
	struct attachment *attachment; /* of which it uses the files, and what never changes */
	struct bpf_loader *loader;
	u32_vec pids;
	u32_vec with_new_leader; /* the kernel still looks for their old main threads */
	bool is_wanted, must_be_wide, must_choose, must_narrow;
	bool has_failed;
	struct error error;
};

static struct probe_site *site_at(const struct attachment *attachment, size_t index)
{
	return &attachment->session->programs->loader->sites[attachment->first_site + index];
}

static struct probe_state *probe_of(const struct attachment *attachment, size_t index)
{
	return &attachment->session->programs->loader->probes[site_at(attachment, index)->probe];
}

/* The kernel tells a process by its main thread's address space, which goes when that exits. */
static bool is_headless(uint32_t pid)
{
	struct task_status status;

	return procfs_status(pid, &status) && status.is_zombie && procfs_is_alive(pid);
}

static void mark_overlap(const struct attachment *attachment, bool overlaps)
{
	for (size_t i = 0; i < attachment->sites.count; i++)
		probe_of(attachment, i)->is_narrowing = overlaps;
}

static void attach_file(struct attachment_job *job, struct attached_file *file)
{
	const struct bpf_program *program =
		bpf_loader_program(job->loader, job->attachment->program, &job->error);
	bool was_wide = file->is_wide, had_links = file->links.count;

	if (job->must_be_wide || job->must_narrow || job->must_choose)
		file->is_wide = job->must_be_wide ||
				(!job->must_narrow && attached_file_is_private(file, &job->pids));
	vec_foreach(pid, &job->with_new_leader)
		attached_file_drop(file, *pid);
	/* Only the step from wide to narrow can be made without a gap or a hit counted twice. */
	if (file->is_wide && !was_wide)
		attached_file_prune(file, NULL);
	if (was_wide && !file->is_wide && had_links)
		mark_overlap(job->attachment, true);
	job->has_failed |=
		!program || !attached_file_attach(file, program, &job->pids, &job->error);
	attached_file_prune(file, &job->pids);
	mark_overlap(job->attachment, false);
}

static void attach_kernel(struct attachment_job *job)
{
	struct attachment *attachment = job->attachment;

	for (size_t i = 0; i < attachment->sites.count; i++) {
		const char *function = attachment->sites.items[i].kernel_function;
		const struct bpf_program *program =
			function
				? bpf_loader_program(job->loader, PROGRAM_PROBE_KERNEL, &job->error)
				: NULL;

		job->has_failed |=
			function &&
			!(program &&
			  kprobe_link_attach(&attachment->kernel_link, program, function,
					     site_at(attachment, i)->roles & ROLE_RETURN,
					     attachment->first_site + (uint32_t)i, &job->error));
	}
}

static void run_job(void *data)
{
	struct attachment_job *job = data;
	struct attachment *attachment = job->attachment;

	vec_foreach(pid, &job->pids)
		job->must_be_wide |= job->is_wanted && is_headless(*pid);
	vec_foreach(file, &attachment->files) {
		if (job->is_wanted)
			attach_file(job, file);
		else
			attached_file_prune(file, NULL);
	}
	if (!job->is_wanted)
		probe_link_detach(&attachment->kernel_link);
	else if (!attachment->kernel_link.singles.count)
		attach_kernel(job);
}

static void destroy(struct attachment *attachment)
{
	bpf_programs_release_slots(attachment->session->programs, SLOT_SITE, attachment->first_site,
				   attachment->sites.count);
	vec_foreach(file, &attachment->files)
		attached_file_free(file);
	vec_foreach(site, &attachment->sites)
		free(site->kernel_function);
	vec_free(&attachment->files);
	vec_free(&attachment->sites);
	map_free(&attachment->leader_changes);
	free(attachment);
}

static void start_job(struct attachment *attachment);

static void finish_job(void *owner, void *data)
{
	struct attachment *attachment = owner;
	struct attachment_job *job = data;
	bool was_awaited = attachment->is_awaited;

	vec_free(&job->pids);
	vec_free(&job->with_new_leader);
	attachment->is_busy = false;
	attachment->is_awaited = true;
	attachment->is_attached = job->is_wanted;
	attachment->has_wide_files = attachment->has_narrow_files = false;
	vec_foreach(file, &attachment->files)
		*(file->is_wide ? &attachment->has_wide_files : &attachment->has_narrow_files) =
			true;
	if (attachment->is_released && !attachment->is_attached) {
		destroy(attachment);
		return;
	}
	start_job(attachment);
	if (!attachment->is_released && !attachment->session->is_stopping)
		attachment->owner.changed(attachment->owner.context,
					  job->has_failed ? &job->error : NULL, was_awaited);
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

	map_foreach(member, &attachment->session->watch->members) {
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

static void start_job(struct attachment *attachment)
{
	const struct scope_watch *watch = attachment->session->watch;

	if (attachment->is_busy || (attachment->is_wanted == attachment->is_attached &&
				    !(attachment->is_stale && attachment->is_wanted)))
		return;

	struct attachment_job *job = NEW(struct attachment_job);
	*job = (struct attachment_job){
		.attachment = attachment,
		.loader = attachment->session->programs->loader,
		.pids = scope_watch_members(watch),
		.with_new_leader = take_new_leaders(attachment),
		.is_wanted = attachment->is_wanted,
		.must_be_wide = attachment->is_always_wide || watch->scope.kind == SCOPE_SYSTEM,
		.must_choose = !attachment->has_chosen_widths,
		.must_narrow = attachment->must_narrow,
	};
	attachment->has_chosen_widths |= attachment->is_wanted;
	attachment->is_busy = true;
	attachment->is_stale = false;
	jobs_submit(&attachment->session->jobs, &probe_queue,
		    (struct job_plan){ job, run_job, attachment, .finish = finish_job });
}

static void add_file(struct attachment *attachment, const site_list *sites,
		     const struct object_file *file)
{
	struct uprobe_places places = { .fd = fcntl(file->fd, F_DUPFD_CLOEXEC, 0) };
	uint64_t offset;

	for (uint32_t i = 0; i < sites->count; i++) {
		if (sites->items[i].file != file ||
		    !object_file_offset_of(file, sites->items[i].address, &offset))
			continue;
		vec_push(&places.offsets, offset);
		vec_push(&places.sites, attachment->first_site + i);
	}
	vec_push(&attachment->files, { .places = places });
}

struct attachment *attachment_create(struct session *session, const struct attachment_plan *plan,
				     uint32_t first_probe, struct attachment_owner owner)
{
	uint32_t first_site =
		bpf_programs_take_slots(session->programs, SLOT_SITE, plan->sites->count);
	struct map files = { 0 };

	if (!first_site)
		return NULL;

	struct attachment *attachment = NEW(struct attachment);
	*attachment = (struct attachment){ session,
					   owner,
					   plan->program,
					   first_site,
					   .is_always_wide = plan->is_wide,
					   .is_awaited = plan->is_awaited };
	vec_foreach(site, plan->sites) {
		struct probe_site *shared = site_at(attachment, attachment->sites.count);

		*shared = site->settings;
		shared->probe += first_probe;
		shared->trap_cost =
			site->file ? (uint32_t)session->programs->worker.trap_costs[site->fit]
				   : KPROBE_COST;
		if (site->file && !map_insert(&files, (uintptr_t)site->file)->value++)
			add_file(attachment, plan->sites, site->file);
		vec_push(&attachment->sites,
			 { .kernel_function = site->file ? NULL : xstrdup(site->kernel_function) });
	}
	map_free(&files);
	return attachment;
}

void attachment_release(struct attachment *attachment)
{
	/* Probe 0 counts nothing, and the owner's own may be given to someone else at once. */
	for (size_t i = 0; i < attachment->sites.count; i++)
		site_at(attachment, i)->probe = 0;
	attachment->is_released = true;
	attachment_want(attachment, false);
	if (!attachment->is_busy)
		destroy(attachment);
}

void attachment_want(struct attachment *attachment, bool attached)
{
	attachment->is_wanted = attached;
	start_job(attachment);
}

bool attachment_is_ready(const struct attachment *attachment)
{
	return !attachment->is_awaited || (attachment->is_attached && attachment->is_wanted);
}

size_t attachment_site_count(const struct attachment *attachment)
{
	return attachment->sites.count;
}

static void refresh(struct attachment *attachment)
{
	attachment->is_stale = true;
	start_job(attachment);
}

void attachment_replace_scope(struct attachment *attachment)
{
	attachment->has_chosen_widths = attachment->must_narrow = false;
	refresh(attachment);
}

bool attachment_add_process(struct attachment *attachment)
{
	attachment->has_late_process |= attachment->is_busy && attachment->is_attached;
	if (attachment->has_narrow_files || attachment->is_busy)
		refresh(attachment);
	return attachment->has_narrow_files && attachment->is_attached;
}

static bool has_lost_a_leader(const struct attachment *attachment)
{
	map_foreach(member, &attachment->session->watch->members) {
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
	if (attachment->has_narrow_files && has_lost_a_leader(attachment)) {
		refresh(attachment);
		return true;
	}
	for (size_t i = 0; i < attachment->sites.count; i++)
		outsider_hits += probe_of(attachment, i)->outsider_hits;
	if (outsider_hits > attachment->outsider_hits && attachment->has_wide_files &&
	    !attachment->must_narrow) {
		attachment->must_narrow = true;
		refresh(attachment);
	}
	attachment->outsider_hits = outsider_hits;
	return has_gap;
}

uint64_t attachment_take_cost(struct attachment *attachment)
{
	uint64_t cost = 0;

	vec_foreach(site, &attachment->sites) {
		const struct probe_site *shared =
			site_at(attachment, (size_t)(site - attachment->sites.items));
		uint64_t hits = shared->hits;

		cost += (hits - site->charged_hits) * shared->trap_cost;
		site->charged_hits = hits;
	}
	return cost;
}
