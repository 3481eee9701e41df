/* Gives each of Python's code objects an id, and announces those that are new. */
#pragma once

#include "python_reading.h"

PYTHON_INLINE struct python_memo *python_memo_for(struct python_walk *walk, __u64 address)
{
	return &walk->memos[bounded(address * 0x9e3779b97f4a7c15 >> 32, PYTHON_MEMOS)];
}

PYTHON_INLINE bool python_recalls(const struct python_walk *walk, const struct python_memo *memo,
				  __u64 address)
{
	return memo->walk_number == walk->number && memo->address == address;
}

/* Reads at least so much of an object into `text_words`. Returns how much, or 0. */
PYTHON_INLINE __u64 python_read_start(struct python_walk *walk, __u64 object, __u64 least)
{
	__u64 size = PYTHON_PAGE_SIZE - object % PYTHON_PAGE_SIZE;

	size = size > PYTHON_USUAL_TEXT_SIZE ? PYTHON_USUAL_TEXT_SIZE : size;
	size = size < least ? least : size;
	return python_read_struct(walk, walk->text_words, size, object) ? size : 0;
}

/* Of `size` bytes in `text_words`, which are at most `most`. `start` is a multiple of 8. */
PYTHON_INLINE __u64 python_hash_words(struct python_walk *walk, __u64 start, __u64 size, __u64 most)
{
	__u64 hash = size;

	walk->text_words[bounded((start + size) / 8, PYTHON_TEXT_WORDS)] &=
		(1ULL << size % 8 * 8) - 1;
	for (__u64 i = 0; i < most / 8 && 8 * i < size; i++)
		hash = python_mix(hash,
				  walk->text_words[bounded(start / 8 + i, PYTHON_TEXT_WORDS)]);
	return hash;
}

/* Sets `text` and `text_address` for a str. Returns how much of it is in `text_words`, or 0. */
PYTHON_INLINE __u64 python_find_text(struct python_walk *walk, __u64 object)
{
	const struct python_layout *layout = &walk->program.layout;
	__u64 read = python_read_start(walk, object, layout->text.ascii_start);

	if (!read)
		return 0;

	__u64 state =
		python_field(walk->text_words, layout->text.state) >> layout->text.kind_shift % 32;
	__u64 character_size = state & 7, is_compact = state & 8, is_ascii = state & 16;
	__u64 size = python_field(walk->text_words, layout->text.length) * character_size;
	walk->text.character_size = (__u8)character_size;
	walk->text.is_cut = size > PYTHON_LONGEST_TEXT - 8;
	walk->text.size = walk->text.is_cut ? PYTHON_LONGEST_TEXT - 8 : (__u16)size;
	walk->text_address =
		object + (is_compact && is_ascii ? layout->text.ascii_start : layout->text.start);
	if (character_size != 1 && character_size != 2 && character_size != 4)
		return 0;
	return is_compact || python_read_word(walk, &walk->text_address, walk->text_address) ? read
											     : 0;
}

PYTHON_INLINE bool python_read_text(const struct python_walk *walk, void *into)
{
	return python_read(walk, into, bounded(walk->text.size, PYTHON_LONGEST_TEXT),
			   walk->text_address);
}

/* Of the characters of a str; 0 if they cannot be read. */
PYTHON_STEP __u64 python_hash_text(python_handle handle, __u64 object)
{
	struct python_walk *walk = python_walk_of(handle);
	__u64 read = walk ? python_find_text(walk, object) : 0;

	if (!read)
		return 0;

	__u64 size = walk->text.size, start = walk->text_address - object;
	if (start > read || start + size > read || start % 8) {
		start = 0;
		if (!python_read_text(walk, walk->text_words))
			return 0;
	}
	return python_hash_words(walk, start, size, PYTHON_LONGEST_TEXT) + 1;
}

/* Into `code_bytes`. */
PYTHON_STEP int python_copy_text(python_handle handle, __u64 object, __u64 at)
{
	struct python_walk *walk = python_walk_of(handle);

	return walk && python_find_text(walk, object) &&
	       python_read_text(walk, walk->code_bytes + bounded(at, PYTHON_LONGEST_TEXT));
}

