#include "sources/events/events.h"

#include "base/descriptors.h"
#include "bpf_host/uprobe_link.h"
#include "sources/cpu/cpu.h"
#include "sources/events/allocations.h"
#include "sources/events/counted_event.h"
#include "sources/events/event_links.h"

struct events {
	struct session *session;
	struct sampling *sampling;
	struct sampled_event present;
	struct event_spec *wanted; /* until its job starts; else NULL */
	text_list names;	   /* for the prompt; empty until it asks */
	bool is_busy, must_find_waits;
	bool is_preparing; /* the job is for the next event, and leaves the present one alone */
	bool is_detached;  /* for a rest, or by Ctrl-Z */
	bool is_suspended, was_suspended; /* now, and since the last reset */

	struct event_links links; /* only probe_queue looks inside */
	struct counted_event counted;
	struct allocations allocations;
};

/* Gets a new event ready, while the old one still runs. */
struct change_job {
	struct bpf_worker *worker;
	struct event_spec spec;
	struct scope_files scope_files;
	bool may_gain_files; /* so it is no failure if there is no allocator yet */
	const struct loaded_program *program;
	struct event_links links;
	struct allocator_plan allocators;
	bool has_failed;
	struct error error;
};

/* Detaches links, or finds waits with them. */
struct links_job {
	const struct bpf_worker *worker;
	struct event_links links;
	uint64_t waits_until;
	record_vec records;
};

static bool needs_bpf(const struct event_spec *spec)
{
	return event_spec_has_waits(spec) || event_spec_has_bytes(spec);
}

static bool check(const struct session *session, const char *text, struct event_spec *spec,
		  struct error *error)
{
	if (!event_spec_parse(spec, text, error))
		return false;
	if (!session->watch->is_supported)
		return error_set(error, "other events need perf_event_open, which does not work "
					"here; see functop doctor");
	if (event_spec_has_bytes(spec))
		return bpf_loader_check("allocation profiles", error) && uprobe_check(error);
	if (needs_bpf(spec))
		return bpf_loader_check("off-CPU profiles", error);
	return perf_check_event(&session->watch->support, spec, &session->config->cpus, error);
}

static void detach(void *data)
{
	struct links_job *job = data;

	bpf_events_detach(&job->links, job->worker->loader, job->waits_until);
}

static void release_links(struct events *events, struct event_links *links, uint64_t waits_until)
{
	struct session *session = events->session;
	struct links_job job = { &session->programs->worker, *links, .waits_until = waits_until };

	if (links->hits || links->wakeups)
		jobs_submit(&session->jobs, &probe_queue,
			    (struct job_plan){ xmemdup(&job, sizeof(job)), .work = detach,
					       .cpu_time = &events->counted.hooking_cost });
	*links = (struct event_links){ 0 };
}

static void submit(struct events *events, void *job, void (*work)(void *data),
		   void (*finish)(void *owner, void *data))
{
	events->is_busy = true;
	jobs_submit(&events->session->jobs, &probe_queue,
		    (struct job_plan){ job, work, events, finish,
				       .cpu_time = events->is_preparing
							   ? NULL
							   : &events->counted.hooking_cost });
}

/* `job` is NULL for an event that is only sampled. */
static void change_to(struct events *events, const struct event_spec *spec, struct change_job *job)
{
	struct session *session = events->session;

	counted_event_end(&events->counted);
	release_links(events, &events->links, 0);
	allocations_end(&events->allocations);
	events->is_detached = events->is_suspended = events->was_suspended = false;
	events->present = (struct sampled_event){ .spec = *spec };
	if (job) {
		bpf_programs_adopt(session->programs);
		events->present.program = job->program->fd;
		events->links = job->links;
		job->links = (struct event_links){ 0 };
	}
	sampling_change_event(events->sampling, &events->present);
	/* What has been counted is in another unit. */
	if (!session->is_starting)
		session->reset(session);
	events->must_find_waits = true;
	if (job &&
	    !(event_spec_has_bytes(spec)
		      ? allocations_start(&events->allocations, session, job->program,
					  &job->allocators, &job->error)
		      : counted_event_start(&events->counted, spec, job->program, &job->error))) {
		release_links(events, &events->links, 0);
		sampling_fail(events->sampling, &job->error);
	}
}

