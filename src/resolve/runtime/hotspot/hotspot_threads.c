#include "resolve/runtime/hotspot/hotspot_threads.h"

/* How long a name is used before it is read again. */
#define NAME_LIFE (40 * MILLISECOND)
/* The same at most for finding that a thread is not Java's. It may attach itself later. */
#define STRANGER_LIFE SECOND
/* For each of many threads, so that listing them takes about a hundredth of the time. */
#define LISTING_PAUSE (300 * MICROSECOND)

enum {
	WORD = 8,
	FEW_THREADS = 100,
	MOST_THREADS = 1 << 15,
	MOST_EXAMINATIONS = 64,
	KERNEL_NAME_LENGTH = 15,
};

struct known_thread {
	uint32_t inner_tid; /* in the JVM's own PID namespace */
	uint64_t address;   /* of its JavaThread, or 0 */
	uint64_t good_until, met_at;
	struct hotspot_trail trail;
	char *name;
};

static uint32_t tid_of(struct hotspot_vm *vm, uint64_t thread)
{
	uint64_t native =
		hotspot_vm_field(vm, thread, "Thread::_osthread|JavaThread::_osthread", WORD);

	return (uint32_t)hotspot_vm_field(vm, native, "OSThread::_thread_id", sizeof(uint32_t));
}

static u64_vec read_list(struct hotspot_vm *vm)
{
	uint64_t list = hotspot_vm_field(vm, 0, "ThreadsSMRSupport::_java_thread_list", WORD);
	u64_vec all = { 0 };

	if (list) {
		vec_extend(&all,
			   MIN(hotspot_vm_field(vm, list, "ThreadsList::_length", sizeof(uint32_t)),
			       MOST_THREADS));
		process_memory_read(&vm->memory,
				    hotspot_vm_field(vm, list, "ThreadsList::_threads", WORD),
				    all.items, all.count * WORD);
		return all;
	}
	for (uint64_t thread = hotspot_vm_field(vm, 0, "Threads::_thread_list", WORD);
	     thread && all.count < MOST_THREADS;
	     thread = hotspot_vm_field(vm, thread, "JavaThread::_next", WORD))
		vec_push(&all, thread);
	return all;
}

static void list_threads(struct hotspot_threads *threads, struct hotspot_vm *vm)
{
	uint64_t now = clock_now();
	u64_vec all = read_list(vm);

	map_free(&threads->java_threads);
	vec_foreach(thread, &all) {
		uint32_t tid = tid_of(vm, *thread);

		map_insert(&threads->java_threads, tid)->value = *thread;
	}
	threads->listed_at = now;
	vec_free(&all);
}

/* Returns false if that has to wait for a later stack. */
static bool find_address(struct hotspot_threads *threads, struct hotspot_vm *vm, uint32_t tid,
			 struct known_thread *thread, uint64_t time)
{
	size_t count = threads->java_threads.count;
	struct task_status status;

	if (thread->address && tid_of(vm, thread->address) == thread->inner_tid)
		return true;
	if (time > threads->listed_at + (count > FEW_THREADS ? LISTING_PAUSE * count : 0))
		list_threads(threads, vm);
	thread->inner_tid = procfs_status(tid, &status) ? status.inner_tid : 0;
	thread->address =
		thread->inner_tid ? map_value(&threads->java_threads, thread->inner_tid) : 0;
	return thread->address || time <= threads->listed_at;
}

static bool agrees_with_kernel(uint32_t tid, const char *name)
{
	char comm[COMM_SIZE];

	return procfs_comm(tid, comm) && !strncmp(comm, name, KERNEL_NAME_LENGTH);
}

/* Returns how long the result holds. */
static uint64_t read_name(struct hotspot_threads *threads, struct hotspot_vm *vm, uint32_t tid,
			  struct known_thread *thread, uint64_t time)
{
	if (hotspot_objects_trail_holds(&threads->objects, vm, &thread->trail))
		return NAME_LIFE;

	if (!threads->knows_objects && threads->examinations++ < MOST_EXAMINATIONS)
		threads->knows_objects = hotspot_objects_examine(&threads->objects, vm);
	if (!threads->knows_objects || !find_address(threads, vm, tid, thread, time))
		return NAME_LIFE;
	if (!thread->address)
		return MIN(clock_now() - thread->met_at, STRANGER_LIFE);

	char *name =
		hotspot_objects_thread_name(&threads->objects, vm, thread->address, &thread->trail);
	if (name && (!thread->trail.may_be_stale || agrees_with_kernel(tid, name)))
		text_replace(&thread->name, name);
	free(name);
	return name ? NAME_LIFE : 0;
}

static void forget_names(struct hotspot_threads *threads)
{
	map_foreach(entry, &threads->by_tid)
		free(((struct known_thread *)entry->pointer)->name);
	map_free_pointers(&threads->by_tid);
}

const char *hotspot_threads_name(struct hotspot_threads *threads, struct hotspot_vm *vm,
				 uint32_t tid, uint64_t time)
{
	if (threads->by_tid.count >= MOST_THREADS)
		forget_names(threads);

	struct map_entry *known = map_insert(&threads->by_tid, tid);
	struct known_thread *thread = known->pointer = known->pointer ?: NEW(struct known_thread);
	thread->met_at = thread->met_at ?: clock_now();
	if (time > thread->good_until && !hotspot_vm_has_ended(vm)) {
		/* After so long, the number may be another thread's. */
		if (time - thread->good_until > STRANGER_LIFE && thread->address &&
		    tid_of(vm, thread->address) != thread->inner_tid)
			text_replace(&thread->name, NULL);
		thread->good_until = clock_now() + read_name(threads, vm, tid, thread, time);
	}
	return thread->name;
}

void hotspot_threads_free(struct hotspot_threads *threads)
{
	forget_names(threads);
	map_free(&threads->java_threads);
}
