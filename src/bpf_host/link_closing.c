#include "bpf_host/link_closing.h"

#include "base/clock.h"
#include "base/worker.h"

#include <stdatomic.h>

/* They only sleep, and all who wait at one time share a grace period. */
enum {
	MOST_HELPERS = 255
};

struct closing {
	const probe_link_vec *links;
	atomic_size_t taken;
	_Atomic uint64_t helpers_time;
};

static void close_some(struct closing *closing)
{
	for (size_t next; (next = closing->taken++) < closing->links->count;)
		probe_link_detach(&closing->links->items[next]);
}

static void *help(void *argument)
{
	struct closing *closing = argument;

	close_some(closing);
	closing->helpers_time += clock_read(CLOCK_THREAD_CPUTIME_ID);
	return NULL;
}

uint64_t probe_links_detach(probe_link_vec *links)
{
	struct closing closing = { .links = links };
	pthread_t helpers[MOST_HELPERS];
	size_t count = 0;

	while (count < MOST_HELPERS && count + 1 < links->count &&
	       !thread_try(&helpers[count], "unhooking", help, &closing))
		count++;
	close_some(&closing);
	while (count)
		pthread_join(helpers[--count], NULL);
	vec_free(links);
	return closing.helpers_time;
}
