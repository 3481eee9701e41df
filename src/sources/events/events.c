#include "sources/events/events.h"

#include "base/clock.h"
#include "base/units.h"
#include "bpf_host/uprobe_link.h"
#include "sources/cpu/sampling_status.h"

#include <bpf/libbpf.h>

#define NOTABLE_STOLEN_TIME (100 * MILLISECOND)
enum {
	NOTABLE_STOLEN_PERCENT = 5
};

static const struct {
	const char *name, *note;
} wait_names[WAIT_KIND_COUNT] = {
	[WAIT_ASLEEP] = { "[sleeping]", "blocked on a timer, a lock, a socket or the like" },
	[WAIT_DISK] = { "[disk wait]", "blocked in what the kernel counts as iowait" },
	[WAIT_UNINTERRUPTIBLE] = { "[uninterruptible]",
				   "blocked in state D but not on a disk, as on a kernel lock" },
	[WAIT_STOPPED] = { "[stopped]", "by a signal or a debugger" },
	[WAIT_FOR_CPU] = { "[waiting for a CPU]", "preempted, or woken and not yet running" },
};

/* Gets a new event ready, while the old one still runs. */
struct change_job {
	struct core_job job;
	struct weighing *weighing;
	struct event_spec spec;
	struct scope_files scope_files;
	int program;
	struct event_links links;
	struct allocator_plan allocators;
	struct map seen_files;
	bool has_failed;
	struct error error;
};

/* Detaches links, or finds waits with them. */
struct links_job {
	struct core_job job;
	struct weighing *weighing;
	struct event_links links;
	uint64_t waits_until;
	record_vec records;
};

static struct sampling *sampling_of(const struct weighing *weighing)
{
	return weighing->counts->sampling;
}

static bool needs_bpf(const struct event_spec *spec)
{
	return event_spec_has_waits(spec) || spec->family == FAMILY_ALLOC;
}

bool weighing_check(const struct weighing *weighing, const char *text, struct event_spec *spec,
		    struct error *error)
{
	const struct sampling *sampling = sampling_of(weighing);

	if (!event_spec_parse(spec, text, error))
		return false;
	if (!sampling->is_supported)
		return error_set(error, "other events need perf_event_open, which does not work "
					"here; see functop doctor");
	if (spec->family == FAMILY_ALLOC)
		return bpf_loader_check("allocation profiles", error) && uprobe_check(error);
	if (needs_bpf(spec))
		return bpf_loader_check("off-CPU profiles", error);
	return perf_check_event(&sampling->support, spec, &sampling->core->config->cpus, error);
}

const text_list *weighing_names(struct weighing *weighing)
{
	if (!weighing->names.count)
		weighing->names = event_spec_names();
	return &weighing->names;
}

static void count_hits(void *context, uint32_t task, const struct probe_hits *news)
{
	const struct counted_kind *kind = context;

	weights_add(&kind->weighing->weights, task, news->stack, news->calls, news->calls);
}

/* The stack with one more frame, which is no code but says what the thread waits for. */
static uint32_t ending_in(struct weighing *weighing, uint32_t stack, enum wait_kind kind)
{
	struct emitter *emitter = &weighing->counts->core->emitter;

	if (!weighing->wait_locations[kind]) {
		uint32_t image = emit_image(emitter, (struct image){ .kind = IMAGE_NONE });
		uint64_t function =
			emit_function(emitter, (struct function){ .image_id = image,
								  .flags = FUNCTION_MARKER,
								  .name = wait_names[kind].name,
								  .note = wait_names[kind].note });

		weighing->wait_locations[kind] =
			emit_location(emitter, (struct location){ .image_id = image,
								  .functions = { &function, 1 } });
	}
	return emit_stack(emitter, stack, weighing->wait_locations[kind]);
}

