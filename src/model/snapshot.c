#include "model/snapshot.h"

#include "base/text.h"
#include "model/event_name.h"
#include "model/views.h"
#include "model/wait_frames.h"

/* Costs follow the last few seconds, so that a change shows soon. */
enum {
	COST_SECONDS = 3
};

static void measure_costs(struct snapshot *snapshot, const struct view_input *input)
{
	const struct counts *counts = input->counts;
	struct tick cpu = counts->total.cpu;
	uint64_t span = snapshot->span, tracing_span = snapshot->tracing_span;

	if (!input->query->cumulative) {
		cpu = (struct tick){ 0 };
		span = 0;
		for (size_t i = 0; i < WINDOW_SECONDS; i++) {
			const struct tick *second = input->window.seconds[i]
							    ? &input->window.seconds[i]->cpu
							    : &(struct tick){ 0 };

			cpu.tracing_cpu += second->tracing_cpu;
			cpu.scope_cpu += second->scope_cpu;
			cpu.added_cpu += second->added_cpu;
			if (i < WINDOW_SECONDS - COST_SECONDS)
				continue;
			cpu.own_cpu += second->own_cpu;
			cpu.idle_cpu += second->idle_cpu;
			cpu.all_cpu += second->all_cpu;
			span += input->window.durations[i];
		}
		/* Tracing in slices is uneven, and takes the whole window to average out. */
		tracing_span = MIN(tracing_span, snapshot->span);
	}
	snapshot->own_cost = units_ratio(cpu.own_cpu, span);
	snapshot->tracing_cost = units_ratio(cpu.tracing_cpu, tracing_span);
	snapshot->target_cost =
		cpu.scope_cpu ? MIN(units_ratio(cpu.added_cpu, cpu.scope_cpu), 1) : -1;
	snapshot->idle = cpu.all_cpu ? units_ratio(cpu.idle_cpu, cpu.all_cpu) : -1;
}

/* A large scope is not read each second, and a reading covers all the time since the one before. */
static double recent_scope_cpu(const struct view_input *input)
{
	const struct window *window = &input->window;
	bool knows_start = window->start <= input->counts->since ||
			   (window->seconds[1] && window->seconds[1]->cpu.scope_cpu);
	uint64_t used = 0, covered = 0, unread = 0;

	for (size_t i = 0; i < WINDOW_SECONDS; i++) {
		unread += window->durations[i];
		if (!window->seconds[i] || !window->seconds[i]->cpu.scope_cpu)
			continue;
		used += knows_start ? window->seconds[i]->cpu.scope_cpu : 0;
		covered += knows_start ? unread : 0;
		knows_start = true;
		unread = 0;
	}
	return covered ? units_ratio(used, covered) : -1;
}

static void measure_cpu(struct snapshot *snapshot, const struct view_input *input)
{
	uint64_t used = input->counts->total.cpu.scope_cpu;

	snapshot->scope_cpu = !input->query->cumulative ? recent_scope_cpu(input)
			      : used && snapshot->span	? units_ratio(used, snapshot->span)
							: -1;
	if (snapshot_is_of_cpu_time(snapshot) && snapshot->span) {
		snapshot->cpu_of_sample =
			snapshot->sample_weight / (double)snapshot->span / (double)snapshot->grain;
	} else if (snapshot->unit == UNIT_SAMPLES && snapshot->scope_cpu >= 0 &&
		   !strcmp(snapshot->statuses[SOURCE_SAMPLING].event, "cycles")) {
		snapshot->cpu_of_sample = snapshot->scope_cpu / (double)MAX(input->busy, 1);
		snapshot->is_cpu_shared_out = true;
	}
}

static void count_threads(struct snapshot *snapshot, const struct view_input *input)
{
	struct map threads = { 0 };

	vec_foreach(group, view_samples(input)) {
		map_insert(&threads, pair_key(group->task->birth, group->task->tid));
		snapshot->has_nameless_threads |= !group->task->tid;
	}
	snapshot->threads = threads.count;
	map_free(&threads);
}

