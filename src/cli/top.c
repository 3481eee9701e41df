/* `functop`: the live view, or the same as text. */
#include "base/clock.h"
#include "base/file.h"
#include "base/stall.h"
#include "cli/cli.h"
#include "cli/signals.h"
#include "cli/watch.h"
#include "format/export/exporters.h"
#include "ui/ui.h"

#include <signal.h>

enum {
	BATCH_ROWS = 25
};

struct batch {
	const struct options *options;
	uint64_t refreshes, printed;
	int interrupt;
	bool has_stalled;
};

static void print_frame(struct batch *batch, const struct snapshot *snapshot)
{
	const struct report_view *views[MOST_DEFAULT_VIEWS] = {
		batch->options->view ? report_view_named(batch->options->view) : NULL
	};
	size_t count = views[0] ? 1 : report_default_views(snapshot, views);

	if (batch->printed++)
		putchar('\n');
	for (size_t i = 0; i < count; i++)
		text_exporter.write(&(struct report){ stdout, snapshot, views[count - 1 - i],
						      BATCH_ROWS, .continues = i });
}

static bool print_refresh(void *context, const struct engine_view *view)
{
	struct batch *batch = context;

	if (view->refreshes == batch->refreshes)
		return true;
	batch->refreshes = view->refreshes;
	/* The last frame waits for the end, when all names and counts are in. */
	if (batch->printed + 1 == batch->options->refresh_limit)
		return false;
	/* A reader that has stopped must not keep tracing on after a signal. */
	stall_watch_begin((struct stall_watch){ { batch->interrupt, -1 }, NEVER });
	print_frame(batch, view->snapshot);

	bool was_written = !fflush(stdout);
	batch->has_stalled = stall_watch_end();
	return was_written && !batch->has_stalled;
}

static int run_batch(struct options *options)
{
	struct batch batch = { .options = options };
	struct watch watch;
	struct error error;

	options->engine.query.focus_name = options->symbol;
	options->engine.query.views =
		options->view
			? VIEW_BIT(report_view_named(options->view)->view)
			: VIEW_BIT(VIEW_SYMBOLS) | VIEW_BIT(VIEW_GRAPH) | VIEW_BIT(VIEW_FUNCTIONS) |
				  VIEW_BIT(VIEW_PROBES) | VIEW_BIT(VIEW_SLOW_CALLS);
	if (!watch_start(&watch, options, STREAMS_SHARED, &error))
		return cli_fail(&error);
	batch.interrupt = signals_interrupt();
	watch_run(&watch, print_refresh, &batch);
	file_close(&batch.interrupt);

	struct engine_view *last = watch_stop(&watch, !ferror(stdout));
	if (!batch.has_stalled)
		print_frame(&batch, last->snapshot);

	int status = cli_finish_output(0);
	engine_view_free(last);
	return watch_free(&watch, status);
}

static bool on_signal(void *context, int signal)
{
	struct watch *watch = context;

	if (signal != SIGCHLD)
		return true;
	if (watch->options->command && !watch->command.has_exited &&
	    command_has_exited(&watch->command)) {
		char *message = xasprintf("%s exited with status %d", watch->options->command[0],
					  watch->command.status);

		engine_log(watch->engine, MESSAGE_INFO, message);
		free(message);
	}
	return false;
}

/* The screen starts on what the options ask for. A probe is the more particular wish. */
static enum ui_opening opening_of(const struct options *options)
{
	if (options_ask_for(options, SETTING_BIT(SETTING_PROBE)))
		return OPENING_PROBES;
	if (options_ask_for(options, SETTING_BIT(SETTING_ROOTS) | SETTING_BIT(SETTING_USER_ROOT) |
					     SETTING_BIT(SETTING_FUNCTIONS)))
		return OPENING_GRAPH;
	return OPENING_SYMBOLS;
}

int top_main(struct options *options)
{
	struct watch watch;
	struct error error;

	if (options->batch || !cli_has_terminal())
		return run_batch(options);
	if (options->view) {
		cli_say("--view goes with -b or report; in the live view, 1-6 and v choose what to "
			"see");
		return STATUS_USAGE;
	}
	options->engine.session.has_screen = true;
	if (!watch_start(&watch, options, STREAMS_CAPTURED, &error))
		return cli_fail(&error);

	struct ui_options ui = { options->ascii,    options->no_colour,
				 watch.deadline,    options->refresh_limit,
				 watch.signals,	    on_signal,
				 .context = &watch, .opening = opening_of(options) };
	bool shown = ui_run(watch.engine, &options->engine.query, &ui, &error);
	engine_view_free(watch_stop(&watch, false));
	return watch_free(&watch, shown ? 0 : cli_fail(&error));
}
