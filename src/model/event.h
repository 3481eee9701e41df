/*
 * Everything that a source can say. A recording is these events on disk, so the numbers in the
 * enums are part of the file format (doc/recording.md): add to them, never renumber.
 *
 * Ids count from 1 in order of definition, and 0 means none. Times are nanoseconds since the
 * session began. Strings are never NULL, and belong to the sender.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct numbers {
	const uint64_t *items;
	size_t count;
};

struct session_start {
	uint64_t started; /* nanoseconds since 1970 */
	const char *host, *kernel, *machine;
};

enum image_kind {
	IMAGE_FILE,
	IMAGE_KERNEL,
	IMAGE_JIT,
	IMAGE_NONE,
	IMAGE_SCRIPT, /* a source file that a runtime runs: the addresses in it are lines */
};

struct image {
	uint32_t id, kind;
	const char *name, *path, *build_id;
	const char *language; /* of a runtime's code, such as "python"; else empty */
};

static inline const char *image_language(const struct image *image)
{
	return *image->language		     ? image->language
	       : image->kind == IMAGE_KERNEL ? "kernel"
					     : "native";
}

enum function_flag {
	FUNCTION_INLINED = 1 << 0,
	FUNCTION_UNNAMED = 1 << 1,   /* `note` says why */
	FUNCTION_MARKER = 1 << 2,    /* not code: [truncated] and its like */
	FUNCTION_INTERRUPT = 1 << 3, /* the kernel's way into or out of an interrupt */
	FUNCTION_RELATIVE = 1 << 4,  /* the addresses of its locations count from its start */
	FUNCTION_KEY = 1 << 5,	     /* a marker on top of a probe's stack: what `by=` has read */
	FUNCTION_NUMBER = 1 << 6,    /* of a key: its name is a number in decimal */
};

struct function {
	uint32_t id, image_id, flags;
	uint64_t address; /* as linked, or its column in a script; 0 where the name alone identifies
			     it */
	const char *name, *note;
	uint32_t size;			/* in bytes, where the source says; else 0 */
	uint32_t first_line, last_line; /* where the source says; else 0 */
	const char *file;		/* of its source, likewise. That of a script is its image */
	/* The catalog fills in these. */
	const struct image *image;
	const struct function *original; /* see function_original() */
};

static inline bool function_is_inlined(const struct function *function)
{
	return function && function->flags & FUNCTION_INLINED;
}

/*
 * A runtime inlines a function at one moment and not at the next, so that is only a mark on a
 * frame. The marked form is defined after the plain one, and is the same function in every list.
 */
static inline const struct function *function_original(const struct function *function)
{
	return function && function->original ? function->original : function;
}

static inline bool function_is_in_script(const struct function *function)
{
	return function && function->image->kind == IMAGE_SCRIPT;
}

/* Whether its frames come with their lines, so that no program is needed to find them. */
static inline bool function_has_lines(const struct function *function)
{
	return function_is_in_script(function) || (function && *function->file);
}

/* A code address. It is defined again whenever better names arrive. */
struct location {
	uint32_t id, image_id;
	uint64_t address;
	struct numbers functions; /* the real one, then those inlined into it, outermost first */
	struct numbers lines;	  /* in each of those, if another tool's file has said */
};

enum stack_flag {
	STACK_TRUNCATED = 1 << 0
};

/* A stack is its innermost location on top of a shorter stack. */
struct stack {
	uint32_t id, parent, location;
	uint32_t flags; /* those of the root hold for the whole stack */
};

enum task_flag {
	TASK_IDLE = 1 << 0,
	TASK_UNKNOWN = 1 << 1,	 /* the source does not say whose samples these are */
	TASK_INTERRUPT = 1 << 2, /* no thread, but a timer or a device that has ended a wait */
};

/* A thread under one name. `birth` tells apart processes that had the same PID. */
struct task {
	uint32_t id, pid, tid, birth, flags;
	const char *comm, *process_comm, *cgroup;
	const char *command; /* the start of its process's command line, as first seen; or empty */
};

struct sample {
	uint32_t task, stack;
	uint64_t weight;  /* of all that the event stands for */
	uint64_t repeats; /* how many samples it stands for, besides the first */
	uint64_t calls;	  /* the hits, waits or allocations, if they were counted and not sampled */
};

/* Waits of one stack that another stack has ended. The first ends in the frame of the wait. */
struct waking {
	uint32_t task, stack, waker_task, waker_stack;
	uint64_t time, calls;
};

