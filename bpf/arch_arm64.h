/* What BPF programs know of arm64; arch_x86_64.h says what each part is for. */
#pragma once

/* Its start, which is also struct user_pt_regs. */
struct pt_regs {
	__u64 regs[31], sp, pc, pstate;
};

enum {
	ENTRY_CFA_OFFSET = 0,
	STORES_KEEP_THEIR_ORDER = false,
	MODE_32_BIT = 0x10,
	SIGNAL_FP = 544,
	SIGNAL_LINK = 552,
	SIGNAL_SP = 560,
	SIGNAL_IP = 568,
};

#define IP_OF(saved) ((saved)->pc)
#define SP_OF(saved) ((saved)->sp)
#define GOROUTINE_OF(saved) ((saved)->regs[28])
#define THREAD_POINTER uw.tp_value

struct registers {
	__u64 ip, sp, fp;
	__u64 is_past : 4;
	__u64 is_sp_too_low : 4; /* a frame record does not tell where its frame ends */
	__u64 link : 56;	 /* 0 once a call has overwritten it */
};

static __always_inline bool is_native(const struct pt_regs *user)
{
	return !(user->pstate & MODE_32_BIT);
}

static __always_inline struct registers registers_of(const struct pt_regs *user)
{
	return (struct registers){ user->pc, user->sp, user->regs[29], .link = user->regs[30] };
}

static __always_inline __u64 code_address(__u64 word)
{
	return word & settings.code_address_mask;
}

static __always_inline bool read_return_address(__u64 *address, const struct pt_regs *user,
						__u64 sp)
{
	(void)sp;
	*address = code_address(user->regs[30]);
	return true;
}

static __always_inline bool begin_at_return_address(struct stack_window *window, __u64 *address,
						    const struct pt_regs *user, __u64 sp)
{
	(void)window;
	return read_return_address(address, user, sp);
}

static __always_inline __u64 other_registers(const struct registers *at)
{
	return (__u64)at->link << 1 | at->is_past;
}

static __always_inline struct registers registers_of_caller(const struct pt_regs *user, __u64 sp,
							    __u64 return_address)
{
	return (struct registers){ return_address, sp, user->regs[29], 1 };
}

static __always_inline bool step_over_signal(struct registers *at)
{
	if (at->is_sp_too_low || !read_user(&at->ip, at->sp + SIGNAL_LINK))
		return false;
	at->link = at->ip;
	at->is_past = 0;
	return read_user(&at->ip, at->sp + SIGNAL_IP) && read_user(&at->fp, at->sp + SIGNAL_FP) &&
	       read_user(&at->sp, at->sp + SIGNAL_SP);
}

static __always_inline bool step_by_rule(struct registers *at, union table_rule rule,
					 struct stack_window *window)
{
	bool is_guess = rule.kind == RULE_UNKNOWN;

	if (is_guess)
		rule = (union table_rule){ { 16, RULE_FROM_FP, -16, -8 } };

	__u64 cfa = (rule.kind == RULE_FROM_FP ? at->fp : at->sp) + rule.cfa_offset;
	if (at->is_sp_too_low && rule.kind != RULE_FROM_FP) {
		if (!rule.fp_offset || rule.return_offset != rule.fp_offset + 8)
			return false;
		cfa = at->fp - (__u64)rule.fp_offset;
	}
	if (!rule.return_offset)
		at->ip = at->link;
	else if (cfa <= at->sp ||
		 !read_stack(window, &at->ip, cfa + (__u64)rule.return_offset, is_guess))
		return false;
	if (rule.fp_offset && !read_stack(window, &at->fp, cfa + (__u64)rule.fp_offset, is_guess))
		return false;
	*at = (struct registers){ code_address(at->ip), cfa, at->fp, 1, is_guess };
	return true;
}
