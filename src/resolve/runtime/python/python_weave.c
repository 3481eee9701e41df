#include "resolve/runtime/python/python_weave.h"

#include "base/text.h"
#include "symbols/object_file.h"

enum python_role python_role_of_name(const char *name)
{
	static const char *const calling[] = {
		"PyEval_Eval",
		"PyGen_am_send",
		"PyIter_Send",
		"PyObject_Call",
		"PyObject_Vectorcall",
		"PyVectorcall_Call",
		"_PyEval_Eval",
		"_PyEval_Vector",
		"_PyFunction_Vectorcall",
		"_PyObject_Call",
		"_PyObject_FastCall",
		"_PyObject_MakeTpCall",
		"_PyObject_Vectorcall",
		"_PyVectorcall_Call",
		"call_function",
		"cfunction_",
		"do_call_core",
		"function_code_fastcall",
		"gen_iternext",
		"gen_send",
		"method_vectorcall",
		"object_vacall",
		"slot_",
		"type_call",
		"vectorcall_",
	};

	if (text_starts_with(name, PYTHON_LOOP_NAME))
		return ROLE_LOOP;
	if (text_starts_with(name, "_TAIL_CALL_"))
		return ROLE_OPCODE;
	for (size_t i = 0; i < ARRAY_SIZE(calling); i++)
		if (text_starts_with(name, calling[i]))
			return ROLE_CALLING;
	return ROLE_INTERPRETER;
}

static size_t count_loops(const byte_vec *roles, size_t from)
{
	size_t count = 0;

	for (size_t i = from; i < roles->count; i++)
		count += roles->items[i] == ROLE_LOOP;
	return count;
}

/*
 * At its very start and end a loop has no frames. So an address is believed where there is one, and
 * a count only with an eye on the innermost frame.
 */
static bool runs_group(const struct user_frames *stack, const struct python_frames *python,
		       size_t index, size_t group)
{
	const struct stack_frame *frame = &stack->frames.items[index];
	uint64_t address = python->groups.items[group].address;

	if (address && frame->facts.sp && index + 1 < stack->frames.count && frame[1].facts.sp)
		return address >= frame->facts.sp && address < frame[1].facts.sp;
	return python->roles.items[index] == ROLE_LOOP &&
	       (index || !stack->is_whole ||
		count_loops(&python->roles, 0) != python->groups.count + 1);
}

static void add_group(stack_frame_vec *woven, const struct python_frames *python, size_t group)
{
	for (size_t i = group ? python->groups.items[group - 1].end : 0;
	     i < python->groups.items[group].end; i++)
		vec_push(woven, { .location = python->locations.items[i] });
}

/* Passes the frames that only lead to the loop at `index`. A nameless one is taken for one if it
 * calls the loop itself. */
static size_t pass_calling_frames(const byte_vec *roles, size_t index)
{
	size_t next = index + 1;

	next += next < roles->count && roles->items[next] == ROLE_TRAMPOLINE;
	next += next < roles->count && roles->items[next] == ROLE_UNNAMED;
	while (next < roles->count && roles->items[next] == ROLE_CALLING)
		next++;
	return next;
}

/* Of the `most` frames below the loop at `index`, those that only pass its call on. */
static size_t count_called_frames(const uint8_t *roles, size_t index, size_t most)
{
	size_t count = most && roles[index - 1] == ROLE_OPCODE;

	/* The innermost frame has the sample, and stays. */
	while (count < most && count + 1 < index && roles[index - count - 1] == ROLE_CALLING)
		count++;
	return count;
}

bool python_weave(struct user_frames *stack, const struct python_frames *python)
{
	const uint8_t *roles = python->roles.items;
	size_t group = 0, index = 0, past_last_loop = 1, shown_from = 0;
	stack_frame_vec woven = { 0 };

	vec_reserve(&woven, stack->frames.count + python->locations.count + 1);
	while (index < stack->frames.count && (group < python->groups.count || !python->is_cut)) {
		bool has_more = group < python->groups.count;
		bool runs = has_more && runs_group(stack, python, index, group);

		if (runs) {
			woven.count -= count_called_frames(roles, index, index - shown_from);
			add_group(&woven, python, group++);
			past_last_loop = shown_from = index + 1;
		}
		if ((runs && roles[index] >= ROLE_INTERPRETER) ||
		    (has_more && !index && roles[index] == ROLE_LOOP)) {
			index = pass_calling_frames(&python->roles, index);
			shown_from = index;
			continue;
		}
		vec_push(&woven, stack->frames.items[index]);
		if (roles[index++] == ROLE_GIL_WAIT)
			vec_push(&woven, { .location = python->gil_marker });
	}

	/* Python's own frames may go on where the native ones could not be followed. */
	bool fits = group == python->groups.count ||
		    (!stack->is_whole && !count_loops(&python->roles, past_last_loop));
	while (group < python->groups.count)
		add_group(&woven, python, group++);
	if (!fits || !woven.count) {
		vec_free(&woven);
		return false;
	}
	vec_free(&stack->frames);
	stack->frames = woven;
	stack->is_whole &= !python->is_cut;
	return true;
}
