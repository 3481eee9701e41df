#include "sources/events/counted_event.h"

#include "base/units.h"

#define NOTABLE_STOLEN_TIME (100 * MILLISECOND)
enum {
	NOTABLE_STOLEN_PERCENT = 5
};

static const struct {
	const char *name, *note;
} wait_names[WAIT_KIND_COUNT] = {
	[WAIT_ASLEEP] = { "[sleeping]", "blocked on a timer, a lock, a socket or the like" },
	[WAIT_DISK] = { "[disk wait]", "blocked in what the kernel counts as iowait" },
	[WAIT_UNINTERRUPTIBLE] = { "[uninterruptible]",
				   "blocked in state D but not on a disk, as on a kernel lock" },
	[WAIT_STOPPED] = { "[stopped]", "by a signal or a debugger" },
	[WAIT_FOR_CPU] = { "[waiting for a CPU]", "preempted, or woken and not yet running" },
};

static void emit_sample(struct session *session, uint64_t time, struct sample sample)
{
	if (sample.weight || sample.calls)
		emit(&session->emitter, (struct event){ EVENT_SAMPLE, time, .sample = sample });
}

static void emit_hits(void *context, uint64_t time, uint32_t task, struct probe_hits hits)
{
	const struct counted_kind *kind = context;

	emit_sample(kind->session, time,
		    (struct sample){ task, hits.stack, hits.calls, .calls = hits.calls });
}

/* With one more frame, which says what the thread waits for. */
static void emit_wait(struct session *session, enum wait_kind kind, uint64_t time,
		      struct sample sample)
{
	uint32_t location = emit_marker_location(&session->emitter, wait_names[kind].name,
						 wait_names[kind].note);

	sample.stack = emit_stack(&session->emitter, sample.stack, location);
	emit_sample(session, time, sample);
}

static void emit_waits(void *context, uint64_t time, uint32_t task, struct probe_hits hits)
{
	const struct counted_kind *kind = context;

	emit_wait(kind->session, kind->wait, time,
		  (struct sample){ task, hits.stack, hits.sum, .calls = hits.calls });
	if (hits.total_time)
		emit_wait(kind->session, WAIT_FOR_CPU, time,
			  (struct sample){ task, hits.stack, .weight = hits.total_time });
}

static struct event_settings *settings_of(const struct counted_event *event)
{
	return event->session->programs->loader->events;
}

void counted_event_start(struct counted_event *event, const struct event_spec *spec)
{
	struct session *session = event->session;
	const struct scope *scope = &session->watch->scope;

	event->family = spec->family;
	event->has_waits = event_spec_has_waits(spec);
	settings_of(event)->unborn_pid = scope->kind == SCOPE_COMMAND ? scope->pids.items[0] : 0;
	settings_of(event)->waits_from = session->is_starting ? NEVER : clock_now();
	for (enum wait_kind wait = 0; wait < (event->has_waits ? WAIT_KIND_COUNT : 1); wait++) {
		struct counted_kind *kind = &event->kinds[wait];
		struct count_owner owner = { kind, event->has_waits ? emit_waits : emit_hits,
					     .is_by_thread = true, .is_timed = event->has_waits };

		*kind = (struct counted_kind){ session,
					       stack_counts_add_owner(session->counts, owner),
					       wait };
	}
	counted_event_reset(event);
	counted_event_switch_on(event);
}

void counted_event_end(struct counted_event *event)
{
	counted_event_switch_off(event);
	for (size_t i = 0; i < ARRAY_SIZE(event->kinds); i++) {
		stack_counts_remove_owner(event->session->counts, event->kinds[i].serial);
		event->kinds[i].serial = 0;
	}
	event->session->counts->waits_until = 0;
}

void counted_event_switch_on(const struct counted_event *event)
{
	struct event_settings *settings = settings_of(event);

	if (event->family == FAMILY_TRACEPOINT)
		settings->tracepoint_serial = event->kinds[0].serial;
	if (event->family == FAMILY_SOFTWARE)
		settings->software_serial = event->kinds[0].serial;
	if (!event->has_waits)
		return;
	for (enum wait_kind kind = 0; kind < WAIT_KIND_COUNT; kind++)
		settings->wait_serials[kind] = event->kinds[kind].serial;
	event->session->counts->waits_until = NEVER;
}

void counted_event_switch_off(const struct counted_event *event)
{
	struct stack_counts *counts = event->session->counts;

	if (!event->kinds[0].serial)
		return;
	if (counts->waits_until == NEVER)
		counts->waits_until = clock_now();

	struct event_settings *settings = settings_of(event);
	settings->tracepoint_serial = settings->software_serial = 0;
	memset(settings->wait_serials, 0, sizeof(settings->wait_serials));
}

/* A virtual CPU that is held back misses its timer's samples, and its thread is in no wait. */
static void watch_steal(struct counted_event *event)
{
	if (event->family != FAMILY_WALL || event->has_stolen_time)
		return;

	struct cpu_times now = procfs_cpu_times(NULL), before = event->times_before;
	uint64_t stolen = now.stolen - MIN(before.stolen, now.stolen);
	uint64_t busy = now.all - now.idle;
	uint64_t all = MAX(busy - MIN(before.all - before.idle, busy), stolen);

	event->has_stolen_time =
		stolen >= NOTABLE_STOLEN_TIME && stolen >= all / 100 * NOTABLE_STOLEN_PERCENT;
	if (event->has_stolen_time)
		session_say(
			event->session, MESSAGE_PROBLEM,
			"the hypervisor has held back %s of the CPU time that this machine wanted, "
			"so running time may be too low",
			units_share(stolen, all).text);
}

void counted_event_flush(struct counted_event *event, uint64_t time)
{
	struct session *session = event->session;
	uint64_t cost = settings_of(event)->busy_time - event->charged_time,
		 lost = settings_of(event)->lost - event->reported_losses;

	event->charged_time += cost;
	event->reported_losses += lost;
	session->budget.unreported_cost += cost;
	watch_steal(event);
	for (size_t i = 0; i < ARRAY_SIZE(event->kinds); i++)
		stack_counts_flush(session->counts, event->kinds[i].serial, time, 1);
	emit_loss(&session->emitter, time, LOSS_SAMPLES, lost);
}

void counted_event_reset(struct counted_event *event)
{
	for (size_t i = 0; i < ARRAY_SIZE(event->kinds); i++)
		stack_counts_discard(event->session->counts, event->kinds[i].serial);
	event->has_stolen_time = false;
	if (event->family == FAMILY_WALL)
		event->times_before = procfs_cpu_times(NULL);
}
