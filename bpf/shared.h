/* What the BPF programs and their loader agree on. */
#pragma once

#include <linux/types.h>

/* Unwind tables */

enum {
	TABLE_BLOCK_ROWS = 128,
	TABLE_MAX_BLOCKS = 1 << 16,
	TABLE_MAX_FILES = 4096,
	TABLE_VDSO_KEY = 1,
	TABLE_MOVED_CODE_KEY = 2, /* it never has a table, so its stacks are copied */
};

enum table_rule_kind {
	RULE_UNKNOWN, /* trust the frame pointer */
	RULE_FROM_SP,
	RULE_FROM_FP,
	RULE_PLT,
	RULE_END,
	RULE_SIGNAL,
	RULE_NEEDS_COPY, /* only user space can follow it */
	RULE_OPAQUE,
	RULE_SWITCH, /* the frame pointer leads to a caller that may be on another stack */
};

/* As in struct unwind_row. */
union table_rule {
	struct {
		__u32 cfa_offset : 28, kind : 4;
		__s16 fp_offset, return_offset;
	};
	__u64 bits;
};

/* A file's rows fill consecutive blocks. Unused rows have the largest offset. */
struct table_block {
	__u32 offsets[TABLE_BLOCK_ROWS]; /* in the file */
	union table_rule rules[TABLE_BLOCK_ROWS];
};

#define TABLE_BLOCKS(first, count) ((__u64)(first) << 32 | (count))

/* Counts by stack */

enum {
	COUNTS_MAX_STACKS = 1 << 16,
	COUNTS_MAX_BUCKETS = 1 << 18,
	COUNTS_MAX_CPUS = 4096,
	COUNTS_RING_SIZE = 1 << 24,
	COUNTS_KERNEL_FRAMES = 127,
	COUNTS_USER_FRAMES = 1024,
	COUNTS_LARGEST_COPY = 32 * 1024,
	/* Of a return value: smaller magnitudes have a bucket each. */
	COUNTS_EXACT_BELOW = 256,
};

/* A key without this bit is the serial of a probe, and counts hits whose stack found no room. */
#define COUNTS_STACK_KEY (1ULL << 63)

struct stack_count {
	__u64 hits, sum;
	__u64 finished, total_time, longest_time;
	__u64 overhead;	     /* the time that probes took below a call of the graph */
	__u64 longest_rough; /* of the calls of which the probes took more than half as long */
	__u64 unbucketed;    /* how often a histogram had no room */
};

struct count_settings {
	__u64 page_size, kernel_stack_size, own_namespace;
	__u64 code_address_mask; /* pointer authentication keeps its signature in the other bits */
	__u32 own_level, has_buckets, python_walks;
	__u32 has_python; /* an interpreter has been described */
	__u32 has_clocks; /* something is timed, so every probe notes the time that it takes */
	/* A copied stack takes bytes of credit, which come back once it has been dealt with. */
	__u64 copy_credit; /* it may fall below 0 */
	__u64 identified_file;
	__u64 interrupt_entries,
		interrupt_entries_size; /* the kernel's code that they come in by */
	__u64 lost_updates;		/* for want of room, where no stack's count can show it */
	__u64 missed_kprobes, missed_tracepoints; /* that came inside a lock of ours */
	__u8 ignored_cpus[COUNTS_MAX_CPUS];
};

enum count_bucket_kind {
	BUCKET_DURATION, /* by its limit, as in struct timing_bucket */
	BUCKET_ARGUMENT, /* by the value with all but the top bit of its magnitude cleared */
	BUCKET_RESULT,	 /* the same, from COUNTS_EXACT_BELOW on */
};

struct count_bucket {
	__u64 stack, kind, value;
};

enum new_stack_user_part {
	USER_FRAMES_WHOLE,
	USER_FRAMES_CUT,
	USER_STACK_COPY, /* struct pt_regs, and then the stack's bytes */
};

/*
 * Sent once for each new stack; after that its hits are only counted. In the kernel it is followed
 * by room for COUNTS_KERNEL_FRAMES, and then comes the user part. Frames go from the innermost out.
 */
struct new_stack_record {
	__u64 key, time;
	__u32 pid, tid, probe_serial;
	__u32 is_in_kernel, kernel_size;
	__u32 user_part, user_size, credit;
	__u32 has_python; /* a struct python_stack with the same key comes after it in the ring */
	__u32 call;	  /* in the graph: which call it is, below the path with the key `parent` */
	__u64 parent;
	__u64 label; /* of a probe: see enum probe_label */
	char comm[16];
};

/* In nanoseconds. When `spent` reaches `alarm_at`, that becomes 0 and a short record is sent. */
struct cost_meter {
	__u64 spent, outside; /* the second is the part that fell on others than the scope */
	__u64 hits;	      /* in the scope */
	__u64 alarm_at;
};

/*
 * Begins each value of the maps that hold what is under way. The kernel evicts nothing from them:
 * user space deletes an entry once its thread or process has gone, or its epoch, if any, is over.
 */