static void refuse(const struct events *events, const struct error *error)
{
	if (events->session->is_starting)
		sampling_fail(events->sampling, error);
	else
		session_refuse(events->session, error);
}

static void attach(void *data)
{
	struct change_job *job = data;

	job->has_failed =
		!bpf_events_attach(&job->links, job->worker->loader, &job->spec, &job->error);
}

static void prepare(void *data)
{
	struct change_job *job = data;

	job->has_failed = true;
	if (event_spec_has_bytes(&job->spec)) {
		unsigned shortages = descriptors_shortages();

		if (!operations_prepare(&job->error))
			return;
		job->allocators.follows_blocks = job->spec.family == FAMILY_LEAKS;
		allocators_plan(&job->allocators, &job->scope_files);
		if (!descriptors_sufficed(shortages, &job->error))
			return;
		if (job->allocators.unwatched.count) {
			error_format(&job->error, false,
				     "%s cannot be probed, so what it frees would pass for a leak",
				     job->allocators.unwatched.items[0]);
			return;
		}
		if (!job->allocators.sites.count && !job->may_gain_files) {
			error_format(&job->error, false,
				     "there is no malloc or operator new to probe: the program has "
				     "its own allocator, or is static and stripped");
			return;
		}
	}
	job->program = bpf_worker_load(job->worker, bpf_events_program(&job->spec),
				       &job->scope_files, &job->error);
	if (job->program)
		attach(job);
}

static void finish_preparing(void *owner, void *data)
{
	struct events *events = owner;
	struct session *session = events->session;
	struct change_job *job = data;

	events->is_busy = events->is_preparing = false;
	if (job->has_failed && event_spec_has_hits(&job->spec) && !session->is_stopping) {
		session_say(session, MESSAGE_INFO,
			    "taking a sample of each hit instead of counting them, since %s",
			    job->error.message);
		change_to(events, &job->spec, NULL);
	} else if (job->has_failed) {
		refuse(events, &job->error);
	} else if (!session->is_stopping) {
		change_to(events, &job->spec, job);
	}
	release_links(events, &job->links, 0);
	allocator_plan_free(&job->allocators);
	scope_files_free(&job->scope_files);
}

static void start_change(struct events *events)
{
	struct session *session = events->session;
	const struct event_spec *spec = events->wanted, *present = &events->present.spec;
	struct error unused;

	/* The tracepoint's own frames are told by their names. */
	if ((event_spec_has_waits(spec) ||
	     (spec->family == FAMILY_TRACEPOINT && !event_spec_is_syscall(spec))) &&
	    !session->resolver.kernel.is_loaded) {
		kernel_names_load(&session->resolver.kernel);
		return;
	}
	/* Going by way of CPU time detaches the old programs, and empties their map of waits. */
	if (event_spec_has_waits(spec)
		    ? event_spec_has_waits(present)
		    : spec->family == FAMILY_TRACEPOINT && present->family == FAMILY_TRACEPOINT)
		change_to(events, &(struct event_spec){ 0 }, NULL);
	if (needs_bpf(spec) ||
	    (event_spec_has_hits(spec) && !spec->period && bpf_loader_check("", &unused))) {
		struct change_job job = { &session->programs->worker, *spec,
					  bpf_programs_scope_files(session->programs),
					  .may_gain_files = scope_is_open(&session->watch->scope) };

		events->is_preparing = true;
		submit(events, xmemdup(&job, sizeof(job)), prepare, finish_preparing);
	} else {
		change_to(events, spec, NULL);
	}
	free(events->wanted);
	events->wanted = NULL;
}

static void find_waits(void *data)
{
	struct links_job *job = data;

	bpf_events_find_waits(&job->links, job->worker->loader, &job->records);
}

