#include "session/uprobes/probe_set.h"

#include "base/units.h"

/* How often the cost of a probe that outlasts a rest is looked at. */
#define LASTING_INTERVAL (10 * MILLISECOND)
/* Its first lapse costs the counts their certainty, so a burst may borrow this much of the share.
 */
#define GRACE_BEFORE_LAPSE SECOND

void probe_set_init(struct probe_set *set, struct session *session, const struct probe_set_ops *ops,
		    void *owner)
{
	*set = (struct probe_set){ session, ops,
				   .account = { &session->budget, ops, ops->flush, owner,
						.counts_by_stack = true } };
	account_join(&set->account);
	vec_push(&session->probe_sets, set);
}

void probe_set_free(struct probe_set *set)
{
	struct session *session = set->session;

	vec_foreach(attachment, &set->attachments)
		attachment_release(*attachment);
	vec_free(&set->attachments);
	moved_sites_free(&set->moved);
	for (size_t i = 0; i < set->probe_count; i++)
		probe_set_state(set, i)->epoch = 0;
	bpf_programs_release_slots(session->programs, SLOT_PROBE, set->first_probe,
				   set->probe_count);
	account_leave(&set->account);
	vec_remove(&session->probe_sets, set);
}

bool probe_set_reserve(struct probe_set *set, uint32_t probe_count)
{
	set->first_probe = bpf_programs_take_slots(set->session->programs, SLOT_PROBE, probe_count);
	set->probe_count = set->first_probe ? probe_count : 0;
	for (size_t i = 0; i < set->probe_count; i++)
		*probe_set_state(set, i) = (struct probe_state){ .first_of_set = set->first_probe };
	set->lost_updates = set->session->programs->loader->settings->lost_updates;
	return set->first_probe;
}

/* `may_be_new`: the move may have come after the probe, which the kernel does not allow for. */
static void look_for_moved_code(struct probe_set *set, bool may_be_new)
{
	uint32_t pid = moved_sites_look(&set->moved, &set->session->resolver.processes);

	if (!pid)
		return;
	session_say(
		set->session, MESSAGE_PROBLEM,
		"PID %u has moved probed code out of its file, as programs do to get huge pages; "
		"a probe cannot fire there, so those calls are not counted%s",
		pid,
		may_be_new ? ". Code that is copied while it is probed keeps the breakpoint, "
			     "which ends the process with SIGTRAP"
			   : "");
	set->doubts |= DOUBT_MOVED;
	if (set->ops->doubts_changed)
		set->ops->doubts_changed(set->account.owner);
}

struct attachment *probe_set_attach(struct probe_set *set, const struct attachment_plan *plan)
{
	struct attachment *attachment = attachment_create(set->session, plan, set->first_probe,
							  set->ops->attached, set->account.owner);

	if (!attachment)
		return NULL;
	vec_push(&set->attachments, attachment);
	moved_sites_add(&set->moved, attachment, plan->sites);
	look_for_moved_code(set, false);
	return attachment;
}

void probe_set_detach(struct probe_set *set, struct attachment *attachment)
{
	vec_remove(&set->attachments, attachment);
	moved_sites_remove(&set->moved, attachment);
	attachment_release(attachment);
}

static void set_doubts(struct probe_set *set, uint32_t doubts)
{
	bool have_changed = doubts != set->doubts;

	set->doubts = doubts;
	if (have_changed && set->ops->doubts_changed)
		set->ops->doubts_changed(set->account.owner);
}

void probe_set_doubt(struct probe_set *set, uint32_t doubts)
{
	set_doubts(set, set->doubts | doubts);
}

void probe_set_explain(const struct probe_set *set, text_list *notes)
{
	if (set->doubts & DOUBT_UNLISTED)
		notes_add(
			notes,
			"a process ran before it was known to be watched, so calls may be missing");
	if (set->doubts & DOUBT_TOO_LOW)
		notes_add(notes, "the true counts may be higher, since the code runs faster while "
				 "counting rests");
	if (set->doubts & DOUBT_SKIPPED)
		notes_add(notes, "the kernel has skipped some hits, so calls may be missing");
	if (set->doubts & DOUBT_CROWDED)
		notes_add(notes,
			  "more than %s calls were open at once, and the newest are missing from "
			  "the times",
			  units_count(set->session->programs->loader->most_open_calls).text);
	if (set->doubts & DOUBT_LOST_UPDATES)
		notes_add(notes, LOST_UPDATES_NOTE);
	if (set->doubts & DOUBT_UNBUCKETED)
		notes_add(notes,
			  "the histograms had no room for some calls, so P99 may be too high "
			  "and the counts of markers and results too low");
	if (set->doubts & DOUBT_UNSTORED)
		notes_add(notes, "there was no room for some paths, so their calls are missing");
	if (set->doubts & DOUBT_UNREAD)
		notes_add(notes, "some values were in memory that could not be read, so calls may "
				 "be missing from the counts, sums or times");
}

