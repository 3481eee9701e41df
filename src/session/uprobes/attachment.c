#include "session/uprobes/attachment.h"

#include "base/file.h"
#include "base/foreign_file.h"
#include "bpf_host/uprobe_link.h"

/* A kprobe on a function's entry is a call, not a trap. */
enum {
	KPROBE_COST = 100
};

/*
 * A probe for one process misses what its children do before they get their own. A wide one, for
 * every process, does not; but it slows whoever else runs that code.
 */
struct attached_file {
	struct uprobe_places places;
	bool is_wide;
	struct map links; /* struct probe_link by pid; 0 is the wide one */
};

struct attachment {
	struct session *session;
	attachment_handler *changed;
	void *owner;
	const struct bpf_program *program;
	uint32_t first_site, site_count;
	text_list kernel_functions; /* one for each site, or none */
	bool is_always_wide, is_awaited;

	bool is_wanted, is_attached, is_released;
	bool is_busy, is_stale;
	bool has_chosen_widths, must_narrow;
	bool has_wide_files, has_narrow_files;
	bool has_late_process;	   /* it joined while a job ran, which did not know of it */
	struct map leader_changes; /* of each member that has had any, as of the last job */
	uint64_t outsider_hits, charged_cost;

	/* These belong to the job while there is one. */
	VEC(struct attached_file) files;
	struct probe_link kernel_link;
};

struct attachment_job {
	struct attachment *attachment; /* of which it uses the files, and what never changes */
	u32_vec pids;
	u32_vec with_new_leader; /* the kernel still looks for their old main threads */
	bool is_wanted, must_be_wide, must_choose, must_narrow;
	struct error failure; /* or empty */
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
	for (size_t i = 0; i < attachment->site_count; i++)
		probe_of(attachment, i)->is_narrowing = overlaps;
}

/* Whether no process but `pids` has the file mapped. */
static bool is_private(const struct attached_file *file, const u32_vec *pids)
{
	u32_vec strangers = code_files_users(file->places.fd, pids, 1);
	size_t count = strangers.count;

	vec_free(&strangers);
	return !count;
}

/* A process that has exited is no failure. */
static void add_link(struct attachment_job *job, struct attached_file *file, uint32_t pid)
{
	struct probe_link link = { 0 };
	struct error failure;

	if (map_find(&file->links, pid))
		return;
	if (uprobe_link_attach(&link, job->attachment->program, &file->places, pid, &failure))
		map_insert(&file->links, pid)->pointer = xmemdup(&link, sizeof(link));
	else if (failure.message[0])
		job->failure = failure;
}

static void drop_link(struct attached_file *file, uint64_t pid)
{
	struct probe_link *link = map_pointer(&file->links, pid);

	if (link)
		probe_link_detach(link);
	free(link);
	map_remove(&file->links, pid);
}

/* Detaches all that is not needed for `pids`, or everything if that is NULL. */
static void prune_links(struct attached_file *file, const u32_vec *pids)
{
	struct map links = map_copy(&file->links);

	map_foreach(link, &links)
		if (!pids ||
		    (file->is_wide ? link->key != 0 : !u32_vec_has(pids, (uint32_t)link->key)))
			drop_link(file, link->key);
	map_free(&links);
}

static void attach_file(struct attachment_job *job, struct attached_file *file)
{
	bool was_wide = file->is_wide, had_links = file->links.count;

	if (job->must_be_wide || job->must_narrow || job->must_choose)
		file->is_wide =
			job->must_be_wide || (!job->must_narrow && is_private(file, &job->pids));
	vec_foreach(pid, &job->with_new_leader)
		drop_link(file, *pid);
	/* Only the step from wide to narrow can be made without a gap or a hit counted twice. */
	if (file->is_wide && !was_wide)
		prune_links(file, NULL);
	if (was_wide && !file->is_wide && had_links)
		mark_overlap(job->attachment, true);
	if (file->is_wide)
		add_link(job, file, 0);
	else
		vec_foreach(pid, &job->pids)
			add_link(job, file, *pid);
	prune_links(file, &job->pids);
	mark_overlap(job->attachment, false);
}

static void attach_kernel(struct attachment_job *job)
{
	struct attachment *attachment = job->attachment;
	struct error failure;

	for (uint32_t i = 0; i < attachment->kernel_functions.count; i++)
		if (!kprobe_link_attach(&attachment->kernel_link, attachment->program,
					attachment->kernel_functions.items[i],
					site_at(attachment, i)->roles & ROLE_RETURN,
					attachment->first_site + i, &failure))
			job->failure = failure;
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
			prune_links(file, NULL);
	}
	if (!job->is_wanted)
		probe_link_detach(&attachment->kernel_link);
	else if (!attachment->kernel_link.singles.count)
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
	}
	vec_free(&attachment->files);
	text_list_free(&attachment->kernel_functions);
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
		attachment->changed(attachment->owner,
				    job->failure.message[0] ? &job->failure : NULL, was_awaited);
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

static void start_job(struct attachment *attachment)
{
	const struct scope_watch *watch = attachment->session->watch;

	if (attachment->is_busy || (attachment->is_wanted == attachment->is_attached &&
				    !(attachment->is_stale && attachment->is_wanted)))
		return;

	struct attachment_job *job = NEW(struct attachment_job);
	*job = (struct attachment_job){
		.attachment = attachment,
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
					   .is_awaited = plan->is_awaited };
	vec_foreach(site, plan->sites) {
		struct probe_site *shared =
			site_at(attachment, (size_t)(site - plan->sites->items));

		*shared = site->settings;
		shared->probe += first_probe;
		shared->trap_cost =
			site->file ? (uint32_t)session->programs->worker.trap_costs[site->fit]
				   : KPROBE_COST;
		if (!site->file)
			text_list_add(&attachment->kernel_functions, site->kernel_function);
		else if (!map_insert(&files, (uintptr_t)site->file)->value++)
			add_file(attachment, plan->sites, site->file);
	}
	map_free(&files);
	return attachment;
}

void attachment_release(struct attachment *attachment)
{
	/* Probe 0 counts nothing, and the owner's own may be given to someone else at once. */
	for (size_t i = 0; i < attachment->site_count; i++)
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
	if (attachment->has_narrow_files && has_lost_a_leader(attachment)) {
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

uint64_t attachment_take_cost(struct attachment *attachment)
{
	uint64_t before = attachment->charged_cost;

	attachment->charged_cost = 0;
	for (size_t i = 0; i < attachment->site_count; i++)
		attachment->charged_cost +=
			site_at(attachment, i)->hits * site_at(attachment, i)->trap_cost;
	return attachment->charged_cost - before;
}
