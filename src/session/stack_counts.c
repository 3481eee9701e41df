#include "session/stack_counts.h"

#include "base/clock.h"
#include "base/file.h"
#include "bpf_host/trap_cost.h"

#include <bpf/bpf.h>

/* How long the record of a fork may take to reach us, or a search to find a new process. */
#define JOINING_TIME (3 * SECOND)

enum {
	BUCKET_KINDS = BUCKET_RESULT + 1
};

struct counted_stack {
	struct counted_as as;
	uint32_t pid, tid, task, stack;
	uint64_t learnt_at;
	bool is_outsider, has_returned_credit, was_over, is_waiting;
	struct stack_count now, reported;
	struct map buckets[BUCKET_KINDS]; /* as reported, by value */
	u64_vec new_buckets[BUCKET_KINDS];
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

	mailbox_post(&log.core->jobs.mailbox, xmemdup(&log, sizeof(log)));
}

void stack_counts_init(struct stack_counts *counts, struct core *core, struct sampling *sampling)
{
	*counts = (struct stack_counts){ .core = core, .sampling = sampling };
	bpf_loader_set_log(post_log, core);
}

struct scope_files stack_counts_scope_files(const struct stack_counts *counts)
{
	const struct scope *scope = &counts->sampling->scope;
	bool is_unborn = scope->kind == SCOPE_COMMAND && counts->core->is_starting;

	return (struct scope_files){ .search = { sampling_members(counts->sampling),
						 is_unborn ? xstrdup(scope->name) : NULL,
						 scope->kind == SCOPE_SYSTEM,
						 counts->core->config->paths.symfs } };
}

static bool open_maps(struct stack_counts *counts, struct error *error)
{
	if (counts->worker.maps)
		return true;
	if (!counts->worker.loader && !(counts->worker.loader = bpf_loader_open(error)))
		return false;
	bpf_unwind_tables_add_vdso(&counts->worker.tables, counts->worker.loader);
	counts->worker.maps =
		count_maps_open(counts->worker.loader, &counts->core->config->cpus, error);
	return counts->worker.maps;
}

bool stack_counts_load(struct stack_counts *counts, enum program_id program,
		       struct scope_files *scope_files, struct error *error)
{
	const struct bpf_program *loaded =
		open_maps(counts, error) ? bpf_loader_program(counts->worker.loader, program, error)
					 : NULL;

	if (!loaded)
		return false;
	if (bpf_program_is_uprobe(loaded) && !counts->trap_costs[FIT_EMULATED])
		trap_cost_measure(loaded, 0, counts->trap_costs);

	scope_file_vec all = scope_files_list(scope_files, NULL);
	vec_free(&all);
	map_foreach(entry, &scope_files->files) {
		const struct scope_file *file = entry->pointer;

		bpf_unwind_tables_add(&counts->worker.tables, counts->worker.loader, file->file.fd,
				      &(struct debug_search){ file->file.path, file->file.root,
							      scope_files->search.symfs });
	}
	return true;
}

void stack_counts_adopt(struct stack_counts *counts)
{
	if (counts->loader)
		return;
	counts->loader = counts->worker.loader;
	counts->maps = counts->worker.maps;
	counts->sampling->resolver->wants_inlines = true;
	record_reader_add(counts->sampling->reader,
			  (struct record_feed){ count_maps_drain, counts->maps });
	record_reader_wake_on(counts->sampling->reader, counts->loader->maps.new_stacks);
	stack_counts_replace_scope(counts);
}

uint32_t stack_counts_add_owner(struct stack_counts *counts, struct count_owner owner)
{
	uint64_t serial = ++counts->last_serial;

	/* The count of last resort, which keeps the total exact when the map is full. */
	if (!bpf_map_set(counts->loader->maps.counts, &serial, &(struct stack_count){ 0 },
			 BPF_NOEXIST))
		return 0;
	counts->loader->settings->has_clocks |= owner.has_clock;
	map_insert(&counts->owners, serial)->pointer = xmemdup(&owner, sizeof(owner));
	map_insert(&counts->stacks, serial)->pointer =
		xmemdup(&(struct counted_stack){ .as = { serial, .owner = (uint32_t)serial,
							 .is_in_scope = true } },
			sizeof(struct counted_stack));
	return (uint32_t)serial;
}

uint32_t stack_counts_add_thread_owner(struct stack_counts *counts, struct count_owner owner)
{
	uint32_t serial = stack_counts_add_owner(counts, owner);

	if (serial)
		map_insert(&counts->thread_owners, serial);
	return serial;
}

static bool is_by_thread(const struct stack_counts *counts, const struct counted_stack *known)
{
	return map_find(&counts->thread_owners, known->as.owner);
}

