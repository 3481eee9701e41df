/* Reads a call's arguments, and the expressions that start from them. */
#pragma once

#include "visit.h"

enum {
	MOST_READINGS = 256,
	READINGS_TRIES = 32,
	/* In place of the index of some. */
	NO_READINGS = MOST_READINGS,
	CALL_IS_UNWANTED,
};

enum {
	DOUBLE_FRACTION_BITS = 52,
	DOUBLE_BIAS = 1023,
	DOUBLE_TOP_EXPONENT = 0x7ff,
	FLOAT_FRACTION_BITS = 23,
	FLOAT_BIAS = 127,
	FLOAT_TOP_EXPONENT = 0xff,
};

/* What the expressions of one hit come to. Too large for a program's stack, so it has a pool. */
struct readings {
	__u64 is_taken;
	__u64 label, sum, hist;
	__u32 has_sum, has_hist;
	struct probe_key key;
};

MAP(readings_pool, ARRAY, MOST_READINGS, __u32, struct readings, 0);
GROWING_MAP(probe_keys, 16 * PROBE_MAX_KEYS, __u64, struct probe_key);

static __always_inline __u64 register_at(__u64 registers, __u8 offset)
{
	return offset == PROBE_NO_REGISTER ? 0 : read_kernel((void *)(registers + offset));
}

/* `registers` is the address of a struct pt_regs. Returns whether there is a value. */
VERIFIED_ONCE int read_operand(__u64 registers, const struct probe_operand *operand, __u64 *result)
{
	if (!operand || !result || !operand->size)
		return 0;

	__u64 value = register_at(registers, operand->base) +
		      register_at(registers, operand->index) * operand->scale +
		      (__u64)operand->offset;
	if (operand->is_in_memory) {
		if ((__s64)value < 0)
			value = read_kernel((void *)value);
		else if (!read_user(&value, value))
			return 0;
	}

	__u32 unused_bits = (64U - 8U * operand->size) % 64;
	value <<= unused_bits;
	*result = operand->is_signed ? (__u64)((__s64)value >> unused_bits) : value >> unused_bits;
	return 1;
}

/* Passes on whether something that the counts rest on could be read. */
static __always_inline bool was_read(const struct visit *visit, bool is_read)
{
	if (!is_read)
		visit->probe->unread_values++;
	return is_read;
}

/* Returns whether the site has this operand, and it could be read. */
static __always_inline bool read_needed(const struct visit *visit, __u64 registers,
					const struct probe_operand *operand, __u64 *result)
{
	return operand->size && was_read(visit, read_operand(registers, operand, result));
}

/* Returns its size with the NUL, or 0. `is_sure`: it is worth waiting for a page. */
static __always_inline long read_text(void *text, __u32 room, __u64 address, bool is_in_kernel,
				      bool is_sure)
{
	long size = is_in_kernel && (__s64)address < 0
			    ? bpf_probe_read_kernel_str(text, room, (void *)address)
			    : bpf_probe_read_user_str(text, room, (void *)address);

	/* A literal that the program has not touched yet is not in memory. */
	if (size < 0 && MAY_SLEEP && is_sure && !bpf_copy_from_user(text, 1, (void *)address)) {
		bpf_copy_from_user(text, 1, (void *)(address + room - 1));
		size = bpf_probe_read_user_str(text, room, (void *)address);
	}
	return size > 0 ? size : 0;
}

/* Only a probe in the kernel may follow a pointer into the kernel. */
static __always_inline bool load_value(__u64 *value, __u64 address, __u64 size, bool is_in_kernel)
{
	size = bounded(size - 1, sizeof(*value)) + 1;
	*value = 0;
	if (is_in_kernel && (__s64)address < 0)
		return !bpf_probe_read_kernel(value, (__u32)size, (void *)address);
	return !bpf_probe_read_user(value, (__u32)size, (void *)address) ||
	       (MAY_SLEEP && !bpf_copy_from_user(value, (__u32)size, (void *)address));
}

