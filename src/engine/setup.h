/* Starting and stopping the engine, which is the command line's business. */
#pragma once

#include "engine/engine.h"
#include "format/recording/recording.h"
#include "model/profile.h"
#include "session/scope.h"
#include "symbols/symbol_paths.h"

#define DEFAULT_RATE UINT32_MAX

struct history;
struct import;

struct setting_request {
	enum setting setting;
	const char *text;
};

/* Must outlive the engine. */
struct engine_config {
	struct scope scope;
	bool scope_is_default; /* so it may shrink to our own processes */
	u32_vec cpus;	       /* empty: all */
	uint32_t rate;	       /* Hz, 0 or DEFAULT_RATE */
	const char *event;     /* as SETTING_EVENT takes it; NULL for CPU time */
	VEC(struct setting_request) requests;
	struct symbol_paths paths;

	uint64_t refresh_interval;
	struct query query; /* the first one */
	bool has_screen;
	struct recording_writer *recording; /* may be NULL */
	int command_output;		    /* a descriptor whose lines go to the log, or -1 */
	/* Hears of each message, on any thread. May be NULL. */
	void (*tell)(enum message_level level, const char *text);
};

/*
 * Returns once every source is armed or has said why it cannot be. Fails if a request is bad, or
 * if there is no screen and no source works.
 */
struct engine *engine_start(const struct engine_config *config, struct error *error);
/* Serves views of a finished profile. It takes over that and its history, which may be NULL. */
NEVER_NULL struct engine *engine_open(const struct engine_config *config, struct profile *profile,
				      struct history *history);
/* Serves views of a pipe as it is written. The import must outlive the engine. */
NEVER_NULL struct engine *engine_follow(const struct engine_config *config, struct import *import);
/* Serves views of the running kernel's /proc/profile. */
struct engine *engine_watch_ticks(const struct engine_config *config, struct error *error);
/*
 * Switches everything off and puts the kernel back. With `wait_for_names` it finishes loading
 * symbols first, unless `interrupt` (a descriptor, or -1) becomes readable. A last view follows.
 */
void engine_stop(struct engine *engine, bool wait_for_names, int interrupt);
/* What could not be put back, after engine_stop(); or NULL. */
const char *engine_leftovers(const struct engine *engine);
void engine_destroy(struct engine *engine);
