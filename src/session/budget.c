#include "session/budget.h"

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

/* The accounts of one source are neighbours. */
void account_join(struct account *account)
{
	struct budget *budget = account->budget;
	size_t index = budget->accounts.count;

	while (index && budget->accounts.items[index - 1]->source != account->source)
		index--;
	vec_insert(&budget->accounts, index ?: budget->accounts.count, account);
}

void account_leave(struct account *account)
{
	vec_remove(&account->budget->accounts, account);
}

double account_share(const struct account *account)
{
	const void *previous = NULL;
	unsigned sources = 0, siblings = 0;

	vec_foreach(each, &account->budget->accounts) {
		sources += (*each)->source != previous;
		siblings += (*each)->source == account->source;
		previous = (*each)->source;
	}
	return account->budget->limit / MAX(sources * siblings, 1);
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
