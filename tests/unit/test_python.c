#include "resolve/runtime/python/python_layout.h"
#include "resolve/runtime/python/python_lines.h"
#include "resolve/runtime/python/python_programs.h"
#include "session/frame_readers.h"
#include "session/scope_watch.h"
#include "unit.h"

#include <ctype.h>

/*
 * Both go from the innermost out. A native frame is a letter for its role, in capitals if the next
 * group's address is in it. Python's frames are digits, and a comma ends a group.
 */
static void expect_woven(const char *native, const char *python, bool is_whole, const char *woven)
{
	static const char roles[] = "otgiucpl";
	struct user_frames stack = { .is_whole = is_whole };
	struct python_frames frames = { .gil_marker = '!' };
	u64_vec addresses = { 0 };
	text_buffer text = { 0 };

	for (const char *at = native; *at; at++) {
		uint64_t sp = 0x1000 + 0x100 * stack.frames.count;

		vec_push(&frames.roles, (uint8_t)(strchr(roles, tolower(*at)) - roles));
		vec_push(&stack.frames, { .facts.sp = sp, .location = (uint32_t)tolower(*at) });
		if (isupper(*at))
			vec_push(&addresses, sp + 8);
	}
	vec_extend(&addresses, strlen(python));
	for (const char *at = python; *at; at++) {
		if (*at == ',')
			vec_push(&frames.groups,
				 { frames.locations.count, addresses.items[frames.groups.count] });
		else
			vec_push(&frames.locations, (uint32_t)*at);
	}
	assert_int_equal(python_weave(&stack, &frames), woven != NULL);
	vec_foreach(frame, &stack.frames)
		text_append(&text, "%c", frame->location);
	assert_string_equal(text.items, woven ?: native);
	vec_free(&text);
	vec_free(&addresses);
	vec_free(&stack.frames);
	vec_free(&frames.roles);
	vec_free(&frames.locations);
	vec_free(&frames.groups);
}

TEST(python_frames_replace_the_loop_and_what_only_passes_calls_on)
{
	expect_woven("oicLcciccLuio", "12,3,", true, "oi12i3io");
	expect_woven("cLtcLco", "1,2,", true, "c12o");
	expect_woven("ipLuuo", "1,", true, "i1uo");
	expect_woven("ogiLo", "1,", true, "og!i1o");
}

TEST(a_loop_that_has_no_frames_yet_gives_way_to_its_caller)
{
	expect_woven("lciLo", "1,", true, "i1o");
	expect_woven("lcilo", "1,", true, "i1o");
	expect_woven("Llo", ",1,", true, "1o");
}

TEST(an_address_finds_a_loop_that_has_no_name)
{
	expect_woven("iUiUo", "1,2,", true, "i1i2o");
}

TEST(python_frames_go_on_past_a_native_stack_that_is_cut)
{
	expect_woven("ilci", "1,2,3,", false, "i1i23");
	expect_woven("o", "12,", false, "o12");
}

TEST(python_frames_that_do_not_fit_leave_the_stack_native)
{
	expect_woven("ilio", "1,2,", true, NULL);
}

TEST(offsets_that_a_walk_has_no_room_for_are_refused)
{
	uint64_t runtime[PYTHON_DEBUG_OFFSETS_SIZE / 8] = { 0 };
	struct cursor bytes = cursor_over(runtime, sizeof(runtime));
	struct python_layout layout;

	assert_false(python_layout_find(13, bytes, &layout));
	memcpy(runtime, "xdebugpy", sizeof(runtime[0]));
	assert_true(python_layout_find(13, bytes, &layout));
	assert_false(python_layout_find(NEWEST_PYTHON + 1, bytes, &layout));
	runtime[296 / 8] = PYTHON_LARGEST_STRUCT;
	assert_false(python_layout_find(13, bytes, &layout));
}

