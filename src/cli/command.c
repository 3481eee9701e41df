#include "cli/command.h"

#include "base/clock.h"
#include "base/descriptors.h"
#include "base/file.h"
#include "session/code_files.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define TIME_TO_EXIT (2 * SECOND)
enum {
	STATUS_NOT_RUN = 127,
	STATUS_SIGNALLED = 128
};

static _Noreturn void run_child(const char *path, char *const *arguments,
				enum command_streams streams, int gate, int output)
{
	char go;

	if (streams == STREAMS_OUTPUT_TO_ERROR)
		dup2(STDERR_FILENO, STDOUT_FILENO);
	if (streams == STREAMS_CAPTURED) {
		setsid();
		/* Nobody would see its output any more, or be able to interrupt it. */
		prctl(PR_SET_PDEATHSIG, SIGTERM);
		dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
		dup2(output, STDOUT_FILENO);
		dup2(output, STDERR_FILENO);
	}
	if (read(gate, &go, 1) == 1) {
		/* execvp, so that a script without #! still gets a shell. */
		execvp(path, arguments);
		send(gate, &errno, sizeof(errno), MSG_NOSIGNAL);
	}
	_exit(STATUS_NOT_RUN);
}

bool command_prepare(struct command *command, char *const *arguments, enum command_streams streams,
		     struct error *error)
{
	int gate[2] = { -1, -1 }, output[2] = { -1, -1 };

	*command = (struct command){ .gate = -1,
				     .output = -1,
				     .has_own_session = streams == STREAMS_CAPTURED };
	command->path = code_files_search_path(arguments[0]);
	if (!command->path)
		return error_reject(error, "cannot run '%s': %s", arguments[0],
				    errno == ENOENT && !strchr(arguments[0], '/')
					    ? "command not found"
					    : strerror(errno));

	bool piped = !socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, gate) &&
		     (streams != STREAMS_CAPTURED || !pipe2(output, O_CLOEXEC));
	pid_t pid = piped ? fork() : -1;
	if (!pid) {
		close(gate[0]);
		run_child(command->path, arguments, streams, gate[1], output[1]);
	}
	file_close(&gate[1]);
	file_close(&output[1]);
	command->gate = gate[0];
	command->output = output[0];
	if (pid < 0)
		return error_set(error, "cannot start '%s': %s", arguments[0],
				 descriptors_strerror(errno));
	command->pid = pid;
	if (command->output >= 0)
		fcntl(command->output, F_SETFL, O_NONBLOCK);
	return true;
}

bool command_release(struct command *command, struct error *error)
{
	int cause = 0;

	send(command->gate, "", 1, MSG_NOSIGNAL);

	bool failed = read(command->gate, &cause, sizeof(cause)) == sizeof(cause);
	file_close(&command->gate);
	return !failed ||
	       error_reject(error, "cannot run '%s': %s", command->path, strerror(cause));
}

bool command_has_exited(struct command *command)
{
	int status;

	if (command->pid && !command->has_exited &&
	    waitpid(command->pid, &status, WNOHANG) == command->pid) {
		command->has_exited = true;
		command->status = WIFSIGNALED(status) ? STATUS_SIGNALLED + WTERMSIG(status)
						      : WEXITSTATUS(status);
	}
	return command->has_exited;
}

void command_stop(struct command *command)
{
	/* Its children too, where it has a process group to itself. */
	pid_t target = command->has_own_session && command->gate < 0 ? -command->pid : command->pid;

	file_close(&command->gate);
	/* Until it is collected, its PID cannot go to anyone else. */
	if (command->pid && !command->has_exited) {
		kill(target, SIGTERM);
		kill(target, SIGCONT);
		for (uint64_t deadline = clock_now() + TIME_TO_EXIT;
		     command->pid && !command_has_exited(command); clock_sleep(2 * MILLISECOND)) {
			uint64_t now = clock_now();

			if (now > deadline)
				kill(target, SIGKILL);
			/* A file system that does not answer can hold it for ever. */
			if (now > deadline + TIME_TO_EXIT && !command_has_exited(command)) {
				command->pid = 0;
				command->status = STATUS_SIGNALLED + SIGKILL;
			}
		}
	}
}

void command_end(struct command *command)
{
	command_stop(command);
	file_close(&command->output);
	text_replace(&command->path, NULL);
}
