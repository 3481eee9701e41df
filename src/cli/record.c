/* `functop record` */
#include "base/descriptors.h"
#include "base/fatal.h"
#include "base/file.h"
#include "base/units.h"
#include "cli/cli.h"
#include "cli/signals.h"
#include "cli/watch.h"
#include "engine/recorder/numbered_files.h"
#include "present/summary.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

struct output {
	const char *path;
	int fd;
	bool is_new, is_file;
};

/* An old recording is not emptied yet: the new one may never start. */
static bool open_output(struct output *output, bool force, struct error *error)
{
	struct stat status;

	if (!strcmp(output->path, "-")) {
		output->fd = descriptor_required(descriptor_copy(STDOUT_FILENO));
		return !isatty(STDOUT_FILENO) ||
		       error_set(error, "a recording is not for a terminal; redirect the output, "
					"or give -o a file");
	}
	/* It holds kernel addresses and other people's process names. */
	output->fd = open(output->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	output->is_new = output->fd >= 0;
	if (!output->is_new && errno == EEXIST) {
		output->is_file = stat(output->path, &status) || S_ISREG(status.st_mode);
		if (output->is_file && !force &&
		    (lstat(output->path, &status) || !S_ISREG(status.st_mode) || status.st_size))
			return error_set(error,
					 "%s exists already; choose another name, or overwrite it "
					 "with --force",
					 output->path);
		output->fd = open(output->path, O_WRONLY | O_CLOEXEC);
	}
	return output->fd >= 0 ||
	       error_set(error, "cannot write %s: %s", output->path, strerror(errno));
}

static void remove_if_new(void *context)
{
	const struct output *output = context;

	if (output->is_new)
		unlink(output->path);
}

static bool goes_on(void *context, const struct engine_view *view)
{
	const struct options *options = context;

	/* A command has the terminal, and so may the reader of a stream. */
	if (!options->command && strcmp(options->output, "-") != 0)
		cli_progress("recording, %s s so far; Ctrl-C ends it",
			     units_seconds(view->snapshot->time, 0).text);
	return !view->recording_failure;
}

static void say_summary(const char *path, const struct snapshot *snapshot)
{
	text_buffer text = { 0 };

	text_append(&text, "recorded %s s to %s", units_seconds(snapshot->span, 1).text,
		    strcmp(path, "-") != 0 ? path : "standard output");
	if (snapshot->statuses[SOURCE_SAMPLING].state == STATE_RUNNING)
		text_append(&text, ", %s%s", summary_whole(snapshot).text,
			    snapshot_has_waits(snapshot) ? " of all threads together" : "");
	if (snapshot_lost(snapshot))
		text_append(&text, "; %s events were LOST",
			    units_count(snapshot_lost(snapshot)).text);
	if (snapshot_has_estimates(snapshot))
		text_append(&text, "; tracing went over its budget, so its counts are estimates");
	cli_say("%s", text.items);
	vec_free(&text);
}

static int command_status(const struct watch *watch)
{
	return watch->options->command && !watch->was_cut_short ? watch->command.status : 0;
}

static int finish(struct watch *watch, struct output *output)
{
	const struct options *options = watch->options;

	/* The last snapshot is for the summary. */
	engine_query(watch->engine, &(struct query){ .cumulative = true });

	if (strcmp(output->path, "-") != 0)
		cli_progress("reading symbols; Ctrl-C skips that");
	struct engine_view *last = watch_stop(watch, true);
	int interrupt = signals_interrupt();
	int failure = recording_finish(options->engine.recording, interrupt);
	int status = command_status(watch);

	file_close(&interrupt);
	if (close(output->fd) && !failure)
		failure = errno;
	if (failure) {
		cli_say("cannot write %s: %s; what was written before that can still be read",
			output->path,
			failure == ENOBUFS || failure == EINTR ? "its reader has stopped reading"
							       : strerror(failure));
		status = STATUS_FAILURE;
	} else {
		say_summary(output->path, last->snapshot);
	}
	engine_view_free(last);
	return watch_free(watch, status);
}

static bool keeps_waiting(UNUSED void *context, UNUSED const struct engine_view *view)
{
	return true;
}

static int wait_for_trouble(struct options *options)
{
	struct watch watch;
	struct error error;

	if (!numbered_files_check(options->output, &error) ||
	    !watch_start(&watch, options, STREAMS_SHARED, &error))
		return cli_fail(&error);
	watch_run(&watch, keeps_waiting, NULL);

	struct engine_view *last = watch_stop(&watch, true);
	int status = last->has_lost_last_file ? STATUS_FAILURE : command_status(&watch);
	engine_view_free(last);
	return watch_free(&watch, status);
}

static int record_all(struct options *options)
{
	struct output output = { options->output, .fd = -1 };
	struct watch watch;
	struct error error;

	fatal_set_rescuer(RESCUE_RECORDING, remove_if_new, &output);
	if (open_output(&output, options->force, &error)) {
		options->engine.recording = recording_writer_create(output.fd, output.is_file);
		if (watch_start(&watch, options,
				!strcmp(output.path, "-") ? STREAMS_OUTPUT_TO_ERROR
							  : STREAMS_SHARED,
				&error)) {
			recording_keep_if_fatal(options->engine.recording);
			watch_run(&watch, goes_on, options);
			return finish(&watch, &output);
		}
		recording_abandon(options->engine.recording);
	}
	fatal_set_rescuer(RESCUE_RECORDING, NULL, NULL);
	remove_if_new(&output);
	file_close(&output.fd);
	return cli_fail(&error);
}

int record_main(struct options *options)
{
	/* Whoever opens the file later would find the part that they wanted missing. */
	options->engine.session.needs_all_requests = true;
	return options->engine.recorder.keep ? wait_for_trouble(options) : record_all(options);
}
