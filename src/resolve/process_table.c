#include "resolve/process_table.h"

#include "base/bounded_call.h"
#include "base/clock.h"
#include "base/file_identity.h"
#include "base/foreign_file.h"
#include "resolve/moved_code.h"

#define SHORTEST_REFRESH_INTERVAL (500 * MILLISECOND)
/* From making memory for a copy of code, until that is in its place. */
#define LONGEST_MOVE SECOND

struct mapping_target {
	struct process_table *table;
	struct process *process;
	struct mapper mapper;
	bool may_have_copies;
};

void process_table_offer_code(struct process_table *table, struct process *process, uint32_t tid,
			      const struct code_region *region)
{
	table->runtimes.host.context = table->context;
	runtimes_offer(&table->runtimes, &process->runtimes,
		       &(struct seen_code){ process->pid, tid, process->comm, region });
}

static void add_mapping(void *context, const struct code_mapping *mapping)
{
	struct mapping_target *target = context;
	struct code_region region = { mapping->start, mapping->end, mapping->offset,
				      .is_for_uprobes = !strcmp(mapping->path, "[uprobes]") };

	/* The kernel's own pages are in brackets. Those of a recorded machine may be in a cache. */
	bool is_of_kernel = mapping->path[0] == '[' && !text_starts_with(mapping->path, "[anon");
	if (mapping_has_file(mapping) ||
	    (target->process->is_recorded && is_of_kernel && !region.is_for_uprobes &&
	     strcmp(mapping->path, "[heap]") != 0))
		region.file =
			mapped_file_get(&target->table->files, mapping,
					target->process->is_recorded ? NULL : &target->mapper);
	region.is_program = region.file && target->process->awaits_program;
	target->process->awaits_program &= !region.file;
	target->may_have_copies |= moved_code_may_be_in(mapping);
	/* Its next samples have it tried again. */
	if (region.file && region.file->fd < 0 && !strcmp(region.file->problem, NOT_ANSWERING))
		target->process->maps_are_stale = true;
	if (region.file || !is_of_kernel)
		process_table_offer_code(target->table, target->process, target->mapper.tid,
					 &region);
	address_space_map(&target->process->space, region);
}

/* Takes over the regions. */
static void map_all(struct process *process, code_region_vec regions)
{
	vec_foreach(region, &regions)
		address_space_map(&process->space, *region);
	vec_free(&regions);
}

static code_region_vec find_moved_code(struct process_table *table, struct process *process)
{
	process->sought_moved_code = clock_now();
	return moved_code_find(&table->files, process->pid, process->parent);
}

static void push_moved(code_region_vec *moved, struct code_region region)
{
	if (region.start >= region.end)
		return;
	region.is_moved = true;
	region.file->references++;
	vec_push(moved, region);
}

/* /proc is ahead of the records, so what it shows counts only where it continues what we know. */
static void push_confirmed(code_region_vec *moved, struct code_region old,
			   const code_region_vec *found)
{
	vec_foreach(copy, found)
		if (copy->start - copy->offset == old.start - old.offset &&
		    file_looks_same(&copy->file->opened_as, &old.file->opened_as))
			push_moved(moved, code_region_part(old, copy->start, copy->end));
}

/* No record tells of an unloaded library, whose place a JIT may take. */
static code_region_vec code_moved_to(struct process_table *table, struct process *process,
				     const struct record *record)
{
	code_region_vec moved = { 0 }, found = { 0 };
	bool has_searched = process->is_recorded;

	for (size_t i = 0; process->space && i < process->space->regions.count; i++) {
		struct code_region old =
			code_region_part(process->space->regions.items[i], record->mapping.start,
					 record->mapping.end);

		/* A JIT that keeps its code in a memfd reports that again and again. */
		if (!old.file || old.start >= old.end ||
		    text_starts_with(old.file->path, MEMFD_PREFIX))
			continue;
		if (old.is_program) {
			if (!moved_code_differs(&old, record->tid))
				push_moved(&moved, old);
			continue;
		}
		if (!has_searched)
			found = find_moved_code(table, process);
		has_searched = true;
		push_confirmed(&moved, old, &found);
	}
	moved_code_free(&found);
	return moved;
}

static void apply_mapping(struct process_table *table, const struct record *record)
{
	struct process *process = process_table_get(table, record->pid);
	struct mapping_target target = { table, process,
					 .mapper = { record->tid, process->parent, record->time } };
	code_region_vec moved = { 0 };

	if (moved_code_may_be_in(&record->mapping)) {
		process->made_code = record->time;
		moved = code_moved_to(table, process, record);
	}
	add_mapping(&target, &record->mapping);
	map_all(process, moved);
}

bool process_may_have_moved_code(const struct process *process)
{
	return process->made_code &&
	       process->sought_moved_code < process->made_code + LONGEST_MOVE &&
	       clock_now() - process->sought_moved_code >= SHORTEST_REFRESH_INTERVAL;
}

