#include "sources/probes/probe_calls.h"

#include <ctype.h>

/* Where the type is unknown, any pointer might be a string. */
static bool looks_like_text(const char *text)
{
	for (const char *at = text; *at; at++)
		if (!isascii(*at) || (!isprint(*at) && !isspace(*at)))
			return false;
	return strlen(text) >= 3;
}

static enum argument_form form_of(const struct probe_call *call, size_t index,
				  const struct parameter *parameter, const char *text)
{
	enum value_kind kind = parameter->kind;

	if (!(call->known >> index & 1))
		return ARGUMENT_UNREAD;
	if (call->text_sizes[index] && (kind == VALUE_TEXT || looks_like_text(text)))
		return call->text_sizes[index] == PROBE_TEXT_SIZE ? ARGUMENT_CUT_TEXT
								  : ARGUMENT_TEXT;
	if (kind == VALUE_UNKNOWN || kind == VALUE_WORD)
		return call->arguments[index] >> 32 ? ARGUMENT_ADDRESS : ARGUMENT_UNSIGNED;
	if (kind == VALUE_FLOAT)
		return parameter->size == sizeof(float) ? ARGUMENT_FLOAT : ARGUMENT_DOUBLE;
	return kind == VALUE_SIGNED	? ARGUMENT_SIGNED
	       : kind == VALUE_UNSIGNED ? ARGUMENT_UNSIGNED
					: ARGUMENT_ADDRESS;
}

struct probed_call probe_call_describe(const struct probe_call *call,
				       const struct signature *signature,
				       const struct process_table *processes)
{
	char comm[COMM_SIZE] = "";
	text_buffer names = { 0 }, texts = { 0 };
	u64_vec arguments = { 0 };

	for (size_t i = 0; i < MIN(signature->parameters.count, PROBE_MAX_ARGUMENTS); i++) {
		const struct parameter *parameter = &signature->parameters.items[i];
		char *raw = xstrndup(call->texts[i], PROBE_TEXT_SIZE - 1);
		enum argument_form form = form_of(call, i, parameter, raw);
		char *name =
			*parameter->name ? text_sanitize(parameter->name) : xasprintf("arg%zu", i);
		char *text = text_sanitize(form == ARGUMENT_TEXT || form == ARGUMENT_CUT_TEXT ? raw
											      : "");

		vec_push(&arguments, form);
		vec_push(&arguments, form == ARGUMENT_UNREAD ? 0 : call->arguments[i]);
		text_append(&names, "%s\n", name);
		text_append(&texts, "%s\n", text);
		free(raw);
		free(name);
		free(text);
	}
	memcpy(comm, call->comm, sizeof(comm) - 1);
	return (struct probed_call){
		.pid = call->pid,
		.tid = call->tid,
		.flags = (call->ending ? CALL_FINISHED : 0) |
			 (call->ending & ROLE_RETURN ? CALL_RETURNED : 0),
		.serial = call->serial,
		.duration = call->ending ? call->duration : 0,
		.result = call->ending & ROLE_RETURN ? call->result : 0,
		.comm = xstrdup(process_table_full_name(processes, call->pid, call->tid, comm)),
		.names = text_finish(&names),
		.texts = text_finish(&texts),
		.arguments = { arguments.items, arguments.count },
	};
}
