/* What a function takes and returns, and where each is on entry. */
#pragma once

#include "symbols/arch/operation.h"
#include "symbols/dwarf/debug_info.h"
#include "symbols/object_symbols.h"

enum value_kind {
	VALUE_NONE,    /* void */
	VALUE_UNKNOWN, /* a register, of which nothing is known */
	VALUE_SIGNED,
	VALUE_UNSIGNED,
	VALUE_WORD, /* 64 bits without a sign, which may be a pointer */
	VALUE_POINTER,
	VALUE_TEXT, /* a pointer to char */
	VALUE_FLOAT,
	VALUE_OTHER,
};

struct parameter {
	char name[48]; /* may be empty */
	enum value_kind kind;
	uint8_t size;
	bool has_place;
	struct place place;
};

enum signature_source {
	SIGNATURE_GUESSED, /* just the registers that carry arguments */
	SIGNATURE_FROM_NAME,
	SIGNATURE_FROM_NOTE, /* of a static probe: places, sizes and signs */
	SIGNATURE_FROM_TYPES,
};

/* Whether the first argument register holds the place for a result that is returned in memory. */
enum result_pointer {
	RESULT_POINTER_NONE,
	RESULT_POINTER_POSSIBLE,
	RESULT_POINTER_PRESENT,
};

struct signature {
	enum signature_source source;
	VEC(struct parameter) parameters;
	struct parameter result;
	enum result_pointer result_pointer;
	bool is_inlined_elsewhere;
	const char *assumption; /* that the places rest on, or NULL */
	char *problem;		/* why its DWARF could not be read, or NULL */
};

/* From DWARF, or else from the mangled name, or else guessed. */
struct signature signature_of(struct object_file *file, uint64_t entry);
struct signature signature_guess(bool is_go);
/* Fails if it has nothing to go by. */
bool signature_from_dwarf(struct signature *signature, const struct object_file *file,
			  struct debug_info *info, uint64_t entry);
/* Both leave `info` to the caller. The first finds a parameter's entry by its index. */
bool signature_dwarf_parameter(struct debug_info *info, uint64_t entry, size_t index,
			       Dwarf_Die *die);
enum value_kind signature_dwarf_kind(struct debug_info *info, Dwarf_Die *type);
void signature_free(struct signature *signature);

/* Hands out places as the calling convention does. */
struct argument_places {
	const uint8_t *registers;
	int64_t stack_used;
	unsigned floats_used;
	bool is_lost; /* after something whose way of passing is not known */
};

struct argument_places argument_places_start(enum result_pointer result_pointer, bool is_go);
void argument_places_assign(struct argument_places *places, struct parameter *parameter);

/* For a result of this size that is no plain number or pointer, as C would return it. */
enum result_pointer result_pointer_for(uint64_t size, bool is_structure);

/* The length of a symbol's name without the .isra.0 or .part.1 of a copy that a compiler made. */
size_t clone_base_length(const char *name);

static inline bool value_is_integer(enum value_kind kind)
{
	return kind >= VALUE_UNKNOWN && kind <= VALUE_TEXT;
}
