/* Atomic updates. Before Linux 5.12 there is only an addition that tells nothing back. */
#pragma once

#include "kernel.h"

#if IS_LEGACY

enum {
	LOCK_BITS = 8,
	NO_LOCK = 1 << LOCK_BITS,
	LOCK_TRIES = 256,
};

struct lock {
	__u64 takers, rest_of_cache_line[7];
};

MAP(locks, ARRAY, 1 << LOCK_BITS, __u32, struct lock, 0);

/* Returns its index, or NO_LOCK. Of two that come at once, at least one sees the other and steps
 * back. */
__noinline __u32 take_lock(__u64 address)
{
	__u32 index = mix(0, address) >> (64 - LOCK_BITS);
	struct lock *lock = element(&locks, index);

	for (__u64 try = 0; lock && try < LOCK_TRIES; try++) {
		if (*(volatile __u64 *)&lock->takers)
			continue;
		add_to(&lock->takers, 1);
		if (*(volatile __u64 *)&lock->takers == 1)
			return index;
		add_to(&lock->takers, -1ULL);
	}
	return NO_LOCK;
}

/* NULL if others were in the way. */
static __always_inline struct lock *lock_word(const __u64 *word)
{
	return element(&locks, take_lock(read_kernel(&word)));
}

static __always_inline void unlock_word(struct lock *lock)
{
	add_to(&lock->takers, -1ULL);
}

/* It may also fail because others were in the way. */
static __always_inline bool try_swap(__u64 *word, __u64 expected, __u64 value)
{
	struct lock *lock = lock_word(word);

	if (!lock)
		return false;

	bool is_expected = *(volatile __u64 *)word == expected;
	if (is_expected)
		*(volatile __u64 *)word = value;
	unlock_word(lock);
	return is_expected;
}

/* Returns false if others were in the way. */
static __always_inline bool try_raise(__u64 *most, __u64 value)
{
	if (value <= *most)
		return true;

	struct lock *lock = lock_word(most);
	if (!lock)
		return false;
	if (value > *(volatile __u64 *)most)
		*(volatile __u64 *)most = value;
	unlock_word(lock);
	return true;
}

/* Counts from 1. Returns 0 if others were in the way. */
static __always_inline __u64 take_number(__u64 *last)
{
	struct lock *lock = lock_word(last);

	if (!lock)
		return 0;

	__u64 number = ++*(volatile __u64 *)last;
	unlock_word(lock);
	return number;
}

/* For whoever holds the word, and is done with what it guards. */
static __always_inline void hand_back(__u64 *word, __u64 value)
{
	barrier();
	*(volatile __u64 *)word = value;
}

#else

static __always_inline bool try_swap(__u64 *word, __u64 expected, __u64 value)
{
	return __sync_val_compare_and_swap(word, expected, value) == expected;
}

static __always_inline bool try_raise(__u64 *most, __u64 value)
{
	enum {
		TRIES = 8
	};

	for (__u64 try = 0; try < TRIES; try++) {
		__u64 old = *(volatile __u64 *)most;

		if (value <= old || try_swap(most, old, value))
			return true;
	}
	return false;
}

static __always_inline __u64 take_number(__u64 *last)
{
	return __sync_fetch_and_add(last, 1) + 1;
}

static __always_inline void hand_back(__u64 *word, __u64 value)
{
	barrier();
	if (STORES_KEEP_THEIR_ORDER)
		*(volatile __u64 *)word = value;
	else
		__sync_lock_test_and_set(word, value);
}

#endif
