#include "sources/cpu/cpu.h"

#include "base/clock.h"
#include "base/units.h"
#include "linux/counters.h"
#include "session/bpf_programs.h"
#include "sources/cpu/chain_use.h"
#include "sources/cpu/coverage.h"
#include "sources/cpu/frame_sampling.h"
#include "sources/cpu/multiplexing.h"
#include "sources/cpu/sampling_cost.h"

enum {
	/* Neither is a multiple of the kernel's tick or of common timers. */
	PROCESS_RATE = 999,
	SYSTEM_RATE = 99,
	FIRST_STACK_SIZE = 16 * 1024,
	/* A whole record must fit in 64 kB, with a full kernel chain. */
	LARGEST_STACK_SIZE = 62 * 1024,
	FEWEST_SAMPLES_IN_A_RING = 4,
	MANY_EXITS_A_SECOND = 10, /* each may take a sample from its parent */
	UNKNOWN_RATE = 100000,	  /* for the size of the rings */
};

#define LARGEST_RING ((size_t)32 << 20)
#define ALL_RINGS ((size_t)64 << 20)

/* Of the samples, so many and such a share call for a warning. */
enum {
	MANY_BARE_LOOPS = 20,
	BARE_LOOPS_PERCENT = 3,
};

struct sampling {
	struct session *session;
	struct scoped_events sampler, anchors;
	uint64_t exits, exits_since; /* of the scope's threads, as of then */
	struct sampled_event event;
	struct sampling_cost cost;
	struct coverage coverage;
	struct frame_sampling frames;
	struct multiplexing multiplexing;
	enum chain_use chain;
	bool is_held, is_uncovered, has_bare_loops;
	uint32_t held_set; /* the serial of the one that has been switched off, or 0 */
	uint32_t noted_rate;
	uint32_t qualities; /* status flags from whoever counts the event */
	bool awaits_event;  /* the first one has yet to be chosen */
	bool has_failed;
	bool is_growing, cannot_grow, forks_often;
	bool is_adjusting; /* the sampler is being replaced by one with other settings */
};

/* 0 if the event is not sampled at a rate. */
static uint32_t wanted_rate(const struct sampling *sampling, const struct scope *scope)
{
	const struct event_spec *spec = &sampling->event.spec;
	uint32_t asked = sampling->session->config->rate;
	uint32_t usual = scope->kind == SCOPE_SYSTEM || scope->kind == SCOPE_USER ? SYSTEM_RATE
										  : PROCESS_RATE;

	if (spec->period || event_spec_has_hits(spec) || spec->family == FAMILY_OFF_CPU ||
	    event_spec_has_bytes(spec))
		return 0;
	/* A rate of 0 is off only until an event is asked for by name. */
	return asked == DEFAULT_RATE || (!asked && *spec->name) ? usual : asked;
}

static uint32_t rate_for(const struct sampling *sampling, const struct scope *scope)
{
	return perf_rate_within(&sampling->session->watch->support, wanted_rate(sampling, scope));
}

/* The sampler's own, which stays until another has taken over. */
static uint32_t present_rate(const struct sampling *sampling)
{
	const struct perf_set *set = sampling->sampler.set;

	return set && set->attr.freq && set->valid_until == NEVER
		       ? (uint32_t)set->attr.sample_freq
		       : rate_for(sampling, &sampling->session->watch->scope);
}

static bool is_timer(const struct event_spec *spec, const struct perf_support *support)
{
	enum event_family family = spec->family;

	return family == FAMILY_TIMER || family == FAMILY_WALL ||
	       (family == FAMILY_CPU && !support->has_cycles);
}

/* Periodic jobs and the kernel's tick have round rates, or round periods. */
static bool may_lock_step(uint32_t rate, uint64_t period, bool is_timer)
{
	return rate ? rate % 10 == 0 || 1000 % rate == 0
		    : is_timer && period % (50 * MICROSECOND) == 0;
}