struct tenant {
	__u32 id, epoch;
};

/* Probes */

enum {
	PROBE_MAX_PROBES = 1024,
	PROBE_MAX_SITES = 8192,
	PROBE_MAX_OPEN_CALLS = 1 << 18,
	PROBE_MAX_CLAIMS = 1 << 16,
	PROBE_MAX_ARGUMENTS = 8,
	/* No probe is hit often enough for smaller values to wrap a sum round. */
	PROBE_SUM_UNIT = 1 << 20,
	PROBE_TEXT_SIZE = 64,
	PROBE_KEY_SIZE = 256,
	PROBE_MAX_KEYS = 1000,	  /* of one probe */
	PROBE_MAX_LOADS = 8,	  /* of one expression */
	PROBE_FRACTION_BITS = 20, /* that a sum of floating-point numbers keeps */
	PROBE_MAX_CALL_RINGS = 32,
	PROBE_KEPT_CALLS = 32,
	PROBE_NO_REGISTER = 0xff,
};

/* A link's cookie: the process or 0 for any, the round in which it was made, and the site. */
#define PROBE_COOKIE(pid, round, site) ((__u64)(pid) << 32 | (__u64)(round) << 16 | (site))

/* Where links have no cookies, a small program for each leaves this for the real one. */
struct relayed_cookie {
	__u64 cookie, thread;
};

enum probe_text {
	TEXT_NEVER,
	TEXT_MAYBE,
	TEXT_FOR_SURE
};

/* base + index * scale + offset, or what memory holds there. Registers are offsets in pt_regs. */
struct probe_operand {
	__s32 offset;
	__u8 base, index, scale;
	__u8 size; /* 0 if there is no such operand */
	__u8 is_in_memory, is_signed;
	__u8 text; /* enum probe_text */
};

enum expression_form {
	EXPRESSION_NONE,
	EXPRESSION_WHOLE, /* a number */
	EXPRESSION_FLOAT,
	EXPRESSION_DOUBLE,
	EXPRESSION_TEXT,
};

/* An operand, and the way from it through memory. */
struct probe_expression {
	struct probe_operand start;
	__s32 offsets[PROBE_MAX_LOADS +
		      1]; /* each is added before a load, and the next one at the end */
	__u16 text_size;  /* with the NUL */
	__u8 form;	  /* enum expression_form */
	__u8 loads, last_size;
	__u8 left_shift, right_shift; /* which leave the bits of the value */
	__u8 is_signed, is_in_kernel;
};

enum key_form {
	KEY_NONE,
	KEY_NUMBER, /* a floating-point one is a double */
	KEY_TEXT,
	KEY_UNREADABLE,
};

/* What `by=` has read. */
struct probe_key {
	__u64 value; /* of text, its hash */
	__u32 form, probe_serial;
	__u64 text[PROBE_KEY_SIZE / 8]; /* filled up with zeros */
};

/* Tells apart the rows of one stack. Any other number is that of a key in the map of keys. */
enum probe_label {
	LABEL_NONE,
	LABEL_UNREADABLE,
	LABEL_OTHER,
};

/* Relative to the site. */
struct probe_span {
	__s32 start;
	__u32 size;
};

enum probe_role {
	ROLE_ENTRY = 1 << 0,
	ROLE_RETURN = 1 << 1,
	ROLE_JUMP_OUT = 1 << 2,	   /* the call goes on in code that is not probed */
	ROLE_MAY_PASS_ON = 1 << 3, /* to another entry of the probe, by a jump */
	ROLE_MAY_BE_PASSED_TO = 1 << 4,
	ROLE_ENDS_LOOP = 1 << 5, /* an exit of a function that passes calls on to itself */
	ROLE_GO = 1 << 6,
	ROLE_CALL = 1 << 7,
	ROLE_TAIL_CALL = 1 << 8,
	ROLE_STATIC = 1 << 9,	   /* it is anywhere in a function */
	ROLE_OPENS_SPAN = 1 << 10, /* an entry whose call lasts until its thread meets the next */
	ROLE_ENDS_SPAN = 1 << 11,
};

struct graph_site {
	__u64 identity,
		callee; /* of the function that it is in, and of the one that it calls; or 0 */
	__s32 entry;	/* of its function, relative to the site */
	__u32 call, ended_call; /* the numbers of the call that it makes, and of the one just before
				   it */
	__s16 saved_return; /* from the frame's top, if the return address has moved since the entry
			     */
	__u8 size, is_from_fp; /* of the instruction; and what `frame_size` counts from */
};