void process_table_find_moved_code(struct process_table *table, struct process *process)
{
	code_region_vec moved = { 0 }, found = find_moved_code(table, process);

	for (size_t i = 0; process->space && i < process->space->regions.count; i++)
		if (process->space->regions.items[i].file)
			push_confirmed(&moved, process->space->regions.items[i], &found);
	moved_code_free(&found);
	map_all(process, moved);
}

static void read_from_proc(struct process_table *table, struct process *process)
{
	struct mapping_target target = { table, process, .mapper.parent = process->parent };
	struct address_space *old = process->space;

	if (process->is_recorded)
		return;
	process->space = NULL;
	process->maps_are_stale = process->awaits_program = false;
	if (procfs_mappings(process->pid, add_mapping, &target, &target.mapper.tid)) {
		if (target.may_have_copies)
			map_all(process, find_moved_code(table, process));
		address_space_release(old);
	} else {
		process->space = old;
	}
	process->maps_read = clock_now();
	process->is_stuck = bounded_call_is_stuck_on(CAUSE_TASK(target.mapper.tid));
	process->maps_are_stale |= process->is_stuck;
	procfs_comm(process->pid, process->comm);
}

static void forget_thread(struct process *process, uint32_t tid)
{
	struct thread *thread = map_pointer(&process->threads, tid);

	if (thread) {
		map_free(&thread->events);
		free(thread->full_name);
	}
	free(thread);
	map_remove(&process->threads, tid);
}

static void forget_threads(struct process *process)
{
	struct map threads = map_copy(&process->threads);

	map_foreach(entry, &threads)
		forget_thread(process, (uint32_t)entry->key);
	map_free(&threads);
}

/* One with a full name stays for another sweep, since its last calls are yet to be reported. */
static void forget_exited_threads(struct process *process)
{
	struct map threads = map_copy(&process->threads);

	map_foreach(entry, &threads) {
		struct thread *thread = entry->pointer;

		if (thread->has_exited && thread->full_name && !thread->was_spared)
			thread->was_spared = process->may_have_exited = true;
		else if (thread->has_exited)
			forget_thread(process, (uint32_t)entry->key);
	}
	map_free(&threads);
}

static void leave_program(struct process *process)
{
	runtimes_unshare(process->runtimes);
	process->runtimes = NULL;
	address_space_release(process->space);
	process->space = NULL;
	text_replace(&process->container, NULL);
	text_replace(&process->command, NULL);
	forget_threads(process);
}

static void forget_process(struct process_table *table, uint32_t pid)
{
	struct process *process = map_pointer(&table->processes, pid);

	if (!process)
		return;
	leave_program(process);
	map_free(&process->threads);
	free(process);
	map_remove(&table->processes, pid);
}

static struct process *add_process(struct process_table *table, uint32_t pid)
{
	struct process *process = NEW(struct process);

	forget_process(table, pid);
	process->pid = pid;
	process->is_recorded = table->context->recorded;
	process->birth = ++table->births;
	map_insert(&table->processes, pid)->pointer = process;
	return process;
}

struct process *process_table_get(struct process_table *table, uint32_t pid)
{
	struct process *process = map_pointer(&table->processes, pid);

	if (!process) {
		process = add_process(table, pid);
		process->may_have_exited = pid;
		text_copy(process->comm, "[unknown]");
		read_from_proc(table, process);
	}
	return process;
}

struct thread *process_thread(struct process *process, uint32_t tid)
{
	struct map_entry *entry = map_insert(&process->threads, tid);

	if (!entry->pointer) {
		struct thread *thread = entry->pointer = NEW(struct thread);

		if (tid == process->pid || process->is_recorded || !procfs_comm(tid, thread->comm))
			text_copy(thread->comm, process->comm);
	}
	return entry->pointer;
}

bool process_table_thread_name(const struct process_table *table, uint32_t tid,
			       char comm[COMM_SIZE])
{
	map_foreach(entry, &table->processes) {
		const struct thread *thread =
			map_pointer(&((const struct process *)entry->pointer)->threads, tid);

		if (thread) {
			memcpy(comm, thread->comm, COMM_SIZE);
			return true;
		}
	}
	return false;
}

const char *process_table_full_name(const struct process_table *table, uint32_t pid, uint32_t tid,
				    const char *comm)
{
	const struct process *process = map_pointer(&table->processes, pid);
	const struct thread *thread = process ? map_pointer(&process->threads, tid) : NULL;

	return thread && thread->full_name && !strcmp(thread->comm, comm) ? thread->full_name
									  : comm;
}

const char *process_table_container(const struct process_table *table, struct process *process)
{
	const struct process *parent = map_pointer(&table->processes, process->parent);

	if (process->is_recorded)
		return "";
	if (!process->container)
		process->container = procfs_container(process->pid);
	/* It has gone already, and most likely stayed where it was born. */
	if (!process->container && parent)
		process->container = parent->container ? xstrdup(parent->container)
						       : procfs_container(parent->pid);
	if (!process->container)
		process->container = xstrdup("");
	return process->container;
}

const char *process_command(struct process *process)
{
	if (!process->command)
		process->command = process->is_recorded || process->is_stuck
					   ? xstrdup("")
					   : procfs_command(process->pid);
	return process->command;
}

