#include "session/bpf_programs.h"

#include "base/file.h"
#include "bpf/shared_jit.h"
#include "bpf_host/tenants.h"
#include "bpf_host/trap_cost.h"
#include "resolve/unused_files.h"
#include "session/frame_readers.h"

#include <errno.h>

#define EVICTION_INTERVAL (5 * SECOND)
#define PROBE_QUEUE(name)                                                                          \
	{                                                                                          \
		name, PATIENCE_WITH_THE_KERNEL, "changes to probes"                                \
	}

const struct job_queue probe_queue = PROBE_QUEUE("probe-control"),
		       hooking_queue = PROBE_QUEUE("hooking");
static const struct job_queue unhooking_queues[] = { [0 ... 7] = PROBE_QUEUE("unhooking") };

struct eviction_job {
	const struct bpf_loader *loader;
	uint32_t last_epoch;
};

/* libbpf's warnings come on the worker. */
struct log_job {
	struct job job;
	struct session *session;
	char *line;
};

struct table_job {
	struct bpf_worker *worker;
	const atomic_bool *is_abandoned;
	struct code_file file;
	bool is_full;
};

struct letting_go_job {
	struct bpf_worker *worker;
	struct map used_inodes;
};

static void deliver_log(struct job *job)
{
	struct log_job *log = (struct log_job *)job;

	session_say(log->session, MESSAGE_DEBUG, "%s", log->line);
	free(log->line);
	free(log);
}

static void post_log(void *session, const char *line)
{
	struct log_job log = { { .done = deliver_log }, session, xstrdup(line) };

	mailbox_post(&log.session->jobs.mailbox, xmemdup(&log, sizeof(log)));
}

void bpf_programs_init(struct bpf_programs *programs, struct session *session)
{
	*programs = (struct bpf_programs){ session,
					   .worker = { session->config, &session->watch->roster,
						       &session->readers->python } };
	bpf_loader_set_log(post_log, session);
}

void bpf_programs_free(struct bpf_programs *programs)
{
	map_free(&programs->requested_files);
	for (size_t kind = 0; kind < SLOT_KIND_COUNT; kind++)
		vec_free(&programs->slots[kind]);
	bpf_unwind_tables_free(&programs->worker.tables);
	count_maps_close(programs->worker.maps);
	bpf_loader_close(programs->worker.loader);
	bpf_loader_set_log(NULL, NULL);
}

struct scope_files bpf_programs_scope_files(const struct bpf_programs *programs)
{
	const struct session *session = programs->session;
	const struct scope *scope = &session->watch->scope;
	bool is_unborn = scope->kind == SCOPE_COMMAND && session->is_starting;

	return (struct scope_files){ .search = { scope_watch_members(session->watch),
						 is_unborn ? xstrdup(scope->name) : NULL,
						 scope->kind == SCOPE_SYSTEM,
						 session->config->paths.symfs } };
}

static bool open_maps(struct bpf_worker *worker, struct error *error)
{
	const struct scope_filter *filter = worker->roster->filter;

	if (worker->maps)
		return true;
	if (!filter)
		return error_set(error, "%s", worker->roster->filter_problem.message);
	if (!worker->loader &&
	    !(worker->loader = bpf_loader_open(filter->settings_map, filter->newcomers_map,
					       worker->python, error)))
		return false;
	bpf_unwind_tables_add_vdso(&worker->tables, worker->loader);
	worker->maps = count_maps_open(worker->loader, &worker->config->cpus, error);
	return worker->maps;
}

static void add_table(struct bpf_worker *worker, const struct code_file *file)
{
	bpf_unwind_tables_add(
		&worker->tables, worker->loader, file->fd,
		&(struct debug_search){ file->path, file->root, worker->config->paths.symfs });
}

const struct loaded_program *bpf_worker_load(struct bpf_worker *worker, enum program_id program,
					     struct scope_files *scope_files, struct error *error)
{
	const struct loaded_program *loaded =
		open_maps(worker, error) ? bpf_loader_program(worker->loader, program, error)
					 : NULL;

	if (!loaded)
		return NULL;
	if (bpf_program_is_uprobe(loaded->code) && !worker->trap_costs[FIT_EMULATED])
		trap_cost_measure(loaded, 0, worker->trap_costs);
	scope_files_list(scope_files, NULL);
	map_foreach(entry, &scope_files->files)
		add_table(worker, &((const struct scope_file *)entry->pointer)->file);
	return loaded;
}

static bool describe_jit(void *owner, uint64_t key, const struct jit_program *program,
			 struct error *error)
{
	int map = ((const struct bpf_loader *)owner)->maps.jit_programs;

	if (!program)
		bpf_map_delete_elem(map, &key);
	if (!program || bpf_map_set(map, &key, program, BPF_ANY))
		return true;
	if (errno == E2BIG)
		return error_set(error, "more than %d processes run Java or Node",
				 JIT_MAX_PROGRAMS);
	return error_set(error, "cannot describe a process to BPF: %s", strerror(errno));
}

