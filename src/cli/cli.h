/* The subcommands, each of which returns an exit status, and what they share. */
#pragma once

#include "cli/options.h"

int top_main(struct options *options);
int record_main(struct options *options);
int open_main(struct options *options);
int report_main(struct options *options);
int doctor_main(struct options *options);

/* One sanitised line on standard error. */
PRINTF_LIKE(1, 2) void cli_say(const char *format, ...);
/* Says it, and returns STATUS_FAILURE. */
int cli_fail(const struct error *error);
/* Whether standard input and output are a terminal that can be drawn on. */
bool cli_has_terminal(void);
/* Flushes standard output. Returns `status`, or STATUS_FAILURE if not all of it could be written.
 */
int cli_finish_output(int status);
/* NULL on failure. If only a part could be read, the error says so; else its message is empty. */
struct profile *cli_load_recording(const char *path, struct error *error);
