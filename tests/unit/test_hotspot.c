#include "resolve/runtime/hotspot/hotspot_lookahead.h"
#include "resolve/runtime/hotspot/hotspot_sites.h"
#include "resolve/runtime/hotspot/hotspot_streams.h"
#include "resolve/runtime/hotspot/hotspot_text.h"
#include "resolve/runtime/script_text.h"
#include "unit.h"

#include <unistd.h>

/* An instruction in hexadecimal, and where the caller's ip, sp and fp are before it has run. */
struct line {
	const char *code, *rule;
	bool is_described; /* its end is a safepoint */
};

struct listing {
	byte_vec bytes;
	u64_vec starts, described;
};

static bool read_code(void *context, uint64_t address, void *into, size_t size)
{
	const struct listing *listing = context;

	memcpy(into, listing->bytes.items + address, size);
	return true;
}

static uint64_t next_described(void *context, uint64_t address)
{
	const struct listing *listing = context;

	vec_foreach(place, &listing->described)
		if (*place >= address)
			return *place;
	return UINT64_MAX;
}

static struct listing assemble(const struct line *lines)
{
	struct listing listing = { 0 };

	for (; lines->code; lines++) {
		vec_push(&listing.starts, listing.bytes.count);
		for (const char *at = lines->code; *at; at += 2)
			vec_push(&listing.bytes,
				 (uint8_t)strtoul((char[]){ at[0], at[1], 0 }, NULL, 16));
		if (lines->is_described)
			vec_push(&listing.described, listing.bytes.count);
	}
	return listing;
}

static void listing_free(struct listing *listing)
{
	vec_free(&listing->bytes);
	vec_free(&listing->starts);
	vec_free(&listing->described);
}

static void append_value(text_buffer *text, struct hotspot_value value)
{
	static const char *const names[X86_REGISTERS] = {
		"ax", "cx", "dx", "bx", "sp", "bp", [X86_R13] = "r13"
	};

	assert_in_range(value.base, 0, X86_REGISTERS - 1);
	text_append(text, "%s%s%s", text->count ? " " : "", value.is_loaded ? "*" : "",
		    names[value.base]);
	if (value.offset)
		text_append(text, "%+d", value.offset);
}

/* Returns the place whose scope the line `asked` has. */
static uint64_t check(enum hotspot_code_kind kind, uint32_t frame_size, const struct line *lines,
		      size_t asked)
{
	struct listing listing = assemble(lines);
	struct hotspot_code code = { kind,     0,	  listing.bytes.count, frame_size,
				     &listing, read_code, next_described };
	uint64_t described = hotspot_lookahead(&code, listing.starts.items[asked]).origin.described;

	for (size_t i = 0; lines[i].code; i++) {
		struct hotspot_rule rule = hotspot_lookahead(&code, listing.starts.items[i]).rule;
		text_buffer text = { 0 };

		if (!lines[i].rule)
			continue;
		if (kind == CODE_INTERPRETER && rule.kind == RULE_WHOLE_FRAME) {
			text_append(&text, "whole");
		} else {
			append_value(&text, rule.ip);
			append_value(&text, rule.sp);
			append_value(&text, rule.fp);
		}
		assert_string_equal(text.items, lines[i].rule);
		vec_free(&text);
	}
	listing_free(&listing);
	return described;
}

#define LINE(code, rule)                                                                           \
	{                                                                                          \
		code, rule, false                                                                  \
	}
#define WHOLE "*sp+24 sp+32 *sp+16"

TEST(compiled_java_has_its_caller_at_every_instruction)
{
	static const struct line method[] = {
		LINE("89842400c0feff", "*sp sp+8 bp"),	   /* mov [rsp-0x14000], eax */
		LINE("55", "*sp sp+8 bp"),		   /* push rbp */
		LINE("4883ec10", "*sp+8 sp+16 *sp"),	   /* sub rsp, 16 */
		{ "e800100000", WHOLE, true },		   /* call */
		LINE("50", WHOLE),			   /* push rax */
		LINE("e800100000", "*sp+32 sp+40 *sp+24"), /* a barrier's call */
		LINE("58", "*sp+32 sp+40 *sp+24"),	   /* pop rax */
		LINE("4883c410", WHOLE),		   /* add rsp, 16 */
		LINE("5d", "*sp+8 sp+16 *sp"),		   /* pop rbp */
		LINE("c3", "*sp sp+8 bp"),		   /* ret */
		{ 0 },
	};

	assert_int_equal(check(CODE_COMPILED, 32, method, 1), UINT64_MAX);
}