static enum weight_unit unit_of(const struct event_spec *spec)
{
	if (event_spec_has_waits(spec))
		return UNIT_NS;
	if (event_spec_has_bytes(spec))
		return UNIT_BYTES;
	return event_spec_has_hits(spec) && spec->period <= 1 ? UNIT_HITS : UNIT_SAMPLES;
}

static const char *event_name(const struct event_spec *spec, const struct perf_support *support)
{
	return spec->family != FAMILY_CPU ? spec->name
	       : support->has_cycles	  ? "cycles"
					  : "cpu-clock";
}

static char *describe(const struct event_spec *spec, const struct perf_support *support,
		      uint32_t rate)
{
	text_buffer text = { 0 };

	text_append(&text, "%s", event_name(spec, support));
	if (rate)
		text_append(&text, " %u Hz", rate);
	else if (spec->period && is_timer(spec, support))
		text_append(&text, " every %s", units_duration(spec->period).text);
	else if (spec->period > 1)
		text_append(&text, " 1 in %s", units_count(spec->period).text);
	if (!support->sees_kernel)
		text_append(&text, ", user code only");
	return text_finish(&text);
}

/* `problem` is NULL unless the event cannot be had. */
static void publish(struct sampling *sampling, const char *problem)
{
	const struct event_spec *spec = &sampling->event.spec;
	const struct perf_support *support = &sampling->session->watch->support;
	uint32_t rate = present_rate(sampling);
	bool has_timer = is_timer(spec, support);
	bool has_counter =
		!has_timer && (spec->family == FAMILY_CPU || spec->family == FAMILY_HARDWARE);
	char *summary = describe(spec, support, rate);
	struct status status = {
		SOURCE_SAMPLING,
		STATE_RUNNING,
		.flags = sampling->qualities | (has_timer ? STATUS_TIMER : 0) |
			 (has_counter && !support->counters_raise_nmi ? STATUS_MASKABLE : 0) |
			 (sampling->multiplexing.was_seen ? STATUS_MULTIPLEXED : 0) |
			 (spec->family == FAMILY_LEAKS ? STATUS_HELD : 0) |
			 (sampling->is_uncovered ? STATUS_UNCOVERED : 0) |
			 (sampling->has_bare_loops ? STATUS_BARE_LOOPS : 0) |
			 (may_lock_step(rate, spec->period, has_timer) ? STATUS_ROUND_RATE : 0),
		.summary = summary,
		.unit = unit_of(spec),
		.event = event_name(spec, support)
	};

	sampling->has_failed = problem;
	if (!sampling->awaits_event && spec->family == FAMILY_CPU && !rate)
		status = (struct status){ SOURCE_SAMPLING, .state = STATE_OFF };
	else if (problem)
		status = (struct status){ SOURCE_SAMPLING, STATE_FAILED, .problem = problem };
	else if (sampling->awaits_event)
		status = (struct status){ SOURCE_SAMPLING, .state = STATE_STARTING };
	session_status(sampling->session, status);
	free(summary);
}

/*
 * Room for a quarter of a second, and at low rates for a whole one, so that a busy machine can keep
 * the reader waiting.
 */
static size_t ring_size(uint32_t rate, uint32_t stack_size)
{
	size_t wanted = (size_t)MAX(MAX(rate / 4, MIN(rate, 128)), 16) * stack_size,
	       size = LARGEST_RING;
	u32_vec cpus = procfs_online_cpus();

	while (size / 2 >= wanted ||
	       (size * cpus.count > ALL_RINGS && size / 2 >= 16 * (size_t)stack_size))
		size /= 2;
	vec_free(&cpus);
	return size;
}

static struct perf_recipe plan(void *owner, const struct perf_job *job, bool is_alone)
{
	struct sampling *sampling = owner;
	const struct sampled_event *event = &sampling->event;
	uint32_t rate = rate_for(sampling, &job->scope), stack_size = FIRST_STACK_SIZE;
	bool is_sampled =
		event_spec_has_hits(&event->spec) ? !event->program : event->spec.period || rate;

