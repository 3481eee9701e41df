#include "session/uprobes/probe_set.h"

#define CALM_INTERVAL (250 * MILLISECOND)
#define SLICED_INTERVAL (50 * MILLISECOND)

void probe_set_init(struct probe_set *set, struct session *session, const struct probe_set_ops *ops,
		    void *owner)
{
	*set = (struct probe_set){
		session, ops, .account = { &session->budget, ops, ops->flush, .owner = owner }
	};
	account_join(&set->account);
	vec_push(&session->probe_sets, set);
}

void probe_set_free(struct probe_set *set)
{
	struct session *session = set->session;

	vec_foreach(attachment, &set->attachments)
		attachment_release(*attachment);
	vec_free(&set->attachments);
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
		*probe_set_state(set, i) = (struct probe_state){ 0 };
	return set->first_probe;
}

struct attachment *probe_set_attach(struct probe_set *set, const struct attachment_plan *plan)
{
	struct attachment *attachment = attachment_create(set->session, plan, set->first_probe,
							  set->ops->attached, set->account.owner);

	if (attachment)
		vec_push(&set->attachments, attachment);
	return attachment;
}

void probe_set_detach(struct probe_set *set, struct attachment *attachment)
{
	vec_remove(&set->attachments, attachment);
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

/* Those that hold at this moment, whatever came before. */
static uint32_t present_doubts(const struct probe_set *set)
{
	return (set->account.allowance.resting ? DOUBT_ESTIMATED : 0) |
	       (set->has_gaps ? DOUBT_LATE : 0) |
	       (set->session->is_suspended && !set->is_paused ? DOUBT_SUSPENDED : 0) |
	       (set->session->watch->roster.has_missed ? DOUBT_UNLISTED : 0);
}

static bool is_off(const struct probe_set *set)
{
	const struct session *session = set->session;

	return set->is_paused || session->is_suspended || session->is_stopping ||
	       (set->has_started && session->watch->has_ended);
}

static uint64_t take_cost(struct probe_set *set)
{
	uint64_t busy_time = 0;

	for (size_t i = 0; i < set->probe_count; i++)
		busy_time += probe_set_state(set, i)->busy_time;

	uint64_t cost = busy_time - set->charged_time;
	set->charged_time = busy_time;
	vec_foreach(attachment, &set->attachments)
		cost += attachment_take_cost(*attachment);
	return cost;
}

static void start_counting(struct probe_set *set)
{
	if (set->account.is_running)
		return;
	if (set->account.is_open)
		stack_counts_collect(set->session->counts);
	account_run(&set->account, clock_now());
	for (size_t i = 0; i < set->probe_count; i++) {
		/* Calls that were open when counting stopped have ended unseen. */
		probe_set_state(set, i)->epoch++;
		__atomic_store_n(&probe_set_state(set, i)->is_enabled, true, __ATOMIC_RELEASE);
	}
}

/* Unless it is a pause, the time until counting goes on is made up for. */
static void stop_counting(struct probe_set *set, bool is_pause)
{
	for (size_t i = 0; set->account.is_running && i < set->probe_count; i++)
		__atomic_store_n(&probe_set_state(set, i)->is_enabled, false, __ATOMIC_RELEASE);
	set->account.is_running = false;
	if (is_pause && set->account.is_open) {
		stack_counts_collect(set->session->counts);
		account_pause(&set->account);
	}
}

void probe_set_steer(struct probe_set *set)
{
	bool is_attached = set->attachments.count, is_late = false;

	set->was_off = is_off(set);
	account_charge(&set->account, clock_now(), take_cost(set));
	if (set->was_off || set->is_reshaping)
		stop_counting(set, true);

	bool is_wanted = !set->was_off && !set->account.allowance.resting;
	vec_foreach(attachment, &set->attachments) {
		attachment_want(*attachment, is_wanted);
		is_attached &= attachment_is_ready(*attachment);
		is_late |= attachment_update(*attachment);
	}
	if (set->is_reshaping && is_attached) {
		set->is_reshaping = false;
		set->ops->reshaped(set->account.owner);
	}
	if (is_wanted && is_attached)
		start_counting(set);
	else
		stop_counting(set, false);
	probe_set_doubt(set, present_doubts(set) | (is_late ? DOUBT_LATE : 0));
}

void probe_set_forget(struct probe_set *set)
{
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
	if (!set->account.is_open)
		return NEVER;
	return set->account.allowance.updated +
	       (set->doubts & DOUBT_ESTIMATED ? SLICED_INTERVAL : CALM_INTERVAL);
}

uint64_t probe_sets_update(struct session *session, bool is_due)
{
	uint64_t now = clock_now(), deadline = NEVER;

	vec_foreach(each, &session->probe_sets) {
		struct probe_set *set = *each;

		if (is_due || now >= next_look(set) || is_off(set) != set->was_off ||
		    account_share(&set->account) != set->account.allowance.share)
			probe_set_steer(set);
		deadline = MIN(deadline, next_look(set));
	}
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
