#include "linux/tracefs.h"

#include "base/file.h"

#include <dirent.h>
#include <errno.h>
#include <linux/magic.h>
#include <linux/mount.h>
#include <mntent.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#define FORMAT_PATH(path, format)                                                                  \
	do {                                                                                       \
		va_list arguments;                                                                 \
		va_start(arguments, format);                                                       \
		vsnprintf(path, sizeof(path), format, arguments);                                  \
		va_end(arguments);                                                                 \
	} while (0)

enum {
	PATH_SIZE = 512
};

static int open_mounted(void)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	struct mntent entry;
	char text[4096];
	int root = -1;

	while (mounts && root < 0 && getmntent_r(mounts, &entry, text, sizeof(text))) {
		struct statfs system;

		if (strcmp(entry.mnt_type, "tracefs") != 0 || hasmntopt(&entry, "ro"))
			continue;
		/* It may be hidden under another mount, or be a bind mount of just an instance. */
		root = open(entry.mnt_dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
		if (root >= 0 && (fstatfs(root, &system) || system.f_type != TRACEFS_MAGIC ||
				  faccessat(root, "instances", F_OK, AT_EACCESS)))
			file_close(&root);
	}
	if (mounts)
		endmntent(mounts);
	return root;
}

/* A mount that is attached nowhere, and goes away with its last descriptor. */
static int open_detached(void)
{
	int context = (int)syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC), mount = -1;

	if (context >= 0 && !syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0))
		mount = (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, 0);
	file_close(&context);
	if (mount < 0)
		return -1;

	int root = openat(mount, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	file_close(&mount);
	return root;
}

int tracefs_open(struct error *error)
{
	int root = open_mounted();

	if (root < 0)
		root = open_detached();
	if (root >= 0 && !faccessat(root, "tracing_on", W_OK, AT_EACCESS))
		return root;
	if (errno == ENODEV)
		error_format(error, false,
			     "this kernel has no ftrace; it needs CONFIG_FUNCTION_GRAPH_TRACER");
	else if (errno != EACCES && errno != EPERM)
		error_format(error, false,
			     "cannot open tracefs: %s; try: mount -t tracefs tracefs "
			     "/sys/kernel/tracing",
			     strerror(errno));
	else if (geteuid())
		error_format(error, false, "ftrace needs root; run functop with sudo");
	else
		error_format(error, false,
			     "even root may not use tracefs here: the kernel is locked down, or "
			     "this container needs CAP_SYS_ADMIN");
	file_close(&root);
	return -1;
}

char *tracefs_read(int root, struct error *error, const char *format, ...)
{
	char path[PATH_SIZE];

	FORMAT_PATH(path, format);

	char *text = file_read(root, "%s", path);
	if (!text && error)
		error_format(error, false, "cannot read tracefs's %s: %s", path, strerror(errno));
	if (text && text_ends_with(text, "\n"))
		text[strlen(text) - 1] = '\0';
	return text;
}

static bool write_control(int root, const char *path, const char *value, int flags,
			  struct error *error)
{
	/* Without the newline a bad name is only noticed on close, which reports nothing. */
	char *line = xasprintf("%s\n", value);
	int fd = openat(root, path, O_WRONLY | O_CLOEXEC | flags);
	bool written = fd >= 0 && (!*value || file_write_all(fd, line, strlen(line)));
	int cause = errno;

	file_close(&fd);
	free(line);
	if (!written && error)
		error_format(error, false, "cannot write '%.*s' to tracefs's %s: %s",
			     (int)MIN(strcspn(value, "\n"), 60), value, path, strerror(cause));
	errno = cause;
	return written;
}

bool tracefs_write(int root, struct error *error, const char *value, const char *format, ...)
{
	char path[PATH_SIZE];

	FORMAT_PATH(path, format);
	return write_control(root, path, value, O_TRUNC, error);
}

bool tracefs_append(int root, struct error *error, const char *value, const char *format, ...)
{
	char path[PATH_SIZE];

	FORMAT_PATH(path, format);
	return write_control(root, path, value, O_APPEND, error);
}

bool tracefs_equals(int root, const char *expected, const char *format, ...)
{
	char path[PATH_SIZE];

	FORMAT_PATH(path, format);

	char *text = tracefs_read(root, NULL, "%s", path);
	bool equal = text && !strcmp(text, expected);
	free(text);
	return equal;
}

bool tracefs_has_tracer(int root, const char *prefix, const char *tracer)
{
	char *text = tracefs_read(root, NULL, "%savailable_tracers", prefix);
	text_list tracers = { 0 };

	text_list_split(&tracers, text ? text : "", " ");

	bool found = text_list_has(&tracers, tracer);
	text_list_free(&tracers);
	free(text);
	return found;
}

text_list tracefs_prefixes(int root)
{
	int fd = openat(root, "instances", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *instances = fd < 0 ? NULL : fdopendir(fd);
	text_list prefixes = { 0 };

	text_list_add(&prefixes, "");
	if (!instances) {
		file_close(&fd);
		return prefixes;
	}
	for (const struct dirent *entry; (entry = readdir(instances));)
		if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
			vec_push(&prefixes, xasprintf("instances/%s/", entry->d_name));
	closedir(instances);
	return prefixes;
}
