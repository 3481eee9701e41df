#include "session/uprobes/attachment.h"

#include "base/file.h"
#include "session/uprobes/attached_file.h"

/* A kprobe on a function's entry is a call, not a trap. */
enum {
	KPROBE_COST = 100
};

struct hooked_site {
	uint64_t charged_hits;
	char *kernel_function;
};

struct hooks {
	struct stack_counts *counts;
	struct hooks_owner owner;
	enum program_id program;
	uint32_t first_site;
	VEC(struct hooked_site) sites;
	bool is_always_wide;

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

struct hooks_job {
	struct core_job job;
	struct hooks *hooks;
	u32_vec pids;
	u32_vec with_new_leader; /* the kernel still looks for their old main threads */
	bool is_wanted, must_be_wide, must_choose, must_narrow;
	bool has_failed;
	struct error error;
};

static struct probe_site *site_at(const struct hooks *hooks, size_t index)
{
	return &hooks->counts->loader->sites[hooks->first_site + index];
}

static struct probe_state *probe_of(const struct hooks *hooks, size_t index)
{
	return &hooks->counts->loader->probes[site_at(hooks, index)->probe];
}

/* The kernel tells a process by its main thread's address space, which goes when that exits. */
static bool is_headless(uint32_t pid)
{
	struct task_status status;

	return procfs_status(pid, &status) && status.is_zombie && procfs_is_alive(pid);
}

static void mark_overlap(const struct hooks *hooks, bool overlaps)
{
	for (size_t i = 0; i < hooks->sites.count; i++)
		probe_of(hooks, i)->is_narrowing = overlaps;
}

static void attach_file(struct hooks_job *job, struct attached_file *file)
{
	const struct bpf_program *program = bpf_loader_program(job->hooks->counts->worker.loader,
							       job->hooks->program, &job->error);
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
		mark_overlap(job->hooks, true);
	job->has_failed |=
		!program || !attached_file_attach(file, program, &job->pids, &job->error);
	attached_file_prune(file, &job->pids);
	mark_overlap(job->hooks, false);
}

static void attach_kernel(struct hooks_job *job)
{
	struct hooks *hooks = job->hooks;

	for (size_t i = 0; i < hooks->sites.count; i++) {
		const char *function = hooks->sites.items[i].kernel_function;
		const struct bpf_program *program =
			function ? bpf_loader_program(hooks->counts->worker.loader,
						      PROGRAM_PROBE_KERNEL, &job->error)
				 : NULL;

		job->has_failed |=
			function &&
			!(program &&
			  kprobe_link_attach(&hooks->kernel_link, program, function,
					     site_at(hooks, i)->roles & ROLE_RETURN,
					     hooks->first_site + (uint32_t)i, &job->error));
	}
}

static void run_job(void *argument)
{
	struct hooks_job *job = argument;
	struct hooks *hooks = job->hooks;

	vec_foreach(pid, &job->pids)
		job->must_be_wide |= job->is_wanted && is_headless(*pid);
	vec_foreach(file, &hooks->files) {
		if (job->is_wanted)
			attach_file(job, file);
		else
			attached_file_prune(file, NULL);
	}
	if (!job->is_wanted)
		probe_link_detach(&hooks->kernel_link);
	else if (!hooks->kernel_link.singles.count)
		attach_kernel(job);
}

static void destroy(struct hooks *hooks)
{
	stack_counts_release_slots(hooks->counts, SLOT_SITE, hooks->first_site, hooks->sites.count);
	vec_foreach(file, &hooks->files)
		attached_file_free(file);
	vec_foreach(site, &hooks->sites)
		free(site->kernel_function);
	vec_free(&hooks->files);
	vec_free(&hooks->sites);
	map_free(&hooks->leader_changes);
	free(hooks);
}

static void start_job(struct hooks *hooks);

static void finish_job(void *argument)
{
	struct hooks_job *job = argument;
	struct hooks *hooks = job->hooks;

	vec_free(&job->pids);
	vec_free(&job->with_new_leader);
	hooks->is_busy = false;
	hooks->is_attached = job->is_wanted;
	hooks->has_wide_files = hooks->has_narrow_files = false;
	vec_foreach(file, &hooks->files)
		*(file->is_wide ? &hooks->has_wide_files : &hooks->has_narrow_files) = true;
	if (hooks->is_released && !hooks->is_attached) {
		destroy(hooks);
		return;
	}
	start_job(hooks);
	if (!hooks->is_released)
		hooks->owner.changed(hooks->owner.context, job->has_failed ? &job->error : NULL);
}

static const struct process *process_of(const struct hooks *hooks, uint64_t pid)
{
	return map_pointer(&hooks->counts->sampling->resolver->processes.processes, pid);
}

static bool has_new_leader(const struct hooks *hooks, const struct process *process)
{
	return process->leader_changes != map_value(&hooks->leader_changes, process->pid);
}

static u32_vec take_new_leaders(struct hooks *hooks)
{
	struct map changes = { 0 };
	u32_vec pids = { 0 };

	map_foreach(member, &hooks->counts->sampling->members) {
		const struct process *process = process_of(hooks, member->key);

		if (process && has_new_leader(hooks, process))
			vec_push(&pids, process->pid);
		if (process && process->leader_changes)
			map_insert(&changes, process->pid)->value = process->leader_changes;
	}
	map_free(&hooks->leader_changes);
	hooks->leader_changes = changes;
	return pids;
}

static void start_job(struct hooks *hooks)
{
	const struct sampling *sampling = hooks->counts->sampling;

	if (hooks->is_busy ||
	    (hooks->is_wanted == hooks->is_attached && !(hooks->is_stale && hooks->is_wanted)))
		return;

	struct hooks_job *job = NEW(struct hooks_job);
	*job = (struct hooks_job){
		.hooks = hooks,
		.pids = sampling_members(sampling),
		.with_new_leader = take_new_leaders(hooks),
		.is_wanted = hooks->is_wanted,
		.must_be_wide = hooks->is_always_wide || sampling->scope.kind == SCOPE_SYSTEM,
		.must_choose = !hooks->has_chosen_widths,
		.must_narrow = hooks->must_narrow,
	};
	hooks->has_chosen_widths |= hooks->is_wanted;
	hooks->is_busy = true;
	hooks->is_stale = false;
	core_submit(hooks->counts->core, WORKER_PROBES, job, run_job, finish_job);
}

static void add_file(struct hooks *hooks, const site_list *sites, const struct object_file *file)
{
	struct uprobe_places places = { .fd = fcntl(file->fd, F_DUPFD_CLOEXEC, 0) };
	uint64_t offset;

	for (uint32_t i = 0; i < sites->count; i++) {
		if (sites->items[i].file != file ||
		    !object_file_offset_of(file, sites->items[i].address, &offset))
			continue;
		vec_push(&places.offsets, offset);
		vec_push(&places.sites, hooks->first_site + i);
	}
	vec_push(&hooks->files, { .places = places });
}

struct hooks *hooks_create(struct stack_counts *counts, const struct hooks_plan *plan,
			   struct hooks_owner owner)
{
	uint32_t first_site = stack_counts_take_slots(counts, SLOT_SITE, plan->sites->count);
	struct map files = { 0 };

