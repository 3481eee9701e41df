#include "symbols/arch/system_calls.h"

#include "symbols/arch/arch.h"

#include <sys/syscall.h>

/* How far before the system call its number may be loaded. */
enum {
	LONGEST_SET_UP = 24
};

/* The build lists those that the C library's headers know. */
static const char *const names[] = {
#define SYSTEM_CALL(name) [SYS_##name] = #name,
#include "system_call_list.h"
};

static const char *kernel_name(uint64_t number)
{
	static const char *const renamed[][2] = {
		{ "stat", "newstat" },	 { "fstat", "newfstat" },      { "lstat", "newlstat" },
		{ "uname", "newuname" }, { "sendfile", "sendfile64" }, { "umount2", "umount" },
	};
	const char *name = number < ARRAY_SIZE(names) ? names[number] : NULL;

	for (size_t i = 0; name && i < ARRAY_SIZE(renamed); i++)
		if (!strcmp(name, renamed[i][0]))
			return renamed[i][1];
	return name;
}

static const char *name_before(const struct function_code *code, const struct operation *call)
{
	for (const struct operation *at = call - 1;
	     at >= code->operations.items && call - at < LONGEST_SET_UP &&
	     (at->flow == OP_PLAIN || at->flow == OP_BRANCH);
	     at--)
		if (at->written >> SYSTEM_CALL_REGISTER & 1)
			return at->loads_constant ? kernel_name(at->mentioned) : NULL;
	return NULL;
}

char *system_call_made_by(const struct function_code *code)
{
	text_list found = { 0 };
	bool has_unknown = false;

	vec_foreach(operation, &code->operations) {
		const char *name =
			operation->flow == OP_SYSTEM_CALL ? name_before(code, operation) : "";
		char *function = xasprintf(SYSTEM_CALL_PREFIX "%s", name ?: "");

		has_unknown |= !name;
		if (name && *name && !text_list_has(&found, function))
			text_list_add(&found, function);
		free(function);
	}

	char *pattern = found.count   ? text_list_join(&found, " ")
			: has_unknown ? xstrdup(SYSTEM_CALL_PREFIX "*")
				      : NULL;
	text_list_free(&found);
	return pattern;
}
