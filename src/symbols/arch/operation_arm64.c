/* Decoded by hand: the kernel's rules go by encoding, and Capstone 4 lacks newer extensions. */
#include "symbols/arch/encoding_arm64.h"
#include "symbols/arch/operation.h"

#define ALL_WRITTEN UINT32_MAX

uint8_t operation_register_offset(uint8_t number)
{
	return number <= REGISTER_SP ? (uint8_t)(number * sizeof(uint64_t)) : NO_REGISTER;
}

void operation_read_saved(const uint8_t *saved, uint64_t registers[REGISTER_COUNT])
{
	memcpy(registers, saved, REGISTER_COUNT * sizeof(*registers));
}

const uint8_t *operation_argument_registers(bool is_go)
{
	static const uint8_t c[] = { 0, 1, 2, 3, 4, 5, 6, 7, NO_REGISTER };
	static const uint8_t go[] = { 0, 1,  2,	 3,  4,	 5,  6,	 7,	     8,
				      9, 10, 11, 12, 13, 14, 15, NO_REGISTER };

	return is_go ? go : c;
}

__asm__(".pushsection .text\n"
	".balign 4\n"
	"stepped_sample: mov x0, x0\n"
	"ret\n"
	"emulated_sample: ret\n"
	".popsection");
void emulated_sample(void) __attribute__((visibility("hidden")));
void stepped_sample(void) __attribute__((visibility("hidden")));

void (*const operation_samples[FIT_NONE])(void) = { emulated_sample, stepped_sample };

uint64_t operation_far_target(const uint8_t *code, size_t size, uint64_t address)
{
	return size >= A64_SIZE && address % A64_SIZE == 0 ? a64_target(a64_at(code, 0), address)
							   : 0;
}

/* Register 31 is the stack pointer to some instructions, and zero to the rest. */
static uint32_t bit_of(uint32_t number, bool may_be_sp)
{
	return number != REGISTER_SP || may_be_sp ? 1U << number : 0;
}

/* Those that sign, check or strip the link register, landing pads, and nop. */
static bool is_steppable_hint(uint32_t word)
{
	uint32_t hint = a64_field(word, 5, 7);

	return !hint || hint == 7 || (hint >= 24 && hint <= 31) ||
	       (hint >= 32 && hint <= 38 && hint % 2 == 0);
}

static void describe_control(struct operation *operation, uint32_t word)
{
	if (operation->target) {
		operation->flow = a64_is_call(word)   ? OP_CALL
				  : a64_is_jump(word) ? OP_JUMP
						      : OP_BRANCH;
		operation->written = a64_is_call(word) ? 1U << REGISTER_LINK : 0;
		operation->fit = a64_is(word, 0xff000010, 0x54000010) ? FIT_NONE : FIT_EMULATED;
	} else if (a64_is(word, 0xfe9f0000, 0xd61f0000)) { /* br, blr, ret and their signed forms */
		static const uint8_t flows[] = { OP_JUMP, OP_CALL, OP_RETURN, OP_TRAP };
		bool is_signed = a64_field(word, 10, 6);

		operation->flow = flows[a64_field(word, 21, 2)];
		operation->target_place = place_in_register((uint8_t)a64_field(word, 5, 5));
		/* A return by another register is a jump, as in longjmp. */
		if (operation->flow == OP_RETURN && !is_signed &&
		    operation->target_place.base != REGISTER_LINK)
			operation->flow = OP_JUMP;
		operation->fit = is_signed ? FIT_NONE : FIT_EMULATED;
	} else if (a64_is(word, 0xff000000, 0xd4000000)) {
		operation->flow = a64_is(word, 0xffe0001f, 0xd4000001) ? OP_SYSTEM_CALL : OP_TRAP;
	} else if (a64_is(word, 0xfffff01f, 0xd503201f) && is_steppable_hint(word)) {
		operation->written = 0; /* whoever reads the link register strips it */
		operation->fit = FIT_STEPPED;
		operation->pace = PACE_BRIEF;
	} else if (a64_is(word, 0xffffffe0, 0xd53bd040)) { /* mrs of the thread pointer */
		operation->written = bit_of(a64_field(word, 0, 5), false);
		operation->fit = FIT_STEPPED;
		operation->pace = PACE_BRIEF;
	}
}

