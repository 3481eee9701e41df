/* What all programs use: settings, maps that may be full, and other people's memory. */
#pragma once

#include "kernel_types.h"

struct count_settings settings;
/* A new value for any map. It is the only constant, so the verifier checks that it is enough. */
static const __u64 zeros[256];

enum {
	HOLDER_BITS = 6
};

/* How many programs on this CPU may be holding the lock of a map or of the ring. */
MAP(lock_holders, PERCPU_ARRAY, 1 << HOLDER_BITS, __u32, __u64, 0);

/* By a hash of the task, so that one that is preempted costs few others their hits. */
static __always_inline __u64 *holders_here(void)
{
	return element(&lock_holders,
		       bpf_get_current_task() * 0x9e3779b97f4a7c15 >> (64 - HOLDER_BITS));
}

/*
 * For each helper that takes such a lock. The kernel's locking code can itself be probed, and a
 * program that ran there would wait for ever for the same lock.
 */
#define LOCKING(call)                                                                              \
	({                                                                                         \
		__u64 *holders = holders_here();                                                   \
		if (holders)                                                                       \
			add_to(holders, 1);                                                        \
		typeof(call) outcome = (call);                                                     \
		if (holders)                                                                       \
			add_to(holders, -1ULL);                                                    \
		outcome;                                                                           \
	})

/* For a program that can run inside a helper. If so it must do nothing, and the hit is missed. */
static __always_inline bool is_inside_lock(__u64 *misses)
{
	const __u64 *holders = holders_here();

	if (holders && !*holders)
		return false;
	add_to(misses, 1);
	return true;
}

/* Returns the error, which the caller counts as a loss of its own kind. */
static __always_inline __attribute__((warn_unused_result)) int
try_set(void *map, const void *key, const void *value, __u64 flags)
{
	return (int)LOCKING(bpf_map_update_elem(map, key, value, flags));
}

/* Returns whether there was one. */
static __always_inline bool delete_entry(void *map, const void *key)
{
	return !LOCKING(bpf_map_delete_elem(map, key));
}
#pragma GCC poison bpf_map_update_elem bpf_map_delete_elem

/*
 * For the start of a program that can be preempted. From Linux 6.13 the kernel gives a program one
 * stack for each CPU, and a second task then overwrites the first one's pointers, which crashes the
 * kernel. It does not do so for a program with a tail call, even one that is never reached.
 */
static __always_inline void stay_on_task_stack(void *context)
{
	__u64 never = 0;

	if (!IS_LEGACY)
		barrier_var(never);
	if (never)
		bpf_tail_call(context, NULL, 0);
}

/* Returns false, for the caller to pass on. */
static __always_inline bool lose_update(void)
{
	add_to(&settings.lost_updates, 1);
	return false;
}

static __always_inline bool set_or_lose(void *map, const void *key, const void *value)
{
	return !try_set(map, key, value, BPF_ANY) || lose_update();
}

/* NULL if there is no room. */
static __always_inline void *find_or_add(void *map, const void *key)
{
	void *value = bpf_map_lookup_elem(map, key);
	int failure = value ? 0 : try_set(map, key, zeros, BPF_NOEXIST);

	return value || (failure && failure != -EEXIST) ? value : bpf_map_lookup_elem(map, key);
}

static __always_inline __u64 mix(__u64 hash, __u64 value)
{
	hash = ((hash + 1) * 0x9e3779b97f4a7c15 ^ value) * 0xd6e8feb86659fd93;
	hash = (hash ^ hash >> 32) * 0xd6e8feb86659fd93;
	return hash ^ hash >> 32;
}

/* A key of its own for a stack that is not known yet. */
static __always_inline __u64 fresh_key(__u64 thread)
{
	return mix(mix(thread, bpf_ktime_get_ns()), bpf_get_prandom_u32()) | COUNTS_STACK_KEY;
}

/* For an address that may be wrong: it fails rather than bring a page into memory. */
static __always_inline bool peek_user(__u64 *word, __u64 address)
{
	return !bpf_probe_read_user(word, sizeof(*word), (void *)address);
}

/* Any page may be away for a while, because the kernel swaps it, moves it or samples its use. */
static __always_inline bool read_user(__u64 *word, __u64 address)
{
	return peek_user(word, address) ||
	       (MAY_SLEEP && !bpf_copy_from_user(word, sizeof(*word), (void *)address));
}

enum {
	WINDOW_SIZE = 1024,
	WINDOW_ALIGNMENT =
		256, /* so it mostly has the saved registers below a return address too */
	SMALLEST_PAGE = 4096,
};

/* A read of user memory costs nearly the same whatever its size, so a walk reads many frames'. */
struct stack_window {
	__u64 start, size;
	__u64 words[WINDOW_SIZE / 8];
};

/*
 * It stays within the address's page, so all of it can be read or none. That is worked out without
 * a branch, each of which would double an old verifier's work at every read.
 */
static __always_inline bool move_window(struct stack_window *window, __u64 address)
{
	__u64 start = address & -(__u64)WINDOW_ALIGNMENT, end = start % SMALLEST_PAGE + WINDOW_SIZE;
	__u64 pages = end / SMALLEST_PAGE;

	barrier_var(pages);
	window->start = start;
	window->size = WINDOW_SIZE - end % SMALLEST_PAGE * pages;
	if (!bpf_probe_read_user(window->words, bounded(window->size - 1, WINDOW_SIZE) + 1,
				 (void *)start))
		return true;
	window->size = 0;
	return false;
}

static __always_inline bool read_stack(struct stack_window *window, __u64 *word, __u64 address,
				       bool is_guess)
{
	if (address % 8)
		return peek_user(word, address);
	if (address - window->start >= window->size && !move_window(window, address))
		return !is_guess && read_user(word, address);
	*word = window->words[bounded((address - window->start) / 8, WINDOW_SIZE / 8)];
	return true;
}

/* Turns a pointer into a plain number, which the verifier lets us compute with. */
static __always_inline __u64 read_kernel(const void *address)
{
	__u64 word = 0;

	bpf_probe_read_kernel(&word, sizeof(word), address);
	return word;
}

#ifdef __TARGET_ARCH_arm64
#include "arch_arm64.h"
#else
#include "arch_x86_64.h"
#endif
