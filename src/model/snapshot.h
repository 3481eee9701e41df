/* The answer to a query: finished, read-only, and valid for as long as its profile exists. */
#pragma once

#include "base/arena.h"
#include "base/units.h"
#include "model/query.h"
#include "model/tree.h"

struct profile;

#define PROC_PROFILE_UNKNOWN "*unknown*"

/* One sample, with the row of VIEW_STACKS in which it ends. */
struct track_sample {
	uint64_t time, amount;
	uint32_t row;
};

typedef VEC(struct track_sample) track_sample_vec;

struct snapshot {
	struct query query;
	struct arena arena;
	struct task_store *task_store; /* its share */
	struct tree views[VIEW_COUNT];
	const struct function *focus;

	struct session_start session;
	struct trigger trigger;
	struct status statuses[SOURCE_COUNT];
	uint64_t time;	       /* since the session began */
	uint64_t span;	       /* the time that the samples cover */
	enum weight_unit unit; /* of these three, and of `self` and `total` in views of samples */
	uint64_t samples, truncated;
	uint64_t unmasked; /* by a timer, in the functions that turn interrupts on */
	/*
	 * Those amounts are in 1 / `grain` of the unit. It is 1 unless imported samples have uneven
	 * periods, when whole ones would not give the true shares. Print an amount only through
	 * snapshot_count().
	 */
	uint64_t grain;
	uint64_t calls;	      /* the hits, waits or allocations that were counted */
	bool has_calls;	      /* they are worth showing beside the amounts */
	double sample_weight; /* the average, in the unit of the sampled event */
	bool has_holdings; /* the bytes are those still held, and each row's `rate` is their growth
			    */
	double growth;	   /* of all of them, a second */
	size_t threads;	   /* whose waits these are */
	bool has_nameless_threads; /* one of those stands for several */
	size_t idle_threads;	   /* that are hidden */
	bool is_live;		   /* so advice may name what can still be changed */
	bool has_scripts;
	bool is_proc_profile;	  /* the samples are from /proc/profile */
	bool is_stretch;	  /* a part of the time was chosen */
	struct snapshot *before;  /* the same query on the old profile or moment, or NULL */
	uint64_t tracing_span;	  /* the time that the counts of the graph cover */
	uint64_t narrowest_frame; /* that has a row in VIEW_STACKS; see struct stack_detail */
	track_sample_vec track;	  /* if the query asks for it and the profile has kept it */
	uint64_t losses[LOSS_KIND_COUNT]; /* since the start or the last reset */
	double own_cost, tracing_cost;	  /* shares of one CPU */
	double target_cost; /* share of the scope's CPU time, or negative if it was not measured */
	double idle;	    /* share of all CPUs, or negative if it was not measured */
	double scope_cpu;   /* the CPUs that the scope keeps busy, or negative likewise */
	double cpu_of_sample;	/* those that each grain of `samples` stands for, or 0 if unknown */
	bool is_cpu_shared_out; /* that is `scope_cpu` by the share of cycles, which vary in length
				 */
	unsigned probe_count;
	bool has_user_graph, has_dominated_rows;
	bool has_probe_with_calls;    /* that keeps its latest ones */
	uint32_t probe_measures;      /* of any probe */
	bool estimated[SOURCE_COUNT]; /* some of its figures are scaled */

	/* About the slow calls of all probes. */
	struct {
		uint64_t threshold;   /* the shortest */
		uint64_t unexplained; /* they found no room in the kernel */
		uint64_t unlisted;    /* they are only in the sums */
		bool may_be_missing, follows_p99, is_starting;
	} slow;

	/* About VIEW_ANNOTATION. */
	struct {
		const char *name, *note;   /* NULL until the code has been read */
		uint64_t samples, outside; /* in the function, and of those not in its code */
		enum code_form form;
		bool has_source;
		int position_width; /* of the widest address or line number */
	} code;

	/* The latest message for the user. */
	uint64_t message_serial;
	struct message message;
};

NEVER_NULL struct snapshot *snapshot_build(const struct profile *profile,
					   const struct query *query);
void snapshot_free(struct snapshot *snapshot);
/* Records that the kernel or functop could not keep, from all sources. */
uint64_t snapshot_lost(const struct snapshot *snapshot);
/* Whether it is known what each sample stands for; and whether that is CPU time. */
bool snapshot_knows_periods(const struct snapshot *snapshot);
bool snapshot_is_of_cpu_time(const struct snapshot *snapshot);
#define snapshot_has_estimates(snapshot) (memchr((snapshot)->estimated, true, SOURCE_COUNT) != NULL)

/* What holds for every count of a source, even one that has not moved since the trouble began. */
static inline uint32_t status_count_flags(const struct status *status)
{
	return (status->flags & STATUS_SLICED ? COUNT_ESTIMATED : 0) |
	       (status->flags & (STATUS_LOSSY | STATUS_INTERRUPTED | STATUS_TOO_LOW |
				 STATUS_LOST_UPDATES)
			? COUNT_PARTIAL
			: 0);
}

/* Whether it is of another tool's file. */
static inline bool snapshot_is_imported(const struct snapshot *snapshot)
{
	return snapshot->statuses[SOURCE_SCOPE].flags & STATUS_IMPORTED;
}

/* Whether its stacks end in the frames of waits, as with --off-cpu and --wall. */
static inline bool snapshot_has_waits(const struct snapshot *snapshot)
{
	return snapshot->unit == UNIT_NS && !snapshot_is_imported(snapshot);
}

static inline uint64_t snapshot_count(const struct snapshot *snapshot, uint64_t amount)
{
	return (amount + snapshot->grain / 2) / snapshot->grain;
}

/* The tree to fill in, or NULL if the query does not ask for it. */
static inline struct tree *view_wanted(struct snapshot *snapshot, enum view view)
{
	return snapshot->query.views & VIEW_BIT(view) ? &snapshot->views[view] : NULL;
}
