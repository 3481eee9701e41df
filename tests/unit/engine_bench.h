/* An engine's core without an engine, whose events go into a profile. */
#pragma once

#include "model/profile.h"
#include "session/core.h"
#include "unit.h"

#include <poll.h>

struct engine_bench {
	struct engine_config config;
	struct core core;
	struct profile *profile;
};

static inline bool engine_bench_apply(void *profile, const struct event *event)
{
	assert_true(profile_apply(profile, event));
	return true;
}

static inline void engine_bench_start(struct engine_bench *bench)
{
	*bench = (struct engine_bench){ .profile = profile_create() };
	core_init(&bench->core, &bench->config, engine_bench_apply, bench->profile);
}

static inline void engine_bench_settle(struct engine_bench *bench)
{
	for (struct core *core = &bench->core; core_has_jobs(core); mailbox_deliver(&core->mailbox))
		poll(&(struct pollfd){ core->mailbox.fd, POLLIN, 0 }, 1,
		     clock_poll_timeout(core_watch_jobs(core)));
}

static inline void engine_bench_finish(struct engine_bench *bench)
{
	core_free(&bench->core);
	profile_destroy(bench->profile);
}