/* Those that hold at this moment, whatever came before. */
static uint32_t present_doubts(const struct probe_set *set)
{
	return (set->account.allowance.resting ? DOUBT_ESTIMATED : 0) |
	       (estimate_is_too_low(&set->account.estimate) ? DOUBT_TOO_LOW : 0) |
	       (set->has_gaps ? DOUBT_LATE : 0) | (set->moved.probes.count ? DOUBT_MOVED : 0) |
	       (set->session->is_suspended && !set->is_paused ? DOUBT_SUSPENDED : 0) |
	       (set->session->watch->roster.has_missed ? DOUBT_UNLISTED : 0);
}

static bool is_off(const struct probe_set *set)
{
	const struct session *session = set->session;

	return set->is_paused || session->is_suspended || session->is_stopping ||
	       (set->has_started && session->watch->has_ended);
}

static struct cost_meter *meter_of(const struct probe_set *set)
{
	return &probe_set_state(set, 0)->meter;
}

static void judge_lasting_cost(struct probe_set *set, uint64_t elapsed, uint64_t cost)
{
	const struct allowance *allowance = &set->account.allowance;
	uint64_t grace = set->doubts & DOUBT_LAPSED ? allowance->window / 2 : GRACE_BEFORE_LAPSE;

	set->rest_excess =
		set->account.is_running
			? 0
			: MAX(set->rest_excess + (double)cost - allowance->share * (double)elapsed,
			      0);
	set->rests_wholly =
		allowance->resting &&
		(set->rests_wholly || set->rest_excess > allowance->share * (double)grace);
}

static void charge(struct probe_set *set)
{
	struct account *account = &set->account;
	uint64_t hooking = set->hooking_cost, since = account->allowance.updated;

	set->hooking_cost = 0;
	vec_foreach(attachment, &set->attachments)
		hooking += attachment_take_hooking_cost(*attachment);

	uint64_t cost = account_charge_meter(account, meter_of(set), hooking);
	if (account->is_running && set->ops->economise &&
	    set->ops->economise(account->owner, account->allowance.updated - since, cost))
		allowance_forgive(&account->allowance);
	if (set->has_lasting_probe)
		judge_lasting_cost(set, account->allowance.updated - since, cost);
}

/* It takes a system call for each probe in the kernel. */
static void look_for_losses(struct probe_set *set)
{
	if (!set->probe_count)
		return;

	uint64_t lost_updates = set->session->programs->loader->settings->lost_updates;
	uint64_t untimed_calls = 0, unread_values = 0;
	uint32_t doubts = lost_updates != set->lost_updates ? DOUBT_LOST_UPDATES : 0;

	vec_foreach(attachment, &set->attachments)
		doubts |= attachment_take_misses(*attachment) ? DOUBT_SKIPPED : 0;
	for (size_t i = 0; i < set->probe_count; i++) {
		untimed_calls += probe_set_state(set, i)->untimed_calls;
		unread_values += probe_set_state(set, i)->unread_values;
	}
	probe_set_doubt(set, doubts | (untimed_calls != set->untimed_calls ? DOUBT_CROWDED : 0) |
				     (unread_values != set->unread_values ? DOUBT_UNREAD : 0));
	set->untimed_calls = untimed_calls;
	set->unread_values = unread_values;
	set->lost_updates = lost_updates;
	look_for_moved_code(set, true);
}

static void start_counting(struct probe_set *set)
{
	if (set->account.is_running)
		return;
	account_run(&set->account, clock_now());

	/* Calls that were open when counting stopped have ended unseen. */
	uint32_t epoch = ++set->session->programs->last_epoch;
	for (size_t i = 0; i < set->probe_count - set->has_lasting_probe; i++) {
		probe_set_state(set, i)->epoch = epoch;
		__atomic_store_n(&probe_set_state(set, i)->is_enabled, true, __ATOMIC_RELEASE);
	}
}

static void end_slice(struct probe_set *set)
{
	for (size_t i = 0; i < set->probe_count - set->has_lasting_probe; i++)
		__atomic_store_n(&probe_set_state(set, i)->is_enabled, false, __ATOMIC_RELEASE);
	/* The hits since the last charge have been counted, so their time is no rest. */
	account_charge_meter(&set->account, meter_of(set), 0);
	if (set->ops->stopped)
		set->ops->stopped(set->account.owner);
	set->account.is_running = false;
}

