/* `functop open` */
#include "cli/cli.h"
#include "cli/keyboard.h"
#include "cli/load.h"
#include "cli/viewer.h"
#include "sources/proc_profile/proc_profile.h"

static int show_file(struct options *options, struct load *load, struct ui_events *events)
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
		return viewer_show(events, options, engine_follow(config, &load->import), NULL);
	}
	if (importer->needs_kernel_map && load_is_running_kernel(options->file)) {
		engine = engine_watch_alone(config, &proc_profile_alone, &error);
	} else if (load_read(load, true, &error) &&
		   report_check_image(options, load->profile, &error)) {
		engine = engine_open(config, load->profile, load->history);
		load->profile = NULL;
		load->history = NULL;
	}
	viewer_offer_events(events, load);
	return engine ? viewer_show(events, options, engine, &load->import.notes)
		      : cli_fail(&error);
}

static int open_once(struct options *options, struct ui_events *events)
{
	struct load load;
	struct error error;
	int status =
		load_open(&load, options, options->file, &error) && load_check_event(&load, &error)
			? show_file(options, &load, events)
			: cli_fail(&error);

	load_close(&load);
	return status;
}

int open_main(struct options *options)
{
	return viewer_is_wanted(options) ? viewer_run(options, open_once) : report_main(options);
}
