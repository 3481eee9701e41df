#include "sources/ftrace/ftrace_guardian.h"

#include "base/file.h"
#include "base/foreign_file.h"
#include "sources/ftrace/ftrace_journal.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* It has no use for the standard streams, and must not keep a pipe or a terminal open. */
enum {
	SOCKET_FD = STDIN_FILENO,
	TRACEFS_FD = STDOUT_FILENO,
	JOURNAL_FD = STDERR_FILENO
};
enum {
	STALL_SECONDS = 4
};

static int spawn(pid_t *pid, int socket, int tracefs, int journal)
{
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t all;

	sigfillset(&all);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &all);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, socket, SOCKET_FD);
	posix_spawn_file_actions_adddup2(&actions, tracefs, TRACEFS_FD);
	posix_spawn_file_actions_adddup2(&actions, journal, JOURNAL_FD);

	int failure = posix_spawn(pid, "/proc/self/exe", &actions, &attributes,
				  (char *[]){ GUARDIAN_NAME, NULL }, environ);
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	return failure;
}

bool guardian_start(struct guardian *guardian, int tracefs, int journal, struct error *error)
{
	int sockets[2];
	char ready;

	*guardian = (struct guardian){ .socket = -1 };
	if (!foreign_all_can_be_closed())
		return error_set(
			error,
			"cannot start the process that puts ftrace back while a FUSE file system "
			"does not answer; start functop again");
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets))
		return error_set(error, "cannot start the process that puts ftrace back: %s",
				 strerror(errno));

	int failure = spawn(&guardian->pid, sockets[1], tracefs, journal);
	close(sockets[1]);
	guardian->socket = sockets[0];
	if (failure)
		guardian->pid = 0;
	else if (read(guardian->socket, &ready, 1) == 1)
		return true;
	guardian_stop(guardian);
	return error_set(error, "cannot start the process that puts ftrace back: %s",
			 strerror(failure ? failure : ESRCH));
}

void guardian_stop(struct guardian *guardian)
{
	file_close(&guardian->socket);
	if (guardian->pid)
		waitpid(guardian->pid, NULL, 0);
	guardian->pid = 0;
}

enum guardian_news guardian_heartbeat(const struct guardian *guardian)
{
	char alarms[16];

	send(guardian->socket, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);

	ssize_t got = recv(guardian->socket, alarms, sizeof(alarms), MSG_DONTWAIT);
	if (got > 0)
		return GUARDIAN_UNHOOKED;
	return got < 0 && errno == EAGAIN ? GUARDIAN_WATCHING : GUARDIAN_GONE;
}

/* A second at a time, so that a pause of the whole machine counts as only one. */
static bool hears_from_owner(bool may_give_up)
{
	struct pollfd owner = { .fd = SOCKET_FD, .events = POLLIN };

	for (int second = 0; second < STALL_SECONDS; second++)
		if (poll(&owner, 1, may_give_up ? 1000 : -1))
			return true;
	return false;
}

int guardian_main(void)
{
	struct error error;
	char beats[256];

	prctl(PR_SET_NAME, GUARDIAN_NAME);
	/* A machine that is out of memory needs it most. */
	int score = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
	file_write_all(score, "-1000", strlen("-1000"));
	file_close(&score);
	if (send(SOCKET_FD, "", 1, MSG_NOSIGNAL) < 0 && errno == ENOTSOCK)
		return 1;

	/* Nothing is hooked before the first heartbeat. */
	for (bool unhooked = true;;) {
		if (hears_from_owner(!unhooked)) {
			if (read(SOCKET_FD, beats, sizeof(beats)) <= 0)
				break;
			unhooked = false;
		} else {
			/* Before, so that we are not taken for a stranger; and after, in case the
			 * owner has woken up and hooked again meanwhile. */
			send(SOCKET_FD, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
			journal_unhook(JOURNAL_FD, TRACEFS_FD);
			send(SOCKET_FD, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
			unhooked = true;
		}
	}
	return !journal_restore(JOURNAL_FD, TRACEFS_FD, &error);
}
