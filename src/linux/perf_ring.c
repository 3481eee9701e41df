#include "linux/perf_ring.h"

#include "base/file.h"
#include "linux/perf_open.h"

#include <sys/mman.h>
#include <unistd.h>

static size_t page_size(void)
{
	return (size_t)sysconf(_SC_PAGESIZE);
}

bool perf_ring_open(struct perf_ring *ring, uint32_t cpu, size_t size, size_t wake_bytes)
{
	/* The ring belongs to an idle event on ourselves, so it outlives any target. */
	struct perf_event_attr holder = perf_tracker_attr(&(struct perf_support){ 0 });

	holder.disabled = holder.watermark = 1;
	holder.wakeup_watermark = (uint32_t)wake_bytes;
	*ring = (struct perf_ring){ .fd = perf_open(holder, getpid(), cpu, 0),
				    .cpu = cpu,
				    .size = size };
	if (ring->fd < 0)
		return false;

	void *memory =
		mmap(NULL, page_size() + size, PROT_READ | PROT_WRITE, MAP_SHARED, ring->fd, 0);
	if (memory == MAP_FAILED) {
		file_close(&ring->fd);
		return false;
	}
	ring->control = memory;
	return true;
}

void perf_ring_close(struct perf_ring *ring)
{
	munmap(ring->control, page_size() + ring->size);
	file_close(&ring->fd);
}

bool perf_ring_drain(struct perf_ring *ring, uint64_t fields, const struct stack_roots *roots,
		     record_vec *records)
{
	const uint8_t *data = (const uint8_t *)ring->control + page_size();
	uint64_t head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
	uint64_t tail = ring->control->data_tail;
	bool was_full = head - tail + MIN(UINT16_MAX, ring->size / 2) >= ring->size;

	while (tail != head) {
		size_t start = tail & (ring->size - 1), before_end = ring->size - start;
		const uint8_t *bytes = data + start;
		size_t size = ((const struct perf_event_header *)bytes)->size;
		uint8_t *joined = NULL;

		if (size < sizeof(struct perf_event_header) || size > head - tail)
			break;
		/* The next record is cold, and if as long as this one, is read at both ends. */
		__builtin_prefetch(data + ((tail + size) & (ring->size - 1)));
		__builtin_prefetch(data + ((tail + 2 * size - 1) & (ring->size - 1)));
		if (size > before_end) {
			joined = xmalloc(size);
			memcpy(joined, bytes, before_end);
			memcpy(joined + before_end, data, size - before_end);
			bytes = joined;
		}

		struct record *record = perf_record_decode(bytes, size, fields, roots);
		if (record)
			vec_push(records, record);
		free(joined);
		tail += size;
	}
	__atomic_store_n(&ring->control->data_tail, head, __ATOMIC_SEQ_CST);
	return was_full;
}
