#include "sources/cpu/sampling_status.h"

#include "base/clock.h"
#include "base/units.h"

enum {
	/* Neither is a multiple of the kernel's tick or of common timers. */
	PROCESS_RATE = 999,
	SYSTEM_RATE = 99,
};

uint32_t sampling_rate(const struct event_spec *spec, const struct perf_support *support,
		       const struct scope *scope, uint32_t asked)
{
	uint32_t usual = scope->kind == SCOPE_SYSTEM || scope->kind == SCOPE_USER ? SYSTEM_RATE
										  : PROCESS_RATE;

	if (spec->period || event_spec_has_hits(spec) || spec->family == FAMILY_OFF_CPU ||
	    spec->family == FAMILY_ALLOC)
		return 0;
	/* A rate of 0 is off only until an event is asked for by name. */
	return asked == DEFAULT_RATE || (!asked && *spec->name) ? MIN(usual, support->max_rate)
								: asked;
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
	if (spec->family == FAMILY_ALLOC)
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

struct status sampling_status(const struct event_spec *spec, const struct perf_support *support,
			      uint32_t rate)
{
	bool has_timer = is_timer(spec, support);

	return (struct status){
		SOURCE_SAMPLING,
		STATE_RUNNING,
		.flags = (has_timer ? STATUS_TIMER : 0) |
			 (may_lock_step(rate, spec->period, has_timer) ? STATUS_ROUND_RATE : 0),
		.summary = describe(spec, support, rate),
		.unit = unit_of(spec),
		.event = event_name(spec, support)
	};
}
