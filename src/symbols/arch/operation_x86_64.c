#include "symbols/arch/arch.h"
#include "symbols/arch/capstone_library.h"
#include "symbols/arch/operation.h"

#include <asm/ptrace.h>

#define ALL_WRITTEN UINT32_MAX

/* In DWARF's order: each register, and its narrower parts. */
static const x86_reg register_names[REGISTER_COUNT][5] = {
	{ X86_REG_RAX, X86_REG_EAX, X86_REG_AX, X86_REG_AL, X86_REG_AH },
	{ X86_REG_RDX, X86_REG_EDX, X86_REG_DX, X86_REG_DL, X86_REG_DH },
	{ X86_REG_RCX, X86_REG_ECX, X86_REG_CX, X86_REG_CL, X86_REG_CH },
	{ X86_REG_RBX, X86_REG_EBX, X86_REG_BX, X86_REG_BL, X86_REG_BH },
	{ X86_REG_RSI, X86_REG_ESI, X86_REG_SI, X86_REG_SIL },
	{ X86_REG_RDI, X86_REG_EDI, X86_REG_DI, X86_REG_DIL },
	{ X86_REG_RBP, X86_REG_EBP, X86_REG_BP, X86_REG_BPL },
	{ X86_REG_RSP, X86_REG_ESP, X86_REG_SP, X86_REG_SPL },
	{ X86_REG_R8, X86_REG_R8D, X86_REG_R8W, X86_REG_R8B },
	{ X86_REG_R9, X86_REG_R9D, X86_REG_R9W, X86_REG_R9B },
	{ X86_REG_R10, X86_REG_R10D, X86_REG_R10W, X86_REG_R10B },
	{ X86_REG_R11, X86_REG_R11D, X86_REG_R11W, X86_REG_R11B },
	{ X86_REG_R12, X86_REG_R12D, X86_REG_R12W, X86_REG_R12B },
	{ X86_REG_R13, X86_REG_R13D, X86_REG_R13W, X86_REG_R13B },
	{ X86_REG_R14, X86_REG_R14D, X86_REG_R14W, X86_REG_R14B },
	{ X86_REG_R15, X86_REG_R15D, X86_REG_R15W, X86_REG_R15B },
	{ X86_REG_RIP },
};

static uint8_t register_number(unsigned name)
{
	for (unsigned number = 0; name != X86_REG_INVALID && number < REGISTER_COUNT; number++)
		for (size_t part = 0; part < ARRAY_SIZE(register_names[0]); part++)
			if (register_names[number][part] == name)
				return (uint8_t)number;
	return NO_REGISTER;
}

uint8_t operation_register_offset(uint8_t number)
{
#define AT(name) offsetof(struct pt_regs, name)
	static const uint8_t offsets[REGISTER_COUNT] = {
		AT(rax), AT(rdx), AT(rcx), AT(rbx), AT(rsi), AT(rdi), AT(rbp), AT(rsp), AT(r8),
		AT(r9),	 AT(r10), AT(r11), AT(r12), AT(r13), AT(r14), AT(r15), AT(rip),
	};

	return number < REGISTER_COUNT ? offsets[number] : NO_REGISTER;
}

void operation_read_saved(const uint8_t *saved, uint64_t registers[REGISTER_COUNT])
{
	for (unsigned number = 0; number < REGISTER_COUNT; number++)
		memcpy(&registers[number], saved + operation_register_offset((uint8_t)number),
		       sizeof(*registers));
}

const uint8_t *operation_argument_registers(bool is_go)
{
	static const uint8_t c[] = { 5, 4, 1, 2, 8, 9, NO_REGISTER };
	static const uint8_t go[] = { 0, 3, 2, 5, 4, 8, 9, 10, 11, NO_REGISTER };

	return is_go ? go : c;
}

__asm__(".pushsection .text\n"
	"emulated_sample: push %rax; pop %rax; ret\n"
	"stepped_sample: ret\n"
	".popsection");
void emulated_sample(void) __attribute__((visibility("hidden")));
void stepped_sample(void) __attribute__((visibility("hidden")));

