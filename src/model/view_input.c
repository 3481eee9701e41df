#include "base/alloc.h"
#include "base/key_sort.h"
#include "model/views.h"
#include "model/wait_frames.h"

enum {
	/* A thread is idle if it spends less than one part in so many on anything but waiting for
	 * work. */
	IDLE_SHARE = 100,
	FINE_GRAIN = 1 << 20,
};

/* The idle task also takes interrupts, and those are real work. */
static bool is_idle(const struct catalog *catalog, const struct task *task, uint32_t stack)
{
	if (!(task->flags & TASK_IDLE))
		return false;
	for (; stack; stack = catalog->stacks.items[stack].parent)
		if (view_leaf(catalog, stack)->flags & FUNCTION_INTERRUPT)
			return false;
	return true;
}

/* The part of a stack that ends in its innermost frame of a script; or all of it. */
static uint32_t up_to_script(const struct catalog *catalog, uint32_t stack)
{
	for (uint32_t part = stack; part; part = catalog->stacks.items[part].parent)
		if (function_is_in_script(view_leaf(catalog, part)))
			return part;
	return stack;
}

uint32_t view_shown_stack(const struct view_input *input, const struct task *task, uint32_t stack)
{
	const struct catalog *catalog = &input->profile->catalog;

	if (!view_takes_task(input, task) || is_idle(catalog, task, stack))
		return 0;

	/* The callers of a wait start at the stack's very end. */
	bool needs_end = input->query->views & VIEW_BIT(VIEW_RELATIVES) &&
			 wait_frame_with_id(input->query->focus);

	return input->query->zoom.hide_native && !needs_end ? up_to_script(catalog, stack) : stack;
}

/*
 * Turns weights into grains of a sample of average weight. The remainder is carried along, so the
 * counts add up to the samples taken; with a fixed period each count is exact.
 */
static void collect(struct view_input *input, const struct tally *tally, int32_t second,
		    sample_group_vec *groups)
{
	const struct catalog *catalog = &input->profile->catalog;
	bool counts_samples = input->unit == UNIT_SAMPLES;
	unsigned __int128 carried = 0;

	if (!tally || (!tally->weight && counts_samples))
		return;
	map_foreach(entry, &tally->counters[COUNTER_SAMPLE_WEIGHT]) {
		const struct task *task = catalog->tasks.items[pair_high(entry->key)];
		uint32_t stack = view_shown_stack(input, task, pair_low(entry->key));
		uint64_t count = entry->value,
			 calls = map_value(&tally->counters[COUNTER_SAMPLE_CALLS], entry->key);

		if (counts_samples && !tally->is_uneven && !carried && count == tally->period) {
			count = input->grain;
		} else if (counts_samples) {
			carried += (unsigned __int128)entry->value * tally->samples * input->grain;
			count = (uint64_t)(carried / tally->weight);
			carried -= (unsigned __int128)count * tally->weight;
		}
		/* In a stretch of time a stack can free more than it gets. */
		if (input->has_holdings) {
			count = (uint64_t)MAX((int64_t)count, 0);
			calls = (uint64_t)MAX((int64_t)calls, 0);
		}

		double growth =
			input->has_holdings && second < 0
				? window_rate(&input->window, COUNTER_SAMPLE_WEIGHT, entry->key, 0)
				: 0;
		if ((count || calls) && stack)
			vec_push(groups, { task, stack, second, count, calls, (float)growth,
					   pair_low(entry->key) });
		if ((second < 0) == input->query->cumulative &&
		    (stack || !is_idle(catalog, task, pair_low(entry->key))))
			input->busy += count;
	}
}

static uint64_t thread_key(const struct task *task)
{
	return pair_key(task->birth, task->tid);
}

bool view_takes_task(const struct view_input *input, const struct task *task)
{
	const struct zoom *zoom = &input->query->zoom;

	return (!zoom->pid || task->pid == zoom->pid) && (!zoom->tid || task->tid == zoom->tid) &&
	       !map_find(&input->idle_threads, thread_key(task));
}

static const struct named_wait *name_wait(struct view_input *input, uint32_t stack)
{
	struct map_entry *entry = map_insert(&input->waits, stack);

	if (!entry->pointer)
		entry->pointer = (void *)wait_names_find(input->profile->wait_names,
							 &input->profile->catalog, stack);
	return entry->pointer;
}

static void find_idle_threads(struct view_input *input)
{
	struct map all = { 0 }, busy = { 0 };

	vec_foreach(group, view_samples(input)) {
		const struct named_wait *wait = name_wait(input, group->whole_stack);

		map_insert(&all, thread_key(group->task))->value += group->count;
		if (!wait || !wait->is_for_work)
			map_insert(&busy, thread_key(group->task))->value += group->count;
	}
	map_foreach(thread, &all)
		if (map_value(&busy, thread->key) < thread->value / IDLE_SHARE)
			map_insert(&input->idle_threads, thread->key);
	map_free(&all);
	map_free(&busy);
}

