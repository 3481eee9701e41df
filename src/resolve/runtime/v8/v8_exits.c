#include "resolve/runtime/v8/v8_exits.h"

#include "symbols/arch/x86_instruction.h"

#include <endian.h>

#define NOWHERE ((struct v8_position){ -1, V8_NOT_INLINED })

enum {
	EXIT_SIZE = 4,
	SAFEPOINT_HEADER_SIZE = 16,
	/* A relocation with data starts with its mode, followed by these two bits. */
	LONG_RECORD = 3,
	NEXT_MODE = 1 << 2,
};

/*
 * The four relocations of an exit. They are written from the end of their array downwards, each as
 * a mode, a step in the code and data. The modes' numbers vary with the version, but are in a row.
 */
struct __attribute__((packed)) exit_record {
	uint32_t number;
	uint8_t number_step, number_mode;
	uint8_t reason, reason_step, reason_mode;
	uint32_t inlining;
	uint8_t inlining_step, inlining_mode;
	uint32_t source;
	uint8_t source_step, source_mode;
};

static bool is_exit_record(const struct exit_record *record)
{
	return (record->source_mode & LONG_RECORD) == LONG_RECORD &&
	       record->inlining_mode == record->source_mode + NEXT_MODE &&
	       record->reason_mode == record->inlining_mode + NEXT_MODE &&
	       record->number_mode == record->reason_mode + NEXT_MODE && !record->inlining_step &&
	       !record->reason_step && !record->number_step;
}

/* Each is a short call through the register that points to V8's roots. */
static size_t count_exits(struct cursor code, size_t start)
{
	struct x86_instruction call;
	size_t count = 0;

	cursor_take(&code, start);
	for (; x86_instruction_decode(code, &call) && x86_instruction_is_call(&call) &&
	       call.size == EXIT_SIZE;
	     cursor_take(&code, EXIT_SIZE))
		count++;
	return count;
}

struct v8_exits v8_exits_decode(struct cursor relocations, struct cursor code, int32_t start)
{
	bool has_start = start > 0 && (size_t)start <= cursor_left(&code);
	struct v8_exits exits = { code, .start = has_start ? (size_t)start : cursor_left(&code) };
	struct exit_record record;

	for (size_t count = count_exits(code, exits.start); count; count--)
		vec_push(&exits.positions, NOWHERE);
	while (cursor_left(&relocations) >= sizeof(record)) {
		memcpy(&record, relocations.at, sizeof(record));

		size_t number = be32toh(record.number);
		bool is_exit = is_exit_record(&record) && number < exits.positions.count;
		if (is_exit)
			exits.positions.items[number] =
				(struct v8_position){ (int32_t)be32toh(record.source),
						      (int32_t)be32toh(record.inlining) };
		cursor_take(&relocations, is_exit ? sizeof(record) : 1);
	}
	return exits;
}

/*
 * A recipe starts with its opcode, how far back the one is that it may copy from, and two counts.
 * Then comes the outermost frame, unless that is copied.
 */
int32_t v8_exits_outermost_offset(struct cursor translations, int32_t index)
{
	enum {
		LAST_INTERPRETED_FRAME = 1
	};
	uint64_t start = (uint64_t)index;

	for (int tries = 0; tries < 2; tries++) {
		struct cursor recipe = translations;

		cursor_take(&recipe, start);
		cursor_u8(&recipe);
		start -= cursor_uleb(&recipe);
		cursor_uleb(&recipe);
		cursor_uleb(&recipe);
		if (cursor_u8(&recipe) > LAST_INTERPRETED_FRAME)
			continue;

		uint64_t with_sign = cursor_uleb(&recipe);
		return recipe.failed || with_sign & 1 ? -1 : (int32_t)(with_sign >> 1 & INT32_MAX);
	}
	return -1;
}

void v8_exits_correct(struct v8_exits *exits, size_t number, int32_t source, v8_call_vec *calls)
{
	struct v8_position *position = &exits->positions.items[number];

	for (size_t limit = calls->count; (size_t)position->inlining < limit;) {
		limit = (size_t)position->inlining;
		position = &calls->items[limit];
	}
	if (position->inlining == V8_NOT_INLINED && position->source >= 0)
		position->source = source;
}

/* Moves `*offset` past the instruction. Returns false at the exits. */
static bool decode_next(const struct v8_exits *exits, size_t *offset,
			struct x86_instruction *instruction)
{
	struct cursor code = cursor_over(exits->code.at, exits->start);

	cursor_take(&code, *offset);
	if (!x86_instruction_decode(code, instruction))
		return false;
	*offset += instruction->size;
	return true;
}

static bool is_return_or_trap(const struct x86_instruction *instruction)
{
	return instruction->opcode == X86_RETURN || instruction->opcode == X86_RETURN_AND_POP ||
	       instruction->opcode == X86_BREAKPOINT;
}

void v8_exits_place_side_paths(const struct v8_exits *exits, v8_position_vec *positions)
{
	struct x86_instruction instruction;

	while (positions->count && vec_last(positions)->offset >= (int64_t)exits->start)
		positions->count--;
	if (!positions->count)
		return;

	/* What follows the last entry is its own, up to the first jump. */
	size_t offset = (size_t)MAX(vec_last(positions)->offset, 0), path = 0;
	while (decode_next(exits, &offset, &instruction)) {
		if (!x86_instruction_is_jump(&instruction) && !is_return_or_trap(&instruction))
			continue;

		size_t before =
			x86_instruction_is_jump(&instruction) && instruction.immediate < 0
				? vec_count_up_to(positions, offset,
						  (int64_t)offset + instruction.immediate - 1)
				: 0;
		if (path)
			vec_push(positions,
				 { (int32_t)path,
				   before ? positions->items[before - 1].position : NOWHERE });
		path = offset;
	}
}

