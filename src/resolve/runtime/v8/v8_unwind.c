/* Steps from a frame in V8's code to its caller's, and notes the words that will name it. */

#include "resolve/runtime/v8/v8_lookahead.h"
#include "resolve/runtime/v8/v8_process.h"
#include "symbols/arch/x86_instruction.h"

enum {
	PAGE = 4096,
	MOST_WASM_PAGES = 1 << 16,
	/* Enough for a prologue or an epilogue. */
	WASM_LOOKAHEAD = 64,
	LONGEST_FRAME = 1 << 20,
};

/* 0 if it is outside the copy, as are the slots that a prologue has yet to push. */
static uint64_t read_slot(const struct runtime_step *step, int32_t offset)
{
	uint64_t word = 0;

	user_stack_read(step->stack, step->frame->registers[REGISTER_FP] + (uint64_t)offset, &word);
	return word;
}

static uint64_t closure_word(uint64_t pointer)
{
	return v8_is_pointer(pointer) ? pointer | V8_IS_CLOSURE : 0;
}

static void read_words(const struct v8_layout *layout, const struct runtime_step *step,
		       uint64_t words[FRAME_WORDS])
{
	uint64_t context = read_slot(step, layout->frame.context);

	if (context == (uint64_t)layout->wasm_frame_type << 1 ||
	    context == (uint64_t)layout->wasm_import_frame_type << 1)
		words[V8_WORD_FUNCTION] = V8_IS_WASM;
	if (!v8_is_pointer(context))
		return;
	words[V8_WORD_FUNCTION] = closure_word(read_slot(step, layout->frame.function));
	words[V8_WORD_BYTECODE] = read_slot(step, layout->frame.bytecode);
	words[V8_WORD_OFFSET] = read_slot(step, layout->frame.bytecode_offset);
}

/* By its number in the encoding of instructions. 0 if it is not known. */
static uint64_t read_register(const struct frame *frame, unsigned number)
{
	number = x86_dwarf_number(number);
	return frame_knows(frame, number) ? frame->registers[number] : 0;
}

static bool is_resumer(const struct v8_build *build, uint64_t offset)
{
	const struct v8_builtin *builtin = v8_builtins_find(&build->builtins, offset);

	return builtin && builtin->role == V8_RESUMER;
}

static struct v8_return return_of_builtin(struct v8_file *file, uint64_t offset)
{
	const byte_vec *code = &file->build.builtins.code;
	const struct map_entry *known = map_find(&file->returns, offset);

	if (known)
		return (struct v8_return){ pair_high(known->value), pair_low(known->value) };

	struct v8_return found = { .place = V8_IN_FRAME };
	if (!is_resumer(&file->build, offset))
		found = v8_lookahead_builtin(cursor_over(code->items, code->count), offset);
	map_insert(&file->returns, offset)->value = pair_key(found.place, found.index);
	return found;
}

/* WebAssembly is outside the heap. Its calls go through a table of jumps. */
static struct v8_return return_of_wasm(struct v8_heap *heap, uint64_t address)
{
	uint8_t code[WASM_LOOKAHEAD] = { 0 };
	bool is_read = process_memory_read(&heap->memory, address, code, sizeof(code));
	uint64_t target = is_read ? arch_jump_target(code, address) : 0;

	if (target)
		is_read = process_memory_read(&heap->memory, target, code, sizeof(code));
	return v8_lookahead_compiled(cursor_over(code, is_read ? sizeof(code) : 0), 0);
}

static struct v8_return return_of_code(struct v8_file *file, const struct v8_code *code,
				       uint64_t address, bool is_at_call)
{
	struct cursor instructions =
		cursor_over(code->instructions.items, code->instructions.count);
	uint64_t offset = address - code->start;

	if (code->kind == V8_BUILTINS)
		return return_of_builtin(file, offset + is_at_call);
	if (is_at_call)
		return (struct v8_return){ .place = V8_IN_FRAME };
	return code->kind == V8_BASELINE ? v8_lookahead_baseline(instructions, offset)
					 : v8_lookahead_compiled(instructions, offset);
}

static void note_wasm(struct v8_process *process, uint64_t address)
{
	if (process->wasm_pages.count >= MOST_WASM_PAGES)
		map_free(&process->wasm_pages);
	map_insert(&process->wasm_pages, address / PAGE);
}

