#include "sources/ftrace/ftrace_meter.h"

#include "base/clock.h"
#include "linux/perf_open.h"
#include "linux/perf_set.h"

#include <unistd.h>

/* In all; and at least, for each CPU. Neither divides the kernel's tick. */
enum {
	SAMPLES_A_SECOND = 194,
	SLOWEST_RATE = 23,
	RING_SIZE = 32 * 1024
};

struct ftrace_meter {
	struct perf_set *set;
	u64_vec clocks; /* of the set's events, when they were last looked at */
};

struct ftrace_meter *ftrace_meter_open(void)
{
	u32_vec cpus = procfs_online_cpus();
	uint64_t period = SECOND / MAX(SAMPLES_A_SECOND / MAX(cpus.count, 2), SLOWEST_RATE);
	struct error ignored;
	struct ftrace_meter meter = { .set = perf_set_create(perf_kernel_meter_attr(period), &cpus,
							     RING_SIZE, false, &ignored) };

	vec_free(&cpus);
	if (meter.set && perf_set_watch_cpus(meter.set, NULL, &ignored))
		return xmemdup(&meter, sizeof(meter));
	perf_set_destroy(meter.set);
	return NULL;
}

void ftrace_meter_close(struct ftrace_meter *meter)
{
	if (!meter)
		return;
	perf_set_destroy(meter->set);
	vec_free(&meter->clocks);
	free(meter);
}

bool ftrace_meter_misses_a_cpu(struct ftrace_meter *meter)
{
	u32_vec online = procfs_online_cpus();
	size_t ticking = 0;

	/* An event's clock stops for good when its CPU goes offline. */
	vec_extend(&meter->clocks, meter->set->events.count);
	for (size_t i = 0; i < meter->clocks.count; i++) {
		uint64_t values[2] = { 0 };

		if (read(meter->set->events.items[i], values, sizeof(values)) > 0)
			ticking += values[0] != meter->clocks.items[i];
		meter->clocks.items[i] = values[0];
	}

	bool misses = ticking < online.count;
	vec_free(&online);
	return misses;
}

static bool is_hook_code(const struct kernel_symbols *kernel, uint64_t address, bool is_leaf)
{
	static const char *const prefixes[] = {
		"ftrace_",
		"__ftrace_",
		"function_graph_enter",
		"prepare_ftrace_return",
		"function_trace_call",
		"trace_graph_",
		"__trace_graph_",
	};
	const struct symbol *symbol = symbol_table_find(&kernel->table, address);

	/* A trampoline is newer than our list of symbols. */
	if (!symbol)
		return is_leaf;

	const char *name = symbol_name(&kernel->table, symbol);
	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (text_starts_with(name, prefixes[i]))
			return true;
	/* Further up, it is only the return address of a traced function. */
	return is_leaf && !strcmp(name, "return_to_handler");
}

struct cost ftrace_meter_read(struct ftrace_meter *meter, const struct session *session)
{
	const struct kernel_symbols *kernel = &session->resolver.kernel.symbols;
	record_vec records = { 0 };
	uint32_t own_pid = (uint32_t)getpid();
	struct cost cost = { 0 };

	perf_set_drain(meter->set, &records);
	vec_foreach(record, &records) {
		const struct sample_record *sample = &(*record)->sample;
		/* Our own time is counted by our clocks. */
		bool counts = (*record)->kind == RECORD_SAMPLE && (*record)->pid != own_pid,
		     in_hook = false;

		for (size_t i = 0; counts && !in_hook && i < sample->kernel_frames.count; i++)
			in_hook = is_hook_code(kernel, sample->kernel_frames.items[i], !i);
		cost.hits += in_hook ? sample->period : 0;
		if (in_hook && scope_watch_covers(session->watch, (*record)->pid))
			cost.on_target += sample->period;
		free(*record);
	}
	vec_free(&records);
	return cost;
}
