/* What the kernel reports about running tasks, decoded. Each is one allocation; free() it. */
#pragma once

#include "base/clock.h"
#include "linux/procfs.h"
#include "model/event.h"
#include "symbols/arch/user_stack.h"

enum record_kind {
	RECORD_SAMPLE,
	RECORD_COUNTED_STACK, /* one that a BPF program has begun to count under a key */
	RECORD_MAPPING,
	RECORD_BPF_CODE,
	RECORD_COMM,
	RECORD_EXEC, /* with the new comm */
	RECORD_FORK, /* of a thread too */
	RECORD_EXIT,
	RECORD_JOIN,  /* a process has come into the scope by its name or its cgroup */
	RECORD_ALARM, /* it only wakes the model thread: see struct cost_meter */
	RECORD_LOSS,
};

enum user_part {
	USER_NONE, /* a kernel thread */
	USER_NATIVE,
	USER_FOREIGN, /* a 32-bit process: only its ip is usable */
	USER_WALKED,  /* by a BPF program, to the end */
	USER_CUT,     /* the same, but not to the end */
	/* Only in a file. `user_frames` has a chain, or the ip of another processor's `other`
	 * stack. */
	USER_CHAIN,
	USER_OTHER,
};

struct counted_as {
	uint64_t key;
	uint32_t owner;
	uint32_t call; /* in a user graph: which call it is, below the path with the key `parent` */
	uint64_t parent;
	bool is_in_scope; /* when the record came */
	bool was_found;	  /* its thread was waiting already, and the key is of that wait alone */
	uint32_t credit;  /* that its copy of the stack has taken */
	uint64_t label;	  /* of a probe: which of the stack's rows it is */
	char comm[COMM_SIZE];

	/* These follow from its owner. */
	bool is_in_tracepoint, skips_callee;
	bool is_waker;	  /* it has ended a wait, maybe in an interrupt */
	bool is_stranger; /* a waker outside the scope, whose mappings nobody follows */
};

struct sample_record {
	uint64_t event_id, period;
	uint32_t cpu, set_serial;
	struct numbers kernel_frames; /* innermost first */
	uint64_t precise_kernel_ip;   /* from just before the interrupt that took those; or 0 */
	bool is_precise;	      /* the user's ip may be from just before it too */
	bool is_in_guest;	      /* the thread was running a virtual machine */
	enum user_part user_part;
	struct user_stack user;
	bool filled_the_copy; /* the stack goes on past the bytes that were copied, or the chain */
	struct numbers user_frames; /* if they have been walked */
	const struct other_stack *other;
	struct counted_as counted;
	struct numbers runtime_frames; /* as a runtime's reader in BPF has written them */
	/* Of a thread that was found asleep, whose runtime's frames have not been read; else 0. */
	struct {
		uint64_t thread, thread_pointer; /* the first is the key of its open wait */
	} sleeper;
};

/* A BPF function or trampoline that the kernel has loaded, or is about to free. */
struct bpf_code {
	uint64_t start, end;
	const char *name;
	bool is_gone;
};

struct record {
	enum record_kind kind;
	uint64_t time; /* CLOCK_MONOTONIC */
	uint32_t pid, tid;
	size_t size;
	union {
		struct sample_record sample;
		struct code_mapping mapping;
		struct bpf_code bpf_code;
		const char *comm;
		struct {
			uint32_t pid, tid;
		} parent;
		bool is_at_exec; /* of a join: or at a change of its name */
		struct loss loss;
	};
	uint64_t payload[]; /* what the pointers above point to */
};

typedef VEC(struct record *) record_vec;

/* A copy of `fields`, with room for a payload. */
static inline struct record *record_create(const struct record *fields, size_t payload_size)
{
	struct record *record = xmalloc(sizeof(*record) + payload_size);

	*record = *fields;
	record->size = sizeof(*record) + payload_size;
	return record;
}

static inline struct record *record_of_loss(enum loss_kind kind, uint64_t count)
{
	return record_create(&(struct record){ RECORD_LOSS, clock_now(), .loss = { kind, count } },
			     0);
}
