/* What is read from a JVM, whose memory may hold anything. */
#include "targets.h"

#include "resolve/runtime/hotspot/hotspot_lookahead.h"
#include "resolve/runtime/hotspot/hotspot_streams.h"
#include "resolve/runtime/hotspot/hotspot_text.h"
#include "resolve/runtime/script_text.h"

static bool read_code(void *context, uint64_t address, void *into, size_t size)
{
	const struct cursor *code = context;

	require(address + size <= cursor_left(code));
	memcpy(into, code->at + address, size);
	return true;
}

static uint64_t next_described(UNUSED void *context, uint64_t address)
{
	return address | 127;
}

void fuzz_hotspot_code(struct cursor bytes)
{
	for (unsigned kind = CODE_STUB; kind <= CODE_ADAPTER; kind++) {
		for (uint32_t frame_size = 0; frame_size <= 32; frame_size += 32) {
			struct hotspot_code code = { kind,	    0,	    cursor_left(&bytes),
						     frame_size,    &bytes, read_code,
						     next_described };
			struct hotspot_rule rule = hotspot_lookahead(&code, 0).rule;

			require(rule.kind != RULE_METHOD_ENTRY || kind == CODE_INTERPRETER);
		}
	}
}

static void check_text(char *text)
{
	uint32_t character;

	for (const char *at = text; at && *at; at += text_decode(at, &character))
		require(text_decode(at, &character));
	free(text);
}

void fuzz_hotspot_tables(struct cursor bytes)
{
	size_t size = cursor_left(&bytes);
	char *symbol = hotspot_text_of_symbol(bytes.at, size, false);

	for (int variant = 0; variant < 2; variant++) {
		struct hotspot_stream stream = { bytes, variant };
		struct hotspot_scope scope = { .caller = (uint32_t)size / 2 };
		uint32_t first, last;

		require(hotspot_lines_span(stream, &first, &last) <= size);
		require(hotspot_lines_find(stream, 40) <= last);
		require(hotspot_scope_in_common(stream, scope.caller, (uint32_t)size / 3) <=
			scope.caller);
		for (size_t i = 0; hotspot_scope_at(stream, scope.caller, &scope); i++)
			require(i < size);
		check_text(script_text(cursor_over(bytes.at, size), variant ? 2 : 1, false));
	}
	if (symbol) {
		check_text(hotspot_text_function(symbol, symbol));
		check_text(hotspot_text_path(symbol, NULL));
	}
	check_text(symbol);
}
