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

static enum argument_form form_of(const struct probe_call *call, size_t index, enum value_kind kind)
{
	bool has_text = call->text_sizes[index] &&
			(kind == VALUE_TEXT || looks_like_text(call->texts[index]));

	if (!(call->known >> index & 1))
		return ARGUMENT_UNREAD;
	if (has_text)
		return call->text_sizes[index] == PROBE_TEXT_SIZE ? ARGUMENT_CUT_TEXT
								  : ARGUMENT_TEXT;
	if (kind == VALUE_UNKNOWN)
		return call->arguments[index] >> 32 ? ARGUMENT_ADDRESS : ARGUMENT_UNSIGNED;
	return kind == VALUE_SIGNED	? ARGUMENT_SIGNED
	       : kind == VALUE_UNSIGNED ? ARGUMENT_UNSIGNED
					: ARGUMENT_ADDRESS;
}

void probe_call_emit(struct emitter *emitter, struct probe_call *call, struct probed_call event,
		     const struct signature *signature)
{
	text_buffer names = { 0 }, texts = { 0 };
	u64_vec arguments = { 0 };

	for (size_t i = 0; i < MIN(signature->parameters.count, PROBE_MAX_ARGUMENTS); i++) {
		const struct parameter *parameter = &signature->parameters.items[i];

		call->texts[i][PROBE_TEXT_SIZE - 1] = '\0';

		enum argument_form form = form_of(call, i, parameter->kind);
		char *name =
			*parameter->name ? text_sanitize(parameter->name) : xasprintf("arg%zu", i);
		char *text = text_sanitize(form >= ARGUMENT_TEXT ? call->texts[i] : "");
		vec_push(&arguments, form);
		vec_push(&arguments, form == ARGUMENT_UNREAD ? 0 : call->arguments[i]);
		text_append(&names, "%s\n", name);
		text_append(&texts, "%s\n", text);
		free(name);
		free(text);
	}
	call->comm[sizeof(call->comm) - 1] = '\0';
	event.serial = call->serial;
	event.pid = call->pid;
	event.tid = call->tid;
	event.comm = call->comm;
	event.names = names.items ?: "";
	event.texts = texts.items ?: "";
	event.arguments = (struct numbers){ arguments.items, arguments.count };
	event.flags = (call->ending ? CALL_FINISHED : 0) |
		      (call->ending & ROLE_RETURN ? CALL_RETURNED : 0);
	event.duration = call->ending ? call->duration : 0;
	event.result = call->ending & ROLE_RETURN ? call->result : 0;
	emit(emitter, (struct event){ EVENT_PROBED_CALL, emitter_time(emitter, call->time),
				      .probed_call = event });
	vec_free(&names);
	vec_free(&texts);
	vec_free(&arguments);
}
