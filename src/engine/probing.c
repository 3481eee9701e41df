#include "engine/probing.h"

#include "source/probe_program.h"
#include "source/probe_target.h"

#define LATE_NOTE "calls that a new process made before it could be probed are missing"

struct active_probe {
	char *spec; /* IMAGE:FUNCTION, once it has been found */
	uint32_t key;
	struct probe event;

	/* These belong to WORKER_PROBES after the probe has been added. */
	struct probe_target target;
	struct map links; /* by (pid, site); pid 0 is every process */
};

struct counted_stack {
	uint32_t probe_key, pid, stack;
	uint64_t reported;
};

/* Brings the attachments of some probes in line with `pids`. */
struct probe_job {
	struct core_job job;
	struct probing *probing;
	VEC(struct active_probe *) probes;
	u32_vec pids;
	char *program; /* a command that has not started yet */
	struct error error;
	bool failed, is_unavailable;
};

/* libbpf's warnings come on the worker. */
struct log_job {
	struct job job;
	struct core *core;
	char *line;
};

static void deliver_log(struct job *job)
{
	struct log_job *log = (struct log_job *)job;

	core_say(log->core, MESSAGE_DEBUG, "%s", log->line);
	free(log->line);
	free(log);
}

static void post_log(void *core, const char *line)
{
	struct log_job log = { { .done = deliver_log }, core, xstrdup(line) };

	mailbox_post(&log.core->mailbox, xmemdup(&log, sizeof(log)));
}

void probing_init(struct probing *probing, struct core *core, struct sampling *sampling)
{
	struct error error;

	*probing = (struct probing){ .core = core, .sampling = sampling };
	probe_program_set_log(post_log, core);
	if (!probe_program_check(&error))
		core_status(core,
			    (struct status){ SOURCE_PROBES, STATE_OFF, .problem = error.message });
}

static void sync_probe(struct probe_job *job, struct active_probe *probe)
{
	struct map old = probe->links;

	probe->links = (struct map){ 0 };
	vec_foreach(pid, &job->pids) {
		for (uint32_t i = 0; i < probe->target.sites.count; i++) {
			const struct probe_site *site = &probe->target.sites.items[i];
			struct bpf_link *link = map_pointer(&old, pair_key(*pid, i));
			struct error error = { 0 };

			map_remove(&old, pair_key(*pid, i));
			if (!link)
				link = probe_program_attach(job->probing->worker_program,
							    probe->key, site->binary->fd,
							    site->offset, *pid, &error);
			if (link)
				map_insert(&probe->links, pair_key(*pid, i))->pointer = link;
			if (error.message[0]) {
				job->error = error;
				job->failed = true;
			}
		}
	}
	map_foreach(entry, &old)
		probe_program_detach(entry->pointer);
	map_free(&old);
}

static void sync_probes(void *argument)
{
	struct probe_job *job = argument;

	vec_foreach(probe, &job->probes)
		sync_probe(job, *probe);
}

/* `attached`: to the whole scope, rather than to nothing. */
static struct probe_job *job_create(struct probing *probing, bool attached)
{
	struct probe_job *job = NEW(struct probe_job);

	job->probing = probing;
	if (attached && probing->sampling->scope.kind == SCOPE_SYSTEM)
		vec_push(&job->pids, 0);
	else if (attached)
		job->pids = sampling_members(probing->sampling);
	return job;
}

static void job_clear(void *argument)
{
	struct probe_job *job = argument;

	vec_free(&job->probes);
	vec_free(&job->pids);
	free(job->program);
}

static void destroy_probe(struct active_probe *probe)
{
	probe_target_free(&probe->target);
	map_free(&probe->links);
	free(probe->spec);
	free(probe);
}

static void finish_removing(void *argument)
{
	struct probe_job *job = argument;

	destroy_probe(job->probes.items[0]);
	job_clear(job);
}

static void discard(struct probing *probing, struct active_probe *probe)
{
	struct probe_job *job = job_create(probing, false);

	vec_push(&job->probes, probe);
	core_submit(probing->core, WORKER_PROBES, job, sync_probes, finish_removing);
}

static void publish(struct probing *probing, const struct active_probe *probe)
{
	emit(&probing->core->emitter,
	     (struct event){ EVENT_PROBE, core_now(probing->core), .probe = probe->event });
}

