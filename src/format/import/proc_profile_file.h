/* /proc/profile: the kernel's own count of timer ticks, by address in its code. */
#pragma once

#include "format/import/import.h"

#include <stdio.h>

#define PROC_PROFILE_PATH "/proc/profile"

struct proc_profile_bucket {
	uint32_t index, ticks;
};

struct proc_profile_file {
	uint32_t step;	       /* bytes of code to a bucket */
	uint32_t bucket_count; /* the last one takes the ticks that are outside the kernel's code */
	VEC(struct proc_profile_bucket) buckets; /* those with ticks, in order */
};

extern const struct importer proc_profile_importer;

/* In either byte order. On success the error holds a doubt about the map, or nothing. */
bool proc_profile_file_read(struct proc_profile_file *profile, struct input *input,
			    const struct kernel_map *map, struct error *error);
/* What util-linux's readprofile prints, mistakes included. */
void proc_profile_file_print(FILE *out, const struct proc_profile_file *profile,
			     const struct kernel_map *map);

/* Turns ticks into samples. The map must outlive it. */
NEVER_NULL struct proc_profile_decoder *proc_profile_decoder_create(struct emitter *emitter,
								    const struct kernel_map *map);
void proc_profile_decoder_destroy(struct proc_profile_decoder *decoder);
/* Its summary lasts as long as the decoder. */
struct status proc_profile_decoder_status(struct proc_profile_decoder *decoder,
					  const struct proc_profile_file *profile);
/* Emits the ticks since `before`; or all, if that is NULL or the kernel has been reset since. */
void proc_profile_decoder_emit(struct proc_profile_decoder *decoder, uint64_t time,
			       const struct proc_profile_file *before,
			       const struct proc_profile_file *after);
