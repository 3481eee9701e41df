/* The subcommands, each of which returns an exit status, and what they share. */
#pragma once

#include "cli/options.h"

int top_main(struct options *options);
int record_main(struct options *options);
int open_main(struct options *options);
int report_main(struct options *options);
int diff_main(struct options *options);
int doctor_main(struct options *options);

/* Writes the report that the options ask for, and says the notes. */
int report_print(struct options *options, const struct profile *profile, const text_list *notes);
/* Fails if --image names none that the profile has. */
bool report_check_image(const struct options *options, const struct profile *profile,
			struct error *error);

/* One sanitised line on standard error. */
PRINTF_LIKE(1, 2) void cli_say(const char *format, ...);
/* A line on standard error that the next one replaces, if that is a terminal. */
PRINTF_LIKE(1, 2) void cli_progress(const char *format, ...);
void cli_end_progress(void);
/* Says it, and returns STATUS_FAILURE. */
int cli_fail(const struct error *error);
/* Whether standard input and output are a terminal that can be drawn on. */
bool cli_has_terminal(void);
/* Flushes standard output. Returns `status`, or STATUS_FAILURE if not all of it could be written.
 */
int cli_finish_output(int status);
