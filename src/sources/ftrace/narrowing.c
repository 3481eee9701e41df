#include "sources/ftrace/narrowing.h"

#include "base/clock.h"

#define UNEXPLAINED_TIME (100 * MICROSECOND)
#define UNEXPLAINED_FACTOR 10
#define BURST_TAIL (300 * MILLISECOND) /* after it has seen what it was after */
#define SHORTEST_IDLE_BURST SECOND
/* On a quiet machine a burst costs next to nothing, and can wait long for a rare call. */
#define LONGEST_BURST (15 * SECOND)
#define BURST_COST_LIMIT (500 * MILLISECOND)
/* To wait for a root may cost this part of the budget, and a little more for a moment. */
#define WAITING_PART 0.1
#define WAITING_SLACK (100 * MILLISECOND)
#define UNBUDGETED_SHARE 0.2 /* of a CPU, that bursts may average when there is no budget */
#define SHORTEST_PAUSE SECOND
#define LONGEST_PAUSE (30 * SECOND)
#define LONGEST_PATIENCE (60 * SECOND)

/* A burst can explain only what recurs. After each one that was in vain, it has to recur more. */
enum {
	FEWEST_STRIKES = 2,
	MOST_STRIKES = 8
};

struct learned_function {
	uint64_t calls, self;		     /* in calls that ran with everything hooked */
	uint64_t tolerated, tolerated_until; /* self time that a burst has failed to explain */
	uint64_t strikes, last_strike;	     /* unexplained calls since the last burst */
};

void narrowing_init(struct narrowing *narrowing, unsigned depth_limit)
{
	*narrowing = (struct narrowing){ .depth_limit = depth_limit,
					 .wants_burst = true,
					 .wide_since = NEVER,
					 .strikes_needed = FEWEST_STRIKES,
					 .patience = 4 * SHORTEST_PAUSE };
}

void narrowing_free(struct narrowing *narrowing)
{
	map_free_pointers(&narrowing->learned);
	map_free(&narrowing->edges);
	map_free(&narrowing->late);
	map_free(&narrowing->unexplained);
}

void narrowing_widened(struct narrowing *narrowing, uint64_t now)
{
	narrowing->wide_since = narrowing->last_update = now;
	narrowing->wide_until = NEVER;
	narrowing->burst_cost = narrowing->satisfied_at = 0;
	narrowing->has_explained = false;
	map_foreach(entry, &narrowing->learned)
		((struct learned_function *)entry->pointer)->strikes = 0;
}

void narrowing_narrowed(struct narrowing *narrowing, uint64_t now)
{
	narrowing->wide_until = MIN(narrowing->wide_until, now);
	narrowing->ever_narrowed = true;
}

static struct learned_function *learn(struct narrowing *narrowing, uint64_t function)
{
	struct map_entry *entry = map_insert(&narrowing->learned, function);

	if (!entry->pointer) {
		entry->pointer = NEW(struct learned_function);
		if (narrowing->ever_narrowed)
			map_insert(&narrowing->late, function);
	}
	return entry->pointer;
}

bool narrowing_knows_root(const struct narrowing *narrowing, uint32_t root)
{
	return narrowing->depth_limit == 1 || map_find(&narrowing->edges, pair_key(0, root));
}

/*
 * The time in a step that a burst could explain, and whose time that is. An unhooked function shows
 * as its caller's own time, or by a known function turning up under a caller that never called it.
 */
static struct suspicion suspect_step(const struct narrowing *narrowing,
				     const struct traced_call *call, const struct call_step *step,
				     uint32_t caller, const struct map *sleepers)
{
	const struct learned_function *known = map_pointer(&narrowing->learned, step->function);
	uint64_t least =
		MAX(UNEXPLAINED_TIME, call->steps.items[0].duration / 4) + call->interrupted;

	if (caller && step->duration > least &&
	    !map_find(&narrowing->edges, pair_key(caller, (uint32_t)step->function)))
		return (struct suspicion){ caller, step->duration };
	if (narrowing->depth_limit && step->depth + 1 >= narrowing->depth_limit)
		return (struct suspicion){ 0 };
	if (!caller && !narrowing_knows_root(narrowing, (uint32_t)step->function))
		return (struct suspicion){ (uint32_t)step->function, 0 };
	if (known->calls && step->self > least &&
	    step->self > UNEXPLAINED_FACTOR * (known->self / known->calls) &&
	    !map_find(sleepers, step->function))
		return (struct suspicion){ (uint32_t)step->function, step->self };
	return (struct suspicion){ 0 };
}

/* Preemption and a hypervisor strike anywhere, so a slow path has to stand out from the rest. */
static bool stands_out(const struct narrowing *narrowing, uint64_t strikes, uint64_t now)
{
	uint64_t suspects = 0;

	if (strikes < narrowing->strikes_needed)
		return false;
	map_foreach(entry, &narrowing->learned) {
		const struct learned_function *known = entry->pointer;

		suspects += known->strikes && now < known->last_strike + LONGEST_PATIENCE;
	}
	return strikes >= narrowing->strikes_needed + suspects / 2;
}

