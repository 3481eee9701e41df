/* `functop report` */
#include "format/report.h"

#include "base/suggest.h"
#include "cli/cli.h"

static bool check_image(const struct catalog *catalog, const char *name, struct error *error)
{
	struct suggestions near = { .wanted = name };

	vec_foreach(image, &catalog->images) {
		if (*image && (!strcmp((*image)->name, name) || !strcmp((*image)->path, name)))
			return true;
		if (*image)
			suggest_consider(&near, (*image)->name);
	}
	return error_reject(error, "this recording has no image '%s'%s", name,
			    suggest_phrase(&near));
}

/* Of the functions with this name, with or without its parameters, the one with the most samples.
 */
static bool find_focus(const struct profile *profile, struct query *query, const char *name,
		       struct error *error)
{
	struct suggestions near = { .wanted = name };
	uint64_t most = 0;

	vec_foreach(each, &profile->catalog.functions) {
		const struct function *function = *each;

		if (!function)
			continue;
		suggest_consider(&near, function->name);
		if (!text_starts_with(function->name, name) ||
		    !strchr("(", function->name[strlen(name)]))
			continue;

		struct snapshot *snapshot =
			snapshot_build(profile, &(struct query){ VIEW_BIT(VIEW_RELATIVES), true,
								 .focus = function->id });
		const struct tree *tree = &snapshot->views[VIEW_RELATIVES];
		if (!tree_is_empty(tree) && tree_at(tree, 1)->total > most) {
			most = tree_at(tree, 1)->total;
			query->focus = function->id;
		}
		snapshot_free(snapshot);
	}
	return most || error_reject(error, "no sample has '%s' in its stack%s", name,
				    suggest_phrase(&near));
}

/* An empty table would look like "no calls". */
static bool check_recorded(const struct snapshot *summary, const struct report_view *view,
			   struct error *error)
{
	const struct status *status = &summary->statuses[view->source];
	bool wants_flat = view->view == VIEW_FUNCTIONS || view->view == VIEW_EVENTS;
	const char *option = view->source == SOURCE_PROBES     ? "--probe"
			     : view->source == SOURCE_SAMPLING ? "a rate above 0"
			     : wants_flat		       ? "--functions"
							       : "--graph";

	if (status->state == STATE_FAILED && !*status->summary)
		return error_set(error, "this recording has no %s, because %s", view->name,
				 status->problem);
	if (status->state == STATE_OFF ||
	    (view->source == SOURCE_TRACING && !!(status->flags & STATUS_FLAT) != wants_flat))
		return error_set(error, "this recording has no %s; record with %s", view->name,
				 option);
	return true;
}

static bool write_views(const struct options *options, const struct profile *profile,
			const struct report_view **views, size_t count, const char *warning,
			struct error *error)
{
	const struct report_format *format = report_format_named(options->format ?: "text");
	struct query query = options->engine.query;

	if (!(views[0] = report_view_in(format, views[0], error)))
		return false;
	for (size_t i = 0; i < count; i++)
		query.views |= VIEW_BIT(views[i]->view);

	struct snapshot *snapshot = snapshot_build(profile, &query);
	struct report report = { stdout, .snapshot = snapshot };
	if (warning)
		text_list_add(&report.notes, warning);
	if (format->write == report_text)
		report_text_summary(stdout, snapshot);
	while (count--) {
		report.view = views[count];
		format->write(&report);
	}
	if (!format->tells_of_losses &&
	    (snapshot_lost(snapshot) ||
	     (snapshot->estimated && views[0]->source == SOURCE_TRACING)))
		cli_say("some of this recording was lost or estimated, which this format "
			"cannot show; see the text report");
	text_list_free(&report.notes);
	snapshot_free(snapshot);
	return true;
}

static bool report(struct options *options, const struct profile *profile, const char *warning,
		   struct error *error)
{
	struct query *query = &options->engine.query;
	const struct report_view *views[3] = { options->view ? report_view_named(options->view)
							     : NULL };
	struct snapshot *summary = snapshot_build(profile, &(struct query){ 0 });
	size_t count = views[0] ? 1 : report_default_views(summary, views);
	bool is_recorded = check_recorded(summary, views[0], error);

	snapshot_free(summary);
	query->cumulative = true;
	return is_recorded &&
	       (!query->zoom.image || check_image(&profile->catalog, query->zoom.image, error)) &&
	       (!options->symbol || find_focus(profile, query, options->symbol, error)) &&
	       write_views(options, profile, views,
			   options->format && strcmp(options->format, "text") != 0 ? 1 : count,
			   warning, error);
}

int report_main(struct options *options)
{
	struct error damage, error;
	struct profile *profile = cli_load_recording(options->file, &damage);

	if (!profile)
		return cli_fail(&damage);

	char *warning = damage.message[0] ? text_sanitize(damage.message) : NULL;
	if (warning)
		cli_say("%s", warning);

	int status =
		report(options, profile, warning, &error) ? cli_finish_output(0) : cli_fail(&error);
	free(warning);
	profile_destroy(profile);
	return status;
}
