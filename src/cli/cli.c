#include "cli/cli.h"

#include "base/file.h"

#include <errno.h>
#include <unistd.h>

void cli_say(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	char *text = xvasprintf(format, arguments);
	va_end(arguments);

	char *clean = text_sanitize(text);
	fprintf(stderr, "functop: %s\n", clean);
	free(clean);
	free(text);
}

int cli_fail(const struct error *error)
{
	cli_say("%s", error->message);
	return STATUS_FAILURE;
}

bool cli_has_terminal(void)
{
	const char *type = getenv("TERM");

	return isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) && !(type && !strcmp(type, "dumb"));
}

int cli_finish_output(int status)
{
	/* A reader that has seen enough, such as head, is no failure. */
	if ((!fflush(stdout) && !ferror(stdout)) || errno == EPIPE)
		return status;
	cli_say("cannot write the output: %s", strerror(errno));
	return STATUS_FAILURE;
}

struct profile *cli_load_recording(const char *path, struct error *error)
{
	bool is_input = !strcmp(path, "-");
	int fd = is_input ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);

	*error = (struct error){ 0 };
	if (fd < 0) {
		error_format(error, false, "cannot open %s: %s", path, strerror(errno));
		return NULL;
	}

	struct profile *profile = profile_create();
	if (recording_replay(fd, is_input ? "standard input" : path, profile_apply, profile,
			     error) == REPLAY_FAILED) {
		profile_destroy(profile);
		profile = NULL;
	}
	file_close(&fd);
	return profile;
}