/* What is too small for a float's exponent becomes 0. */
static __always_inline __u64 double_of_float(__u64 bits)
{
	__u64 exponent = bits >> FLOAT_FRACTION_BITS & FLOAT_TOP_EXPONENT;
	__u64 fraction = exponent ? bits & ((1 << FLOAT_FRACTION_BITS) - 1) : 0;

	if (exponent == FLOAT_TOP_EXPONENT)
		exponent = DOUBLE_TOP_EXPONENT;
	else if (exponent)
		exponent += DOUBLE_BIAS - FLOAT_BIAS;
	return bits >> 31 << 63 | exponent << DOUBLE_FRACTION_BITS |
	       fraction << (DOUBLE_FRACTION_BITS - FLOAT_FRACTION_BITS);
}

static __always_inline bool is_real(const struct probe_expression *expression)
{
	return expression->form == EXPRESSION_FLOAT || expression->form == EXPRESSION_DOUBLE;
}

static __always_inline bool is_nan(__u64 bits)
{
	return bits << 1 > (__u64)DOUBLE_TOP_EXPONENT << (DOUBLE_FRACTION_BITS + 1);
}

/* BPF has no floating point. Twice the double times 2^`bits`, cut to a whole number of 63 bits. */
static __always_inline __u64 doubled_magnitude(__u64 real, __u64 bits)
{
	__u64 digits = real << 11 | 1ULL << 63;
	__s64 shift =
		DOUBLE_BIAS + 62 - (__s64)(real << 1 >> (DOUBLE_FRACTION_BITS + 1)) - (__s64)bits;

	return shift < 1 ? ~0ULL >> 1 : shift > 63 ? 0 : digits >> shift;
}

/* With `fraction_bits` it is rounded to the nearest of those, and else towards 0. */
__noinline __u64 fixed_point(__u64 real, __u64 fraction_bits)
{
	__u64 magnitude = (doubled_magnitude(real, fraction_bits) + !!fraction_bits) >> 1;

	return (__s64)real < 0 ? -magnitude : magnitude;
}

/* Returns whether it could be read. A floating-point number comes as a double, and text as its
 * address. */
VERIFIED_ONCE int evaluate(__u64 registers, const struct probe_expression *expression,
			   __u64 *result)
{
	__u64 value = 0;

	if (!expression || !result || !read_operand(registers, &expression->start, &value))
		return false;
	for (__u64 step = 0; step <= PROBE_MAX_LOADS; step++) {
		value += (__u64)expression->offsets[step];
		if (step >= expression->loads)
			break;
		if (!load_value(&value, value,
				step + 1 == expression->loads ? expression->last_size
							      : sizeof(value),
				expression->is_in_kernel))
			return false;
	}
	value <<= expression->left_shift % 64;
	value = expression->is_signed && !is_real(expression)
			? (__u64)((__s64)value >> expression->right_shift % 64)
			: value >> expression->right_shift % 64;
	*result = expression->form == EXPRESSION_FLOAT ? double_of_float(value) : value;
	return true;
}

/* Returns whether it could be read. */
VERIFIED_ONCE int read_key(__u64 registers, const struct probe_expression *expression,
			   struct probe_key *key)
{
	__u64 value = 0;

	if (!expression || !key)
		return false;
	key->form = KEY_UNREADABLE;
	if (!evaluate(registers, expression, &value))
		return false;
	if (expression->form != EXPRESSION_TEXT) {
		key->form = KEY_NUMBER;
		key->value = value;
		return true;
	}
	__builtin_memset(key->text, 0, sizeof(key->text));
	if (!read_text(key->text, (__u32)bounded(expression->text_size - 1, PROBE_KEY_SIZE) + 1,
		       value, expression->is_in_kernel, true))
		return false;
	key->form = KEY_TEXT;
	key->value = key_text_hash(key);
	return true;
}

static __always_inline bool passes_condition(const struct probe_state *probe,
					     const struct probe_expression *tested, __u64 value)
{
	__u64 limit = probe->limit;

	if (is_real(tested) && is_nan(value))
		return probe->relations == (RELATION_LESS | RELATION_GREATER);
	if (is_real(tested))
		value = real_order(value);

	bool is_less = tested->is_signed ? (__s64)value < (__s64)limit : value < limit;
	return probe->relations & (value == limit ? RELATION_EQUAL
				   : is_less	  ? RELATION_LESS
						  : RELATION_GREATER);
}

