#include "sources/cpu/sampling_cost.h"

#include "base/file.h"

#include <sys/mman.h>
#include <unistd.h>

#define CALIBRATION_PERIOD (400 * MICROSECOND)
#define TYPICAL_SAMPLE_COST (5 * MICROSECOND)
#define CALIBRATION_PATIENCE (200 * MILLISECOND)
enum {
	CALIBRATION_SAMPLES = 8,
	CALIBRATION_RING_SIZE = 128 * 1024,
	CALIBRATION_STACK_SIZE = 16 * 1024,
	/* In nanoseconds: what events by task add to a switch, even if their timers run on. */
	SWITCH_COST = 400,
	LINK_COST = 70, /* what the kernel takes to follow one frame pointer */
	/* Of the time that it takes to stop a timer and start it again, its count has about a
	 * third. */
	COST_PER_TIMER_EXCESS = 3,
};

struct calibration {
	struct perf_event_attr attr;
	uint64_t per_sample;
};

static int shortest_first(const void *left, const void *right)
{
	return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

/*
 * A thread that only reads the clock sees each of its samples as a gap. Whatever else holds it up
 * can only lengthen one, so a short one is believed. Returns 0 if there were too few.
 */
static uint64_t time_samples(const volatile struct perf_event_mmap_page *ring)
{
	uint64_t gaps[CALIBRATION_SAMPLES], head = ring->data_head;
	uint64_t earlier = clock_now(), before = earlier, end = before + CALIBRATION_PATIENCE;
	size_t count = 0;

	while (count < ARRAY_SIZE(gaps) && before < end) {
		uint64_t new_head = ring->data_head, now = clock_now();

		if (new_head != head)
			gaps[count++] = now - earlier;
		head = new_head;
		earlier = before;
		before = now;
	}
	qsort(gaps, count, sizeof(*gaps), shortest_first);
	return count == ARRAY_SIZE(gaps) ? gaps[count / 4] : 0;
}

static void calibrate(void *data)
{
	struct calibration *calibration = data;
	size_t size = (size_t)getpagesize() + CALIBRATION_RING_SIZE;
	int fd = perf_open(calibration->attr, 0, UINT32_MAX, 0);
	void *ring = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);

	if (ring != MAP_FAILED) {
		calibration->per_sample = time_samples(ring);
		munmap(ring, size);
	}
	file_close(&fd);
}

static void finish_calibrating(void *owner, void *data)
{
	struct sampling_cost *cost = owner;

	cost->per_sample = ((const struct calibration *)data)->per_sample;
}

void sampling_cost_follow(struct sampling_cost *cost, const struct perf_set *sampler)
{
	struct session *session = cost->session;
	const struct event_spec timer = { .family = FAMILY_TIMER,
					  .type = PERF_TYPE_SOFTWARE,
					  .config = PERF_COUNT_SW_CPU_CLOCK,
					  .period = CALIBRATION_PERIOD };

	session->usage->switch_cost = sampler && sampler->is_by_task ? SWITCH_COST : 0;
	if (!sampler || !sampler->attr.sample_stack_user || cost->is_calibrating)
		return;

	struct calibration calibration = { .attr = perf_sampler_attr(&session->watch->support,
								     &timer, 0,
								     CALIBRATION_STACK_SIZE) };
	cost->is_calibrating = true;
	jobs_submit(&session->jobs, &measuring_queue,
		    (struct job_plan){ xmemdup(&calibration, sizeof(calibration)), calibrate, cost,
				       .finish = finish_calibrating });
}

void sampling_cost_read_timers(struct sampling_cost *cost, const struct perf_set *sampler,
			       bool can_wait)
{
	uint64_t began = clock_read(CLOCK_THREAD_CPUTIME_ID);

	if (!sampler || !sampler->is_by_task || cost->session->watch->is_busy ||
	    (can_wait && clock_now() < cost->next_reading))
		return;

	uint64_t excess = perf_set_timer_excess(sampler);
	uint64_t before = sampler->serial == cost->set_serial ? MIN(cost->timer_excess, excess) : 0;
	cost->session->budget.unreported_target_cost += COST_PER_TIMER_EXCESS * (excess - before);
	cost->set_serial = sampler->serial;
	cost->timer_excess = excess;
	cost->next_reading = measurement_due(began, 0);
}

uint64_t sampling_cost_of_one(const struct sampling_cost *cost)
{
	return cost->per_sample ?: TYPICAL_SAMPLE_COST;
}

void sampling_cost_report(struct sampling_cost *cost, const struct perf_set *sampler,
			  uint64_t period)
{
	struct session *session = cost->session;
	uint64_t samples = session->watch->samples - cost->samples;

	cost->samples += samples;
	session->usage->sampled_time += samples * period;
	session->usage->are_all_sampled = period && sampler && !sampler->is_by_task;
	session->budget.unreported_target_cost += samples * sampling_cost_of_one(cost) +
						  (session->watch->links - cost->links) * LINK_COST;
	session->budget.unreported_target_cost += session->watch->reading_time - cost->reading_time;
	cost->links = session->watch->links;
	cost->reading_time = session->watch->reading_time;
}
