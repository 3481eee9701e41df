#include "format/export/tracks.h"

#include "base/clock.h"
#include "format/export/report_stacks.h"
#include "model/change.h"

static struct track *track_of(struct tracks *tracks, const struct tree_node *heading)
{
	struct map_entry *known = map_insert(&tracks->track_indexes, heading ? heading->key : 0);

	if (!known->value) {
		vec_push(&tracks->tracks, { heading ? heading->label : tracks->report->view->name,
					    .task = heading ? heading->task : NULL });
		known->value = tracks->tracks.count;
	}
	return &tracks->tracks.items[known->value - 1];
}

static uint32_t add_frame(struct tracks *tracks, uint32_t parent, const struct function *function)
{
	struct map_entry *known = map_insert(&tracks->function_indexes, function->id);

	if (!known->value) {
		vec_push(&tracks->functions, function);
		known->value = tracks->functions.count;
	}

	uint32_t index = (uint32_t)known->value - 1;
	return stack_index_find(&tracks->stacks, parent, index)
		       ?: stack_index_add(&tracks->stacks, parent, index);
}

static void add_sample(void *context, const struct report_stack *stack)
{
	struct tracks *tracks = context;
	const struct report *report = tracks->report;
	enum report_unit unit = report_unit(report);
	const struct tree_node *heading = NULL;
	struct track_entry entry = { .weight = units_ratio(stack->weight.self,
							   unit == REPORT_NS ? MILLISECOND
							   : report->view->unit
								   ? 1
								   : report->snapshot->grain) };

	if (!stack->weight.self)
		return;
	vec_foreach(frame, &stack->frames) {
		if ((*frame)->function)
			entry.stack = add_frame(tracks, entry.stack, (*frame)->function);
		else
			heading = *frame;
	}

	struct track *track = track_of(tracks, heading);
	entry.time = stack->time	    ? units_ratio(stack->time, MILLISECOND)
		     : unit == REPORT_BYTES ? (double)track->entries.count
					    : track->weight * tracks->interval;
	tracks->has_times |= stack->time > 0;
	track->weight += entry.weight;
	vec_push(&track->entries, entry);
}

struct tracks tracks_of(const struct report *report)
{
	struct tracks tracks = { report, .interval = 1 };

	if (!report->view->unit && snapshot_is_of_cpu_time(report->snapshot))
		tracks.interval = report->snapshot->sample_weight / (double)MILLISECOND;
	report_each_sample(report, add_sample, &tracks);
	/* A viewer needs one, even if there is nothing on it. */
	if (!tracks.tracks.count)
		track_of(&tracks, NULL);
	return tracks;
}

void tracks_free(struct tracks *tracks)
{
	vec_foreach(track, &tracks->tracks)
		vec_free(&track->entries);
	vec_free(&tracks->tracks);
	vec_free(&tracks->functions);
	stack_index_free(&tracks->stacks);
	map_free(&tracks->function_indexes);
	map_free(&tracks->track_indexes);
}