static void start_sync(struct probing *probing);

static void finish_sync(void *argument)
{
	struct probe_job *job = argument;

	if (job->failed)
		core_say(job->probing->core, MESSAGE_PROBLEM, "a process is not being probed: %s",
			 job->error.message);
	job->probing->is_syncing = false;
	start_sync(job->probing);
	job_clear(job);
}

static void start_sync(struct probing *probing)
{
	if (!probing->needs_sync || probing->is_syncing || !probing->probes.count)
		return;

	struct probe_job *job = job_create(probing, !probing->is_stopping);
	vec_append(&job->probes, probing->probes.items, probing->probes.count);
	probing->needs_sync = false;
	probing->is_syncing = true;
	core_submit(probing->core, WORKER_PROBES, job, sync_probes, finish_sync);
}

static void find_and_attach(void *argument)
{
	struct probe_job *job = argument;
	struct active_probe *probe = job->probes.items[0];
	const struct engine_config *config = job->job.core->config;
	struct probe_program **program = &job->probing->worker_program;
	struct probe_search search = { &job->pids, job->program, u32_vec_has(&job->pids, 0),
				       config->symfs };

	job->failed = !probe_target_find(&probe->target, probe->spec, &search, &job->error);
	if (job->failed)
		return;
	if (!*program && probe_program_check(&job->error))
		*program = probe_program_load(&config->cpus, &job->error);
	job->failed = job->is_unavailable = !*program;
	if (*program)
		sync_probe(job, probe);
}

/* With or without its image. Returns the count if there is none. */
static size_t find_probe(const struct probing *probing, const char *spec)
{
	size_t index = 0;

	while (index < probing->probes.count &&
	       strcmp(probing->probes.items[index]->spec, spec) != 0 &&
	       strcmp(probing->probes.items[index]->target.name, spec) != 0)
		index++;
	return index;
}

static void activate(struct probing *probing, struct active_probe *probe)
{
	const struct probe_target *target = &probe->target;
	struct emitter *emitter = &probing->core->emitter;
	uint32_t image = emit_image(
		emitter, (struct image){ 0, IMAGE_FILE, text_basename(target->path), target->path,
					 target->sites.items[0].binary->build_id });
	uint32_t function = emit_function(emitter, (struct function){ .image_id = image,
								      .address = target->address,
								      .name = target->name });

	probe->event = (struct probe){ ++probing->last_id, function, STATE_RUNNING, 0, "" };
	vec_push(&probing->probes, probe);
	probing->sampling->stacks->wants_inlines = true;
	publish(probing, probe);
	core_status(probing->core, (struct status){ SOURCE_PROBES, .state = STATE_RUNNING });
	/* The scope may have changed meanwhile. */
	probing->needs_sync = true;
	start_sync(probing);
}

static void finish_adding(void *argument)
{
	struct probe_job *job = argument;
	struct probing *probing = job->probing;
	struct active_probe *probe = job->probes.items[0];

	if (!probing->program && probe->target.name && !job->is_unavailable) {
		probing->program = probing->worker_program;
		record_reader_add(probing->sampling->reader,
				  (struct record_feed){ probe_program_drain, probing->program });
		record_reader_wake_on(probing->sampling->reader,
				      probe_program_fd(probing->program));
	}
	if (!job->failed) {
		free(probe->spec);
		probe->spec =
			xasprintf("%s:%s", text_basename(probe->target.path), probe->target.name);
	}
	if (job->failed) {
		if (!job->error.bad_request && !probing->probes.count)
			core_status(probing->core,
				    (struct status){ SOURCE_PROBES, STATE_FAILED,
						     .problem = job->error.message });
		core_refuse(probing->core, &job->error);
		discard(probing, probe);
	} else if (find_probe(probing, probe->spec) < probing->probes.count) {
		core_say(probing->core, MESSAGE_INFO, "%s is probed already", probe->spec);
		discard(probing, probe);
	} else {
		activate(probing, probe);
	}
	job_clear(job);
}

