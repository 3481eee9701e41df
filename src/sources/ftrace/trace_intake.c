#include "sources/ftrace/trace_intake.h"

#include "base/clock.h"
#include "base/units.h"

#include <fnmatch.h>
#include <inttypes.h>

/* In the map of known functions, above the id. */
#define IS_ROOT (UINT64_C(1) << 32)
#define IS_INTERRUPT_EDGE (UINT64_C(1) << 33)
#define ROLE_SHIFT 34

/* What runs below these, or between them, has no flag to show that it is no callee of a root. */
#define ALWAYS_HOOKED                                                                              \
	"irq_enter_rcu irq_exit_rcu __hrtimer_rearm_deferred rcu_note_context_switch "             \
	"finish_task_switch*"

static enum scheduler_role scheduler_role_of(const char *name)
{
	static const char *const yielders[] = { "schedule",	     "__schedule",
						"schedule_idle",     "schedule_rtlock",
						"rt_mutex_schedule", "_cond_resched",
						"__cond_resched*" };

	if (!strcmp(name, "rcu_note_context_switch"))
		return SCHEDULER_BEGINS;
	if (text_starts_with(name, "finish_task_switch"))
		return SCHEDULER_SWITCHED;
	for (size_t i = 0; i < ARRAY_SIZE(yielders); i++)
		if (!fnmatch(yielders[i], name, 0))
			return SCHEDULER_YIELDS;
	return SCHEDULER_NONE;
}

static uint64_t learn_function(struct trace_intake *intake, uint64_t key, const char *module,
			       const char *name)
{
	uint32_t id = kernel_names_function(&intake->session->resolver.kernel, module, name);
	struct map_entry *pattern = map_insert(&intake->patterns, id);
	enum scheduler_role role = scheduler_role_of(name);

	if (!pattern->pointer)
		pattern->pointer = xstrdup(name);
	if (role == SCHEDULER_YIELDS)
		map_insert(&intake->sleepers, id);
	if (role == SCHEDULER_BEGINS && !intake->builder.preempted)
		intake->builder.preempted = emit_marker_function(
			&intake->session->emitter, "[preempted]",
			"the function above had to give its CPU to another thread for this long");
	return map_insert(&intake->known, key)->value =
		       id | (uint64_t)role << ROLE_SHIFT |
		       (ftrace_patterns_match(&intake->settings.roots,
					      &(struct traceable){ name, module })
				? IS_ROOT
				: 0) |
		       (kernel_is_interrupt_edge(name) ? IS_INTERRUPT_EDGE : 0);
}

static uint64_t look_up_function(struct trace_intake *intake, uint64_t address)
{
	uint64_t known = map_value(&intake->known, address);
	char digits[24];

	if (known)
		return known;

	const char *module,
		*name = kernel_names_lookup(&intake->session->resolver.kernel, address, &module);
	snprintf(digits, sizeof(digits), "0x%" PRIx64, address);
	return learn_function(intake, address, module, name ? name : digits);
}

static inline uint64_t function_at(struct trace_intake *intake, uint64_t address)
{
	struct map_entry *recent = &intake->recent[address / 16 % ARRAY_SIZE(intake->recent)];

	if (recent->key != address)
		*recent = (struct map_entry){ address, { look_up_function(intake, address) } };
	return recent->value;
}

static uint64_t function_named(struct trace_intake *intake, const char *module, const char *name)
{
	uint64_t key = hash_text(hash_text(0, module), name);

	return *name ? map_value(&intake->known, key) ?: learn_function(intake, key, module, name)
		     : 0;
}

/* The calls of a function that migrates are traced on all CPUs, and chosen by where they began. */
static bool is_chosen_cpu(const struct trace_intake *intake, uint32_t cpu)
{
	const u32_vec *cpus = &intake->session->config->cpus;

	return !cpus->count || u32_vec_has(cpus, cpu);
}