static void count_waits(void *context, uint32_t task, const struct probe_hits *news)
{
	const struct counted_kind *kind = context;
	struct weights *weights = &kind->weighing->weights;

	weights_add(weights, task, ending_in(kind->weighing, news->stack, kind->wait), news->sum,
		    news->calls);
	if (news->total_time)
		weights_add(weights, task, ending_in(kind->weighing, news->stack, WAIT_FOR_CPU),
			    news->total_time, 0);
}

static void detach(void *argument)
{
	struct links_job *job = argument;

	bpf_events_detach(&job->links, job->weighing->counts->worker.loader, job->waits_until);
}

static void release_links(struct weighing *weighing, struct event_links *links,
			  uint64_t waits_until)
{
	struct links_job job = { .weighing = weighing,
				 .links = *links,
				 .waits_until = waits_until };

	if (links->links.count)
		core_submit(weighing->counts->core, WORKER_PROBES, xmemdup(&job, sizeof(job)),
			    detach, NULL);
	*links = (struct event_links){ 0 };
}

static void switch_programs_off(const struct weighing *weighing)
{
	struct bpf_loader *loader = weighing->counts->loader;

	if (!loader)
		return;
	loader->events->tracepoint_serial = loader->events->software_serial = 0;
	memset(loader->events->wait_serials, 0, sizeof(loader->events->wait_serials));
}

static void drop_owners(struct weighing *weighing)
{
	for (size_t i = 0; i < ARRAY_SIZE(weighing->kinds); i++) {
		stack_counts_remove_owner(weighing->counts, weighing->kinds[i].serial);
		weighing->kinds[i].serial = 0;
	}
	weighing->counts->waits_until = 0;
	allocations_release(weighing->allocations);
	weighing->allocations = NULL;
	weights_forget(&weighing->weights);
}

static void add_owners(struct weighing *weighing)
{
	bool has_waits = event_spec_has_waits(&weighing->spec);

	for (enum wait_kind wait = 0; wait < (has_waits ? WAIT_KIND_COUNT : 1); wait++) {
		struct counted_kind *kind = &weighing->kinds[wait];
		struct count_owner owner = { .context = kind,
					     .count = has_waits ? count_waits : count_hits,
					     .is_timed = has_waits };

		*kind = (struct counted_kind){
			weighing, stack_counts_add_thread_owner(weighing->counts, owner), wait
		};
	}
}

static void switch_programs_on(struct weighing *weighing)
{
	struct event_settings *settings = weighing->counts->loader->events;

	if (weighing->spec.family == FAMILY_TRACEPOINT)
		settings->tracepoint_serial = weighing->kinds[0].serial;
	if (weighing->spec.family == FAMILY_SOFTWARE)
		settings->software_serial = weighing->kinds[0].serial;
	if (!event_spec_has_waits(&weighing->spec))
		return;
	for (enum wait_kind kind = 0; kind < WAIT_KIND_COUNT; kind++)
		settings->wait_serials[kind] = weighing->kinds[kind].serial;
	weighing->counts->waits_until = NEVER;
	weighing->must_find_waits = true;
}

static void restart_steal_watch(struct weighing *weighing)
{
	weighing->has_stolen_time = false;
	if (weighing->spec.family == FAMILY_WALL)
		weighing->demanded_before = procfs_demanded_time();
}

/* A virtual CPU that is held back misses its timer's samples, and its thread is in no wait. */
static void watch_steal(struct weighing *weighing)
{
	if (weighing->spec.family != FAMILY_WALL || weighing->has_stolen_time)
		return;

	struct demanded_time now = procfs_demanded_time(), before = weighing->demanded_before;
	uint64_t stolen = now.stolen - MIN(before.stolen, now.stolen);
	uint64_t all = MAX(now.all - MIN(before.all, now.all), stolen);

	weighing->has_stolen_time =
		stolen >= NOTABLE_STOLEN_TIME && stolen >= all / 100 * NOTABLE_STOLEN_PERCENT;
	if (weighing->has_stolen_time)
		core_say(
			weighing->counts->core, MESSAGE_PROBLEM,
			"the hypervisor has held back %s of the CPU time that this machine wanted, "
			"so running time may be too low",
			units_share(stolen, all).text);
}

