#include "bpf_host/python_maps.h"

#include "base/file.h"
#include "bpf/shared_python.h"
#include "bpf_host/bpf_refusal.h"

#include <errno.h>

/* If one took longer, its virtual CPU was taken away. */
#define LONGEST_READING MILLISECOND

static int take_code(void *context, void *bytes, size_t size)
{
	const struct python_maps *maps = context;

	maps->handle(maps->context, bytes, size);
	return 0;
}

static bool create(struct python_maps *maps, struct error *error)
{
	maps->programs = bpf_map_create(BPF_MAP_TYPE_HASH, "python_programs", sizeof(uint64_t),
					sizeof(struct python_program), PYTHON_MAX_PROGRAMS, NULL);
	maps->codes = maps->programs < 0 ? -1
					 : bpf_map_create(BPF_MAP_TYPE_RINGBUF, "python_codes", 0,
							  0, PYTHON_CODE_RING_SIZE, NULL);
	maps->ring = maps->codes < 0 ? NULL : ring_buffer__new(maps->codes, take_code, maps, NULL);
	if (maps->ring)
		return true;
	bpf_explain_refusal(error, errno);
	file_close(&maps->programs);
	file_close(&maps->codes);
	return false;
}

bool python_maps_open(struct python_maps *maps, struct error *error)
{
	pthread_mutex_lock(&maps->lock);

	bool is_open = maps->ring || create(maps, error);
	pthread_mutex_unlock(&maps->lock);
	return is_open;
}

void python_maps_close(struct python_maps *maps)
{
	if (!maps->ring)
		return;
	ring_buffer__free(maps->ring);
	maps->ring = NULL;
	file_close(&maps->programs);
	file_close(&maps->codes);
}

bool python_maps_lend(const struct python_maps *maps, struct bpf_object *object, uint32_t walks)
{
	return !bpf_map__reuse_fd(bpf_object__find_map_by_name(object, "python_programs"),
				  maps->programs) &&
	       !bpf_map__reuse_fd(bpf_object__find_map_by_name(object, "python_codes"),
				  maps->codes) &&
	       !bpf_map__set_max_entries(bpf_object__find_map_by_name(object, "python_walks"),
					 walks);
}

void python_maps_report_to(struct python_maps *maps, uint32_t *flag)
{
	pthread_mutex_lock(&maps->lock);
	maps->flag = flag;
	*flag = maps->has_programs;
	pthread_mutex_unlock(&maps->lock);
}

void python_maps_expect_program(struct python_maps *maps)
{
	pthread_mutex_lock(&maps->lock);
	maps->has_programs = true;
	if (maps->flag)
		*maps->flag = true;
	pthread_mutex_unlock(&maps->lock);
}

uint64_t python_reading_time(const struct record *record)
{
	if (record->kind != RECORD_SAMPLE ||
	    record->sample.runtime_frames.count * sizeof(uint64_t) < sizeof(struct python_stack))
		return 0;

	const struct python_stack *stack = (const void *)record->sample.runtime_frames.items;
	return MIN(stack->reading_time, LONGEST_READING);
}

void python_maps_collect(struct python_maps *maps, python_code_handler *handle, void *context)
{
	maps->handle = handle;
	maps->context = context;
	ring_buffer__consume(maps->ring);
}
