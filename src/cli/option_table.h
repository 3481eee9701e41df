/* The one table of options. It feeds the parser, --help, the manual page and completions. */
#pragma once

#include "model/setting.h"

enum subcommand {
	SUBCOMMAND_TOP,
	SUBCOMMAND_RECORD,
	SUBCOMMAND_OPEN,
	SUBCOMMAND_REPORT,
	SUBCOMMAND_ANNOTATE,
	SUBCOMMAND_DIFF,
	SUBCOMMAND_DOCTOR
};

enum option_id {
	OPTION_PID = 'p',
	OPTION_CPUS = 'C',
	OPTION_RATE = 'F',
	OPTION_EVENT = 'e',
	OPTION_BATCH = 'b',
	OPTION_DELAY = 'd',
	OPTION_COUNT = 'n',
	OPTION_OUTPUT = 'o',
	OPTION_HELP = 'h',
	OPTION_VERSION = 'V',
	OPTION_LONG_ONLY = 256,
	OPTION_COMM,
	OPTION_CHILDREN,
	OPTION_CGROUP,
	OPTION_DURATION,
	OPTION_PERIOD,
	OPTION_OFF_CPU,
	OPTION_WALL,
	OPTION_ALLOC,
	OPTION_LEAKS,
	OPTION_VMLINUX,
	OPTION_MAP,
	OPTION_SYMFS,
	OPTION_NO_RUNTIMES,
	OPTION_CUMULATIVE,
	OPTION_IMAGE,
	OPTION_HIDE_KERNEL,
	OPTION_HIDE_USER,
	OPTION_HIDE_NATIVE,
	OPTION_HIDE_IDLE,
	OPTION_SORT,
	OPTION_VIEW,
	OPTION_FORMAT,
	OPTION_SYMBOL,
	OPTION_FORCE,
	OPTION_KEEP,
	OPTION_WHEN,
	OPTION_AFTER,
	OPTION_MAX_FILES,
	OPTION_FROM,
	OPTION_TO,
	OPTION_RESET,
	OPTION_SOURCE,
	OPTION_ASSEMBLY,
	OPTION_SOURCE_DIR,
	OPTION_ASCII,
	OPTION_NO_COLOR,
	OPTION_SETS, /* plus an enum setting: hands its argument to the source that takes that */
};

struct option_entry {
	enum option_id id;    /* 0 in a heading, which has only `help` */
	unsigned subcommands; /* a bit for each that takes it */
	const char *name, *argument, *help;
};

extern const struct option_entry option_entries[];
extern const size_t option_entry_count;

void options_print_help(FILE *out);