static void consider_burst(struct narrowing *narrowing, struct suspicion suspicion, uint64_t now)
{
	struct learned_function *known = map_pointer(&narrowing->learned, suspicion.function);

	if (!known || (now < known->tolerated_until && suspicion.time <= known->tolerated))
		return;
	known->strikes = now < known->last_strike + LONGEST_PATIENCE ? known->strikes + 1 : 1;
	known->last_strike = now;
	if (suspicion.time && !stands_out(narrowing, known->strikes, now))
		return;
	if (suspicion.time)
		map_insert(&narrowing->unexplained, suspicion.function)->value = suspicion.time;
	if (now < narrowing->next_burst) {
		/* Without a burst a root has no tree at all, so it is paid for afterwards. */
		if (suspicion.time || narrowing->has_hurried)
			return;
		narrowing->has_hurried = true;
	}
	narrowing->wants_burst = true;
	narrowing->suspect = suspicion;
}

static bool is_like(const struct call_step *step, struct suspicion suspicion)
{
	return step->function == suspicion.function &&
	       (suspicion.time ? step->duration >= suspicion.time / 2 : !step->depth);
}

static void learn_whole_step(struct narrowing *narrowing, const struct call_step *step,
			     uint32_t caller, uint64_t now)
{
	struct learned_function *known = learn(narrowing, step->function);
	const struct suspicion *suspect = &narrowing->suspect;
	uint64_t unexplained = map_value(&narrowing->unexplained, step->function);

	if (unexplained &&
	    is_like(step, (struct suspicion){ (uint32_t)step->function, unexplained }))
		map_remove(&narrowing->unexplained, step->function);
	known->calls++;
	known->self += step->self;
	if (!map_insert(&narrowing->edges, pair_key(caller, (uint32_t)step->function))->value++)
		narrowing->has_explained |= caller == suspect->function;
	if (!narrowing->satisfied_at && (!suspect->function || is_like(step, *suspect)))
		narrowing->satisfied_at = now;
}

bool narrowing_observe(struct narrowing *narrowing, const struct traced_call *call,
		       const struct map *sleepers, uint32_t preempted)
{
	bool whole = call->start >= narrowing->wide_since && call->end <= narrowing->wide_until;
	uint32_t callers[MOST_CALL_FRAMES + 1];

	callers[0] = 0;
	vec_foreach(step, &call->steps) {
		uint32_t caller = callers[step->depth];

		if (step->function == preempted)
			continue;
		callers[step->depth + 1] = (uint32_t)step->function;
		if (whole) {
			learn_whole_step(narrowing, step, caller, call->end);
			continue;
		}
		learn(narrowing, step->function);
		if (!narrowing->wants_burst)
			consider_burst(narrowing,
				       suspect_step(narrowing, call, step, caller, sleepers),
				       call->end);
	}
	return whole;
}

static bool waits_for_a_root(const struct narrowing *narrowing)
{
	return narrowing->knows_cost && !narrowing->satisfied_at && !narrowing->suspect.time;
}

static bool is_burst_over(const struct narrowing *narrowing, uint64_t now)
{
	uint64_t length = now - narrowing->wide_since;

	if (narrowing->satisfied_at)
		return now >= narrowing->satisfied_at + BURST_TAIL;
	if (length < SHORTEST_IDLE_BURST)
		return false;
	if (waits_for_a_root(narrowing))
		return narrowing->burst_cost >
		       (narrowing->suspect.function ? BURST_COST_LIMIT : WAITING_SLACK);
	return !narrowing->suspect.function || narrowing->burst_cost > BURST_COST_LIMIT ||
	       length > LONGEST_BURST;
}

static double share_of(double budget)
{
	return budget > 0 ? budget : UNBUDGETED_SHARE;
}

/* A wait is paid for as it goes, and a quiet hour saves up nothing for a busy second. */
static void add_cost(struct narrowing *narrowing, uint64_t now, uint64_t cost, double budget)
{
	uint64_t passed = now - MIN(narrowing->last_update, now),
		 paid = (uint64_t)((double)passed * share_of(budget) * WAITING_PART);

	narrowing->last_update += passed;
	narrowing->burst_cost += cost;
	if (waits_for_a_root(narrowing))
		narrowing->burst_cost -= MIN(paid, narrowing->burst_cost);
}

void narrowing_update(struct narrowing *narrowing, uint64_t now, uint64_t cost, double budget)
{
	if (!narrowing->wants_burst || narrowing->wide_until != NEVER)
		return;
	add_cost(narrowing, now, cost, budget);
	if (!is_burst_over(narrowing, now))
		return;

	narrowing->wants_burst = false;
	narrowing->next_burst = MAX(narrowing->next_burst, now + SHORTEST_PAUSE);
	narrowing_charge(narrowing, narrowing->burst_cost, budget);
	if (!narrowing->suspect.time)
		return;
	if (narrowing->satisfied_at && narrowing->has_explained) {
		narrowing->strikes_needed = FEWEST_STRIKES;
		return;
	}

	/* Do not chase the same delay for ever. */
	struct learned_function *suspect = learn(narrowing, narrowing->suspect.function);
	narrowing->patience = MIN(2 * narrowing->patience, LONGEST_PATIENCE);
	narrowing->strikes_needed = MIN(2 * narrowing->strikes_needed, MOST_STRIKES);
	suspect->tolerated = 2 * narrowing->suspect.time;
	suspect->tolerated_until = now + narrowing->patience;
}

void narrowing_charge(struct narrowing *narrowing, uint64_t cost, double budget)
{
	narrowing->next_burst += MIN((uint64_t)((double)cost / share_of(budget)), LONGEST_PAUSE);
}
