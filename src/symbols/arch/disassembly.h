#pragma once

#include "base/error.h"
#include "base/text.h"

struct instruction {
	uint64_t address;
	uint64_t target; /* of a direct call or jump; else 0 */
	char *text;
};

typedef VEC(struct instruction) instruction_vec;

/*
 * `machine` is ELF's number for the processor; the list is empty for one that is not known, and
 * with an error if the disassembler cannot be loaded. Bytes that are no instruction come out as
 * data, so the list covers all of `code`.
 */
instruction_vec disassemble(unsigned machine, const uint8_t *code, size_t size, uint64_t address,
			    struct error *error);
