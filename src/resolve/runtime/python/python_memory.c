#include "resolve/runtime/python/python_memory.h"

#include "base/bounded_call.h"

#include <sys/uio.h>

typedef struct reading *python_handle;
#define PYTHON_STEP static
#define bounded(index, count) ((index) % (count))
#include "bpf/python_walk.h"

struct reading {
	struct python_walk walk;
	uint32_t tid;
	uint64_t code;	      /* the address of the one that is wanted, or 0 for a stack */
	uint64_t id;	      /* of that one */
	struct map announced; /* a byte_vec by id */
};

struct reading_call {
	struct bounded_call base;
	struct reading *reading;
};

static inline struct python_walk *python_walk_of(python_handle handle)
{
	return &handle->walk;
}

static inline bool python_read(const struct python_walk *walk, void *into, __u64 size,
			       __u64 address)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): the address is another process's */
	struct iovec theirs = { (void *)(uintptr_t)address, size };

	return process_vm_readv((pid_t)((const struct reading *)walk)->tid,
				&(struct iovec){ into, size }, 1, &theirs, 1, 0) == (ssize_t)size;
}

static inline bool python_is_announced(const struct python_walk *walk, __u64 id)
{
	return map_find(&((const struct reading *)walk)->announced, id);
}

static inline bool python_announce(struct python_walk *walk, __u64 size)
{
	byte_vec *bytes = NEW(byte_vec);

	vec_append(bytes, &walk->code, sizeof(walk->code));
	vec_append(bytes, walk->code_bytes, size);
	map_insert(&((struct reading *)walk)->announced, walk->code.id)->pointer = bytes;
	return true;
}

static void read_memory(void *argument)
{
	struct reading *reading = ((struct reading_call *)argument)->reading;

	if (reading->code) {
		reading->id = python_identify_code(reading, reading->code);
		return;
	}
	for (size_t step = 0; step < PYTHON_MAX_STEPS && python_step(reading); step++)
		;
}

static void free_reading(struct reading *reading)
{
	map_foreach(entry, &reading->announced)
		vec_free((byte_vec *)entry->pointer);
	map_free_pointers(&reading->announced);
	free(reading);
}

static void discard(void *argument)
{
	free_reading(((struct reading_call *)argument)->reading);
}

/* NULL if the process does not answer. */
static struct reading *run(uint32_t tid, const struct python_program *program,
			   uint64_t thread_pointer, uint64_t code, struct python_codes *codes)
{
	struct reading *reading = NEW(struct reading);
	struct reading_call call = { { read_memory, discard, CAUSE_TASK(tid) }, reading };

	reading->tid = tid;
	reading->code = code;
	reading->walk.program = *program;
	reading->walk.salt = program->serial;
	python_begin(&reading->walk, thread_pointer, 0);
	if (!bounded_call_run(&call.base, sizeof(call)))
		return NULL;
	map_foreach(entry, &reading->announced) {
		const byte_vec *bytes = entry->pointer;

		python_codes_add(codes, cursor_over(bytes->items, bytes->count));
	}
	return reading;
}

u64_vec python_memory_stack(uint32_t tid, const struct python_program *program,
			    uint64_t thread_pointer, struct python_codes *codes)
{
	struct reading *reading = run(tid, program, thread_pointer, 0, codes);
	u64_vec words = { 0 };

	if (!reading)
		return words;

	const struct python_walk *walk = &reading->walk;
	vec_append(&words, &walk->stack, sizeof(walk->stack) / sizeof(uint64_t));
	vec_append(&words, walk->frames, walk->count * sizeof(walk->frames[0]) / sizeof(uint64_t));
	free_reading(reading);
	return words;
}

uint64_t python_memory_code(uint32_t tid, const struct python_program *program, uint64_t address,
			    struct python_codes *codes)
{
	struct reading *reading = run(tid, program, 0, address, codes);

	if (!reading)
		return 0;

	uint64_t id = reading->id == PYTHON_NO_CODE ? 0 : reading->id;
	free_reading(reading);
	return id;
}
