#include "base/foreign_file.h"
#include "base/jobs.h"
#include "cli/cli.h"
#include "sources/ftrace/ftrace_guardian.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/* Else a file that we open could become a standard stream, and get our messages. */
static void fill_standard_streams(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && errno == EBADF)
			open("/dev/null", O_RDWR);
}

int main(int count, char **arguments)
{
	static int (*const subcommands[])(struct options *) = { top_main,    record_main, open_main,
								report_main, report_main, diff_main,
								doctor_main };
	struct options options;
	struct error error;
	int status = STATUS_USAGE;

	if (count == 1 && !strcmp(arguments[0], GUARDIAN_NAME))
		return guardian_main();
	fill_standard_streams();
	if (!options_parse(&options, count, arguments, &error)) {
		cli_say("%s", error.message);
	} else if (options.wants_help) {
		options_print_help(stdout);
		status = cli_finish_output(0);
	} else if (options.wants_version) {
		puts("functop " PACKAGE_VERSION);
		status = cli_finish_output(0);
	} else {
		status = subcommands[options.subcommand](&options);
	}
	if (jobs_have_stayed()) {
		cli_say("all is done, but a file system does not answer. If it is FUSE, the kernel "
			"may hold this process until it does, or is unmounted with `umount -f`");
		fflush(NULL);
		foreign_exit(status);
	}
	options_free(&options);
	return status;
}
