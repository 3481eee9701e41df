#include "cli/watch.h"

#include "base/clock.h"
#include "base/fatal.h"
#include "base/file.h"
#include "cli/cli.h"
#include "cli/idle_options.h"
#include "cli/signals.h"

#include <poll.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define GUARDIAN_PATIENCE (30 * SECOND)

static bool choose_scope(struct watch *watch, enum command_streams streams, struct error *error)
{
	struct options *options = watch->options;
	struct scope *scope = &options->engine.session.scope;

	if (options->pids.count)
		return scope_from_pids(scope, options->pids.items, error);
	if (options->comm)
		return scope_from_comm(scope, options->comm, error);
	if (options->cgroup)
		return scope_from_cgroup(scope, options->cgroup, error);
	options->engine.session.scope_is_default = !options->command;
	if (!options->command)
		return true;
	if (!command_prepare(&watch->command, options->command, streams, error))
		return false;
	*scope = (struct scope){ SCOPE_COMMAND, .name = xstrdup(watch->command.path) };
	vec_push(&scope->pids, (uint32_t)watch->command.pid);
	options->engine.command_output = watch->command.output;
	return true;
}

static void raise_limit(__typeof__(RLIMIT_NOFILE) resource)
{
	struct rlimit limit;

	if (!getrlimit(resource, &limit)) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(resource, &limit);
	}
}

static void tell(enum message_level level, const char *text)
{
	if (level == MESSAGE_INFO || level == MESSAGE_PROBLEM)
		cli_say("%s", text);
}

/*
 * The ftrace guardian puts tracefs back once our descriptors are closed. It would do so after we
 * have gone too, but a script may look as soon as we have.
 */
static void rescue_processes(void *context)
{
	struct watch *watch = context;
	bool has_let_go;

	command_stop(&watch->command);
	has_let_go = fatal_is_alone() && !syscall(SYS_close_range, STDERR_FILENO + 1, ~0U, 0);
	for (uint64_t deadline = clock_now() + GUARDIAN_PATIENCE;
	     has_let_go && !watch->has_inherited_children && waitpid(-1, NULL, WNOHANG) >= 0 &&
	     clock_now() < deadline;)
		clock_sleep(MILLISECOND);
}

bool watch_start(struct watch *watch, struct options *options, enum command_streams streams,
		 struct error *error)
{
	struct engine_config *config = &options->engine;

	*watch = (struct watch){ options, { .gate = -1, .output = -1 }, .signals = -1 };
	watch->has_inherited_children =
		!waitid(P_ALL, 0, &(siginfo_t){ 0 }, WEXITED | WNOHANG | WNOWAIT);
	if (!config->session.has_screen)
		idle_options_tell(options);
	if (choose_scope(watch, streams, error)) {
		fatal_set_rescuer(RESCUE_PROCESSES, rescue_processes, watch);
		/* Only now, so that the command inherits none of it. */
		raise_limit(RLIMIT_NOFILE);
		raise_limit(RLIMIT_MEMLOCK);
		/* Whoever has started us may have ignored it. */
		if (config->recorder.keep)
			signals_heed(SIGUSR1);
		watch->signals = signals_capture(config->session.has_screen);
		config->tell = config->session.has_screen ? NULL : tell;
		watch->engine = engine_start(config, error);
	}
	if (watch->engine && (!options->command || command_release(&watch->command, error))) {
		watch->deadline = options->duration ? clock_now() + options->duration : NEVER;
		return true;
	}
	if (watch->engine)
		engine_stop(watch->engine, false, -1);
	watch_free(watch, 0);
	return false;
}

/* Returns whether to go on. */
static bool handle_signals(struct watch *watch, bool *was_passed_on)
{
	bool from_terminal, must_end = false;

	for (int signal; (signal = signals_next(watch->signals, &from_terminal));) {
		bool is_trigger = signal == SIGUSR1 && watch->options->engine.recorder.keep;

		if (signal == SIGTSTP) {
			engine_suspend(watch->engine);
			raise(SIGSTOP);
			engine_resume(watch->engine);
		}
		if (is_trigger)
			engine_trigger(watch->engine);
		if (signal == SIGCHLD || signal == SIGTSTP || is_trigger)
			continue;
		/* The command decides when it ends; but a second signal ends it. */
		must_end = !watch->options->command || *was_passed_on;
		if (must_end)
			continue;
		*was_passed_on = true;
		if (!from_terminal && !command_has_exited(&watch->command))
			kill(watch->command.pid,
			     signal == SIGINT || signal == SIGHUP ? signal : SIGTERM);
		watch->deadline = from_terminal ? watch->deadline
						: MIN(watch->deadline, clock_now() + 2 * SECOND);
	}
	return !must_end && (!watch->options->command || !command_has_exited(&watch->command));
}

/* A recording has no header to say it in, and whoever makes one should not learn it afterwards. */
static void warn_of_scope(struct watch *watch, const struct engine_view *view)
{
	if (!view || watch->has_warned_of_scope || watch->options->subcommand != SUBCOMMAND_RECORD)
		return;

	uint32_t children = view->snapshot->statuses[SOURCE_SCOPE].unwatched_children;
	if (children)
		cli_say("%s older child process%s not watched; add --children for %s",
			units_count(children).text, children == 1 ? " is" : "es are",
			children == 1 ? "it" : "them");
	watch->has_warned_of_scope = true;
}

void watch_run(struct watch *watch, view_handler *handle, void *context)
{
	struct pollfd waits[] = { { watch->signals, POLLIN, 0 },
				  { engine_fd(watch->engine), POLLIN, 0 } };
	bool was_signalled = false, goes_on = true;

	while (goes_on && clock_now() < watch->deadline && handle_signals(watch, &was_signalled)) {
		poll(waits, ARRAY_SIZE(waits), clock_poll_timeout(watch->deadline));

		struct engine_view *view = engine_take_view(watch->engine);
		warn_of_scope(watch, view);
		if (view)
			goes_on = (watch->options->command ||
				   view->snapshot->statuses[SOURCE_SCOPE].state != STATE_ENDED) &&
				  handle(context, view);
		engine_view_free(view);
	}
	watch->was_cut_short =
		watch->options->command && !was_signalled && !command_has_exited(&watch->command);
}

struct engine_view *watch_stop(struct watch *watch, bool wait_for_names)
{
	int interrupt = signals_interrupt();

	engine_stop(watch->engine, wait_for_names, interrupt);
	file_close(&interrupt);
	command_end(&watch->command);

	struct engine_view *last = engine_take_view(watch->engine);
	warn_of_scope(watch, last);
	return last;
}

int watch_free(struct watch *watch, int status)
{
	if (watch->engine && engine_leftovers(watch->engine)) {
		cli_say("%s", engine_leftovers(watch->engine));
		status = STATUS_FAILURE;
	}
	if (watch->engine)
		engine_destroy(watch->engine);
	fatal_set_rescuer(RESCUE_PROCESSES, NULL, NULL);
	command_end(&watch->command);
	file_close(&watch->signals);
	return status;
}