/*
 * By how much what a stack holds has changed. Both wrap round, so they may be read with a sign. One
 * without a time is what was held before the start.
 */
struct holding {
	uint32_t task, stack;
	uint64_t bytes, blocks;
};

enum loss_kind {
	LOSS_SAMPLES,
	LOSS_PROCESS_RECORDS, /* forks, execs and mappings */
	LOSS_THROTTLES,
	LOSS_TRACE_EVENTS,
	LOSS_CALLS, /* traced calls with a missing end */
	LOSS_KIND_COUNT
};

/* Whether it is of records that the kernel or functop could not keep. */
static inline bool loss_is_of_records(enum loss_kind kind)
{
	return kind == LOSS_SAMPLES || kind == LOSS_PROCESS_RECORDS || kind == LOSS_TRACE_EVENTS;
}

struct loss {
	uint32_t kind;
	uint64_t count;
};

/* Moves the clock on. The figures are for the time since the last tick. */
struct tick {
	uint64_t own_cpu, tracing_cpu;
	uint64_t idle_cpu, all_cpu;
	uint64_t scope_cpu, added_cpu; /* what the scope has used, and what of that was our doing */
};

enum source {
	SOURCE_SCOPE,
	SOURCE_SAMPLING,
	SOURCE_SYMBOLS,
	SOURCE_TRACING,
	SOURCE_PROBES,
	SOURCE_COUNT
};
enum source_state {
	STATE_OFF,
	STATE_STARTING,
	STATE_RUNNING,
	STATE_PAUSED,
	STATE_ENDED,
	STATE_FAILED
};

enum status_flag {
	STATUS_FLAT = 1 << 0, /* the function tracer, not the graph */
	STATUS_NARROWED = 1 << 1,
	STATUS_INTERRUPTED = 1 << 2, /* tracing stopped for a while, so counts are too low */
	STATUS_SLICED = 1 << 3,	     /* tracing went over its budget, so counts are estimates */
	STATUS_LOSSY = 1 << 4,	     /* trace records were lost, so counts are too low */
	STATUS_IMPORTED =
		1 << 8, /* of the scope: another tool's file, which says nothing of costs */
	STATUS_PROC_PROFILE = 1 << 9,  /* of sampling: the kernel's own profile, /proc/profile */
	STATUS_TIMER = 1 << 10,	       /* of sampling: it cannot fire while interrupts are off */
	STATUS_ROUND_RATE = 1 << 11,   /* of sampling: it may keep step with a periodic job */
	STATUS_TOO_LOW = 1 << 12,      /* with STATUS_SLICED: the estimates are only lower bounds */
	STATUS_LOST_UPDATES = 1 << 13, /* a table in the kernel was full, so counts are too low */
	STATUS_UNCOVERED = 1 << 14,   /* of sampling: much of the scope's CPU time has no samples */
	STATUS_MULTIPLEXED = 1 << 15, /* of sampling: the counter ran only part of the time */
	STATUS_MASKABLE = 1 << 16, /* of sampling: a counter that has the limit of STATUS_TIMER */
	STATUS_HELD = 1 << 17,	   /* of sampling: the bytes are those that have not been freed */
	STATUS_MISSED_FREES = 1 << 18, /* with that: only stacks that look like leaks are counted */
	STATUS_LOST_WAKERS = 1 << 19,  /* of sampling: who ended some waits is not known */
	STATUS_BARE_LOOPS = 1 << 20,   /* of sampling: a JVM has not noted what it inlined there */
	STATUS_NO_PERIODS = 1 << 21, /* of sampling: a file does not say what a sample stands for */
	STATUS_LOST_SUSPENDED = 1 << 22, /* of the scope: samples were lost only under Ctrl-Z */
};

/* Only samples are scaled to an average weight. In the other units a weight is the amount. */
enum weight_unit {
	UNIT_SAMPLES,
	UNIT_HITS,
	UNIT_NS,
	UNIT_BYTES,
	UNIT_CPU_NS, /* what another tool has made of its samples, which are the `calls` */
	UNIT_ITEMS,  /* whatever else it has counted, such as objects */
	UNIT_COUNT
};

struct status {
	uint32_t source, state, flags;
	uint32_t generation;	       /* of tracing: a new one starts its counts from zero */
	const char *summary, *problem; /* for people: nothing may depend on their words */
	uint64_t code_size; /* with STATUS_PROC_PROFILE: the bytes of the kernel's code */
	uint32_t unit;	    /* of sampling; a new one starts its counts from zero */
	const char *event;  /* of sampling: as perf names it, or else a word for the kind of file */
	uint32_t unwatched_children; /* of the scope: those that were there before it was chosen */
};

