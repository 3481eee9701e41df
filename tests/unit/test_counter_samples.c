/* Samples as hardware counters give them: late, precise, or from a guest. */
#include "linux/perf_record.h"
#include "present/warnings.h"
#include "unit.h"

#define INTERRUPTED UINT64_C(0xffffffff81000010)
#define CALLER UINT64_C(0xffffffff81000200)
#define PRECISE UINT64_C(0xffffffff81000008)
enum {
	USER_IP = 0x401000,
	USER_CALLER = 0x402000
};

/* Of a thread that was interrupted in the kernel. `abi` says whether it has user registers. */
static struct record *decode(struct perf_event_attr attr, uint64_t mode, uint64_t ip, uint64_t abi)
{
	const uint64_t start[] = {
		PERF_RECORD_SAMPLE | mode << 32, ip, pair_key(8, 7), 1, 2, 3, 4
	};
	const uint64_t chain[] = { (uint64_t)PERF_CONTEXT_KERNEL, INTERRUPTED, CALLER,
				   (uint64_t)PERF_CONTEXT_USER,	  USER_IP,     USER_CALLER };
	size_t skipped = attr.exclude_kernel ? 3 : 0;
	u64_vec words = { 0 };

	vec_append(&words, start, ARRAY_SIZE(start));
	vec_push(&words, ARRAY_SIZE(chain) - skipped);
	vec_append(&words, chain + skipped, ARRAY_SIZE(chain) - skipped);
	vec_push(&words, abi);
	for (size_t i = 0; abi && i < REGISTER_COUNT; i++)
		vec_push(&words, USER_IP);
	vec_push(&words, 0);
	attr.sample_type = PERF_WHOLE_STACK_FIELDS;
	attr.sample_regs_user = arch_perf_registers;

	struct record *record =
		perf_record_decode(words.items, words.count * sizeof(uint64_t), &attr, NULL, NULL);
	vec_free(&words);
	return record;
}

TEST(a_precise_ip_in_the_kernel_is_kept_beside_the_interrupts_frames)
{
	struct record *record = decode((struct perf_event_attr){ .precise_ip = 2 },
				       PERF_RECORD_MISC_KERNEL, PRECISE, PERF_SAMPLE_REGS_ABI_64);
	const struct sample_record *sample = &record->sample;

	assert_int_equal(sample->precise_kernel_ip, PRECISE);
	assert_int_equal(sample->kernel_frames.count, 2);
	assert_int_equal(sample->kernel_frames.items[0], INTERRUPTED);
	assert_int_equal(sample->user.chain_length, 2);
	assert_int_equal(sample->user.chain[1], USER_CALLER);
	free(record);
}

TEST(a_precise_ip_in_user_code_gets_none_of_the_interrupts_kernel_frames)
{
	struct record *record = decode((struct perf_event_attr){ .precise_ip = 2 },
				       PERF_RECORD_MISC_USER, USER_IP, PERF_SAMPLE_REGS_ABI_64);

	assert_int_equal(record->sample.kernel_frames.count, 0);
	assert_int_equal(record->sample.user.chain[0], USER_IP);
	free(record);
}

TEST(a_late_sample_of_user_code_without_registers_is_truncated)
{
	struct record *record =
		decode((struct perf_event_attr){ .exclude_kernel = 1 }, PERF_RECORD_MISC_KERNEL,
		       INTERRUPTED, PERF_SAMPLE_REGS_ABI_NONE);

	assert_int_equal(record->sample.kernel_frames.count, 0);
	assert_int_equal(record->sample.user_part, USER_CUT);
	free(record);
}

TEST(a_late_sample_of_the_kernel_is_dropped)
{
	assert_null(decode((struct perf_event_attr){ .exclude_user = 1 }, PERF_RECORD_MISC_USER,
			   USER_IP, PERF_SAMPLE_REGS_ABI_64));
}

TEST(a_counter_that_interrupts_can_mask_may_blame_the_wrong_function)
{
	struct snapshot snapshot = { .samples = 1000, .unmasked = 100, .grain = 1 };

	snapshot.statuses[SOURCE_SAMPLING].flags = STATUS_MASKABLE;

	text_list warnings = warnings_of(&snapshot);
	assert_int_equal(warnings.count, 1);
	assert_non_null(strstr(warnings.items[0], "10.0% may be blamed"));
	text_list_free(&warnings);
}