/* Unless it is a pause, the time until counting goes on is made up for. */
static void stop_counting(struct probe_set *set, bool is_pause)
{
	if (set->account.is_running)
		end_slice(set);
	if (is_pause && set->account.is_open) {
		stack_counts_collect(set->session->counts);
		account_pause(&set->account);
	}
}

/* Returns whether it has just lapsed. */
static bool switch_lasting_probe(struct probe_set *set, bool is_on)
{
	struct probe_state *state = probe_set_state(set, set->probe_count - 1);
	bool was_on = state->is_enabled;

	if (is_on && !was_on)
		state->epoch = ++set->session->programs->last_epoch;
	__atomic_store_n(&state->is_enabled, is_on, __ATOMIC_RELEASE);
	return was_on && !is_on && !set->session->is_stopping && !set->session->watch->has_ended;
}

void probe_set_steer(struct probe_set *set)
{
	bool is_attached = set->attachments.count, is_late = false;

	if (!set->probe_count)
		return;
	set->was_off = is_off(set);
	charge(set);
	if (set->was_off || set->is_reshaping)
		stop_counting(set, true);

	bool is_wanted = !set->was_off && !set->account.allowance.resting;
	bool may_last = !set->was_off && !set->rests_wholly, lasts = may_last && is_attached;
	vec_foreach(attachment, &set->attachments) {
		bool is_lasting = attachment_outlasts_rests(*attachment);

		attachment_want(*attachment, is_lasting ? may_last : is_wanted);
		is_attached &= attachment_is_ready(*attachment);
		lasts &= !is_lasting || attachment_is_ready(*attachment);
		is_late |= attachment_update(*attachment);
	}
	if (set->ops->accompany)
		is_attached &= set->ops->accompany(set->account.owner, is_wanted);

	bool has_lapsed = set->has_lasting_probe && switch_lasting_probe(set, lasts);
	if (set->is_reshaping && is_attached) {
		set->is_reshaping = false;
		set->ops->reshaped(set->account.owner);
	}
	if (is_wanted && is_attached)
		start_counting(set);
	else
		stop_counting(set, false);
	account_set_alarm(&set->account, meter_of(set));
	set_doubts(set, (set->doubts & ~(uint32_t)DOUBT_TOO_LOW) | present_doubts(set) |
				(is_late ? DOUBT_LATE : 0) | (has_lapsed ? DOUBT_LAPSED : 0));
}

void probe_set_forget(struct probe_set *set)
{
	estimate_reset(&set->account.estimate);
	map_free(&set->moved.probes);
	moved_sites_look(&set->moved, &set->session->resolver.processes);
	set_doubts(set, present_doubts(set));
}

void probe_set_restart(struct probe_set *set)
{
	stop_counting(set, true);
	probe_set_forget(set);
	probe_set_steer(set);
}

bool probe_set_must_restart(const struct probe_set *set)
{
	return set->doubts & DOUBT_ESTIMATED && set->session->budget.limit <= 0;
}

static uint64_t next_look(const struct probe_set *set)
{
	const struct allowance *allowance = &set->account.allowance;
	uint64_t deadline =
		set->probe_count ? account_deadline(&set->account, meter_of(set)) : NEVER;

	return set->has_lasting_probe && allowance->resting && !set->rests_wholly
		       ? MIN(deadline, allowance->updated + LASTING_INTERVAL)
		       : deadline;
}

uint64_t probe_sets_update(struct session *session, bool is_due)
{
	uint64_t now = clock_now(), deadline = NEVER;

	vec_foreach(each, &session->probe_sets) {
		struct probe_set *set = *each;

		if (is_due || now >= next_look(set) || is_off(set) != set->was_off)
			probe_set_steer(set);
		if (is_due)
			look_for_losses(set);
		deadline = MIN(deadline, next_look(set));
	}
	if (is_due && session->probe_sets.count)
		bpf_programs_evict(session->programs);
	return deadline;
}

void probe_sets_replace_scope(struct session *session)
{
	vec_foreach(set, &session->probe_sets)
		vec_foreach(attachment, &(*set)->attachments)
			attachment_replace_scope(*attachment);
}

void probe_sets_add_process(struct session *session)
{
	vec_foreach(set, &session->probe_sets)
		vec_foreach(attachment, &(*set)->attachments)
			if (attachment_add_process(*attachment))
				probe_set_doubt(*set, DOUBT_LATE);
}

void probe_sets_forget(struct session *session)
{
	vec_foreach(set, &session->probe_sets)
		probe_set_forget(*set);
}
