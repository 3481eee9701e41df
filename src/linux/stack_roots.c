#include "linux/stack_roots.h"

#include <stdatomic.h>

/* On arm64 a frame keeps its return address at its bottom, below the registers that it saves. */
enum {
	ROOM_ABOVE_SLOT = 384
};

void stack_roots_note(struct stack_roots *roots, uint32_t tid, const struct user_stack *stack,
		      uint64_t top, uint64_t ip)
{
	struct stack_root *root = &roots->by_thread[tid % STACK_ROOT_COUNT];
	uint64_t word;

	for (uint64_t slot = top - sizeof(word); top - slot < ROOM_ABOVE_SLOT; slot -= sizeof(word))
		if (user_stack_read(stack, slot, &word) && arch_code_address(word) == ip) {
			atomic_store_explicit(&root->slot, slot, memory_order_relaxed);
			atomic_store_explicit(&root->mark, word ^ tid, memory_order_relaxed);
			return;
		}
}

/* A root that is out of date, half written or another thread's does not match the stack. */
size_t stack_roots_needed_size(const struct stack_roots *roots, uint32_t tid,
			       const struct user_stack *stack)
{
	const struct stack_root *root = &roots->by_thread[tid % STACK_ROOT_COUNT];
	uint64_t slot = root->slot, word;

	if (!slot || !user_stack_read(stack, slot, &word) || (word ^ tid) != root->mark)
		return stack->size;
	return MIN(stack->size, slot - stack->registers[REGISTER_SP] + ROOM_ABOVE_SLOT);
}
