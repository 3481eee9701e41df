/* Starting and stopping the engine, which is the command line's business. */
#pragma once

#include "engine/config.h"
#include "engine/engine.h"

struct history;
struct import;

/*
 * Returns once every source is armed or has said why it cannot be. Fails if a request is bad, if
 * one is refused and all are needed, or if there is no screen and no source works.
 */
struct engine *engine_start(const struct engine_config *config, struct error *error);
/* Serves views of a finished profile. It takes over that and its history, which may be NULL. */
NEVER_NULL struct engine *engine_open(const struct engine_config *config, struct profile *profile,
				      struct history *history);
/* Serves views of a pipe as it is written. The import must outlive the engine. */
NEVER_NULL struct engine *engine_follow(const struct engine_config *config, struct import *import);
/* Serves views of one source that needs no scope and moves the clock itself. */
struct engine *engine_watch_alone(const struct engine_config *config, const struct source_ops *ops,
				  struct error *error);
/*
 * Switches everything off and puts the kernel back. With `wait_for_names` it finishes loading
 * symbols first, unless `interrupt` (a descriptor, or -1) becomes readable. A last view follows.
 */
void engine_stop(struct engine *engine, bool wait_for_names, int interrupt);
/* What could not be put back, after engine_stop(); or NULL. */
const char *engine_leftovers(const struct engine *engine);
void engine_destroy(struct engine *engine);
