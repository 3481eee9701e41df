/* What a live session reads: the kernel's records, other people's programs, and probes. */
#include "targets.h"

#include "base/clock.h"
#include "linux/perf_record.h"
#include "model/probe_spec.h"
#include "resolve/runtime/python/python_codes.h"
#include "sources/ftrace/ftrace_decoder.h"
#include "symbols/arch/operation.h"
#include "symbols/demangle.h"
#include "symbols/dwarf/debug_info.h"
#include "symbols/dwarf/signature.h"
#include "symbols/perf_map.h"
#include "symbols/unwind/cfi.h"

#include <unistd.h>

static void check_call(UNUSED void *context, const struct traced_call *call)
{
	require(call->steps.count && !call->steps.items[0].depth);
	for (size_t i = 1; i < call->steps.count; i++)
		require(call->steps.items[i].depth &&
			call->steps.items[i].depth <= call->steps.items[i - 1].depth + 1);
	vec_foreach(step, &call->steps)
		require(step->self <= step->duration);
}

static void build_calls(void *context, struct trace_record *record, uint64_t function,
			uint64_t caller)
{
	record->function = (uint8_t)function + 1U;
	record->caller = (uint8_t)caller + 1U;
	record->is_root = function & 1;
	if (record->kind != TRACE_HIT)
		call_builder_add(context, record);
}

/* Pages are short here, so that a small input has several. They go to two CPUs in turn. */
void fuzz_ftrace_pages(struct cursor bytes)
{
	static const struct trace_layout layout = {
		256,
		{ [TRACE_ENTRY] = { 11,
				    20,
				    { [FIELD_FUNCTION] = { 8, 8 }, [FIELD_DEPTH] = { 16, 4 } } },
		  [TRACE_EXIT] = { 10,
				   40,
				   { [FIELD_FUNCTION] = { 8, 8 },
				     [FIELD_DEPTH] = { 16, 4 },
				     [FIELD_OVERRUN] = { 20, 4 },
				     [FIELD_CALL_TIME] = { 24, 8 },
				     [FIELD_RETURN_TIME] = { 32, 8 } } },
		  [TRACE_HIT] = { 1,
				  24,
				  { [FIELD_FUNCTION] = { 8, 8 }, [FIELD_CALLER] = { 16, 8 } } } }
	};
	struct call_builder builder = { check_call, .any_root = cursor_left(&bytes) & 1,
					.with_interrupts = cursor_left(&bytes) & 2 };
	struct ftrace_decoder decoder = { layout, build_calls, .context = &builder };

	for (uint32_t page = 0; cursor_left(&bytes) >= layout.page_size; page++) {
		struct trace_batch batch = { .horizon = page % 4 == 3 ? NEVER : page * 1000U };
		struct trace_chunk chunk = { .cpu = page % 2 };

		vec_append(&chunk.bytes, cursor_take(&bytes, layout.page_size), layout.page_size);
		vec_push(&batch.chunks, chunk);
		ftrace_decoder_add(&decoder, &batch);
		vec_free(&batch.chunks.items[0].bytes);
		vec_free(&batch.chunks);
	}
	ftrace_decoder_add(&decoder, &(struct trace_batch){ .horizon = NEVER });
	ftrace_decoder_free(&decoder);
	call_builder_drop_open(&builder);
}

static bool check_function(UNUSED void *context, const struct event *event)
{
	require(event->kind != EVENT_FUNCTION ||
		event->function.first_line <= event->function.last_line);
	return true;
}

void fuzz_python_code(struct cursor bytes)
{
	struct cursor start = bytes;
	uint64_t id = cursor_u64(&start);

	for (unsigned minor = 9; minor <= 11; minor++) {
		struct emitter emitter = { .handle = check_function };
		struct script_names names = { .emitter = &emitter };
		struct python_codes codes = { .minor = minor };

		python_codes_add(&codes, bytes);
		for (int32_t instruction = -1; instruction < 600; instruction += 37)
			require(!python_codes_locate(&codes, &names, id, instruction) ==
				!codes.size);
		python_codes_free(&codes);
		script_names_free(&names);
		emitter_free(&emitter);
	}
}

