/* Each number is an offsetof() with that version's own headers. x86-64 and arm64 agree on them. */
#include "resolve/runtime/python/python_layout.h"

#include "base/alloc.h"

#define OLD_TEXT                                                                                   \
	{                                                                                          \
		.length = 16, .state = 32, .ascii_start = 48, .start = 72, .kind_shift = 2         \
	}

enum {
	FIRST_WITH_DEBUG_OFFSETS = 13,
	/* In _Py_DebugOffsets. */
	IS_FREE_THREADED_AT = 16,
	/* From the end of a PyASCIIObject to that of a PyCompactUnicodeObject. */
	COMPACT_TEXT_EXTRA = 16,
};

/* Up to 3.10 there is no qualified name. */
static const struct python_layout fixed_layouts[FIRST_WITH_DEBUG_OFFSETS] = {
	[9] = { PYTHON_LOOP_FOR_EACH_FRAME, .runtime = { .first_interpreter = 32 },
		.interpreter = { .next = 0, .first_thread = 8 },
		.thread = { .next = 8, .id = 176, .frame = 24 },
		.frame = { .previous = 24,
			   .code = 32,
			   .instruction = 104,
			   .generator = 96,
			   .saved_stack = 72 },
		.code = { .type = 8, .name = 112, .file = 104, .lines = 120, .first_line = 40 },
		.text = OLD_TEXT, .bytes = { .length = 16, .start = 32 } },
	[10] = { PYTHON_LOOP_FOR_EACH_FRAME, .runtime = { .first_interpreter = 32 },
		 .interpreter = { .next = 0, .first_thread = 8 },
		 .thread = { .next = 8, .id = 176, .frame = 24 },
		 .frame = { .previous = 24,
			    .code = 32,
			    .instruction = 96,
			    .generator = 88,
			    .saved_stack = 80 },
		 .code = { .type = 8, .name = 112, .file = 104, .lines = 120, .first_line = 40 },
		 .text = OLD_TEXT, .bytes = { .length = 16, .start = 32 } },
	[11] = { PYTHON_LIST_OF_LOOPS, .runtime = { .first_interpreter = 40 },
		 .interpreter = { .next = 0, .first_thread = 16 },
		 .thread = { .next = 8, .id = 152, .frame = 56 },
		 .cframe = { .size = 24, .frame = 8, .previous = 16 },
		 .frame = { .previous = 48, .code = 32, .instruction = 56 },
		 .code = { .type = 8,
			   .name = 128,
			   .file = 112,
			   .lines = 136,
			   .first_line = 72,
			   .instructions = 184 },
		 .text = OLD_TEXT, .bytes = { .length = 16, .start = 32 } },
	[12] = { PYTHON_ENTRY_FRAMES, .runtime = { .first_interpreter = 40 },
		 .interpreter = { .next = 0, .first_thread = 72 },
		 .thread = { .next = 8, .id = 136, .frame = 56 },
		 .cframe = { .size = 16, .frame = 0, .previous = 8 },
		 .frame = { .previous = 8, .code = 0, .instruction = 56, .owner = 70 },
		 .code = { .type = 8,
			   .name = 128,
			   .file = 112,
			   .lines = 136,
			   .first_line = 68,
			   .instructions = 192 },
		 .text = { .length = 16,
			   .state = 32,
			   .ascii_start = 40,
			   .start = 56,
			   .kind_shift = 2 },
		 .bytes = { .length = 16, .start = 32 } },
};

