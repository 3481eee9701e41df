/* The command line. It is a promise to scripts: add to it, never change it. */
#pragma once

#include "cli/option_table.h"
#include "engine/setup.h"

enum {
	STATUS_FAILURE = 1,
	STATUS_USAGE = 2
};

struct options {
	enum subcommand subcommand;
	bool wants_help, wants_version;
	char *const *command; /* NULL if there is none */
	const char *file;     /* to read */
	const char *new_file; /* of a diff */
	const char *output;   /* NULL unless it was given */
	const char *event;    /* of the file to show; NULL for its usual one */
	uint64_t from, to;    /* the part of a file to read; 0 is no limit */

	text_buffer pids;
	const char *comm, *cgroup;
	struct engine_config engine;	  /* all but its scope */
	text_list owned;		  /* strings that `engine` points to */
	uint64_t duration, refresh_limit; /* 0 is none */

	bool batch, force, resets, ascii, no_colour;
	const char *view, *symbol;
	const struct exporter *format; /* NULL unless it was given */
};

/* A failure is a usage error. */
bool options_parse(struct options *options, int count, char **arguments, struct error *error);
/* Whether any of these settings, each as its SETTING_BIT(), was given. */
bool options_ask_for(const struct options *options, uint64_t settings);
void options_free(struct options *options);
