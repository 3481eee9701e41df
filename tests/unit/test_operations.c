/* Which x86-64 instructions may take a probe. */
#include "symbols/arch/operation.h"
#include "unit.h"

static void expect_fit(const char *code, enum probe_fit fit)
{
	operation_vec operations = { 0 };

	assert_true(operations_decode(&operations, (const uint8_t *)code, strlen(code), 0x1000));
	assert_int_equal(operations.count, 1);
	assert_int_equal(operations.items[0].fit, fit);
	vec_free(&operations);
}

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
