#include "sources/ftrace/trace_suspension.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/units.h"
#include "sources/ftrace/trace_status.h"

#include <poll.h>

/* The model thread may be stuck on a full pipe. Then the guardian unhooks for us. */
enum {
	PATIENCE_MS = 20000
};

struct request {
	struct job job;
	struct tracing *tracing;
};

static void suspend(struct job *job)
{
	struct tracing *tracing = ((struct request *)job)->tracing;

	tracing->was_interrupted |= tracing_should_run(tracing) && tracing->has_started;
	tracing->suspended_since = clock_now();
	free(job);
}

static void resume(struct job *job)
{
	struct tracing *tracing = ((struct request *)job)->tracing;
	uint64_t gap = clock_now() - tracing->suspended_since;

	tracing->suspended_since = 0;
	if (tracing_should_run(tracing))
		core_say(tracing->core, MESSAGE_PROBLEM,
			 "tracing was off for %s, while functop was suspended",
			 units_duration(gap).text);
	free(job);
}

static void post(struct tracing *tracing, void (*done)(struct job *job))
{
	struct request request = { { .done = done }, tracing };

	mailbox_post(&tracing->core->jobs.mailbox, xmemdup(&request, sizeof(request)));
}

void tracing_suspend(struct tracing *tracing)
{
	file_clear_signal(tracing->let_go_signal);
	post(tracing, suspend);
	poll(&(struct pollfd){ tracing->let_go_signal, POLLIN, 0 }, 1, PATIENCE_MS);
}

void tracing_resume(struct tracing *tracing)
{
	post(tracing, resume);
}
