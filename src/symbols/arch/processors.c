#include "symbols/arch/processors.h"

#include "base/text.h"

#include <elf.h>

#define NONE NO_SUCH_REGISTER
#define EIGHT_FROM(first)                                                                          \
	(first), (first) + 1, (first) + 2, (first) + 3, (first) + 4, (first) + 5, (first) + 6,     \
		(first) + 7
#define SEVEN_NONE NONE, NONE, NONE, NONE, NONE, NONE, NONE
#define EIGHT_NONE SEVEN_NONE, NONE

/* On x86, perf's order is ax bx cx dx si di bp sp ip, the flags and six segments, r8...r15. */
static const struct processor
	x86_64 = { EM_X86_64,
		   8,
		   16,
		   7,
		   6,
		   NONE,
		   { 0, 3, 2, 1, 4, 5, 6, 7, 16, SEVEN_NONE, EIGHT_FROM(8), EIGHT_NONE, NONE } },
	x86_32 = { EM_386,
		   4,
		   8,
		   4,
		   5,
		   NONE,
		   { 0, 3, 1, 2, 6, 7, 5, 4, 8, EIGHT_NONE, EIGHT_NONE, EIGHT_NONE } },
	arm64 = { EM_AARCH64,
		  8,
		  32,
		  31,
		  29,
		  30,
		  { EIGHT_FROM(0), EIGHT_FROM(8), EIGHT_FROM(16), EIGHT_FROM(24), 32 } },
	arm32 = {
		/* Under a 64-bit kernel the ip comes last. */
		EM_ARM,
		4,
		15,
		13,
		NONE,
		14,
		{ EIGHT_FROM(0), EIGHT_FROM(8), EIGHT_NONE, EIGHT_NONE, 15 }
	};

const struct processor *processor_named(const char *architecture, bool is_narrow)
{
	if (!strcmp(architecture, "x86_64") ||
	    (*architecture == 'i' && text_ends_with(architecture, "86")))
		return is_narrow ? &x86_32 : &x86_64;
	if (!strcmp(architecture, "aarch64") || text_starts_with(architecture, "arm"))
		return is_narrow ? &arm32 : &arm64;
	return NULL;
}

struct other_stack processor_stack(const struct processor *processor, uint64_t mask,
				   struct cursor registers, struct cursor bytes)
{
	struct other_stack stack = { processor, .bytes = bytes };

	for (size_t i = 0; i < MOST_REGISTERS; i++) {
		uint64_t value = mask >> i & 1 ? cursor_u64(&registers) : 0;
		uint8_t number = processor->from_perf[i];

		if (!(mask >> i & 1) || number == NO_SUCH_REGISTER)
			continue;
		stack.registers[number] =
			processor->word_size == sizeof(value) ? value : (uint32_t)value;
		stack.known |= UINT64_C(1) << number;
	}
	return stack;
}