static void outdate_tasks(struct process *process)
{
	map_foreach(entry, &process->threads)
		((struct thread *)entry->pointer)->task = 0;
}

void process_finish_exec(struct process *process)
{
	process->is_in_exec = false;
	/* The kernel shows no command line until late in an exec. */
	if (process->command && !*process->command) {
		text_replace(&process->command, NULL);
		outdate_tasks(process);
	}
}

static void rename_thread(struct process *process, uint32_t tid, const char *comm)
{
	struct thread *thread = process_thread(process, tid);

	text_copy(thread->comm, comm);
	text_replace(&thread->full_name, NULL);
	thread->task = 0;
	if (tid != process->pid)
		return;
	text_copy(process->comm, comm);
	outdate_tasks(process);
}

static void apply_fork(struct process_table *table, const struct record *record)
{
	struct process *parent = process_table_get(table, record->parent.pid), *child = parent;
	char comm[COMM_SIZE];

	text_copy(comm, process_thread(parent, record->parent.tid)->comm);
	if (record->pid != record->parent.pid) {
		child = add_process(table, record->pid);
		child->parent = parent->pid;
		child->space = address_space_share(parent->space);
		child->maps_are_stale = parent->maps_are_stale;
		child->runtimes =
			runtimes_fork(&table->runtimes, parent->runtimes,
				      &(struct seen_code){ record->pid, record->tid, comm, NULL });
	}
	forget_thread(child, record->tid);
	rename_thread(child, record->tid, comm);
}

static void note_new_leader(struct process *process)
{
	const struct thread *leader = map_pointer(&process->threads, process->pid);

	process->leader_changes += process->leader_exited || (leader && leader->has_exited);
	process->leader_exited = false;
}

void process_table_apply(struct process_table *table, const struct record *record)
{
	struct process *process = map_pointer(&table->processes, record->pid);

	/* 0 is a task outside our PID namespace, and -1 one that has been reaped. */
	if (!record->pid || record->pid > LARGEST_PID)
		return;
	switch (record->kind) {
	case RECORD_FORK:
		apply_fork(table, record);
		break;
	case RECORD_EXEC:
		process = process ? process : add_process(table, record->pid);
		note_new_leader(process);
		leave_program(process);
		process->maps_are_stale = process->has_exited = false;
		process->is_in_exec = process->awaits_program = true;
		process->last_exec = record->time;
		rename_thread(process, record->tid, record->comm);
		break;
	case RECORD_COMM:
		rename_thread(process_table_get(table, record->pid), record->tid, record->comm);
		break;
	case RECORD_MAPPING:
		apply_mapping(table, record);
		break;
	case RECORD_EXIT:
		if (process) {
			process_thread(process, record->tid)->has_exited = true;
			process->may_have_exited = true;
		}
		break;
	default:
		break;
	}
}

void process_table_distrust(struct process_table *table)
{
	map_foreach(entry, &table->processes) {
		struct process *process = entry->pointer;

		process->maps_are_stale = process->may_have_exited = process->pid;
		if (process->is_in_exec)
			process_finish_exec(process);
		process->awaits_program = false;
		process->maps_read = 0;
	}
}

void process_table_refresh(struct process_table *table, struct process *process)
{
	char comm[COMM_SIZE];

	if (process->has_exited || clock_now() - process->maps_read < SHORTEST_REFRESH_INTERVAL)
		return;
	text_copy(comm, process->comm);
	read_from_proc(table, process);
	if (strcmp(comm, process->comm) != 0) {
		text_copy(comm, process->comm);
		rename_thread(process, process->pid, comm);
	}
}

static bool is_alive(const struct process *process)
{
	if (!process->is_recorded)
		return procfs_is_alive(process->pid);
	map_foreach(entry, &process->threads)
		if (!((const struct thread *)entry->pointer)->has_exited)
			return true;
	return !process->leader_exited;
}

void process_table_sweep(struct process_table *table)
{
	struct map processes = map_copy(&table->processes);

	map_foreach(entry, &processes) {
		struct process *process = entry->pointer;

		if (process->has_exited) {
			forget_process(table, process->pid);
		} else if (process->may_have_exited) {
			/* An exit is reported before it is over, so keep asking once the leader has
			 * left. */
			const struct thread *leader = map_pointer(&process->threads, process->pid);

			process->leader_exited |= leader && leader->has_exited;
			process->has_exited = !is_alive(process);
			process->may_have_exited = process->leader_exited;
			if (!process->has_exited)
				forget_exited_threads(process);
		}
	}
	map_free(&processes);
}

void process_table_keep_only(struct process_table *table, const struct map *pids)
{
	struct map processes = map_copy(&table->processes);

	map_foreach(entry, &processes)
		if (!map_find(pids, entry->key))
			forget_process(table, (uint32_t)entry->key);
	map_free(&processes);
}

void process_table_free(struct process_table *table)
{
	process_table_keep_only(table, &(struct map){ 0 });
	map_free(&table->processes);
	map_free(&table->files);
	runtimes_free(&table->runtimes);
}