/* For a sum or a histogram. Returns whether the site has it, and it is a number. */
VERIFIED_ONCE int read_amount(__u64 registers, const struct probe_expression *expression,
			      __u64 fraction_bits, __u64 *amount)
{
	if (!expression || !amount || !expression->form || !evaluate(registers, expression, amount))
		return false;
	if (!is_real(expression))
		return true;
	if (is_nan(*amount))
		return false;
	*amount = fixed_point(*amount, fraction_bits);
	return true;
}

/* The first so many keys of a probe get rows of their own. */
static __always_inline __u64 label_of(struct probe_state *probe, struct probe_key *key)
{
	__u64 label = mix(probe->serial, key->value) | COUNTS_STACK_KEY;

	if (bpf_map_lookup_elem(&probe_keys, &label))
		return label;
	if (probe->key_count >= PROBE_MAX_KEYS)
		return LABEL_OTHER;
	key->probe_serial = probe->serial;

	int failure = try_set(&probe_keys, &label, key, BPF_NOEXIST);
	if (!failure)
		add_to(&probe->key_count, 1);
	return failure && failure != -EEXIST ? LABEL_OTHER : label;
}

/* Each CPU tries its own first. NO_READINGS if all are taken. */
__noinline __u32 take_readings_index(void)
{
	for (__u64 try = 0; try < READINGS_TRIES; try++) {
		__u32 index =
			(try ? bpf_get_prandom_u32() : bpf_get_smp_processor_id()) % MOST_READINGS;
		struct readings *readings = element(&readings_pool, index);

		if (readings && try_swap(&readings->is_taken, 0, 1))
			return index;
	}
	return NO_READINGS;
}

__noinline int release_readings(__u32 index)
{
	struct readings *readings = element(&readings_pool, index);

	if (readings)
		hand_back(&readings->is_taken, 0);
	return 0;
}

/* Returns whether the call is one to count. One of which anything cannot be read counts apart. */
static __always_inline bool fill_readings(struct readings *readings, const struct probe_site *site,
					  struct probe_state *probe, __u64 registers)
{
	bool is_read = !site->tested.form || read_key(registers, &site->tested, &readings->key);

	if (site->tested.form && is_read &&
	    !passes_condition(probe, &site->tested, readings->key.value))
		return false;
	readings->has_sum =
		is_read && read_amount(registers, &site->sum, PROBE_FRACTION_BITS, &readings->sum);
	readings->has_hist = is_read && read_amount(registers, &site->hist, 0, &readings->hist);
	readings->key.form = KEY_NONE;
	readings->label = LABEL_NONE;
	if (!is_read || (site->sum.form && !readings->has_sum) ||
	    (site->hist.form && !readings->has_hist) ||
	    (site->by.form && !read_key(registers, &site->by, &readings->key))) {
		readings->key.form = KEY_UNREADABLE;
		readings->label = LABEL_UNREADABLE;
	} else if (site->by.form) {
		readings->label = label_of(probe, &readings->key);
	}
	return true;
}

static __always_inline bool has_readings(const struct probe_site *site)
{
	return site->sum.form | site->hist.form | site->tested.form | site->by.form;
}

/* Returns their index, for release_readings(); or NO_READINGS, or CALL_IS_UNWANTED. */
__noinline __u32 take_readings(__u32 site_index, __u64 registers)
{
	const struct probe_site *site = element(&sites, site_index);
	struct probe_state *probe = site ? element(&probes, site->probe) : NULL;

	if (!probe || !has_readings(site))
		return NO_READINGS;

	__u32 index = take_readings_index();
	struct readings *readings = element(&readings_pool, index);
	if (readings && fill_readings(readings, site, probe, registers))
		return index;
	if (readings)
		hand_back(&readings->is_taken, 0);
	else
		lose_update();
	return CALL_IS_UNWANTED;
}