static void start_programs(struct weighing *weighing)
{
	struct stack_counts *counts = weighing->counts;
	struct event_settings *settings = counts->loader->events;
	const struct scope *scope = &counts->sampling->scope;

	weighing->weights.core = counts->core;
	settings->unborn_pid = scope->kind == SCOPE_COMMAND ? scope->pids.items[0] : 0;
	settings->waits_from = counts->core->is_starting ? NEVER : clock_now();
	add_owners(weighing);
	restart_steal_watch(weighing);
	switch_programs_on(weighing);
}

/* `job` is NULL for an event that is only sampled. */
static void change_to(struct weighing *weighing, const struct event_spec *spec,
		      struct change_job *job)
{
	struct stack_counts *counts = weighing->counts;
	struct sampled_event event = { *spec, .is_counted = job };

	switch_programs_off(weighing);
	release_links(weighing, &weighing->links, 0);
	weighing->is_detached = weighing->was_suspended = false;
	drop_owners(weighing);
	weighing->spec = *spec;
	if (job) {
		stack_counts_adopt(counts);
		event.program = job->program;
		event.live_set = &counts->loader->events->live_set;
		weighing->links = job->links;
		job->links = (struct event_links){ 0 };
	}
	sampling_change_event(counts->sampling, &event);
	if (!counts->core->is_starting)
		weighing->reset(weighing->context);
	if (job && spec->family != FAMILY_ALLOC)
		start_programs(weighing);
	else if (job && !(weighing->allocations = allocations_create(
				  counts, &job->allocators, &job->seen_files, &job->error)))
		sampling_fail(counts->sampling, &job->error);
}

static void refuse(const struct weighing *weighing, const struct error *error)
{
	if (weighing->counts->core->is_starting)
		sampling_fail(sampling_of(weighing), error);
	else
		core_refuse(weighing->counts->core, error);
}

static void prepare(void *argument)
{
	struct change_job *job = argument;
	struct stack_counts *counts = job->weighing->counts;
	enum program_id id = bpf_events_program(&job->spec);

	job->has_failed = true;
	if (job->spec.family == FAMILY_ALLOC) {
		allocators_plan(&job->allocators, &job->scope_files, &job->seen_files);
		if (!job->allocators.sites.count && !scope_is_open(&counts->sampling->scope)) {
			error_format(&job->error, false,
				     "there is no malloc or operator new to probe: the program has "
				     "its own allocator, or is static and stripped");
			return;
		}
	}
	if (!stack_counts_load(counts, id, &job->scope_files, &job->error))
		return;
	job->program = bpf_program__fd(bpf_loader_program(counts->worker.loader, id, &job->error));
	job->has_failed =
		!bpf_events_attach(&job->links, counts->worker.loader, &job->spec, &job->error);
}

static void finish_preparing(void *argument)
{
	struct change_job *job = argument;
	struct weighing *weighing = job->weighing;

	weighing->is_busy = false;
	if (job->has_failed && event_spec_has_hits(&job->spec) && !weighing->is_stopping) {
		core_say(job->job.core, MESSAGE_INFO,
			 "taking a sample of each hit instead of counting them, since %s",
			 job->error.message);
		change_to(weighing, &job->spec, NULL);
	} else if (job->has_failed) {
		refuse(weighing, &job->error);
	} else if (!weighing->is_stopping) {
		change_to(weighing, &job->spec, job);
	}
	release_links(weighing, &job->links, 0);
	allocator_plan_free(&job->allocators);
	map_free(&job->seen_files);
	scope_files_free(&job->scope_files);
}

