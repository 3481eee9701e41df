#include "resolve/runtime/runtimes.h"

#include "bpf/shared_jit.h"
#include "linux/process_memory.h"
#include "resolve/file_names.h"

extern const struct runtime_ops python_runtime, hotspot_runtime, v8_runtime, perf_map_runtime;

const struct job_queue runtime_queue = { "runtimes", PATIENCE_WITH_A_FILE, READING_SYMBOLS };

/* The first to take a frame has it. */
static const struct runtime_ops *const table[] = {
	&python_runtime,
	&hotspot_runtime,
	&v8_runtime,
	&perf_map_runtime,
};

struct process_runtimes {
	unsigned references;
	void *states[ARRAY_SIZE(table)];
	size_t walked;	  /* the row of the runtime that BPF is told of, if it has a `jit_key` */
	uint64_t jit_key; /* 0 if BPF is to know of none */
	bool awaits_key;
	bool is_described; /* if only as not ready */
};

void runtime_host_tell_of_forgetting(const struct runtime_host *host, uint32_t pid, size_t limit)
{
	emit_message(
		host->context->emitter, MESSAGE_INFO,
		"PID %u has run more code than the %zu MiB that functop keeps, so some is read "
		"again, which takes more CPU time",
		pid, limit >> 20);
}

bool runtimes_are_likely(const char *path)
{
	for (size_t i = 0; i < ARRAY_SIZE(table); i++)
		if (table[i]->is_likely && table[i]->is_likely(path))
			return true;
	return false;
}

/* Returns whether there is one. */
static bool add_state(struct runtimes *runtimes, struct process_runtimes **own, size_t runtime,
		      void *state)
{
	if (!state)
		return false;
	if (!*own) {
		*own = NEW(struct process_runtimes);
		(*own)->references = 1;
		vec_push(&runtimes->all, *own);
	}
	(*own)->states[runtime] = state;
	return true;
}

/* A program's own file is mapped in the middle of its exec, when there is no key yet. */
static void find_jit_key(struct runtimes *runtimes, struct process_runtimes *own,
			 const struct seen_code *code)
{
	uint64_t exec = procfs_layout(code->tid);

	own->awaits_key = !exec;
	if (exec <= PROCFS_HIDDEN_LAYOUT)
		return;
	own->jit_key = jit_key(exec, code->pid);
	/* /proc is ahead of the records, so one that has made way for an exec may have this key. */
	map_insert(&runtimes->by_jit_key, own->jit_key)->pointer = own;
	vec_push(&runtimes->undescribed, own);
}

/* Not for a fork: that is about to exec, and /proc may show the key of its next program already. */
static void meet_jit(struct runtimes *runtimes, struct process_runtimes *own, size_t runtime)
{
	runtimes->last_haste = clock_now();
	if (own->jit_key)
		return;
	own->walked = runtime;
	own->awaits_key = true;
}

static void open_all(struct runtimes *runtimes)
{
	for (size_t i = runtimes->shared.count; i < ARRAY_SIZE(table); i++)
		vec_push(&runtimes->shared,
			 table[i]->open ? table[i]->open(&runtimes->host) : &runtimes->host);
}

bool runtimes_expect(struct runtimes *runtimes, const char *path)
{
	bool needs_reader = false;

	open_all(runtimes);
	for (size_t i = 0; i < ARRAY_SIZE(table); i++) {
		if (runtimes->shared.items[i] && table[i]->expect && table[i]->is_likely(path)) {
			table[i]->expect(runtimes->shared.items[i], path);
			needs_reader |= !table[i]->step;
		}
	}
	return needs_reader;
}

static bool is_surely_native(const struct mapped_file *file)
{
	return file->sampled && file->sampled->object &&
	       !object_file_runtime(file->sampled->object) && !runtimes_are_likely(file->path) &&
	       !text_starts_with(file->path, MEMFD_PREFIX);
}

void runtimes_offer(struct runtimes *runtimes, struct process_runtimes **own,
		    const struct seen_code *code)
{
	struct mapped_file *file = code->region->file;

	if (!*own && file && file->is_of_no_runtime)
		return;
	open_all(runtimes);
	for (size_t i = 0; i < ARRAY_SIZE(table); i++) {
		void *state = *own ? (*own)->states[i] : NULL;

		if (state && table[i]->see)
			table[i]->see(state, code);
		if (!state && runtimes->shared.items[i] &&
		    add_state(runtimes, own, i,
			      table[i]->attach(runtimes->shared.items[i], code)) &&
		    table[i]->step)
			meet_jit(runtimes, *own, i);
	}
	if (*own && (*own)->awaits_key)
		find_jit_key(runtimes, *own, code);
	if (!*own && file)
		file->is_of_no_runtime = is_surely_native(file);
}

struct process_runtimes *runtimes_fork(struct runtimes *runtimes,
				       const struct process_runtimes *parent,
				       const struct seen_code *child)
{
	struct process_runtimes *own = NULL;

	for (size_t i = 0; parent && i < ARRAY_SIZE(table); i++)
		if (parent->states[i] && table[i]->fork)
			add_state(runtimes, &own, i, table[i]->fork(parent->states[i], child));
	return own;
}

