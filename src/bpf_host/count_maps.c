#include "bpf_host/count_maps.h"

#include "base/descriptors.h"
#include "bpf/shared_python.h"
#include "symbols/arch/operation.h"

#include <errno.h>

void count_maps_decode_copy(struct sample_record *sample, const uint8_t *bytes, size_t size)
{
	if (size < SAVED_REGISTERS_SIZE)
		return;
	operation_read_saved(bytes, sample->user.registers);
	sample->user_part = USER_NATIVE;
	sample->user.bytes = bytes + SAVED_REGISTERS_SIZE;
	sample->user.size = size - SAVED_REGISTERS_SIZE;
}

/* The first frame is 0 unless a function has just been entered; the last, if it was no code. */
static void decode_frames(struct sample_record *sample, const uint64_t *frames, size_t count,
			  bool is_whole)
{
	size_t skipped = count && !frames[0];

	count -= count > skipped && !frames[count - 1];
	sample->user_frames = (struct numbers){ frames + skipped, count - skipped };
	sample->user_part = !is_whole			? USER_CUT
			    : sample->user_frames.count ? USER_WALKED
							: USER_NONE;
}

static size_t kernel_room_of(const struct new_stack_record *stack)
{
	return stack->is_in_kernel ? COUNTS_KERNEL_FRAMES * sizeof(uint64_t) : 0;
}

/* `python` may be NULL. */
static struct record *decode_stack(const struct new_stack_record *stack,
				   const struct python_stack *python, size_t python_size)
{
	size_t kernel_room = kernel_room_of(stack);
	size_t kernel_size = MIN(stack->kernel_size, kernel_room);
	size_t user_size = stack->user_size;
	struct record *record = record_create(&(struct record){ RECORD_COUNTED_STACK, stack->time,
								stack->pid, .tid = stack->tid },
					      kernel_size + python_size + user_size);
	struct sample_record *sample = &record->sample;
	uint64_t *runtime = record->payload + kernel_size / sizeof(uint64_t);
	uint64_t *user = runtime + python_size / sizeof(uint64_t);

	if (python)
		sample->runtime_frames = (struct numbers){ memcpy(runtime, python, python_size),
							   python_size / sizeof(uint64_t) };
	memcpy(record->payload, stack + 1, kernel_size);
	memcpy(user, (const char *)(stack + 1) + kernel_room, user_size);
	sample->counted = (struct counted_as){
		stack->key,    stack->probe_serial,	stack->call,
		stack->parent, .credit = stack->credit, .label = stack->label
	};
	memcpy(sample->counted.comm, stack->comm, sizeof(sample->counted.comm) - 1);
	sample->kernel_frames = (struct numbers){ record->payload, kernel_size / sizeof(uint64_t) };
	if (stack->user_part == USER_STACK_COPY)
		count_maps_decode_copy(sample, (const uint8_t *)user, user_size);
	else
		decode_frames(sample, user, user_size / sizeof(uint64_t),
			      stack->user_part == USER_FRAMES_WHOLE);
	return record;
}

static void take_frames(struct count_maps *maps, const struct python_stack *python, size_t size)
{
	struct new_stack_record *stack = map_pointer(&maps->awaiting_frames, python->key);

	if (stack)
		vec_push(maps->drain_into, decode_stack(stack, python, size));
	map_remove(&maps->awaiting_frames, python->key);
	free(stack);
}

static void take_stack(struct count_maps *maps, const struct new_stack_record *stack, size_t size)
{
	size_t fixed_size = sizeof(*stack) + kernel_room_of(stack);

	if (size < fixed_size + stack->user_size)
		return;
	if (!stack->has_python) {
		vec_push(maps->drain_into, decode_stack(stack, NULL, 0));
		return;
	}

	struct map_entry *entry = map_insert(&maps->awaiting_frames, stack->key);
	free(entry->pointer);
	entry->pointer = xmemdup(stack, fixed_size + stack->user_size);
}

static int take_record(void *context, void *data, size_t size)
{
	struct count_maps *maps = context;
	const struct python_stack *python = data;

	if (size < sizeof(*python))
		vec_push(maps->drain_into,
			 record_create(&(struct record){ .kind = RECORD_ALARM }, 0));
	else if (!python->zero)
		take_frames(maps, python, size);
	else
		take_stack(maps, data, size);
	return 0;
}

bool count_maps_still_waits(const struct bpf_loader *loader, uint64_t thread, uint64_t stack_key)
{
	struct open_wait wait;

	return !bpf_map_lookup_elem(loader->maps.waits, &thread, &wait) && wait.stack == stack_key;
}

struct count_maps *count_maps_open(const struct bpf_loader *loader, const u32_vec *cpus,
				   struct error *error)
{
	struct count_settings *settings = loader->settings;
	struct count_maps *maps = NEW(struct count_maps);

	/* The rest of the ring is for stacks that were walked. */
	settings->copy_credit = COUNTS_RING_SIZE / 8 * 7;
	memset(settings->ignored_cpus, cpus->count > 0, sizeof(settings->ignored_cpus));
	vec_foreach(cpu, cpus)
		settings->ignored_cpus[*cpu % COUNTS_MAX_CPUS] = 0;
	maps->new_stacks = ring_buffer__new(loader->maps.new_stacks, take_record, maps, NULL);
	if (maps->new_stacks)
		return maps;
	error_format(error, false, "cannot map the ring of BPF's stacks: %s",
		     descriptors_strerror(errno));
	free(maps);
	return NULL;
}

void count_maps_close(struct count_maps *maps)
{
	if (!maps)
		return;
	ring_buffer__free(maps->new_stacks);
	map_free_pointers(&maps->awaiting_frames);
	free(maps);
}

void count_maps_drain(void *source, record_vec *records)
{
	struct count_maps *maps = source;

	maps->drain_into = records;
	ring_buffer__consume(maps->new_stacks);
}