	sampling->is_growing &= is_alone;
	sampling->is_adjusting &= is_alone;
	sampling->chain = is_alone ? sampling->chain : CHAIN_ON_TRIAL;
	if (event->program && event->spec.family == FAMILY_SOFTWARE)
		return (struct perf_recipe){ perf_counter_attr(&event->spec),
					     .program = event->program };
	if (sampling->awaits_event || !is_sampled)
		return (struct perf_recipe){ 0 };
	if ((sampling->is_adjusting || sampling->is_growing) && sampling->sampler.set)
		stack_size = sampling->sampler.set->attr.sample_stack_user;
	if (sampling->is_growing)
		stack_size = MIN(2 * stack_size, LARGEST_STACK_SIZE);

	struct perf_event_attr attr = perf_sampler_attr(&sampling->session->watch->support,
							&event->spec, rate, stack_size);
	attr.exclude_callchain_user = sampling->chain == CHAIN_OFF;

	struct perf_recipe recipe = {
		attr, ring_size(rate ?: UNKNOWN_RATE, stack_size),
		.least_ring_size = sampling->is_growing ? FEWEST_SAMPLES_IN_A_RING * stack_size : 0
	};
	frame_sampling_plan(&sampling->frames, &recipe);
	return recipe;
}

static struct perf_recipe plan_anchors(void *owner, const struct perf_job *job,
				       UNUSED bool is_alone)
{
	const struct sampling *sampling = owner;
	const struct perf_set *set = sampling->sampler.set;

	if (!sampling->forks_often || !set || job->reach == REACH_CPUS ||
	    (job->reach == REACH_FILTERED && perf_suits_cpus(&set->attr)))
		return (struct perf_recipe){ 0 };
	return (struct perf_recipe){ perf_anchor_attr(&sampling->session->watch->support,
						      &set->attr),
				     .is_on_one_cpu = true };
}

static void anchored(void *owner, const struct error *failure)
{
	const struct sampling *sampling = owner;

	if (failure && sampling->forks_often)
		session_say(sampling->session, MESSAGE_PROBLEM,
			    "a process that forks often may get too few samples: %s",
			    failure->message);
}

/* Says so if the new sampler is slower than was asked for. */
static void note_rate(struct sampling *sampling)
{
	const struct scope_watch *watch = sampling->session->watch;
	uint32_t rate = present_rate(sampling), wanted = wanted_rate(sampling, &watch->scope);

	if (sampling->sampler.set && rate < wanted && rate != sampling->noted_rate) {
		session_say(
			sampling->session, MESSAGE_INFO,
			"sampling at %u Hz in place of %u, since kernel.perf_event_max_sample_rate "
			"is now %u",
			rate, wanted, watch->support.max_rate);
		sampling->noted_rate = rate;
	}
}

/* Says so if the event is, or would have been, a counter that has failed its trial. */
static void note_counter(const struct sampling *sampling)
{
	const struct event_spec *spec = &sampling->event.spec;
	const char *problem = sampling->session->watch->support.counter_problem.message;

	if (!*problem || !sampling->sampler.set || sampling->awaits_event)
		return;
	if (spec->family == FAMILY_CPU)
		session_say(sampling->session, MESSAGE_INFO, "sampling by cpu-clock, since %s",
			    problem);
	else if (spec->family == FAMILY_HARDWARE)
		session_say(sampling->session, MESSAGE_PROBLEM, "%s may get no samples: %s",
			    spec->name, problem);
}