static void start_change(struct weighing *weighing)
{
	struct kernel_names *kernel = &sampling_of(weighing)->resolver->kernel;
	const struct event_spec *spec = weighing->wanted;
	struct error unused;

	/* The tracepoint's own frames are told by their names. */
	if ((event_spec_has_waits(spec) ||
	     (spec->family == FAMILY_TRACEPOINT && !event_spec_is_syscall(spec))) &&
	    !kernel->is_loaded) {
		kernel_names_load(kernel);
		return;
	}
	/* Going by way of CPU time detaches the old programs, and empties their map of waits. */
	if (event_spec_has_waits(spec) ? event_spec_has_waits(&weighing->spec)
				       : spec->family == FAMILY_TRACEPOINT &&
						 weighing->spec.family == FAMILY_TRACEPOINT)
		change_to(weighing, &(struct event_spec){ 0 }, NULL);
	if (needs_bpf(spec) ||
	    (event_spec_has_hits(spec) && !spec->period && bpf_loader_check("", &unused))) {
		struct change_job *job = NEW(struct change_job);

		*job = (struct change_job){ .weighing = weighing,
					    .spec = *spec,
					    .scope_files =
						    stack_counts_scope_files(weighing->counts) };
		weighing->is_busy = true;
		core_submit(weighing->counts->core, WORKER_PROBES, job, prepare, finish_preparing);
	} else {
		change_to(weighing, spec, NULL);
	}
	free(weighing->wanted);
	weighing->wanted = NULL;
}

void weighing_request(struct weighing *weighing, const char *text)
{
	struct event_spec spec;
	struct error error;

	if (!weighing_check(weighing, text, &spec, &error)) {
		refuse(weighing, &error);
		return;
	}
	free(weighing->wanted);
	weighing->wanted = xmemdup(&spec, sizeof(spec));
}

static void find_waits(void *argument)
{
	struct links_job *job = argument;

	bpf_events_find_waits(&job->links, job->weighing->counts->worker.loader, &job->records);
}

static void learn_waits(void *argument)
{
	struct links_job *job = argument;

	job->weighing->is_busy = false;
	vec_foreach(record, &job->records)
		resolver_add(sampling_of(job->weighing)->resolver, *record);
	vec_free(&job->records);
}

/* The waits that are open end here. */
static void stop_counting(struct weighing *weighing)
{
	struct stack_counts *counts = weighing->counts;

	if (counts->waits_until == NEVER)
		counts->waits_until = clock_now();
	switch_programs_off(weighing);
}

static void attach_again(void *argument)
{
	struct change_job *job = argument;

	job->has_failed = !bpf_events_attach(&job->links, job->weighing->counts->worker.loader,
					     &job->spec, &job->error);
}

static void finish_resuming(void *argument)
{
	struct change_job *job = argument;
	struct weighing *weighing = job->weighing;
	struct sampling *sampling = sampling_of(weighing);
	struct sampled_event event = sampling->event;

	weighing->is_busy = weighing->is_detached = false;
	if (job->has_failed)
		sampling_fail(sampling, &job->error);
	if (job->has_failed || weighing->is_stopping) {
		release_links(weighing, &job->links, 0);
		return;
	}
	weighing->links = job->links;
	/* For a new sampler. */
	sampling_change_event(sampling, &event);
	switch_programs_on(weighing);
}

/* A functop that is stopped could not take its programs out, whatever they cost. */
static void follow_suspension(struct weighing *weighing, bool is_suspended)
{
	const struct sampling *sampling = sampling_of(weighing);

	if (is_suspended && sampling->sampler && !sampling->is_busy)
		perf_set_disable(sampling->sampler);
	if (weighing->is_busy || is_suspended == weighing->is_detached)
		return;
	if (is_suspended) {
		weighing->is_detached = weighing->was_suspended = true;
		stop_counting(weighing);
		release_links(weighing, &weighing->links, weighing->counts->waits_until);
		return;
	}

	struct change_job job = { .weighing = weighing, .spec = weighing->spec };
	core_say(sampling->core, MESSAGE_PROBLEM, "%s was not counted while functop was suspended",
		 weighing->spec.name);
	weighing->is_busy = true;
	core_submit(sampling->core, WORKER_PROBES, xmemdup(&job, sizeof(job)), attach_again,
		    finish_resuming);
}

