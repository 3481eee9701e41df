/* `functop report` and `functop annotate` */
#include "annotate/listing_maker.h"
#include "base/clock.h"
#include "base/suggest.h"
#include "cli/cli.h"
#include "cli/focus.h"
#include "cli/load.h"
#include "cli/report_file.h"
#include "format/export/exporters.h"
#include "model/views.h"
#include "sources/proc_profile/proc_profile.h"

#include <unistd.h>

bool report_check_image(const struct options *options, const struct profile *profile,
			struct error *error)
{
	const char *name = options->engine.query.zoom.image;
	struct suggestions near = { .wanted = name };

	if (!name)
		return true;
	vec_foreach(image, &profile->catalog.images) {
		if (*image && (!strcmp((*image)->name, name) || !strcmp((*image)->path, name)))
			return true;
		if (*image)
			suggest_consider(&near, (*image)->name);
	}
	return error_reject(error, "this file has no image '%s'%s", name, suggest_phrase(&near));
}

/* An empty table would look like "no calls". */
static bool check_recorded(const struct snapshot *summary, const struct report_view *view,
			   struct error *error)
{
	const struct status *status = &summary->statuses[view->source];
	bool wants_flat = view->view == VIEW_FUNCTIONS || view->view == VIEW_EVENTS;
	bool lacks_it = report_is_of_slow_calls(view)
				? !(summary->probe_measures & MEASURE_SLOW)
				: view->view == VIEW_WAKERS && summary->unit != UNIT_NS;
	const char *option = report_is_of_slow_calls(view)     ? "--probe 'FUNCTION slow=TIME'"
			     : view->view == VIEW_WAKERS       ? "--off-cpu or --wall"
			     : view->source == SOURCE_PROBES   ? "--probe"
			     : view->source == SOURCE_SAMPLING ? "a rate above 0"
			     : wants_flat		       ? "--functions"
							       : "--graph";

	if (status->state == STATE_FAILED && !*status->summary)
		return error_set(error, "this recording has no %s, because %s", view->name,
				 status->problem);
	if (status->state == STATE_OFF || lacks_it ||
	    (view->source == SOURCE_TRACING && !!(status->flags & STATUS_FLAT) != wants_flat)) {
		const struct report_view *present[MOST_DEFAULT_VIEWS];

		report_default_views(summary, present);
		if (summary->before)
			return error_set(error,
					 "the two files do not both have what the view %s shows; "
					 "try --view %s",
					 view->name, present[0]->name);
		return snapshot_is_imported(summary)
			       ? error_set(error, "this file has no %s; try --view %s", view->name,
					   present[0]->name)
			       : error_set(error, "this recording has no %s; record with %s",
					   view->name, option);
	}
	return true;
}

static bool add_annotation(const struct options *options, const struct profile *profile,
			   struct snapshot *snapshot, struct error *error)
{
	const struct function *subject = listing_subject(profile, snapshot->focus);
	struct listing_request request = { subject, listing_known_address(profile, subject),
					   .release = profile->session.kernel, .may_download = true,
					   .origin = source_origin_unknown(
						   profile->session.started) };
	struct annotated_file code = { 0 };

	cli_progress("reading the code of %s", subject->image->name);
	struct listing listing = listing_make(&request, &options->engine.session.paths, &code);
	bool has_code = listing.name || error_set(error, "cannot annotate %s: %s", subject->name,
						  listing.note.items);

	cli_end_progress();
	if (has_code)
		listing_build_view(&listing, subject, profile, snapshot);
	listing_free(&listing);
	annotated_file_close(&code);
	return has_code;
}

/* `report` has its output and its notes. */
static bool write_views(const struct options *options, const struct profile *profile,
			const struct report_view **views, size_t count, struct report report,
			struct error *error)
{
	const struct exporter *format = options->format ?: &text_exporter;
	struct query query = options->engine.query;

	if (format->is_binary && isatty(fileno(report.out)))
		return error_set(error,
				 "%s is not for a terminal; redirect the output, or give -o a file",
				 format->name);
	if (!(views[0] = report_view_in(format, views[0], error)))
		return false;
	count = format->joins_views ? count : 1;
	query.detail = format->detail;
	query.views = 0;
	for (size_t i = 0; i < count; i++)
		query.views |= VIEW_BIT(views[i]->view);