void bpf_programs_adopt(struct bpf_programs *programs)
{
	struct record_reader *reader = programs->session->watch->reader;

	if (programs->loader)
		return;
	programs->loader = programs->worker.loader;
	programs->session->resolver.wants_inlines |= !programs->session->config->keeps_only_recent;
	programs->session->resolving.walker =
		(struct jit_walker_ops){ programs->loader, describe_jit };
	runtimes_describe(&programs->session->resolver.processes.runtimes);
	record_reader_add(reader, (struct record_feed){ count_maps_drain, programs->worker.maps });
	record_reader_wake_on(reader, programs->loader->maps.new_stacks);
}

static void upload_table(void *data)
{
	struct table_job *job = data;

	if (!*job->is_abandoned)
		add_table(job->worker, &job->file);
	job->is_full = job->worker->tables.is_full;
	code_file_close(&job->file);
}

static void finish_upload(void *owner, void *data)
{
	struct bpf_programs *programs = owner;
	const struct table_job *job = data;

	if (job->is_full && !programs->has_told_of_full_tables)
		session_say(
			programs->session, MESSAGE_PROBLEM,
			"there is no room in the kernel for more unwind tables, so some counted "
			"stacks will be truncated");
	programs->has_told_of_full_tables |= job->is_full;
}

void bpf_programs_add_file(struct bpf_programs *programs, const struct mapped_file *file)
{
	struct jobs *jobs = &programs->session->jobs;

	if (file->fd < 0 || !strcmp(file->path, VDSO_PATH) || programs->has_told_of_full_tables ||
	    map_value(&programs->requested_files, file->version))
		return;
	map_insert(&programs->requested_files, file->version)->value =
		file_inode_key(&file->opened_as);

	struct table_job job = { &programs->worker, &jobs->are_abandoned,
				 .file = code_file_of(file) };
	jobs_submit(jobs, &probe_queue,
		    (struct job_plan){ xmemdup(&job, sizeof(job)), upload_table, programs,
				       .finish = finish_upload });
}

static bool must_go(void *used_inodes, const struct stat *status)
{
	return !map_find(used_inodes, file_inode_key(status)) &&
	       unused_files_may_be_unmounted(status);
}

static void let_go_of_files(void *data)
{
	struct letting_go_job *job = data;

	bpf_unwind_tables_let_go(&job->worker->tables, job->worker->loader, must_go,
				 &job->used_inodes);
	map_free(&job->used_inodes);
}

void bpf_programs_let_go_of_files(struct bpf_programs *programs)
{
	struct session *session = programs->session;

	if (!programs->loader || session->is_starting ||
	    jobs_are_pending(&session->jobs, &probe_queue))
		return;

	struct letting_go_job job = { &programs->worker,
				      unused_files_list_used(&session->resolver.processes.files) };
	map_foreach(file, &programs->requested_files)
		if (!map_find(&job.used_inodes, file->value))
			file->value = 0;
	jobs_submit(&session->jobs, &probe_queue,
		    (struct job_plan){ xmemdup(&job, sizeof(job)), .work = let_go_of_files });
}

const struct job_queue *bpf_programs_unhooking_queue(struct bpf_programs *programs)
{
	for (size_t i = 0; i < ARRAY_SIZE(unhooking_queues); i++)
		if (!jobs_are_pending(&programs->session->jobs, &unhooking_queues[i]))
			return &unhooking_queues[i];
	return &unhooking_queues[programs->unhooking_turn++ % ARRAY_SIZE(unhooking_queues)];
}

bool bpf_programs_are_busy(const struct bpf_programs *programs)
{
	const struct jobs *jobs = &programs->session->jobs;

	for (size_t i = 0; i < ARRAY_SIZE(unhooking_queues); i++)
		if (jobs_are_pending(jobs, &unhooking_queues[i]))
			return true;
	return jobs_are_pending(jobs, &probe_queue) || jobs_are_pending(jobs, &hooking_queue);
}

static void evict(void *data)
{
	const struct eviction_job *job = data;

	tenants_evict(job->loader, job->last_epoch);
}

void bpf_programs_evict(struct bpf_programs *programs)
{
	const struct eviction_job job = { programs->loader, programs->last_epoch };
	uint64_t now = clock_now();

	if (!programs->last_epoch || programs->session->is_stopping ||
	    now < programs->next_eviction)
		return;
	if (programs->next_eviction)
		jobs_submit(&programs->session->jobs, &probe_queue,
			    (struct job_plan){ xmemdup(&job, sizeof(job)), .work = evict });
	programs->next_eviction = now + EVICTION_INTERVAL;
}

uint32_t bpf_programs_take_slots(struct bpf_programs *programs, enum slot_kind kind, size_t count)
{
	static const size_t limits[] = { PROBE_MAX_SITES, PROBE_MAX_PROBES,
					 PROBE_MAX_CALL_RINGS + 1, GRAPH_MAX_ROOTS + 1 };
	byte_vec *slots = &programs->slots[kind];
	size_t run = 0;

	vec_extend(slots, limits[kind]);
	for (size_t i = 1; i < slots->count; i++) {
		run = slots->items[i] ? 0 : run + 1;
		if (run == count) {
			memset(slots->items + i + 1 - count, 1, count);
			return (uint32_t)(i + 1 - count);
		}
	}
	return 0;
}

void bpf_programs_release_slots(struct bpf_programs *programs, enum slot_kind kind, uint32_t first,
				size_t count)
{
	if (first)
		memset(programs->slots[kind].items + first, 0, count);
}