static void learn_waits(void *owner, void *data)
{
	struct events *events = owner;
	struct links_job *job = data;
	uint64_t began = clock_read(CLOCK_THREAD_CPUTIME_ID);

	events->is_busy = false;
	events->session->programs->loader->events->found_since = 0;
	vec_foreach(record, &job->records) {
		(*record)->sample.counted.was_found = true;
		(*record)->sample.counted.is_in_scope =
			scope_watch_covers(events->session->watch, (*record)->pid);
		resolver_add(&events->session->resolver, *record);
	}
	events->counted.hooking_cost += clock_read(CLOCK_THREAD_CPUTIME_ID) - began;
	vec_free(&job->records);
}

static void finish_resuming(void *owner, void *data)
{
	struct events *events = owner;
	struct change_job *job = data;

	events->is_busy = events->is_detached = false;
	if (job->has_failed)
		sampling_fail(events->sampling, &job->error);
	if (job->has_failed || events->session->is_stopping) {
		release_links(events, &job->links, 0);
		return;
	}
	events->links = job->links;
	counted_event_switch_on(&events->counted);
	sampling_hold(events->sampling, false);
	events->must_find_waits = true;
}

/* A functop that is stopped could not take its programs out, whatever they cost. */
static void follow_suspension(struct events *events)
{
	struct session *session = events->session;

	if (session->is_suspended)
		sampling_hold(events->sampling, true);
	if (events->is_busy || session->is_suspended == events->is_suspended)
		return;
	events->is_suspended = session->is_suspended;
	events->was_suspended = true;
	if (session->is_suspended)
		counted_event_switch_off(&events->counted, true);
	else
		session_say(session, MESSAGE_PROBLEM,
			    "%s was not counted while functop was suspended",
			    events->present.spec.name);
}

/* A slice lasts until its waits have been found, since those would be missing from it. */
static void follow_budget(struct events *events)
{
	struct session *session = events->session;
	bool is_off = events->is_suspended || (events->counted.account.allowance.resting &&
					       !(events->must_find_waits && events->links.finder));

	if ((events->is_busy && !(is_off && events->is_preparing)) || is_off == events->is_detached)
		return;
	if (is_off) {
		events->is_detached = true;
		counted_event_switch_off(&events->counted, false);
		release_links(events, &events->links, session->counts->waits_until);
		if (events->present.spec.family == FAMILY_SOFTWARE)
			sampling_hold(events->sampling, true);
		return;
	}

	struct change_job job = { &session->programs->worker, .spec = events->present.spec };
	submit(events, xmemdup(&job, sizeof(job)), attach, finish_resuming);
}

static void *create(struct session *session)
{
	struct events events = { session, session_source(session, &cpu_source),
				 .counted.session = session };

	return xmemdup(&events, sizeof(events));
}

/* A failure leaves the present event as it is. */
static void set(void *self, const struct request *request)
{
	struct events *events = self;
	struct event_spec spec;
	struct error error;

	if (!check(events->session, request->text, &spec, &error)) {
		refuse(events, &error);
		return;
	}
	free(events->wanted);
	events->wanted = xmemdup(&spec, sizeof(spec));
}

static void start_last(void *self)
{
	struct events *events = self;
	const char *event = events->session->config->event;

	if (event && !sampling_has_failed(events->sampling))
		set(events, &(struct request){ SETTING_EVENT, .text = event });
}

static void describe(const void *self, struct settings *settings)
{
	const struct event_spec *spec = &((const struct events *)self)->present.spec;

	settings->values[SETTING_EVENT].is_on = spec->family != FAMILY_CPU || spec->period;
}

/* A tracepoint can also be found by the part of its name after the colon. */
static void complete(void *self, struct offers *offers)
{
	struct events *events = self;
	const text_list *names = &events->names, *candidates = &offers->completion.candidates;
	const char *text = offers->text;
	struct event_spec spec;
	struct error error;

	if (!names->count)
		events->names = event_spec_names();
	vec_foreach(name, names)
		if (offers->word == text && text_starts_with(*name, text))
			offer(offers, *name, *name);
	for (size_t i = 0, found = candidates->count; !found && i < names->count; i++) {
		const char *colon = strchr(names->items[i], ':');

		if (colon && offers->word == text && text_starts_with(colon + 1, text))
			offer(offers, names->items[i], names->items[i]);
	}
	if (offers->common && !strstr(offers->common, offers->word))
		text_replace(&offers->common, NULL);
	if (check(events->session, text, &spec, &error))
		offers_hint(offers, false,
			    "Measures %s. Others: cpu, off-cpu, wall, alloc, leaks, page-faults...",
			    event_spec_meaning(&spec));
	else if (!candidates->count || text_list_has(names, text))
		offers_hint(offers, true, "%s", error.message);
	else
		offers_hint(offers, false, "not a whole name yet; Tab completes it");
}