static void opened(void *owner, const struct error *failure)
{
	struct sampling *sampling = owner;
	struct session *session = sampling->session;
	const struct perf_set *set = sampling->sampler.set;

	frame_sampling_follow(&sampling->frames, failure);
	if (sampling->is_growing && failure)
		session_say(session, MESSAGE_INFO, "deep stacks stay truncated: %s",
			    failure->message);
	else if (sampling->is_growing)
		session_say(session, MESSAGE_DEBUG,
			    "stacks are deep: now copying up to %u kB of each",
			    set->attr.sample_stack_user / 1024);
	else if (sampling->is_adjusting && failure)
		session_say(session, MESSAGE_INFO,
			    "the sampler cannot be adjusted, and goes on as it was: %s",
			    failure->message);
	else if (failure)
		sampling_fail(sampling, failure);
	else if (set && set->attr.config2)
		session->programs->loader->events->live_set = set->serial;
	session->resolver.may_repeat = set && set->is_by_task;
	sampling_cost_follow(&sampling->cost, set);
	if (sampling->is_growing || !sampling->is_adjusting)
		sampling->cannot_grow = sampling->is_growing && failure;
	if (!failure && set && !sampling->is_growing && !sampling->is_adjusting)
		note_counter(sampling);
	if (!failure && sampling->is_adjusting)
		publish(sampling, NULL);
	if (!failure && (sampling->is_adjusting || session->is_starting))
		note_rate(sampling);
	sampling->is_growing = sampling->is_adjusting = false;
	session->resolver.needs = (struct stack_needs){ 0 };
}

static void *create(struct session *session)
{
	struct sampling *sampling = NEW(struct sampling);
	struct scope_watch *watch = session->watch;
	uint32_t rate = session->config->rate;
	struct error error;

	*sampling = (struct sampling){ session,
				       { sampling, plan, .opened = opened },
				       { sampling, plan_anchors, .opened = anchored },
				       .cost.session = session,
				       .coverage.usage = session->usage,
				       .frames = { session, &sampling->sampler },
				       .awaits_event = session->config->event };
	if (rate != DEFAULT_RATE && !perf_check_rate(&watch->support, rate, &error)) {
		sampling_fail(sampling, &error);
		return sampling;
	}
	scope_watch_add(watch, &sampling->sampler);
	scope_watch_add(watch, &sampling->anchors);
	if (!watch->is_supported)
		sampling_fail(sampling, &watch->problem);
	if (!sampling->has_failed)
		publish(sampling, NULL);
	if (sampling->sampler.set && watch->scope.kind == SCOPE_CGROUP &&
	    watch->reach != REACH_CPUS &&
	    !(watch->reach == REACH_FILTERED && watch->roster.filter->settings->has_cgroup))
		session_say(
			session, MESSAGE_INFO,
			"this cgroup cannot be sampled as a whole, which takes root and the "
			"perf_event controller; a process that is moved into it may be missed for "
			"a second");
	if (watch->tracker.set && rate && !watch->support.sees_kernel)
		session_say(session, MESSAGE_INFO,
			    "time in the kernel is not sampled; to see it, %s",
			    PERF_PRIVILEGE_ADVICE(1));
	return sampling;
}

static void scope_replaced(void *self)
{
	struct sampling *sampling = self;

	if (sampling->session->watch->is_supported)
		publish(sampling, NULL);
}

/* Anchors cost a busy server much, so only a scope that needs them gets them. */
static void watch_exits(struct sampling *sampling)
{
	struct scope_watch *watch = sampling->session->watch;
	const struct perf_set *set = sampling->sampler.set;
	uint64_t now = clock_now();

	if (!sampling->forks_often && watch->exits - sampling->exits >= MANY_EXITS_A_SECOND &&
	    set && set->is_by_task && (set->attr.freq || set->attr.sample_period > 1)) {
		sampling->forks_often = true;
		scope_watch_reopen(watch, &sampling->anchors, false);
	}
	if (now - sampling->exits_since >= SECOND) {
		sampling->exits = watch->exits;
		sampling->exits_since = now;
	}
}

/* The events belong to a job while there is one. */
static void follow_hold(struct sampling *sampling)
{
	const struct scope_watch *watch = sampling->session->watch;
	struct perf_set *set = sampling->sampler.set;
	/* Timers by CPU would tick on for nobody. */
	bool is_off = sampling->is_held || watch->has_ended;

	if (!set || watch->is_busy || is_off == (sampling->held_set == set->serial))
		return;
	perf_set_switch(set, !is_off);
	sampling->held_set = is_off ? set->serial : 0;
}

