/* Which x86-64 instructions may take a probe, and which it may be moved past. */
#include "symbols/arch/operation.h"
#include "unit.h"

static struct operation decode_one(const char *code, size_t size)
{
	operation_vec operations = { 0 };

	assert_true(operations_decode(&operations, (const uint8_t *)code, size, 0x1000));
	assert_int_equal(operations.count, 1);

	struct operation operation = operations.items[0];
	vec_free(&operations);
	return operation;
}

#define expect_fit(code, wanted) assert_int_equal(decode_one(code, sizeof(code) - 1).fit, wanted)
#define expect_pace(code, wanted) assert_int_equal(decode_one(code, sizeof(code) - 1).pace, wanted)

TEST(no_probe_goes_where_a_single_step_would_show)
{
	expect_fit("\x9c", FIT_NONE);	      /* pushf */
	expect_fit("\x66\x9c", FIT_NONE);     /* pushfw */
	expect_fit("\x0f\x05", FIT_NONE);     /* syscall */
	expect_fit("\xf3\xa4", FIT_NONE);     /* rep movsb */
	expect_fit("\xf3\x48\xab", FIT_NONE); /* rep stosq */
	expect_fit("\xf2\xae", FIT_NONE);     /* repne scasb */
}

TEST(instructions_that_only_look_like_those_take_a_probe)
{
	expect_fit("\xa4", FIT_STEPPED);	     /* movsb */
	expect_fit("\xf3\xc3", FIT_STEPPED);	     /* rep ret */
	expect_fit("\xf2\x0f\x10\xc1", FIT_STEPPED); /* movsd %xmm1,%xmm0 */
	expect_fit("\x55", FIT_EMULATED);	     /* push %rbp */
}

TEST(what_may_repeat_wait_or_fault_is_not_brief)
{
	expect_pace("\xf3\x48\xab", PACE_UNKNOWN);		       /* rep stosq */
	expect_pace("\xa5", PACE_UNKNOWN);			       /* movsl */
	expect_pace("\xf3\x90", PACE_UNKNOWN);			       /* pause */
	expect_pace("\x9b", PACE_UNKNOWN);			       /* fwait */
	expect_pace("\x0f\xa2", PACE_UNKNOWN);			       /* cpuid */
	expect_pace("\x0f\xae\xf0", PACE_UNKNOWN);		       /* mfence */
	expect_pace("\x0f\xc7\xf0", PACE_UNKNOWN);		       /* rdrand %eax */
	expect_pace("\xf3\x0f\xae\xf0", PACE_UNKNOWN);		       /* umonitor %rax */
	expect_pace("\xf0\x83\x0c\x24\x00", PACE_UNKNOWN);	       /* lock orl $0,(%rsp) */
	expect_pace("\x48\x87\x04\x24", PACE_UNKNOWN);		       /* xchg %rax,(%rsp) */
	expect_pace("\x48\x8b\x07", PACE_UNKNOWN);		       /* mov (%rdi),%rax */
	expect_pace("\x8b\x05\x01\x00\x00\x00", PACE_UNKNOWN);	       /* mov 1(%rip),%eax */
	expect_pace("\x8b\x04\x04", PACE_UNKNOWN);		       /* mov (%rsp,%rax),%eax */
	expect_pace("\xff\x37", PACE_UNKNOWN);			       /* push (%rdi) */
	expect_pace("\x64\x8b\x04\x25\x00\xf0\xff\xff", PACE_UNKNOWN); /* mov %fs:-4096,%eax */
	expect_pace("\x0f\x11\x07", PACE_UNKNOWN);		       /* movups %xmm0,(%rdi) */
	expect_pace("\x66\x0f\xf7\xc1", PACE_UNKNOWN);		       /* maskmovdqu */
	expect_pace("\xc5\xfe\x6f\x07", PACE_UNKNOWN);		       /* vmovdqu (%rdi),%ymm0 */
	expect_pace("\xc4\xc1\x7e\x6f\x04\x24", PACE_UNKNOWN);	       /* vmovdqu (%r12),%ymm0 */
}

TEST(what_keeps_to_registers_and_the_stack_is_brief)
{
	expect_pace("\xf3\x0f\x1e\xfa", PACE_BRIEF);			 /* endbr64 */
	expect_pace("\x0f\x1f\x40\x00", PACE_BRIEF);			 /* nopl 0(%rax) */
	expect_pace("\x48\x83\xec\x08", PACE_BRIEF);			 /* sub $8,%rsp */
	expect_pace("\x48\x8d\x04\x37", PACE_BRIEF);			 /* lea (%rdi,%rsi),%rax */
	expect_pace("\x0f\x94\xc0", PACE_BRIEF);			 /* sete %al */
	expect_pace("\x0f\x44\xc1", PACE_BRIEF);			 /* cmove %ecx,%eax */
	expect_pace("\x89\x44\x24\x08", PACE_BRIEF);			 /* mov %eax,8(%rsp) */
	expect_pace("\x64\x48\x8b\x04\x25\x28\x00\x00\x00", PACE_BRIEF); /* mov %fs:0x28,%rax */
	expect_pace("\x66\x0f\xef\xc0", PACE_BRIEF);			 /* pxor %xmm0,%xmm0 */
	expect_pace("\xc5\xf8\x77", PACE_BRIEF);			 /* vzeroupper */
	expect_pace("\xc5\xfb\x11\x04\x24", PACE_BRIEF);		 /* vmovsd %xmm0,(%rsp) */
	expect_pace("\x89\x45\xfc", PACE_BRIEF_WITH_FRAME_POINTER);	 /* mov %eax,-4(%rbp) */
	expect_pace("\xc5\xfb\x11\x45\xf8",
		    PACE_BRIEF_WITH_FRAME_POINTER); /* vmovsd %xmm0,-8(%rbp) */
}