static void keep_taken(const struct view_input *input, sample_group_vec *groups)
{
	size_t kept = 0;

	vec_foreach(group, groups)
		if (view_takes_task(input, group->task))
			groups->items[kept++] = *group;
	groups->count = kept;
}

static uint64_t callers_and_stack(const void *item, const void *catalog)
{
	uint32_t stack = ((const struct sample_group *)item)->stack;

	return pair_key(((const struct catalog *)catalog)->stacks.items[stack].parent, stack);
}

static size_t count_groups(const struct tally *tally)
{
	return tally ? tally->counters[COUNTER_SAMPLE_WEIGHT].count : 0;
}

static void collect_window(struct view_input *input)
{
	size_t count = 0;

	for (size_t second = 0; second < WINDOW_SECONDS; second++)
		count += count_groups(input->window.seconds[second]);
	vec_reserve(&input->recent, count);
	for (int32_t second = 0; second < WINDOW_SECONDS; second++)
		collect(input, input->window.seconds[second], second, &input->recent);
}

/* A busy stack comes up in every second, and only trends need those apart. */
static void sum_window(struct view_input *input)
{
	size_t most = MIN(input->recent.count, count_groups(&input->counts->total));
	struct map places = { 0 };

	map_reserve(&places, most);
	vec_reserve(&input->all, most);
	vec_foreach(group, &input->recent) {
		struct map_entry *place =
			map_insert(&places, pair_key(group->task->id, group->whole_stack));

		if (place->value) {
			view_add_group(&input->all.items[place->value - 1], group);
			continue;
		}
		vec_push(&input->all, *group);
		vec_last(&input->all)->second = -1;
		place->value = input->all.count;
	}
	map_free(&places);
}

void view_input_init(struct view_input *input, const struct profile *profile,
		     const struct query *query)
{
	const struct counts *counts = profile_shown_counts(profile);

	*input = (struct view_input){ profile, counts, query, .window = counts_window(counts) };
	input->unit = profile_shown_statuses(profile)[SOURCE_SAMPLING].unit;
	/* Another tool's shares are matched exactly. Our own samples stay whole, and add up. */
	input->grain = input->unit == UNIT_SAMPLES && counts->total.is_uneven &&
				       profile_shown_statuses(profile)[SOURCE_SCOPE].flags &
					       STATUS_IMPORTED &&
				       counts->total.samples < UINT64_MAX / 2 / FINE_GRAIN
			       ? FINE_GRAIN
			       : 1;
	input->has_holdings = profile_shown_statuses(profile)[SOURCE_SAMPLING].flags & STATUS_HELD;
	/* A cumulative view uses the window only for its trends. */
	if (!query->cumulative || query->views & (HOT_LIST_VIEWS | VIEW_BIT(VIEW_WAITS)))
		collect_window(input);
	if (query->cumulative) {
		vec_reserve(&input->all, count_groups(&counts->total));
		collect(input, &counts->total, -1, &input->all);
	} else {
		sum_window(input);
	}
	wait_names_trim(profile->wait_names);
	if (query->zoom.hide_idle && input->unit == UNIT_NS) {
		find_idle_threads(input);
		keep_taken(input, &input->recent);
		keep_taken(input, &input->all);
	}
	if (!query->names_waits || !(query->views & SAMPLE_VIEWS) || input->unit != UNIT_NS)
		map_free(&input->waits);
	else
		vec_foreach(group, view_samples(input))
			name_wait(input, group->whole_stack);
	vec_sort_by_key(&input->all, callers_and_stack, &profile->catalog);
}

void view_input_free(struct view_input *input)
{
	vec_free(&input->recent);
	vec_free(&input->all);
	map_free(&input->idle_threads);
	map_free(&input->waits);
}

bool view_shows(const struct zoom *zoom, const struct function *function)
{
	const struct image *image = function->image;

	if (view_shows_all(zoom) || function->flags & FUNCTION_MARKER)
		return true;
	if (image->kind == IMAGE_KERNEL ? zoom->hide_kernel : zoom->hide_user)
		return false;
	if (zoom->hide_native && image->kind != IMAGE_SCRIPT)
		return false;
	return !zoom->image || !strcmp(zoom->image, image->name) ||
	       !strcmp(zoom->image, image->path);
}

void view_drop_native(function_vec *frames, u32_vec *lines, size_t first)
{
	bool has_script = false;
	size_t kept = first;

	for (size_t i = first; i < frames->count; i++)
		has_script |= function_is_in_script(frames->items[i]);
	if (!has_script)
		return;
	for (size_t i = first; i < frames->count; i++) {
		if (view_shows(&(struct zoom){ .hide_native = true }, frames->items[i])) {
			lines->items[kept] = lines->items[i];
			frames->items[kept++] = frames->items[i];
		}
	}
	frames->count = lines->count = kept;
}
