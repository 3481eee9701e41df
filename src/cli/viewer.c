#include "cli/viewer.h"

#include "base/clock.h"
#include "base/file.h"
#include "cli/cli.h"
#include "cli/keyboard.h"
#include "cli/signals.h"

#include <signal.h>
#include <unistd.h>

bool viewer_is_wanted(const struct options *options)
{
	return !options->batch && !options->view && !options->format && !options->output &&
	       (cli_has_terminal() ||
		((!strcmp(options->file, "-") || !strcmp(options->new_file ?: "", "-")) &&
		 keyboard_is_at_hand()));
}

int viewer_run(struct options *options, int (*load_and_show)(struct options *, struct ui_events *))
{
	sigset_t usual;

	options->engine.session.has_screen = true;
	sigprocmask(SIG_SETMASK, NULL, &usual);
	for (;;) {
		struct ui_events events = { 0 };
		int status = load_and_show(options, &events);

		if (events.is_chosen)
			text_list_add(&options->owned, events.names.items[events.shown]);
		text_list_free(&events.names);
		if (status || !events.is_chosen)
			return status;
		options->event = *vec_last(&options->owned);
		/* So that Ctrl-C can end the reading. */
		sigprocmask(SIG_SETMASK, &usual, NULL);
	}
}

void viewer_offer_events(struct ui_events *events, const struct load *load)
{
	const struct file_event *shown = file_events_shown(&load->import.events);
	text_list names = file_events_names(&load->import.events), common = { 0 };

	/* In a diff, only those that both files have. */
	vec_foreach(name, &names) {
		if (events->names.count && !text_list_has(&events->names, *name))
			continue;
		if (shown && !strcmp(*name, shown->name))
			events->shown = common.count;
		text_list_add(&common, *name);
	}
	text_list_free(&names);
	text_list_free(&events->names);
	events->names = common;
	events->are_fixed |= !load_can_repeat(load);
}

static bool on_signal(UNUSED void *context, int signal)
{
	return signal != SIGCHLD;
}

int viewer_show(struct ui_events *events, const struct options *options, struct engine *engine,
		const text_list *notes)
{
	struct ui_options ui = {
		options->ascii,		options->no_colour, NEVER, .signals = signals_capture(true),
		.on_signal = on_signal, .events = events
	};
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