void (*const operation_samples[FIT_NONE])(void) = { emulated_sample, stepped_sample };

uint64_t operation_far_target(const uint8_t *code, size_t size, uint64_t address)
{
	size_t opcode_size = code[0] == 0xe8 || code[0] == 0xe9			       ? 1
			     : code[0] == 0x0f && size > 1 && (code[1] & 0xf0) == 0x80 ? 2
										       : 0;
	int32_t displacement;

	if (!opcode_size || size < opcode_size + sizeof(displacement))
		return 0;
	memcpy(&displacement, code + opcode_size, sizeof(displacement));
	return address + opcode_size + sizeof(displacement) + (uint64_t)(int64_t)displacement;
}

/* The ModRM byte and what it brings with it. */
static size_t operand_size(const uint8_t *modrm)
{
	unsigned mode = modrm[0] >> 6, base = modrm[0] & 7;
	bool has_sib = mode != 3 && base == 4;

	if (has_sib)
		base = modrm[1] & 7;
	return 1U + has_sib + (mode == 1 ? 1 : mode == 2 || (!mode && base == 5) ? 4 : 0);
}

/* Only map 1, the moves and plain arithmetic; the others have gathers and matrices. */
static enum pace pace_of_vector(const uint8_t *code, size_t prefix, unsigned map)
{
	const uint8_t opcode = code[prefix], *modrm = code + prefix + 1;
	/* The prefix has inverted bits that turn the base and the index into r8 to r15. */
	bool has_low_registers = prefix == 2 || (code[1] & 0x60) == 0x60;
	unsigned mode = modrm[0] >> 6, base = modrm[0] & 7;

	if (map != 1 || opcode == 0xf7) /* vmaskmovdqu stores through %rdi */
		return PACE_UNKNOWN;
	if (opcode == 0x77 || mode == 3)
		return PACE_BRIEF;
	if (!has_low_registers)
		return PACE_UNKNOWN;
	return pace_through(base == 4 && modrm[1] == 0x24 ? REGISTER_SP
			    : base == 5 && mode		  ? REGISTER_FP
							  : NO_REGISTER);
}

/*
 * Capstone 4 does not know all of AVX-512. Nothing with a VEX or EVEX prefix branches, so its
 * length is all that matters. The kernel can take its opcode for a branch, and emulate that.
 */
static bool decode_vector(struct operation *operation, const uint8_t *code, size_t size)
{
	uint8_t padded[LONGEST_OPERATION] = { 0 };
	size_t prefix = code[0] == 0xc5 ? 2 : code[0] == 0xc4 ? 3 : code[0] == 0x62 ? 4 : 0;

	if (!prefix)
		return false;
	memcpy(padded, code, MIN(size, sizeof(padded)));

	unsigned map = prefix == 2 ? 1 : padded[1] & (prefix == 3 ? 0x1f : 7);
	uint8_t opcode = padded[prefix];
	bool is_zeroing = map == 1 && opcode == 0x77;
	bool has_immediate =
		map == 3 || (map == 1 && ((opcode >= 0x70 && opcode <= 0x73) || opcode == 0xc2 ||
					  (opcode >= 0xc4 && opcode <= 0xc6)));
	/* Those that can write a general register: moves and conversions to one, and BMI. */
	const char *writers = map == 2	 ? "\xf2\xf3\xf5\xf6\xf7"
			      : map == 3 ? "\x14\x15\x16\x17\x61\x63\xf0"
					 : "\x2c\x2d\x50\x78\x79\x7e\x93\xc5\xd7";

	operation->size =
		(uint8_t)(prefix + 1 + (is_zeroing ? 0 : operand_size(padded + prefix + 1)) +
			  has_immediate);
	operation->written = opcode && strchr(writers, opcode) ? ALL_WRITTEN : 0;
	operation->fit = FIT_NONE;
	operation->pace = (uint8_t)pace_of_vector(padded, prefix, map);
	return map >= 1 && map <= 6 && operation->size <= size;
}