void fuzz_perf_records(struct cursor bytes)
{
	static const struct perf_event_attr layouts[] = {
		{ .sample_type = PERF_COMMON_FIELDS },
		{ .sample_type = PERF_KERNEL_STACK_FIELDS },
		{ .sample_type = PERF_WHOLE_STACK_FIELDS, .precise_ip = 2 },
		{ .sample_type = PERF_WHOLE_STACK_FIELDS, .exclude_kernel = 1 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(layouts); i++) {
		struct perf_event_attr attr = layouts[i];

		attr.sample_regs_user = arch_perf_registers;
		attr.sample_id_all = 1;

		struct record *record =
			perf_record_decode(bytes.at, cursor_left(&bytes), &attr, NULL, NULL);

		if (!record)
			continue;
		if (record->kind == RECORD_SAMPLE)
			free(xmemdup(record->sample.user.bytes, record->sample.user.size));
		if (record->kind == RECORD_MAPPING)
			require(strlen(record->mapping.path) < cursor_left(&bytes));
		if (record->kind == RECORD_BPF_CODE)
			require(record->bpf_code.start < record->bpf_code.end &&
				strlen(record->bpf_code.name) < cursor_left(&bytes));
		if (record->kind == RECORD_COMM || record->kind == RECORD_EXEC)
			require(strlen(record->comm) < cursor_left(&bytes));
		free(record);
	}
}

void fuzz_probe_spec(struct cursor bytes)
{
	char *text = xstrndup((const char *)bytes.at, cursor_left(&bytes));
	struct probe_spec spec;
	struct error error = { 0 };

	if (probe_spec_parse(&spec, text, &error)) {
		require(*spec.function);
		probe_spec_is_glob(&spec);
	} else {
		require(*error.message);
	}
	require(strlen(probe_spec_clauses(text)) <= strlen(text));
	probe_spec_free(&spec);
	free(text);
}

static void check_table(const struct unwind_table *table)
{
	for (size_t i = 1; i < table->rows.count; i++)
		require(table->rows.items[i - 1].offset <= table->rows.items[i].offset);
	vec_foreach(range, &table->ranges) {
		require(unwind_table_find_range(table, range->start) == range);
		unwind_table_find(table, range->start + range->size - 1);
	}
}

/* The same bytes as .eh_frame and as .debug_frame, the second laid over the first. */
void fuzz_unwind_table(struct cursor bytes)
{
	struct unwind_table table = { 0 }, layer = { 0 };

	cfi_header_target(bytes, 0x2000);
	cfi_flatten(&table, &(struct cfi_section){ bytes, 0x2000, false });
	cfi_flatten(&layer, &(struct cfi_section){ bytes, 0, true });
	unwind_table_merge(&table, &layer);
	check_table(&table);
	unwind_table_free(&table);
}

/* The file is read when half of it has been written, and again when it is whole. */
void fuzz_perf_map(struct cursor bytes)
{
	struct perf_map_position position = { 0 };
	struct perf_map map = { 0 };

	for (size_t halves = 1; halves <= 2; halves++) {
		struct fuzz_file file =
			fuzz_file_of(cursor_over(bytes.at, cursor_left(&bytes) * halves / 2));
		jit_symbol_vec added = perf_map_read(file.fd, &position, SIZE_MAX);

		perf_map_update(&map, &added);
		close(file.fd);
	}
	vec_foreach(symbol, &map.symbols)
		require(perf_map_find(&map, symbol->start + symbol->size - 1) == symbol);
	perf_map_free(&map);
}

void fuzz_instructions(struct cursor bytes)
{
	operation_vec operations = { 0 };
	uint64_t next = 0x1000;
	bool is_whole = operations_decode(&operations, bytes.at, cursor_left(&bytes), next);

	operation_far_target(bytes.at, cursor_left(&bytes), next);
	vec_foreach(operation, &operations) {
		require(operation->address == next && operation->size &&
			operation->size <= LONGEST_OPERATION);
		next = operation_end(operation);
	}
	require(is_whole ? next == 0x1000 + cursor_left(&bytes)
			 : next < 0x1000 + cursor_left(&bytes));
	vec_free(&operations);
}

/* Symbols, PLTs, Go's table, notes and unwind tables, all as a sampled program's are read. */
void fuzz_elf(struct cursor bytes)
{
	struct fuzz_file file = fuzz_file_of(bytes);
	struct object_file *object =
		object_file_examine(file.fd, &(struct debug_search){ file.path, -1, NULL });

	if (object) {
		check_table(&object->unwind);
		vec_foreach(symbol, &object->symbols.symbols) {
			free(object_file_name(object, symbol->start));
			free(demangle(symbol_name(&object->symbols, symbol)));
		}
	}
	object_file_close(object);
	close(file.fd);
}

static void check_places(struct debug_info *info, uint64_t address)
{
	source_place_vec places = debug_info_places(info, address);
	text_list inlined = debug_info_inlined(info, address).names;

	require(!places.count || inlined.count < places.count);
	vec_foreach(place, &places) {
		require(place->file && !place->function == (place == places.items));
		free(place->function);
		free(place->file);
	}
	vec_free(&places);
	text_list_free(&inlined);
}

/* The signature of each function, and the lines and inlined calls of its first bytes. */
void fuzz_dwarf(struct cursor bytes)
{
	struct fuzz_file file = fuzz_file_of(bytes);
	struct object_file *examined =
		object_file_examine(file.fd, &(struct debug_search){ file.path, -1, NULL });

	for (size_t i = 0; examined && i < MIN(examined->symbols.symbols.count, 8U); i++) {
		const struct symbol *symbol = &examined->symbols.symbols.items[i];
		struct signature signature = signature_of(examined, symbol->start);
		struct debug_info *info = object_file_borrow_dwarf(examined);

		vec_foreach(parameter, &signature.parameters)
			require(parameter->size <= sizeof(uint64_t));
		signature_free(&signature);
		for (uint64_t at = 0; info && at < MIN(symbol->size, 64U); at += 4)
			check_places(info, symbol->start + at);
		object_file_return_dwarf(examined, info);
	}
	object_file_close(examined);
	close(file.fd);
}
