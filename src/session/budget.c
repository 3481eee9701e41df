#include "session/budget.h"

#define CALM_INTERVAL (250 * MILLISECOND)
#define SHORT_REMAINDER (2 * BUDGET_WINDOW)
/* The alarm rings at half of what is left, but not for less than this part of the allowance. */
#define SMALLEST_STEP (1.0 / 16)

bool budget_parse(const char *percent, double *limit, struct error *error)
{
	char *end;
	double value = strtod(percent, &end);

	if (end == percent || (*end && strcmp(end, "%") != 0) || !(value >= 0 && value <= 100000))
		return error_reject(
			error,
			"'%s' is not a budget; give a percentage of one CPU, or 0 for no limit",
			percent);
	*limit = value / 100;
	return true;
}

static void flush(struct account *account, uint64_t time)
{
	const struct budget *budget = account->budget;
	uint64_t hits = budget->withheld_hits + budget->collected_hits - account->flushed_hits;
	double withheld =
		account->counts_by_stack ? (double)budget->withheld_hits / (double)MAX(hits, 1) : 0;

	account->is_flush_due = false;
	account->flushed_hits = budget->collected_hits;
	account->flush(account->owner, time, estimate_take_factor(&account->estimate, withheld));
}

/* Once its counts are gone, nothing stands for the remainder of a rest unless a slice follows. */
static bool can_flush(const struct account *account)
{
	const struct allowance *allowance = &account->allowance;

	return !account->is_open || account->is_running ||
	       (account->estimate.is_steady &&
		(!allowance->resting ||
		 allowance_end_of_rest(allowance) <= allowance->updated + SHORT_REMAINDER));
}

void budget_flush(struct budget *budget, uint64_t time)
{
	vec_foreach(each, &budget->accounts) {
		(*each)->is_flush_due = true;
		if (can_flush(*each))
			flush(*each, time);
	}
}

void budget_reset(struct budget *budget)
{
	budget->unreported_cost = 0;
	vec_foreach(each, &budget->accounts) {
		flush(*each, emitter_now(budget->emitter));
		estimate_reset(&(*each)->estimate);
	}
}

void budget_forgive(struct budget *budget)
{
	vec_foreach(each, &budget->accounts)
		allowance_forgive(&(*each)->allowance);
}

void budget_show(struct budget *budget, struct cost cost)
{
	/* The last unhooking lies outside the session, and would inflate the share. */
	budget->unreported_cost += cost.hits + (budget->emitter->end == NEVER ? cost.hooking : 0);
	budget->unreported_target_cost += cost.on_target;
}

void account_join(struct account *account)
{
	account->flushed_hits = account->budget->collected_hits;
	vec_push(&account->budget->accounts, account);
}

void account_leave(struct account *account)
{
	vec_remove(&account->budget->accounts, account);
}

double account_share(const struct account *account)
{
	const struct budget *budget = account->budget;
	struct map sources = { 0 };

	vec_foreach(each, &budget->accounts)
		map_insert(&sources, (uintptr_t)(*each)->source)->value++;

	uint64_t parts = sources.count * map_value(&sources, (uintptr_t)account->source);
	map_free(&sources);
	return budget->limit * budget->capacity / (double)MAX(parts, 1);
}

static void add_to_estimate(struct account *account, uint64_t elapsed, struct cost cost)
{
	struct stretch slice = { (double)elapsed, (double)cost.count,
				 (double)cost.on_target / account->budget->capacity };

	if (account->counts_time)
		slice.work = slice.length;
	if (account->is_running)
		estimate_add_slice(&account->estimate, slice);
	else
		estimate_add_rest(&account->estimate, elapsed);
}

void account_charge(struct account *account, uint64_t now, struct cost cost)
{
	struct allowance *allowance = &account->allowance;
	uint64_t elapsed = now - MIN(allowance->updated, now);

	budget_show(account->budget, cost);
	allowance->share = account_share(account);
	if (!account->is_open)
		return;
	add_to_estimate(account, elapsed, cost);
	allowance_update(allowance, allowance->updated + elapsed, cost);
}

uint64_t account_charge_meter(struct account *account, const struct cost_meter *meter,
			      uint64_t hooking)
{
	uint64_t outside = __atomic_load_n(&meter->outside, __ATOMIC_ACQUIRE);
	uint64_t spent = __atomic_load_n(&meter->spent, __ATOMIC_ACQUIRE);
	uint64_t count = __atomic_load_n(&meter->hits, __ATOMIC_ACQUIRE);
	uint64_t hits = spent - account->charged.spent;

	account_charge(account, clock_now(),
		       (struct cost){ hits, hits - MIN(outside - account->charged.outside, hits),
				      hooking, count - account->charged.hits });
	account->charged = (struct cost_meter){ spent, outside, .hits = count };
	return hits;
}

static bool needs_alarm(const struct account *account)
{
	return account->is_running && account->allowance.share > 0 && !account->allowance.resting;
}

void account_set_alarm(const struct account *account, struct cost_meter *meter)
{
	const struct allowance *allowance = &account->allowance;
	double step = MAX(allowance_room(allowance) / 2,
			  SMALLEST_STEP * allowance->share * (double)allowance->window);

	__atomic_store_n(&meter->alarm_at,
			 needs_alarm(account) ? account->charged.spent + (uint64_t)step + 1 : 0,
			 __ATOMIC_RELEASE);
}

uint64_t account_deadline(const struct account *account, const struct cost_meter *meter)
{
	const struct allowance *allowance = &account->allowance;

	if (account_share(account) != allowance->share ||
	    (needs_alarm(account) && !__atomic_load_n(&meter->alarm_at, __ATOMIC_ACQUIRE)))
		return 0;
	if (!account->is_open)
		return NEVER;
	return allowance->resting ? allowance_end_of_rest(allowance)
				  : allowance->updated + CALM_INTERVAL;
}

void account_run(struct account *account, uint64_t now)
{
	uint64_t window = account->window ?: BUDGET_WINDOW;

	if (!account->is_open) {
		account->allowance =
			(struct allowance){ account_share(account), window, now, .decided = now };
		account->estimate.window = window;
		account->estimate.is_steady = account->counts_time;
	} else if (account->is_flush_due) {
		flush(account, emitter_now(account->budget->emitter));
	}
	account->is_open = account->is_running = true;
}

void account_pause(struct account *account)
{
	if (account->is_open) {
		estimate_end(&account->estimate);
		flush(account, emitter_now(account->budget->emitter));
	}
	account->is_open = account->is_running = account->allowance.resting = false;
}
