#include "cli/load.h"

#include "base/clock.h"
#include "base/units.h"
#include "cli/cli.h"
#include "engine/history.h"
#include "format/export/report.h"
#include "model/time_range.h"
#include "sources/proc_profile/proc_profile.h"

#include <sys/stat.h>
#include <unistd.h>

/* A shorter job needs no word. */
#define PROGRESS_DELAY (300 * MILLISECOND)

bool load_is_running_kernel(const char *path)
{
	struct stat given, running;

	return !(strcmp(path, "-") != 0 ? stat(path, &given) : fstat(STDIN_FILENO, &given)) &&
	       !stat(PROC_PROFILE_PATH, &running) && given.st_dev == running.st_dev &&
	       given.st_ino == running.st_ino;
}

static bool show_progress(void *context, const struct input *input)
{
	const struct load *load = context;

	if (clock_now() - load->began < PROGRESS_DELAY)
		return true;
	if (input->size)
		cli_progress("reading %s: %s", text_basename(input->name),
			     units_share(MIN(input->fetched, input->size), input->size).text);
	else
		cli_progress("reading %s: %s kB", text_basename(input->name),
			     units_count(input->fetched / 1000).text);
	return true;
}

bool load_open(struct load *load, const struct options *options, const char *path,
	       struct error *error)
{
	*load = (struct load){ options, path, .import.input.fd = -1 };
	if (!strcmp(path, "-") && isatty(STDIN_FILENO) && options->subcommand == SUBCOMMAND_OPEN)
		return error_set(
			error,
			"- reads a pipe, as in: ssh HOST functop record -o - | functop open -");
	if (!strcmp(path, PROC_PROFILE_PATH) && access(path, F_OK))
		return error_set(
			error,
			"this kernel is not counting ticks, so there is no " PROC_PROFILE_PATH
			". Root can start that with `echo 2 > /sys/kernel/profiling`, but it then "
			"stays on until a reboot");
	if (!import_open(&load->import, path, error))
		return false;
	load->import.map = &load->map;
	return !load->import.importer->needs_kernel_map ||
	       proc_profile_load_map(&load->map, &options->engine.session.paths.kernel_files,
				     load_is_running_kernel(path), error);
}

bool load_check_event(const struct load *load, struct error *error)
{
	return !load->options->event || load->import.importer->has_events ||
	       error_reject(error,
			    "-e chooses among the events of perf's or pprof's files, and %s is %s",
			    load->import.input.name, load->import.importer->name);
}

static bool apply_event(void *context, const struct event *event)
{
	const struct load *load = context;

	if (!profile_apply(load->profile, event))
		return false;
	if (load->history)
		history_add(load->history, event);
	return true;
}

static bool check_range(struct load *load, const struct time_range *range, struct error *error)
{
	const char *name = load->import.input.name;

	if (!range->last_tick || load->import.importer->has_only_sums)
		return error_set(error, "%s has no times, so --from and --to cannot be used on it",
				 name);
	if (range->from >= range->last_tick)
		return error_set(error, "--from is past the end of %s, which is %s s long", name,
				 units_seconds(range->last_tick, 3).text);
	if (range->coarse_end)
		import_note(&load->import,
			    "%s has only sums from %s s to %s s, and they count as of the end of "
			    "that time",
			    name, units_seconds(range->coarse_start, 0).text,
			    units_seconds(range->coarse_end, 0).text);
	return true;
}

/* Looking them up takes most of the time, and a list of functions has no use for them. */
static bool shows_inlined_frames(const struct options *options)
{
	const struct report_view *view = options->view ? report_view_named(options->view) : NULL;

	return options->engine.session.has_screen ||
	       (options->format && options->format->is_of_stacks) ||
	       (view && !(VIEW_BIT(view->view) & HOT_LIST_VIEWS));
}

static bool read_once(struct load *load, bool with_history, struct error *error)
{
	const struct options *options = load->options;
	struct time_range range = { options->from, options->to ?: NEVER, .handle = apply_event,
				    .context = load };
	bool is_cut = options->from || options->to;

	load->profile = profile_create();
	load->profile->keeps_track = options->format && options->format->detail.by_thread;
	profile_reset(load->profile, options->from);
	load->history = with_history ? history_create(load->profile, NEVER, HISTORY_CAP) : NULL;
	load->began = clock_now();
	load->import.input.before_read = show_progress;
	load->import.input.context = load;
	load->import.paths = &options->engine.session.paths;
	load->import.wants_inlines = shows_inlined_frames(options);
	load->import.events.wanted = load->other_event ?: options->event;

	bool was_read = is_cut ? import_run(&load->import, time_range_apply, &range, error)
			       : import_run(&load->import, apply_event, load, error);
	cli_end_progress();
	return was_read && (!is_cut || check_range(load, &range, error));
}

static void forget_file(struct load *load)
{
	history_destroy(load->history);
	profile_destroy(load->profile);
	import_close(&load->import);
	load->history = NULL;
	load->profile = NULL;
}

bool load_read(struct load *load, bool with_history, struct error *error)
{
	if (read_once(load, with_history, error))
		return true;

	const struct file_event *shown = file_events_shown(&load->import.events);
	text_list others = file_events_names(&load->import.events);
	/* That its usual event has no samples shows only at the end of a file. */
	if (shown && !shown->samples && others.count && !load->options->event &&
	    load_can_repeat(load))
		load->other_event = xstrdup(others.items[0]);
	text_list_free(&others);
	if (!load->other_event)
		return false;
	forget_file(load);
	return import_open(&load->import, load->path, error) &&
	       read_once(load, with_history, error);
}

bool load_can_repeat(const struct load *load)
{
	return !load->import.input.is_stream && strcmp(load->path, "-") != 0;
}

void load_close(struct load *load)
{
	forget_file(load);
	free(load->other_event);
	kernel_map_free(&load->map);
}
