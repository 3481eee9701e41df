#include "resolve/runtime/python/python_memory.h"

#include "linux/process_memory.h"

#include <errno.h>

typedef struct reading *python_handle;
#define PYTHON_STEP static
#define bounded(index, count) ((index) % (count))
#include "bpf/python_walk.h"

struct reading {
	struct python_walk walk;
	struct process_memory *memory;
	uint64_t code; /* the address of the one that is wanted, or 0 for a stack */
	uint64_t id;   /* of that one */
	uint64_t thread_pointer;
	VEC(struct map_entry) threads; /* that it has passed: each one's state by its id */
	struct map announced;	       /* a byte_vec by id */
};

static inline struct python_walk *python_walk_of(python_handle handle)
{
	return &handle->walk;
}

static inline bool python_read(const struct python_walk *walk, void *into, __u64 size,
			       __u64 address)
{
	return process_memory_read(((const struct reading *)walk)->memory, address, into, size);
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

static inline void python_saw_thread(struct python_walk *walk, __u64 id, __u64 state)
{
	vec_push(&((struct reading *)walk)->threads, { id, .value = state });
}

static void read_memory(void *argument)
{
	struct reading *reading = argument;

	if (reading->code) {
		reading->id = python_identify_code(reading, &reading->walk, reading->code);
		return;
	}
	python_begin(reading, &reading->walk, reading->thread_pointer, 0);
	for (size_t step = 0; step < PYTHON_MAX_STEPS && python_step(reading); step++)
		;
}

static void free_reading(struct reading *reading)
{
	map_foreach(entry, &reading->announced)
		vec_free((byte_vec *)entry->pointer);
	map_free_pointers(&reading->announced);
	vec_free(&reading->threads);
	free(reading->memory);
	free(reading);
}

static struct reading *create(uint32_t tid, const struct python_program *program)
{
	struct reading *reading = NEW(struct reading);

	reading->memory =
		xmemdup(&(struct process_memory){ .pid = tid }, sizeof(struct process_memory));
	reading->walk.program = *program;
	reading->walk.salt = program->serial;
	return reading;
}

/* Returns false if the process does not answer. */
static bool run(struct reading *reading, struct python_codes *codes)
{
	process_memory_guard(read_memory, reading);
	map_foreach(entry, &reading->announced) {
		const byte_vec *bytes = entry->pointer;

		python_codes_add(codes, cursor_over(bytes->items, bytes->count));
	}
	return reading->memory->failure != ETIMEDOUT;
}

u64_vec python_memory_stack(uint32_t tid, const struct python_program *program,
			    uint64_t thread_pointer, struct python_threads *threads,
			    struct python_codes *codes)
{
	struct reading *reading = create(tid, program);
	u64_vec words = { 0 };

	reading->thread_pointer = thread_pointer;
	reading->walk.hint.state =
		map_value(&threads->states, thread_pointer - threads->id_to_pointer);
	if (!run(reading, codes)) {
		free_reading(reading);
		return words;
	}
	vec_foreach(thread, &reading->threads) {
		map_insert(&threads->states, thread->key)->value = thread->value;
		if (reading->walk.count && thread->value == reading->walk.hint.state)
			threads->id_to_pointer = thread_pointer - thread->key;
	}

	const struct python_walk *walk = &reading->walk;
	vec_append(&words, &walk->stack, sizeof(walk->stack) / sizeof(uint64_t));
	vec_append(&words, walk->frames, walk->count * sizeof(walk->frames[0]) / sizeof(uint64_t));
	free_reading(reading);
	return words;
}

uint64_t python_memory_code(uint32_t tid, const struct python_program *program, uint64_t address,
			    struct python_codes *codes)
{
	struct reading *reading = create(tid, program);

	reading->code = address;

	uint64_t id = run(reading, codes) && reading->id != PYTHON_NO_CODE ? reading->id : 0;
	free_reading(reading);
	return id;
}
