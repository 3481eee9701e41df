#include "model/probe_counts.h"

void probe_counts_add_hits(struct probe_counts *counts, const struct probe_hits *hits)
{
	struct map_entry *entry = map_insert(&counts->totals, pair_key(hits->probe, hits->stack));

	if (!entry->pointer)
		entry->pointer = NEW(struct probe_totals);
	probe_totals_add(entry->pointer, hits);
}

/* A call comes again when it has finished. */
void probe_counts_add_call(struct probe_counts *counts, uint64_t time,
			   const struct probed_call *call)
{
	struct latest_call *oldest = NULL;
	size_t rivals = 0;

	vec_foreach(known, &counts->latest) {
		if (known->call.probe != call->probe)
			continue;
		if (known->call.serial == call->serial) {
			probed_call_free(&known->call);
			known->call = probed_call_copy(call);
			return;
		}
		oldest = oldest ?: known;
		rivals++;
	}
	if (oldest && rivals >= LATEST_CALLS_PER_PROBE) {
		probed_call_free(&oldest->call);
		vec_erase(&counts->latest, (size_t)(oldest - counts->latest.items), 1);
	}
	vec_push(&counts->latest, { time, probed_call_copy(call) });
}

void probe_counts_replay(const struct probe_counts *counts, uint64_t time, event_handler *handle,
			 void *context)
{
	map_foreach(entry, &counts->totals)
		handle(context, &(struct event){ EVENT_PROBE_HITS, time,
						 .probe_hits = probe_totals_as_event(
							 entry->pointer, pair_high(entry->key),
							 pair_low(entry->key)) });
	vec_foreach(latest, &counts->latest)
		handle(context, &(struct event){ EVENT_PROBED_CALL, latest->time,
						 .probed_call = latest->call });
}

static bool add_event(void *counts, const struct event *event)
{
	if (event->kind == EVENT_PROBE_HITS)
		probe_counts_add_hits(counts, &event->probe_hits);
	else
		probe_counts_add_call(counts, event->time, &event->probed_call);
	return true;
}

struct probe_counts probe_counts_copy(const struct probe_counts *counts)
{
	struct probe_counts copy = { 0 };

	probe_counts_replay(counts, 0, add_event, &copy);
	return copy;
}

void probe_counts_free(struct probe_counts *counts)
{
	map_foreach(entry, &counts->totals)
		probe_totals_free(entry->pointer);
	map_free_pointers(&counts->totals);
	vec_foreach(latest, &counts->latest)
		probed_call_free(&latest->call);
	vec_free(&counts->latest);
}
