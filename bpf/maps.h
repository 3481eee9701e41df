/* Declaring and using maps. Nothing here needs the kernel's types. */
#pragma once

#include "build.h"
#include "shared.h"

#include <linux/bpf.h>
#include <linux/errno.h>
#include <stdbool.h>

#include <bpf/bpf_helpers.h>

#define MAP(name, kind, entries, key_type, value_type, flags)                                      \
	struct {                                                                                   \
		__uint(type, BPF_MAP_TYPE_##kind);                                                 \
		__uint(max_entries, entries);                                                      \
		__uint(map_flags, flags);                                                          \
		__type(key, key_type);                                                             \
		__type(value, value_type);                                                         \
	} name SEC(".maps")

/*
 * A hash map that takes memory as it fills. Before Linux 6.1 the kernel takes a tracing program
 * with one for a bug, and is tainted; so there it has all its room at once, and less of it.
 */
#define GROWING_MAP(name, entries, key_type, value_type)                                           \
	MAP(name, HASH, IS_LEGACY ? (entries) / 4 : (entries), key_type, value_type,               \
	    IS_LEGACY ? 0 : BPF_F_NO_PREALLOC)

#define RING(name, size)                                                                           \
	struct {                                                                                   \
		__uint(type, BPF_MAP_TYPE_RINGBUF);                                                \
		__uint(max_entries, size);                                                         \
	} name SEC(".maps")

static __always_inline void *element(void *array, __u32 index)
{
	return bpf_map_lookup_elem(array, &index);
}

/*
 * An index that the verifier can trust; `count` is a power of two. A comparison is not enough: the
 * compiler may compare one copy of the index, and use another.
 */
static __always_inline __u64 bounded(__u64 index, __u64 count)
{
	barrier_var(index);
	return index % count;
}

/* From clang 20 on, any stricter order takes an instruction that Linux 5.10 lacks. */
static __always_inline void add_to(__u64 *sum, __u64 value)
{
	__atomic_fetch_add(sum, value, __ATOMIC_RELAXED);
}
