#include "resolve/runtime/python/python_interpreter.h"

#include "resolve/file_names.h"
#include "resolve/runtime/python/python_layout.h"

/* A sample may catch the interpreter between two stores. */
enum {
	ACCIDENTS_IN = 100
};

bool python_is_likely(const char *path)
{
	const char *name = text_basename(path);

	return text_starts_with(name, "python") || text_starts_with(name, "libpython") ||
	       text_starts_with(name, "platform-python");
}

/* A file whose server may stop answering is not waited for. */
static bool awaits_names(const struct sampled_file *file)
{
	return file && file->object && !file->names && !file->object->may_stall;
}

static const char *name_of(struct raw_frame frame)
{
	const struct object_file *names = frame.file ? frame.file->names : NULL;
	const struct symbol *symbol =
		names ? symbol_table_find(&names->symbols, frame.address) : NULL;

	return symbol ? symbol_name(&names->symbols, symbol) : NULL;
}

static bool is_in_loop(const struct python_build *build, struct raw_frame frame)
{
	const struct unwind_range *range =
		unwind_table_find_range(&frame.file->object->unwind, frame.address);

	return span_holds(build->loop, frame.address) ||
	       (range && build->in_cold_loop - range->start < range->size);
}

static enum python_role inner_role(struct python_interpreter *interpreter, struct raw_frame frame)
{
	uint64_t known = map_value(&interpreter->roles, frame.address);

	if (known)
		return (enum python_role)(known - 1);

	const char *name = name_of(frame);
	enum python_role role = name					 ? python_role_of_name(name)
				: is_in_loop(&interpreter->build, frame) ? ROLE_LOOP
									 : ROLE_UNNAMED;
	if (frame.file->names)
		map_insert(&interpreter->roles, frame.address)->value = role + 1;
	return role;
}

/* Nothing else in Python itself waits on a condition variable: its locks are semaphores. */
static bool is_gil_wait(const struct python_interpreter *interpreter, struct raw_frame callee)
{
	const char *name = python_is_likely(interpreter->file.path) ? name_of(callee) : NULL;

	return name && strstr(name, "pthread_cond_timedwait");
}

bool python_interpreter_find_roles(struct python_interpreter *interpreter, uint64_t bias,
				   const struct user_frames *stack, byte_vec *roles)
{
	roles->count = 0;
	vec_foreach(frame, &stack->frames) {
		const struct sampled_file *file = frame->raw.file;

		if (frame->raw.kind != FRAME_NATIVE || !file || !file->object ||
		    !span_holds(interpreter->build.image, frame->address - bias)) {
			vec_push(roles,
				 frame->raw.kind == FRAME_RUNTIME ? ROLE_TRAMPOLINE : ROLE_OUTSIDE);
			continue;
		}

		bool calls_out = roles->count && *vec_last(roles) == ROLE_OUTSIDE;
		if (awaits_names(file) || (calls_out && awaits_names(frame[-1].raw.file)))
			return false;
		if (calls_out && is_gil_wait(interpreter, frame[-1].raw))
			*vec_last(roles) = ROLE_GIL_WAIT;
		vec_push(roles, (uint8_t)inner_role(interpreter, frame->raw));
	}
	return true;
}

void python_interpreter_note_trouble(struct python_interpreter *interpreter,
				     enum python_trouble trouble, const struct user_frames *stack)
{
	interpreter->troubled_stacks[trouble]++;
	vec_foreach(frame, &stack->frames) {
		struct sampled_file *file = frame->raw.file;

		if (file && object_file_runtime(file->object) == RUNTIME_PYTHON &&
		    span_holds(interpreter->build.loop, frame->raw.address))
			interpreter->troubled_file = file;
	}
}

static char *explain_version(const struct python_build *build)
{
	bool is_known =
		build->major == 3 && build->minor >= OLDEST_PYTHON && build->minor <= NEWEST_PYTHON;
	char *version = build->minor ? xasprintf("Python %u.%u", build->major, build->minor)
				     : xasprintf("older than Python 3.%u", OLDEST_PYTHON);
	char *text = is_known ? xasprintf("it is %s, but lacks the symbols or the table of offsets "
					  "that lead to its frames",
					  version)
			      : xasprintf("it is %s, and functop reads 3.%u to 3.%u", version,
					  OLDEST_PYTHON, NEWEST_PYTHON);

	free(version);
	return text;
}

static char *explain(const struct python_interpreter *interpreter, enum python_trouble trouble)
{
	static const char *const causes[TROUBLE_COUNT] = {
		[TROUBLE_PROCESS] = "/proc does not show where its process has its stack; that "
				    "takes root, or CAP_SYS_PTRACE",
		[TROUBLE_SLEEPER] = "the memory of threads that were already waiting could not "
				    "be read",
		[TROUBLE_CROWD] = "only the newest 8,000 or so threads of a process are looked at",
		[TROUBLE_THREAD] = "their thread was not found in the interpreter's list",
		[TROUBLE_BROKEN] =
			"a frame could not be read, or did not lead to its caller or its code",
		[TROUBLE_MISMATCHED] = "its frames did not match the calls of the interpreter in "
				       "the native stack",
	};

	if (trouble == TROUBLE_VERSION)
		return explain_version(&interpreter->build);
	return xstrdup(causes[trouble] ?: interpreter->reader_problem);
}

void python_interpreter_tell(struct python_interpreter *interpreter,
			     const struct resolve_context *context)
{
	for (enum python_trouble trouble = 0; trouble < TROUBLE_COUNT; trouble++) {
		uint64_t count = interpreter->troubled_stacks[trouble];

		if (!count || interpreter->has_told[trouble] ||
		    (trouble >= TROUBLE_THREAD && count * ACCIDENTS_IN < interpreter->stacks))
			continue;

		char *cause = explain(interpreter, trouble);
		char *text = xasprintf("%s stacks of %s have no Python functions: %s",
				       count < interpreter->stacks ? "some" : "the",
				       interpreter->file.path, cause);
		emit_message(context->emitter, MESSAGE_PROBLEM, "%s", text);
		text_replace(&interpreter->loop_note, text);
		interpreter->has_told[trouble] = true;
		free(text);
		free(cause);
	}
	if (interpreter->troubled_file && interpreter->loop_note) {
		file_names_explain_loop(context, interpreter->troubled_file,
					interpreter->loop_note);
		text_replace(&interpreter->loop_note, NULL);
	}
}

void python_interpreter_free(struct python_interpreter *interpreter)
{
	map_free(&interpreter->roles);
	free(interpreter->reader_problem);
	free(interpreter->loop_note);
	free(interpreter->file.path);
	free(interpreter);
}
