#include "resolve/interruptions.h"

static const char network[] = "[network]";

/* By the start of a function's name. */
static const struct {
	const char *prefix, *name;
} sources[] = {
	{ "hrtimer_", "[timer]" },	{ "__hrtimer_run", "[timer]" },
	{ "call_timer_fn", "[timer]" }, { "process_timeout", "[timer]" },
	{ "__run_timer", "[timer]" },	{ "run_timer", "[timer]" },
	{ "bio_endio", "[disk]" },	{ "blk_", "[disk]" },
	{ "net_rx_action", network },
};

static const char *source_of(const char *function)
{
	for (size_t i = 0; i < ARRAY_SIZE(sources); i++)
		if (text_starts_with(function, sources[i].prefix))
			return sources[i].name;
	return NULL;
}

static bool is_softirq(const char *function)
{
	return text_starts_with(function, "__do_softirq") ||
	       text_starts_with(function, "handle_softirqs") ||
	       text_starts_with(function, "__softirqentry_text");
}

struct interruption interruption_in(struct kernel_names *names, struct numbers kernel_frames)
{
	const char *source = NULL, *module;
	size_t hard = 0, soft = 0;
	bool is_local = false, is_sending = false, has_names = false;

	for (size_t i = 0; i < kernel_frames.count; i++) {
		const char *function =
			kernel_names_lookup(names, kernel_frames.items[i] - (i > 0), &module) ?: "";

		/* An interrupt has several frames at its edge, and what follows them is the
		 * thread's. */
		if (kernel_is_interrupt_edge(function) && !is_softirq(function))
			hard = !hard || hard == i ? i + 1 : hard;
		else if (!hard && !soft && is_softirq(function))
			soft = i + 1;
		else if (!hard && !soft)
			source = source ?: source_of(function);
		has_names |= *function && !*module;
		is_local |= !soft && text_starts_with(function, "process_backlog");
		is_sending |= soft && (strstr(function, "dev_queue_xmit") ||
				       strstr(function, "_finish_output"));
	}
	if (!has_names)
		return (struct interruption){ "[not known]", kernel_frames.count };
	/* A thread that sends a packet within the machine delivers it too. */
	if (!hard && (!soft || (source == network && is_local && is_sending)))
		return (struct interruption){ 0 };
	return (struct interruption){ source ?: "[interrupt]", hard ?: soft };
}