void stack_counts_remove_owner(struct stack_counts *counts, uint32_t serial)
{
	map_remove(&counts->thread_owners, serial);
	free(map_pointer(&counts->owners, serial));
	map_remove(&counts->owners, serial);
}

uint32_t stack_counts_take_slots(struct stack_counts *counts, enum slot_kind kind, size_t count)
{
	static const size_t limits[] = { PROBE_MAX_SITES, PROBE_MAX_PROBES,
					 PROBE_MAX_CALL_RINGS + 1, GRAPH_MAX_ROOTS + 1 };
	byte_vec *slots = &counts->slots[kind];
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

void stack_counts_release_slots(struct stack_counts *counts, enum slot_kind kind, uint32_t first,
				size_t count)
{
	if (first)
		memset(counts->slots[kind].items + first, 0, count);
}

void stack_counts_add_member(struct stack_counts *counts, uint32_t pid)
{
	if (counts->maps && !map_insert(&counts->members, pid)->value++)
		(void)!bpf_map_set(counts->loader->maps.members, &pid, &(uint8_t){ 1 }, BPF_ANY);
}

static void drop_former_members(struct stack_counts *counts)
{
	u32_vec former = { 0 };

	map_foreach(member, &counts->members)
		if (!map_find(&counts->sampling->members, member->key))
			vec_push(&former, (uint32_t)member->key);
	vec_foreach(pid, &former) {
		bpf_map_delete_elem(counts->loader->maps.members, pid);
		map_remove(&counts->members, *pid);
	}
	vec_free(&former);
}

void stack_counts_renumber(struct stack_counts *counts, struct renumbering *renumbering)
{
	map_foreach(entry, &counts->stacks) {
		struct counted_stack *known = entry->pointer;

		known->task = renumber_task(renumbering, known->task);
		known->stack = renumber_stack(renumbering, known->stack);
	}
}

void stack_counts_replace_scope(struct stack_counts *counts)
{
	const struct sampling *sampling = counts->sampling;
	uint64_t now = clock_now();

	if (!counts->loader)
		return;
	counts->loader->settings->is_whole_system = sampling->scope.kind == SCOPE_SYSTEM;
	counts->loader->settings->scope_started = now - MIN(now, JOINING_TIME);
	drop_former_members(counts);
	map_foreach(member, &sampling->members)
		stack_counts_add_member(counts, (uint32_t)member->key);
	map_foreach(entry, &counts->stacks) {
		struct counted_stack *known = entry->pointer;

		known->as.is_in_scope = !(entry->key & COUNTS_STACK_KEY);
		known->is_outsider = false;
		known->learnt_at = now;
	}
}

void stack_counts_learn_stack(void *context, const struct record *record, uint32_t task,
			      uint32_t stack)
{
	struct stack_counts *counts = context;
	struct map_entry *entry = map_insert(&counts->stacks, record->sample.counted.key);

	if (!entry->pointer)
		entry->pointer = NEW(struct counted_stack);

	struct counted_stack *known = entry->pointer;
	known->as = record->sample.counted;
	known->pid = record->pid;
	known->tid = record->tid;
	known->task = task;
	known->stack = stack;
	known->learnt_at = clock_now();

	const struct count_owner *owner = map_pointer(&counts->owners, known->as.owner);
	if (owner && owner->learn_key)
		owner->learn_key(owner->context, record);
}

struct table_job {
	struct core_job job;
	struct stack_counts *counts;
	struct code_file file;
	bool is_full;
};

static void upload_table(void *argument)
{
	struct table_job *job = argument;
	struct stack_counts *counts = job->counts;

	if (!counts->core->jobs.are_abandoned)
		bpf_unwind_tables_add(&counts->worker.tables, counts->worker.loader, job->file.fd,
				      &(struct debug_search){ job->file.path, job->file.root,
							      counts->core->config->paths.symfs });
	job->is_full = counts->worker.tables.is_full;
	code_file_close(&job->file);
}

static void finish_upload(void *argument)
{
	const struct table_job *job = argument;

	if (job->is_full && !job->counts->has_told_of_full_tables)
		core_say(job->job.core, MESSAGE_PROBLEM,
			 "there is no room in the kernel for more unwind tables, so some counted "
			 "stacks will be truncated");
	job->counts->has_told_of_full_tables |= job->is_full;
}

/* A whole system maps far more than its counted stacks go through. */
void stack_counts_note_file(void *context, const struct mapped_file *file, bool is_needed)
{
	struct stack_counts *counts = context;
	uint64_t identity = hash_mix(file->key, (uint64_t)file->opened_as.st_size);

	if (!counts->owners.count || file->fd < 0 || !strcmp(file->path, VDSO_PATH) ||
	    (!is_needed && counts->sampling->scope.kind == SCOPE_SYSTEM) ||
	    counts->has_told_of_full_tables ||
	    map_insert(&counts->requested_files, identity)->value++)
		return;

	struct table_job *job = NEW(struct table_job);
	job->counts = counts;
	job->file = code_file_of(file);
	core_submit(counts->core, WORKER_PROBES, job, upload_table, finish_upload);
}

/* A count whose stack is still on the way is left for the next round. */
static void read_count(void *context, const void *key, const void *value)
{
	const struct stack_counts *counts = context;
	struct counted_stack *known = map_pointer(&counts->stacks, *(const uint64_t *)key);

	if (known) {
		memcpy(&known->now, value, sizeof(known->now));
		known->is_waiting = false;
	}
}

static void read_wait(void *context, UNUSED const void *key, const void *value)
{
	const struct stack_counts *counts = context;
	const struct open_wait *wait = value;
	struct counted_stack *known = map_pointer(&counts->stacks, wait->stack);

	if (!known)
		return;
	known->is_waiting = true;
	*(wait->is_runnable ? &known->now.total_time : &known->now.sum) +=
		wait_length(wait, counts->loader->events->waits_from, counts->collected_at);
}

static void read_bucket(void *context, const void *key, const void *value)
{
	const struct stack_counts *counts = context;
	const struct count_bucket *bucket = key;
	struct counted_stack *known = map_pointer(&counts->stacks, bucket->stack);
	uint64_t count = *(const uint64_t *)value;

	if (!known || bucket->kind >= BUCKET_KINDS)
		return;

	struct map_entry *reported = map_insert(&known->buckets[bucket->kind], bucket->value);
	if (count > reported->value) {
		vec_push(&known->new_buckets[bucket->kind], bucket->value);
		vec_push(&known->new_buckets[bucket->kind], count - reported->value);
	}
	reported->value = count;
}

static struct numbers new_pairs(const struct counted_stack *known, enum count_bucket_kind kind)
{
	return (struct numbers){ known->new_buckets[kind].items, known->new_buckets[kind].count };
}

/* The kernel keeps the longest call of all time, which may lie before a reset. */
static uint64_t longest_new_time(const struct counted_stack *known)
{
	struct numbers durations = new_pairs(known, BUCKET_DURATION);
	uint64_t longest = 0;

	if (known->now.longest_time > known->reported.longest_time)
		return known->now.longest_time;
	for (size_t i = 0; i < durations.count; i += 2)
		longest = MAX(longest, durations.items[i]);
	return MIN(longest, known->now.longest_time);
}

static uint32_t stack_of(struct stack_counts *counts, const struct counted_stack *known)
{
	return known->stack
		       ?: emit_marker_stack(&counts->core->emitter, "[not stored]",
					    "there was no room for the stacks of these calls");
}

static void report(struct stack_counts *counts, struct counted_stack *known)
{
	const struct count_owner *owner = map_pointer(&counts->owners, known->as.owner);

	/* A wait that ended between the reading of the two maps is in neither, until next time. */
	if (owner && owner->is_timed && is_by_thread(counts, known)) {
		known->now.sum = MAX(known->now.sum, known->reported.sum);
		known->now.total_time = MAX(known->now.total_time, known->reported.total_time);
	}

	const struct stack_count *now = &known->now, *before = &known->reported;
	struct probe_hits news = {
		.calls = now->hits - before->hits,
		.flags = now->unbucketed > before->unbucketed ? COUNT_UNBUCKETED : 0,
		.sum = now->sum - before->sum,
		.finished = now->finished - before->finished,
		.total_time = now->total_time - before->total_time,
		.longest_time = longest_new_time(known),
		.durations = new_pairs(known, BUCKET_DURATION),
		.values = new_pairs(known, BUCKET_ARGUMENT),
		.results = new_pairs(known, BUCKET_RESULT),
		.overhead = now->overhead - before->overhead,
	};

	if (owner && known->as.is_in_scope &&
	    (memcmp(now, before, sizeof(*now)) != 0 ||
	     news.durations.count + news.values.count + news.results.count)) {
		news.stack = owner->count ? stack_of(counts, known) : 0;
		if (owner->count)
			owner->count(owner->context, known->task, &news);
		else
			owner->count_key(owner->context, known->as.key, &news);
	}
	known->reported = known->now;
	for (size_t kind = 0; kind < BUCKET_KINDS; kind++)
		vec_free(&known->new_buckets[kind]);
}

/* The programs count any process that is too new for us to have listed. Returns whether we know. */
static bool decide_on(struct stack_counts *counts, struct counted_stack *known, uint64_t now)
{
	const struct sampling *sampling = counts->sampling;

	known->as.is_in_scope |= !known->is_outsider && sampling_covers(sampling, known->pid);
	if (known->as.is_in_scope || known->is_outsider)
		return true;
	if (scope_is_open(&sampling->scope) && now - known->learnt_at < JOINING_TIME)
		return false;
	(void)!bpf_map_set(counts->loader->maps.outsiders, &known->as.process, &(uint8_t){ 1 },
			   BPF_ANY);
	return known->is_outsider = true;
}

static bool is_over(const struct stack_counts *counts, const struct counted_stack *known)
{
	const struct count_owner *owner = map_pointer(&counts->owners, known->as.owner);

	if (!owner || known->is_outsider)
		return true;
	if (known->is_waiting)
		return false;
	/* A copy of a stack stands for one hit. */
	if (known->as.credit && known->now.hits && (!owner->is_timed || known->now.finished))
		return true;

	const struct process *process =
		map_pointer(&counts->sampling->resolver->processes.processes, known->pid);
	return known->pid && (!process || (is_by_thread(counts, known) &&
					   !map_find(&process->threads, known->tid)));
}

static void free_counted(struct counted_stack *known)
{
	for (size_t kind = 0; kind < BUCKET_KINDS; kind++) {
		map_free(&known->buckets[kind]);
		vec_free(&known->new_buckets[kind]);
	}
	free(known);
}

static void forget(struct stack_counts *counts, uint64_t key)
{
	struct counted_stack *known = map_pointer(&counts->stacks, key);
	const struct count_owner *owner = map_pointer(&counts->owners, known->as.owner);

	if (owner && owner->forget_key)
		owner->forget_key(owner->context, key);
	bpf_map_delete_elem(counts->loader->maps.counts, &key);
	for (uint64_t kind = 0; kind < BUCKET_KINDS; kind++)
		map_foreach(bucket, &known->buckets[kind])
			bpf_map_delete_elem(counts->loader->maps.buckets,
					    &(struct count_bucket){ key, kind, bucket->key });
	map_remove(&counts->stacks, key);
	free_counted(known);
}

void stack_counts_collect(struct stack_counts *counts)
{
	uint64_t now = clock_now();
	u64_vec over = { 0 };

	if (!counts->stacks.count)
		return;
	drop_former_members(counts);
	bpf_map_visit(counts->loader->maps.counts, sizeof(uint64_t), sizeof(struct stack_count),
		      read_count, counts);
	counts->collected_at = MIN(now, counts->waits_until);
	if (counts->waits_until)
		bpf_map_visit(counts->loader->maps.waits, sizeof(uint64_t),
			      sizeof(struct open_wait), read_wait, counts);
	if (counts->loader->settings->has_buckets)
		bpf_map_visit(counts->loader->maps.buckets, sizeof(struct count_bucket),
			      sizeof(uint64_t), read_bucket, counts);
	map_foreach(entry, &counts->stacks) {
		struct counted_stack *known = entry->pointer;

		if (!decide_on(counts, known, now))
			continue;
		report(counts, known);
		if (known->as.credit && !known->has_returned_credit)
			__atomic_fetch_add(&counts->loader->settings->copy_credit, known->as.credit,
					   __ATOMIC_RELAXED);
		known->has_returned_credit = true;
		/* One more round, for a hit that was being counted, and for the kept calls. */
		if (!is_over(counts, known))
			known->was_over = false;
		else if (known->was_over)
			vec_push(&over, entry->key);
		else
			known->was_over = true;
	}
	vec_foreach(key, &over)
		forget(counts, *key);
	vec_free(&over);
	if (counts->loader->settings->lost_updates && !counts->has_told_of_lost_updates) {
		core_say(counts->core, MESSAGE_PROBLEM,
			 "updates of BPF maps were lost, so some counts and times are inexact");
		counts->has_told_of_lost_updates = true;
	}
}

uint32_t stack_counts_stack_of(struct stack_counts *counts, uint64_t key)
{
	const struct counted_stack *known = map_pointer(&counts->stacks, key);

	return known && known->as.is_in_scope ? stack_of(counts, known) : 0;
}

void stack_counts_free(struct stack_counts *counts)
{
	map_foreach(entry, &counts->stacks)
		free_counted(entry->pointer);
	map_free(&counts->stacks);
	map_free_pointers(&counts->owners);
	map_free(&counts->thread_owners);
	map_free(&counts->members);
	map_free(&counts->requested_files);
	for (size_t kind = 0; kind < SLOT_KIND_COUNT; kind++)
		vec_free(&counts->slots[kind]);
	bpf_unwind_tables_free(&counts->worker.tables);
	count_maps_close(counts->worker.maps);
	bpf_loader_close(counts->worker.loader);
	bpf_loader_set_log(NULL, NULL);
}
