#pragma once

#include "base/text.h"

struct instruction {
	uint64_t address;
	char *text;
};

typedef VEC(struct instruction) instruction_vec;

/* Bytes that are no instruction come out as data, so the list covers all of `code`. */
instruction_vec disassemble(const uint8_t *code, size_t size, uint64_t address);