enum message_level {
	MESSAGE_INFO,
	MESSAGE_PROBLEM,
	MESSAGE_OUTPUT,
	MESSAGE_DEBUG
};

struct message {
	uint32_t level;
	const char *text;
};

/* A node of the timed call tree. */
struct call_path {
	uint32_t id, parent, function;
};

enum count_flag {
	COUNT_ESTIMATED = 1 << 0,  /* scaled up from slices of time */
	COUNT_PARTIAL = 1 << 1,	   /* some calls may be missing */
	COUNT_UNBUCKETED = 1 << 2, /* some calls are missing from a histogram */
	COUNT_IN_USER_CODE = 1 << 3,
	COUNT_UNOPENED = 1 << 4, /* it makes calls that are not probed */
	COUNT_WRAPPED = 1 << 5,	 /* of a probe: its sums may have passed 64 bits */
	COUNT_UNTIMED = 1 << 8,	 /* from a trace without timestamps, so there is no rate */
};

struct path_timing {
	uint32_t path, flags;
	uint64_t calls, total, self, max;
	struct numbers histogram; /* pairs: longest duration of a bucket, calls in it */

	/* In user code: the calls that began; and the probes' time, which the times leave out. */
	uint64_t entries, overhead;
	const char *lines;	 /* of the calls, in the caller's source */
	const char *system_call; /* the kernel functions that it enters itself */
	uint64_t longest_rough;	 /* of the calls of which the probes took more than half as long */
	uint32_t order; /* a callee with a lower one is called before its siblings; 0 if unknown */
};

enum step_field {
	STEP_FUNCTION,
	STEP_DEPTH,
	STEP_START,
	STEP_DURATION,
	STEP_SELF,
	STEP_FIELDS
};

/* One call of a root as it ran. The event's time is its start. */
struct kept_call {
	uint32_t tid, cpu, flags;
	const char *comm;
	struct numbers steps; /* STEP_FIELDS numbers for each call, in order of entry */
};

struct function_calls {
	uint32_t function, caller, flags;
	uint64_t calls;
};

/* One line of the flat tracer's event list. */
struct function_hit {
	uint32_t function, caller, tid, cpu;
	uint64_t kernel_time;
	const char *comm, *context;
};

enum probe_measure {
	MEASURE_SUM = 1 << 0,
	MEASURE_HIST = 1 << 1,
	MEASURE_TIME = 1 << 2,
	MEASURE_RESULT = 1 << 3,
	MEASURE_SUM_IS_SIGNED = 1 << 4,
	MEASURE_HIST_IS_SIGNED = 1 << 5,
	MEASURE_RESULT_IS_SIGNED = 1 << 6,
	MEASURE_REAL_SUM = 1 << 7, /* instead of MEASURE_SUM: it counts in 1 / REAL_SUM_SCALE */
	MEASURE_KEY = 1 << 8,
	MEASURE_SLOW = 1 << 9,
	MEASURE_AT_POINT = 1 << 10, /* its stacks end in the function that has the static probe */
	MEASURE_ANY_SUM = MEASURE_SUM | MEASURE_REAL_SUM,
};

#define REAL_SUM_SCALE 0x1p20

struct probe {
	uint32_t id, function, state, flags;
	const char *note, *spec;
	uint32_t measures;
	const char *sum_name, *hist_name, *key_name;
	uint64_t threshold;   /* of slow calls */
	uint64_t unexplained; /* slow calls for which there was no room, since the last reset */
};

/* The lists are pairs: a bucket's longest duration or its value nearest 0, and its calls. */
struct probe_hits {
	uint32_t probe, stack;
	uint64_t calls;
	uint32_t flags;
	uint64_t sum; /* wraps round, so it may be read with a sign */
	uint64_t finished, total_time, longest_time;
	struct numbers durations, values, results;
	uint64_t overhead;	/* the probes' time, which the durations leave out */
	uint64_t longest_rough; /* as in struct path_timing */
};

enum argument_form {
	ARGUMENT_UNREAD,
	ARGUMENT_SIGNED,
	ARGUMENT_UNSIGNED,
	ARGUMENT_ADDRESS,
	ARGUMENT_TEXT,
	ARGUMENT_CUT_TEXT,
	ARGUMENT_DOUBLE,
	ARGUMENT_FLOAT,
};