struct probe_site {
	__u64 hits;
	__u32 probe, roles;
	__u32 newest_round; /* while links of that round take over from older ones; else 0 */
	__u32 trap_cost;    /* in nanoseconds, which is taken off the times of calls */
	__u32 usual_cost;   /* of the program, when that was last timed; or 0 */
	__u32 frame_size;   /* how far the stack pointer has moved since the entry */
	struct probe_span wrappers[2]; /* calls from here have been counted already */
	struct probe_span own_code[2];
	struct graph_site graph;
	struct probe_operand jump_target; /* a jump to its own code is no exit */
	struct probe_operand result, arguments[PROBE_MAX_ARGUMENTS];
	struct probe_expression sum, hist, tested, by;
};

enum probe_relation {
	RELATION_LESS = 1 << 0,
	RELATION_EQUAL = 1 << 1,
	RELATION_GREATER = 1 << 2,
};

struct probe_state {
	__u32 serial; /* unlike the index, never used again */
	__u32 epoch;  /* a new one forgets the calls that are open; no two probe sets share one */
	__u32 is_enabled, is_timed;
	__u32 first_of_set; /* the probe whose meter it is charged to */
	__u32 call_ring;    /* from 1, or 0 to keep no calls */
	__u32 relations;    /* to `limit`, in which a call counts */
	__u64 limit;	    /* of text, its hash; of a floating-point number, its real_order() */
	__u64 threshold;    /* calls that last this long are explained; or 0 */
	__u64 longest_explained; /* since user space last looked */
	__u64 unexplained_calls; /* that were slow, and for which there was no room */
	__u64 key_count;
	__u32 depth, slow_calls; /* of a graph; the second is its slot, from 1 */
	__u64 least_root_time;	 /* of a graph: shorter calls of its root are not counted */
	__u64 unlogged_roots; /* that were long enough, and of which not all callees were counted */
	__u64 moved_calls;    /* that ended in another thread */
	__u64 unread_values;  /* whose page was not in memory */
	__u64 untimed_calls;  /* for which there was no room while they were open */
	struct cost_meter meter;
	__u64 outsider_hits;
	__u64 jumped_out;	     /* calls whose time ended at a jump */
	__u64 unfollowed_tail_calls; /* for which their frame had no level left */
	__u64 longest_unkept;	     /* of the slow calls that found no slot to write to */
	__u64 summed_units; /* the magnitudes that `sum=` has added up, in PROBE_SUM_UNITs */
};

/* Turns the bits of a double into a signed number that compares as the double does. */
static inline __u64 real_order(__u64 bits)
{
	return (__s64)bits < 0 ? -(bits << 1 >> 1) : bits;
}

/* Of the zero-filled text of a key. `if` compares texts by this. */
static inline __attribute__((always_inline)) __u64 key_text_hash(const struct probe_key *key)
{
	__u64 hash = 0;

	for (__u64 i = 0; i < PROBE_KEY_SIZE / 8 && key->text[i]; i++) {
		hash = ((hash + 1) * 0x9e3779b97f4a7c15 ^ key->text[i]) * 0xd6e8feb86659fd93;
		hash = (hash ^ hash >> 32) * 0xd6e8feb86659fd93;
		hash ^= hash >> 32;
	}
	return hash;
}

struct probe_call {
	__u64 sequence; /* odd while it is being written */
	__u64 serial, stack, time, duration, result;
	__u32 pid, tid, site, probe_serial;
	__u32 ending; /* the role of the exit that it took, or 0 */
	__u32 known;  /* a bit for each argument that could be read */
	char comm[16];
	__u64 arguments[PROBE_MAX_ARGUMENTS];
	char texts[PROBE_MAX_ARGUMENTS][PROBE_TEXT_SIZE];
	__u8 text_sizes[PROBE_MAX_ARGUMENTS]; /* with the NUL; 0 if unreadable */
};

struct probe_call_ring {
	__u64 serial;
	struct probe_call calls[PROBE_KEPT_CALLS];
};

/* The graph of user calls */

enum {
	GRAPH_MAX_ROOTS = 8,
	GRAPH_MAX_DEPTH = 64,
	GRAPH_MAX_TAIL_CALLS = 4,
	GRAPH_MAX_LOGS = 256,
	GRAPH_MAX_STEPS = 256,
	GRAPH_KEPT_CALLS = 5,
	/* With spare ones, so that a slow call need not wait for a slot that is being written. */
	GRAPH_SLOW_SLOTS = GRAPH_KEPT_CALLS + 3,
};

struct graph_step {
	__u64 path, start, duration, self;
	__u32 overhead; /* up to four seconds */
	__u32 is_timed; /* it has returned, in the thread that it began in */
};

/* One call of a root, as it ran. */
struct graph_log {
	__u64 sequence; /* odd while it is being written */
	__u64 owner;	/* the key of the root's frame; once it is kept, the serial of its probe */
	__u64 time;
	__u32 tid, cpu, step_count, is_partial;
	char comm[16];
	struct graph_step steps[GRAPH_MAX_STEPS];
};

/* Names of kernel addresses */

struct name_request {
	__u64 address;
	char answer[256]; /* "NAME+OFFSET/SIZE", and then " [MODULE]" if there is one */
};
