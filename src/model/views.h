/* The builders behind snapshot_build(). Each fills in its views if the query asks for them. */
#pragma once

#include "model/profile.h"
#include "model/tree.h"

struct snapshot;

/* Samples that share a task and a stack. */
struct sample_group {
	const struct task *task;
	uint32_t stack;
	int32_t second; /* its place in the window, or -1 */
	uint64_t count; /* in the unit */
	uint64_t calls;
	float growth;	      /* of held bytes, a second */
	uint32_t whole_stack; /* with what the zoom has cut off `stack` */
};

typedef VEC(struct sample_group) sample_group_vec;

struct view_input {
	const struct profile *profile;
	const struct counts *counts;
	const struct query *query;
	enum weight_unit unit;
	uint64_t grain; /* as in struct snapshot */
	bool has_holdings;
	struct map idle_threads; /* that the query hides */
	struct map waits;	 /* struct named_wait by stack, if the query names them */
	uint64_t busy;		 /* the amount of all samples, whatever the zoom */
	struct window window;
	sample_group_vec recent; /* second by second, in the window */
	/* Of all the time or of the window, as the query asks. By callers, and then by stack. */
	sample_group_vec all;
};

/* Collects the samples that the query selects, without idle time. */
void view_input_init(struct view_input *input, const struct profile *profile,
		     const struct query *query);
void view_input_free(struct view_input *input);
/* Whether the query leaves its samples in. */
bool view_takes_task(const struct view_input *input, const struct task *task);
/* What the query shows of a sample's stack; 0 if it leaves the sample out. */
uint32_t view_shown_stack(const struct view_input *input, const struct task *task, uint32_t stack);
bool view_shows(const struct zoom *zoom, const struct function *function);
/* Of the frames from `first` on, leaves only scripts and markers; unless there is no script. */
void view_drop_native(function_vec *frames, u32_vec *lines, size_t first);

static inline bool view_shows_all(const struct zoom *zoom)
{
	return !zoom->image && !zoom->hide_kernel && !zoom->hide_user && !zoom->hide_native;
}

static inline const sample_group_vec *view_samples(const struct view_input *input)
{
	return &input->all;
}

static inline void view_add_group(struct sample_group *sum, const struct sample_group *group)
{
	sum->count += group->count;
	sum->calls += group->calls;
	sum->growth += group->growth;
}

/*
 * Adds up the groups from `*next` on that share a stack, and with `by_task` a task too, and moves
 * past them. So a stack is walked once, however many threads it came up in.
 */
static inline struct sample_group view_sum_next(const struct view_input *input, bool by_task,
						size_t *next)
{
	const sample_group_vec *groups = view_samples(input);
	struct sample_group sum = groups->items[(*next)++];

	for (; *next < groups->count && groups->items[*next].stack == sum.stack &&
	       (!by_task || groups->items[*next].task == sum.task);
	     ++*next)
		view_add_group(&sum, &groups->items[*next]);
	return sum;
}

/* NULL unless the stack ends in a wait, and the query names those. */
static inline const struct named_wait *view_wait_of(const struct view_input *input, uint32_t stack)
{
	return input->waits.count ? map_pointer(&input->waits, stack) : NULL;
}

/* A counter over the time that the samples are of: all of it, or the sliding window. */
static inline uint64_t view_recent_sum(const struct view_input *input, enum counter counter,
				       uint64_t key)
{
	return input->query->cumulative ? map_value(&input->counts->total.counters[counter], key)
					: window_sum(&input->window, counter, key);
}

static inline void view_add_total(struct tree_node *node, const struct sample_group *group)
{
	node->total += group->count;
	node->calls += group->calls;
	node->rate += group->growth;
}

/* The real function of a stack's innermost frame. */
static inline const struct function *view_leaf(const struct catalog *catalog, uint32_t stack)
{
	return catalog->functions.items[catalog_leaf(catalog, stack)];
}

void view_build_hot_lists(struct snapshot *snapshot, const struct view_input *input);
void view_build_waits(struct snapshot *snapshot, const struct view_input *input);
void view_build_stacks(struct snapshot *snapshot, const struct view_input *input);
/* For view_build_stacks(); it leaves the tree unsorted. */
void view_build_flame(struct snapshot *snapshot, const struct view_input *input);
void view_build_tracing(struct snapshot *snapshot, const struct view_input *input);
void view_build_probes(struct snapshot *snapshot, const struct view_input *input);
void view_build_slow_calls(struct snapshot *snapshot, const struct view_input *input);
void view_build_wakers(struct snapshot *snapshot, const struct view_input *input);
/* For view_build_stacks(): the branch of the focus's wakers, if it has any. */
void view_add_wakers(struct snapshot *snapshot, const struct view_input *input);
/* `time` is the call's start. */
struct call_figures *view_describe_call(struct arena *arena, const struct profile *profile,
					uint64_t time, const struct probed_call *call);
/* Pairs each row with its like in the snapshot's `before`, and adds those that only that has. */
void view_add_baseline(struct snapshot *snapshot);
