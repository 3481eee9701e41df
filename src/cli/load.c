#include "cli/load.h"

#include "base/clock.h"
#include "base/units.h"
#include "cli/cli.h"
#include "engine/history.h"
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
	*load = (struct load){ options, .import.input.fd = -1 };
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

	if (!range->last_tick)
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

bool load_read(struct load *load, bool with_history, struct error *error)
{
	const struct options *options = load->options;
	struct time_range range = { options->from, options->to ?: NEVER, .handle = apply_event,
				    .context = load };
	bool is_cut = options->from || options->to;

	load->profile = profile_create();
	profile_reset(load->profile, options->from);
	load->history = with_history ? history_create(load->profile, NEVER, HISTORY_CAP) : NULL;
	load->began = clock_now();
	load->import.input.before_read = show_progress;
	load->import.input.context = load;

	bool was_read = is_cut ? import_run(&load->import, time_range_apply, &range, error)
			       : import_run(&load->import, apply_event, load, error);
	cli_end_progress();
	return was_read && (!is_cut || check_range(load, &range, error));
}

void load_close(struct load *load)
{
	history_destroy(load->history);
	profile_destroy(load->profile);
	import_close(&load->import);
	kernel_map_free(&load->map);
}