static inline void add_record(struct trace_intake *intake, struct trace_record *record,
			      uint64_t function, uint64_t caller)
{
	record->function = (uint32_t)function;
	record->caller = (uint32_t)caller;
	record->is_root = function & IS_ROOT;
	record->is_interrupt_edge = function & IS_INTERRUPT_EDGE;
	record->scheduler_role = (enum scheduler_role)(function >> ROLE_SHIFT);
	intake->records++;
	intake->has_lost_records |= record->kind == TRACE_GAP;
	/* Where the kernel had no room to say how many, it was at least one. */
	if (record->kind == TRACE_GAP)
		emit_loss(&intake->session->emitter, session_now(intake->session),
			  LOSS_TRACE_EVENTS, MAX(record->lost, 1));
	if (record->kind != TRACE_HIT)
		call_builder_add(&intake->builder, record);
	else if (function && caller && is_chosen_cpu(intake, record->cpu))
		trace_totals_add_hit(&intake->totals, record);
}

static void add_raw_record(void *intake, struct trace_record *record, uint64_t function,
			   uint64_t caller)
{
	add_record(intake, record, function ? function_at(intake, function) : 0,
		   record->kind == TRACE_HIT ? function_at(intake, caller - 1) : 0);
}

static void add_text_record(void *intake, struct trace_record *record,
			    const struct trace_names *names)
{
	add_record(intake, record, function_named(intake, names->module, names->function),
		   function_named(intake, "", names->caller));
}

static void add_call(void *context, const struct traced_call *call)
{
	struct trace_intake *intake = context;
	uint32_t root = (uint32_t)call->steps.items[0].function;
	enum hooked_callees hooked = HOOKED_ALL;

	if (intake->narrows && !narrowing_observe(&intake->narrowing, call, &intake->sleepers,
						  intake->builder.preempted))
		hooked = narrowing_knows_root(&intake->narrowing, root) ? HOOKED_LEARNED
									: HOOKED_BY_CHANCE;
	if (call->steps.items[0].duration < intake->settings.threshold ||
	    !is_chosen_cpu(intake, call->cpu))
		return;
	if (hooked == HOOKED_BY_CHANCE)
		intake->unlearned_root = root;
	if (call->overflowed)
		intake->overflowed_root = root;
	if (call->is_cut)
		intake->cut_root = root;
	trace_totals_add_call(&intake->totals, call, hooked, &intake->narrowing.late);
}

static const char *thread_name(void *context, uint32_t tid)
{
	struct trace_intake *intake = context;
	struct map_entry *known = map_insert(&intake->comms, tid);
	char comm[COMM_SIZE] = "<idle>";

	if (known->pointer)
		return known->pointer;
	/* ftrace's ids are those of the initial namespace. A thread that has exited may still be in
	 * the table. */
	if (tid && !(procfs_in_initial_pid_namespace() &&
		     (procfs_comm(tid, comm) ||
		      process_table_thread_name(&intake->session->resolver.processes, tid, comm))))
		text_copy(comm, "<...>");
	return known->pointer = xstrdup(comm);
}

struct trace_intake *trace_intake_create(struct session *session,
					 const struct trace_settings *settings)
{
	struct trace_intake *intake = NEW(struct trace_intake);

	intake->session = session;
	intake->settings = trace_settings_copy(settings);
	/* A filter is the user's own narrowing. */
	intake->narrows =
		settings->narrow && settings->mode == MODE_ROOTS && !settings->filter.count;
	narrowing_init(&intake->narrowing, settings->depth);
	intake->narrowing.wants_burst = settings->depth != 1;
	intake->builder =
		(struct call_builder){ add_call, intake, .any_root = settings->mode == MODE_ALL,
				       .with_interrupts = settings->with_interrupts,
				       .without_sleep = !settings->with_sleep };
	intake->totals.emitter = &session->emitter;
	intake->totals.thread_name = thread_name;
	intake->totals.context = intake;
	intake->totals.origin = &session->emitter.origin;
	return intake;
}

void trace_intake_destroy(struct trace_intake *intake)
{
	if (!intake)
		return;
	trace_intake_end(intake);
	trace_totals_clear(&intake->totals);
	trace_settings_free(&intake->settings);
	narrowing_free(&intake->narrowing);
	map_free(&intake->known);
	map_free(&intake->sleepers);
	map_free_pointers(&intake->patterns);
	map_free_pointers(&intake->comms);
	free(intake);
}