	struct snapshot *snapshot = snapshot_build(profile, &query);
	report.snapshot = snapshot;
	if (query.views & VIEW_BIT(VIEW_ANNOTATION) &&
	    !add_annotation(options, profile, snapshot, error)) {
		snapshot_free(snapshot);
		return false;
	}
	for (size_t i = 0; i < count; i++) {
		report.view = views[i];
		report.continues = i;
		format->write(&report);
	}
	if (!format->tells_of_losses &&
	    (snapshot_lost(snapshot) || snapshot->estimated[views[0]->source]))
		cli_say("some of this recording was lost or estimated, which this format "
			"cannot show; see the text report");

	text_list warnings = format->tells_of_losses ? (text_list){ 0 } : report_warnings(&report);
	vec_foreach(warning, &warnings)
		cli_say("%s", *warning);
	text_list_free(&warnings);
	snapshot_free(snapshot);
	return true;
}

static bool report(struct options *options, const struct profile *profile, struct report start,
		   struct error *error)
{
	struct query *query = &options->engine.query;
	const struct report_view *views[MOST_DEFAULT_VIEWS] = {
		options->view ? report_view_named(options->view) : NULL
	};
	struct snapshot *summary = snapshot_build(profile, &(struct query){ 0 });
	size_t count = views[0] ? 1 : report_default_views(summary, views);
	bool is_recorded = check_recorded(summary, views[0], error);

	if (query->zoom.hide_idle && summary->unit != UNIT_NS)
		cli_say("--hide-idle has no effect, since this file has no waits");
	snapshot_free(summary);
	if (query->zoom.hide_native && !profile->catalog.has_scripts)
		cli_say("--hide-native leaves only the functions of Python, Java and JavaScript, "
			"and this file has none");
	query->cumulative = true;
	query->views = VIEW_BIT(views[0]->view);
	query->to = options->to ?: options->from ? NEVER : 0;
	return is_recorded && report_check_image(options, profile, error) &&
	       (!options->symbol || focus_find(profile, query, options->symbol, error)) &&
	       write_views(options, profile, views, count, start, error);
}

int report_print(struct options *options, const struct profile *profile, const text_list *notes)
{
	struct report_file file;
	struct error error;

	vec_foreach(note, notes)
		cli_say("%s", *note);
	if (!report_file_open(&file, options, &error))
		return cli_fail(&error);

	struct report start = { file.out, .notes = *notes,
				.paths = &options->engine.session.paths };
	return report_file_close(&file,
				 report(options, profile, start, &error) ? 0 : cli_fail(&error));
}

static int print_readprofile(struct load *load)
{
	struct proc_profile_file counters;
	struct report_file file;
	struct error error;

	if (load->import.importer != &proc_profile_importer) {
		cli_say("--format readprofile is for " PROC_PROFILE_PATH
			" or a copy of it, which %s is not",
			load->import.input.name);
		return STATUS_FAILURE;
	}
	if (!proc_profile_file_read(&counters, &load->import.input, &load->map, &error))
		return cli_fail(&error);
	if (error.message[0])
		cli_say("%s", error.message);

	bool is_open = report_file_open(&file, load->options, &error);
	if (is_open)
		proc_profile_file_print(file.out, &counters, &load->map);
	vec_free(&counters.buckets);
	return is_open ? report_file_close(&file, 0) : cli_fail(&error);
}

int report_main(struct options *options)
{
	bool is_readprofile = options->format == &readprofile_exporter;
	struct error error;
	struct load load;
	int status;

	if (options->resets && strcmp(options->file, PROC_PROFILE_PATH) != 0) {
		cli_say("--reset is for " PROC_PROFILE_PATH " itself, not for a file");
		return STATUS_USAGE;
	}
	if (!report_file_check(options, &error))
		return cli_fail(&error);
	if (!load_open(&load, options, options->file, &error) || !load_check_event(&load, &error) ||
	    (!is_readprofile && !load_read(&load, false, &error)))
		status = cli_fail(&error);
	else
		status = is_readprofile ? print_readprofile(&load)
					: report_print(options, load.profile, &load.import.notes);
	if (!status && options->resets && !proc_profile_reset_kernel(&error))
		status = cli_fail(&error);
	load_close(&load);
	return status;
}
