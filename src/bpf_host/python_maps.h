/* The maps that all readers of Python's frames share, whichever object they are in. */
#pragma once

#include "base/error.h"
#include "bpf_host/bpf_maps.h"

#include "linux/record.h"

#include <pthread.h>

typedef void python_code_handler(void *context, const void *bytes, size_t size);

/* A zeroed one is not open yet. */
struct python_maps {
	pthread_mutex_t lock;
	int programs, codes;
	struct ring_buffer *ring; /* NULL until they are open */
	bool has_programs;
	uint32_t *flag; /* that says so in BPF; or NULL */
	python_code_handler *handle;
	void *context;
};

/* On any thread, and as often as it likes. */
bool python_maps_open(struct python_maps *maps, struct error *error);
void python_maps_close(struct python_maps *maps);
/* Has an object that is yet to be loaded use them, and makes room for so many walks. Sets errno. */
bool python_maps_lend(const struct python_maps *maps, struct bpf_object *object, uint32_t walks);
/* Hits look for no interpreter until `flag` is set, which is once a program is expected. */
void python_maps_report_to(struct python_maps *maps, uint32_t *flag);
void python_maps_expect_program(struct python_maps *maps);
/* What it took to read the frames of a sample, in nanoseconds; 0 for any other record. */
uint64_t python_reading_time(const struct record *record);
/* On one thread only: hands over the code that has been announced since the last call. */
void python_maps_collect(struct python_maps *maps, python_code_handler *handle, void *context);