/* Shadow stacks and protection keys, which Capstone 4 lacks too. */
static bool decode_system(struct operation *operation, const uint8_t *code, size_t size)
{
	uint8_t padded[LONGEST_OPERATION] = { 0 };
	size_t at = code[0] == 0xf3;

	memcpy(padded, code, MIN(size, sizeof(padded)));
	at += (padded[at] & 0xf0) == 0x40;
	if (padded[at] != 0x0f ||
	    (padded[at + 1] != 0x01 && padded[at + 1] != 0x1e && padded[at + 1] != 0xae))
		return false;
	operation->size = (uint8_t)(at + 2 + operand_size(padded + at + 2));
	operation->written = ALL_WRITTEN;
	operation->fit = FIT_NONE;
	return operation->size <= size;
}

static enum flow flow_of(csh capstone, const cs_insn *decoded)
{
	switch (decoded->id) {
	case X86_INS_CALL:
		return OP_CALL;
	case X86_INS_JMP:
		return OP_JUMP;
	case X86_INS_RET:
		return OP_RETURN;
	case X86_INS_SYSCALL:
		return OP_SYSTEM_CALL;
	case X86_INS_LOOP:
	case X86_INS_LOOPE:
	case X86_INS_LOOPNE:
	case X86_INS_XBEGIN:
		return OP_BRANCH;
	case X86_INS_HLT:
	case X86_INS_UD0:
	case X86_INS_UD2:
	case X86_INS_LJMP:
	case X86_INS_LCALL:
		return OP_TRAP;
	default:
		if (cs.insn_group(capstone, decoded, CS_GRP_JUMP))
			return OP_BRANCH;
		return cs.insn_group(capstone, decoded, CS_GRP_INT) ||
				       cs.insn_group(capstone, decoded, CS_GRP_RET) ||
				       cs.insn_group(capstone, decoded, CS_GRP_IRET)
			       ? OP_TRAP
			       : OP_PLAIN;
	}
}

/*
 * A single step would show: pushf saves the trap flag, a repeated instruction meets its probe again
 * for each round, and a system call sleeps or clones in the kernel's copy of the instruction.
 */
static bool is_upset_by_a_step(const struct operation *operation, const cs_insn *decoded)
{
	const cs_x86 *x86 = &decoded->detail->x86;
	uint8_t opcode = decoded->bytes[decoded->size - 1];
	bool is_string = (opcode >= 0xa4 && opcode <= 0xa7) || (opcode >= 0xaa && opcode <= 0xaf);

	return decoded->id == X86_INS_PUSHF || decoded->id == X86_INS_PUSHFQ ||
	       operation->flow == OP_SYSTEM_CALL ||
	       (is_string && x86->opcode[0] == opcode &&
		(x86->prefix[0] == X86_PREFIX_REP || x86->prefix[0] == X86_PREFIX_REPNE));
}

/* See uprobe_init_insn(), branch_setup_xol_ops() and push_setup_xol_ops() in the kernel. */
static enum probe_fit fit_of(const struct operation *operation, const cs_insn *decoded)
{
	static const char prefixes[] = "\x66\x67\xf2\xf3\x64\x65",
			  refused[] = "\xf0\x2e\x36\x3e\x26";
	const uint8_t *opcode = decoded->bytes;

	while (*opcode && strchr(prefixes, *opcode))
		opcode++;
	if (operation->flow == OP_TRAP || decoded->id == X86_INS_XBEGIN ||
	    is_upset_by_a_step(operation, decoded) || (*opcode && strchr(refused, *opcode)) ||
	    *opcode == 0xc4 || *opcode == 0xc5 || *opcode == 0x62)
		return FIT_NONE;
	/* It takes xchg %r8,%rax for a nop, and refuses a branch with an operand size prefix. */
	if ((*opcode & 0xf1) == 0x41 && opcode[1] == 0x90)
		return FIT_NONE;
	if (operation->target)
		return decoded->bytes[0] == 0x66	    ? FIT_NONE
		       : *opcode >= 0xe0 && *opcode <= 0xe3 ? FIT_STEPPED
							    : FIT_EMULATED;
	return operation->saves_register || decoded->bytes[0] == 0x90 ? FIT_EMULATED : FIT_STEPPED;
}