TEST(the_end_of_a_java_loop_has_the_scope_of_its_start)
{
	static const struct line method[] = {
		{ "418502", WHOLE, true }, /* a poll */
		LINE("48ffc0", WHOLE),	   /* inc rax */
		LINE("75f8", WHOLE),	   /* jne to the poll */
		{ "e800100000", WHOLE, true }, { 0 },
	};

	assert_int_equal(check(CODE_COMPILED, 32, method, 1), 3);
}

static bool is_in_bare_loop(const struct line *lines, size_t asked)
{
	struct listing listing = assemble(lines);
	struct hotspot_code code = { CODE_COMPILED, 0,	       listing.bytes.count, 32,
				     &listing,	    read_code, next_described };
	bool is_in = hotspot_lookahead(&code, listing.starts.items[asked]).origin.is_in_bare_loop;

	listing_free(&listing);
	return is_in;
}

TEST(a_java_loop_without_a_scope_takes_only_that_of_a_poll_around_it)
{
	struct line method[] = {
		LINE("90", WHOLE),
		LINE("48ffc0", WHOLE),	  /* inc rax */
		{ "75fb", WHOLE, false }, /* jne to that */
		{ "90", WHOLE, true },
		LINE("418502", WHOLE), /* a poll, whose scope is at its start */
		LINE("75f4", WHOLE),   /* jne to the first */
		{ "e800100000", WHOLE, true },
		{ 0 },
	};

	assert_false(is_in_bare_loop(method, 1));
	method[5].code = "6690"; /* the loop around it has gone */
	assert_false(is_in_bare_loop(method, 1));
	method[5].code = "75fb"; /* a loop of its own */
	assert_true(is_in_bare_loop(method, 1));
	assert_true(is_in_bare_loop(method, 2));
	assert_false(is_in_bare_loop(method, 0));
}

TEST(a_stub_of_the_jvm_is_followed_out_of_its_loop)
{
	static const struct line stub[] = {
		LINE("55", "*sp sp+8 bp"),		 /* push rbp */
		LINE("488bec", "*sp+8 sp+16 *sp"),	 /* mov rbp, rsp */
		LINE("4883e4c0", "*bp+8 bp+16 *bp"),	 /* and rsp, -64 */
		LINE("7408", "*bp+8 bp+16 *bp"),	 /* je to the leave */
		LINE("62f17d486f07", "*bp+8 bp+16 *bp"), /* vmovdqa32 zmm0, [rdi] */
		LINE("ebf6", "*bp+8 bp+16 *bp"),	 /* jmp to the je */
		LINE("c9", "*bp+8 bp+16 *bp"),		 /* leave */
		LINE("c3", "*sp sp+8 bp"),
		{ 0 },
	};

	check(CODE_STUB, 0, stub, 0);
}

TEST(an_adapter_of_the_jvm_has_its_return_address_in_a_register)
{
	static const struct line adapter[] = {
		LINE("58", "*sp sp+8 bp"),     /* pop rax */
		LINE("4c8bec", "ax sp bp"),    /* mov r13, rsp */
		LINE("4883ec10", "ax r13 bp"), /* sub rsp, 16 */
		LINE("48890424", "ax r13 bp"), /* mov [rsp], rax */
		LINE("ffe1", "*sp r13 bp"),    /* jmp rcx */
		{ 0 },
	};

	check(CODE_ADAPTER, 0, adapter, 0);
}

TEST(the_jvms_interpreter_has_no_frame_between_methods)
{
	static const struct line interpreter[] = {
		LINE("58", "*sp r13 bp"),	 /* pop rax */
		LINE("6a00", "ax r13 bp"),	 /* push 0 */
		LINE("50", "ax r13 bp"),	 /* push rax */
		LINE("55", "*sp r13 bp"),	 /* push rbp */
		LINE("488bec", "*sp+8 r13 *sp"), /* mov rbp, rsp */
		LINE("41ff24da", "whole"),	 /* jmp [r10+rbx*8] */
		LINE("488b5df8", "whole"),	 /* mov rbx, [rbp-8] */
		LINE("c9", "whole"),		 /* leave */
		LINE("415d", "*sp bx bp"),	 /* pop r13 */
		LINE("488be3", "r13 bx bp"),	 /* mov rsp, rbx */
		LINE("41ffe5", "r13 sp bp"),	 /* jmp r13 */
		{ 0 },
	};

	check(CODE_INTERPRETER, 0, interpreter, 0);
}

