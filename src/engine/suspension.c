#include "engine/suspension.h"

#include "base/file.h"

#include <poll.h>

/* The model thread may be stuck on a full pipe. Then the guardian unhooks for us. */
enum {
	PATIENCE_MS = 20000
};

struct change {
	struct job job;
	struct live *live;
	bool is_suspended;
};

static void apply(struct job *job)
{
	struct change *change = (struct change *)job;

	change->live->session->is_suspended = change->is_suspended;
	/* At once, so that no source misses a suspension that is over already. */
	live_update(change->live);
	free(change);
}

static void post(struct live *live, bool is_suspended)
{
	struct change change = { { .done = apply }, live, is_suspended };

	mailbox_post(&live->session->jobs.mailbox, xmemdup(&change, sizeof(change)));
}

void suspension_begin(struct live *live)
{
	file_clear_signal(live->let_go_signal);
	post(live, true);
	poll(&(struct pollfd){ live->let_go_signal, POLLIN, 0 }, 1, PATIENCE_MS);
}

void suspension_end(struct live *live)
{
	post(live, false);
}
