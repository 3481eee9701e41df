#include "symbols/arch/x86_instruction.h"

#include <sys/param.h>

enum {
	REX_B = 1,
	REX_X = 2,
	REX_R = 4,
	REX_W = 8,
	OPERAND_SIZE_PREFIX = 0x66,
};

/*
 * What follows each opcode, sixteen to a line:
 *   m  a ModRM byte                          p  this is a prefix
 *   b  an immediate of one byte              B  both ModRM and that
 *   z  an immediate of two or four bytes     Z  both ModRM and that
 *   v  an immediate of the operand's size    t  ModRM, and an immediate if it is a test
 *   w  two bytes    e  three bytes    d  four bytes    q  eight bytes
 */
static const char one_byte_forms[] = "mmmmbz..mmmmbz.."
				     "mmmmbz..mmmmbz.."
				     "mmmmbzp.mmmmbzp."
				     "mmmmbzp.mmmmbzp."
				     "................"
				     "................"
				     "...mppppzZbB...."
				     "bbbbbbbbbbbbbbbb"
				     "BZ.Bmmmmmmmmmmmm"
				     "................"
				     "qqqq....bz......"
				     "bbbbbbbbvvvvvvvv"
				     "BBw...BZe.w..b.."
				     "mmmm....mmmmmmmm"
				     "bbbbbbbbdd.b...."
				     "p.pp..tt......mm";

static const char two_byte_forms[] = "mmmm.........m.B"
				     "mmmmmmmmmmmmmmmm"
				     "mmmm....mmmmmmmm"
				     "................"
				     "mmmmmmmmmmmmmmmm"
				     "mmmmmmmmmmmmmmmm"
				     "mmmmmmmmmmmmmmmm"
				     "BBBBmmm.mmmmmmmm"
				     "dddddddddddddddd"
				     "mmmmmmmmmmmmmmmm"
				     "...mBm.....mBmmm"
				     "mmmmmmmmmmBmmmmm"
				     "mmBmBBBm........"
				     "mmmmmmmmmmmmmmmm"
				     "mmmmmmmmmmmmmmmm"
				     "mmmmmmmmmmmmmmmm";

static int64_t read_signed(struct cursor *code, size_t size)
{
	uint64_t sign = size ? UINT64_C(1) << (8 * size - 1) : 0;

	return (int64_t)((cursor_number(code, size) ^ sign) - sign);
}

/* `first` is the byte after the prefixes. */
static uint16_t read_opcode(struct cursor *code, uint8_t first)
{
	unsigned map = 1;

	if (first == 0x0f) {
		uint8_t second = cursor_u8(code);

		if (second != 0x38 && second != 0x3a)
			return X86_ESCAPED + second;
		map = second == 0x38 ? 2 : 3;
	} else if (first == 0xc5) { /* the short VEX */
		cursor_u8(code);
	} else if (first == 0xc4 || first == 0x62) { /* the long VEX, and EVEX */
		map = cursor_number(code, first == 0xc4 ? 2 : 3) & 7 ?: 1;
	} else {
		return first;
	}
	return (uint16_t)(map * X86_ESCAPED + cursor_u8(code));
}

static char form_of(uint16_t opcode)
{
	switch (opcode / X86_ESCAPED) {
	case 0:
		return one_byte_forms[opcode];
	case 1:
		return two_byte_forms[opcode % X86_ESCAPED];
	case 3:
		return 'B';
	default:
		return 'm';
	}
}

static void read_operands(struct cursor *code, uint8_t rex, struct x86_instruction *instruction)
{
	uint8_t modrm = cursor_u8(code), mode = modrm >> 6, base = modrm & 7;
	bool has_index = false;

	instruction->reg = (modrm >> 3 & 7) | (rex & REX_R ? 8 : 0);
	instruction->is_memory = mode != 3;
	if (instruction->is_memory && base == X86_RSP) {
		uint8_t sib = cursor_u8(code);

		has_index = (sib >> 3 & 7) != X86_RSP || (rex & REX_X);
		base = sib & 7;
	}

	bool is_absolute = mode == 0 && base == X86_RBP;
	instruction->base = has_index || is_absolute ? X86_NO_BASE : base | (rex & REX_B ? 8 : 0);
	instruction->displacement =
		(int32_t)read_signed(code, mode == 2 || is_absolute ? 4 : mode == 1);
}

static size_t immediate_size(char form, const struct x86_instruction *instruction, bool is_narrow)
{
	size_t usual = is_narrow && !instruction->is_wide ? 2 : 4;

	switch (form) {
	case 'b':
	case 'B':
		return 1;
	case 'w':
		return 2;
	case 'e':
		return 3;
	case 'd':
		return 4;
	case 'q':
		return 8;
	case 'z':
	case 'Z':
		return usual;
	case 'v':
		return instruction->is_wide ? 8 : usual;
	case 't':
		return instruction->reg % 8 > 1 ? 0 : instruction->opcode & 1 ? usual : 1;
	default:
		return 0;
	}
}

bool x86_instruction_decode(struct cursor code, struct x86_instruction *instruction)
{
	code = cursor_over(code.at, MIN(cursor_left(&code), X86_LONGEST_INSTRUCTION));

	size_t available = cursor_left(&code);
	uint8_t first = cursor_u8(&code), rex = 0;
	bool is_narrow = false;

	for (; one_byte_forms[first] == 'p'; first = cursor_u8(&code))
		is_narrow |= first == OPERAND_SIZE_PREFIX;
	for (; first >> 4 == 4; first = cursor_u8(&code))
		rex = first;
	/* A push or a pop has its register in the opcode. */
	*instruction = (struct x86_instruction){ read_opcode(&code, first), .is_wide = rex & REX_W,
						 .base = (first & 7) | (rex & REX_B ? 8 : 0) };

	char form = form_of(instruction->opcode);
	if (form == 'm' || form == 'B' || form == 'Z' || form == 't')
		read_operands(&code, rex, instruction);
	instruction->immediate = read_signed(&code, immediate_size(form, instruction, is_narrow));
	instruction->size = (uint8_t)(available - cursor_left(&code));
	return !code.failed;
}