/* Whether it turns interrupts on, and so is given the samples that were due while they were off. */
static bool unmasks_interrupts(const struct function *function)
{
	static const char *const prefixes[] = {
		"_raw_spin_unlock_irq", "_raw_read_unlock_irq", "_raw_write_unlock_irq",
		"finish_task_switch",	"__do_softirq",		"handle_softirqs",
		"__softirqentry_text",
	};

	for (size_t i = 0; function->image->kind == IMAGE_KERNEL && i < ARRAY_SIZE(prefixes); i++)
		if (*function->name == *prefixes[i] &&
		    text_starts_with(function->name, prefixes[i]))
			return true;
	return false;
}

/* Each function's name is looked at once. */
static uint64_t count_unmasked(const struct view_input *input)
{
	enum {
		UNSEEN,
		UNMASKS,
		DOES_NOT
	};
	const struct catalog *catalog = &input->profile->catalog;
	uint8_t *verdicts = xcalloc(catalog->functions.count, sizeof(*verdicts));
	uint64_t count = 0;

	vec_foreach(group, view_samples(input)) {
		uint32_t id = catalog_leaf(catalog, group->stack);

		if (verdicts[id] == UNSEEN)
			verdicts[id] = unmasks_interrupts(catalog->functions.items[id]) ? UNMASKS
											: DOES_NOT;
		count += verdicts[id] == UNMASKS ? group->count : 0;
	}
	free(verdicts);
	return count;
}

static void summarise(struct snapshot *snapshot, const struct view_input *input)
{
	const struct profile *profile = input->profile;

	snapshot->session = profile->session;
	snapshot->trigger = profile->trigger;
	for (size_t source = 0; source < SOURCE_COUNT; source++) {
		struct status *status = &snapshot->statuses[source];

		*status = profile_shown_statuses(profile)[source];
		status->summary = arena_text(&snapshot->arena, status->summary);
		status->problem = arena_text(&snapshot->arena, status->problem);
		status->event = arena_text(&snapshot->arena, status->event);
	}

	uint32_t sampling = snapshot->statuses[SOURCE_SAMPLING].flags;
	snapshot->unit = input->unit;
	snapshot->grain = input->grain;
	snapshot->time = input->counts->now;
	snapshot->tracing_span = snapshot->time - MIN(input->counts->tracing_since, snapshot->time);
	snapshot->span = snapshot->time -
			 (input->query->cumulative ? input->counts->since : input->window.start);
	vec_foreach(group, view_samples(input)) {
		snapshot->samples += group->count;
		snapshot->calls += group->calls;
		snapshot->growth += group->growth;
		if (profile->catalog.stacks.items[group->stack].flags & STACK_TRUNCATED)
			snapshot->truncated += group->count;
	}
	if (sampling & (STATUS_TIMER | STATUS_MASKABLE))
		snapshot->unmasked = count_unmasked(input);
	snapshot->sample_weight =
		units_ratio(input->counts->total.weight, input->counts->total.samples);
	/* Another tool's file may have only the amounts. */
	snapshot->has_calls = (input->unit == UNIT_NS || input->unit == UNIT_BYTES ||
			       input->unit == UNIT_CPU_NS) &&
			      (snapshot->calls || !snapshot_is_imported(snapshot));
	snapshot->estimated[SOURCE_SAMPLING] = sampling & STATUS_SLICED;
	snapshot->has_holdings = input->has_holdings;
	snapshot->idle_threads = input->idle_threads.count;
	snapshot->has_scripts = profile->catalog.has_scripts;
	snapshot->is_proc_profile = sampling & STATUS_PROC_PROFILE;
	snapshot->is_stretch = profile->moment || input->query->to;
	vec_foreach(each, &profile->probes)
		snapshot->probe_count += each->probe.state != STATE_OFF;
	memcpy(snapshot->losses, input->counts->total.losses, sizeof(snapshot->losses));
	measure_costs(snapshot, input);
	measure_cpu(snapshot, input);
	if (input->unit == UNIT_NS)
		count_threads(snapshot, input);
}

