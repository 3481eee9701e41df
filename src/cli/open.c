/* `functop open` and `functop diff` */
#include "base/clock.h"
#include "base/file.h"
#include "cli/cli.h"
#include "cli/keyboard.h"
#include "cli/load.h"
#include "cli/signals.h"
#include "model/diff.h"
#include "present/weight.h"
#include "sources/proc_profile/proc_profile.h"
#include "ui/ui.h"

#include <signal.h>
#include <unistd.h>

static bool on_signal(UNUSED void *context, int signal)
{
	return signal != SIGCHLD;
}

static bool has_screen(const struct options *options)
{
	return !options->batch && !options->view && !options->format &&
	       (cli_has_terminal() ||
		((!strcmp(options->file, "-") || !strcmp(options->new_file ?: "", "-")) &&
		 keyboard_is_at_hand()));
}

/* Ends the engine. `notes` may be NULL. */
static int show(const struct options *options, struct engine *engine, const text_list *notes)
{
	struct ui_options ui = { options->ascii, options->no_colour, NEVER,
				 .signals = signals_capture(true), .on_signal = on_signal };
	struct error error = { .message = "cannot read keys from /dev/tty" };
	char *joined = notes ? text_list_join(notes, "; ") : NULL;

	if (joined && *joined)
		engine_log(engine, MESSAGE_PROBLEM, joined);
	bool shown = (isatty(STDIN_FILENO) || keyboard_take()) &&
		     ui_run(engine, &options->engine.query, &ui, &error);
	engine_stop(engine, false, -1);
	engine_destroy(engine);
	file_close(&ui.signals);
	free(joined);
	return shown ? 0 : cli_fail(&error);
}

static int show_file(struct options *options, struct load *load)
{
	struct engine_config *config = &options->engine;
	const struct importer *importer = load->import.importer;
	bool is_followed = importer->can_be_followed && load->import.input.is_stream &&
			   !options->from && !options->to;
	struct engine *engine = NULL;
	struct error error;

	/* The lines of another tool may have no times, and then there is no last ten seconds. */
	config->query.cumulative = !is_followed || !importer->keeps_time;
	if (is_followed) {
		keyboard_dismiss_others();
		return show(options, engine_follow(config, &load->import), NULL);
	}
	if (importer->needs_kernel_map && load_is_running_kernel(options->file)) {
		engine = engine_watch_alone(config, &proc_profile_alone, &error);
	} else if (load_read(load, true, &error) &&
		   report_check_image(options, load->profile, &error)) {
		engine = engine_open(config, load->profile, load->history);
		load->profile = NULL;
		load->history = NULL;
	}
	return engine ? show(options, engine, &load->import.notes) : cli_fail(&error);
}

int open_main(struct options *options)
{
	struct load load;
	struct error error;

	if (!has_screen(options))
		return report_main(options);
	options->engine.session.has_screen = true;

	int status = load_open(&load, options, options->file, &error) ? show_file(options, &load)
								      : cli_fail(&error);
	load_close(&load);
	return status;
}

static bool load_side(struct load *load, const struct options *options, const char *path,
		      text_list *notes, struct error *error)
{
	if (!load_open(load, options, path, error) || !load_read(load, false, error))
		return false;
	vec_foreach(note, &load->import.notes)
		text_list_add(notes, *note);
	return load->profile->counts.total.samples ||
	       error_set(error, "%s has no samples, and diff compares those",
			 load->import.input.name);
}

/* Shares of two events in one unit can be compared, with a note. */
static bool check_alike(const struct load *before, const struct load *after, text_list *notes,
			struct error *error)
{
	const struct status *old = &before->profile->statuses[SOURCE_SAMPLING],
			    *new = &after->profile->statuses[SOURCE_SAMPLING];

	if (old->unit != new->unit)
		return error_set(
			error,
			"%s is in %s (%s) and %s in %s (%s), which cannot be compared; record "
			"both with the same event",
			before->import.input.name, weight_names(old->unit)->noun, old->summary,
			after->import.input.name, weight_names(new->unit)->noun, new->summary);
	if (strcmp(old->event, new->event) != 0)
		vec_push(notes, xasprintf("the two may be of different events: %s before, %s after",
					  old->event, new->event));
	return true;
}

/* NULL on failure. */
static struct profile *load_diff(const struct options *options, text_list *notes,
				 struct error *error)
{
	struct profile *diff = NULL;
	struct load before, after;

	if (load_side(&before, options, options->file, notes, error)) {
		if (load_side(&after, options, options->new_file, notes, error) &&
		    check_alike(&before, &after, notes, error))
			diff = diff_profiles(before.profile, after.profile);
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

int diff_main(struct options *options)
{
	text_list notes = { 0 };
	struct error error;
	struct profile *diff = load_diff(options, &notes, &error);
	int status;

	options->engine.query.cumulative = true;
	options->engine.session.has_screen = has_screen(options);
	if (!diff || !report_check_image(options, diff, &error)) {
		status = cli_fail(&error);
	} else if (options->engine.session.has_screen) {
		status = show(options, engine_open(&options->engine, diff, NULL), &notes);
		diff = NULL;
	} else {
		status = report_print(options, diff, &notes);
	}
	profile_destroy(diff);
	text_list_free(&notes);
	return status;
}