/* A list of what is known to be quick, since processors keep gaining ways to wait. */
static bool only_computes(csh capstone, const cs_insn *decoded)
{
	static const uint16_t plain[] = {
		X86_INS_ADC,   X86_INS_ADD,    X86_INS_AND,   X86_INS_BSWAP, X86_INS_CDQ,
		X86_INS_CDQE,  X86_INS_CMP,    X86_INS_CQO,   X86_INS_CWDE,  X86_INS_DEC,
		X86_INS_IMUL,  X86_INS_INC,    X86_INS_LEAVE, X86_INS_MOV,   X86_INS_MOVABS,
		X86_INS_MOVSX, X86_INS_MOVSXD, X86_INS_MOVZX, X86_INS_MUL,   X86_INS_NEG,
		X86_INS_NOT,   X86_INS_OR,     X86_INS_POP,   X86_INS_PUSH,  X86_INS_ROL,
		X86_INS_ROR,   X86_INS_SAR,    X86_INS_SBB,   X86_INS_SHL,   X86_INS_SHR,
		X86_INS_SUB,   X86_INS_TEST,   X86_INS_XOR,
	};
	const cs_x86 *x86 = &decoded->detail->x86;
	bool is_set = x86->opcode[0] == 0x0f && (x86->opcode[1] & 0xf0) == 0x90;
	bool has_vector = false;

	for (size_t i = 0; i < ARRAY_SIZE(plain); i++)
		if (decoded->id == plain[i])
			return true;
	for (const cs_x86_op *operand = x86->operands; operand < x86->operands + x86->op_count;
	     operand++)
		has_vector |= operand->type == X86_OP_REG && operand->reg >= X86_REG_XMM0 &&
			      operand->reg <= X86_REG_XMM15;
	return is_set || cs.insn_group(capstone, decoded, X86_GRP_CMOV) ||
	       (has_vector && decoded->id != X86_INS_MASKMOVDQU);
}

static enum pace pace_of(csh capstone, const cs_insn *decoded)
{
	enum {
		STACK_GUARD = 0x28 /* in the thread's own block, which nearly every call reads */
	};
	const cs_x86 *x86 = &decoded->detail->x86;

	if (decoded->id == X86_INS_NOP || decoded->id == X86_INS_ENDBR64 ||
	    decoded->id == X86_INS_LEA)
		return PACE_BRIEF;
	if (x86->prefix[0] == X86_PREFIX_LOCK || !only_computes(capstone, decoded))
		return PACE_UNKNOWN;
	for (const cs_x86_op *operand = x86->operands; operand < x86->operands + x86->op_count;
	     operand++) {
		const x86_op_mem *memory = &operand->mem;

		if (operand->type != X86_OP_MEM)
			continue;
		if (memory->segment == X86_REG_FS && !memory->base && !memory->index &&
		    memory->disp == STACK_GUARD)
			return PACE_BRIEF;
		return memory->segment || memory->index
			       ? PACE_UNKNOWN
			       : pace_through(register_number(memory->base));
	}
	return PACE_BRIEF;
}

static uint32_t bit_of(unsigned name)
{
	uint8_t number = register_number(name);

	return number == NO_REGISTER ? 0 : 1U << number;
}

static uint32_t registers_written(csh capstone, const cs_insn *decoded)
{
	cs_regs read, written;
	uint8_t read_count, written_count;
	uint32_t mask = 0;

	if (cs.regs_access(capstone, decoded, read, &read_count, written, &written_count))
		return ALL_WRITTEN;
	for (uint8_t i = 0; i < written_count; i++)
		mask |= bit_of(written[i]);
	return mask;
}