static void build_log(struct snapshot *snapshot, const struct profile *profile)
{
	struct tree *tree = view_wanted(snapshot, VIEW_LOG);
	const struct log_line *latest = NULL;

	vec_foreach(line, &profile->log) {
		if (line->level == MESSAGE_INFO || line->level == MESSAGE_PROBLEM)
			latest = line;
		if (!tree)
			continue;

		uint32_t row = tree_child(tree, 0, line->serial);
		tree_at(tree, row)->label = arena_text(&snapshot->arena, line->text);
		tree_at(tree, row)->time = line->time;
		tree_at(tree, row)->level = line->level;
	}
	if (tree)
		tree_sort(tree, NULL);
	if (latest) {
		snapshot->message_serial = latest->serial;
		snapshot->message = (struct message){ latest->level,
						      arena_text(&snapshot->arena, latest->text) };
	}
}

static struct snapshot *build(const struct profile *profile, const struct query *query)
{
	struct snapshot *snapshot = NEW(struct snapshot);
	struct view_input input;

	snapshot->task_store = task_store_share(profile->catalog.task_store);
	snapshot->query = *query;
	snapshot->query.cumulative |= profile->moment || profile->baseline ||
				      profile->statuses[SOURCE_SAMPLING].flags & STATUS_HELD;
	snapshot->focus =
		catalog_has(&profile->catalog.functions, query->focus)
			? function_original(profile->catalog.functions.items[query->focus])
			: wait_frame_with_id(query->focus);
	view_input_init(&input, profile, &snapshot->query);
	summarise(snapshot, &input);
	view_build_hot_lists(snapshot, &input);
	view_build_waits(snapshot, &input);
	view_build_stacks(snapshot, &input);
	view_build_tracing(snapshot, &input);
	view_build_probes(snapshot, &input);
	view_build_slow_calls(snapshot, &input);
	view_build_wakers(snapshot, &input);
	build_log(snapshot, profile);
	view_input_free(&input);
	return snapshot;
}

struct snapshot *snapshot_build(const struct profile *profile, const struct query *query)
{
	struct snapshot *snapshot = build(profile, query);

	if (!profile->baseline && !profile->compared)
		return snapshot;

	struct profile old = *profile;
	old.moment = profile->compared;
	if (profile->baseline) {
		old.frozen = &profile->baseline->counts;
		old.probes = profile->baseline->probes;
		old.statuses[SOURCE_SAMPLING] = profile->baseline->statuses[SOURCE_SAMPLING];
		old.statuses[SOURCE_TRACING] = profile->baseline->statuses[SOURCE_TRACING];
	}
	snapshot->before = build(&old, query);
	view_add_baseline(snapshot);
	return snapshot;
}

static void free_one(struct snapshot *snapshot)
{
	for (size_t view = 0; view < VIEW_COUNT; view++)
		tree_free(&snapshot->views[view]);
	vec_free(&snapshot->track);
	task_store_release(snapshot->task_store);
	arena_free(&snapshot->arena);
	free(snapshot);
}

void snapshot_free(struct snapshot *snapshot)
{
	if (snapshot && snapshot->before)
		free_one(snapshot->before);
	if (snapshot)
		free_one(snapshot);
}

uint64_t snapshot_lost(const struct snapshot *snapshot)
{
	uint64_t lost = 0;

	for (enum loss_kind kind = 0; kind < LOSS_KIND_COUNT; kind++)
		lost += loss_is_of_records(kind) ? snapshot->losses[kind] : 0;
	return lost;
}

bool snapshot_knows_periods(const struct snapshot *snapshot)
{
	const struct status *sampling = &snapshot->statuses[SOURCE_SAMPLING];

	return !(sampling->flags & (STATUS_NO_PERIODS | STATUS_PROC_PROFILE)) &&
	       (snapshot->sample_weight > 1 || !event_is_cpu_time(sampling->event));
}

bool snapshot_is_of_cpu_time(const struct snapshot *snapshot)
{
	return snapshot->unit == UNIT_SAMPLES && snapshot_knows_periods(snapshot) &&
	       event_is_cpu_time(snapshot->statuses[SOURCE_SAMPLING].event);
}
