#include "linux/tracefs.h"

#include "base/descriptors.h"
#include "base/file.h"
#include "linux/lockdown.h"

#include <dirent.h>
#include <errno.h>
#include <linux/magic.h>
#include <linux/mount.h>
#include <mntent.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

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

	/* A lockdown refuses to open it, whatever its mode says. */
	int control = root < 0 ? -1 : openat(root, "tracing_on", O_WRONLY | O_CLOEXEC);
	if (control >= 0) {
		close(control);
		return root;
	}
	if (lockdown_is_confidential())
		error_format(error, false, "ftrace and tracepoints are " FORBIDDEN_BY_LOCKDOWN);
	else if (errno == ENODEV)
		error_format(error, false,
			     "this kernel has no ftrace; it needs CONFIG_FUNCTION_GRAPH_TRACER");
	else if (errno == EMFILE || errno == ENFILE || errno == ENOMEM)
		error_format(error, false, "cannot open tracefs: %s", descriptors_strerror(errno));
	else if (errno != EACCES && errno != EPERM)
		error_format(error, false,
			     "cannot open tracefs: %s; try: mount -t tracefs tracefs "
			     "/sys/kernel/tracing",
			     strerror(errno));
	else if (geteuid())
		error_format(error, false, "ftrace needs root; run functop with sudo");
	else
		error_format(error, false,
			     "even root may not use tracefs here; a container needs CAP_SYS_ADMIN");
	file_close(&root);
	return -1;
}

char *tracefs_read(int root, struct error *error, const char *format, ...)
{
	char *path = FORMATTED(format), *text = file_read(root, "%s", path);

	if (!text && error)
		error_format(error, false, "cannot read tracefs's %s: %s", path, strerror(errno));
	if (text && text_ends_with(text, "\n"))
		text[strlen(text) - 1] = '\0';
	free(path);
	return text;
}

/* Frees the path. */
static bool write_control(int root, char *path, const char *value, int flags, struct error *error)
{
	/* Without the newline a bad name is only noticed on close, which reports nothing. */
	char *line = xasprintf("%s\n", value);
	int fd = descriptor_noted(openat(root, path, O_WRONLY | O_CLOEXEC | flags));
	bool written = fd >= 0 && (!*value || file_write_all(fd, line, strlen(line)));
	int cause = errno;

	file_close(&fd);
	free(line);
	if (!written && error)
		error_format(error, false, "cannot write '%.*s' to tracefs's %s: %s",
			     (int)MIN(strcspn(value, "\n"), 60), value, path, strerror(cause));
	free(path);
	errno = cause;
	return written;
}

bool tracefs_write(int root, struct error *error, const char *value, const char *format, ...)
{
	return write_control(root, FORMATTED(format), value, O_TRUNC, error);
}

bool tracefs_append(int root, struct error *error, const char *value, const char *format, ...)
{
	return write_control(root, FORMATTED(format), value, O_APPEND, error);
}

bool tracefs_equals(int root, const char *expected, const char *format, ...)
{
	char *path = FORMATTED(format), *text = tracefs_read(root, NULL, "%s", path);
	bool equal = text && !strcmp(text, expected);

	free(text);
	free(path);
	return equal;
}

/* Many controls do not accept what they print. */
static char *writable_form(const char *path, const char *printed)
{
	const char *chosen = strchr(printed, '['), *expanded = strstr(printed, "(expanded: ");

	if (text_ends_with(path, "trace_clock") && chosen)
		return xstrndup(chosen + 1, strcspn(chosen + 1, "]"));
	if (expanded)
		return xasprintf("%lu", strtoul(expanded + strlen("(expanded: "), NULL, 10));

	char *copy = xstrdup(printed), *rest = copy;
	text_buffer value = { 0 };
	for (char *line; (line = text_next_line(&rest));) {
		const char *module = strstr(line, " [");

		if (line[0] == '#' || !strcmp(line, "no pid") ||
		    text_starts_with(line, "__ftrace_invalid_address__"))
			continue;
		text_append(&value, "%s%.*s", value.count ? "\n" : "", (int)strcspn(line, " "),
			    line);
		if (module && text_starts_with(text_basename(path), "set_ftrace_"))
			text_append(&value, ":mod:%.*s", (int)strcspn(module + 2, "]"), module + 2);
	}
	free(copy);
	return text_finish(&value);
}

bool tracefs_restore(int root, const char *path, const char *printed, struct error *error)
{
	if (tracefs_equals(root, printed, "%s", path))
		return true;

	char *value = writable_form(path, printed);
	bool restored = tracefs_write(root, error, value, "%s", path);
	free(value);
	return restored;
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
	struct dirent **entries = NULL;
	int count = scandirat(root, "instances", &entries, NULL, NULL);
	text_list prefixes = { 0 };

	text_list_add(&prefixes, "");
	for (int i = 0; i < count; i++) {
		if (strcmp(entries[i]->d_name, ".") != 0 && strcmp(entries[i]->d_name, "..") != 0)
			vec_push(&prefixes, xasprintf("instances/%s/", entries[i]->d_name));
		free(entries[i]);
	}
	free(entries);
	return prefixes;
}
