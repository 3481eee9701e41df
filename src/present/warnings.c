#include "present/warnings.h"

#include "base/units.h"

enum {
	/* With fewer, a share may be off by more than 4 points. */
	ENOUGH_SAMPLES = 500,
	NOTABLE_PERCENT = 5,
};

static void add_loss_warnings(text_list *warnings, const struct snapshot *snapshot)
{
	const struct status *status = &snapshot->statuses[SOURCE_SAMPLING];

	if (snapshot->losses[LOSS_THROTTLES])
		text_list_add(warnings, "the kernel throttled sampling at busy moments: lower -F "
					"or raise --period");
	if (snapshot->losses[LOSS_SAMPLES] &&
	    snapshot->statuses[SOURCE_SCOPE].flags & STATUS_LOST_SUSPENDED)
		text_list_add(warnings, "samples were lost while functop was suspended");
	else if (snapshot->losses[LOSS_SAMPLES])
		text_list_add(
			warnings,
			status->unit == UNIT_SAMPLES
				? "lost samples skew the shares: lower -F or raise --period"
			: status->unit == UNIT_HITS
				? "hits were lost: count them as root, or sample with --period"
				: "some time was lost: watch fewer processes");
	else if (status->flags & STATUS_UNCOVERED)
		text_list_add(warnings, "much CPU time has no samples, which may skew the shares: "
					"try -e task-clock");
	if (status->flags & STATUS_MULTIPLEXED)
		text_list_add(warnings,
			      "the counter ran only part of the time: end other profilers, "
			      "or use -e cpu-clock");
	if (snapshot->losses[LOSS_PROCESS_RECORDS])
		text_list_add(warnings, "records of new code were lost, so it may have no names: "
					"watch fewer processes");
	if (status->flags & STATUS_SLICED)
		text_list_add(
			warnings,
			"over budget, so ~ marks estimates: --budget 0 (key B) counts exactly");
	if (status->flags & STATUS_MISSED_FREES)
		text_list_add(warnings, "some frees went unwatched, so only likely leaks are "
					"listed: confirm with --budget 0");
	if (status->flags & STATUS_LOST_WAKERS)
		text_list_add(
			warnings,
			"there was no room for the wakers of some waits: watch fewer processes");
	if (status->flags & STATUS_INTERRUPTED)
		text_list_add(warnings, "nothing was counted while functop was suspended");
	if (status->flags & STATUS_LOST_UPDATES)
		text_list_add(warnings, "a table in the kernel was full, so counts are too low");
	if (status->flags & STATUS_LOSSY)
		text_list_add(warnings, status->unit == UNIT_BYTES
						? "some allocations ran unprobed: attach with -p "
						  "once it has started"
						: "a process ran before it was known to be "
						  "watched, so counts are too low");
}

/* In points: half the 95% interval of a share of 50%, where it is widest. */
static unsigned margin_of(uint64_t samples)
{
	unsigned points = 1;

	while (points < 50 && samples * points * points < UINT64_C(98) * 98)
		points++;
	return points;
}

text_list warnings_of_scope(const struct snapshot *snapshot)
{
	uint32_t children = snapshot->statuses[SOURCE_SCOPE].unwatched_children;
	text_list warnings = { 0 };

	if (children)
		vec_push(&warnings, xasprintf("%s older child process%s %s not watched; %s %s",
					      units_count(children).text, children == 1 ? "" : "es",
					      snapshot->is_live ? (children == 1 ? "is" : "are")
								: (children == 1 ? "was" : "were"),
					      snapshot->is_live ? "--children (key A) adds"
								: "record with --children to add",
					      children == 1 ? "it" : "them"));
	return warnings;
}

text_list warnings_of(const struct snapshot *snapshot)
{
	const struct status *status = &snapshot->statuses[SOURCE_SAMPLING];
	const struct snapshot *before = snapshot->before ?: snapshot;
	uint64_t fewest = MIN(snapshot_count(snapshot, snapshot->samples),
			      snapshot_count(before, before->samples));
	text_list warnings = warnings_of_scope(snapshot);

	add_loss_warnings(&warnings, snapshot);
	if (snapshot->unmasked &&
	    100 * units_ratio(snapshot->unmasked, snapshot->samples) >= NOTABLE_PERCENT)
		vec_push(&warnings,
			 xasprintf("%s may be blamed on the wrong kernel function; see its callers",
				   units_share(snapshot->unmasked, snapshot->samples).text));
	if (status->flags & STATUS_BARE_LOOPS)
		text_list_add(
			&warnings,
			"inlined Java loops count as their callers: use -XX:+DebugNonSafepoints");
	if (status->flags & STATUS_ROUND_RATE)
		text_list_add(
			&warnings,
			"a round rate can fall into step with a periodic job: use -F 99 or 999");
	if (status->unit == UNIT_SAMPLES && fewest && fewest < ENOUGH_SAMPLES &&
	    !(snapshot_is_imported(snapshot) && !snapshot->before))
		vec_push(&warnings, xasprintf("too few samples: shares may be off by %u points%s",
					      margin_of(fewest),
					      snapshot->is_live && !snapshot->is_stretch
						      ? "; wait, or raise -F"
						      : ""));
	return warnings;
}
