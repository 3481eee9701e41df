#include "resolve/runtime/v8/v8_instruction.h"

enum {
	MOST_PREFIXES = 14,
	OPERAND_SIZE_PREFIX = 0x66,
	REX = 0x40,
	REX_B = 1,
	REX_X = 2,
	REX_R = 4,
	REX_W = 8,
	ESCAPE = 0x0f,
	VEX_3 = 0xc4,
	VEX_2 = 0xc5,
};

/* The tables of opcodes, as VEX numbers them. */
enum opcode_map {
	MAP_PLAIN,
	MAP_0F,
	MAP_0F38,
	MAP_0F3A
};

static bool is_prefix(uint8_t byte)
{
	return (byte & 0xe7) == 0x26 || (byte & 0xfc) == 0x64 || byte == 0xf0 || (byte | 1) == 0xf3;
}

static bool has_modrm(enum opcode_map map, uint8_t opcode)
{
	if (map == MAP_0F)
		return opcode != 0x05 && opcode != 0x0b && opcode != 0x31 && opcode != 0x77 &&
		       opcode != 0xa2 && opcode >> 4 != 8 && opcode >> 3 != 0xc8 >> 3;
	if (map != MAP_PLAIN)
		return true;
	switch (opcode) {
	case 0x00 ... 0x3f:
		return !(opcode & 4);
	case 0x63:
	case 0x69:
	case 0x6b:
	case 0x80 ... 0x8f:
	case 0xc0 ... 0xc1:
	case 0xc6 ... 0xc7:
	case 0xd0 ... 0xd3:
	case 0xd8 ... 0xdf:
	case 0xf6 ... 0xf7:
	case 0xfe ... 0xff:
		return true;
	default:
		return false;
	}
}

static size_t escaped_immediate_size(enum opcode_map map, uint8_t opcode)
{
	if (map != MAP_0F)
		return map == MAP_0F3A;
	if (opcode >> 4 == 8)
		return 4;
	return opcode >> 2 == 0x70 >> 2 || opcode == 0xa4 || opcode == 0xac || opcode == 0xba ||
	       opcode == 0xc2 || (opcode >= 0xc4 && opcode <= 0xc6);
}

/* `usual` is that of an operand: 2 or 4. */
static size_t immediate_size(const struct v8_instruction *instruction, size_t usual)
{
	unsigned opcode = instruction->opcode;

	switch (opcode) {
	case 0x00 ... 0x3f:
		return (opcode & 7) == 4 ? 1 : (opcode & 7) == 5 ? usual : 0;
	case 0x6a ... 0x6b:
	case 0x70 ... 0x80:
	case 0x83:
	case 0xa8:
	case 0xb0 ... 0xb7:
	case 0xc0 ... 0xc1:
	case 0xc6:
	case 0xcd:
	case 0xe0 ... 0xe3:
	case 0xeb:
		return 1;
	case 0xc2:
		return 2;
	case 0x68 ... 0x69:
	case 0x81:
	case 0xa9:
	case 0xc7:
	case 0xe8 ... 0xe9:
		return usual;
	case 0xa0 ... 0xa3:
		return 8;
	case 0xb8 ... 0xbf:
		return instruction->is_wide ? 8 : usual;
	case 0xf6 ... 0xf7: /* of this group, only `test` has one */
		return (instruction->reg & 7) > 1 ? 0 : opcode == 0xf6 ? 1 : usual;
	default:
		return 0;
	}
}

static int64_t read_signed(struct cursor *code, size_t size)
{
	unsigned unused = 64 - 8 * (unsigned)size;

	return size ? (int64_t)(cursor_number(code, size) << unused) >> unused : 0;
}

static uint8_t extend(unsigned number, unsigned is_extended)
{
	return (uint8_t)((number & 7) | (is_extended ? 8 : 0));
}

static void read_operands(struct cursor *code, unsigned rex, struct v8_instruction *instruction)
{
	unsigned modrm = cursor_u8(code), mode = modrm >> 6, base = modrm & 7;
	size_t displacement = mode == 1 ? 1 : mode == 2 ? 4 : 0;

	instruction->reg = extend(modrm >> 3, rex & REX_R);
	instruction->is_memory = mode != 3;
	if (instruction->is_memory && base == X86_RSP) {
		unsigned sib = cursor_u8(code);

		instruction->is_indexed = extend(sib >> 3, rex & REX_X) != X86_RSP;
		base = sib & 7;
	}
	instruction->base = extend(base, rex & REX_B);
	if (!mode && base == X86_RBP) {
		instruction->base = X86_NO_REGISTER;
		displacement = 4;
	}
	instruction->displacement = (int32_t)read_signed(code, displacement);
}

/* `*byte` is the one after the prefixes, and becomes the opcode. */
static enum opcode_map read_opcode(struct cursor *code, uint8_t *byte)
{
	enum opcode_map map = MAP_0F;

	if (*byte != ESCAPE && *byte != VEX_2 && *byte != VEX_3)
		return MAP_PLAIN;
	if (*byte == VEX_3)
		map = (cursor_u8(code) & 3) ?: MAP_0F;
	if (*byte != ESCAPE) {
		cursor_u8(code);
	} else if (cursor_left(code) && (*code->at | 2) == 0x3a) {
		map = cursor_u8(code) == 0x38 ? MAP_0F38 : MAP_0F3A;
	}
	*byte = cursor_u8(code);
	return map;
}

bool v8_instruction_decode(struct cursor *code, struct v8_instruction *instruction)
{
	uint8_t byte = cursor_u8(code), rex = 0;
	bool is_narrow = false;

	for (int i = 0; i < MOST_PREFIXES && is_prefix(byte); i++) {
		is_narrow |= byte == OPERAND_SIZE_PREFIX;
		byte = cursor_u8(code);
	}
	if ((byte & 0xf0) == REX) {
		rex = byte;
		byte = cursor_u8(code);
	}

	bool is_escaped = byte == ESCAPE;
	enum opcode_map map = read_opcode(code, &byte);
	*instruction = (struct v8_instruction){
		.opcode = map == MAP_PLAIN		? byte
			  : map == MAP_0F && is_escaped ? X86_ESCAPED + byte
							: X86_VECTOR,
		.is_wide = rex & REX_W,
		.reg = extend(byte, rex & REX_B),
		.base = X86_NO_REGISTER,
	};
	if (has_modrm(map, byte))
		read_operands(code, rex, instruction);
	instruction->immediate = read_signed(
		code, map == MAP_PLAIN
			      ? immediate_size(instruction, is_narrow && !(rex & REX_W) ? 2 : 4)
			      : escaped_immediate_size(map, byte));
	return !code->failed;
}