	if (!first_site)
		return NULL;

	struct hooks *hooks = NEW(struct hooks);
	*hooks = (struct hooks){ counts, owner, plan->program, first_site,
				 .is_always_wide = plan->is_wide };
	vec_foreach(site, plan->sites) {
		struct probe_site *shared = site_at(hooks, hooks->sites.count);

		*shared = site->settings;
		shared->probe += plan->first_probe;
		shared->trap_cost =
			site->file ? (uint32_t)counts->trap_costs[site->fit] : KPROBE_COST;
		if (site->file && !map_insert(&files, (uintptr_t)site->file)->value++)
			add_file(hooks, plan->sites, site->file);
		vec_push(&hooks->sites,
			 { .kernel_function = site->file ? NULL : xstrdup(site->kernel_function) });
	}
	map_free(&files);
	return hooks;
}

void hooks_release(struct hooks *hooks)
{
	if (!hooks)
		return;
	/* Probe 0 counts nothing, and the owner's own may be given to someone else at once. */
	for (size_t i = 0; i < hooks->sites.count; i++)
		site_at(hooks, i)->probe = 0;
	hooks->is_released = true;
	hooks_want(hooks, false);
	if (!hooks->is_busy)
		destroy(hooks);
}

void hooks_want(struct hooks *hooks, bool attached)
{
	hooks->is_wanted = attached;
	start_job(hooks);
}

bool hooks_are_attached(const struct hooks *hooks)
{
	return hooks->is_attached && hooks->is_wanted;
}

size_t hooks_site_count(const struct hooks *hooks)
{
	return hooks->sites.count;
}

static void refresh(struct hooks *hooks)
{
	hooks->is_stale = true;
	start_job(hooks);
}

void hooks_replace_scope(struct hooks *hooks)
{
	hooks->has_chosen_widths = hooks->must_narrow = false;
	refresh(hooks);
}

bool hooks_add_process(struct hooks *hooks)
{
	hooks->has_late_process |= hooks->is_busy && hooks->is_attached;
	if (hooks->has_narrow_files || hooks->is_busy)
		refresh(hooks);
	return hooks->has_narrow_files && hooks->is_attached;
}

static bool has_lost_a_leader(const struct hooks *hooks)
{
	map_foreach(member, &hooks->counts->sampling->members) {
		const struct process *process = process_of(hooks, member->key);

		if (process && (has_new_leader(hooks, process) ||
				(process->leader_exited && is_headless(process->pid))))
			return true;
	}
	return false;
}

bool hooks_update(struct hooks *hooks)
{
	bool has_gap = hooks->has_late_process && hooks->has_narrow_files;
	uint64_t outsider_hits = 0;

	if (hooks->is_busy || !hooks->is_attached)
		return has_gap;
	hooks->has_late_process = false;
	if (hooks->has_narrow_files && has_lost_a_leader(hooks)) {
		refresh(hooks);
		return true;
	}
	for (size_t i = 0; i < hooks->sites.count; i++)
		outsider_hits += probe_of(hooks, i)->outsider_hits;
	if (outsider_hits > hooks->outsider_hits && hooks->has_wide_files && !hooks->must_narrow) {
		hooks->must_narrow = true;
		refresh(hooks);
	}
	hooks->outsider_hits = outsider_hits;
	return has_gap;
}

uint64_t hooks_take_cost(struct hooks *hooks)
{
	uint64_t cost = 0;

	vec_foreach(site, &hooks->sites) {
		const struct probe_site *shared =
			site_at(hooks, (size_t)(site - hooks->sites.items));
		uint64_t hits = shared->hits;

		cost += (hits - site->charged_hits) * shared->trap_cost;
		site->charged_hits = hits;
	}
	return cost;
}