TEST(lines_of_java_may_go_backwards_and_far)
{
	/* Line 300 from bytecode 0, 301 from 4, and 298 from 44. */
	static const uint8_t old[] = { 0xff, 0, 216, 6, 4 << 3 | 1, 0xff, 80, 5, 0 };
	static const uint8_t new[] = { 0xff, 1, 217, 7, 4 << 3 | 1, 0xff, 81, 6, 0 };

	for (int avoids_zero = 0; avoids_zero < 2; avoids_zero++) {
		struct hotspot_stream table = { cursor_over(avoids_zero ? new : old, sizeof(old)),
						avoids_zero };
		uint32_t first, last;

		assert_int_equal(hotspot_lines_span(table, &first, &last), sizeof(old));
		assert_int_equal(first, 298);
		assert_int_equal(last, 301);
		assert_int_equal(hotspot_lines_find(table, 3), 300);
		assert_int_equal(hotspot_lines_find(table, 43), 301);
		assert_int_equal(hotspot_lines_find(table, 44), 298);
	}
}

static void expect_text(char *text, const char *expected)
{
	assert_string_equal(text, expected);
	free(text);
}

TEST(names_of_java_are_the_same_in_every_run)
{
	expect_text(hotspot_text_function("a/B$$Lambda$14", "run"), "a.B$$Lambda.run");
	expect_text(hotspot_text_function("a/B$$Lambda$14+0x0000000800c03000", "run"),
		    "a.B$$Lambda.run");
	expect_text(hotspot_text_function("a/B$$Lambda$Own", "run"), "a.B$$Lambda$Own.run");
	expect_text(hotspot_text_path("a/b/C$1", "C.java"), "a/b/C.java");
	expect_text(hotspot_text_path("C", "../../C.java"), "C.java");
	expect_text(hotspot_text_path("a/Form$MH+0x800000024", NULL), "a/Form$MH.class");
}

TEST(strings_of_java_become_utf8)
{
	expect_text(hotspot_text_of_symbol((const uint8_t *)"\xed\xa0\xb5\xed\xb2\xb3", 6, true),
		    "\xf0\x9d\x92\xb3...");
	assert_null(hotspot_text_of_symbol((const uint8_t *)"a\x80", 2, false));
	expect_text(script_text(cursor_over("\xe4", 1), 1, false), "\xc3\xa4");
	expect_text(script_text(cursor_over("\x35\xd8x\0", 4), 2, false), "\xef\xbf\xbdx");
}

static void visit_each_address(void *argument)
{
	struct hotspot_sites *sites = argument;
	const struct hotspot_layout *layout = &sites->vm->layout;
	unsigned times_full = 0;

	for (uint64_t address = layout->interpreter_start; address < layout->interpreter_end;
	     address++) {
		const struct hotspot_site *site =
			hotspot_sites_find(sites, (struct hotspot_sighting){ .address = address });

		assert_non_null(site);
		assert_int_equal(site->address, address);
		times_full += hotspot_sites_trim(sites);
		assert_in_range(sites->size, 0, HOTSPOT_LARGEST_CACHE);
	}
	assert_int_equal(times_full, 1);
}

TEST(more_of_a_jvms_code_than_is_kept_is_forgotten_and_read_again)
{
	enum {
		RETURN = 0xc3
	};
	size_t size = HOTSPOT_LARGEST_CACHE / sizeof(struct hotspot_site);
	uint8_t *code = memset(xmalloc(size), RETURN, size);
	struct hotspot_vm vm = { .memory.pid = (uint32_t)getpid(),
				 .layout = { .interpreter_start = (uintptr_t)code,
					     .interpreter_end = (uintptr_t)code + size } };
	struct hotspot_sites sites = { .vm = &vm };

	process_memory_guard(visit_each_address, &sites);
	hotspot_sites_free(&sites);
	free(code);
}