/* Exclusive loads and stores cannot be stepped, and kernels got literal loads wrong until 6.12. */
static void describe_memory(struct operation *operation, uint32_t word)
{
	struct a64_transfer transfer;

	if (a64_transfer(word, &transfer)) {
		operation->written = transfer.writes_back ? bit_of(transfer.base, true) : 0;
		for (size_t i = 0; transfer.is_load && !transfer.is_vector && i < transfer.count;
		     i++)
			operation->written |= bit_of(transfer.registers[i], false);
		operation->saves_register =
			!transfer.is_load && transfer.base == REGISTER_SP && transfer.writes_back;
		operation->fit = FIT_STEPPED;
		operation->pace =
			(uint8_t)(transfer.has_index ? PACE_UNKNOWN : pace_through(transfer.base));
	} else if (a64_is(word, 0x3b000000, 0x18000000)) {
		operation->mentioned =
			operation->address + (uint64_t)(a64_signed_field(word, 5, 19) * A64_SIZE);
		operation->written = bit_of(a64_field(word, 0, 5), false);
	} else if (a64_is(word, 0xbe000000, 0x0c000000) || a64_is(word, 0x3f200c00, 0x38200000) ||
		   a64_is(word, 0x3fa00000, 0x08800000)) {
		operation->fit = FIT_STEPPED; /* vector lanes; atomics; ldar and stlr */
	}
}

/* See aarch64_insn_is_steppable() and arm_probe_decode_insn() in the kernel. */
static struct operation describe(uint32_t word, uint64_t address)
{
	struct operation operation = { .address = address,
				       .target = a64_target(word, address),
				       .written = ALL_WRITTEN,
				       .size = A64_SIZE,
				       .fit = FIT_NONE };

	if (a64_is(word, 0x1c000000, 0x14000000)) {
		describe_control(&operation, word);
	} else if (a64_is(word, 0x0a000000, 0x08000000)) {
		describe_memory(&operation, word);
	} else if (a64_is(word, 0x1c000000, 0x10000000) || a64_is(word, 0x0a000000, 0x0a000000)) {
		bool is_comparison = a64_is(word, 0x3f000000, 0x31000000) ||
				     a64_is(word, 0x3f000000, 0x2b000000) ||
				     a64_is(word, 0x7f000000, 0x72000000) ||
				     a64_is(word, 0x7f000000, 0x6a000000);

		operation.written = bit_of(a64_field(word, 0, 5),
					   !is_comparison && !a64_is(word, 0x0e000000, 0x0e000000));
		operation.fit = a64_is_address(word) ? FIT_EMULATED : FIT_STEPPED;
		operation.pace = PACE_BRIEF;
		if (a64_is_address(word) && !(word >> 31))
			operation.mentioned = a64_address(word, address);
		/* movz, without a shift */
		if ((operation.loads_constant = a64_is(word, 0x7fe00000, 0x52800000)))
			operation.mentioned = a64_field(word, 5, 16);
	} else if (a64_is(word, 0xffff0000, 0)) {
		operation.flow = OP_TRAP;
	}
	return operation;
}

/* Constants among the code may look like jumps, and a probe there would change their value. */
static void mark_literals(struct operation *operations, const uint8_t *code, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		uint32_t word = a64_at(code, i);
		size_t first = (operations[i].mentioned - operations->address) / A64_SIZE;

		if (!a64_is(word, 0x3b000000, 0x18000000) || operations[i].flow == OP_TRAP)
			continue;

		size_t words = word >> 26 & 1 ? 1U << (word >> 30) : 1 + (word >> 30 == 1);
		for (size_t at = first; at < count && at - first < words; at++)
			operations[at] = describe(0, operations[at].address);
	}
}

bool operations_prepare(UNUSED struct error *error)
{
	return true;
}

bool operations_decode(operation_vec *operations, const uint8_t *code, size_t size,
		       uint64_t address)
{
	size_t count = size / A64_SIZE, before = operations->count;

	if (address % A64_SIZE)
		return false;
	for (size_t i = 0; i < count; i++)
		vec_push(operations, describe(a64_at(code, i), address + i * A64_SIZE));
	if (count)
		mark_literals(operations->items + before, code, count);
	return size % A64_SIZE == 0;
}
