#include "base/file.h"

#include "base/descriptors.h"
#include "base/map.h"
#include "base/text.h"

#include <dirent.h>
#include <errno.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

char *file_read_rest(int fd, size_t *size)
{
	text_buffer text = { 0 };

	for (;;) {
		vec_reserve(&text, text.count + 4096);

		ssize_t got = read(fd, text.items + text.count, text.capacity - text.count);
		if (!got)
			break;
		if (got < 0 && errno != EINTR) {
			vec_free(&text);
			return NULL;
		}
		text.count += (size_t)MAX(got, 0);
	}
	if (size)
		*size = text.count;
	return text_finish(&text);
}

char *file_read(int directory, const char *format, ...)
{
	char *path = FORMATTED(format);
	int fd = descriptor_noted(openat(directory, path, O_RDONLY | O_CLOEXEC));
	char *text = fd < 0 ? NULL : file_read_rest(fd, NULL);

	file_close(&fd);
	free(path);
	return text;
}

int64_t file_read_number(int directory, const char *path, int64_t fallback)
{
	char *text = file_read(directory, "%s", path), *end = text;
	int64_t number = text ? strtoll(text, &end, 10) : 0;

	if (end == text)
		number = fallback;
	free(text);
	return number;
}

bool file_boot_options_have(const char *text)
{
	char *options = file_read(AT_FDCWD, "/proc/cmdline");
	bool has = options && strstr(options, text);

	free(options);
	return has;
}

u32_vec file_list_numbers(const char *format, ...)
{
	char *path = FORMATTED(format);
	DIR *directory = opendir(path);
	u32_vec numbers = { 0 };
	uint64_t number;

	descriptor_noted(directory ? dirfd(directory) : -1);
	free(path);
	if (!directory)
		return numbers;
	for (const struct dirent *entry; (entry = readdir(directory));)
		if (text_to_number(entry->d_name, INT_MAX, &number))
			vec_push(&numbers, (uint32_t)number);
	closedir(directory);
	return numbers;
}

bool file_write_all(int fd, const void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t written = write(fd, (const char *)bytes + done, size - done);

		if (!written)
			errno = EIO;
		if (written <= 0 && errno != EINTR)
			return false;
		done += (size_t)MAX(written, 0);
	}
	return true;
}

static int open_handle(int root, const char *path, int flags)
{
	struct open_how how = { .flags = (unsigned)flags, .resolve = RESOLVE_IN_ROOT };
	int handle = -1;

	if (root == AT_FDCWD)
		return open(path, flags);
	/* A rename anywhere on the machine, while ".." is looked up, gives EAGAIN. */
	for (int tries = 0; tries < 8 && (!tries || (handle < 0 && errno == EAGAIN)); tries++)
		handle = (int)syscall(SYS_openat2, root, path, &how, sizeof(how));
	if (handle < 0 && errno == ENOSYS) /* before Linux 5.6 */
		handle = openat(root, path + strspn(path, "/"), flags | O_NOFOLLOW);
	return handle;
}

/* Such as /proc/kmsg and trace_pipe, where reading takes something away from others. */
static bool is_kernel_stream(int handle, const struct stat *status)
{
	struct statfs system;

	return !status->st_size && !fstatfs(handle, &system) &&
	       (system.f_type == PROC_SUPER_MAGIC || system.f_type == TRACEFS_MAGIC ||
		system.f_type == DEBUGFS_MAGIC);
}

/* Frees the path. */
static int open_regular(int root, char *path, int flags)
{
	/* O_PATH first: merely opening a device can have effects, and a FIFO would block. */
	int handle = descriptor_noted(open_handle(root, path, flags | O_PATH | O_CLOEXEC)), fd = -1;
	struct stat status;
	char link[32];

	free(path);
	if (handle < 0)
		return -1;
	if (!fstat(handle, &status) && S_ISREG(status.st_mode) &&
	    !is_kernel_stream(handle, &status)) {
		snprintf(link, sizeof(link), "/proc/self/fd/%d", handle);
		fd = descriptor_noted(open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK));
	} else {
		errno = EINVAL;
	}
	file_close(&handle);
	return fd;
}

int file_open_regular(int root, const char *format, ...)
{
	return open_regular(root, FORMATTED(format), 0);
}

int file_open_no_link(int root, const char *format, ...)
{
	return open_regular(root, FORMATTED(format), O_NOFOLLOW);
}

uint64_t file_inode_key(const struct stat *status)
{
	return hash_mix(status->st_dev, status->st_ino);
}

void file_close(int *fd)
{
	int cause = errno;

	if (*fd >= 0)
		close(*fd);
	*fd = -1;
	errno = cause;
}

int file_create_signal(void)
{
	return descriptor_required(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
}

void file_signal(int event_fd)
{
	eventfd_write(event_fd, 1);
}

void file_clear_signal(int event_fd)
{
	eventfd_t count;

	eventfd_read(event_fd, &count);
}
