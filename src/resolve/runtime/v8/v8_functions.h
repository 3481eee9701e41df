/* Names a function from its SharedFunctionInfo, which all its closures have in common. */
#pragma once

#include "resolve/runtime/script_names.h"
#include "resolve/runtime/v8/v8_scripts.h"

#define V8_LANGUAGE "javascript"

/* Start with `heap` and `names` set and the rest zero. */
struct v8_functions {
	struct v8_heap heap;
	struct script_names *names;
	struct v8_scripts scripts;
	struct map named; /* each struct script_function, by all that leads to it */
};

struct v8_function {
	struct script_function name; /* zero if it cannot be read */
	const struct v8_script *script;
	uint64_t script_id_address, script_id;
	bool is_debugged; /* so it points to its script only by way of a DebugInfo */
};

/* The pointer to its BytecodeArray, or 0. */
uint64_t v8_function_bytecode(struct v8_heap *heap, const struct v8_object *shared);
struct v8_function v8_function_read(struct v8_functions *functions, const struct v8_object *shared);
size_t v8_functions_bytes(const struct v8_functions *functions);
/* Frees what has been read, scripts too. */
void v8_functions_forget(struct v8_functions *functions);