static void follow_needs(struct sampling *sampling, const struct perf_event_attr *attr,
			 bool lacks_frames)
{
	const struct stack_needs *needs = &sampling->session->resolver.needs;
	enum chain_use chain = chain_use_review(sampling->chain, needs, attr);

	sampling->is_growing = stack_need_is_common(needs, needs->larger_copy) &&
			       attr->sample_stack_user < LARGEST_STACK_SIZE &&
			       !sampling->cannot_grow;
	sampling->is_adjusting = chain != sampling->chain || lacks_frames;
	sampling->chain = chain;
	if (sampling->is_growing || sampling->is_adjusting)
		scope_watch_reopen(sampling->session->watch, &sampling->sampler, false);
}

static uint64_t update(void *self)
{
	struct sampling *sampling = self;
	const struct perf_set *set = sampling->sampler.set;
	bool lacks_frames = frame_sampling_update(&sampling->frames);

	if (set && set->attr.sample_stack_user && !sampling->session->watch->is_busy)
		follow_needs(sampling, &set->attr, lacks_frames);
	watch_exits(sampling);
	follow_hold(sampling);
	return NEVER;
}

/* The other samplers follow each thread, or are not meant to see all of its time. */
static bool should_cover(const struct sampling *sampling)
{
	const struct session *session = sampling->session;
	const struct perf_set *set = sampling->sampler.set;

	return set && set->is_filtered && perf_is_timer(&set->attr) && !set->attr.exclude_kernel &&
	       !set->attr.exclude_user && !event_spec_has_waits(&sampling->event.spec) &&
	       !session->config->cpus.count && !sampling->is_held;
}

static void check_coverage(struct sampling *sampling, uint64_t period)
{
	bool was_uncovered = sampling->is_uncovered;

	/* By the last flush the sampler has been closed. */
	if (!should_cover(sampling) && !sampling->session->is_stopping)
		coverage_restart(&sampling->coverage);
	sampling->is_uncovered =
		coverage_is_low(&sampling->coverage, period, sampling_cost_of_one(&sampling->cost));
	if (sampling->is_uncovered != was_uncovered && !sampling->has_failed)
		publish(sampling, NULL);
}

/* Every JVM spends a little time in them. */
static void check_bare_loops(struct sampling *sampling)
{
	const struct stack_needs *needs = &sampling->session->resolver.needs;

	if (sampling->has_bare_loops || sampling->has_failed ||
	    needs->bare_loops < MANY_BARE_LOOPS ||
	    needs->bare_loops * 100 < needs->samples * BARE_LOOPS_PERCENT)
		return;
	sampling->has_bare_loops = true;
	publish(sampling, NULL);
}

/* Lowers what the session may ask for, and replaces a sampler that asks for more. */
static void follow_machine(struct sampling *sampling)
{
	struct scope_watch *watch = sampling->session->watch;
	struct perf_support *support = &watch->support;
	const struct perf_set *set = sampling->sampler.set;
	uint32_t rate_before = rate_for(sampling, &watch->scope);
	bool has_new_guest = support->precision && counters_may_meet_guests();

	support->max_rate = MIN(support->max_rate, perf_max_rate());
	if (has_new_guest)
		support->precision = 0;
	has_new_guest &= set && set->attr.precise_ip;
	if (has_new_guest)
		session_say(sampling->session, MESSAGE_INFO,
			    "a virtual machine has started; its first second may have no samples");
	if (set && (has_new_guest || rate_for(sampling, &watch->scope) != rate_before)) {
		sampling->is_adjusting = true;
		scope_watch_reopen(watch, &sampling->sampler, false);
	}
	note_rate(sampling);
}

