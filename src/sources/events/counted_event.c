#include "sources/events/counted_event.h"

#include "base/units.h"
#include "model/thread_states.h"

/* A thread can lose its CPU at any instruction, so most such stacks never come again. */
#define PREEMPTION_LIFETIME (10 * SECOND)

#define NOTABLE_STOLEN_TIME (100 * MILLISECOND)
enum {
	NOTABLE_STOLEN_PERCENT = 5
};

_Static_assert((int)WAIT_ASLEEP == THREAD_ASLEEP && (int)WAIT_DISK == THREAD_ON_DISK &&
		       (int)WAIT_UNINTERRUPTIBLE == THREAD_UNINTERRUPTIBLE &&
		       (int)WAIT_STOPPED == THREAD_STOPPED &&
		       (int)WAIT_FOR_CPU == THREAD_WITHOUT_CPU,
	       "the model and the BPF programs agree");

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
	sample.stack = thread_state_emit(&session->emitter, sample.stack, (enum thread_state)kind);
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

static void flush(void *owner, uint64_t time, double factor)
{
	struct counted_event *event = owner;

	for (size_t i = 0; i < ARRAY_SIZE(event->kinds); i++)
		stack_counts_flush(event->session->counts, event->kinds[i].serial, time, factor);
	wakings_flush(&event->wakings, time, factor);
}

static uint64_t losses_so_far(const struct counted_event *event)
{
	return settings_of(event)->lost + bpf_program_misses(event->program);
}

static void remove_kinds(struct counted_event *event)
{
	for (size_t i = 0; i < ARRAY_SIZE(event->kinds); i++) {
		stack_counts_remove_owner(event->session->counts, event->kinds[i].serial);
		event->kinds[i].serial = 0;
	}
}

bool counted_event_start(struct counted_event *event, const struct event_spec *spec,
			 const struct loaded_program *program, struct error *error)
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
					     .is_by_thread = true, .is_timed = event->has_waits,
					     .lifetime = event->has_waits && wait == WAIT_FOR_CPU
								 ? PREEMPTION_LIFETIME
								 : 0 };

		*kind = (struct counted_kind){ session,
					       stack_counts_add_owner(session->counts, owner),
					       wait };
		if (!kind->serial) {
			remove_kinds(event);
			return error_set(error,
					 "cannot count %s, since the table of counts is full; "
					 "remove any probes and try again",
					 spec->name);
		}
	}
	if (event->has_waits)
		wakings_start(&event->wakings, session);
	event->account = (struct account){ &session->budget,
					   event,
					   flush,
					   event,
					   .counts_by_stack = true,
					   .counts_time = event->has_waits,
					   .charged = settings_of(event)->meter };
	account_join(&event->account);
	event->program = program;
	event->reported_losses = losses_so_far(event);
	counted_event_reset(event);
	counted_event_switch_on(event);
	return true;
}

void counted_event_end(struct counted_event *event)
{
	counted_event_switch_off(event, false);
	if (event->kinds[0].serial)
		account_leave(&event->account);
	remove_kinds(event);
	wakings_end(&event->wakings);
	event->session->counts->waits_until = 0;
}

uint64_t counted_event_update(struct counted_event *event, bool is_due)
{
	struct cost_meter *meter = &settings_of(event)->meter;
	/* The first slice is as long as what it counts, which begins with the session's clock. */
	bool starts = event->awaits_start && !event->session->is_starting;

	if (is_due || starts || clock_now() >= account_deadline(&event->account, meter)) {
		account_charge_meter(&event->account, meter, event->hooking_cost);
		if (starts)
			account_run(&event->account, event->session->emitter.origin);
		event->awaits_start &= !starts;
		account_set_alarm(&event->account, meter);
		event->hooking_cost = 0;
	}
	return account_deadline(&event->account, meter);
}

void counted_event_switch_on(struct counted_event *event)
{
	struct event_settings *settings = settings_of(event);

	counted_event_update(event, true);
	settings->found_since = clock_now();
	event->awaits_start = event->session->is_starting;
	if (!event->awaits_start)
		account_run(&event->account, clock_now());
	if (event->family == FAMILY_TRACEPOINT)
		settings->tracepoint_serial = event->kinds[0].serial;
	if (event->family == FAMILY_SOFTWARE)
		settings->software_serial = event->kinds[0].serial;
	if (!event->has_waits)
		return;
	for (enum wait_kind kind = 0; kind < WAIT_KIND_COUNT; kind++)
		settings->wait_serials[kind] = event->kinds[kind].serial;
	settings->waker_serial = event->wakings.serial;
	event->session->counts->waits_until = NEVER;
}

void counted_event_switch_off(struct counted_event *event, bool is_pause)
{
	struct stack_counts *counts = event->session->counts;

	if (!event->kinds[0].serial)
		return;
	if (counts->waits_until == NEVER)
		counts->waits_until = clock_now();

	struct event_settings *settings = settings_of(event);
	settings->tracepoint_serial = settings->software_serial = settings->waker_serial = 0;
	memset(settings->wait_serials, 0, sizeof(settings->wait_serials));
	counted_event_update(event, true);
	event->account.is_running = false;
	event->was_sliced |= event->account.allowance.resting && !is_pause;
	if (is_pause && event->account.is_open) {
		stack_counts_collect(counts);
		account_pause(&event->account);
	}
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

uint32_t counted_event_report(struct counted_event *event, uint64_t time)
{
	struct session *session = event->session;
	uint64_t losses = losses_so_far(event);

	counted_event_update(event, true);
	watch_steal(event);
	emit_loss(&session->emitter, time, LOSS_SAMPLES, losses - event->reported_losses);
	event->reported_losses = losses;
	return (event->was_sliced ? STATUS_SLICED : 0) |
	       (estimate_is_too_low(&event->account.estimate) ? STATUS_TOO_LOW : 0) |
	       (event->wakings.has_losses ? STATUS_LOST_WAKERS : 0) |
	       (session->watch->roster.has_missed ? STATUS_LOSSY : 0);
}

void counted_event_reset(struct counted_event *event)
{
	for (size_t i = 0; i < ARRAY_SIZE(event->kinds); i++)
		stack_counts_discard(event->session->counts, event->kinds[i].serial);
	event->has_stolen_time = event->wakings.has_losses = false;
	event->was_sliced = event->account.allowance.resting;
	if (event->family == FAMILY_WALL)
		event->times_before = procfs_cpu_times(NULL);
}