/* Each anchor is the last byte of an instruction whose position is known. */
static void add_anchor(const struct v8_exits *exits, v8_position_vec *anchors, size_t end,
		       size_t exit)
{
	size_t number = (exit - exits->start) / EXIT_SIZE;

	if (end && end <= exits->start && exit == exits->start + number * EXIT_SIZE &&
	    number < exits->positions.count)
		vec_push(anchors, { (int32_t)end - 1, exits->positions.items[number] });
}

/* From the first byte to the last. */
struct loop {
	int32_t first, last;
};

typedef VEC(struct loop) loop_vec;

static void anchor_checks(const struct v8_exits *exits, v8_position_vec *anchors, loop_vec *loops)
{
	struct x86_instruction instruction;
	int64_t last_break = 0;

	for (size_t offset = 0; decode_next(exits, &offset, &instruction);) {
		if (x86_instruction_is_branch(&instruction) ||
		    x86_instruction_is_jump(&instruction))
			add_anchor(exits, anchors, offset, offset + (size_t)instruction.immediate);
		/* Side paths are set apart by traps, and have nothing to do with their neighbours.
		 */
		if (is_return_or_trap(&instruction)) {
			vec_push(anchors, { (int32_t)offset - 1, NOWHERE });
			last_break = (int64_t)offset;
		}

		int64_t target = (int64_t)offset + instruction.immediate;
		if (x86_instruction_is_jump(&instruction) && instruction.immediate < 0 &&
		    target >= last_break)
			vec_push(loops, { (int32_t)target, (int32_t)offset - 1 });
	}
}

/* A safepoint has a call's return address, its exit's number and address, and two more fields. */
static void anchor_calls(const struct v8_exits *exits, struct cursor table, size_t count_offset,
			 v8_position_vec *anchors)
{
	struct cursor header = table;

	cursor_take(&header, count_offset);
	cursor_take(&table, SAFEPOINT_HEADER_SIZE);

	uint32_t count = cursor_u32(&header), sizes = cursor_u32(&header);
	size_t registers_size = sizes >> 1 & 7, address_size = sizes >> 4 & 7;
	size_t number_size = sizes >> 7 & 7;
	for (bool has_exits = sizes & 1; has_exits && count && !table.failed; count--) {
		uint64_t end = cursor_number(&table, address_size);
		uint64_t number = cursor_number(&table, number_size) - 1;
		uint64_t exit = cursor_number(&table, address_size) - 1;

		cursor_take(&table, 1 + registers_size);
		if (!table.failed && exit == exits->start + number * EXIT_SIZE)
			add_anchor(exits, anchors, end, exit);
	}
}

/* The first position, or the call that it is inlined into, in a function that has both. */
static struct v8_position common_to(struct v8_position first, struct v8_position second,
				    const v8_call_vec *calls)
{
	while (first.inlining != second.inlining) {
		struct v8_position *inner = first.inlining > second.inlining ? &first : &second;
		size_t index = (size_t)inner->inlining;

		if (index >= calls->count || calls->items[index].inlining >= inner->inlining)
			return NOWHERE;
		*inner = calls->items[index];
	}
	return first;
}

static int compare_offsets(const void *a, const void *b)
{
	return COMPARE(((const struct v8_position_entry *)a)->offset,
		       ((const struct v8_position_entry *)b)->offset);
}

/* In a loop, the last check is followed by the first rather than by what comes after the loop. */
static void anchor_loops(v8_position_vec *anchors, const loop_vec *loops, const v8_call_vec *calls)
{
	v8_position_vec ends = { 0 };

	vec_foreach(loop, loops) {
		size_t first = vec_count_up_to(anchors, offset, loop->first);
		size_t end = vec_count_up_to(anchors, offset, loop->last);

		if (first >= end)
			continue;

		struct v8_position around = common_to(anchors->items[end - 1].position,
						      anchors->items[first].position, calls);
		vec_push(&ends, { loop->first, around });
		vec_push(&ends, { loop->last, around });
	}
	vec_append(anchors, ends.items, ends.count);
	vec_sort(anchors, compare_offsets);
	vec_free(&ends);
}

v8_position_vec v8_exits_place_maglev(const struct v8_exits *exits, struct cursor safepoints,
				      size_t count_offset, const v8_call_vec *calls)
{
	v8_position_vec anchors = { 0 }, positions = { 0 };
	loop_vec loops = { 0 };

	anchor_checks(exits, &anchors, &loops);
	anchor_calls(exits, safepoints, count_offset, &anchors);
	vec_sort(&anchors, compare_offsets);
	anchor_loops(&anchors, &loops, calls);
	vec_free(&loops);
	for (size_t i = 0; i < anchors.count; i++) {
		const struct v8_position_entry *anchor = &anchors.items[i];
		struct v8_position next = i + 1 < anchors.count ? anchor[1].position : NOWHERE;

		if (i + 1 < anchors.count && anchor[1].offset == anchor->offset)
			continue;
		vec_push(&positions, *anchor);
		vec_push(&positions,
			 { anchor->offset + 1, common_to(anchor->position, next, calls) });
	}
	vec_free(&anchors);
	return positions;
}

void v8_exits_finish(struct v8_exits *exits, v8_position_vec *positions)
{
	/* A frame that returns to an exit has the address just before it. */
	int64_t first = (int64_t)exits->start - 1;

	while (exits->positions.count && positions->count && vec_last(positions)->offset >= first)
		positions->count--;
	for (size_t i = 0; i < exits->positions.count; i++)
		vec_push(positions,
			 { (int32_t)(first + (int64_t)i * EXIT_SIZE), exits->positions.items[i] });
	vec_free(&exits->positions);
}
