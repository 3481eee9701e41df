/* What BPF programs know of x86-64. kernel.h includes it. */
#pragma once

#include <asm/ptrace.h>

enum {
	ENTRY_CFA_OFFSET = 8,
	PLT_STUB_SIZE = 16,
	STORES_KEEP_THEIR_ORDER = true, /* and come after earlier loads */
	NATIVE_CODE_SEGMENT = 0x33,
	/* Where a signal's trampoline finds the interrupted registers, from its stack pointer. */
	SIGNAL_FP = 120,
	SIGNAL_SP = 160,
	SIGNAL_IP = 168,
};

#define IP_OF(saved) ((saved)->rip)
#define SP_OF(saved) ((saved)->rsp)
#define GOROUTINE_OF(saved) ((saved)->r14)
#define THREAD_POINTER fsbase /* in struct thread_struct */

struct registers {
	__u64 ip, sp, fp;
	__u64 is_past; /* a return address lies past its call, maybe in the next function */
};

static __always_inline bool is_native(const struct pt_regs *user)
{
	return (__u16)user->cs == NATIVE_CODE_SEGMENT;
}

static __always_inline struct registers registers_of(const struct pt_regs *user)
{
	/* The syscall instruction leaves the return address in rcx. */
	return (struct registers){ user->rip, user->rsp, user->rbp, user->rcx == user->rip };
}

/* At a function's entry or exit. `sp` is what the stack pointer was on entry. */
static __always_inline bool read_return_address(__u64 *address, const struct pt_regs *user,
						__u64 sp)
{
	(void)user;
	return read_user(address, sp);
}

/* The same where a walk will follow, and read the words above it too. */
static __always_inline bool begin_at_return_address(struct stack_window *window, __u64 *address,
						    const struct pt_regs *user, __u64 sp)
{
	(void)user;
	return read_stack(window, address, sp, false);
}

static __always_inline __u64 code_address(__u64 word)
{
	return word;
}

/* What a walk starts from, besides the stack, its pointers and the ip. */
static __always_inline __u64 other_registers(const struct registers *at)
{
	return at->is_past;
}

static __always_inline struct registers registers_of_caller(const struct pt_regs *user, __u64 sp,
							    __u64 return_address)
{
	return (struct registers){ return_address, sp + ENTRY_CFA_OFFSET, user->rbp, 1 };
}

static __always_inline bool step_over_signal(struct registers *at)
{
	at->is_past = 0;
	return read_user(&at->ip, at->sp + SIGNAL_IP) && read_user(&at->fp, at->sp + SIGNAL_FP) &&
	       read_user(&at->sp, at->sp + SIGNAL_SP);
}

static __always_inline bool step_by_rule(struct registers *at, union table_rule rule,
					 struct stack_window *window)
{
	bool is_guess = rule.kind == RULE_UNKNOWN;

	/* Only at a call is its frame pointer sure to be set. The other stack may lie lower. */
	if (rule.kind == RULE_SWITCH) {
		if (!at->is_past || !at->fp)
			return false;
		at->sp = 0;
	}
	if (is_guess || rule.kind == RULE_SWITCH)
		rule = (union table_rule){ { 16, RULE_FROM_FP, -16, -8 } };

	__u64 cfa = (rule.kind == RULE_FROM_FP ? at->fp : at->sp) + rule.cfa_offset;
	if (rule.kind == RULE_PLT)
		cfa = at->sp + (at->ip % PLT_STUB_SIZE >= rule.cfa_offset ? 16 : 8);
	if (cfa <= at->sp ||
	    !read_stack(window, &at->ip, cfa + (__u64)rule.return_offset, is_guess))
		return false;

	/* In an epilogue the slot is below the stack pointer, and the register already restored. */
	__u64 slot = cfa + (__u64)rule.fp_offset;
	if (rule.fp_offset && slot >= at->sp && !read_stack(window, &at->fp, slot, is_guess))
		return false;
	at->sp = cfa;
	at->is_past = 1;
	return true;
}