/* Of the code object in `code_fields`. */
PYTHON_STEP int python_describe_code(python_handle handle, __u64 id)
{
	struct python_walk *walk = python_walk_of(handle);

	if (!walk)
		return false;

	const struct python_layout *layout = &walk->program.layout;
	struct python_code *code = &walk->code;
	code->id = id;
	code->serial = walk->program.serial;
	code->first_line = (__u32)python_field(walk->code_fields, layout->code.first_line);
	if (!python_copy_text(handle, python_field(walk->code_fields, layout->code.name), 0))
		return false;
	code->name = walk->text;
	if (!python_copy_text(handle, python_field(walk->code_fields, layout->code.file),
			      code->name.size))
		return false;
	code->file = walk->text;

	__u64 table = python_field(walk->code_fields, layout->code.lines);
	__u64 *length = walk->text_words;
	if (!python_read_word(walk, length, table + layout->bytes.length))
		return false;
	code->lines_size = *length < PYTHON_LONGEST_LINE_TABLE ? (__u32)*length
							       : PYTHON_LONGEST_LINE_TABLE - 1;
	return python_read(walk,
			   walk->code_bytes + bounded((__u64)code->name.size + code->file.size,
						      2ULL * PYTHON_LONGEST_TEXT),
			   bounded(code->lines_size, PYTHON_LONGEST_LINE_TABLE),
			   table + layout->bytes.start) &&
	       python_announce(walk, (__u64)code->name.size + code->file.size + code->lines_size);
}

/* Of its length and its start, in one read. 0 if that fails. */
PYTHON_STEP __u64 python_hash_lines(python_handle handle, __u64 table)
{
	struct python_walk *walk = python_walk_of(handle);
	__u64 read = walk ? python_read_start(walk, table, walk->program.layout.bytes.start) : 0;

	if (!read)
		return 0;

	const struct python_layout *layout = &walk->program.layout;
	__u64 length = python_field(walk->text_words, layout->bytes.length);
	__u64 room = read - layout->bytes.start;
	return python_mix(python_hash_words(walk, layout->bytes.start,
					    length < room ? length : room, PYTHON_USUAL_TEXT_SIZE),
			  length)
		       ?: 1;
}

/*
 * What tells the code object in `code_fields` from any other; 0 if that cannot be read. When one is
 * freed, the next often gets its address and those of all its parts. Nor will its serial number do,
 * which each subinterpreter and each exec counts anew. So this is made of the parts' contents.
 */
PYTHON_INLINE __u64 python_fingerprint(python_handle handle, struct python_walk *walk)
{
	const struct python_layout *layout = &walk->program.layout;
	__u64 file = python_field(walk->code_fields, layout->code.file);
	struct python_memo *memo = python_memo_for(walk, file);

	if (!python_recalls(walk, memo, file))
		*memo = (struct python_memo){ walk->number, file, python_hash_text(handle, file) };

	__u64 name = python_hash_text(handle, python_field(walk->code_fields, layout->code.name));
	__u64 lines =
		python_hash_lines(handle, python_field(walk->code_fields, layout->code.lines));
	return name && lines && memo->value ? python_mix(python_mix(name, lines), memo->value) : 0;
}

/* The id of the code object at an address; 0 if its parts cannot be read; or PYTHON_NO_CODE. */
PYTHON_STEP __u64 python_read_code(python_handle handle, __u64 code)
{
	struct python_walk *walk = python_walk_of(handle);

	if (!walk)
		return 0;

	const struct python_layout *layout = &walk->program.layout;
	if (!python_read_struct(walk, walk->code_fields, layout->code.size, code) ||
	    python_field(walk->code_fields, layout->code.type) != walk->program.code_type)
		return PYTHON_NO_CODE;

	__u64 id = python_fingerprint(handle, walk);
	if (!id)
		return 0;
	id = python_mix(id, walk->salt);
	id = python_mix(id, python_field(walk->code_fields, layout->code.lines));
	return python_mix(id, (__u32)python_field(walk->code_fields, layout->code.first_line));
}

/* The same, but also 0 if it could not be announced. */
PYTHON_INLINE __u64 python_identify_code(python_handle handle, struct python_walk *walk, __u64 code)
{
	__u64 id = python_read_code(handle, code);

	/* An old memo saves a look at the marks, which are seldom in a cache. */
	return !id || id == PYTHON_NO_CODE || python_memo_for(walk, code)->value == id ||
			       python_is_announced(walk, id) || python_describe_code(handle, id)
		       ? id
		       : 0;
}