void probing_add(struct probing *probing, const char *spec)
{
	const struct scope *scope = &probing->sampling->scope;
	struct probe_job *job = job_create(probing, true);
	struct active_probe *probe = NEW(struct active_probe);

	probe->spec = xstrdup(spec);
	probe->key = ++probing->last_key;
	vec_push(&job->probes, probe);
	if (scope->kind == SCOPE_COMMAND && probing->core->is_starting)
		job->program = xstrdup(scope->name);
	core_submit(probing->core, WORKER_PROBES, job, find_and_attach, finish_adding);
}

void probing_remove(struct probing *probing, const char *spec)
{
	size_t index = find_probe(probing, spec);

	if (index == probing->probes.count) {
		core_say(probing->core, MESSAGE_PROBLEM, "there is no probe on '%s'", spec);
		return;
	}

	struct active_probe *probe = probing->probes.items[index];
	probe->event.state = STATE_OFF;
	publish(probing, probe);
	vec_erase(&probing->probes, index, 1);
	discard(probing, probe);
}

char *probing_describe(const struct probing *probing)
{
	text_buffer list = { 0 };

	vec_foreach(probe, &probing->probes)
		text_append(&list, "%s\n", (*probe)->spec);
	return text_finish(&list);
}

void probing_follow_scope(struct probing *probing, bool replaced)
{
	uint32_t flags = replaced ? 0 : COUNT_PARTIAL;

	vec_foreach(each, &probing->probes) {
		struct probe *event = &(*each)->event;

		if (event->flags == flags)
			continue;
		event->flags = flags;
		event->note = replaced ? "" : LATE_NOTE;
		publish(probing, *each);
	}
	probing->needs_sync = true;
	start_sync(probing);
}

static struct counted_stack *counted(struct probing *probing, uint64_t key)
{
	struct map_entry *entry = map_insert(&probing->stacks, key);

	if (!entry->pointer)
		entry->pointer = NEW(struct counted_stack);
	return entry->pointer;
}

void probing_learn_stack(void *context, const struct record *record, uint32_t stack)
{
	struct counted_stack *known = counted(context, record->probe_stack.key);

	*known = (struct counted_stack){ record->probe_stack.probe, record->pid, stack,
					 known->reported };
}

static const struct active_probe *probe_with_key(const struct probing *probing, uint32_t key)
{
	vec_foreach(probe, &probing->probes)
		if ((*probe)->key == key)
			return *probe;
	return NULL;
}

static void report_count(struct probing *probing, uint64_t time, uint64_t key, uint64_t count)
{
	struct emitter *emitter = &probing->core->emitter;
	struct counted_stack *known = counted(probing, key);

	if (!probe_key_is_stack(key))
		known->probe_key = (uint32_t)key;
	if (!known->probe_key)
		return; /* its stack is on the way */

	const struct active_probe *probe = probe_with_key(probing, known->probe_key);
	if (probe && count > known->reported) {
		uint32_t stack =
			known->stack ? known->stack
				     : emit_marker_stack(
					       emitter, "[not stored]",
					       "there was no room for the stacks of these calls");

		emit(emitter, (struct event){ EVENT_PROBE_HITS, time,
					      .probe_hits = { probe->event.id, stack,
							      count - known->reported } });
		known->reported = count;
	}

	/* Make room, unless the probe is only just being added. */
	bool is_over =
		probe ? known->pid && !map_find(&probing->sampling->stacks->processes.processes,
						known->pid)
		      : !probing->core->jobs[WORKER_PROBES];
	if (is_over) {
		probe_program_forget(probing->program, key);
		map_remove(&probing->stacks, key);
		free(known);
		probing->needs_sync = true;
	}
}

void probing_report(struct probing *probing, uint64_t time)
{
	if (!probing->program || (!probing->probes.count && !probing->stacks.count))
		return;

	struct map counts = probe_program_counts(probing->program);
	map_foreach(entry, &counts)
		report_count(probing, time, entry->key, entry->value);
	map_free(&counts);
	start_sync(probing);
}

void probing_stop(struct probing *probing)
{
	probing->is_stopping = probing->needs_sync = true;
	start_sync(probing);
}

void probing_free(struct probing *probing)
{
	vec_foreach(probe, &probing->probes)
		destroy_probe(*probe);
	vec_free(&probing->probes);
	map_free_pointers(&probing->stacks);
	probe_program_unload(probing->worker_program);
	probe_program_set_log(NULL, NULL);
}