/* Many instructions read a register only in name, as in xor %esi,%esi, or a push that aligns. */
static uint32_t registers_used(const cs_insn *decoded)
{
	const cs_x86 *x86 = &decoded->detail->x86;
	const cs_x86_op *first = &x86->operands[0], *second = first + 1;
	bool is_copy = decoded->id == X86_INS_MOV || decoded->id == X86_INS_MOVSX ||
		       decoded->id == X86_INS_MOVSXD || decoded->id == X86_INS_MOVZX ||
		       decoded->id == X86_INS_MOVD || decoded->id == X86_INS_MOVQ ||
		       decoded->id == X86_INS_CVTSI2SD;
	bool is_sum = decoded->id == X86_INS_ADD || decoded->id == X86_INS_CMP ||
		      decoded->id == X86_INS_TEST;
	uint32_t mask = 0;

	for (const cs_x86_op *operand = first;
	     operand < first + x86->op_count && decoded->id != X86_INS_NOP; operand++)
		if (operand->type == X86_OP_MEM)
			mask |= bit_of(operand->mem.base) | bit_of(operand->mem.index);
		else if (operand->type == X86_OP_REG && (is_sum || (is_copy && operand == second)))
			mask |= bit_of(operand->reg);
	return mask;
}

static void describe(struct operation *operation, csh capstone, const cs_insn *decoded)
{
	const cs_x86 *x86 = &decoded->detail->x86;
	const cs_x86_op *first = &x86->operands[0];

	operation->size = (uint8_t)decoded->size;
	operation->flow = (uint8_t)flow_of(capstone, decoded);
	operation->written = registers_written(capstone, decoded);
	operation->used = registers_used(decoded);
	operation->saves_register = decoded->id == X86_INS_PUSH && first->type == X86_OP_REG &&
				    decoded->size == 1 + (decoded->bytes[0] == 0x41) &&
				    first->reg != X86_REG_RSP;
	for (const cs_x86_op *operand = first; operand < first + x86->op_count; operand++) {
		if (operand->type == X86_OP_MEM && operand->mem.base == X86_REG_RIP)
			operation->mentioned =
				operation_end(operation) + (uint64_t)operand->mem.disp;
		else if (operand->type == X86_OP_IMM && decoded->id == X86_INS_MOV)
			operation->mentioned = (uint64_t)operand->imm;
	}
	operation->loads_constant =
		x86->op_count == 2 && first->type == X86_OP_REG &&
		(decoded->id == X86_INS_MOV
			 ? first[1].type == X86_OP_IMM
			 : decoded->id == X86_INS_XOR && first[1].type == X86_OP_REG &&
				   first[1].reg == first->reg);
	if (x86->op_count && (operation->flow == OP_CALL || operation_is_branch(operation))) {
		if (first->type == X86_OP_IMM)
			operation->target = (uint64_t)first->imm;
		else if (first->type == X86_OP_REG)
			operation->target_place = place_in_register(register_number(first->reg));
		else
			operation->target_place = (struct place){
				first->mem.disp +
					(first->mem.base == X86_REG_RIP ? operation->size : 0),
				register_number(first->mem.base), register_number(first->mem.index),
				(uint8_t)first->mem.scale, true
			};
	}
	operation->fit = (uint8_t)fit_of(operation, decoded);
	operation->pace = (uint8_t)pace_of(capstone, decoded);
}

bool operations_prepare(struct error *error)
{
	return capstone_load(error);
}

bool operations_decode(operation_vec *operations, const uint8_t *code, size_t size,
		       uint64_t address)
{
	size_t at = 0;
	csh capstone;

	if (!capstone_load(&(struct error){ 0 }) ||
	    cs.open(CS_ARCH_X86, CS_MODE_64, &capstone) != CS_ERR_OK)
		return false;
	cs.option(capstone, CS_OPT_DETAIL, CS_OPT_ON);

	cs_insn *decoded = cs.malloc(capstone);
	while (decoded && at < size) {
		struct operation operation = { .address = address + at };
		const uint8_t *rest = code + at;
		size_t left = size - at;

		if (!decode_vector(&operation, rest, left)) {
			if (cs.disasm_iter(capstone, &rest, &left, &(uint64_t){ address + at },
					   decoded))
				describe(&operation, capstone, decoded);
			else if (!decode_system(&operation, code + at, size - at))
				break;
		}
		vec_push(operations, operation);
		at += operation.size;
	}
	if (decoded)
		cs.free(decoded, 1);
	cs.close(&capstone);
	return at == size;
}
