/* `functop open` */
#include "base/clock.h"
#include "base/file.h"
#include "cli/cli.h"
#include "cli/signals.h"
#include "ui/ui.h"

#include <signal.h>

static bool on_signal(UNUSED void *context, int signal)
{
	return signal != SIGCHLD;
}

int open_main(struct options *options)
{
	struct query *query = &options->engine.query;
	struct error error;

	if (!cli_has_terminal())
		return report_main(options);

	struct profile *profile = cli_load_recording(options->file, &error);
	if (!profile)
		return cli_fail(&error);
	query->cumulative = true;

	struct ui_options ui = { options->ascii, options->no_colour, NEVER,
				 .signals = signals_capture(true), .on_signal = on_signal };
	struct engine *engine = engine_open(profile, query);
	if (error.message[0])
		engine_log(engine, MESSAGE_PROBLEM, error.message);

	bool shown = ui_run(engine, query, &ui, &error);
	engine_stop(engine, false, -1);
	engine_destroy(engine);
	file_close(&ui.signals);
	return shown ? 0 : cli_fail(&error);
}