uint64_t weighing_update(struct weighing *weighing, double share, bool is_suspended)
{
	bool is_lifted = weighing->share > 0 && share <= 0;

	weighing->share = share;
	if (weighing->is_stopping)
		return NEVER;
	if (weighing->wanted && !weighing->is_busy)
		start_change(weighing);
	if (weighing->kinds[0].serial)
		follow_suspension(weighing, is_suspended);
	if (weighing->must_find_waits && !weighing->is_busy && weighing->links.finder) {
		struct links_job job = { .weighing = weighing, .links = weighing->links };

		weighing->is_busy = true;
		weighing->must_find_waits = false;
		core_submit(weighing->counts->core, WORKER_PROBES, xmemdup(&job, sizeof(job)),
			    find_waits, learn_waits);
	}
	if (!weighing->allocations)
		return NEVER;

	uint64_t deadline = allocations_update(weighing->allocations, share, is_suspended);
	/* Exact counts must not be added to estimates. */
	if (is_lifted && allocations_flags(weighing->allocations) & STATUS_SLICED)
		weighing->reset(weighing->context);
	return deadline;
}

bool weighing_is_settled(const struct weighing *weighing)
{
	return !weighing->wanted && !weighing->is_busy;
}

void weighing_begin(struct weighing *weighing)
{
	if (weighing->counts->loader)
		weighing->counts->loader->events->waits_from =
			weighing->counts->core->emitter.origin;
}

uint64_t weighing_report(struct weighing *weighing, uint64_t time)
{
	if (weighing->allocations) {
		uint64_t cost = allocations_report(weighing->allocations, time);

		sampling_qualify(sampling_of(weighing), allocations_flags(weighing->allocations));
		return cost;
	}
	if (!weighing->kinds[0].serial)
		return 0;

	const struct event_settings *settings = weighing->counts->loader->events;
	uint64_t cost = settings->busy_time - weighing->charged_time,
		 lost = settings->lost - weighing->reported_losses;
	weighing->charged_time += cost;
	weighing->reported_losses += lost;
	watch_steal(weighing);
	sampling_qualify(sampling_of(weighing), weighing->was_suspended ? STATUS_INTERRUPTED : 0);
	weights_flush(&weighing->weights, time, 1);
	emit_loss(&weighing->counts->core->emitter, time, LOSS_SAMPLES, lost);
	return cost;
}

void weighing_forget(struct weighing *weighing)
{
	weights_forget(&weighing->weights);
	weighing->was_suspended = weighing->is_detached;
	restart_steal_watch(weighing);
	if (weighing->allocations) {
		allocations_forget(weighing->allocations);
		sampling_qualify(sampling_of(weighing), allocations_flags(weighing->allocations));
	}
}

void weighing_replace_scope(struct weighing *weighing)
{
	weighing->must_find_waits = true;
	if (weighing->allocations)
		allocations_replace_scope(weighing->allocations);
}

void weighing_add_process(struct weighing *weighing, bool forked)
{
	weighing->must_find_waits |= !forked;
	if (weighing->allocations)
		allocations_add_process(weighing->allocations);
}

/* The links stay until the end, since the waits that are open have yet to be read. */
void weighing_stop(struct weighing *weighing)
{
	weighing->is_stopping = true;
	stop_counting(weighing);
	if (weighing->allocations)
		allocations_stop(weighing->allocations);
}

void weighing_free(struct weighing *weighing)
{
	bpf_events_detach(&weighing->links, weighing->counts->worker.loader, 0);
	drop_owners(weighing);
	free(weighing->wanted);
	text_list_free(&weighing->names);
}