TEST(there_is_no_line_past_a_table_that_was_cut)
{
	uint8_t table[PYTHON_LONGEST_LINE_TABLE - 1];

	for (unsigned minor = 9; minor <= 11; minor++) {
		struct python_lines lines = { minor, 1, cursor_over(table, sizeof(table)) };

		/* Each entry is one instruction, one line on. */
		for (size_t i = 0; i < sizeof(table); i++)
			table[i] = minor > 10 ? (uint8_t[]){ 0xe8, 2 }[i % 2] : 2 - i % 2;
		assert_int_equal(python_lines_find(lines, minor == 10 ? 50 : 100),
				 minor == 9 ? 51 : 52);
		assert_int_equal(python_lines_find(lines, 2 * sizeof(table)), 0);
	}
}

static bool note_image(void *last, const struct event *event)
{
	if (event->kind == EVENT_IMAGE)
		text_replace(last, event->image.name);
	return true;
}

static void announce(struct python_codes *codes, uint64_t id, size_t lines_size)
{
	char *path = xasprintf("/app/%lu/__init__.py", (unsigned long)id);
	struct python_code code = { id, .file = { (uint16_t)strlen(path), 1, false },
				    .first_line = 1, .lines_size = (uint32_t)lines_size };
	byte_vec bytes = { 0 };

	vec_append(&bytes, &code, sizeof(code));
	vec_append(&bytes, path, strlen(path));
	vec_extend(&bytes, bytes.count + lines_size);
	python_codes_add(codes, cursor_over(bytes.items, bytes.count));
	vec_free(&bytes);
	free(path);
}

TEST(source_files_past_the_limit_are_one_image)
{
	char *image = NULL;
	struct emitter emitter = { note_image, .context = &image };
	struct script_names names = { .emitter = &emitter };
	struct python_codes codes = { .minor = 11 };

	for (uint64_t id = 1; id <= 40000; id++) {
		announce(&codes, id, 0);
		assert_true(python_codes_locate(&codes, &names, id, 0));
		if (id == 32768)
			assert_string_equal(image, "32768/__init__.py");
	}
	assert_string_equal(image, OTHER_NAME);
	assert_int_equal(emitter.images.count, 32769);
	python_codes_free(&codes);
	script_names_free(&names);
	emitter_free(&emitter);
	free(image);
}

TEST(code_that_piles_up_is_let_go_and_too_many_programs_are_refused)
{
	struct scope_watch watch = { .roster.filter = &(struct scope_filter){ 0 } };
	struct session session = { &(struct session_config){ .rate = 0 }, .watch = &watch };
	struct frame_readers readers = { .session = &session };
	struct resolve_context context = { .reader = frame_readers_ops(&readers) };
	struct python_programs programs = { .context = &context };
	struct python_interpreter interpreter = { 0 };
	struct watched_program *all[PYTHON_MAX_PROGRAMS];
	struct error error;

	if (!python_maps_open(&readers.python, &error))
		skip();
	for (size_t i = 0; i < ARRAY_SIZE(all); i++)
		assert_non_null(
			all[i] = python_programs_watch(&programs, i + 1, &interpreter, 0, &error));
	assert_null(python_programs_watch(&programs, 0, &interpreter, 0, &error));
	assert_string_equal(error.message, "more than 4096 Python programs are running");

	uint64_t first_serial = all[0]->described.serial;
	for (int round = 0; round < 2; round++) {
		assert_non_null(map_find(&programs.codes, first_serial));
		for (uint64_t id = 1; id <= 1100; id++)
			announce(map_pointer(&programs.codes, all[0]->described.serial), id, 16000);
		python_programs_update(&programs);
	}
	assert_null(map_find(&programs.codes, first_serial));
	for (size_t i = 0; i < ARRAY_SIZE(all); i++)
		python_programs_release(&programs, all[i]);
	assert_int_equal(programs.codes.count, 0);
	python_programs_free(&programs);
	frame_readers_free(&readers);
}
