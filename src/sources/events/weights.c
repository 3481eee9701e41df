#include "sources/events/weights.h"

void weights_add(struct weights *weights, uint32_t task, uint32_t stack, uint64_t weight,
		 uint64_t calls)
{
	if (!weight && !calls)
		return;
	if (!task)
		task = emit_task(&weights->core->emitter,
				 (struct task){ .flags = TASK_UNKNOWN,
						.comm = "[not stored]",
						.process_comm = "[not stored]" });

	struct map_entry *entry = map_insert(&weights->unreported, pair_key(task, stack));
	if (!entry->pointer)
		entry->pointer = xmemdup(&(struct sample){ .task = task, .stack = stack },
					 sizeof(struct sample));

	struct sample *sample = entry->pointer;
	sample->weight += weight;
	sample->calls += calls;
}

static uint64_t scale(uint64_t count, double factor)
{
	return factor > 1 ? (uint64_t)((double)count * factor + 0.5) : count;
}

void weights_flush(struct weights *weights, uint64_t time, double factor)
{
	map_foreach(entry, &weights->unreported) {
		struct sample sample = *(struct sample *)entry->pointer;

		sample.weight = scale(sample.weight, factor);
		sample.calls = scale(sample.calls, factor);
		emit(&weights->core->emitter,
		     (struct event){ EVENT_SAMPLE, time, .sample = sample });
	}
	weights_forget(weights);
}

void weights_renumber(struct weights *weights, struct renumbering *renumbering)
{
	struct map old = weights->unreported;

	weights->unreported = (struct map){ 0 };
	map_foreach(entry, &old) {
		const struct sample *sample = entry->pointer;

		weights_add(weights, renumber_task(renumbering, sample->task),
			    renumber_stack(renumbering, sample->stack), sample->weight,
			    sample->calls);
	}
	map_free_pointers(&old);
}

void weights_forget(struct weights *weights)
{
	map_free_pointers(&weights->unreported);
}
