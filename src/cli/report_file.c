#include "cli/report_file.h"

#include "base/file.h"
#include "cli/cli.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

static bool goes_to_file(const struct options *options)
{
	return options->output && strcmp(options->output, "-") != 0;
}

static bool is_same_file(const char *path, const struct stat *other)
{
	struct stat status;

	return path && !stat(path, &status) && file_inode_key(&status) == file_inode_key(other);
}

bool report_file_check(const struct options *options, struct error *error)
{
	struct stat status;

	if (!goes_to_file(options) || stat(options->output, &status) || !S_ISREG(status.st_mode))
		return true;
	if (is_same_file(options->file, &status) || is_same_file(options->new_file, &status))
		return error_set(error, "%s is the profile itself; give -o another name",
				 options->output);
	return options->force || !status.st_size ||
	       error_set(error,
			 "%s exists already; choose another name, or overwrite it with --force",
			 options->output);
}

static const char *volatile present_draft;

static void remove_draft_and_end(int number)
{
	if (present_draft)
		unlink(present_draft);
	signal(number, SIG_DFL);
	raise(number);
}

/* So that no signal leaves it behind. */
static void guard_draft(const char *draft)
{
	static const int endings[] = { SIGINT, SIGTERM, SIGHUP };

	present_draft = draft;
	for (size_t i = 0; i < ARRAY_SIZE(endings); i++)
		if (signal(endings[i], remove_draft_and_end) == SIG_IGN)
			signal(endings[i], SIG_IGN);
	/* The write that would raise it reports the failure instead. */
	signal(SIGXFSZ, SIG_IGN);
}

bool report_file_open(struct report_file *file, const struct options *options, struct error *error)
{
	const char *name = options->output;
	struct stat status;

	*file = (struct report_file){ .out = stdout };
	if (!goes_to_file(options))
		return true;
	if (!report_file_check(options, error))
		return false;
	file->name = name;

	bool exists = !stat(name, &status);
	if (exists && !S_ISREG(status.st_mode)) {
		file->out = fopen(name, "we");
	} else {
		mode_t mask = umask(0);

		umask(mask);
		file->path = realpath(name, NULL) ?: xstrdup(name);
		file->draft = xasprintf("%s.XXXXXX", file->path);

		int fd = mkostemp(file->draft, O_CLOEXEC);
		file->out = fd < 0 ? NULL : fdopen(fd, "w");
		if (file->out) {
			guard_draft(file->draft);
			fchmod(fd, exists ? status.st_mode & ACCESSPERMS : DEFFILEMODE & ~mask);
		}
	}
	if (file->out)
		return true;
	error_format(error, false, "cannot write %s: %s", name, strerror(errno));
	free(file->path);
	free(file->draft);
	return false;
}

int report_file_close(struct report_file *file, int status)
{
	if (!file->name)
		return cli_finish_output(status);

	bool is_written = !fflush(file->out) && !ferror(file->out);
	is_written = !fclose(file->out) && is_written;
	if (!status && (!is_written || (file->draft && rename(file->draft, file->path)))) {
		cli_say("cannot write %s: %s", file->name, strerror(errno));
		status = STATUS_FAILURE;
	}
	if (status && file->draft)
		unlink(file->draft);
	present_draft = NULL;
	free(file->path);
	free(file->draft);
	return status;
}
