#include "bpf_host/trap_cost.h"

#include "base/clock.h"
#include "base/file.h"
#include "linux/procfs.h"

#include <unistd.h>

enum {
	ROUNDS = 5,
	CALLS_A_ROUND = 20
};

static void find_samples(void *context, const struct code_mapping *mapping)
{
	struct uprobe_places *places = context;

	for (size_t fit = 0; fit < FIT_NONE; fit++) {
		uint64_t address = (uintptr_t)operation_samples[fit];

		if (address >= mapping->start && address < mapping->end)
			vec_push(&places->offsets, address - mapping->start + mapping->offset);
	}
}

/* The fastest round is the one that nothing disturbed. */
static uint64_t time_calls(void (*sample)(void))
{
	uint64_t best = NEVER;

	for (int round = 0; round < ROUNDS; round++) {
		uint64_t start = clock_now();

		for (int call = 0; call < CALLS_A_ROUND; call++)
			sample();

		uint64_t spent = clock_now() - start;
		best = MIN(best, spent);
	}
	return best / CALLS_A_ROUND;
}

void trap_cost_measure(const struct bpf_program *program, uint32_t site, uint64_t costs[FIT_NONE])
{
	struct uprobe_places places = { .fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC) };
	struct probe_link link = { 0 };
	struct error error;
	uint32_t reader;

	costs[FIT_EMULATED] = MICROSECOND;
	costs[FIT_STEPPED] = 3 * MICROSECOND;
	procfs_mappings((uint32_t)getpid(), find_samples, &places, &reader);
	while (places.sites.count < places.offsets.count)
		vec_push(&places.sites, site);
	if (places.offsets.count == FIT_NONE &&
	    uprobe_link_attach(&link, program, &places, (uint32_t)getpid(), &error))
		for (size_t fit = 0; fit < FIT_NONE; fit++)
			costs[fit] = time_calls(operation_samples[fit]);
	probe_link_detach(&link);
	uprobe_places_free(&places);
}