/* For code that is in no file. */
static struct v8_return find_return(struct v8_process *process, uint64_t time,
				    const struct runtime_step *step, uint64_t words[FRAME_WORDS])
{
	struct v8_frame frame = v8_frame_of(time, step->address, words);
	bool is_at_call = step->facts->is_at_call;
	bool is_in_wasm_frame = words[V8_WORD_FUNCTION] == V8_IS_WASM;

	if (is_at_call && (is_in_wasm_frame || !process->cache.has_copied_builtins))
		return (struct v8_return){ .place = V8_IN_FRAME };

	const struct v8_cached *cached = v8_cache_machine_code(&process->cache, &frame);
	if (cached) {
		words[V8_WORD_FUNCTION] &= ~V8_IS_WASM;
		return return_of_code(process->file, &cached->code, step->address, is_at_call);
	}
	if (is_in_wasm_frame)
		note_wasm(process, step->address);
	if (is_at_call || !map_find(&process->wasm_pages, step->address / PAGE))
		return (struct v8_return){ .place = V8_IN_FRAME };
	words[V8_WORD_FUNCTION] = V8_IS_WASM;
	return return_of_wasm(&process->cache.functions.heap, step->address);
}

static enum step_result leave_frame(const struct runtime_step *step)
{
	uint64_t fp = step->frame->registers[REGISTER_FP], sp = step->frame->registers[REGISTER_SP];
	uint64_t caller_fp, address;

	if (fp - sp >= LONGEST_FRAME)
		return STEP_FAILED;
	if (!user_stack_read(step->stack, fp, &caller_fp) ||
	    !user_stack_read(step->stack, fp + V8_WORD, &address))
		return STEP_OUT_OF_BYTES;
	return frame_return_to(step->frame, address, fp + 2 * V8_WORD, caller_fp);
}

/* Returns false if the return address is not to be had. */
static bool leave_without_frame(const struct runtime_step *step, struct v8_return found)
{
	struct frame *frame = step->frame;
	uint64_t sp = frame->registers[REGISTER_SP], address = 0;

	if (found.place == V8_IN_REGISTER)
		address = read_register(frame, found.index);
	if (found.place == V8_ON_STACK) {
		user_stack_read(step->stack, sp + found.index * V8_WORD, &address);
		sp += (found.index + 1) * V8_WORD;
	}
	if (address)
		frame_return_to(frame, address, sp, frame->registers[REGISTER_FP]);
	return address;
}

enum step_result v8_unwind(struct v8_process *process, uint64_t time, struct runtime_step *step)
{
	const struct v8_build *build = &process->file->build;
	uint64_t ip = step->frame->registers[REGISTER_IP];
	/* Of the next instruction to be run. */
	uint64_t offset = v8_builtin_offset(process, step->place.file,
					    step->place.address + (ip - step->address));
	uint64_t words[FRAME_WORDS] = { 0 };

	if ((step->place.file && offset >= build->builtins.code.count) ||
	    !frame_knows(step->frame, REGISTER_FP) || !frame_knows(step->frame, REGISTER_SP))
		return STEP_DECLINED;
	/* After a jump through rcx the registers look as they do in a system call. */
	if (!step->facts->is_at_call)
		step->address = ip;
	read_words(&build->layout, step, words);

	struct v8_return found = step->place.file ? return_of_builtin(process->file, offset)
						  : find_return(process, time, step, words);
	/* A function is called with its closure in this register. */
	uint64_t called = closure_word(read_register(step->frame, X86_RDI));
	if (found.place != V8_IN_FRAME && leave_without_frame(step, found)) {
		step->facts->words[V8_WORD_FUNCTION] =
			(words[V8_WORD_FUNCTION] & V8_IS_WASM) ?: called;
		step->facts->words[V8_WORD_FUNCTION] |= V8_IS_FRAMELESS;
		return STEP_DONE;
	}
	if (found.place != V8_IN_FRAME)
		words[V8_WORD_FUNCTION] |= V8_IS_CALLERS;
	else if (!words[V8_WORD_FUNCTION] && !step->place.file && !step->facts->is_at_call)
		words[V8_WORD_FUNCTION] = called | V8_IS_FRAMELESS;
	memcpy(step->facts->words, words, sizeof(words));

	enum step_result result = leave_frame(step);
	/* Nobody has called it, so a frame of its own has no return address. It has the next too.
	 */
	if (result == STEP_DONE && !words[V8_WORD_FUNCTION] && step->place.file &&
	    is_resumer(build, offset))
		step->frame->registers[REGISTER_IP] = ip + !step->facts->is_at_call;
	return result;
}
