/* `functop diff` */
#include "model/diff.h"
#include "cli/cli.h"
#include "cli/report_file.h"
#include "cli/viewer.h"
#include "model/event_name.h"
#include "present/weight.h"

static bool has_samples(const struct load *load)
{
	return load->profile->counts.total.samples || load->profile->counts.has_holdings;
}

static bool can_compare(const struct load *before, const struct load *after, enum source source)
{
	return diff_can_compare(&before->profile->statuses[source],
				&after->profile->statuses[source]);
}

/* Shares of two events in one unit can be compared, with a note. */
static bool check_samples(const struct load *before, const struct load *after, text_list *notes,
			  struct error *error)
{
	const struct status *old = &before->profile->statuses[SOURCE_SAMPLING],
			    *new = &after->profile->statuses[SOURCE_SAMPLING];

	if (!has_samples(before) || !has_samples(after))
		return error_set(error, "%s has no samples",
				 (has_samples(before) ? after : before)->import.input.name);
	if (diff_unit(old) != diff_unit(new))
		return error_set(
			error,
			"%s is in %s (%s) and %s in %s (%s), which cannot be compared; record "
			"both with the same event",
			before->import.input.name, weight_names(old->unit)->noun, old->summary,
			after->import.input.name, weight_names(new->unit)->noun, new->summary);
	if (strcmp(old->event, new->event) != 0 &&
	    !(event_is_cpu_time(old->event) && event_is_cpu_time(new->event)))
		vec_push(notes, xasprintf("the two may be of different events: %s before, %s after",
					  old->event, new->event));
	if (before->import.importer != after->import.importer &&
	    !(before->import.importer->has_our_names && after->import.importer->has_our_names))
		text_list_add(notes, "different tools have named the functions, so one function "
				     "may show as two: one gone and one new");
	return true;
}

static bool check_alike(const struct load *before, const struct load *after, text_list *notes,
			struct error *error)
{
	if (check_samples(before, after, notes, error))
		return true;
	if (!can_compare(before, after, SOURCE_TRACING) &&
	    !can_compare(before, after, SOURCE_PROBES))
		return has_samples(before) && has_samples(after)
			       ? false
			       : error_set(error,
					   "%s, and the two do not both have a graph or probes "
					   "either",
					   error->message);
	if (has_samples(before) || has_samples(after))
		vec_push(notes, xasprintf("samples are left out: %s", error->message));
	/* So that they are off in the diff. */
	before->profile->statuses[SOURCE_SAMPLING].state = STATE_OFF;
	return true;
}

static bool load_side(struct load *load, const struct options *options, const char *path,
		      text_list *notes, struct error *error)
{
	if (!load_open(load, options, path, error) || !load_read(load, false, error))
		return false;
	vec_foreach(note, &load->import.notes)
		text_list_add(notes, *note);
	return true;
}

/* NULL on failure. `events` may be NULL. */
static struct profile *load_diff(const struct options *options, struct ui_events *events,
				 text_list *notes, struct error *error)
{
	struct profile *diff = NULL;
	struct load before, after;

	if (load_side(&before, options, options->file, notes, error)) {
		if (load_side(&after, options, options->new_file, notes, error) &&
		    (load_check_event(&after, error) || load_check_event(&before, error)) &&
		    check_alike(&before, &after, notes, error))
			diff = diff_profiles(before.profile, after.profile, notes);
		if (diff && events) {
			viewer_offer_events(events, &before);
			if (events->names.count)
				viewer_offer_events(events, &after);
		}
		load_close(&after);
	}
	load_close(&before);
	if (!diff)
		return NULL;

	char *names = xasprintf("%s -> %s", text_basename(options->file),
				text_basename(options->new_file));
	profile_apply(diff, &(struct event){ EVENT_STATUS,
					     .status = { SOURCE_SCOPE, STATE_RUNNING,
							 STATUS_IMPORTED, .summary = names } });
	free(names);
	return diff;
}

/* `events` is NULL without a screen. */
static int diff_once(struct options *options, struct ui_events *events)
{
	text_list notes = { 0 };
	struct error error;
	struct profile *diff = report_file_check(options, &error)
				       ? load_diff(options, events, &notes, &error)
				       : NULL;
	int status;

	if (!diff || !report_check_image(options, diff, &error)) {
		status = cli_fail(&error);
	} else if (events) {
		status = viewer_show(events, options, engine_open(&options->engine, diff, NULL),
				     &notes);
		diff = NULL;
	} else {
		status = report_print(options, diff, &notes);
	}
	profile_destroy(diff);
	text_list_free(&notes);
	return status;
}

int diff_main(struct options *options)
{
	options->engine.query.cumulative = true;
	return viewer_is_wanted(options) ? viewer_run(options, diff_once)
					 : diff_once(options, NULL);
}
