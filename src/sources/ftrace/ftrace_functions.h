/* The functions that ftrace can hook. Read-only once loaded. */
#pragma once

#include "base/error.h"
#include "base/text.h"

struct traceable {
	const char *name, *module; /* the module is "" for the kernel itself */
};

/* In the kernel's order: set_ftrace_filter takes a function's place plus one for its name. */
struct ftrace_functions {
	char *text;
	VEC(struct traceable) list;
	uint64_t modules; /* a hash of those that were loaded */
};

bool ftrace_functions_load(struct ftrace_functions *functions, int tracefs, struct error *error);
/* False once a module has come or gone. */
bool ftrace_functions_are_current(const struct ftrace_functions *functions);
/* Takes over `text`, which is in the form of available_filter_functions. */
void ftrace_functions_parse(struct ftrace_functions *functions, char *text);
void ftrace_functions_free(struct ftrace_functions *functions);

/*
 * A pattern is a glob, with `:mod:NAME` after it to keep to one module. It also covers the copies
 * that the compiler made of what it matches, such as name.part.0 and name.isra.0.
 */
bool ftrace_pattern_matches(const char *pattern, const struct traceable *function);
bool ftrace_patterns_match(const text_list *patterns, const struct traceable *function);
/* The places of the functions that match any pattern. */
u32_vec ftrace_functions_match(const struct ftrace_functions *functions, const text_list *patterns);
/* The same functions in the kernel's terms, which cover no copies. Each word matches some. */
text_list ftrace_functions_spell(const struct ftrace_functions *functions,
				 const text_list *patterns);
