#include "cli/cli.h"

#include "base/clock.h"
#include "base/descriptors.h"

#include <errno.h>
#include <stdatomic.h>
#include <unistd.h>

#define PROGRESS_INTERVAL (100 * MILLISECOND)
enum {
	PROGRESS_WIDTH = 70
};

/* When the line of progress was drawn, or 0. Any thread may say something over it. */
static _Atomic uint64_t progress_time;

void cli_progress(const char *format, ...)
{
	/* In the background, the line is not ours. */
	if (clock_now() - progress_time < PROGRESS_INTERVAL ||
	    tcgetpgrp(STDERR_FILENO) != getpgrp())
		return;
	char *text = FORMATTED(format), *clean = text_sanitize(text);

	progress_time = clock_now();
	fprintf(stderr, "\rfunctop: %-*.*s\r", PROGRESS_WIDTH, PROGRESS_WIDTH, clean);
	free(clean);
	free(text);
}

void cli_end_progress(void)
{
	if (atomic_exchange(&progress_time, 0))
		fprintf(stderr, "\r%*s\r", PROGRESS_WIDTH + (int)strlen("functop: "), "");
}

void cli_say(const char *format, ...)
{
	char *text = FORMATTED(format), *clean = text_sanitize(text);

	cli_end_progress();
	fprintf(stderr, "functop: %s\n", clean);
	free(clean);
	free(text);
}

int cli_fail(const struct error *error)
{
	struct error cause = *error;

	descriptors_take_blame(&cause);
	cli_say("%s", cause.message);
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