void trace_intake_begin(struct trace_intake *intake, const struct trace_layout *layout)
{
	intake->decoder = (struct ftrace_decoder){ *layout, add_raw_record, .context = intake };
	intake->text = (struct ftrace_text){ .handle = add_text_record, .context = intake };
}

void trace_intake_end(struct trace_intake *intake)
{
	call_builder_drop_open(&intake->builder);
	ftrace_decoder_free(&intake->decoder);
	ftrace_text_free(&intake->text);
}

void trace_intake_add(void *context, struct trace_batch *batch)
{
	struct trace_intake *intake = context;
	uint64_t began = clock_read(CLOCK_THREAD_CPUTIME_ID);

	if (intake->decoder.layout.page_size)
		ftrace_decoder_add(&intake->decoder, batch);
	else
		vec_foreach(chunk, &batch->chunks)
			ftrace_text_add(&intake->text, (const char *)chunk->bytes.items,
					chunk->bytes.count);
	intake->cpu_time += batch->cpu_time + clock_read(CLOCK_THREAD_CPUTIME_ID) - began;
}

void trace_intake_forget_addresses(struct trace_intake *intake)
{
	map_free(&intake->known);
	memset(intake->recent, 0, sizeof(intake->recent));
}

void trace_intake_flush(void *context, uint64_t time, double factor)
{
	struct trace_intake *intake = context;

	trace_totals_flush(&intake->totals, time, factor);
	if (intake->session->config->keeps_only_recent)
		trace_totals_forget_slowest(&intake->totals);
	emit_loss(&intake->session->emitter, time, LOSS_CALLS, intake->builder.dropped);
	intake->builder.dropped = 0;
	map_free_pointers(&intake->comms);
}

void trace_intake_reset(struct trace_intake *intake)
{
	trace_totals_clear(&intake->totals);
	intake->builder.dropped = 0;
	intake->has_lost_records = intake->builder.was_crowded = false;
	intake->unlearned_root = intake->overflowed_root = intake->cut_root = 0;
	map_free(&intake->narrowing.late);
	map_free(&intake->narrowing.unexplained);
}

static const char *name_of(const struct trace_intake *intake, uint64_t function)
{
	return map_pointer(&intake->patterns, function);
}

char *trace_intake_describe_gaps(const struct trace_intake *intake)
{
	text_list gaps = { 0 };
	uint64_t unexplained = 0;

	map_foreach(entry, &intake->narrowing.unexplained)
		unexplained = entry->key;
	if (intake->unlearned_root)
		vec_push(&gaps, xasprintf("%s ran before its callees were known, so their time "
					  "counts as its own",
					  name_of(intake, intake->unlearned_root)));
	if (unexplained)
		vec_push(&gaps, xasprintf("%s had slow calls that its known callees do not explain",
					  name_of(intake, unexplained)));
	if (gaps.count)
		text_list_add(&gaps, "--no-narrow (key W) keeps every function hooked");
	if (intake->overflowed_root)
		vec_push(&gaps, xasprintf("a call of %s made over %s calls, and the rest count as "
					  "their callers' own time",
					  name_of(intake, intake->overflowed_root),
					  units_count(MOST_CALL_STEPS).text));
	if (intake->cut_root)
		vec_push(&gaps,
			 xasprintf("a call of %s went deeper than the kernel can follow, and the "
				   "deeper calls count as their callers' own time",
				   name_of(intake, intake->cut_root)));
	if (intake->builder.was_crowded)
		vec_push(&gaps, xasprintf("over %s threads were inside a call at once, and those "
					  "calls were dropped",
					  units_count(MOST_OPEN_CALLS).text));

	char *text = text_list_join(&gaps, "; ");
	text_list_free(&gaps);
	return text;
}

text_list trace_intake_hooks(const struct trace_intake *intake, bool narrowed)
{
	const struct trace_settings *settings = &intake->settings;
	text_list hooks = text_list_copy(&settings->filter);

	if (!narrowed && !hooks.count)
		return hooks;
	vec_foreach(root, &settings->roots)
		text_list_add(&hooks, *root);
	if (narrowed && settings->depth != 1)
		text_list_split(&hooks, ALWAYS_HOOKED, " ");
	map_foreach(learned, &intake->narrowing.learned)
		text_list_add(&hooks, map_pointer(&intake->patterns, learned->key));
	return hooks;
}
