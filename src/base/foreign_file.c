#include "base/foreign_file.h"

#include "base/bounded_call.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/map.h"
#include "base/text.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

struct file_call {
	struct bounded_call base;
	int fd;
	void *bytes;
	size_t size;
	uint64_t offset;
	bool is_whole;
};

bool foreign_stat(int fd, const char *path, struct stat *status)
{
	struct statx known;

	if (statx(fd, path, AT_EMPTY_PATH | AT_STATX_DONT_SYNC,
		  STATX_INO | STATX_SIZE | STATX_MTIME | STATX_CTIME, &known))
		/* An old seccomp filter refuses statx(). */
		return errno == EPERM && !fstatat(fd, path, status, AT_EMPTY_PATH);
	*status = (struct stat){ .st_dev = makedev(known.stx_dev_major, known.stx_dev_minor),
				 .st_ino = known.stx_ino,
				 .st_size = (off_t)known.stx_size,
				 .st_mtim = { known.stx_mtime.tv_sec, known.stx_mtime.tv_nsec },
				 .st_ctim = { known.stx_ctime.tv_sec, known.stx_ctime.tv_nsec } };
	return true;
}

/* 0 for a disk, and for tmpfs, which alone has seals. */
static dev_t device_with_server(int fd)
{
	struct stat status;

	return fd >= 0 && foreign_stat(fd, "", &status) && !major(status.st_dev) &&
			       fcntl(fd, F_GET_SEALS) < 0
		       ? status.st_dev
		       : 0;
}

bool foreign_may_stall(int fd)
{
	return device_with_server(fd);
}

/* No cache answers this. */
static void ask_server(void *argument)
{
	const struct file_call *call = argument;
	struct statfs system;

	fstatfs(call->fd, &system);
}

static bool run_on_device(void (*work)(void *), int fd, dev_t device)
{
	struct file_call call = { { work, NULL, .cause = CAUSE_DEVICE(device) }, .fd = fd };

	return bounded_call_run(&call.base, sizeof(call));
}

bool foreign_answers(int fd)
{
	dev_t device = device_with_server(fd);

	return !device || run_on_device(ask_server, fd, device);
}

/* A pipe, a socket, a perf event and a BPF link have none. */
static bool has_path(uint32_t fd)
{
	char link[32], first;

	snprintf(link, sizeof(link), "/proc/self/fd/%u", fd);
	return readlink(link, &first, 1) == 1 && first == '/';
}

/* Only FUSE is asked about the close of a file that was read. What is unknown may be FUSE. */
static bool closes_at_once(const char *mounts, dev_t device)
{
	char number[32];

	snprintf(number, sizeof(number), " %u:%u /", major(device), minor(device));

	const char *line = mounts ? strstr(mounts, number) : NULL;
	const char *type = line ? strstr(line, " - ") : NULL;
	return type && !text_starts_with(type, " - fuse") && !text_starts_with(type, " - overlay");
}

/* Leaves out those of `mounts`, which may be NULL, that close at once. */
static bool all_answer(const char *mounts)
{
	u32_vec files = file_list_numbers("/proc/self/fd");
	struct map asked = { 0 };
	bool do_all = true;

	vec_foreach(fd, &files) {
		dev_t device = has_path(*fd) ? device_with_server((int)*fd) : 0;

		if (do_all && device && !map_insert(&asked, device)->value++ &&
		    !closes_at_once(mounts, device))
			do_all = run_on_device(ask_server, (int)*fd, device);
	}
	map_free(&asked);
	vec_free(&files);
	return do_all;
}

bool foreign_all_answer(void)
{
	return all_answer(NULL);
}

bool foreign_all_can_be_closed(void)
{
	char *mounts = file_read(AT_FDCWD, "/proc/self/mountinfo");
	bool can_all = all_answer(mounts);

	free(mounts);
	return can_all;
}

static void read_bytes(void *argument)
{
	struct file_call *call = argument;

	call->is_whole = pread(call->fd, call->bytes, call->size, (off_t)call->offset) ==
			 (ssize_t)call->size;
}

static void free_bytes(void *argument)
{
	free(((struct file_call *)argument)->bytes);
}

bool foreign_read(int fd, void *bytes, size_t size, uint64_t offset)
{
	struct file_call call = { { read_bytes, free_bytes,
				    .cause = CAUSE_DEVICE(device_with_server(fd)) },
				  fd,
				  xmalloc(size),
				  size,
				  offset,
				  .is_whole = false };

	if (!bounded_call_run(&call.base, sizeof(call)))
		return false;
	if (call.is_whole)
		memcpy(bytes, call.bytes, size);
	free(call.bytes);
	return call.is_whole;
}

/* A close waits for a FUSE server, and not even SIGKILL ends that. So ask it first. */
static void ask_and_close(void *argument)
{
	ask_server(argument);
	file_close(&((struct file_call *)argument)->fd);
}

void foreign_close(int *fd)
{
	int cause = errno;
	dev_t device = device_with_server(*fd);

	if (device)
		run_on_device(ask_and_close, *fd, device);
	else
		file_close(fd);
	*fd = -1;
	errno = cause;
}

/* The last to leave a table of descriptors closes them. That is this child, and nobody waits. */
void foreign_exit(int status)
{
	u32_vec descriptors = file_list_numbers("/proc/self/fd");
	pid_t parent = getpid();

	vec_foreach(fd, &descriptors)
		if (!has_path(*fd))
			close((int)*fd);
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		close(fd);
	if (!syscall(SYS_clone, CLONE_FILES | SIGCHLD, 0, 0, 0, 0)) {
		/* Not getppid(), which changes while dying threads still share the table. */
		while (!kill(parent, 0))
			clock_sleep(100 * MILLISECOND);
		syscall(SYS_exit_group, 0);
	}
	_exit(status);
}
