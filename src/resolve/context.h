/* What the parts of the resolver are given by whoever runs it. */
#pragma once

#include "base/error.h"
#include "base/jobs.h"
#include "model/emitter.h"
#include "symbols/symbol_paths.h"

struct resolve_context {
	struct jobs *jobs;
	struct emitter *emitter;
	const struct symbol_paths *paths; /* any thread may read it */
	/* One of those paths is of no use. */
	void (*refuse)(void *owner, const struct error *error);
	void *owner;
};

#define READING_SYMBOLS "reading symbols"
