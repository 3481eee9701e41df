/* /proc/profile: the kernel's own count of timer ticks, by address in its code. */
#pragma once

#include "format/import/kernel_map.h"
#include "format/input.h"
#include "model/emitter.h"

#include <stdio.h>

#define TICK_PROFILE_PATH "/proc/profile"

struct tick_bucket {
	uint32_t index, ticks;
};

struct tick_profile {
	uint32_t step;	       /* bytes of code to a bucket */
	uint32_t bucket_count; /* the last one takes the ticks that are outside the kernel's code */
	VEC(struct tick_bucket) buckets; /* those with ticks, in order */
};

bool tick_profile_recognises(struct cursor start);
/* In either byte order. On success the error holds a doubt about the map, or nothing. */
bool tick_profile_read(struct tick_profile *profile, struct input *input,
		       const struct kernel_map *map, struct error *error);
/* What util-linux's readprofile prints, mistakes included. */
void tick_profile_print_classic(FILE *out, const struct tick_profile *profile,
				const struct kernel_map *map);

/* Turns ticks into samples. The map must outlive it. */
NEVER_NULL struct tick_source *tick_source_create(struct emitter *emitter,
						  const struct kernel_map *map);
void tick_source_destroy(struct tick_source *source);
/* Its summary lasts as long as the source. */
struct status tick_source_status(struct tick_source *source, const struct tick_profile *profile);
/* Emits the ticks since `before`; or all, if that is NULL or the kernel has been reset since. */
void tick_source_emit(struct tick_source *source, uint64_t time, const struct tick_profile *before,
		      const struct tick_profile *after);
