/* What a resolver needs, without an engine, whose events go into a profile. */
#pragma once

#include "model/profile.h"
#include "resolve/context.h"
#include "unit.h"

struct engine_bench {
	struct symbol_paths paths;
	struct jobs jobs;
	struct emitter emitter;
	struct resolve_context context;
	struct profile *profile;
};

static inline bool engine_bench_apply(void *profile, const struct event *event)
{
	assert_true(profile_apply(profile, event));
	return true;
}

static inline void engine_bench_complain(void *emitter, const char *text)
{
	emit_message(emitter, MESSAGE_PROBLEM, "%s", text);
}

static inline void engine_bench_start(struct engine_bench *bench)
{
	*bench = (struct engine_bench){ .profile = profile_create() };
	bench->emitter =
		(struct emitter){ .handle = engine_bench_apply, .context = bench->profile };
	bench->context =
		(struct resolve_context){ &bench->jobs, &bench->emitter, .paths = &bench->paths };
	jobs_init(&bench->jobs, engine_bench_complain, &bench->emitter);
}

static inline void engine_bench_settle(struct engine_bench *bench)
{
	while (jobs_are_pending(&bench->jobs, NULL))
		jobs_serve(&bench->jobs, NEVER, -1);
}

static inline void engine_bench_finish(struct engine_bench *bench)
{
	jobs_free(&bench->jobs);
	emitter_free(&bench->emitter);
	profile_destroy(bench->profile);
}
