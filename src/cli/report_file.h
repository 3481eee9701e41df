/* Where a report goes: to standard output, or to the file of -o, which is whole or as it was. */
#pragma once

#include "cli/options.h"

struct report_file {
	FILE *out;
	const char *name; /* NULL for standard output */
	char *path;	  /* of a regular file, past any links; else NULL */
	char *draft;	  /* which takes its place at the end */
};

/* So that a long read is not in vain. It makes no file. */
bool report_file_check(const struct options *options, struct error *error);
bool report_file_open(struct report_file *file, const struct options *options, struct error *error);
/* Keeps the file only if `status` is 0. Returns that, or STATUS_FAILURE if it cannot be written. */
int report_file_close(struct report_file *file, int status);