enum call_flag {
	CALL_FINISHED = 1 << 0,
	CALL_RETURNED = 1 << 1, /* so there is a result */
	CALL_END_UNSEEN =
		1 << 2, /* of a slow call: it is not running, and was not seen to finish */
	CALL_KEY_IS_NUMBER = 1 << 3,
	CALL_HAS_KEY = 1 << 4,
};

/* One call of a probed function. The event's time is its start; it comes again when it finishes. */
struct probed_call {
	uint32_t probe, stack, pid, tid, flags;
	uint64_t serial, duration, result;
	const char *comm;
	const char *names, *texts; /* a line for each argument */
	struct numbers arguments;  /* pairs: enum argument_form, value */
};

/* Whether nothing more will come of a slow call. */
static inline bool call_is_over(uint32_t flags)
{
	return flags & (CALL_FINISHED | CALL_END_UNSEEN);
}

/* What a thread can be doing. */
enum thread_state {
	THREAD_ASLEEP,
	THREAD_ON_DISK,
	THREAD_UNINTERRUPTIBLE,
	THREAD_STOPPED,
	THREAD_WITHOUT_CPU,
	THREAD_RUNNING,
	THREAD_UNATTRIBUTED,
	THREAD_STATE_COUNT
};

enum part_field {
	PART_STATE,
	PART_STACK, /* unless the thread is running, it ends in the frame of its state */
	PART_WAKER_TASK,
	PART_WAKER_STACK, /* both 0 unless someone has ended a wait */
	PART_TIME,
	PART_COUNT, /* of waits or samples */
	PART_FIELDS
};

/* A slow call, as it stands at the event's time. It comes again for as long as it runs. */
struct explained_call {
	struct probed_call call;
	uint64_t age; /* since its start */
	const char *key;
	struct numbers parts; /* PART_FIELDS numbers for each; their times add up to the duration */
	uint64_t summed; /* if not 0: it is only the duration and the parts of that many calls */
};

/* Why `record --keep` has written the file. It is a definition, so its times are fields. */
struct trigger {
	const char *condition; /* as --when took it, or "SIGUSR1"; empty if there is no trigger */
	const char *reason;    /* for people */
	uint64_t time;
	uint64_t trouble_from, trouble_to; /* the time in which the condition was seen to hold */
};

enum event_kind {
	EVENT_SESSION = 1,
	EVENT_IMAGE,
	EVENT_FUNCTION,
	EVENT_LOCATION,
	EVENT_STACK,
	EVENT_TASK,
	EVENT_SAMPLE,
	EVENT_LOSS,
	EVENT_TICK,
	EVENT_STATUS,
	EVENT_MESSAGE,
	EVENT_CALL_PATH,
	EVENT_PATH_TIMING,
	EVENT_KEPT_CALL,
	EVENT_FUNCTION_CALLS,
	EVENT_FUNCTION_HIT,
	EVENT_PROBE,
	EVENT_PROBE_HITS,
	EVENT_PROBED_CALL,
	EVENT_EXPLAINED_CALL,
	EVENT_WAKING,
	EVENT_HOLDING,
	EVENT_TRIGGER,
	EVENT_KIND_LIMIT
};

struct event {
	enum event_kind kind;
	uint64_t time; /* 0 for a definition */
	union {
		struct session_start session;
		struct image image;
		struct function function;
		struct location location;
		struct stack stack;
		struct task task;
		struct sample sample;
		struct loss loss;
		struct tick tick;
		struct status status;
		struct message message;
		struct call_path call_path;
		struct path_timing path_timing;
		struct kept_call kept_call;
		struct function_calls function_calls;
		struct function_hit function_hit;
		struct probe probe;
		struct probe_hits probe_hits;
		struct probed_call probed_call;
		struct explained_call explained;
		struct waking waking;
		struct holding holding;
		struct trigger trigger;
	};
};

/* Whether it adds to the counts, as opposed to defining or announcing something. */
static inline bool event_counts(enum event_kind kind)
{
	return kind == EVENT_SAMPLE || kind == EVENT_LOSS || kind == EVENT_TICK ||
	       kind == EVENT_PATH_TIMING || kind == EVENT_KEPT_CALL ||
	       kind == EVENT_FUNCTION_CALLS || kind == EVENT_FUNCTION_HIT ||
	       kind == EVENT_PROBE_HITS || kind == EVENT_PROBED_CALL ||
	       kind == EVENT_EXPLAINED_CALL || kind == EVENT_WAKING || kind == EVENT_HOLDING;
}

/* Returns false for an event that makes no sense, such as one with an undefined id. */
typedef bool event_handler(void *context, const struct event *event);
