/* The fields of A64 instructions, as far as following control flow and the stack needs them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define A64_NOP 0xd503201fU

enum {
	A64_SIZE = 4
};

static inline uint32_t a64_at(const uint8_t *code, size_t index)
{
	uint32_t word;

	memcpy(&word, code + index * A64_SIZE, sizeof(word));
	return word;
}

static inline bool a64_is(uint32_t word, uint32_t mask, uint32_t value)
{
	return (word & mask) == value;
}

static inline uint32_t a64_field(uint32_t word, unsigned lowest, unsigned width)
{
	return word >> lowest & ((1U << width) - 1);
}

static inline int64_t a64_signed_field(uint32_t word, unsigned lowest, unsigned width)
{
	int64_t sign = INT64_C(1) << (width - 1);

	return (a64_field(word, lowest, width) ^ sign) - sign;
}

static inline bool a64_is_jump(uint32_t word)
{
	return a64_is(word, 0xfc000000, 0x14000000);
}

static inline bool a64_is_call(uint32_t word)
{
	return a64_is(word, 0xfc000000, 0x94000000);
}

/* adr and adrp */
static inline bool a64_is_address(uint32_t word)
{
	return a64_is(word, 0x1f000000, 0x10000000);
}

static inline uint64_t a64_address(uint32_t word, uint64_t here)
{
	uint64_t distance = (uint64_t)a64_signed_field(word, 5, 19) << 2 | a64_field(word, 29, 2);

	return word >> 31 ? (here & ~UINT64_C(0xfff)) + (distance << 12) : here + distance;
}

/* Of b, bl, b.cond, cbz, cbnz, tbz and tbnz; else 0. */
static inline uint64_t a64_target(uint32_t word, uint64_t here)
{
	if (a64_is_jump(word) || a64_is_call(word))
		return here + (uint64_t)(a64_signed_field(word, 0, 26) * A64_SIZE);
	if (a64_is(word, 0xff000000, 0x54000000) || a64_is(word, 0x7e000000, 0x34000000))
		return here + (uint64_t)(a64_signed_field(word, 5, 19) * A64_SIZE);
	if (a64_is(word, 0x7e000000, 0x36000000))
		return here + (uint64_t)(a64_signed_field(word, 5, 14) * A64_SIZE);
	return 0;
}

/* A load or store of one register or a pair. */
struct a64_transfer {
	bool is_load, is_vector, writes_back, has_index;
	uint8_t base, count, registers[2];
	int64_t offset; /* of the access, from the base before it; 0 with an index register */
	int64_t change; /* to the base */
};

static inline bool a64_transfer(uint32_t word, struct a64_transfer *transfer)
{
	bool is_vector = word >> 26 & 1, is_pair = a64_is(word, 0x3a000000, 0x28000000);
	bool has_index = a64_is(word, 0x3b200c00, 0x38200800);
	unsigned size = word >> 30, mode = a64_field(word, is_pair ? 23 : 10, 2);
	int64_t immediate = 0;

	if (is_pair) {
		immediate = a64_signed_field(word, 15, 7) * (4 << (is_vector ? size : size / 2));
	} else if (a64_is(word, 0x3b000000, 0x39000000)) {
		immediate = a64_field(word, 10, 12) << size;
		mode = 0;
	} else if (a64_is(word, 0x3b200000, 0x38000000)) {
		immediate = a64_signed_field(word, 12, 9);
	} else if (!has_index) {
		return false;
	}
	/* Mode 1 changes the base after the access, and mode 3 before. */
	*transfer = (struct a64_transfer){
		.is_load = a64_field(word, 22, is_pair || is_vector ? 1 : 2),
		.is_vector = is_vector,
		.writes_back = mode & 1,
		.has_index = has_index,
		.base = (uint8_t)a64_field(word, 5, 5),
		.count = is_pair ? 2 : 1,
		.registers = { (uint8_t)a64_field(word, 0, 5), (uint8_t)a64_field(word, 10, 5) },
		.offset = mode == 1 ? 0 : immediate,
		.change = mode & 1 ? immediate : 0,
	};
	return true;
}