struct process_runtimes *runtimes_share(struct process_runtimes *own)
{
	if (own)
		own->references++;
	return own;
}

void runtimes_unshare(struct process_runtimes *own)
{
	if (own)
		own->references--;
}

bool runtimes_read_memory(const struct process_runtimes *own)
{
	for (size_t i = 0; own && i < ARRAY_SIZE(table); i++)
		if (own->states[i] && table[i]->step)
			return true;
	return false;
}

enum step_result runtimes_step(const struct process_runtimes *own, const struct record *record,
			       struct runtime_step *step)
{
	enum step_result result = STEP_DECLINED;

	for (size_t i = 0; own && result == STEP_DECLINED && i < ARRAY_SIZE(table); i++)
		if (own->states[i] && table[i]->step)
			result = table[i]->step(own->states[i], record, step);
	return result;
}

bool runtimes_weave(const struct process_runtimes *own, struct user_frames *stack)
{
	stack->has_reader = runtimes_read_memory(own);
	for (size_t i = 0; own && i < ARRAY_SIZE(table); i++)
		if (own->states[i] && table[i]->weave && !table[i]->weave(own->states[i], stack))
			return false;
	return true;
}

uint32_t runtimes_locate(const struct process_runtimes *own, struct raw_frame frame)
{
	uint32_t location = 0;

	for (size_t i = 0; own && !location && i < ARRAY_SIZE(table); i++)
		if (own->states[i] && table[i]->locate)
			location = table[i]->locate(own->states[i], frame);
	return location;
}

static bool holds_its_key(const struct runtimes *runtimes, const struct process_runtimes *own)
{
	return map_pointer(&runtimes->by_jit_key, own->jit_key) == own;
}

/* Without a program, it takes back what BPF has been told. */
static void tell_walker(struct runtimes *runtimes, struct process_runtimes *own,
			const struct jit_program *program)
{
	const struct resolve_context *context = runtimes->host.context;
	struct error error;

	if (!context->walker.describe || !holds_its_key(runtimes, own))
		return;

	bool is_told =
		context->walker.describe(context->walker.owner, own->jit_key, program, &error);
	own->is_described = is_told && program;
	if (!is_told && !runtimes->has_told_of_refusal)
		emit_message(
			context->emitter, MESSAGE_PROBLEM,
			"the stacks of probes and waits may lack Java and JavaScript functions: %s",
			error.message);
	runtimes->has_told_of_refusal |= !is_told;
}

static void describe_all(void *argument)
{
	struct runtimes *runtimes = argument;

	for (size_t i = runtimes->undescribed.count; i--;) {
		struct process_runtimes *own = runtimes->undescribed.items[i];
		struct jit_program program = { .kind = JIT_NOT_READY };
		enum jit_readiness readiness =
			table[own->walked]->describe(own->states[own->walked], &program);

		if (readiness != JIT_LATER || !own->is_described)
			tell_walker(runtimes, own, readiness == JIT_NEVER ? NULL : &program);
		if (readiness != JIT_LATER)
			vec_erase(&runtimes->undescribed, i, 1);
	}
}

void runtimes_describe(struct runtimes *runtimes)
{
	if (runtimes->undescribed.count && runtimes->host.context->walker.describe)
		process_memory_guard(describe_all, runtimes);
}

bool runtimes_are_described(const struct process_runtimes *own)
{
	return own && own->is_described;
}

static void release(struct runtimes *runtimes, struct process_runtimes *own)
{
	if (own->jit_key)
		vec_remove(&runtimes->undescribed, own);
	if (holds_its_key(runtimes, own))
		map_remove(&runtimes->by_jit_key, own->jit_key);
	for (size_t i = 0; i < ARRAY_SIZE(table); i++)
		if (own->states[i])
			table[i]->release(own->states[i]);
	free(own);
}

void runtimes_update(struct runtimes *runtimes)
{
	size_t kept = 0;

	for (size_t i = 0; i < ARRAY_SIZE(table) && i < runtimes->shared.count; i++)
		if (runtimes->shared.items[i] && table[i]->update_all)
			table[i]->update_all(runtimes->shared.items[i]);
	vec_foreach(each, &runtimes->all) {
		struct process_runtimes *own = *each;
		bool is_needed = own->references;

		for (size_t i = 0; i < ARRAY_SIZE(table); i++)
			is_needed |= own->states[i] && table[i]->update &&
				     table[i]->update(own->states[i], !own->references);
		if (is_needed) {
			runtimes->all.items[kept++] = own;
		} else {
			tell_walker(runtimes, own, NULL);
			release(runtimes, own);
		}
	}
	runtimes->all.count = kept;
}

void runtimes_free(struct runtimes *runtimes)
{
	vec_foreach(own, &runtimes->all)
		release(runtimes, *own);
	for (size_t i = 0; i < ARRAY_SIZE(table) && i < runtimes->shared.count; i++)
		if (runtimes->shared.items[i] && table[i]->close)
			table[i]->close(runtimes->shared.items[i]);
	vec_free(&runtimes->all);
	vec_free(&runtimes->undescribed);
	map_free(&runtimes->by_jit_key);
	vec_free(&runtimes->shared);
}