static void scope_replaced(void *self)
{
	struct events *events = self;

	events->must_find_waits = true;
	events->allocations.must_search = true;
}

static void process_joined(void *self, UNUSED uint32_t pid, bool is_forked)
{
	struct events *events = self;

	events->must_find_waits |= !is_forked;
	events->allocations.must_search |= scope_is_open(&events->session->watch->scope);
}

static uint64_t update(void *self)
{
	struct events *events = self;
	struct session *session = events->session;
	struct bpf_loader *loader = session->programs->loader;
	uint64_t deadline = NEVER;

	if (session->is_stopping)
		return NEVER;
	/* Waits count from when the session's clock starts. */
	if (loader && loader->events->waits_from == NEVER)
		loader->events->waits_from = session->emitter.origin;
	if (events->wanted && !events->is_busy)
		start_change(events);
	if (events->counted.kinds[0].serial) {
		deadline = counted_event_update(&events->counted, false);
		follow_suspension(events);
		follow_budget(events);
	}
	if (events->must_find_waits && !events->is_busy && events->links.finder) {
		struct links_job job = { &session->programs->worker, .links = events->links };

		events->must_find_waits = false;
		submit(events, xmemdup(&job, sizeof(job)), find_waits, learn_waits);
	}
	if (events->allocations.serial)
		allocations_update(&events->allocations);
	/* Exact counts must not be added to estimates. */
	if (events->allocations.serial
		    ? probe_set_must_restart(&events->allocations.set)
		    : events->counted.kinds[0].serial && events->counted.was_sliced &&
			      session->budget.limit <= 0)
		session->reset(session);
	return deadline;
}

static bool is_settled(const void *self)
{
	const struct events *events = self;

	return (!events->wanted && !events->is_busy) || events->session->is_stopping ||
	       jobs_are_stuck(&events->session->jobs, &probe_queue);
}

static void flush(void *self, uint64_t time)
{
	struct events *events = self;

	if (events->allocations.serial)
		sampling_qualify(events->sampling, allocations_flags(&events->allocations));
	else if (events->counted.kinds[0].serial)
		sampling_qualify(events->sampling,
				 (events->was_suspended ? STATUS_INTERRUPTED : 0) |
					 counted_event_report(&events->counted, time));
}

static void reset(void *self)
{
	struct events *events = self;

	counted_event_reset(&events->counted);
	events->was_suspended = events->is_suspended;
	if (events->allocations.serial) {
		allocations_reset(&events->allocations);
		sampling_qualify(events->sampling, allocations_flags(&events->allocations));
	}
}

/* The links stay until the end, since the waits that are open have yet to be read. */
static void stop(void *self)
{
	counted_event_switch_off(&((struct events *)self)->counted, true);
}

static void destroy(void *self)
{
	struct events *events = self;

	bpf_events_detach(&events->links, events->session->programs->worker.loader, 0);
	allocations_end(&events->allocations);
	map_free_pointers(&events->counted.wakings.reported);
	free(events->wanted);
	text_list_free(&events->names);
	free(events);
}

const struct source_ops events_source = {
	.settings = SETTING_BIT(SETTING_EVENT),
	.create = create,
	.start_last = start_last,
	.set = set,
	.describe = describe,
	.complete = complete,
	.scope_replaced = scope_replaced,
	.process_joined = process_joined,
	.update = update,
	.is_settled = is_settled,
	.flush = flush,
	.reset = reset,
	.stop = stop,
	.destroy = destroy,
};