static void check_multiplexing(struct sampling *sampling, bool can_wait)
{
	const struct session *session = sampling->session;
	const struct perf_set *set = sampling->sampler.set;

	if (!set || !perf_is_counter(&set->attr) || set->valid_until != NEVER ||
	    session->watch->is_busy || (set->is_by_task && session->config->cpus.count))
		return;

	bool was_seen = sampling->multiplexing.was_seen;
	multiplexing_check(&sampling->multiplexing, set, can_wait);
	if (sampling->multiplexing.was_seen != was_seen && !sampling->has_failed)
		publish(sampling, NULL);
}

static void flush(void *self, UNUSED uint64_t time)
{
	struct sampling *sampling = self;
	const struct scope_watch *watch = sampling->session->watch;
	const struct event_spec *spec = &sampling->event.spec;
	uint32_t rate = present_rate(sampling);
	bool has_timer = is_timer(spec, &watch->support);
	uint64_t period = has_timer ? spec->period : 0;

	if (rate && (has_timer || spec->family == FAMILY_CPU))
		period = SECOND / rate;
	sampling_cost_read_timers(&sampling->cost, sampling->sampler.set, true);
	sampling_cost_report(&sampling->cost, sampling->sampler.set, period);
	check_coverage(sampling, period);
	check_multiplexing(sampling, true);
	check_bare_loops(sampling);
	if (!watch->is_busy && !sampling->session->is_stopping)
		follow_machine(sampling);
}

static void reset(void *self)
{
	struct sampling *sampling = self;

	coverage_restart(&sampling->coverage);
	if (sampling->multiplexing.was_seen && !sampling->has_failed) {
		sampling->multiplexing.was_seen = false;
		publish(sampling, NULL);
	}
}

static void stop(void *self)
{
	struct sampling *sampling = self;

	sampling_cost_read_timers(&sampling->cost, sampling->sampler.set, false);
	check_multiplexing(sampling, false);
}

static void destroy(void *self)
{
	struct sampling *sampling = self;

	frame_sampling_free(&sampling->frames);
	free(sampling);
}

const struct source_ops cpu_source = {
	.create = create,
	.scope_replaced = scope_replaced,
	.update = update,
	.flush = flush,
	.reset = reset,
	.stop = stop,
	.destroy = destroy,
};

void sampling_change_event(struct sampling *sampling, const struct sampled_event *event)
{
	if (event->program)
		sampling->session->programs->loader->events->live_set = 0;
	sampling->event = *event;
	sampling->qualities = 0;
	sampling->chain = CHAIN_ON_TRIAL;
	sampling->is_adjusting = sampling->multiplexing.was_seen = false;
	sampling->awaits_event = sampling->is_growing = sampling->forks_often = sampling->is_held =
		false;
	sampling->session->resolver.trims_tracepoints =
		event->spec.family == FAMILY_TRACEPOINT || event_spec_has_waits(&event->spec);
	scope_watch_reopen(sampling->session->watch, &sampling->sampler, true);
	publish(sampling, NULL);
}

void sampling_hold(struct sampling *sampling, bool is_held)
{
	sampling->is_held = is_held;
	follow_hold(sampling);
}

void sampling_qualify(struct sampling *sampling, uint32_t flags)
{
	if (flags == sampling->qualities || sampling->has_failed)
		return;
	sampling->qualities = flags;
	publish(sampling, NULL);
}

void sampling_fail(struct sampling *sampling, const struct error *error)
{
	/* With -F 0 nobody has asked for what cannot be had. */
	const struct session_config *config = sampling->session->config;
	bool is_wanted = config->rate || config->event || *sampling->event.spec.name;

	publish(sampling, error->message);
	/* Sampling that is only the default must not keep a graph or a probe from being recorded.
	 */
	if (config->rate == DEFAULT_RATE && !config->event && !error->bad_request)
		session_say(sampling->session, MESSAGE_PROBLEM, "%s", error->message);
	else if (is_wanted || error->bad_request)
		session_refuse(sampling->session, error);
}

bool sampling_has_failed(const struct sampling *sampling)
{
	return sampling->has_failed;
}
