#include "bpf_host/trap_cost.h"

#include "base/clock.h"
#include "base/descriptors.h"
#include "base/file.h"
#include "linux/procfs.h"

#include <errno.h>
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
			vec_push(&places->list,
				 { .offset = address - mapping->start + mapping->offset });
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

static bool probe_samples(struct probe_link *link, const struct loaded_program *program,
			  uint32_t site, struct error *error)
{
	struct uprobe_places places = { .fd = descriptor_noted(
						open("/proc/self/exe", O_RDONLY | O_CLOEXEC)) };
	uint32_t reader;

	procfs_mappings((uint32_t)getpid(), find_samples, &places, &reader);
	vec_foreach(place, &places.list)
		place->site = site;

	bool works = uprobe_link_attach(link, program, &places, (uint32_t)getpid(), error) &&
		     places.list.count == FIT_NONE;
	uprobe_places_free(&places);
	return works;
}

void trap_cost_measure(const struct loaded_program *program, uint32_t site,
		       uint64_t costs[FIT_NONE])
{
	struct probe_link link = { 0 };
	struct error error;

	costs[FIT_EMULATED] = MICROSECOND;
	costs[FIT_STEPPED] = 3 * MICROSECOND;
	if (probe_samples(&link, program, site, &error))
		for (size_t fit = 0; fit < FIT_NONE; fit++)
			costs[fit] = time_calls(operation_samples[fit]);
	probe_link_detach(&link);
}

bool trap_check_privilege(const struct loaded_program *program, struct error *error)
{
	struct probe_link link = { 0 };
	bool works = probe_samples(&link, program, 0, error) || (errno != EACCES && errno != EPERM);

	probe_link_detach(&link);
	return works;
}
