#include "session/budget.h"

#include "base/clock.h"

#define SAVED_UP_AT_MOST (3 * SECOND) /* of allowance, so that a short spike stays exact */
#define SAVED_UP_TO_RESUME (500 * MILLISECOND)
#define SHORTEST_SLICE (100 * MILLISECOND)
#define CONTINUOUS_AFTER (2 * SECOND)

void allowance_init(struct allowance *allowance, double share, uint64_t now)
{
	*allowance = (struct allowance){ .share = share,
					 .credit = share * (double)SAVED_UP_AT_MOST,
					 .updated = now };
}

void allowance_update(struct allowance *allowance, uint64_t now, bool was_tracing, uint64_t cost)
{
	uint64_t elapsed = now - allowance->updated;

	allowance->updated = now;
	if (was_tracing) {
		allowance->traced += elapsed;
		allowance->slice_length += elapsed;
	} else {
		allowance->skipped += elapsed;
		allowance->slice_length = 0;
		allowance->sliced = true;
	}
	if (allowance->share <= 0)
		return;

	allowance->credit += allowance->share * (double)elapsed - (double)cost;
	allowance->credit = MIN(allowance->credit, allowance->share * (double)SAVED_UP_AT_MOST);
	if (allowance->resting)
		allowance->resting =
			allowance->credit < allowance->share * (double)SAVED_UP_TO_RESUME;
	else if (was_tracing && allowance->traced >= SHORTEST_SLICE &&
		 allowance->slice_length >= SHORTEST_SLICE)
		allowance->resting = allowance->credit < 0;
}

bool allowance_can_report(const struct allowance *allowance)
{
	/* Once the allowance has run out, what is counted stands for the coming rest too. */
	return !allowance->resting && allowance->credit >= 0 &&
	       (!allowance->sliced || allowance->slice_length >= CONTINUOUS_AFTER);
}

double allowance_take_factor(struct allowance *allowance)
{
	double factor =
		allowance->traced ? 1 + (double)allowance->skipped / (double)allowance->traced : 1;

	allowance->traced = allowance->skipped = 0;
	return factor;
}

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
	account->flush(account->owner, time, allowance_take_factor(&account->allowance));
}

void budget_flush(struct budget *budget, uint64_t time)
{
	vec_foreach(each, &budget->accounts)
		if (!(*each)->is_open ||
		    ((*each)->is_running && allowance_can_report(&(*each)->allowance)))
			flush(*each, time);
}

void account_join(struct account *account)
{
	vec_push(&account->budget->accounts, account);
}

void account_leave(struct account *account)
{
	vec_remove(&account->budget->accounts, account);
}

double account_share(const struct account *account)
{
	struct map sources = { 0 };

	vec_foreach(each, &account->budget->accounts)
		map_insert(&sources, (uintptr_t)(*each)->source)->value++;

	uint64_t parts = sources.count * map_value(&sources, (uintptr_t)account->source);
	map_free(&sources);
	return account->budget->limit / (double)MAX(parts, 1);
}

void account_charge(struct account *account, uint64_t now, uint64_t cost)
{
	struct allowance *allowance = &account->allowance;

	account->budget->unreported_cost += cost;
	allowance->share = account_share(account);
	if (account->is_open)
		allowance_update(allowance, MAX(now, allowance->updated), account->is_running,
				 cost);
	allowance->resting &= allowance->share > 0;
}

void account_run(struct account *account, uint64_t now)
{
	if (account->is_open)
		flush(account, emitter_now(account->budget->emitter));
	else
		allowance_init(&account->allowance, account_share(account), now);
	account->is_open = account->is_running = true;
}

void account_pause(struct account *account)
{
	if (account->is_open)
		flush(account, emitter_now(account->budget->emitter));
	account->is_open = account->is_running = account->allowance.resting = false;
}
