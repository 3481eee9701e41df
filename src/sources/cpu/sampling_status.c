#include "sources/cpu/sampling_status.h"

#include "base/clock.h"
#include "base/units.h"

enum {
	/* Neither is a multiple of the kernel's tick or of common timers. */
	PROCESS_RATE = 999,
	SYSTEM_RATE = 99,
};

uint32_t sampling_rate(const struct sampling *sampling, const struct scope *scope)
{
	uint32_t asked = sampling->core->config->rate;
	uint32_t usual = scope->kind == SCOPE_SYSTEM || scope->kind == SCOPE_USER ? SYSTEM_RATE
										  : PROCESS_RATE;
	const struct event_spec *spec = &sampling->event.spec;

	if (spec->period || event_spec_has_hits(spec) || spec->family == FAMILY_OFF_CPU ||
	    spec->family == FAMILY_ALLOC)
		return 0;
	/* A rate of 0 is off only until an event is asked for by name. */
	return asked == DEFAULT_RATE || (!asked && *spec->name)
		       ? MIN(usual, sampling->support.max_rate)
		       : asked;
}

static bool is_timer(const struct sampling *sampling)
{
	enum event_family family = sampling->event.spec.family;

	return family == FAMILY_TIMER || family == FAMILY_WALL ||
	       (family == FAMILY_CPU && !sampling->support.has_cycles);
}

/* Periodic jobs and the kernel's tick have round rates, or round periods. */
static bool may_lock_step(const struct sampling *sampling, uint32_t rate)
{
	uint64_t period = sampling->event.spec.period;

	if (rate)
		return rate % 10 == 0 || 1000 % rate == 0;
	return is_timer(sampling) && period % (50 * MICROSECOND) == 0;
}

static enum weight_unit unit_of(const struct event_spec *spec)
{
	if (event_spec_has_waits(spec))
		return UNIT_NS;
	if (spec->family == FAMILY_ALLOC)
		return UNIT_BYTES;
	return event_spec_has_hits(spec) && spec->period <= 1 ? UNIT_HITS : UNIT_SAMPLES;
}

static const char *event_name(const struct sampling *sampling)
{
	if (sampling->event.spec.family != FAMILY_CPU)
		return sampling->event.spec.name;
	return sampling->support.has_cycles ? "cycles" : "cpu-clock";
}

static char *describe(const struct sampling *sampling, uint32_t rate)
{
	const struct event_spec *spec = &sampling->event.spec;
	text_buffer text = { 0 };

	text_append(&text, "%s", event_name(sampling));
	if (rate)
		text_append(&text, " %u Hz", rate);
	else if (spec->period && is_timer(sampling))
		text_append(&text, " every %s", units_duration(spec->period).text);
	else if (spec->period > 1)
		text_append(&text, " 1 in %s", units_count(spec->period).text);
	if (!sampling->support.sees_kernel)
		text_append(&text, ", user code only");
	return text_finish(&text);
}

void sampling_publish(struct sampling *sampling, const char *problem)
{
	const struct event_spec *spec = &sampling->event.spec;
	uint32_t rate = sampling_rate(sampling, &sampling->scope);
	char *summary = describe(sampling, rate);
	struct status status = { .source = SOURCE_SAMPLING,
				 .state = STATE_RUNNING,
				 .flags = sampling->qualities |
					  (is_timer(sampling) ? STATUS_TIMER : 0) |
					  (may_lock_step(sampling, rate) ? STATUS_ROUND_RATE : 0),
				 .summary = summary,
				 .unit = unit_of(spec),
				 .event = event_name(sampling) };

	sampling->has_failed = problem;
	if (!sampling->awaits_event && spec->family == FAMILY_CPU && !rate)
		status = (struct status){ SOURCE_SAMPLING, .state = STATE_OFF };
	else if (problem)
		status = (struct status){ SOURCE_SAMPLING, STATE_FAILED, .problem = problem };
	else if (sampling->awaits_event)
		status = (struct status){ SOURCE_SAMPLING, .state = STATE_STARTING };
	core_status(sampling->core, status);
	free(summary);
}

void sampling_qualify(struct sampling *sampling, uint32_t flags)
{
	if (flags == sampling->qualities || sampling->has_failed)
		return;
	sampling->qualities = flags;
	sampling_publish(sampling, NULL);
}

void sampling_fail(struct sampling *sampling, const struct error *error)
{
	sampling_publish(sampling, error->message);
	core_refuse(sampling->core, error);
}