/* Later versions begin _PyRuntime with their offsets. This is where in that each one is. */
static const struct {
	size_t field;
	uint16_t at[NEWEST_PYTHON + 1 - FIRST_WITH_DEBUG_OFFSETS]; /* 0 if it has none */
} debug_offsets[] = {
#define FIELD(name) offsetof(struct python_layout, name)
	{ FIELD(runtime.first_interpreter), { 40, 40 } },
	{ FIELD(interpreter.next), { 64, 64 } },
	{ FIELD(interpreter.first_thread), { 72, 72 } },
	{ FIELD(thread.next), { 168, 192 } },
	{ FIELD(thread.frame), { 184, 208 } },
	{ FIELD(thread.id), { 192, 216 } },
	{ FIELD(frame.previous), { 232, 256 } },
	{ FIELD(frame.code), { 240, 264 } },
	{ FIELD(frame.instruction), { 248, 272 } },
	{ FIELD(frame.owner), { 264, 288 } },
	{ FIELD(frame.copy), { 0, 304 } },
	{ FIELD(code.file), { 280, 320 } },
	{ FIELD(code.name), { 296, 336 } },
	{ FIELD(code.lines), { 304, 344 } },
	{ FIELD(code.first_line), { 312, 352 } },
	{ FIELD(code.instructions), { 344, 384 } },
	{ FIELD(code.copies), { 0, 392 } },
	{ FIELD(code.type), { 360, 408 } },
	{ FIELD(bytes.length), { 520, 600 } },
	{ FIELD(bytes.start), { 528, 608 } },
	{ FIELD(text.state), { 544, 624 } },
	{ FIELD(text.length), { 552, 632 } },
	{ FIELD(text.ascii_start), { 560, 640 } },
#undef FIELD
};

static uint64_t word_at(struct cursor bytes, size_t at)
{
	cursor_take(&bytes, at);
	return cursor_u64(&bytes);
}

static bool read_debug_offsets(unsigned minor, struct cursor runtime, struct python_layout *layout)
{
	static const char cookie[] = "xdebugpy";

	if (cursor_left(&runtime) < PYTHON_DEBUG_OFFSETS_SIZE ||
	    memcmp(runtime.at, cookie, strlen(cookie)) != 0)
		return false;
	*layout = (struct python_layout){ .style = PYTHON_ENTRY_FRAMES };
	for (size_t i = 0; i < ARRAY_SIZE(debug_offsets); i++) {
		uint16_t at = debug_offsets[i].at[minor - FIRST_WITH_DEBUG_OFFSETS];
		uint64_t offset = at ? word_at(runtime, at) : 0;

		if (offset > INT16_MAX)
			return false;
		memcpy((char *)layout + debug_offsets[i].field, &(uint16_t){ (uint16_t)offset },
		       sizeof(uint16_t));
	}
	layout->text.start = (uint16_t)(layout->text.ascii_start + COMPACT_TEXT_EXTRA);
	/* There `interned`, which comes before the kind, has a whole byte. */
	layout->text.kind_shift =
		word_at(runtime, IS_FREE_THREADED_AT) && minor > FIRST_WITH_DEBUG_OFFSETS ? 8 : 2;
	return true;
}

/* Sets `*size` to cover the words that hold these fields. False if a walk has no room for that. */
static bool cover(uint16_t *size, const uint16_t *offsets, size_t count)
{
	for (size_t i = 0; i < count; i++)
		*size = MAX(*size, (uint16_t)(offsets[i] / 8 * 8 + 8));
	return *size < PYTHON_LARGEST_STRUCT;
}

#define COVER(part, ...)                                                                           \
	cover(&(part).size, (const uint16_t[]){ __VA_ARGS__ },                                     \
	      ARRAY_SIZE(((const uint16_t[]){ __VA_ARGS__ })))

bool python_layout_find(unsigned minor, struct cursor runtime, struct python_layout *layout)
{
	if (minor < OLDEST_PYTHON || minor > NEWEST_PYTHON)
		return false;
	if (minor < FIRST_WITH_DEBUG_OFFSETS)
		*layout = fixed_layouts[minor];
	else if (!read_debug_offsets(minor, runtime, layout))
		return false;
	return COVER(layout->thread, layout->thread.next, layout->thread.id,
		     layout->thread.frame) &&
	       COVER(layout->frame, layout->frame.previous, layout->frame.code,
		     layout->frame.instruction, layout->frame.owner, layout->frame.copy,
		     layout->frame.generator, layout->frame.saved_stack) &&
	       COVER(layout->code, layout->code.type, layout->code.name, layout->code.file,
		     layout->code.lines, layout->code.first_line, layout->code.copies) &&
	       layout->text.ascii_start < PYTHON_LARGEST_STRUCT;
}
